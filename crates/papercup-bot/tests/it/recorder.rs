//! A backend that keeps every prompt, for tests of what reaches the model.

use std::sync::{Arc, Mutex};

use papercup_agent::{Store, Switchboard, SwitchboardConfig};
use papercup_backend::*;
use papercup_bot::Bot;
use papercup_testkit::discord::{Discord, Id};
use tokio::sync::Semaphore;

use crate::rig::Rig;

/// By project folder, since a backend is made by a plain function.
static TAPES: Mutex<Vec<(std::path::PathBuf, Arc<Tape>)>> = Mutex::new(Vec::new());

const RECORDER: BackendInfo = BackendInfo::new("recorder", "", |_| Ok(Box::new(Recorder(None))))
    .with_capabilities(&[
        Capability::Approvals,
        Capability::ReadOnly,
        Capability::ConfinedReads,
        Capability::Images,
    ]);

pub(crate) struct Tape {
    prompts: Mutex<Vec<Prompt>>,
    releases: Semaphore,
}

/// Replies `done N.` to the Nth prompt, and holds one that starts with `hold` until it is released.
struct Recorder(Option<Arc<Tape>>);

#[async_trait]
impl AgentBackend for Recorder {
    async fn start(&mut self, options: &SessionOptions, _: Option<Resume>) -> Result<Vec<Notice>> {
        let tapes = TAPES.lock().unwrap();
        let ours = tapes.iter().find(|(project, _)| options.directories.contains(project));
        self.0 = ours.map(|(_, tape)| tape.clone());
        Ok(Vec::new())
    }

    async fn respond(&mut self, prompt: &Prompt, turn: &TurnContext) -> Result<StopReason> {
        let tape = self.0.as_ref().unwrap();
        let number = {
            let mut prompts = tape.prompts.lock().unwrap();
            prompts.push(prompt.clone());
            prompts.len()
        };
        if prompt.text.starts_with("hold") {
            turn.emit(TurnEvent::Notice(Notice::new(format!("holding {number}.")))).await;
            match turn.unless_cancelled(tape.releases.acquire()).await {
                Some(release) => release.unwrap().forget(),
                None => return Ok(StopReason::Cancelled),
            }
        }
        turn.text(format!("done {number}.")).await;
        Ok(StopReason::Finished)
    }
}

impl Tape {
    pub(crate) fn release(&self) {
        self.releases.add_permits(1);
    }

    pub(crate) fn prompts(&self) -> Vec<Prompt> {
        self.prompts.lock().unwrap().clone()
    }

    /// The user's words of each prompt.
    pub(crate) fn texts(&self) -> Vec<String> {
        self.prompts().into_iter().map(|prompt| prompt.text).collect()
    }

    /// Whether any prompt has `text`, also in its notes.
    pub(crate) fn has(&self, text: &str) -> bool {
        self.prompts().iter().any(|prompt| prompt.full_text().contains(text))
    }
}

impl Rig {
    /// With a bot on the recorder running.
    pub(crate) async fn recording() -> (Self, Arc<Tape>) {
        let mut rig = Self::new().await;
        let tape = rig.tape();
        rig.run(rig.recorded_bot().await).await;
        (rig, tape)
    }

    pub(crate) fn tape(&self) -> Arc<Tape> {
        let tape = Arc::new(Tape { prompts: Mutex::default(), releases: Semaphore::new(0) });
        let project = self.root.path().join("project").canonicalize().unwrap();
        TAPES.lock().unwrap().push((project, tape.clone()));
        tape
    }

    pub(crate) async fn recorded_bot(&self) -> Bot {
        let mut config = SwitchboardConfig::default();
        config.defaults.backend = Some(RECORDER.id.into());
        config.defaults.directories =
            vec![self.root.path().join("project").canonicalize().unwrap()];
        let store = Store::open(self.root.path().join("state")).await.unwrap();
        let board = Switchboard::new(Registry::new([RECORDER]).unwrap(), store, config);
        Bot::new(self.account(Discord::TOKEN), board)
    }

    /// Waits for the reply to the `number`th prompt, and returns that prompt.
    pub(crate) async fn answered(&self, tape: &Tape, number: usize) -> Prompt {
        self.discord.bot_says(&format!("done {number}.")).await;
        tape.prompts().swap_remove(number - 1)
    }

    /// Waits until a message is marked as waiting for an earlier turn.
    pub(crate) async fn queued(&self, id: Id) -> Id {
        self.discord.message(|it| it.id == id && it.reactions == ["👀", "⏳"]).await.id
    }
}
