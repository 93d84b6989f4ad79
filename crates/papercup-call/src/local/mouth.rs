//! Speaks replies while they stream, and announcements in their gaps.

use std::sync::Arc;

use futures_util::FutureExt;
use papercup_agent::Reply;
use papercup_audio::{AudioError, Playback, Span};
use papercup_backend::{BackendError, StopReason, TurnEvent};
use papercup_speech::{Clauses, ReplyLanguage, Synthesizer};
use tokio::{
    sync::{Mutex, mpsc},
    time::Instant,
};

use super::{
    listener::Utterance,
    speech::{Record, Speech},
};
use crate::{CallEvent, CallState, Timing, event::Reporter};

/// Over an hour of speech: the agent is not slowed to the pace of the voice.
const WAITING_CLAUSES: usize = 1024;

/// Enough for a first clause, while the reply is only being prepared.
const HELD_EVENTS: usize = 256;
const WAITING_PIECES: usize = 8;

/// That of what the call says for itself.
const OWN_LANGUAGE: Option<&str> = Some("en");
const NOTHING_TO_SAY: &str = "There is nothing in that answer that I can read out.";

#[derive(Clone)]
pub(super) struct Mouth {
    pub(super) playback: Playback,
    synthesizer: Arc<dyn Synthesizer>,
    reporter: Reporter,
    /// Held while there is sound to make, so that a reply and an announcement never mix.
    voice: Arc<Mutex<()>>,
}

struct Clause {
    text: String,
    language: Option<&'static str>,
    /// On the first clause of a reply to speech: the end of that speech, and the times since.
    timing: Option<(Instant, Timing)>,
}

impl Mouth {
    pub(super) fn new(
        synthesizer: Arc<dyn Synthesizer>,
        playback: Playback,
        reporter: Reporter,
    ) -> Self {
        Self { playback, synthesizer, reporter, voice: Arc::default() }
    }

    pub(super) fn answer(&self, reply: Reply, asked: Option<&Utterance>) -> Speech {
        let timing = asked.map(|Utterance { ended, pause_noticed, .. }| {
            let (pause_noticed, transcribed) = (*pause_noticed - *ended, ended.elapsed());
            (*ended, Timing { pause_noticed, transcribed, ..Timing::default() })
        });
        let language =
            ReplyLanguage::new(asked.and_then(|utterance| utterance.language.as_deref()));
        let (events, mut held) = mpsc::channel(HELD_EVENTS);
        let (mouth, reporter) =
            (Self { reporter: Reporter(events), ..self.clone() }, self.reporter.clone());
        Speech::start(|record| async move {
            let record = &record;
            let tell = async move {
                let (clauses, waiting) = mpsc::channel(WAITING_CLAUSES);
                mouth.reporter.send(CallEvent::State(CallState::Thinking)).await;
                let read = mouth.read(reply, clauses, timing, language).map(Ok);
                tokio::try_join!(read, mouth.speak(waiting, record))
            };
            let show = async {
                record.allowed().await;
                while let Some(event) = held.recv().await {
                    reporter.send(event).await;
                }
            };
            tokio::join!(tell, show).0.map(drop)
        })
    }

    /// `text` is spoken as it is, not as Markdown: a question must leave nothing out.
    pub(super) fn announce(&self, text: String) -> Speech {
        let mouth = self.clone();
        Speech::start(|record| async move {
            let _voice = mouth.voice.lock().await;
            mouth.play(text, OWN_LANGUAGE, &record, async {}).await?;
            mouth.playback.drained().await
        })
    }

    /// Turns the agent's events into clauses.
    async fn read(
        &self,
        mut reply: Reply,
        clauses: mpsc::Sender<Clause>,
        mut timing: Option<(Instant, Timing)>,
        mut language: ReplyLanguage,
    ) {
        let mut splitter = Clauses::new(language.clone());
        let (mut first_text, mut is_silent) = (None, true);
        while let Some(event) = reply.next().await {
            let texts = match &event {
                TurnEvent::Text(delta) => {
                    first_text.get_or_insert_with(Instant::now);
                    splitter.push(delta)
                }
                TurnEvent::ToolStart(_) | TurnEvent::End(_) => splitter.flush(),
                _ => Vec::new(),
            };
            for text in texts {
                is_silent = false;
                let timing = timing.take().zip(first_text).map(|((zero, timing), first_text)| {
                    (
                        zero,
                        Timing {
                            first_text: first_text - zero,
                            first_clause: zero.elapsed(),
                            ..timing
                        },
                    )
                });
                let language = language.follow(&text);
                clauses.send(Clause { text, language, timing }).await.ok();
            }
            let remark = match &event {
                TurnEvent::End(Err(error)) => Some(apology(error)),
                TurnEvent::End(Ok(StopReason::Cancelled | StopReason::Joined)) => None,
                TurnEvent::End(Ok(_)) if is_silent => Some(NOTHING_TO_SAY),
                _ => None,
            };
            if let Some(text) = remark {
                clauses
                    .send(Clause { text: text.into(), language: OWN_LANGUAGE, timing: None })
                    .await
                    .ok();
            }
            self.reporter.send(CallEvent::Agent(event)).await;
        }
    }

    async fn speak(
        &self,
        mut clauses: mpsc::Receiver<Clause>,
        record: &Record,
    ) -> Result<(), AudioError> {
        while let Some(first) = clauses.recv().await {
            let _voice = self.voice.lock().await;
            let (mut next, mut is_first) = (Some(first), true);
            while let Some(Clause { text, language, timing }) = next {
                let began = self.report_sound(is_first, timing);
                if let Some(span) = self.play(text, language, record, began).await? {
                    is_first = false;
                    // One clause ahead is enough, and leaves the processor free to hear an interruption.
                    self.playback.reached(span.start).await?;
                }
                next = tokio::select! {
                    biased;
                    Some(clause) = clauses.recv() => Some(clause),
                    drained = self.playback.drained() => drained.map(|()| None)?,
                };
            }
            if !clauses.is_closed() {
                self.reporter.send(CallEvent::State(CallState::Thinking)).await;
            }
        }
        Ok(())
    }

    /// Queues a clause piece by piece, and awaits `began` after the first. `None` if it made no sound.
    async fn play(
        &self,
        text: String,
        language: Option<&str>,
        record: &Record,
        began: impl Future<Output = ()>,
    ) -> Result<Option<Span>, AudioError> {
        let (pieces, mut made) = mpsc::channel(WAITING_PIECES);
        let make = async {
            if let Err(error) = self.synthesizer.speak(&text, language, pieces).await {
                self.reporter.problem(error).await;
            }
            Ok(())
        };
        let queue = async {
            record.allowed().await;
            let Some(first) = made.recv().await else { return Ok(None) };
            let span = self.playback.enqueue(first).await?;
            record.lock().push(text.clone(), span);
            began.await;
            while let Some(piece) = made.recv().await {
                let end = self.playback.enqueue(piece).await?.end;
                record.lock().extend_last(end);
            }
            Ok(Some(span))
        };
        Ok(tokio::try_join!(make, queue)?.1)
    }

    async fn report_sound(&self, after_silence: bool, timing: Option<(Instant, Timing)>) {
        if let Some((zero, timing)) = timing {
            let first_sound = zero.elapsed();
            self.reporter.send(CallEvent::Latency(first_sound)).await;
            self.reporter.send(CallEvent::Timing(Timing { first_sound, ..timing })).await;
        }
        if after_silence {
            self.reporter.send(CallEvent::State(CallState::Speaking)).await;
        }
    }
}

fn apology(error: &BackendError) -> &'static str {
    match error {
        BackendError::Auth { .. } => "Sorry, the agent's key or login was refused.",
        BackendError::RateLimited { .. } => "Sorry, the agent has reached its rate limit.",
        BackendError::Unavailable(_) => "Sorry, the agent's service is overloaded or down.",
        BackendError::OutOfCredit(_) => "Sorry, the agent's account has no credit left.",
        BackendError::Timeout(_) => "Sorry, the agent took too long, so I stopped it.",
        _ => "Sorry, I could not get an answer from the agent.",
    }
}
