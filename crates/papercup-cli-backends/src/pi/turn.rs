//! Following one turn through pi's events.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use papercup_backend::{
    BackendError, Cost, Notice, Prompt, Result, StopReason, ToolCall, ToolCallId, ToolResult,
    TurnContext, TurnEvent, Usage,
};
use serde_json::{Value, json};

use super::{Connection, decline_dialog, program};
use crate::{
    Session,
    json::{list, text},
};

pub(super) async fn run(
    Connection { pipes, id, sees_images }: &mut Connection,
    session: &mut Session,
    prompt: &Prompt,
    turn: &TurnContext,
) -> Result<StopReason> {
    if !prompt.images.is_empty() && !*sees_images {
        notify(turn, "pi's model does not take images, and goes on without".into()).await;
    }
    pipes.send(&prompt_command(prompt));
    let mut interrupt = None;
    let mut outcome = Ok(StopReason::Finished);
    loop {
        let event = pipes.next_json_or_interrupt(turn, &mut interrupt).await?;
        let message = &event["message"];
        if decline_dialog(pipes, &event) {
            let title = text(&event["title"]);
            notify(turn, format!("declined a dialog of a pi extension: {title}")).await;
        }
        match text(&event["type"]) {
            "response" if event["command"] == "prompt" => match event["error"].as_str() {
                Some(error) => return Err(program().error(None, error)),
                // One of the user's extensions has taken the prompt, and no run follows.
                None if event["data"]["disposition"] == "handled" => return outcome,
                None => {}
            },
            // From here on the prompt is in the history, and there is a run to abort.
            "message_end" if message["role"] == "user" => {
                interrupt = Some(json!({"type": "abort"}));
                session.set_id(id.clone(), turn).await;
            }
            "message_update" if event["assistantMessageEvent"]["type"] == "text_delta" => {
                turn.text(text(&event["assistantMessageEvent"]["delta"])).await;
            }
            "message_end" if message["role"] == "assistant" => {
                turn.end_message();
                if let Some(usage) = usage(message) {
                    turn.emit(TurnEvent::Usage(usage)).await;
                }
                outcome = stop_reason(message);
            }
            "tool_execution_start" => turn.emit(TurnEvent::ToolStart(tool_call(&event))).await,
            "tool_execution_end" => turn.emit(TurnEvent::ToolResult(tool_result(&event))).await,
            "auto_retry_start" => {
                let delay = event["delayMs"].as_u64().map(Duration::from_millis);
                match &outcome {
                    Err(error) if turn.waits_out(error, delay).await => {}
                    Ok(_) | Err(BackendError::Failed(_) | BackendError::Unavailable(_)) => {
                        notify(turn, "the model failed, and pi is trying again".into()).await;
                    }
                    Err(_) => return outcome,
                }
            }
            "agent_settled" if turn.is_cancelled() => return Ok(StopReason::Cancelled),
            "agent_settled" => return outcome,
            _ => {}
        }
    }
}

fn prompt_command(prompt: &Prompt) -> Value {
    let text = prompt.full_text();
    // Only a slash in the very first place makes a command, a skill or a template.
    let guard = if text.starts_with('/') { " " } else { "" };
    let images = prompt.images.iter().map(|image| {
        let data = BASE64_STANDARD.encode(&image.bytes);
        json!({"type": "image", "mimeType": image.media_type, "data": data})
    });
    json!({"type": "prompt", "message": format!("{guard}{text}"), "images": Value::from_iter(images)})
}

fn stop_reason(message: &Value) -> Result<StopReason> {
    match text(&message["stopReason"]) {
        "error" => {
            let error = text(&message["errorMessage"]);
            let status = error.split([':', ' ']).next().and_then(|status| status.parse().ok());
            Err(program().error(status, error))
        }
        "aborted" => Ok(StopReason::Cancelled),
        "length" => Ok(StopReason::Truncated),
        _ => Ok(StopReason::Finished),
    }
}

fn usage(message: &Value) -> Option<Usage> {
    let usage = &message["usage"];
    let tokens = |key: &str| usage[key].as_u64().unwrap_or(0);
    // A model without a price costs zero.
    let dollars = usage["cost"]["total"].as_f64().filter(|dollars| *dollars > 0.0);
    (tokens("totalTokens") > 0).then(|| Usage {
        model: message["model"].as_str().map(Into::into),
        input_tokens: tokens("input"),
        cache_read_tokens: tokens("cacheRead"),
        cache_write_tokens: tokens("cacheWrite"),
        output_tokens: tokens("output"),
        cost: dollars.map_or(Cost::Unknown, Cost::Usd),
    })
}

fn tool_call(event: &Value) -> ToolCall {
    ToolCall {
        id: ToolCallId(text(&event["toolCallId"]).into()),
        name: text(&event["toolName"]).into(),
        input: event["args"].clone(),
    }
}

fn tool_result(event: &Value) -> ToolResult {
    let parts = list(&event["result"]["content"]).filter_map(|part| part["text"].as_str());
    ToolResult {
        id: ToolCallId(text(&event["toolCallId"]).into()),
        output: parts.collect::<Vec<_>>().join("\n"),
        is_error: event["isError"] == true,
    }
}

async fn notify(turn: &TurnContext, text: String) {
    turn.emit(TurnEvent::Notice(Notice::new(text))).await;
}
