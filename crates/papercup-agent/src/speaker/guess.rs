//! A turn that begins before it is sure that the user has finished.

use std::sync::{Arc, Weak};

use papercup_backend::Capability;
use tokio::sync::oneshot;

use super::{
    MAX_PROMPT_BYTES, Placement, Reply, SpeakerAgent, Status,
    request::{GuessRequest, Request},
};
use crate::{AgentError, Result, store::MessageId};

/// The right to make a turn from [`SpeakerAgent::guess`] count. Dropping it takes the turn back:
/// neither the transcript nor the model keeps any of it, though its tokens count for the budget.
#[derive(Debug)]
#[must_use = "dropping a guess takes its turn back"]
pub struct Guess {
    agent: SpeakerAgent,
    text: String,
    /// The message before it.
    follows: Option<MessageId>,
    /// Gives the way to pass on the message's id, once the turn has begun.
    begun: oneshot::Receiver<oneshot::Sender<MessageId>>,
    /// Shows the agent whether this is still held.
    _held: Arc<()>,
}

/// What an agent remembers of its last guess.
#[derive(Debug)]
pub(super) struct LastGuess {
    held: Weak<()>,
    follows: Option<MessageId>,
}

impl SpeakerAgent {
    /// Begins on `text` before it is sure that the user has finished. Nothing is stored and no
    /// tool runs until [`Guess::confirm`]. `None` if the agent is busy or cannot take a turn back.
    pub fn guess(&self, text: String) -> Option<(Guess, Reply)> {
        let place = self.reserve().ok()?;
        let mut state = self.0.shared.state();
        let is_fit = !text.trim().is_empty() && text.len() <= MAX_PROMPT_BYTES;
        let Status { backend, unfinished_turns, .. } = state.status;
        // A guess that was dropped a moment ago is still being taken back.
        let is_dropped =
            |last: &LastGuess| last.held.strong_count() == 0 && last.follows == state.last_queued;
        let is_free = unfinished_turns == 0 || state.last_guess.as_ref().is_some_and(is_dropped);
        if !is_fit || !is_free || !backend.can(Capability::Discard) {
            return None;
        }
        state.status.unfinished_turns += 1;
        let (outlet, reply) = Reply::channel(state.turns.child_token(), Placement::Next);
        let (begin, begun) = oneshot::channel();
        place.send(Request::Guess(GuessRequest { prompt: text.as_str().into(), outlet }, begin));
        let (follows, held) = (state.last_queued, Arc::new(()));
        state.last_guess = Some(LastGuess { held: Arc::downgrade(&held), follows });
        Some((Guess { agent: self.clone(), text, follows, begun, _held: held }, reply))
    }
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
        let Self { agent, text, follows, begun, _held } = self;
        let Ok(verdict) = begun.await else { return Ok(false) };
        let _in_order = agent.0.submitting.lock().await;
        if verdict.is_closed() || agent.0.shared.state().last_queued != follows {
            return Ok(false);
        }
        let board = agent.switchboard();
        let stored =
            board.store().add_prompt(agent.id(), board.redactor().known_only().redact(&text), None);
        let message = stored.await?.ok_or(AgentError::Duplicate)?;
        agent.0.shared.state().last_queued = Some(message);
        // Only a cancel or a stop can have come between. The message then waits for the next turn.
        verdict.send(message).ok();
        Ok(true)
    }
}
