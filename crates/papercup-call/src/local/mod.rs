//! The local engine: transcribe, ask, speak.

mod chime;
mod closing;
mod crosstalk;
mod floor;
mod listener;
mod mouth;
mod speech;
mod spoken;
mod tape;
mod unfinished;

use std::{mem, sync::Arc, time::Duration};

use papercup_agent::{AgentError, ApprovalId, Guess};
use papercup_audio::{Playback, Position};
use papercup_speech::Synthesizer;
use tokio::time::{Instant, MissedTickBehavior, interval};

use self::{
    chime::Chime,
    crosstalk::{Backdrop, Crosstalk},
    listener::{Cue, Utterance},
    mouth::Mouth,
    speech::Speech,
};
pub(crate) use self::{
    closing::ClosingWord,
    listener::{Ears, Listener},
};
use crate::{CallError, CallEvent, CallState, inbox::Inbox};

/// How often the line is checked while something is being said or awaited.
const LINE_CHECK: Duration = Duration::from_millis(50);
/// How long after our last word its echo can still be noticed.
const ECHO_TIME: Duration = Duration::from_millis(300);
/// Noise that comes and goes is not worth a notice each time.
const BETWEEN_SET_ASIDES: Duration = Duration::from_secs(30);

const SET_ASIDE: &str = "a quieter voice or noise was set aside as background; if that was you, speak up or come nearer";
const NOT_HEARD: &str = "Sorry, I could not transcribe that.";
const ECHO_LOOP: &str = "this call may be hearing itself, so a few words over a reply now count \
                         as its echo; say \"stop\" or a whole sentence to interrupt";

pub(crate) async fn hold(
    listener: Listener,
    synthesizer: Arc<dyn Synthesizer>,
    playback: Playback,
    inbox: Inbox,
) -> Result<(), CallError> {
    let mouth = Mouth::new(synthesizer, playback, inbox.reporter.clone());
    Conversation {
        inbox,
        mouth,
        caller: Caller::Quiet,
        answer: None,
        aside: None,
        backdrop: Backdrop::Nothing,
        crosstalk: Crosstalk::default(),
        hearing: Hearing::Works,
        last_played: None,
        told_of_background: None,
        guess: None,
        chime: Chime::default(),
        chimed_until: Position::default(),
    }
    .hold(listener)
    .await
}

#[derive(PartialEq)]
enum Caller {
    Quiet,
    Sounding,
    Gone,
}

/// A failure is spoken only once, since the echo of saying so would fail too.
#[derive(PartialEq)]
enum Hearing {
    Works,
    Failed,
    FailureTold,
}

struct Conversation {
    inbox: Inbox,
    mouth: Mouth,
    caller: Caller,
    /// The agent's reply.
    answer: Option<Speech>,
    /// An announcement, and the approval that it asks about.
    aside: Option<(Speech, Option<ApprovalId>)>,
    /// What the caller began to speak over.
    backdrop: Backdrop,
    crosstalk: Crosstalk,
    hearing: Hearing,
    last_played: Option<(Instant, String)>,
    told_of_background: Option<Instant>,
    /// A reply that is being prepared in case the caller has finished.
    guess: Option<(Guess, Speech)>,
    chime: Chime,
    /// Sound up to here is no sign of a reply.
    chimed_until: Position,
}

impl Conversation {
    async fn hold(mut self, mut listener: Listener) -> Result<(), CallError> {
        self.inbox.reporter.send(CallEvent::State(CallState::Listening)).await;
        let mut checks = interval(LINE_CHECK);
        checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            self.fill_lull();
            if self.caller == Caller::Gone && self.answer.is_none() && self.aside.is_none() {
                return Ok(());
            }
            if self.caller == Caller::Gone && self.aside.is_none() {
                self.inbox.deny_unanswered().await?;
            }
            let is_talking = self.answer.is_some() || self.aside.is_some();
            let (answer, aside) = (self.answer.as_mut(), self.aside.as_mut());
            tokio::select! {
                biased;
                Some(finished) = async { Some(aside?.0.finished().await) } => {
                    finished?;
                    self.end_aside();
                }
                Some(finished) = async { Some(answer?.finished().await) } => {
                    finished?;
                    self.answer = None;
                    self.chime.reset();
                    self.inbox.reporter.send(CallEvent::State(CallState::Listening)).await;
                }
                cue = listener.next(), if self.caller != Caller::Gone => self.follow(cue, &mut listener).await?,
                arrival = self.inbox.arrival() => drop(self.inbox.take(arrival).await),
                _ = checks.tick(), if is_talking => self.check_line().await?,
            }
        }
    }

    fn end_aside(&mut self) {
        if let Some((speech, Some(approval))) = self.aside.take()
            && speech.has_begun()
        {
            self.inbox.questions.heard(approval, Instant::now());
        }
    }

    fn playing(&self) -> Option<String> {
        let now = self.mouth.playback.played();
        let mut speeches = self.aside.iter().map(|(speech, _)| speech).chain(&self.answer);
        speeches.find_map(|speech| speech.playing_at(now))
    }

    /// What a sound that the caller makes now falls on.
    fn backdrop(&mut self) -> Backdrop {
        let still_echoes = self.last_played.take().filter(|(at, _)| at.elapsed() < ECHO_TIME);
        match self.playing().or(still_echoes.map(|(_, words)| words)) {
            Some(words) => Backdrop::Words(words),
            None if self.answer.as_ref().is_some_and(Speech::has_begun) => Backdrop::Gap,
            None => Backdrop::Nothing,
        }
    }

    /// Notes what is being said, or breaks a long silence.
    async fn check_line(&mut self) -> Result<(), CallError> {
        if let Some(words) = self.playing() {
            self.last_played = Some((Instant::now(), words));
        }
        let playback = &self.mouth.playback;
        let is_playing = playback.played().max(self.chimed_until) < playback.end();
        let is_callers_turn =
            self.caller == Caller::Sounding || self.inbox.questions.hold_up_reply();
        if is_playing || is_callers_turn || self.aside.is_some() {
            self.chime.reset();
        } else if let Some(sound) = self.chime.wait(Instant::now()) {
            self.chimed_until = playback.enqueue(sound).await?.end;
        }
        Ok(())
    }

    /// Starts on whatever waits to be said, if it is our turn.
    fn fill_lull(&mut self) {
        if self.caller == Caller::Sounding || self.aside.is_some() {
            return;
        }
        if self.answer.is_none()
            && let Some(reply) = self.inbox.replies.pop_front()
        {
            self.inbox.questions.move_on(Instant::now());
            self.answer = Some(self.mouth.answer(reply, None).go_ahead());
        }
        if let Some(announcement) = self.inbox.questions.next(self.answer.is_some(), Instant::now())
        {
            self.aside =
                Some((self.mouth.announce(announcement.text).go_ahead(), announcement.approval));
        }
    }

    async fn follow(
        &mut self,
        cue: Result<Cue, CallError>,
        listener: &mut Listener,
    ) -> Result<(), CallError> {
        match cue {
            Ok(Cue::Stir) => {
                self.mouth.playback.pause();
                return Ok(());
            }
            Ok(Cue::Paused(utterance)) => {
                if self.answer.is_none() && self.aside.is_none() {
                    let guess = self.inbox.agent.guess(utterance.words.clone());
                    self.guess = guess
                        .map(|(guess, reply)| (guess, self.mouth.answer(reply, Some(&utterance))));
                }
                return Ok(());
            }
            Ok(Cue::SetAside) => {
                if self.told_of_background.is_none_or(|at| at.elapsed() > BETWEEN_SET_ASIDES) {
                    self.told_of_background = Some(Instant::now());
                    self.inbox.reporter.send(CallEvent::Notice(SET_ASIDE.into())).await;
                }
                return Ok(());
            }
            Ok(Cue::WentOn) => {
                self.guess = None;
                return Ok(());
            }
            Ok(Cue::Sound) => {
                self.caller = Caller::Sounding;
                self.mouth.playback.pause();
                self.backdrop = self.backdrop();
                return Ok(());
            }
            Ok(Cue::NoWords) => {
                self.caller = Caller::Quiet;
                if self.hearing == Hearing::Failed {
                    self.hearing = Hearing::FailureTold;
                    self.inbox.questions.notify(NOT_HEARD.into());
                }
            }
            Ok(Cue::Gone) => self.caller = Caller::Gone,
            Ok(Cue::Said(utterance)) => {
                (self.caller, self.hearing) = (Caller::Quiet, Hearing::Works);
                let length = utterance.ended - utterance.began;
                let (backdrop, guess) = (mem::take(&mut self.backdrop), self.guess.take());
                if utterance.is_deliberate
                    || !self.crosstalk.explains(&backdrop, &utterance.words, length)
                {
                    if self.crosstalk.has_just_found_loop() {
                        self.inbox.reporter.send(CallEvent::Notice(ECHO_LOOP.into())).await;
                    }
                    listener.trust(&utterance);
                    self.respond_to(utterance, guess).await?;
                }
            }
            Err(CallError::Audio(error)) if error.is_fatal() => return Err(error.into()),
            Err(problem) => {
                if matches!(problem, CallError::Speech(_)) && self.hearing == Hearing::Works {
                    self.hearing = Hearing::Failed;
                }
                self.inbox.reporter.problem(problem).await;
                return Ok(());
            }
        }
        self.mouth.playback.resume();
        Ok(())
    }

    async fn respond_to(
        &mut self,
        utterance: Utterance,
        guess: Option<(Guess, Speech)>,
    ) -> Result<(), CallError> {
        let is_for_agent = self.inbox.hear(&utterance.words, utterance.began).await;
        let mut aside = self.aside.take().map(|(speech, _)| speech);
        if !is_for_agent {
            // The reply that asked goes on. It has nothing queued while the question has the line.
            if let Some(question) = &mut aside {
                question.stop().await;
                if question.has_begun() {
                    self.mouth.playback.clear();
                }
            }
            return Ok(());
        }
        let mut earlier = self.answer.take();
        for speech in aside.iter_mut().chain(&mut earlier) {
            speech.stop().await;
        }
        let cut = self.mouth.playback.clear();
        self.chimed_until = cut;
        self.chime.reset();

        if let Some(heard) = earlier.map(|speech| speech.heard_until(cut)) {
            // With typed messages in between, it is no longer the last reply.
            if self.inbox.replies.is_empty()
                && let Err(error) = self.inbox.agent.interrupted(&heard)
            {
                self.inbox.reporter.problem(error).await;
            }
            self.inbox.reporter.send(CallEvent::Interrupted { heard }).await;
        }
        match self.ask(&utterance, guess).await {
            Ok(()) => {}
            Err(AgentError::Stopped) => return Err(AgentError::Stopped.into()),
            Err(refusal) => {
                self.inbox.questions.notify(format!("Sorry, {refusal}."));
                self.inbox.reporter.problem(refusal).await;
            }
        }
        Ok(())
    }

    async fn ask(
        &mut self,
        utterance: &Utterance,
        guess: Option<(Guess, Speech)>,
    ) -> Result<(), AgentError> {
        if let Some((guess, speech)) = guess
            && guess.text() == utterance.words
            && guess.confirm().await?
        {
            self.answer = Some(speech.go_ahead());
            return Ok(());
        }
        let reply = self.inbox.agent.turn(utterance.words.as_str()).await?;
        match self.inbox.replies.is_empty() {
            true => self.answer = Some(self.mouth.answer(reply, Some(utterance)).go_ahead()),
            false => self.inbox.replies.push_back(reply),
        }
        Ok(())
    }
}
