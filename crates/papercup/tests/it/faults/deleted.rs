//! A deleted session's text is in no file of papercup's, whatever wrote or left it there.

use std::{fs, path::PathBuf};

use nix::sys::signal::Signal;
use papercup_testkit::{model::Reply, pins};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::{app::App, extensions::wait_until};

impl App {
    /// The files with `text` in them or in their name: papercup's, and those that it puts elsewhere.
    fn holders(&self, text: &str) -> Vec<PathBuf> {
        let (home, root) = (self.sandbox.home().join("papercup"), self.sandbox.root());
        let mut folders = vec![home, root.join("project/.papercup"), self.sandbox.outside()];
        let mut found = Vec::new();
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let (path, kind) = (entry.path(), entry.file_type().unwrap());
                let bytes = kind.is_file().then(|| fs::read(&path).unwrap_or_default());
                let content = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
                if content.contains(text) || entry.file_name().to_string_lossy().contains(text) {
                    found.push(path.clone());
                }
                folders.extend(kind.is_dir().then_some(path));
            }
        }
        found
    }

    #[track_caller]
    fn delete_without_trace(&self, session: &str, text: &str) {
        assert!(!self.holders(text).is_empty());
        self.run(&["sessions", "--delete", session]).ok();
        assert_eq!(self.holders(text), [] as [PathBuf; 0]);
    }
}

#[test]
fn nothing_is_left_of_a_session_while_another_stays_open_and_whole() {
    let mut app = App::with_api_and_stub();
    let audit = app.sandbox.outside().join("audit.jsonl");
    app.sandbox.set("PAPERCUP_AUDIT_LOG", &audit);
    let search = |word| Reply::tool("Grep", json!({"pattern": word})).then(Reply::text("None.\n"));
    app.model.when("Find narwhal", search("narwhal")).when("Find walrus", search("walrus"));
    let task = json!({"task": "Count each narwhal."});
    app.model.when("Delegate", Reply::tool("spawn_extension", task));
    let mut other = app.spawn(&["chat", "--session", "other"]);
    other.type_line("Find walrus.");
    other.expect("None.");

    let mut chat = app.spawn(&["chat", "--session", "narwhal-notes"]);
    for (line, answer) in [
        (&*format!("Find narwhal. {}", "A long narwhal. ".repeat(5000)), "None."),
        ("Delegate this.", "is done."),
        ("/extensions steer count-each-narwhal Every narwhal.", "is done."),
        ("/extensions discard count-each-narwhal", "Discarded"),
    ] {
        chat.type_line(line);
        chat.expect(answer);
    }
    chat.stop(Signal::SIGKILL);
    app.delete_without_trace("narwhal-notes", "narwhal");

    other.type_line("Find walrus again.");
    other.expect("None.");
    assert_eq!(app.model.last_request().user_texts(), ["Find walrus.", "Find walrus again."]);
    let lines = fs::read_to_string(audit).unwrap();
    let lines: Vec<Value> = lines.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!(lines.iter().filter(|line| line["input"]["pattern"] == "walrus").count(), 4);
}

#[test]
fn nothing_is_left_of_what_the_first_release_stored() {
    let mut app = App::with_api();
    app.sandbox.write(app.database(), include_bytes!("../../fixtures/format-1.db"));
    let audit = app.sandbox.outside().join("audit.jsonl");
    app.sandbox.set("PAPERCUP_AUDIT_LOG", &audit);
    // Text in a free page, and audit lines that do not name their session.
    let history = r#"INSERT INTO history SELECT id, 99, '{"id":"call_77"}' FROM sessions
                     WHERE name = 'notes'"#;
    let freed = "INSERT INTO memos VALUES ('a', 'b', printf('%.9000c tusks %.9000c', 'x', 'x'));
                 DELETE FROM memos WHERE topic = 'a'";
    Connection::open(app.database()).unwrap().execute_batch(&[history, freed].join(";")).unwrap();
    let line = |call, input| json!({"event": "start", "time": 1.5, "call": call, "input": input});
    fs::write(audit, format!("{}\n{}\n", line("call_77", "tusks"), line("call_7", "seal")))
        .unwrap();
    app.delete_without_trace("notes", "tusks");
    assert_eq!(app.holders("seal").len(), 1);
}

#[test]
fn a_session_that_the_first_release_deleted_is_gone_after_the_upgrade() {
    let app = App::with_api();
    app.sandbox.write(app.database(), include_bytes!("../../fixtures/format-1.db"));
    let delete = "PRAGMA foreign_keys = ON; DELETE FROM sessions WHERE name = 'notes'";
    Connection::open(app.database()).unwrap().execute_batch(delete).unwrap();
    assert!(!app.holders("tusks").is_empty());
    app.run(&["sessions"]).ok();
    assert_eq!(app.holders("tusks"), [] as [PathBuf; 0]);
}

#[test]
fn a_deletion_that_a_reader_holds_up_says_so_and_is_finished_at_the_next_start() {
    let app = App::with_api();
    app.run(&["ask", "--session", "work", "A narwhal."]).ok();
    let reader = Connection::open(app.database()).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM messages").unwrap();
    app.run(&["sessions", "--delete", "work"]).fails_with(&["still in"]);
    reader.execute_batch("COMMIT").unwrap();
    app.run(&["sessions"]).ok();
    assert_eq!(app.holders("narwhal"), [] as [PathBuf; 0]);
}

#[test]
fn pis_conversation_goes_even_after_a_change_of_backend_and_others_stay() {
    let mut app = App::with_agent(pins::PI);
    app.sandbox.set("TRUSTED_BACKENDS", "pi");
    app.model.otherwise(Reply::text("Noted.\n"));
    app.run(&["ask", "--session", "work", "A narwhal."]).ok();
    app.run(&["ask", "--session", "work", "--backend", "echo", "Go on."]).ok();
    app.run(&["ask", "--session", "closed", "A walrus."]).ok();
    // This one has a pi of its own, whose conversation the database does not know yet.
    let mut open = app.spawn(&["chat", "--session", "open"]);
    open.type_line("/status");
    open.expect("idle");
    app.delete_without_trace("work", "narwhal");
    let conversations = app.database().with_file_name("backends/agents/pi/sessions");
    assert_eq!(fs::read_dir(conversations).unwrap().count(), 2);

    open.type_line("A seal.");
    open.expect("Noted.");
    open.stop(Signal::SIGTERM);
    for (session, first) in [("closed", "A walrus."), ("open", "A seal.")] {
        app.run(&["ask", "--session", session, "And now?"]).ok();
        assert_eq!(app.model.last_request().user_texts(), [first, "And now?"]);
    }
}

#[test]
fn the_files_of_an_agent_that_was_killed_in_mid_turn_go() {
    for (pin, backend) in [(pins::AIDER, "aider-cli"), (pins::CRUSH, "crush-cli")] {
        let mut app = App::with_agent(pin);
        app.sandbox.set("TRUSTED_BACKENDS", backend);
        app.model.otherwise(Reply::deltas(["Working.\n", "Still "]).and_stall());
        let mut ask = app.spawn(&["ask", "--session", "work", "A narwhal."]);
        wait_until("the agent has written it down", || {
            app.holders("narwhal").iter().any(|file| file.to_string_lossy().contains("/backends/"))
        });
        ask.stop(Signal::SIGKILL);
        // Where the first release left them.
        for file in ["aider/.tmpAb12Cd", "crush/.tmpAb12Cd/crush.db", "gemini/home-Ab12Cd/log"] {
            app.sandbox.write(format!("home/papercup/state/backends/agents/{file}"), "narwhal");
        }
        app.delete_without_trace("work", "narwhal");
    }
}

#[cfg(feature = "discord")]
#[test]
fn attachments_and_what_the_bot_noted_go() {
    use papercup_testkit::discord::File;

    use crate::on_discord::{stand_in, start_bot};

    let mut app = App::with_agent(pins::CLAUDE);
    let discord = stand_in(&mut app);
    let command = format!("touch {}/narwhal", app.sandbox.outside().display());
    app.model.when("Run it.", Reply::tool("Bash", json!({ "command": command })));
    let (mut bot, owner) = (start_bot(&mut app, &discord), discord.owner());
    app.runtime.block_on(async {
        for (name, text, answer) in
            [("walrus", "Keep it.", "Hello"), ("narwhal", "Run it.", "wants")]
        {
            owner.command(owner.dm(), "pickup", json!({ "name": name })).response().await;
            let file = File::new("data.bin", "application/octet-stream", format!("\0{name}"));
            owner.attach(owner.dm(), text, vec![file]);
            discord.bot_says(answer).await;
        }
    });
    let store = app.runtime.block_on(papercup_agent::Store::open(app.database().parent().unwrap()));
    let store = store.unwrap();
    wait_until("the question is noted", || {
        !app.runtime.block_on(store.memos::<Value>("discord-approvals")).unwrap().is_empty()
    });
    drop(store);
    bot.stop(Signal::SIGKILL);
    app.delete_without_trace("narwhal", "narwhal");
    assert!(app.holders("walrus").iter().any(|file| file.starts_with(app.sandbox.project())));
}
