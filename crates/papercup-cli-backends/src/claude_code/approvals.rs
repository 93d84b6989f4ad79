use std::path::{Path, PathBuf};

use papercup_backend::{Action, ApprovalRequest, SessionOptions, TurnContext};
use serde_json::{Value, json};

use super::flags::OWN_SERVERS;
use crate::{grants::Grants, paths::path_in_project, secret_reads};

/// Answers a `can_use_tool` request. Claude Code has applied the permission mode already.
pub(super) async fn decide(
    request: &Value,
    grants: &mut Grants,
    options: &SessionOptions,
    turn: &TurnContext,
) -> Value {
    let (tool, input) = (request["tool_name"].as_str().unwrap_or_default(), &request["input"]);
    // In a call it asks about each of the project's files that it reads.
    let is_guarded = tool == "Read" && options.guards_secret_files();
    let path = input["file_path"].as_str().filter(|_| is_guarded).map(Path::new);
    let is_allowed = match path {
        Some(path) if path_in_project(path, options).await.is_some() => {
            secret_reads::allows(path, grants, options, turn).await
        }
        _ if options.lookup_only() && is_own(tool) => true,
        _ if options.lookup_only() => {
            return deny("Only the project's files can be read in a call.");
        }
        _ => {
            let mut question = ApprovalRequest::from(action(tool, input));
            question.reason = request["decision_reason"].as_str().map(Into::into);
            grants.ask(question, turn).await
        }
    };
    if is_allowed {
        json!({"behavior": "allow", "updatedInput": input})
    } else {
        deny("The user did not allow this.")
    }
}

fn is_own(tool: &str) -> bool {
    OWN_SERVERS.iter().any(|server| tool.starts_with(&format!("mcp__{server}__")))
}

fn deny(message: &str) -> Value {
    json!({"behavior": "deny", "message": message})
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
