//! The Realtime engine on a session: the voice model talks, and the session's agent does the work.

mod bridge;
mod cost;

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use papercup_agent::{AgentError, ApprovalId, Engine, Spender};
use papercup_audio::{Capture, Playback};
pub use papercup_realtime::Options as RealtimeOptions;
use papercup_realtime::{
    Announcement, Delivery, Error, Event, Handle, Role, State, Update, Wording,
};
use tokio::{sync::mpsc, time::Instant};

use self::bridge::Bridge;
pub use self::cost::realtime_cost;
use crate::{CallError, CallEvent, CallState, handle::Microphone, inbox::Inbox, yes_or_no::plain};

/// The engine cannot wait for its events to be taken, so there is room for minutes of them.
const WAITING_EVENTS: usize = 4096;
/// How often muting and the level are passed on: once a frame.
const FRAME: Duration = Duration::from_millis(20);
/// Semantic detection dates speech from a little before it began. Speech that really overlaps a
/// question interrupts it, so the question does not count as heard at all.
const PADDING: Duration = Duration::from_millis(300);

const FALLING_BACK: &str = "The real time voice is not available, so I am going on with the local one. Please repeat anything that I missed.";
const WORDS_LOST: &str =
    "The line dropped, and I may have missed your last words. Please say them again.";

#[derive(PartialEq)]
pub(crate) enum Handover {
    CallIsOver,
    GoOnLocally,
}

pub(crate) async fn hold(
    options: Option<RealtimeOptions>,
    capture: &mut Capture,
    playback: &Playback,
    microphone: &Microphone,
    inbox: &mut Inbox,
) -> Result<Handover, CallError> {
    let budget = inbox.agent.switchboard().budget().check().await;
    let reason = match (options, budget) {
        (None, _) => "OPENAI_API_KEY is not set".into(),
        (_, Err(refusal)) => refusal.to_string(),
        (Some(options), Ok(())) => {
            match run(options, capture, playback, microphone, inbox).await? {
                Some(reason) => reason,
                None => return Ok(Handover::CallIsOver),
            }
        }
    };
    inbox.tell(format!("going on with the local engine: {reason}"), FALLING_BACK).await;
    Ok(Handover::GoOnLocally)
}

/// Returns why the engine gave up, if it did.
async fn run(
    options: RealtimeOptions,
    capture: &mut Capture,
    playback: &Playback,
    microphone: &Microphone,
    inbox: &mut Inbox,
) -> Result<Option<String>, CallError> {
    inbox.reporter.send(CallEvent::Engine(Engine::Realtime)).await;
    let prices = cost::Prices::of(&options.session);
    let (engine, handle) = papercup_realtime::Engine::new(options);
    handle.set_muted(microphone.is_muted());
    let bridge = Bridge::new(inbox.agent.clone(), inbox.reporter.clone());
    let mut host =
        Host { inbox, handle, prices, saying: None, stopped_by: None, caller_has_left: false };

    let (sender, mut events) = mpsc::channel(WAITING_EVENTS);
    let (brake, overrun) = (host.handle.clone(), &AtomicBool::new(false));
    let engine = engine.run(capture, playback, &bridge, move |event| {
        // What it spends could no longer be counted.
        if sender.try_send(event).is_err() {
            overrun.store(true, Relaxed);
            brake.stop();
        }
    });
    // The events end when the engine does. It is polled beside this loop, and so never waits for it.
    let attend = async {
        let mut frames = tokio::time::interval(FRAME);
        loop {
            host.announce_next(bridge.is_busy());
            let saying = host.saying.as_mut();
            tokio::select! {
                biased;
                Some(delivery) = async { Some((&mut saying?.announcement).await) } => host.delivered(delivery),
                event = events.recv() => match event {
                    Some(event) => host.follow(event).await,
                    None => break,
                },
                arrival = host.inbox.arrival() => {
                    if let Some(text) = host.inbox.take(arrival).await {
                        let is_taken = host.handle.text(text.as_str()).is_ok();
                        bridge.adopt(is_taken.then_some(text), host.inbox.replies.drain(..));
                    }
                    host.deny_if_alone().await;
                }
                _ = frames.tick() => {
                    host.handle.set_muted(microphone.is_muted());
                    microphone.set_level(host.handle.level());
                }
            }
        }
    };
    let (ended, ()) = tokio::join!(engine, attend);

    if host.saying.is_some() {
        host.delivered(Delivery::Dropped);
    }
    let Host { inbox, stopped_by, .. } = host;
    inbox.questions.ask_again();
    let (text, replies) = bridge.into_untold();
    inbox.replies.extend(replies);
    for update in ended.untold {
        if let Update::Finished(text) | Update::Failed(text) = update {
            inbox.questions.notify(prose(&text));
        }
    }
    if !text.is_empty() {
        inbox.questions.notify(prose(&text));
    }
    match ended.error {
        Some(Error::Audio(error)) => Err(error.into()),
        Some(error) => Ok(Some(error.to_string())),
        None if overrun.load(Relaxed) => Ok(Some("the call's events were not read".into())),
        None => Ok(stopped_by.map(|error| error.to_string())),
    }
}

struct Host<'a> {
    inbox: &'a mut Inbox,
    handle: Handle,
    prices: cost::Prices,
    saying: Option<Saying>,
    stopped_by: Option<AgentError>,
    caller_has_left: bool,
}

struct Saying {
    announcement: Announcement,
    text: String,
    approval: Option<ApprovalId>,
}

impl Host<'_> {
    fn announce_next(&mut self, in_reply: bool) {
        if self.saying.is_none()
            && !self.handle.has_ended()
            && let Some(next) = self.inbox.questions.next(in_reply, Instant::now())
        {
            let wording = if next.approval.is_some() { Wording::Exact } else { Wording::Free };
            let announcement = self.handle.announce(&next.text, wording);
            self.saying = Some(Saying { announcement, text: next.text, approval: next.approval });
        }
    }

    fn delivered(&mut self, delivery: Delivery) {
        let Some(Saying { text, approval, .. }) = self.saying.take() else { return };
        match (approval, delivery) {
            // A voice model can put a question its own way, and then it was not the one that was heard.
            (Some(id), Delivery::Played { at, said }) if plain(&said) == plain(&text) => {
                self.inbox.questions.heard(id, at - PADDING);
            }
            (None, Delivery::Dropped) if self.handle.has_ended() => {
                self.inbox.questions.notify_again(text)
            }
            _ => {}
        }
    }

    async fn follow(&mut self, event: Event) {
        let redactor = self.inbox.agent.switchboard().redactor();
        let shown = match event {
            Event::State(State::Connecting) => CallEvent::State(CallState::Connecting),
            Event::State(State::Thinking) => CallEvent::State(CallState::Thinking),
            Event::State(State::Speaking) => {
                if self.saying.is_none() {
                    self.inbox.questions.move_on(Instant::now());
                }
                CallEvent::State(CallState::Speaking)
            }
            Event::State(_) => CallEvent::State(CallState::Listening),
            Event::Caption { role: Role::Assistant, text, is_final } => {
                CallEvent::Voice { text: redactor.redact(&text), is_final }
            }
            Event::Heard { text, began } => {
                // Words that are not an answer have reached the voice model already.
                self.inbox.hear(&text, began).await;
                return;
            }
            Event::Usage(usage) => return self.spend(self.prices.response(&usage)).await,
            Event::EstimatedUsage(usage) => {
                let mut spending = self.prices.response(&usage);
                spending.estimated_usd = spending.usd;
                return self.spend(spending).await;
            }
            Event::TranscriptionUsage(usage) => {
                return self.spend(self.prices.transcription(&usage)).await;
            }
            Event::Latency(latency) => CallEvent::Latency(latency),
            Event::Reconnecting(why) => CallEvent::Notice(format!("reconnecting: {why}")),
            Event::Reconnected => CallEvent::Notice("reconnected".into()),
            Event::WordsLost => {
                let shown = "your last words may have been lost; say them again";
                return self.inbox.tell(shown.into(), WORDS_LOST).await;
            }
            Event::InputEnded => {
                self.caller_has_left = true;
                return self.deny_if_alone().await;
            }
            Event::Notice(text) => CallEvent::Notice(redactor.redact(&text)),
            _ => return,
        };
        self.inbox.reporter.send(shown).await;
    }

    async fn deny_if_alone(&mut self) {
        if self.caller_has_left
            && let Err(error) = self.inbox.deny_unanswered().await
        {
            self.inbox.reporter.problem(error).await;
        }
    }

    async fn spend(&mut self, spending: papercup_agent::Spending) {
        if let Err(error) =
            self.inbox.agent.switchboard().budget().spend(Spender::Realtime, spending).await
        {
            self.stopped_by = Some(error);
            self.handle.stop();
        }
    }
}

/// Markdown as it is spoken.
fn prose(markdown: &str) -> String {
    papercup_speech::Clauses::split(markdown).join(" ")
}
