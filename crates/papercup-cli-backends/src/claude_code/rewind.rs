//! Taking the last turn out of Claude Code's conversation, in memory and on disk.

use papercup_backend::{Prompt, Result, StopReason};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{program, protocol};
use crate::{Pipes, json::text};

#[derive(Default)]
pub(super) struct LastTurn {
    /// The id of its first message, if it has sent one.
    first_message: Option<String>,
    /// Its prompt, if it failed. The same prompt once more is another try at the same turn.
    failed_on: Option<String>,
}

impl LastTurn {
    pub(super) fn begin(&mut self, prompt: &Prompt) {
        if self.failed_on.take().is_none_or(|failed| failed != prompt.text) {
            self.first_message = None;
        }
    }

    /// The id for a message that is about to be sent.
    pub(super) fn next_id(&mut self) -> String {
        let id = Uuid::new_v4().to_string();
        self.first_message.get_or_insert_with(|| id.clone());
        id
    }

    pub(super) fn end(&mut self, prompt: &Prompt, outcome: &Result<StopReason>) {
        self.failed_on = outcome.is_err().then(|| prompt.text.clone());
    }

    pub(super) async fn discard(&mut self, pipes: &mut Pipes) -> Result<()> {
        let Some(id) = self.first_message.take() else { return Ok(()) };
        let answer = rewind_to(pipes, &id).await?;
        if answer["rewound"] == true || is_unknown_message(&answer) {
            return Ok(());
        }
        let problem = format!("Claude Code cannot take a turn back: {}", text(&answer["error"]));
        Err(program().error(None, &problem))
    }
}

/// The Agent SDK names the request but does not declare it, so each process is tried.
pub(super) async fn is_supported(pipes: &mut Pipes) -> bool {
    let answer = rewind_to(pipes, &Uuid::new_v4().to_string()).await;
    answer.is_ok_and(|answer| is_unknown_message(&answer))
}

/// Removes the user's message with this id, and all that follows it.
async fn rewind_to(pipes: &mut Pipes, id: &str) -> Result<Value> {
    protocol::call(pipes, json!({"subtype": "rewind_conversation", "target_message_uuid": id}))
        .await
}

fn is_unknown_message(answer: &Value) -> bool {
    answer["reason"] == "target_not_found"
}
