//! Withdrawing and revising a message that has no answer yet.
//!
//! The store is changed first, so that no later turn finds the old words in its backlog.

use papercup_backend::Prompt;

use super::check_prompt;
use crate::{Result, Switchboard};

/// How far a message had got when it was withdrawn or revised.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// No turn was working on it.
    Waiting,
    /// It was in the running turn.
    Running,
    /// It had been answered or cancelled, or was never stored. Nothing has changed.
    Over,
}

impl Switchboard {
    /// Takes back the unanswered message with this [`key`](super::Submission::key), whether or not
    /// its session is open. Its words leave the transcript, and its key is free again. A turn that
    /// is working on it is cancelled; any other reply to it ends as cancelled when its time comes.
    ///
    /// # Errors
    /// If the store cannot be written.
    pub async fn withdraw(&self, key: &str) -> Result<Progress> {
        let Some((session, message)) = self.store().withdraw_prompt(key.into()).await? else {
            return Ok(Progress::Over);
        };
        let Some(agent) = self.running_agent(session).await else { return Ok(Progress::Waiting) };
        let _in_order = agent.0.submitting.lock().await;
        Ok(agent.0.shared.state().tickets.withdraw(message))
    }

    /// Gives a new prompt to the unanswered message with this [`key`](super::Submission::key),
    /// which keeps its place in the queue. A running turn goes on with the old prompt: to replace
    /// that, [`withdraw`](Self::withdraw) the message and submit it again.
    ///
    /// # Errors
    /// If the prompt is empty or too long, or the store cannot be written.
    pub async fn revise(&self, key: &str, prompt: Prompt) -> Result<Progress> {
        check_prompt(&prompt)?;
        let text = self.redactor().known_only().redact(&prompt.text);
        let Some((session, message)) = self.store().revise_prompt(key.into(), text).await? else {
            return Ok(Progress::Over);
        };
        let Some(agent) = self.running_agent(session).await else { return Ok(Progress::Waiting) };
        let _in_order = agent.0.submitting.lock().await;
        let mut state = agent.0.shared.state();
        if state.last_queued.is_none() {
            // For `take_up_waiting`, since the store keeps no images.
            state.tickets.add(message, prompt.clone());
        }
        Ok(state.tickets.revise(message, prompt))
    }
}
