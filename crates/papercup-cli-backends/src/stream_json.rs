//! The messages of Claude Code's `stream-json`, which Amp writes too.

use papercup_backend::{ToolCall, ToolCallId, ToolResult, TurnContext, TurnEvent, Usage};
use serde_json::Value;

use crate::json::{list, text};

pub(crate) async fn report_message(message: &Value, was_streamed: bool, turn: &TurnContext) {
    for block in list(&message["content"]) {
        match text(&block["type"]) {
            // When a stream breaks, it asks again without streaming.
            "text" if !was_streamed => {
                turn.end_message();
                turn.text(text(&block["text"])).await;
            }
            "tool_use" => {
                let id = ToolCallId(text(&block["id"]).into());
                let (name, input) = (text(&block["name"]).into(), block["input"].clone());
                turn.emit(TurnEvent::ToolStart(ToolCall { id, name, input })).await;
            }
            _ => {}
        }
    }
}

pub(crate) async fn report_tool_results(message: &Value, turn: &TurnContext) {
    for block in list(&message["content"]).filter(|block| block["type"] == "tool_result") {
        let content = &block["content"];
        let parts = list(content).map(|part| &part["text"]).chain([content]);
        let result = ToolResult {
            id: ToolCallId(text(&block["tool_use_id"]).into()),
            output: parts.filter_map(Value::as_str).collect::<Vec<_>>().join("\n"),
            is_error: block["is_error"] == true,
        };
        turn.emit(TurnEvent::ToolResult(result)).await;
    }
}

pub(crate) fn message_usage(message: &Value) -> Usage {
    let tokens = |name: &str| message["usage"][name].as_u64().unwrap_or(0);
    Usage {
        model: message["model"].as_str().map(Into::into),
        input_tokens: tokens("input_tokens"),
        cache_read_tokens: tokens("cache_read_input_tokens"),
        cache_write_tokens: tokens("cache_creation_input_tokens"),
        output_tokens: tokens("output_tokens"),
        ..Usage::default()
    }
}
