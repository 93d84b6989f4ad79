//! A bot at work, and the rounds in which it, a worker or an agent is killed.

use std::{
    sync::{Arc, Mutex},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use fastrand::Rng;
use nix::sys::signal::Signal;
use papercup_testkit::{
    discord::{Discord, Id, User},
    model::{Reply, Request},
    pins,
};
use serde_json::json;

use super::{Tally, jitter};
use crate::{
    app::{App, PATIENCE, Process},
    faults::sigkill,
    on_discord::{stand_in, start_bot},
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Speaker {
    /// With the stub for its extensions.
    Api,
    ClaudeCode,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    Bot,
    Worker,
    Agent,
}

/// How far a round's first message has got. Kills are timed from these, and so reach every stage
/// on a slow machine as on a fast one.
#[derive(Clone, Copy, Debug)]
enum Moment {
    Sent,
    Acknowledged,
    Stored,
    Asked,
    Shown,
    Extension(&'static str),
}

const OF_A_TURN: [Moment; 5] =
    [Moment::Sent, Moment::Acknowledged, Moment::Stored, Moment::Asked, Moment::Shown];
const OF_AN_EXTENSION: [Moment; 4] = [
    Moment::Extension("TRUE"),
    Moment::Extension("stage != 'absent'"),
    Moment::Extension("stage = 'ready'"),
    Moment::Extension("evidence ->> 'activity' LIKE 'running%'"),
];

/// A user's message, which is like no other.
pub(super) struct Sent {
    pub(super) id: Id,
    pub(super) text: String,
}

pub(super) struct Office {
    pub(super) bot: Process,
    pub(super) discord: Discord,
    pub(super) app: App,
    /// The newest message of each request that the model got.
    pub(super) runs: Arc<Mutex<Vec<String>>>,
    /// This round's messages, and the DM or thread that they are answered in.
    pub(super) sent: Vec<Sent>,
    pub(super) channel: Id,
    pub(super) tally: Tally,
    speaker: Speaker,
    /// One who has not written before for each DM.
    users: Vec<User>,
    user: User,
    serial: u32,
    rng: Rng,
}

impl Office {
    pub(super) fn new(speaker: Speaker, mut rng: Rng) -> Self {
        let mut app = match speaker {
            Speaker::Api => App::with_api_and_stub(),
            Speaker::ClaudeCode => App::with_agent(pins::CLAUDE).with_stub(),
        };
        if speaker == Speaker::ClaudeCode {
            app.sandbox.set("AGENT_BACKEND", "claude-code");
        }
        let discord = stand_in(&mut app);
        let users: Vec<_> = (0..20).map(|n| discord.add_user(&format!("user{n}"))).collect();
        let ids: Vec<_> = users.iter().map(|user| user.id().to_string()).collect();
        app.sandbox.set("BOT_ALLOWED_USERS", ids.join(",")).set("EXTENSION_CHECK", "sleep 0.1");
        let runs = Arc::<Mutex<Vec<String>>>::default();
        let (noted, worktrees) = (runs.clone(), app.worktrees());
        app.model.reply_with(move |request| {
            match request.system_text().contains("background worker") {
                true => {
                    let newest = worktrees.read_dir().unwrap().next().unwrap().unwrap().path();
                    Reply::tool(
                        "Write",
                        json!({"file_path": newest.join("work.txt"), "content": "Done."}),
                    )
                }
                false => answer(request, &mut noted.lock().unwrap()),
            }
        });
        let (bot, user, rng) = (start_bot(&mut app, &discord), users[0].clone(), rng.fork());
        let (sent, channel, tally, serial) = Default::default();
        Self { bot, discord, app, runs, sent, channel, tally, speaker, users, user, serial, rng }
    }

    /// A round counts only if its victim was there to be killed.
    pub(super) fn campaign(mut self, rounds: u64) -> Tally {
        let victims = match self.speaker {
            Speaker::Api => [Victim::Bot, Victim::Worker, Victim::Bot, Victim::Agent],
            Speaker::ClaudeCode => [Victim::Agent, Victim::Bot, Victim::Agent, Victim::Worker],
        };
        let first = self.rng.usize(..victims.len());
        for victim in victims.into_iter().cycle().skip(first).take(rounds as usize) {
            assert!((0..10).any(|_| self.round(victim)), "never in time to kill the {victim:?}");
        }
        assert!(self.bot.stop(Signal::SIGTERM).success());
        assert_eq!(self.app.sandbox.processes(), []);
        self.tally
    }

    fn round(&mut self, victim: Victim) -> bool {
        let needs_extension =
            victim == Victim::Worker || (victim == Victim::Agent && self.speaker == Speaker::Api);
        let delegates = needs_extension || self.rng.u8(..4) == 0;
        let moments = match (needs_extension, delegates) {
            (true, _) => OF_AN_EXTENSION[..if victim == Victim::Agent { 3 } else { 4 }].to_vec(),
            (false, true) => [&OF_A_TURN[..], &OF_AN_EXTENSION].concat(),
            (false, false) => OF_A_TURN.to_vec(),
        };
        let (moment, delay) = (self.rng.choice(moments).unwrap(), jitter(&mut self.rng));
        let more: Vec<_> =
            (0..self.rng.u8(..3)).map(|_| (jitter(&mut self.rng), self.text("Note"))).collect();
        let what = format!("the {victim:?} was killed {delay:?} after {moment:?}");

        self.begin(if delegates { "Delegate" } else { "Note" });
        let (discord, user, channel) = (&self.discord, &self.user, self.channel);
        let runtime = &self.app.runtime;
        let (hit, more) = thread::scope(|scope| {
            let writer = scope.spawn(move || {
                let exists = discord.channel(|it| it.id == channel);
                // A bot that is killed first makes the thread only after its next start.
                let exists = runtime
                    .block_on(async { tokio::time::timeout(Duration::from_secs(1), exists).await });
                let say = |(pause, text): (_, String)| {
                    sleep(pause);
                    Sent { id: user.say(channel, &text), text }
                };
                more.into_iter().filter(|_| exists.is_ok()).map(say).collect::<Vec<_>>()
            });
            self.until(|| self.has_reached(moment));
            sleep(delay);
            (self.kill(victim), writer.join().unwrap())
        });
        self.sent.extend(more);
        self.count(victim, hit);

        // Some rounds take the bot down with the worker, or again as it recovers.
        let again = self.rng.u8(..4) == 0;
        if victim == Victim::Bot || (victim == Victim::Worker && again) {
            self.restart();
            self.tally.add("further kills of the bot", usize::from(victim != Victim::Bot));
        }
        if victim == Victim::Bot && again {
            sleep(jitter(&mut self.rng));
            self.restart();
            self.tally.add("further kills of the bot", 1);
        }
        self.finish(&what);
        hit
    }

    /// Sends a round's first message: in a DM, or as a mention that starts a thread.
    pub(super) fn begin(&mut self, verb: &str) {
        let (text, is_direct) = (self.text(verb), self.rng.u8(..3) == 0);
        self.user = self.rng.choice(&self.users).unwrap().clone();
        let id = match is_direct {
            true => self.user.say(self.user.dm(), &text),
            false => self.user.mention(Discord::TEXT, &text),
        };
        self.channel = if is_direct { self.user.dm() } else { id };
        self.sent = vec![Sent { id, text }];
    }

    /// Nothing is sent until the bot has recovered by itself. Then the next turn must work.
    fn finish(&mut self, what: &str) {
        self.until(|| !self.acknowledged().is_empty());
        self.expect_none(what, Self::unaccounted);
        self.expect_none(what, Self::unsettled);
        let text = self.text("Note");
        // A thread whose agent died as it started has no session, and so needs the mention.
        let (id, receipt) = (self.user.mention(self.channel, &text), receipt(&text));
        self.app.runtime.block_on(self.discord.bot_says(&receipt));
        self.count_outcomes();
        self.sent.push(Sent { id, text });
        self.expect_none(what, Self::unsettled);
        self.expect_none(what, Self::lost_or_doubled);

        for name in self.column("SELECT name FROM extensions WHERE state != 'discarded'") {
            let said = self.command("extensions", json!({"action": "discard", "name": name}));
            assert!(said.contains("Discarded"), "{what}: {said}");
        }
        self.command("hangup", json!({}));
        self.expect_none(what, Self::left_behind);
        self.app.model.forget_requests();
    }

    fn command(&self, name: &str, options: serde_json::Value) -> String {
        let interaction = self.user.command(self.channel, name, options);
        self.app.runtime.block_on(interaction.response()).content
    }

    fn text(&mut self, verb: &str) -> String {
        self.serial += 1;
        format!("{verb} {}.", self.serial)
    }

    fn has_reached(&self, moment: Moment) -> bool {
        let first = &self.sent[0];
        match moment {
            Moment::Sent => true,
            Moment::Acknowledged => !self.acknowledged().is_empty(),
            Moment::Stored => self.times_stored(first) > 0,
            Moment::Asked => self.runs.lock().unwrap().contains(&first.text),
            Moment::Shown => self.replies_after(first).iter().any(|it| it.contains("Working")),
            Moment::Extension(condition) => self.has_extension(&format!("({condition}) OR {OVER}")),
        }
    }

    fn has_extension(&self, condition: &str) -> bool {
        let query = "SELECT name FROM extensions WHERE state != 'discarded'";
        !self.column(&format!("{query} AND ({condition})")).is_empty()
    }

    fn kill(&self, victim: Victim) -> bool {
        let name = match (victim, self.speaker) {
            (Victim::Bot, _) => return sigkill(self.bot.child.id()),
            (Victim::Worker, _) => "papercup worker",
            (Victim::Agent, Speaker::Api) => "stub-agent",
            (Victim::Agent, Speaker::ClaudeCode) => "bin/claude",
        };
        let mut hit = false;
        self.until(|| {
            // The newest is the extension's, if there is one.
            hit = self.app.running(name).into_iter().max().is_some_and(sigkill);
            hit || self.has_extension(OVER)
        });
        hit
    }

    fn count(&mut self, victim: Victim, hit: bool) {
        let what = match (victim, self.speaker) {
            _ if !hit => "rounds repeated, as the victim had ended",
            (Victim::Bot, _) => "kills of the bot",
            (Victim::Worker, _) => "kills of a worker",
            (Victim::Agent, Speaker::Api) => "kills of the stub agent",
            (Victim::Agent, Speaker::ClaudeCode) => "kills of Claude Code",
        };
        self.tally.add(what, 1);
    }

    fn restart(&mut self) {
        self.bot.stop(Signal::SIGKILL);
        self.app.runtime.block_on(self.discord.offline());
        self.bot = start_bot(&mut self.app, &self.discord);
    }

    /// Looks often, so that a kill can follow closely.
    #[track_caller]
    pub(super) fn until(&self, mut holds: impl FnMut() -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds() {
            assert!(Instant::now() < deadline, "the moment never came\n{}", self.story());
            sleep(Duration::from_millis(3));
        }
    }
}

const OVER: &str = "state NOT IN ('starting', 'running')";

/// What the model's reply to a message ends with.
pub(super) fn receipt(text: &str) -> String {
    format!("({})", text.trim_matches(|it: char| !it.is_ascii_digit()))
}

/// Answers every message in the prompt. Those that papercup only quotes never come last.
fn answer(request: &Request, runs: &mut Vec<String>) -> Reply {
    let prompt = request.prompt();
    let is_message = |line: &&str| {
        (line.starts_with("Note ") || line.starts_with("Delegate ")) && line.ends_with('.')
    };
    let messages: Vec<_> =
        prompt.lines().filter(is_message).filter(|it| !it.contains('"')).collect();
    let receipts: String = messages.iter().map(|text| receipt(text)).collect();
    let reply = Reply::text(format!("Working on that now, and here it is: {receipts}"));
    let reply = reply.token_delay(Duration::from_millis(50));
    let newest = messages.last().copied().unwrap_or_default();
    runs.push(newest.into());
    let spawn = request.tool_names().into_iter().find(|name| name.ends_with("spawn_extension"));
    match spawn.filter(|_| newest.starts_with("Delegate")) {
        Some(spawn) => Reply::tool(spawn, json!({"task": "Work.", "name": newest})).then(reply),
        None => reply,
    }
}
