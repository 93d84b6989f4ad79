//! A backend that keeps a history and replies with all that a model would have been shown.
//! Some prompts make it do something else.

use Capability::{Approvals, ConfinedReads, Discard, ReadOnly, Resume as CanResume, Steer};
use papercup_backend::*;
use serde_json::value::to_raw_value;

const fn mirror(id: &'static str, capabilities: &'static [Capability]) -> BackendInfo {
    BackendInfo::new(id, "", |_| Ok(Box::<Mirror>::default())).with_capabilities(capabilities)
}

pub(crate) const MIRROR: BackendInfo = mirror(
    "mirror",
    &[
        Approvals,
        ReadOnly,
        ConfinedReads,
        CanResume,
        Discard,
        Steer,
        Capability::Effort,
        Capability::Usage,
    ],
)
.with_providers(&["anthropic"]);
/// Can neither discard nor steer.
pub(crate) const OTHER: BackendInfo =
    mirror("other", &[Approvals, ReadOnly, ConfinedReads, CanResume]);
/// Enforces nothing.
pub(crate) const LOOSE: BackendInfo = mirror("loose", &[CanResume]);

#[derive(Default)]
struct Mirror {
    options: Option<SessionOptions>,
    history: History,
}

#[async_trait]
impl AgentBackend for Mirror {
    async fn start(
        &mut self,
        options: &SessionOptions,
        resume: Option<Resume>,
    ) -> Result<Vec<Notice>> {
        if options.model.as_deref() == Some("broken") {
            return Err(BackendError::Failed("no such model".into()));
        }
        self.options = Some(options.clone());
        let Resume { native_id, history } = resume.unwrap_or_default();
        self.history = history;
        if let (Some(id), []) = (native_id, self.history.items()) {
            self.history.push(to_raw_value(&format!("downloaded {id}")).unwrap());
        }
        Ok(Vec::new())
    }

    async fn respond(&mut self, prompt: &Prompt, turn: &TurnContext) -> Result<StopReason> {
        let options = self.options.as_ref().unwrap();
        let (verb, rest) = prompt.text.split_once(' ').unwrap_or((&prompt.text, ""));
        if verb == "upload" {
            turn.emit(TurnEvent::NativeId(NativeId::new(rest))).await;
        }
        if verb == "retry" {
            turn.emit(TurnEvent::Notice(Notice::transient("trying again"))).await;
            turn.emit(TurnEvent::Notice(Notice::new(rest))).await;
        }
        match verb {
            "fail" => return Err(BackendError::Disconnected(format!("it broke {rest}"))),
            "unpaid" => return Err(BackendError::OutOfCredit(rest.into())),
            "reject" => return Err(BackendError::Failed("too long".into())),
            "panic" => panic!("a bug in the backend"),
            "wait" => {
                turn.emit(TurnEvent::Notice(Notice::new("waiting"))).await;
                let Some(steer) = turn.unless_cancelled(turn.steered()).await else {
                    return Ok(StopReason::Cancelled);
                };
                turn.text(steer.accept().text).await;
            }
            // Accepts one steer, and leaves the next on offer.
            "dwell" => {
                turn.steered().await.accept();
                let _on_offer = turn.steered().await;
                turn.emit(TurnEvent::Notice(Notice::new("on offer"))).await;
                turn.cancelled().await;
                return Ok(StopReason::Cancelled);
            }
            "linger" => {
                self.history.push(to_raw_value(&prompt.full_text()).unwrap());
                turn.text("lingering ".repeat(50)).await;
                turn.cancelled().await;
                return Ok(StopReason::Cancelled);
            }
            "run" => {
                turn.text(format!("{:?}", turn.ask(Action::Command { command: rest.into() }).await))
                    .await
            }
            "spend" => {
                let usage =
                    Usage { model: Some(rest.into()), input_tokens: 1_000_000, ..Usage::default() };
                turn.emit(TurnEvent::Usage(usage)).await;
                turn.text("spent").await;
            }
            "spell" => {
                for letter in rest.chars() {
                    turn.text(letter).await;
                }
            }
            "system" => turn.text(options.system_prompt.clone().unwrap_or_default()).await,
            "options" => {
                let SessionOptions { model, effort, permission_mode, .. } = options;
                turn.text(format!("{model:?} {effort:?} {permission_mode}")).await;
            }
            _ => {
                self.history.push(to_raw_value(&prompt.full_text()).unwrap());
                let seen = self
                    .history
                    .items()
                    .iter()
                    .map(|item| serde_json::from_str(item.get()).unwrap());
                turn.text(seen.collect::<Vec<String>>().join(" | ")).await;
            }
        }
        Ok(StopReason::Finished)
    }

    fn history(&self) -> Option<&History> {
        Some(&self.history)
    }

    async fn discard_turn(&mut self) -> Result<()> {
        self.history.replace(self.history.items().len() - 1.., []);
        Ok(())
    }

    async fn models(&self) -> Result<Vec<Model>> {
        Ok(["claude-haiku-4-5-20251001", "home-made"].map(Model::new).into())
    }
}
