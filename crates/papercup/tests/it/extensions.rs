//! Work that outlives the front end which asked for it.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;
use papercup_agent::Store;
use papercup_testkit::{model::Reply, pins};
use serde_json::json;

use crate::app::{App, PATIENCE};

#[test]
fn claude_code_spawns_an_extension_over_mcp_and_it_survives_a_kill() {
    survives_a_kill(App::with_agent(pins::CLAUDE), "mcp__papercup__spawn_extension");
}

#[test]
fn an_http_speaker_spawns_an_extension_and_it_survives_a_kill() {
    let mut app = App::with_agent(pins::CLAUDE);
    app.sandbox
        .set("AGENT_BACKEND", "openai-compat")
        .set("OPENAI_COMPAT_BASE_URL", app.model.url());
    survives_a_kill(app, "spawn_extension");
}

fn survives_a_kill(mut app: App, spawn_tool: &str) {
    app.sandbox.write("project/README.md", "A project.\n");
    for args in [&["init", "-b", "main"][..], &["add", "."], &["commit", "-m", "Begin"]] {
        app.sandbox.git(args);
    }
    // Holds the extension back until its front end is dead.
    let (gate, approved) =
        (app.sandbox.outside().join("gate"), app.sandbox.outside().join("approved"));
    app.sandbox
        .set("EXTENSION_SETUP", format!("until [ -e {} ]; do sleep 0.1; done", gate.display()));
    app.sandbox.set("EXTENSION_CHECK", "grep -q tusks walrus.txt");

    let state = app.sandbox.home().join("papercup/state");
    let file = state.with_file_name("state-worktrees").join("add-walrus/walrus.txt");
    let spawn =
        Reply::tool(spawn_tool, json!({ "task": "Describe a walrus.", "name": "add-walrus" }));
    app.model.when("delegate", spawn.then(Reply::text("It is under way.\n")));
    let work = Reply::tool("Write", json!({ "file_path": file, "content": "Two tusks.\n" }))
        .then(Reply::tool("Bash", json!({ "command": format!("touch {}", approved.display()) })))
        .then(Reply::text("I described it."));
    app.model.when("Describe a walrus", work);

    let mut first = app.spawn(&["chat", "--session", "zoo"]);
    first.type_line("Please delegate this.");
    first.expect("It is under way.");
    assert!(app.model.last_request().contains("Started the extension `add-walrus`"));
    first.type_line("/status");
    first.expect("idle");
    first.stop(Signal::SIGKILL);
    fs::write(gate, "").unwrap();

    let store = app.runtime.block_on(Store::open(state)).unwrap();
    wait_until("the extension asks", || {
        !app.runtime.block_on(store.pending_approvals(None)).unwrap().is_empty()
    });
    assert!(
        file.exists() && !approved.exists() && !app.sandbox.project().join("walrus.txt").exists()
    );

    let mut second = app.spawn(&["chat"]);
    second.type_line("/resume zoo");
    second.expect("The extension add-walrus wants to run");
    let hint = second.expect("/approve ");
    let id = hint.split("/approve ").nth(1).unwrap().split(' ').next().unwrap();
    second.type_line(&format!("/approve {id}"));
    for evidence in [
        "The extension add-walrus is done.",
        "I described it.",
        "1 file changed",
        "exited with status 0",
        "Cost: ",
    ] {
        second.expect(evidence);
    }
    assert!(approved.exists());
    second.type_line("/extensions diff add-walrus");
    second.expect("+Two tusks.");
    second.type_line("/extensions merge add-walrus");
    second.expect("Merged `add-walrus` into main.");
    assert_eq!(
        fs::read_to_string(app.sandbox.project().join("walrus.txt")).unwrap(),
        "Two tusks.\n"
    );

    app.model.when("and now", Reply::text("All merged.\n"));
    second.type_line("Good, and now?");
    second.expect("All merged.");
    let request = app.model.last_request();
    assert!(request.contains("It is under way.") && request.contains("add-walrus is done"));
    second.stop(Signal::SIGTERM);
    wait_until("every process has ended", || app.sandbox.processes().is_empty());
}

#[track_caller]
pub(crate) fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(100));
    }
}
