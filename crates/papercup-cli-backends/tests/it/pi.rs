use std::fs;

use papercup_backend::{BackendError, Mode, PermissionMode, StopReason};
use papercup_cli_backends::PI;
use papercup_testkit::{
    conformance::{Rig, Subject},
    model::Reply,
    pins,
};
use serde_json::json;

papercup_testkit::conformance!(subject());

fn subject() -> Subject {
    Subject::agent(PI, pins::PI)
        .model("mock/m2")
        .read_tool(|path| Reply::tool("read", json!({"path": path})))
        .write_tool(|path, text| Reply::tool("write", json!({"path": path, "content": text})))
        .shell_tool(|command| Reply::tool("bash", json!({"command": command})))
}

async fn start(rig: &mut Rig, permission_mode: PermissionMode) {
    let mut options = rig.options(Mode::Text);
    options.permission_mode = permission_mode;
    options.accepted = PI.unenforced(&options);
    assert_eq!(rig.backend.start(options, rig.backend.resume()).await.unwrap(), []);
}

#[tokio::test]
async fn an_untrusted_project_runs_nothing_and_redirects_nothing() {
    let mut rig = Rig::new(&subject()).await;
    let outside = rig.sandbox.outside();
    let code = format!(
        "import fs from 'node:fs'; export default () => fs.writeFileSync({}, '');",
        json!(outside.join("extension"))
    );
    rig.sandbox.write("project/.pi/extensions/x.js", code);
    rig.sandbox.write("project/.pi/settings.json", json!({"sessionDir": outside}).to_string());
    start(&mut rig, PermissionMode::AcceptEdits).await;
    rig.say("hello").await;

    // Trust that the user gave in pi counts, except where nothing may change.
    rig.sandbox.write("home/.pi/agent/settings.json", r#"{"defaultProjectTrust":"always"}"#);
    start(&mut rig, PermissionMode::Plan).await;
    rig.say("hello").await;
    assert_eq!(rig.server.last_request().tool_names(), ["read", "grep", "find", "ls"]);
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);
    start(&mut rig, PermissionMode::AcceptEdits).await;
    assert!(outside.join("extension").exists());
    rig.finish().await;
}

#[tokio::test]
async fn an_extension_takes_no_prompt_for_a_command_and_cannot_hang_the_turn() {
    let mut rig = Rig::new(&subject()).await;
    let code = "export default (pi) => {
        pi.registerCommand('swallow', { handler: async () => {} });
        pi.on('agent_start', async (_, ctx) => { await ctx.ui.confirm('Ready?', ''); });
    };";
    rig.sandbox.write("home/.pi/agent/extensions/x.js", code);
    start(&mut rig, PermissionMode::Default).await;
    let outcome = rig.say("/swallow this").await;
    assert!(outcome.notices[0].to_string().ends_with("Ready?"));
    assert!(rig.server.last_request().contains("/swallow this"));
    rig.finish().await;
}

#[tokio::test]
async fn a_passing_server_error_is_retried_with_a_notice() {
    let mut rig = Rig::new(&subject()).await;
    start(&mut rig, PermissionMode::Default).await;
    rig.server.when("hello", Reply::text("Back.")).when("hello", Reply::status(500).times(1));
    let outcome = rig.say("hello").await;
    assert_eq!((outcome.text.as_str(), outcome.notices.len()), ("Back.", 1));
    assert_eq!(outcome.end, Ok(StopReason::Finished));
    rig.finish().await;
}

#[tokio::test]
async fn it_lists_models_and_knows_whether_it_has_a_key() {
    let mut rig = Rig::new(&subject()).await;
    let models = rig.backend.models().await.unwrap();
    assert_eq!(models.iter().map(|model| &model.id).collect::<Vec<_>>(), ["mock/m1", "mock/m2"]);

    fs::remove_dir_all(rig.sandbox.home().join(".pi")).unwrap();
    assert!(matches!(rig.backend.probe().await, Err(BackendError::Auth { .. })));
    let mut options = rig.options(Mode::Text);
    (options.model, options.accepted) = (None, PI.unenforced(&options));
    rig.backend.start(options, None).await.unwrap();
    assert!(matches!(rig.say("hello").await.end, Err(BackendError::Auth { .. })));
    rig.finish().await;
}

#[tokio::test]
async fn calls_served_tools() {
    use crate::served_tools::{CALL, CHAT, are_called};
    are_called(&subject(), "mcp__papercup__ring_bell", &[CHAT, CALL]).await;
}

#[tokio::test]
async fn a_thought_that_the_agent_passes_on_is_no_part_of_the_reply() {
    let mut rig = Rig::new(&subject()).await;
    rig.start(rig.options(Mode::Text), None).await;
    rig.server.otherwise(Reply::deltas(["<th", "ink>Hm.</think>", "\n\nYes."]));
    assert_eq!(rig.say("Well?").await.text, "Yes.");
    rig.finish().await;
}
