//! A turn that begins before it is sure that the user has finished.

use tokio::sync::oneshot;

use super::SpeakerAgent;
use crate::{AgentError, Result, store::MessageId};

/// The right to make a turn from [`SpeakerAgent::guess`] count. Dropping it takes the turn back:
/// neither the transcript nor the model keeps any of it, though its tokens count for the budget.
#[derive(Debug)]
#[must_use = "dropping a guess takes its turn back"]
pub struct Guess {
    pub(super) agent: SpeakerAgent,
    pub(super) text: String,
    /// The message before it.
    pub(super) follows: Option<MessageId>,
    /// Gives the way to pass on the message's id, once the turn has begun.
    pub(super) begun: oneshot::Receiver<oneshot::Sender<MessageId>>,
}

impl Guess {
    /// What the user was taken to say.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Stores the message and lets the turn use tools. False if something else has happened to
    /// the session meanwhile: the turn is then taken back, and the message needs one of its own.
    ///
    /// # Errors
    /// If the message cannot be stored.
    pub async fn confirm(self) -> Result<bool> {
        let Self { agent, text, follows, begun } = self;
        let Ok(verdict) = begun.await else { return Ok(false) };
        let _in_order = agent.0.submitting.lock().await;
        if verdict.is_closed() || agent.0.shared.state().last_queued != follows {
            return Ok(false);
        }
        let board = agent.switchboard();
        let stored = board.store().add_prompt(agent.id(), board.redactor().redact(&text), None);
        let message = stored.await?.ok_or(AgentError::Duplicate)?;
        agent.0.shared.state().last_queued = Some(message);
        // Only a cancel or a stop can have come between. The message then waits for the next turn.
        verdict.send(message).ok();
        Ok(true)
    }
}
