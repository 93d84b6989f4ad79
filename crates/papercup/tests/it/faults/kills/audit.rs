//! What must hold after a kill. It only looks: running papercup to find out would tidy up.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use fastrand::Rng;
use papercup_testkit::discord::{Discord, Message};
use rusqlite::{Connection, OpenFlags};

use super::office::{Office, Sent, Speaker, receipt};
use crate::app::PATIENCE;

const CUT_SHORT: &str = "stopped while it was answering";
const AGENT_DIED: &str = "SIGKILL";

impl Office {
    #[track_caller]
    pub(super) fn expect_none(&self, what: &str, faults: fn(&Self) -> Vec<String>) {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let found = faults(self);
            if found.is_empty() {
                return;
            }
            assert!(Instant::now() < deadline, "{what}: {found:#?}\n{}", self.story());
            sleep(Duration::from_millis(100));
        }
    }

    /// Acknowledged messages that got neither their answer nor word of why not.
    pub(super) fn unaccounted(&self) -> Vec<String> {
        let is_told = |sent: &Sent| {
            [&receipt(&sent.text), CUT_SHORT, AGENT_DIED].iter().any(|text| self.says(sent, text))
        };
        let untold = self.acknowledged().into_iter().filter(|sent| !is_told(sent));
        untold.map(|sent| format!("nothing came of `{}`", sent.text)).collect()
    }

    /// Extensions that have not ended, or whose end was not told, and worktrees that are half made.
    pub(super) fn unsettled(&self) -> Vec<String> {
        let mut faults = self.column(
            "SELECT name || ' is ' || state || ' and ' || stage FROM extensions
             WHERE state IN ('starting', 'running') OR stage IN ('making', 'leaving')",
        );
        for name in self.column("SELECT name FROM extensions WHERE state != 'discarded'") {
            if !self.says(&self.sent[0], &format!("The extension {name} ")) {
                faults.push(format!("nobody was told of {name}"));
            }
        }
        let whole = self.column("SELECT name FROM extensions WHERE stage IN ('made', 'ready')");
        faults.extend(self.worktrees_other_than(&whole));
        faults
    }

    /// Once a later turn has been answered.
    pub(super) fn lost_or_doubled(&self) -> Vec<String> {
        let (requests, runs) = (self.app.model.requests(), self.runs.lock().unwrap().clone());
        let mut faults = Vec::new();
        for sent @ Sent { text, .. } in self.acknowledged() {
            // An agent that dies as it starts has the message refused, with that error.
            let is_refused = self.times_stored(sent) == 0 && self.says(sent, AGENT_DIED);
            let is_seen = requests.iter().any(|request| request.contains(text));
            if !is_refused && (self.times_stored(sent) != 1 || !is_seen) {
                faults.push(format!("`{text}` is not stored once, or never reached the model"));
            }
            let times_run = match text.strip_prefix("Delegate ") {
                Some(number) => {
                    let name = format!("delegate-{}", number.trim_end_matches('.'));
                    let query = "SELECT name FROM extensions WHERE name || '-' LIKE";
                    self.column(&format!("{query} '{name}-%'")).len()
                }
                None => runs.iter().filter(|run| *run == text).count(),
            };
            if times_run > 1 {
                faults.push(format!("`{text}` was run {times_run} times"));
            }
        }
        faults
    }

    /// Once every extension is discarded and the session is closed.
    pub(super) fn left_behind(&self) -> Vec<String> {
        let others = self.app.sandbox.processes().into_iter();
        let others = others.filter(|process| process.pid != self.bot.child.id());
        let mut faults: Vec<_> = others.map(|it| format!("`{}` still runs", it.command)).collect();
        faults.extend(self.worktrees_other_than(&[]));
        faults.extend(self.column("PRAGMA integrity_check").into_iter().filter(|it| it != "ok"));
        faults.extend(self.column("PRAGMA foreign_key_check"));
        faults
    }

    pub(super) fn count_outcomes(&mut self) {
        let acknowledged = self.acknowledged();
        let answered = acknowledged.iter().filter(|it| self.says(it, &receipt(&it.text))).count();
        let cut_short = acknowledged.len() - answered;
        self.tally.add("messages answered", answered);
        self.tally.add("messages reported as cut short", cut_short);
        for (what, state) in [
            ("extensions done", "done"),
            ("extensions reported as failed", "failed"),
            ("extensions reported as interrupted", "interrupted"),
        ] {
            let found =
                self.column(&format!("SELECT name FROM extensions WHERE state = '{state}'"));
            self.tally.add(what, found.len());
        }
    }

    pub(super) fn acknowledged(&self) -> Vec<&Sent> {
        let messages = self.messages();
        let has_eyes =
            |sent: &&Sent| messages.iter().any(|it| it.id == sent.id && !it.reactions.is_empty());
        self.sent.iter().filter(has_eyes).collect()
    }

    pub(super) fn times_stored(&self, sent: &Sent) -> usize {
        self.column(&format!("SELECT text FROM messages WHERE text = '{}'", sent.text)).len()
    }

    pub(super) fn replies_after(&self, sent: &Sent) -> Vec<Message> {
        // A reply that was begun earlier can take a message in.
        let is_later = |it: &Message| it.id > sent.id || it.contains(&receipt(&sent.text));
        self.messages().into_iter().filter(|it| it.author == Discord::BOT && is_later(it)).collect()
    }

    pub(super) fn column(&self, query: &str) -> Vec<String> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY;
        let database = Connection::open_with_flags(self.app.database(), flags).unwrap();
        let mut query = database.prepare(query).unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    pub(super) fn story(&self) -> String {
        let recent = self.messages().into_iter().filter(|it| it.id >= self.sent[0].id);
        recent.map(|it| format!("{} {:?} {}\n", it.channel, it.reactions, it.content)).collect()
    }

    fn says(&self, after: &Sent, text: &str) -> bool {
        self.replies_after(after).iter().any(|message| message.contains(text))
    }

    fn messages(&self) -> Vec<Message> {
        [self.discord.messages_in(Discord::TEXT), self.discord.messages_in(self.channel)].concat()
    }

    /// As folders, as git's records of them, and as branches.
    fn worktrees_other_than(&self, whole: &[String]) -> Vec<String> {
        let project = self.app.sandbox.project();
        let places =
            [self.app.worktrees(), project.join(".git/worktrees"), project.join(".git/refs/heads")];
        let entries = places.iter().flat_map(fs::read_dir).flatten().flatten();
        let strays = entries.filter(|entry| {
            let name = entry.file_name().into_string().unwrap();
            name != "main" && !whole.iter().any(|it| it == name.trim_start_matches("papercup-"))
        });
        strays.map(|entry| format!("{} is left", entry.path().display())).collect()
    }
}

#[test]
fn every_kind_of_fault_is_noticed() {
    let mut office = Office::new(Speaker::Api, Rng::with_seed(1));
    office.begin("Note");
    office.app.runtime.block_on(office.discord.bot_says(&receipt("Note 1.")));
    office.until(|| !office.acknowledged().is_empty());
    office.expect_none("nothing was killed", Office::lost_or_doubled);
    let notices = |faults: Vec<String>, text: &str| {
        assert!(faults.iter().any(|fault| fault.contains(text)), "{text} in {faults:?}");
    };

    office.expect_none("nothing was killed", |office| {
        [office.unsettled(), office.left_behind()].concat()
    });

    office.runs.lock().unwrap().push("Note 1.".into());
    notices(office.lost_or_doubled(), "`Note 1.` was run 2 times");
    office.sent[0].text = "Note 3.".into();
    notices(office.unaccounted(), "nothing came of `Note 3.`");
    notices(office.lost_or_doubled(), "`Note 3.` is not stored once");

    let half_made = office.app.worktrees().join("half-made");
    office.app.sandbox.git(&["worktree", "add", half_made.to_str().unwrap()]);
    assert_eq!(office.unsettled().len(), 3);
    let mut stray = office.app.sandbox.command("sleep").arg("600").spawn().unwrap();
    let damage = "PRAGMA writable_schema = ON;
        UPDATE sqlite_schema SET sql = replace(sql, 'session_id, id', 'id, session_id')
        WHERE name = 'messages_by_session'";
    Connection::open(office.app.database()).unwrap().execute_batch(damage).unwrap();
    let left = office.left_behind();
    stray.kill().and_then(|()| stray.wait()).unwrap();
    for fault in ["`sleep 600` still runs", "half-made is left", "missing from index"] {
        notices(left.clone(), fault);
    }
}
