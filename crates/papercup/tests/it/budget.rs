//! The daily cap, on real agents and the HTTP APIs.

use std::time::Duration;

use nix::sys::signal::Signal;
use papercup_testkit::{model::Reply, pins};
use serde_json::json;

use crate::{
    app::App,
    background::{delegate, extension, with_repository},
    extensions::wait_until,
};

/// At $4 for a million input tokens, a step costs $0.60.
const MODEL: &str = "claude-opus-5-6";
const STEP_TOKENS: u64 = 150_000;

fn step() -> Reply {
    // Like a real model, it takes longer to answer than papercup takes to stop it.
    Reply::tool("Bash", json!({"command": "ls"}))
        .input_tokens(STEP_TOKENS)
        .first_token_delay(Duration::from_secs(2))
}

pub(crate) fn today(app: &App) -> String {
    app.run_with_input(&["chat", "--backend", "echo"], "/budget\n").ok()
}

fn with_claude_extensions() -> App {
    let mut app = with_repository(App::with_agent(pins::CLAUDE));
    app.sandbox.set("BOT_DAILY_BUDGET_USD", "1").set("EXTENSION_MODEL", MODEL);
    app
}

#[test]
fn an_extension_is_stopped_at_the_model_call_that_reaches_the_cap() {
    let app = with_claude_extensions();
    app.model.when("the long job", (1..20).fold(step(), |steps, _| steps.then(step())));
    let _chat = delegate(&app, "Do the long job.");
    wait_until("it has failed", || extension(&app)["state"] == "failed");
    assert!(extension(&app)["problem"].as_str().unwrap().contains("budget of $1.00 is spent"));
    let today = today(&app);
    assert!(today.contains("Today: $1.2"), "{today}");
}

#[test]
fn an_extensions_use_shows_while_it_runs_and_outlasts_a_kill() {
    let app = with_claude_extensions();
    app.model.when("the long job", step().then(Reply::stall()));
    delegate(&app, "Do the long job.").stop(Signal::SIGTERM);
    wait_until("the first step is counted", || today(&app).contains("Today: $0.60 of $1.00"));
    let mut processes = app.sandbox.processes().into_iter();
    let worker = processes.find(|process| process.command.contains("worker")).unwrap();
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(worker.pid as i32), Signal::SIGKILL).unwrap();
    // No papercup is left to count what the agent would go on to spend, or to stop it.
    wait_until("the agent has ended by itself", || app.sandbox.processes().is_empty());
    wait_until("it is interrupted", || extension(&app)["state"] == "interrupted");
    assert!(today(&app).contains("Today: $0.60 of $1.00"));
}

#[test]
fn a_subscription_counts_in_dollars_from_the_call_that_is_paid_overage() {
    let mut app = App::with_agent(pins::CLAUDE);
    app.sandbox.set("ANTHROPIC_API_KEY", "").set("CLAUDE_CODE_OAUTH_TOKEN", "scripted-token");
    let overage = |reply: Reply| {
        reply
            .header("anthropic-ratelimit-unified-status", "rejected")
            .header("anthropic-ratelimit-unified-representative-claim", "five_hour")
            .header("anthropic-ratelimit-unified-overage-status", "allowed")
    };
    let last = Reply::text("Done.").input_tokens(STEP_TOKENS);
    app.model.when("work", step().then(overage(step())).then(overage(last)));
    app.run(&["ask", "--model", MODEL, "Do some work."]).ok();
    let today = today(&app);
    assert!(today.contains("$1.20 for 450015 tokens, 150005 under a subscription"), "{today}");
}

fn with_openai() -> App {
    let mut app = App::bare();
    app.sandbox.set("OPENAI_BASE_URL", app.model.url()).set("OPENAI_API_KEY", "scripted-key");
    app
}

#[test]
fn older_models_and_long_prompts_have_their_own_prices() {
    for (model, tokens, usd) in [
        ("gpt-6.1-terra", 200_000, "$0.20"),
        ("gpt-6.1-terra", 300_000, "$0.60"),
        ("gpt-4.1-2025-04-14", 100_000, "$0.20"),
    ] {
        let app = with_openai();
        app.model.otherwise(Reply::text("Yes.").input_tokens(tokens));
        app.run(&["ask", "--model", model, "Well?"]).ok();
        let today = today(&app);
        assert!(today.contains(&format!("Today: {usd}")), "{model} at {tokens}: {today}");
        assert!(!today.contains("estimate"), "{today}");
    }
}

#[test]
fn a_cancelled_request_is_counted_as_an_estimate() {
    let app = with_openai();
    app.model.otherwise(Reply::stall());
    let mut chat = app.spawn(&["chat"]);
    // About 100,000 tokens, at $1 for a million.
    chat.type_line(&"one two ".repeat(50_000));
    app.runtime.block_on(app.model.wait_for(|_| true));
    chat.stop(Signal::SIGTERM);
    let today = today(&app);
    assert!(today.contains("Today: $0.10") && today.contains("all of it estimated"), "{today}");
}

#[test]
fn a_known_model_behind_a_gateway_is_estimated_and_one_on_this_machine_is_free() {
    for (preset, expected) in [
        ("litellm", "$0.10 for 100005 tokens, all of it estimated\n"),
        ("vllm", "$0.00 for 100005 tokens\n"),
    ] {
        let mut app = App::with_api();
        app.sandbox.set("OPENAI_COMPAT_PROVIDER", preset).set("BOT_DAILY_BUDGET_USD", "1");
        app.model.otherwise(Reply::text("Yes.").input_tokens(100_000));
        let ran = app.run(&["ask", "--model", "gpt-6.1-terra", "Well?"]);
        assert!(!ran.stderr.contains("cap"), "{}", ran.stderr);
        assert!(today(&app).contains(expected), "{}", today(&app));
    }
}

#[test]
fn a_hosted_preset_lists_its_providers_prices() {
    let mut app = App::bare();
    app.sandbox.set("OPENAI_COMPAT_PROVIDER", "deepseek").set("DEEPSEEK_API_KEY", "scripted-key");
    let models = app.run(&["models"]).ok();
    let line = models.lines().find(|line| line.contains("deepseek-flash ")).expect(&models);
    assert!(line.contains("openai-compat") && !line.contains("unknown"), "{line}");
}

#[test]
fn setting_a_cap_says_at_once_what_it_cannot_hold() {
    let mut app = App::with_api();
    app.sandbox.set("EXTENSION_BACKEND", "acp").set("ACP_COMMAND", "sh");
    app.sandbox.set("AGENT_BACKEND", "openai-compat");
    let said = app.run_with_input(&["chat"], "/budget 2\n").ok();
    assert!(said.contains("the price of scripted-model is not known"), "{said}");
    assert!(said.contains("acp may report its use only when a turn has ended"), "{said}");

    let said = app.run_with_input(&["chat"], "");
    assert!(said.stderr.contains("the price of scripted-model is not known"), "{}", said.stderr);
    assert!(app.model.requests().is_empty());
}
