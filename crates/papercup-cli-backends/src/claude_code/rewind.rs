//! Taking the last turn out of Claude Code's conversation, in memory and on disk.

use papercup_backend::Result;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{program, protocol};
use crate::{Pipes, json::text};

/// Removes the user's message with this id, and all that follows it.
pub(super) async fn remove_from(pipes: &mut Pipes, id: &str) -> Result<()> {
    let answer = rewind_to(pipes, id).await?;
    if answer["rewound"] == true || is_unknown_message(&answer) {
        return Ok(());
    }
    let problem = format!("Claude Code cannot take a turn back: {}", text(&answer["error"]));
    Err(program().error(None, &problem))
}

/// The Agent SDK names the request but does not declare it, so each process is tried.
pub(super) async fn is_supported(pipes: &mut Pipes) -> bool {
    let answer = rewind_to(pipes, &Uuid::new_v4().to_string()).await;
    answer.is_ok_and(|answer| is_unknown_message(&answer))
}

async fn rewind_to(pipes: &mut Pipes, id: &str) -> Result<Value> {
    protocol::call(pipes, json!({"subtype": "rewind_conversation", "target_message_uuid": id}))
        .await
}

fn is_unknown_message(answer: &Value) -> bool {
    answer["reason"] == "target_not_found"
}
