use async_trait::async_trait;
use serde::Serialize;

use crate::{
    BackendError, Billing, History, NativeId, Notice, Prompt, Result, Resume, SessionOptions,
    StopReason, TurnContext,
};

/// One conversation with an agent or model. Implement this; call it through [`Backend`](crate::Backend).
#[async_trait]
pub trait AgentBackend: Send + Sync {
    /// Opens a new conversation, or goes on with `resume`, and gets ready to answer quickly.
    ///
    /// Called again, after [`stop`](Self::stop), when the options change. Returns a notice for each
    /// option that cannot be honoured and that the capabilities do not already reveal.
    ///
    /// # Errors
    /// [`BackendError::SessionLost`] if what `resume` names is gone. [`respond`](Self::respond) may
    /// report that instead, before its first event.
    async fn start(
        &mut self,
        _options: &SessionOptions,
        _resume: Option<Resume>,
    ) -> Result<Vec<Notice>> {
        Ok(Vec::new())
    }

    /// Answers one prompt, reporting through `turn` as it goes.
    ///
    /// Once [`TurnContext::cancelled`] resolves, stop all work promptly and return
    /// [`StopReason::Cancelled`]. The future may also be dropped at any await. After either, and
    /// after an error, the next call must work.
    async fn respond(&mut self, prompt: &Prompt, turn: &TurnContext) -> Result<StopReason>;

    /// The id under which the agent or service keeps this conversation, once it has one.
    fn native_id(&self) -> Option<NativeId> {
        None
    }

    /// The conversation so far, if the backend keeps it itself.
    fn history(&self) -> Option<&History> {
        None
    }

    /// How the conversation is paid for. Before `start`, as much as is known.
    fn billing(&self) -> Billing {
        Billing::default()
    }

    /// Forgets the last turn, prompt included. Goes with [`Discard`](crate::Capability::Discard).
    async fn discard_turn(&mut self) -> Result<()> {
        Err(BackendError::Unsupported("discarding a turn".into()))
    }

    /// Whether a turn may begin before it is confirmed, given [`Discard`](crate::Capability::Discard).
    /// False where the session's options rule that out.
    fn takes_guesses(&self) -> bool {
        true
    }

    /// The models on offer; none if the backend cannot tell. Works before `start`.
    async fn models(&self) -> Result<Vec<Model>> {
        Ok(Vec::new())
    }

    /// Checks, without spending tokens, that a turn could work. Works before `start`.
    async fn probe(&self) -> Result<Readiness> {
        Ok(Readiness::default())
    }

    /// Releases processes and connections. The native id and the history stay readable.
    async fn stop(&mut self) {}
}

/// A model that a backend offers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Model {
    /// What [`SessionOptions::model`] takes.
    pub id: String,
    /// The date on which the provider withdraws it, if one is announced.
    pub shutdown_date: Option<String>,
}

impl Model {
    /// A model with no announced end.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), shutdown_date: None }
    }
}

/// What a successful probe found.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Readiness {
    /// A few words for the user, such as the program's version or the server's address.
    pub detail: String,
}

impl Readiness {
    /// Ready, with `detail` to show.
    pub fn new(detail: impl Into<String>) -> Self {
        Self { detail: detail.into() }
    }
}
