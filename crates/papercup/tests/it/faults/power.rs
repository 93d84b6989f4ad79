//! What a power cut would undo, judged by the order of papercup's system calls.

use std::fs;

use papercup_testkit::{discord::Discord, model::Reply};
use serde_json::json;

use super::sigkill;
use crate::{
    app::App,
    extensions::wait_until,
    on_discord::{stand_in, start_bot},
    tmux::Tmux,
};

const CALLS: &str = "trace=fsync,fdatasync,syncfs,write,pwrite64,rename,renameat,rmdir,unlinkat";

impl App {
    /// Runs every later papercup under strace. Each call is noted when it returns, unless it failed.
    fn trace(&mut self, options: &str) {
        let strace = which::which("strace").expect("run `cargo xtask setup`");
        let (file, papercup) = (self.sandbox.outside().join("trace"), self.binary.display());
        let strace = format!("{} -fyzq -s 5000 -e {CALLS} {options}", strace.display());
        let script = format!("#!/bin/sh\nexec {strace} -o {} {papercup} \"$@\"\n", file.display());
        self.sandbox.script("traced", &script);
        self.binary = self.sandbox.root().join("bin/traced");
    }

    fn calls(&self) -> Vec<String> {
        let trace = fs::read_to_string(self.sandbox.outside().join("trace")).unwrap();
        trace.lines().map(String::from).collect()
    }
}

/// Whether calls with all the words of each step come in this order, by the time that the last step
/// first occurs.
fn in_order(calls: &[String], steps: &[&[&str]]) -> bool {
    let find = |calls: &[String], words: &[&str]| {
        calls.iter().position(|call| words.iter().all(|word| call.contains(word)))
    };
    let Some(last) = find(calls, steps[steps.len() - 1]) else { return false };
    let next = |from: usize, words: &&[&str]| Some(from + find(&calls[from..=last], words)? + 1);
    steps.iter().try_fold(0, next).is_some()
}

const LOG_SYNC: &[&str] = &["sync(", "papercup.db-wal>"];

fn stored(text: &str) -> [&str; 3] {
    ["pwrite64(", "papercup.db-wal>", text]
}

fn printed(text: &str) -> [&str; 2] {
    ["write(1<", text]
}

#[test]
fn what_a_command_or_tool_confirms_is_on_the_disk_first() {
    let mut app = App::with_api_and_stub();
    let task = json!({"task": "Work.", "name": "errand"});
    app.model.when("Delegate.", Reply::tool("spawn_extension", task).then(Reply::text("Sent.\n")));
    app.trace("");
    let mut chat = app.spawn(&["chat"]);
    for (line, answer) in [
        ("/budget 4711.25", "$4711.25"),
        ("/rename walrus", "is now"),
        ("Delegate.", "The extension errand is done."),
        ("/extensions steer errand Use tabs.", "The extension errand is done."),
        ("/extensions merge errand", "Merged"),
    ] {
        chat.type_line(line);
        chat.expect(answer);
    }
    wait_until("the trace is whole", || in_order(&app.calls(), &[&printed("Merged")]));

    let calls = app.calls();
    for (change, answer) in [
        ("4711.25", "$4711.25"),
        ("walrus", "is now"),
        ("papercup-errand", "Sent."),
        ("Use tabs.", "Resumed"),
        ("has merged", "Merged"),
    ] {
        assert!(in_order(&calls, &[&stored(change), LOG_SYNC, &printed(answer)]), "{answer}");
    }
    for folder in ["/home>", "/papercup>", "/state>"] {
        assert!(in_order(&calls, &[&["fsync(", folder], &printed("$4711.25")]), "{folder}");
    }
    let merge: [&[&str]; 5] = [
        &["fsync(", ".git/objects/"],
        &["fsync(", "refs/heads/main.lock>"],
        &["syncfs(", "/project"],
        LOG_SYNC,
        &["rmdir(", "state-worktrees/errand\""],
    ];
    assert!(in_order(&calls, &merge));
}

#[test]
fn a_turn_reaches_the_disk_by_itself() {
    let mut app = App::with_api();
    app.model.otherwise(Reply::text("Two tusks.\n"));
    app.trace("");
    let mut chat = app.spawn(&["chat"]);
    chat.type_line("Describe a walrus.");
    chat.expect("Two tusks.");
    wait_until("the reply is synced", || {
        let calls = app.calls();
        let is_reply = |call: &String| stored("Two tusks.").iter().all(|it| call.contains(it));
        calls.iter().position(is_reply).is_some_and(|at| in_order(&calls[at..], &[LOG_SYNC]))
    });
}

#[test]
fn replies_do_not_wait_for_the_disk() {
    let mut app = App::with_api();
    app.model.otherwise(Reply::text("Two tusks.\n"));
    // Longer than any test waits.
    app.trace("-e inject=fdatasync:delay_enter=600s");
    let mut chat = app.spawn(&["chat"]);
    for _ in 0..3 {
        chat.type_line("Describe a walrus.");
        chat.expect("Two tusks.");
        // The sync that the turn set off is under way by then, and stays so.
        std::thread::sleep(std::time::Duration::from_millis(300));
    }
    let calls = app.calls();
    let first = calls.iter().position(|call| call.contains("Describe a walrus.")).unwrap();
    assert!(!calls[first..].iter().any(|call| call.contains("sync(")));
}

#[test]
fn after_a_failed_sync_the_data_is_written_again_before_it_is_confirmed() {
    let mut app = App::with_api();
    app.trace("-e inject=fdatasync:error=EIO");
    app.run_with_input(&["chat"], "/rename walrus\n").ok();
    let steps: [&[&str]; 3] =
        [&["pwrite64(", "papercup.db>", "walrus"], &["fsync(", "papercup.db>"], &printed("is now")];
    assert!(in_order(&app.calls(), &steps));
}

#[test]
fn a_message_that_the_screen_shows_as_waiting_is_on_the_disk() {
    let mut app = App::with_api();
    app.model.otherwise(Reply::text("Starting.\n").and_stall());
    // This fails the syncs in the background. One that is waited for goes on to the database file.
    app.trace("-e inject=fdatasync:error=EIO");
    let tmux = Tmux::start(&app, &["chat"]);
    tmux.expect("openai-compat");
    tmux.type_line("Go on for ever.");
    tmux.expect("Starting.");
    tmux.type_line("Then a walrus.");
    tmux.expect("with 1 more sent");
    let steps: [&[&str]; 2] = [&["pwrite64(", "papercup.db>", "Then a walrus."], &["fsync("]];
    let calls = app.calls();
    let written = calls.iter().position(|call| steps[0].iter().all(|it| call.contains(it)));
    assert!(in_order(&calls[written.unwrap()..], &steps));
}

#[test]
fn a_saved_setting_is_on_the_disk_before_init_says_so() {
    let mut app = App::with_api();
    app.trace("");
    app.run_with_input(&["init", "budget"], "5\n").ok();
    let steps: [&[&str]; 4] = [
        &["fsync(", "/papercup/.tmp"],
        &["rename", "config.toml"],
        &["fsync(", "/papercup>"],
        &printed("Saved "),
    ];
    assert!(in_order(&app.calls(), &steps));
}

#[test]
fn a_discord_message_is_on_the_disk_before_its_acknowledgement() {
    let mut app = App::with_api();
    let discord = stand_in(&mut app);
    // With `-D` the child is papercup itself, so that it can be killed.
    app.trace(&format!("-D -e {CALLS},writev,sendto"));
    let _bot = start_bot(&mut app, &discord);
    discord.owner().mention(Discord::TEXT, "Describe a walrus.");
    wait_until("it is acknowledged", || in_order(&app.calls(), &[&["PUT ", "/reactions/"]]));
    let steps: [&[&str]; 3] = [&stored("discord-channels"), LOG_SYNC, &["PUT ", "/reactions/"]];
    assert!(in_order(&app.calls(), &steps));
}

#[test]
fn a_slow_disk_holds_up_the_acknowledgement_on_discord_and_not_the_reply() {
    let mut app = App::with_api();
    let discord = stand_in(&mut app);
    app.model.otherwise(Reply::text("Two tusks."));
    app.trace("-e inject=fdatasync:delay_enter=600s");
    let (_bot, owner) = (start_bot(&mut app, &discord), discord.owner());
    let asked = owner.say(owner.dm(), "Describe a walrus.");
    app.runtime.block_on(discord.bot_says("Two tusks."));
    let asked = app.runtime.block_on(discord.message(|message| message.id == asked));
    // Both strace and papercup, since neither ends with the other while the sync is held.
    app.running("papercup discord").into_iter().for_each(|process| _ = sigkill(process));
    assert_eq!(asked.reactions, Vec::<String>::new());
}
