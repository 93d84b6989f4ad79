//! What Codex reports, in papercup's terms.

use std::{fmt::Write, path::PathBuf};

use papercup_backend::{Action, BackendError, Cost, ToolCall, ToolCallId, ToolResult, Usage};
use serde_json::{Value, json};

use super::program;
use crate::json::{list, text};

/// `None` for an item that is no use of a tool.
pub(super) fn tool_call(item: &Value) -> Option<ToolCall> {
    let (name, input) = match text(&item["type"]) {
        "commandExecution" => ("shell".into(), json!({"command": item["command"]})),
        "fileChange" => ("apply_patch".into(), json!({"changes": item["changes"]})),
        "webSearch" => ("web_search".into(), json!({"query": item["query"]})),
        "imageView" => ("view_image".into(), json!({"path": item["path"]})),
        "collabAgentToolCall" => (text(&item["tool"]).into(), json!({"prompt": item["prompt"]})),
        "mcpToolCall" => {
            let (server, tool) = (text(&item["server"]), text(&item["tool"]));
            (format!("mcp__{server}__{tool}"), item["arguments"].clone())
        }
        _ => return None,
    };
    Some(ToolCall { id: ToolCallId(text(&item["id"]).into()), name, input })
}

pub(super) fn tool_result(item: &Value) -> Option<ToolResult> {
    let id = tool_call(item)?.id;
    let parts = list(&item["result"]["content"]).map(|part| &part["text"]);
    let parts = parts.chain([&item["aggregatedOutput"], &item["error"]["message"]]);
    let output = parts.filter_map(Value::as_str).collect::<Vec<_>>().join("\n");
    let is_error = matches!(text(&item["status"]), "failed" | "declined");
    Some(ToolResult { id, output, is_error })
}

/// The action of a `fileChange` item.
pub(super) fn edit(item: &Value) -> Action {
    let (mut paths, mut diff) = (Vec::new(), String::new());
    for change in list(&item["changes"]) {
        let (from, moved_to) = (text(&change["path"]), change["kind"]["move_path"].as_str());
        paths.extend([from].into_iter().chain(moved_to).map(PathBuf::from));
        writeln!(diff, "--- {from}\n+++ {}", moved_to.unwrap_or(from)).ok();
        // For a whole file, Codex gives the bare content.
        let mark = match text(&change["kind"]["type"]) {
            "add" => "+",
            "delete" => "-",
            _ => "",
        };
        diff.extend(text(&change["diff"]).lines().map(|line| format!("{mark}{line}\n")));
    }
    Action::Edit { paths, diff }
}

pub(super) fn usage(tokens: &Value, model: &str, cost: Cost) -> Usage {
    let count = |name: &str| tokens[name].as_u64().unwrap_or_default();
    let (read, written) = (count("cachedInputTokens"), count("cacheWriteInputTokens"));
    Usage {
        model: Some(model.into()),
        input_tokens: count("inputTokens").saturating_sub(read).saturating_sub(written),
        cache_read_tokens: read,
        cache_write_tokens: written,
        output_tokens: count("outputTokens"),
        cost,
    }
}

pub(super) fn failure(error: &Value) -> BackendError {
    let status = match &error["codexErrorInfo"] {
        Value::String(kind) if kind == "unauthorized" => Some(401),
        Value::String(kind) if kind == "serverOverloaded" => Some(503),
        Value::String(kind) if kind.ends_with("LimitExceeded") => Some(429),
        Value::Object(kind) => {
            kind.values().find_map(|details| details["httpStatusCode"].as_u64()?.try_into().ok())
        }
        _ => None,
    };
    // While it retries, the message only counts the attempts.
    let message = error["additionalDetails"].as_str().unwrap_or(text(&error["message"]));
    program().error(status, message)
}
