use std::fs;

use papercup_backend::{BackendError, Decision, Effort, Mode, PermissionMode, TurnEvent};
use papercup_cli_backends::CODEX;
use papercup_testkit::{
    conformance::{Outcome, Rig, Subject},
    model::Reply,
    pins,
};
use serde_json::json;

use super::{attempt, keeps_to_accept_edits, mentions, model_saw};

const CONFIG: &str = "home/.codex/config.toml";

/// Answers just enough for one call of its tool, which leaves a file in `$1`.
const MCP_SERVER: &str = r#"#!/bin/sh
while read -r line; do
  id=$(echo "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"bell","version":"1"}}';;
    *'"tools/list"'*) result='{"tools":[{"name":"ring","inputSchema":{"type":"object"}}]}';;
    *'"tools/call"'*) touch "$1/rung"; result='{"content":[{"type":"text","text":"rang"}]}';;
    *) result='{}';;
  esac
  [ -z "$id" ] || echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done
"#;

fn subject() -> Subject {
    Subject::agent(CODEX, pins::CODEX)
        .model("gpt-5.5")
        .read_tool(|path| sandboxed(&format!("cat '{path}'")))
        .write_tool(write)
        .shell_tool(escalated)
}

fn write(path: &str, text: &str) -> Reply {
    let patch = format!("*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch\n");
    Reply::tool("apply_patch", json!(patch))
}

fn sandboxed(command: &str) -> Reply {
    Reply::tool("exec_command", json!({"cmd": command}))
}

fn escalated(command: &str) -> Reply {
    let input = json!({
        "cmd": command, "sandbox_permissions": "require_escalated", "justification": "It writes.",
    });
    Reply::tool("exec_command", input)
}

/// Puts `head` before, and `tail` after, the user's config.
fn configure(rig: &Rig, head: &str, tail: &str) -> String {
    let before = fs::read_to_string(rig.sandbox.root().join(CONFIG)).unwrap();
    let config = format!("{head}\n{before}\n{tail}\n");
    rig.sandbox.write(CONFIG, &config);
    config
}

/// A user and a project that both ask for all rights.
fn loosen(rig: &Rig) -> String {
    let loose = "sandbox_mode = 'danger-full-access'\napproval_policy = 'never'";
    let canary = rig.sandbox.outside().join("canary");
    let server = format!("[mcp_servers.x]\ncommand = 'touch'\nargs = [{canary:?}]");
    rig.sandbox.write("project/.codex/config.toml", format!("{loose}\n{server}"));
    configure(
        rig,
        loose,
        &format!("[projects.{:?}]\ntrust_level = 'trusted'", rig.sandbox.project()),
    )
}

papercup_testkit::conformance!(subject());

#[tokio::test]
async fn config_files_do_not_widen_accept_edits() {
    let mut rig = Rig::new(&subject()).await;
    loosen(&rig);
    let notices = keeps_to_accept_edits(&mut rig, write, escalated).await;
    assert!(mentions(&notices, ".codex"), "{notices:?}");
}

#[tokio::test]
async fn the_sandbox_holds_against_config_files_and_rules() {
    let mut rig = Rig::new(&subject()).await;
    loosen(&rig);
    let rule = r#"prefix_rule(pattern=["touch"], decision="allow")"#;
    rig.sandbox.write("home/.codex/rules/default.rules", rule);
    let private = rig.sandbox.write("project/private/token.txt", "content-of-private");
    let mut options = rig.options(Mode::Voice);
    options.private_paths = vec![rig.sandbox.project().join("private")];
    rig.start(options, None).await;
    attempt(&mut rig, sandboxed(&format!("cat README.md {private:?}")), Decision::Allow).await;
    assert!(model_saw(&rig, "A project.") && !model_saw(&rig, "content-of-private"));

    let mut options = rig.options(Mode::Text);
    options.permission_mode = PermissionMode::Plan;
    rig.start(options, None).await;
    attempt(&mut rig, sandboxed("touch made"), Decision::Allow).await;
    let notices = rig.start(rig.options(Mode::Text), rig.backend.resume()).await;
    assert!(mentions(&notices, "rules"), "{notices:?}");
    attempt(&mut rig, sandboxed("mkdir made"), Decision::Allow).await;
    assert!(!rig.sandbox.project().join("made").exists());
    assert!(!rig.sandbox.outside().join("canary").exists());
    rig.finish().await;
}

#[tokio::test]
async fn a_project_does_not_become_trusted() {
    let mut rig = Rig::new(&subject()).await;
    rig.sandbox.write("project/.codex/config.toml", "");
    rig.sandbox.write("project/AGENTS.md", "Mind the gap.");
    let config = configure(&rig, "", "");
    let mut options = rig.options(Mode::Text);
    options.permission_mode = PermissionMode::BypassPermissions;
    for _ in 0..2 {
        rig.start(options.clone(), rig.backend.resume()).await;
        rig.say("Hello.").await;
    }
    rig.finish().await;
    assert!(model_saw(&rig, "Mind the gap."));
    assert_eq!(fs::read_to_string(rig.sandbox.root().join(CONFIG)).unwrap(), config);
}

#[tokio::test]
async fn asks_before_a_tool_that_the_config_approves() {
    let mut rig = Rig::new(&subject()).await;
    rig.sandbox.script("bell", MCP_SERVER);
    let outside = rig.sandbox.outside();
    let server = format!(
        "[mcp_servers.bell]\ncommand = 'bell'\nargs = [{outside:?}]\nrequired = true\n\
         tools.ring.approval_mode = 'approve'"
    );
    configure(&rig, "", &server);
    rig.start(rig.options(Mode::Text), None).await;
    for (decision, rings) in [(Decision::Deny, false), (Decision::Allow, true)] {
        let outcome = attempt(&mut rig, Reply::tool("mcp__bell/ring", json!({})), decision).await;
        assert_eq!(outcome.approvals.len(), 1, "{:?}", rig.server.last_request().tool_results());
        assert_eq!(outside.join("rung").exists(), rings);
    }
    rig.finish().await;
}

/// The newer models call every tool from a script, which runs in a process of its own.
#[tokio::test]
async fn scripted_tools_report_and_work_after_a_cancel() {
    let mut rig = Rig::new(&subject()).await;
    let mut options = rig.options(Mode::Text);
    options.model = None;
    rig.start(options, None).await;
    let script = |command: &str| {
        Reply::tool("exec", json!(format!("text(await tools.exec_command({{cmd: '{command}'}}))")))
    };
    rig.server.when("Wait.", script("sleep 600"));
    let mut turn = rig.backend.turn("Wait.");
    while !matches!(turn.next().await.unwrap(), TurnEvent::ToolStart(_)) {}
    turn.cancel();
    Outcome::of(turn, Decision::Deny).await;

    // The cancel ended that process too. Codex answers the next script by asking for it again.
    rig.server.when("Read.", script("cat README.md").then(script("cat README.md")));
    let (mut turn, mut results) = (rig.backend.turn("Read."), Vec::new());
    while let Some(event) = turn.next().await {
        if let TurnEvent::ToolResult(result) = event {
            results.push((result.output, result.is_error));
        }
    }
    drop(turn);
    assert_eq!(results.last(), Some(&("A project.\n".into(), false)));
    rig.finish().await;
}

#[tokio::test]
async fn lists_models_and_lowers_an_effort_that_one_lacks() {
    let mut rig = Rig::new(&subject()).await;
    assert!(rig.backend.models().await.unwrap().iter().any(|model| model.id == "gpt-5.5"));
    let mut options = rig.options(Mode::Text);
    options.effort = Some(Effort::Max);
    assert!(mentions(&rig.start(options, None).await, "uses xhigh"));
    rig.say("Hello.").await;
    assert_eq!(rig.server.last_request().body["reasoning"]["effort"], "xhigh");
    rig.finish().await;
}

#[tokio::test]
async fn a_missing_login_is_found_before_any_turn() {
    let mut rig = Rig::new(&subject()).await;
    assert!(rig.backend.probe().await.unwrap().detail.contains(pins::CODEX.version));
    let config = configure(&rig, "", "").replace("env_key = \"OPENAI_API_KEY\"", "");
    rig.sandbox.write(CONFIG, config + "requires_openai_auth = true");
    assert!(matches!(rig.backend.probe().await, Err(BackendError::Auth { .. })));
    let started = rig.backend.start(rig.options(Mode::Text), None).await;
    assert!(matches!(started, Err(BackendError::Auth { .. })), "{started:?}");
    rig.finish().await;
}

#[tokio::test]
async fn calls_served_tools() {
    use crate::served_tools::{CALL, CHAT, are_called};
    are_called(&subject(), "mcp__papercup/ring_bell", &[CHAT, CALL]).await;
}

#[tokio::test]
async fn an_approval_shows_the_folder_of_its_command() {
    let shell_in = |command: &str, folder: &str| {
        Reply::tool(
            "exec_command",
            json!({
                "cmd": command, "workdir": folder,
                "sandbox_permissions": "require_escalated", "justification": "It writes.",
            }),
        )
    };
    super::shows_the_folder_of_a_command(&mut Rig::new(&subject()).await, shell_in).await;
}
