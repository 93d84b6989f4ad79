//! A call thinks as little as its model allows, and nothing else does.

use papercup_testkit::{model::Reply, pins};
use serde_json::{Value, json};

use crate::{app::App, background::with_repository};

fn request(app: &App, args: &[&str]) -> Value {
    let ran = app.run(&[&["ask"], args, &["Hello."]].concat());
    assert!(!ran.stderr.contains("effort"), "{}", ran.stderr);
    ran.ok();
    (*app.model.last_request().body).clone()
}

#[test]
fn a_call_asks_for_no_thinking_unless_a_setting_or_the_session_raises_it() {
    let mut app = App::with_api();
    assert_eq!(request(&app, &["--mode", "voice"])["reasoning_effort"], "none");
    assert_eq!(request(&app, &["--mode", "text"])["reasoning_effort"], Value::Null);
    app.sandbox.set("CALL_EFFORT", "medium");
    assert_eq!(request(&app, &["--mode", "voice"])["reasoning_effort"], "medium");
    assert_eq!(request(&app, &["--mode", "voice", "--effort", "high"])["reasoning_effort"], "high");
}

#[test]
fn claude_code_thinks_least_in_a_call_and_keeps_the_users_fast_mode() {
    let app = App::with_agent(pins::CLAUDE);
    let sent = request(&app, &["--mode", "voice", "--model", "claude-opus-4-6"]);
    assert_eq!([&sent["thinking"]["type"], &sent["output_config"]["effort"]], ["disabled", "low"]);
    app.sandbox.write("home/.claude/settings.json", r#"{"fastMode": true}"#);
    assert_eq!(request(&app, &["--mode", "voice"])["speed"], "fast");
}

#[test]
fn codex_takes_the_least_effort_that_its_model_lists() {
    let mut app = App::with_agent(pins::CODEX);
    app.sandbox.set("TRUSTED_BACKENDS", "codex");
    let sent = request(&app, &["--mode", "voice", "--model", "gpt-5.5"]);
    assert_eq!(sent["reasoning"]["effort"], "low");
}

#[test]
fn an_extension_of_a_call_thinks_as_its_model_does_by_default() {
    let mut app = with_repository(App::with_agent(pins::CLAUDE));
    app.sandbox.set("AGENT_BACKEND", "claude-code");
    let spawn = Reply::tool("mcp__papercup__spawn_extension", json!({"task": "Count the tusks."}));
    app.model.when("Delegate", spawn);
    app.run(&["ask", "--mode", "voice", "--effort", "low", "Delegate this."]).ok();
    let is_extension =
        |it: &papercup_testkit::model::Request| it.system_text().contains("background worker");
    let sent = app.runtime.block_on(app.model.wait_for(is_extension));
    assert_eq!(sent.body["output_config"]["effort"], "medium");
    crate::extensions::wait_until("it has ended", || app.sandbox.processes().is_empty());
}
