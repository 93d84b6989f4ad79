//! Every decision of a call, as a state machine that is fed with inputs and a clock and does no I/O.

mod delegation;
mod history;
mod listening;
mod news;
pub(crate) mod prompts;
mod replies;
mod session;
#[cfg(test)]
mod tests;
mod uplink;

use std::{collections::VecDeque, time::Duration};

use papercup_audio::Audio;
use tokio::time::Instant;

use self::{
    delegation::Work, history::History, news::News, replies::Reply, session::Session,
    uplink::Uplink,
};
use crate::{
    Delivery, Error, Event, Role, State, Update, Usage, Wording,
    client::{ClientEvent, Item, ServerEvent},
};

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "an input is handled at once, and never stored")]
pub(crate) enum Input {
    Connected,
    Disconnected,
    /// The engine is ending.
    Closing,
    Server(ServerEvent),
    /// From the microphone, at the service's rate.
    Sound(Vec<f32>),
    /// How much of all the sound in [`Action::Play`] has been heard. It is also the clock's tick.
    Played(Duration),
    /// The same total, as the answer to [`Action::Silence`]. It comes before any other input.
    Silenced(Duration),
    Agent(Update),
    Typed(String),
    Announce {
        id: u64,
        text: String,
        wording: Wording,
    },
}

#[derive(Debug)]
pub(crate) enum Action {
    Send(ClientEvent),
    Play(Audio),
    Silence,
    Job(Job),
    Emit(Event),
    Announced(u64, Delivery),
    /// Replace the session, which has been given up already.
    Rotate,
    /// Treat the connection as lost.
    Reconnect(Error),
    GiveUp(Error),
}

/// A call of the [`Agent`](crate::Agent).
#[derive(Debug)]
pub(crate) enum Job {
    Start(String),
    Steer(String),
    Record(Role, String),
}

/// Why the voice owes a response that the server will not begin by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Owed {
    /// To acknowledge a function's output.
    Acknowledgement,
    /// To answer the user, which may take a function call.
    Answer,
}

pub(crate) struct Conversation {
    now: Instant,
    rotate_after: Duration,
    /// What the server adds before the start of speech.
    padding: Duration,
    actions: VecDeque<Action>,
    state: Option<State>,
    session: Option<Session>,
    uplink: Uplink,
    history: History,
    work: Option<Work>,
    /// What waits to be told, oldest first.
    news: VecDeque<News>,
    owed: Option<Owed>,
    /// Responses that are still being made or heard, oldest first.
    replies: VecDeque<Reply>,
    /// The length of all sound that was queued and not cut, and how much of it has been heard.
    queued: Duration,
    played: Duration,
    /// That of the latest response, for an estimate of the next.
    last_usage: Usage,
    /// Failed responses in a row.
    failures: u32,
    hold_until: Instant,
    requests: u64,
}

impl Conversation {
    pub(crate) fn new(rotate_after: Duration, padding: Duration, now: Instant) -> Self {
        Self {
            now,
            rotate_after,
            padding,
            actions: VecDeque::new(),
            state: None,
            session: None,
            uplink: Uplink::default(),
            history: History::default(),
            work: None,
            news: VecDeque::new(),
            owed: None,
            replies: VecDeque::new(),
            queued: Duration::ZERO,
            played: Duration::ZERO,
            last_usage: Usage::default(),
            failures: 0,
            hold_until: now,
            requests: 0,
        }
    }

    pub(crate) fn handle(&mut self, input: Input, now: Instant) {
        self.now = now;
        match input {
            Input::Connected => self.connect(),
            Input::Disconnected => self.disconnect(),
            Input::Closing => {
                self.disconnect();
                self.break_off();
            }
            Input::Server(event) => self.receive(event),
            Input::Sound(samples) => self.uplink.push(&samples, self.is_user_speaking(), now),
            Input::Played(played) => self.played = played,
            Input::Silenced(played) => self.cut(played),
            Input::Agent(update) => self.follow_agent(update),
            Input::Typed(text) => self.pass_on_typed(text),
            Input::Announce { id, text, wording } => self.announce(id, &text, wording),
        }
        self.settle_replies();
        self.upload();
        self.watch_session();
        self.take_turn();
        self.report_state();
    }

    pub(crate) fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// Whether there is nothing left to hear, do or say.
    pub(crate) fn is_idle(&self) -> bool {
        self.is_quiet() && self.work.is_none()
    }

    /// Whether every sound so far has gone up, and its words have come back.
    pub(crate) fn has_heard_all(&self) -> bool {
        self.session.as_ref().is_some_and(|it| it.utterances.is_empty()) && self.uplink.is_quiet()
    }

    fn is_quiet(&self) -> bool {
        let has_more_to_say = !self.news.is_empty() || self.owed.is_some();
        self.is_floor_free() && !has_more_to_say && self.has_heard_all()
    }

    /// Whether a response could begin now without colliding with anybody.
    fn is_floor_free(&self) -> bool {
        self.replies.is_empty()
            && self.session.as_ref().is_some_and(|it| !it.is_user_speaking && !it.awaits_response())
    }

    fn is_user_speaking(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.is_user_speaking)
    }

    fn report_state(&mut self) {
        let state = match &self.session {
            _ if self.played < self.queued => State::Speaking,
            None => State::Connecting,
            Some(session) if session.is_user_speaking => State::Listening,
            Some(_) if self.work.is_some() || !self.is_floor_free() => State::Thinking,
            Some(_) => State::Listening,
        };
        if self.state.replace(state) != Some(state) {
            self.emit(Event::State(state));
        }
    }

    /// Something was said aloud, by either side.
    fn note_speech(&mut self, role: Role, text: String) {
        self.emit(Event::Caption { role, text: text.clone(), is_final: true });
        if !text.is_empty() {
            self.history.add_speech(role, &text);
            self.actions.push_back(Action::Job(Job::Record(role, text)));
        }
    }

    fn send(&mut self, event: ClientEvent) {
        if self.session.is_some() {
            self.actions.push_back(Action::Send(event));
        }
    }

    fn post(&mut self, role: Role, text: impl Into<String>) {
        self.send(ClientEvent::CreateItem(Item::message(role, text)));
    }

    fn emit(&mut self, event: Event) {
        self.actions.push_back(Action::Emit(event));
    }
}
