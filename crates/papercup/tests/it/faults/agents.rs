//! Agents and model servers that misbehave, and work that is killed at a chosen point.

use std::fs;

use nix::sys::signal::Signal;
use papercup_testkit::model::Reply;
use serde_json::json;

use super::sigkill;
use crate::{
    app::{App, Process},
    extensions::wait_until,
};

fn stub_chat(turn_timeout: &str) -> (App, Process) {
    let mut app = App::bare().with_stub();
    app.sandbox.set("PAPERCUP_TURN_TIMEOUT_S", turn_timeout);
    let chat = app.spawn(&["chat", "--backend", "acp"]);
    (app, chat)
}

#[track_caller]
fn is_told_and_goes_on(chat: &mut Process, prompt: &str, told: &str) {
    chat.type_line(prompt);
    chat.expect(told);
    // On a busy machine, a short time limit can catch a sound turn too.
    let next_works = |_| {
        chat.type_line("And now?");
        let mut lines = std::iter::repeat_with(|| chat.expect(""));
        let end = lines.find(|line| line.contains("All is well.") || line.contains("time limit"));
        end.unwrap().contains("All is well.")
    };
    assert!((0..10).any(next_works));
}

#[test]
fn an_agent_that_hangs_or_chatters_without_end_is_stopped_at_the_time_limit() {
    std::thread::scope(|scope| {
        for prompt in ["Hang.", "Print endless events."] {
            scope.spawn(move || {
                let (app, mut chat) = stub_chat("1");
                is_told_and_goes_on(&mut chat, prompt, "time limit of 1s");
                chat.stop(Signal::SIGTERM);
                assert_eq!(app.sandbox.processes(), []);
            });
        }
    });
}

#[test]
fn an_unknown_event_is_skipped_and_a_flood_is_cut_off() {
    let (app, mut chat) = stub_chat("600");
    is_told_and_goes_on(&mut chat, "Print something odd.", "All is well.");
    is_told_and_goes_on(&mut chat, "Print one endless line.", "a line of more than 32 MiB");
    is_told_and_goes_on(&mut chat, "Print endless text.", " MiB");
    chat.stop(Signal::SIGTERM);
    assert_eq!(app.sandbox.processes(), []);
}

#[test]
fn a_model_server_that_stalls_in_mid_stream_is_given_up_on() {
    let mut app = App::with_api();
    app.sandbox.set("PAPERCUP_STALL_TIMEOUT_S", "2");
    app.model.when("Stall.", Reply::text("Half a ").and_stall());
    app.model.when("And now?", Reply::text("All is well.\n"));
    let mut chat = app.spawn(&["chat", "--model", "any"]);
    is_told_and_goes_on(&mut chat, "Stall.", "PAPERCUP_STALL_TIMEOUT_S");
    assert!(app.model.last_request().assistant_texts()[0].starts_with("Half a"));
}

#[test]
fn the_model_learns_which_tools_ran_in_a_turn_that_a_crash_cut_short() {
    let app = App::with_api();
    let read =
        |name, text| Reply::tool("Read", json!({"file_path": app.sandbox.write(name, text)}));
    app.model.when("First", read("project/one.txt", "walrus").then(Reply::text("Read it.\n")));
    let halfway = Reply::text("Halfway.\nAnd ").and_stall();
    app.model.when("Second", read("project/two.txt", "narwhal").then(halfway));
    app.model.when("Go on", Reply::text("Going on."));
    let mut chat = app.spawn(&["chat", "--session", "work"]);
    chat.type_line("First.\nSecond.");
    chat.expect("Halfway.");
    chat.stop(Signal::SIGKILL);

    app.run(&["ask", "--session", "work", "Go on."]).ok();
    let prompt = app.model.last_request().prompt();
    assert!(prompt.contains("two.txt") && prompt.contains("narwhal"), "{prompt}");
    assert!(!prompt.contains("walrus"), "a finished turn is in the history already: {prompt}");
    app.run(&["ask", "--session", "work", "Go on."]).ok();
    assert_eq!(app.model.last_request().prompt(), "Go on.");
}

#[test]
fn the_agent_of_a_killed_papercup_goes_at_the_next_start_whatever_the_backend() {
    let (app, mut chat) = stub_chat("600");
    chat.type_line("Hang.");
    wait_until("the agent hangs", || !app.running("sleep 600").is_empty());
    chat.stop(Signal::SIGKILL);
    app.run(&["ask", "--backend", "echo", "Hello."]).ok();
    assert_eq!(app.sandbox.processes(), []);
}

#[test]
fn a_worktree_that_git_finishes_after_its_worker_was_killed_is_removed() {
    let app = App::with_api_and_stub();
    let (git, held) = (app.sandbox.root().join("bin/git"), app.sandbox.outside().join("held"));
    let real = fs::read_link(&git).unwrap();
    fs::remove_file(git).unwrap();
    let hold = format!("touch {0}; while [ -e {0} ]; do sleep 0.1; done", held.display());
    let script =
        format!("case $* in *'worktree add'*) {hold};; esac; exec {} \"$@\"", real.display());
    app.sandbox.script("git", &format!("#!/bin/sh\n{script}\n"));
    app.model.otherwise(Reply::tool("spawn_extension", json!({"task": "Work."})));
    app.run(&["ask", "Delegate."]).ok();
    wait_until("git has been started", || held.exists());
    assert!(sigkill(app.running("papercup worker")[0]));
    wait_until("the worker is gone", || app.running("papercup worker").is_empty());
    app.run(&["extensions"]).ok();
    fs::remove_file(held).unwrap();
    wait_until("git has ended", || app.sandbox.processes().is_empty());

    assert!(app.run(&["extensions"]).ok().contains("interrupted"));
    assert_eq!(app.sandbox.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(app.sandbox.git(&["branch"]), "* main\n");
}
