//! The text sessions. Each message holds a ticket, and each word of its reply names that ticket.

use std::time::Duration;

use fastrand::Rng;
use papercup_testkit::{
    discord::Id,
    model::{Reply, Request},
};
use serde_json::json;

use super::Soak;

pub(super) const SEATS: u32 = 50;
/// The backends and models of the first seats: a warm process, and one for each turn.
const AGENTS: [(&str, &str); 6] = [CLAUDE, CLAUDE, CLAUDE, CLAUDE, CRUSH, CRUSH];
const CLAUDE: (&str, &str) = ("claude-code", "claude-opus-4-6");
const CRUSH: (&str, &str) = ("crush-cli", "mock/m1");
const TICKET: &str = "ticket-";
const ANSWER: &str = "re-";

pub(super) struct Session {
    name: String,
    thread: Id,
    sent: usize,
}

/// Holds one session after another, each in a new thread, until the time is up.
pub(super) async fn take_seat(soak: &Soak<'_>, seat: u32) -> Vec<Session> {
    let (mut random, mut sessions) = (Rng::with_seed(seat.into()), Vec::new());
    let (user, agent) = (soak.discord.owner(), AGENTS.get(seat as usize));
    let channel = soak.discord.add_text_channel(&format!("seat-{seat}"));
    let command = async |channel, name, options, expected| {
        let response = user.command(channel, name, options).response().await;
        assert!(response.contains(expected), "/{name}: {}", response.content);
        response.content
    };
    while soak.pause(Duration::from_millis(random.u64(..15_000))).await {
        let name = format!("s{seat}x{}", sessions.len());
        let mut session = Session { name: name.clone(), thread: channel, sent: 0 };
        let is_named = agent.is_some() || random.bool();
        if is_named {
            let mut options = json!({"name": name, "mode": "text"});
            if let Some((backend, model)) = agent {
                (options["backend"], options["model"]) = (json!(backend), json!(model));
            }
            let response = command(channel, "pickup", options, "<#").await;
            let link = response.split_once("<#").and_then(|(_, rest)| rest.split_once('>'));
            session.thread = link.unwrap().0.parse().unwrap();
        } else {
            session.thread = user.mention(channel, &session.next_message());
            session.await_replies(soak).await;
        }
        session.converse(soak, &mut random).await;
        if is_named && random.u8(..3) == 0 {
            command(session.thread, "hangup", json!({}), "Hung up").await;
            command(session.thread, "resume", json!({"name": name}), "Resumed").await;
            session.converse(soak, &mut random).await;
        }
        // The rest are left for the bot to find idle.
        if agent.is_some() || random.u8(..4) > 0 {
            command(session.thread, "hangup", json!({}), "Hung up").await;
        }
        soak.answered.update(|answered| answered + session.sent);
        sessions.push(session);
    }
    sessions
}

impl Session {
    async fn converse(&mut self, soak: &Soak<'_>, random: &mut Rng) {
        for _ in 0..random.usize(2..8) {
            if !soak.pause(Duration::from_millis(random.u64(5000..35_000))).await {
                return;
            }
            // The later ones of a burst steer the turn, or wait for it.
            for _ in 0..if random.u8(..6) == 0 { 3 } else { 1 } {
                soak.discord.owner().say(self.thread, &self.next_message());
                soak.pause(Duration::from_millis(random.u64(..600))).await;
            }
            self.await_replies(soak).await;
        }
    }

    fn ticket(&self, number: usize) -> String {
        format!("{}-{number}", self.name)
    }

    fn next_message(&mut self) -> String {
        self.sent += 1;
        format!("Please see to {TICKET}{} now.", self.ticket(self.sent))
    }

    async fn await_replies(&self, soak: &Soak<'_>) {
        let last_word = answer(&self.ticket(self.sent)).last().unwrap();
        soak.await_text(self.thread, &last_word).await;
    }

    /// The thread must hold every word of every reply, once and in order.
    pub(super) fn check(&self, soak: &Soak<'_>) {
        let written = soak.written_in(self.thread);
        let words = written.split_whitespace().filter(|word| word.starts_with(ANSWER));
        let expected = (1..=self.sent).flat_map(|number| answer(&self.ticket(number)));
        assert!(words.eq(expected), "{} messages were answered with:\n{written}", self.sent);
    }
}

/// Some answers fill three messages.
fn answer(ticket: &str) -> impl Iterator<Item = String> + use<> {
    let (ticket, length) = (ticket.to_owned(), if ticket.ends_with('5') { 280 } else { 20 });
    (0..length).map(move |word| format!("{ANSWER}{ticket}-{word}."))
}

/// Answers the prompt's tickets, if it has any. Some answers begin with a tool call.
pub(super) fn reply(request: &Request) -> Option<Reply> {
    let prompt = request.prompt();
    // Crush is given the whole conversation in each prompt.
    let words = prompt.rsplit("</conversation_so_far>").next()?.split_whitespace();
    let tickets: Vec<_> = words.filter_map(|word| word.strip_prefix(TICKET)).collect();
    let uses_tool = tickets.first()?.ends_with('3') && request.tool_names().contains(&"Glob");
    let words: Vec<_> = tickets.into_iter().flat_map(answer).collect();
    let deltas = words.chunks(words.len() / 10).map(|words| words.join(" ") + " ");
    let text = Reply::deltas(deltas).token_delay(Duration::from_millis(100));
    Some(if uses_tool { Reply::tool("Glob", json!({"pattern": "*.md"})).then(text) } else { text })
}
