//! The messages that Claude Code takes, as its Agent SDK declares them.

use base64::{Engine, prelude::BASE64_STANDARD};
use papercup_backend::{BackendError, Prompt, Result};
use serde_json::{Value, json};
use uuid::Uuid;

use super::program;
use crate::{Pipes, json::list};

pub(super) fn request(request: Value) -> Value {
    json!({"type": "control_request", "request_id": Uuid::new_v4().to_string(), "request": request})
}

pub(super) fn answer(to: &Value, response: Option<Value>) -> Value {
    let id = &to["request_id"];
    let response = match response {
        Some(response) => json!({"subtype": "success", "request_id": id, "response": response}),
        None => json!({"subtype": "error", "request_id": id, "error": "not supported"}),
    };
    json!({"type": "control_response", "response": response})
}

pub(super) fn user_message(id: &str, prompt: &Prompt) -> Value {
    let text = prompt.full_text();
    let images = prompt.images.iter().map(|image| {
        let data = BASE64_STANDARD.encode(&image.bytes);
        let source = json!({"type": "base64", "media_type": image.media_type, "data": data});
        json!({"type": "image", "source": source})
    });
    let words = (!text.is_empty()).then(|| json!({"type": "text", "text": text}));
    let content: Vec<_> = images.chain(words).collect();
    let mut message =
        json!({"type": "user", "uuid": id, "message": {"role": "user", "content": content}});
    // This turns off `/commands` and `@file` mentions. It is not always set, because it also
    // withholds that turn's list of skills and deferred tools.
    if text.trim_start().starts_with(['/', '!']) || text.contains('@') {
        message["client_composed"] = true.into();
    }
    message
}

/// Asks for the running totals, without its slow search of old conversations.
pub(super) fn get_usage() -> Value {
    json!({"subtype": "get_usage", "skip_behaviors": true})
}

pub(super) async fn initialize(pipes: &mut Pipes) -> Result<Value> {
    call(pipes, json!({"subtype": "initialize"})).await
}

/// Sends a control request between turns, and waits for its answer.
pub(super) async fn call(pipes: &mut Pipes, body: Value) -> Result<Value> {
    let request = request(body);
    pipes.send(&request);
    loop {
        let mut message = pipes.next_json().await?;
        if message["type"] == "result" && message["is_error"] == true {
            return Err(failure(&message));
        }
        let response = &mut message["response"];
        if response["request_id"] == request["request_id"] {
            return match response["error"].as_str() {
                Some(error) => Err(program().error(None, error)),
                None => Ok(response["response"].take()),
            };
        }
    }
}

/// The error in a failed `result`.
pub(super) fn failure(result: &Value) -> BackendError {
    let errors = list(&result["errors"]).chain([&result["result"]]);
    let text = errors.filter_map(Value::as_str).collect::<Vec<_>>().join("; ");
    if result["startup_failure_reason"] == "resume_target_not_found" {
        return BackendError::SessionLost(text);
    }
    program().error(status(&result["api_error_status"]), &text)
}

pub(super) fn status(value: &Value) -> Option<u16> {
    value.as_u64()?.try_into().ok()
}
