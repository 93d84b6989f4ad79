use std::path::PathBuf;

use papercup_backend::{Action, ApprovalRequest, SessionOptions, TurnContext};
use serde_json::{Value, json};

use crate::grants::Grants;

/// Answers a `can_use_tool` request. Claude Code has applied the permission mode already.
pub(super) async fn decide(
    request: &Value,
    grants: &mut Grants,
    _options: &SessionOptions,
    turn: &TurnContext,
) -> Value {
    let (tool, input) = (request["tool_name"].as_str().unwrap_or_default(), &request["input"]);
    let mut question = ApprovalRequest::from(action(tool, input));
    question.reason = request["decision_reason"].as_str().map(Into::into);
    if grants.ask(question, turn).await {
        json!({"behavior": "allow", "updatedInput": input})
    } else {
        json!({"behavior": "deny", "message": "The user did not allow this."})
    }
}

fn action(tool: &str, input: &Value) -> Action {
    let text = |key: &str| input[key].as_str().unwrap_or_default();
    let marked = |mark: char, key: &str| -> String {
        text(key).lines().map(|line| format!("{mark}{line}\n")).collect()
    };
    let edit = |diff| Action::Edit { paths: vec![PathBuf::from(text("file_path"))], diff };
    match tool {
        "Bash" => Action::Command { command: text("command").into() },
        "Write" => edit(format!("@@ the whole file @@\n{}", marked('+', "content"))),
        "Edit" => {
            let scope = if input["replace_all"] == true { "@@ every occurrence @@\n" } else { "" };
            edit(format!("{scope}{}{}", marked('-', "old_string"), marked('+', "new_string")))
        }
        _ => Action::Tool { name: tool.into(), input: input.clone() },
    }
}
