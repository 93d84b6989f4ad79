//! What the screen shows, and how keys and events change it. No I/O.

mod editor;
mod keys;
#[cfg(test)]
mod tests;
mod text;
mod transcript;
mod view;

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use papercup_agent::ApprovalId;
use tokio::sync::{oneshot, watch};

use self::{editor::Editor, transcript::Transcript};
pub(crate) use self::{keys::Action, transcript::Kind, view::draw};
use super::inert;

const KEPT_PARAGRAPHS: usize = 5000;
const METER_COLUMNS: usize = 16;
/// The meter's bottom and top.
const METER_DECIBELS: (f32, f32) = (-54.0, -12.0);

pub(crate) enum Update {
    Line(Kind, String),
    /// More of the agent's reply.
    Delta(String),
    ReplyEnded,
    /// The voice's words so far.
    Caption(String),
    Ask {
        text: String,
        diff: String,
        asker: Asker,
    },
    Closed(ApprovalId),
    Pick(Picker),
    /// A command or a start-up that is being waited for.
    Busy(Option<String>),
    Tally(Tally),
    Engine(String),
    CallState(String),
    Latency(Duration),
}

/// Where the answer to a question goes.
pub(crate) enum Asker {
    Approval(ApprovalId),
    Consent(oneshot::Sender<bool>),
}

struct Question {
    body: Transcript,
    asker: Asker,
}

pub(crate) struct Picker {
    pub(crate) title: String,
    pub(crate) items: Vec<String>,
    pub(crate) selected: watch::Sender<usize>,
    pub(crate) chosen: oneshot::Sender<usize>,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Tally {
    pub(crate) usd_today: f64,
    pub(crate) extensions: Vec<String>,
}

/// What can be read off the session and the call at any moment.
#[derive(Default, PartialEq)]
pub(crate) struct Facts {
    /// The session's name and settings.
    pub(crate) title: String,
    pub(crate) turns: usize,
    pub(crate) in_call: bool,
    pub(crate) muted: bool,
    /// The talk key is pushed.
    pub(crate) talking: bool,
}

#[derive(Default)]
struct CallView {
    engine: String,
    state: String,
    latency: Option<Duration>,
    /// Heights from 0 to 7, the newest last.
    meter: [u8; METER_COLUMNS],
    caption: Transcript,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) facts: Facts,
    size: (u16, u16),
    log: Transcript,
    editor: Editor,
    completions: Vec<String>,
    questions: VecDeque<Question>,
    /// Since when the first of those has been in front of the user.
    seen: Option<Instant>,
    picker: Option<Picker>,
    busy: Option<String>,
    tally: Tally,
    call: CallView,
}

impl State {
    pub(crate) fn resize(&mut self, width: u16, height: u16) {
        self.size = (width, height);
        let bodies = self.questions.iter_mut().map(|question| &mut question.body);
        bodies.chain([&mut self.log]).for_each(|transcript| transcript.set_width(width));
    }

    pub(crate) fn update(&mut self, update: Update) {
        match update {
            Update::Line(kind, text) => self.log.push(kind, &text),
            Update::Delta(delta) => self.log.stream(&delta),
            Update::ReplyEnded => self.log.end_reply(),
            Update::Caption(text) => {
                self.call.caption = Transcript::new(self.size.0);
                self.call.caption.push(Kind::Voice, &text);
            }
            Update::Ask { text, diff, asker } => self.ask(&text, &diff, asker),
            Update::Closed(id) => {
                self.withdraw(|asker| matches!(asker, Asker::Approval(it) if *it == id));
            }
            Update::Pick(picker) => (self.picker, self.seen) = (Some(picker), None),
            Update::Busy(what) => self.busy = what,
            Update::Tally(tally) => self.tally = tally,
            Update::Engine(engine) => self.call = CallView { engine, ..CallView::default() },
            Update::CallState(state) => self.call.state = state,
            Update::Latency(latency) => self.call.latency = Some(latency),
        }
        self.log.keep(KEPT_PARAGRAPHS);
    }

    /// Moves the meter on by a microphone level, as an RMS. False if it looks the same.
    pub(crate) fn hear(&mut self, level: f32) -> bool {
        let (before, (bottom, top)) = (self.call.meter, METER_DECIBELS);
        let height = 7.0 * (20.0 * level.log10() - bottom) / (top - bottom);
        self.call.meter.rotate_left(1);
        self.call.meter[METER_COLUMNS - 1] = (height as u8).min(7);
        self.call.meter != before
    }

    /// To be called after each drawing.
    pub(crate) fn drawn(&mut self, at: Instant) {
        if self.picker.is_none() && !self.questions.is_empty() {
            self.seen.get_or_insert(at);
        }
    }

    pub(crate) fn is_asking(&self, id: ApprovalId) -> bool {
        self.questions
            .iter()
            .any(|question| matches!(question.asker, Asker::Approval(it) if it == id))
    }

    pub(crate) fn forget_approvals(&mut self) {
        self.withdraw(|asker| matches!(asker, Asker::Approval(_)));
    }

    fn ask(&mut self, text: &str, diff: &str, asker: Asker) {
        let mut body = Transcript::new(self.size.0);
        body.push(Kind::Question, text);
        body.push(Kind::Diff, diff);
        body.top = Some(0);
        self.questions.push_back(Question { body, asker });
    }

    fn withdraw(&mut self, is_over: impl Fn(&Asker) -> bool) {
        if self.questions.front().is_some_and(|first| is_over(&first.asker)) {
            self.seen = None;
        }
        self.questions.retain(|question| !is_over(&question.asker));
    }
}
