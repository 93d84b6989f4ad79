//! Extensions that meet a rate limit, an overload or the end of a subscription's allowance.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use papercup_testkit::{model::Reply, pins};
use serde_json::{Value, json};

use crate::{
    app::{App, Process},
    extensions::wait_until,
};

/// Gives the project a commit, and the session a speaker that is not the extensions' agent.
pub(crate) fn with_repository(mut app: App) -> App {
    app.sandbox.write("project/README.md", "A project.\n");
    for args in [&["init", "-b", "main"][..], &["add", "."], &["commit", "-m", "Begin"]] {
        app.sandbox.git(args);
    }
    app.sandbox.set("AGENT_BACKEND", "openai-compat");
    app.sandbox.set("OPENAI_COMPAT_BASE_URL", app.model.url());
    app
}

/// Starts the extension `job`, and returns the chat that hears of it.
pub(crate) fn delegate(app: &App, task: &str) -> Process {
    let spawn = Reply::tool("spawn_extension", json!({"task": task, "name": "job"}));
    app.model.when("delegate", spawn.then(Reply::text("It is under way.\n")));
    let mut chat = app.spawn(&["chat"]);
    chat.type_line("Please delegate this.");
    chat.expect("It is under way.");
    chat
}

pub(crate) fn extension(app: &App) -> Value {
    serde_json::from_str::<Value>(&app.run(&["extensions", "--json"]).ok()).unwrap()[0].take()
}

fn is_waiting(app: &App) -> bool {
    let extension = extension(app);
    assert_ne!(extension["state"], "failed", "{extension}");
    extension["activity"].as_str().is_some_and(|activity| activity.starts_with("waiting until"))
}

fn assert_finishes(app: &App) {
    wait_until("it has ended", || extension(app)["state"] != "running");
    let extension = extension(app);
    assert_eq!([&extension["state"], &extension["summary"]], ["done", "Finished."], "{extension}");
    assert_eq!(extension["notices"], json!([]));
}

fn allowance_spent(reset_in: Duration) -> Reply {
    let reset = (SystemTime::now() + reset_in).duration_since(UNIX_EPOCH).unwrap().as_secs();
    Reply::status(429)
        .header("anthropic-ratelimit-unified-status", "rejected")
        .header("anthropic-ratelimit-unified-representative-claim", "five_hour")
        .header("anthropic-ratelimit-unified-reset", reset.to_string())
}

fn with_subscription() -> App {
    let mut app = with_repository(App::with_agent(pins::CLAUDE));
    app.sandbox.set("ANTHROPIC_API_KEY", "").set("CLAUDE_CODE_OAUTH_TOKEN", "scripted-token");
    app
}

#[test]
fn the_agents_own_retry_is_left_alone_and_shown() {
    let app = with_repository(App::with_agent(pins::CLAUDE));
    app.model.when("the job", Reply::text("Finished."));
    app.model.when("the job", Reply::status(429).retry_after(Duration::from_secs(8)).times(1));
    let _chat = delegate(&app, "Do the job.");
    wait_until("it waits", || is_waiting(&app));
    assert_finishes(&app);
    assert!(
        !app.model.all_requests().iter().any(|request| request.contains("[Request interrupted"))
    );
}

#[test]
fn an_overload_that_outlasts_the_agents_retries_is_waited_out_in_mid_task() {
    let app = with_repository(App::with_agent(pins::CLAUDE));
    let list = Reply::tool("Bash", json!({"command": "ls"}));
    app.model.when("the job", list.then(Reply::status(529)));
    let _chat = delegate(&app, "Do the job.");
    let again = app.runtime.block_on(app.model.wait_for(|request| request.contains("cut short")));
    assert!(again.tool_results()[0].contains("README.md"));
    app.model.when("the job", Reply::text("Finished."));
    assert_finishes(&app);
}

#[test]
fn a_subscriptions_reset_is_waited_for_and_does_not_use_up_the_turns_time() {
    let mut app = with_subscription();
    app.sandbox.set("PAPERCUP_TURN_TIMEOUT_S", "20");
    app.model.when("the job", Reply::text("Finished."));
    let reset = std::time::Instant::now() + Duration::from_secs(30);
    app.model.when("the job", allowance_spent(Duration::from_secs(31)).times(1));
    let _chat = delegate(&app, "Do the job.");
    wait_until("it waits", || is_waiting(&app));
    assert_finishes(&app);
    let mut requests = app.model.requests().into_iter();
    assert!(
        requests.rfind(|request| request.prompt().contains("the job")).unwrap().arrived > reset
    );
}

#[test]
fn a_long_wait_is_announced_and_can_be_cancelled() {
    let app = with_subscription();
    app.model.when("the job", allowance_spent(Duration::from_secs(3 * 3600)));
    let mut chat = delegate(&app, "Do the job.");
    chat.expect("The extension job is waiting");
    chat.expect("5-hour limit");
    chat.type_line("/extensions");
    chat.expect("running and waiting until");
    chat.type_line("/extensions cancel job");
    wait_until("it is cancelled", || extension(&app)["state"] == "cancelled");
}

#[test]
fn spent_credit_is_not_waited_for() {
    let mut app = with_repository(App::with_agent(pins::PI));
    app.sandbox.set("TRUSTED_BACKENDS", "pi");
    let spent = "insufficient_quota: check your plan and billing details";
    app.model.when("the job", Reply::error(429, spent));
    let _chat = delegate(&app, "Do the job.");
    wait_until("it has failed", || extension(&app)["state"] == "failed");
}
