//! A state folder and a project, on which tests open switchboards as separate processes would.

use std::sync::Arc;

use papercup_agent::{
    Desk, Frontend, SessionSettings, SpeakerAgent, Store, Submission, Switchboard,
    SwitchboardConfig,
};
use papercup_backend::{BackendInfo, Mode, Registry, Result, async_trait};
use tempfile::TempDir;

use crate::mirror::{LOOSE, MIRROR, OTHER};

pub(crate) const SECRET: &str = "correct horse battery!";

pub(crate) struct Office {
    pub(crate) root: TempDir,
    pub(crate) config: SwitchboardConfig,
}

impl Office {
    pub(crate) fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("code/parser")).unwrap();
        let mut config = SwitchboardConfig::default();
        config.defaults.backend = Some(MIRROR.id.into());
        config.defaults.directories = vec![root.path().join("code")];
        config.secrets = vec![SECRET.into()];
        Self { root, config }
    }

    pub(crate) async fn board(&self) -> Switchboard {
        let store = Store::open(self.root.path().join("state")).await.unwrap();
        Switchboard::new(Registry::new([MIRROR, OTHER, LOOSE]).unwrap(), store, self.config.clone())
    }

    /// Opens the session `work`.
    pub(crate) async fn agent(&self, backend: BackendInfo, mode: Mode) -> SpeakerAgent {
        let choices = SessionSettings {
            backend: Some(backend.id.into()),
            mode: Some(mode),
            ..Default::default()
        };
        self.board().await.pickup(Some("work".parse().unwrap()), choices).await.unwrap().0
    }

    /// A desk whose user gives this answer to every question.
    pub(crate) async fn desk(&self, answer: bool) -> Desk {
        Desk::new(self.board().await, Arc::new(User(answer)))
    }
}

pub(crate) struct User(pub(crate) bool);

#[async_trait]
impl Frontend for User {
    fn mode(&self, last: Option<Mode>) -> Mode {
        last.unwrap_or(Mode::Text)
    }

    async fn confirm(&self, _: &str) -> bool {
        self.0
    }
}

pub(crate) async fn ask(agent: &SpeakerAgent, prompt: &str) -> Result<String> {
    agent.turn(prompt).await.unwrap().text().await
}

/// A message that may join the running turn.
pub(crate) fn steering(text: &str) -> Submission {
    let mut message = Submission::from(text);
    message.steer = true;
    message
}

/// What a command shows, or its error.
pub(crate) async fn run(desk: &Desk, line: &str) -> String {
    desk.run_line(line).await.map_or_else(|error| format!("error: {error}"), |output| output.text)
}

/// Runs `work` in a runtime of its own and then drops that with all its tasks, as a crash would.
pub(crate) fn crash_after<T>(work: impl Future<Output = T>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let held = runtime.block_on(work);
    drop(runtime);
    drop(held);
}
