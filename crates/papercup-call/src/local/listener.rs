//! The caller's side: carries out the floor's decisions on real audio.

use std::{
    collections::HashMap,
    mem,
    ops::Range,
    sync::{Arc, OnceLock},
    time::Duration,
};

use papercup_audio::{Capture, loudness};
use papercup_speech::{Activity, Draft, Hints, SpeechError, SpeechGate, Transcriber, TurnDetector};
use tokio::{
    task::{AbortHandle, JoinSet},
    time::Instant,
};

use super::{
    closing::ClosingWord,
    floor::{Floor, Order, Words, ms},
    tape::Tape,
    unfinished::{Ending, ending_of},
};
use crate::{
    CallError,
    handle::{Microphone, Switch},
};

/// With this many transcriptions behind, the audio waits in the line, which reports any overrun.
const MOST_TRANSCRIPTIONS: usize = 4;
/// A shorter utterance says too little about its language to be gone by.
const TELLS_LANGUAGE: Duration = Duration::from_secs(1);
/// So much sound without a word is noise, even while it goes on.
const PLAINLY_WORDLESS: u64 = ms(1_500);

/// What the caller did.
pub(crate) enum Cue {
    /// May be about to speak.
    Stir,
    /// Began to make a sound.
    Sound,
    /// That sound had no words.
    NoWords,
    /// Somebody else, or noise like a voice, has begun to be kept out.
    SetAside,
    /// Has probably finished. `Said` or `WentOn` follows.
    Paused(Utterance),
    WentOn,
    Said(Utterance),
    /// The input has ended, and all of it has been reported.
    Gone,
}

pub(crate) struct Utterance {
    pub(crate) words: String,
    pub(crate) language: Option<String>,
    /// No later than its first sound.
    pub(crate) began: Instant,
    pub(crate) ended: Instant,
    /// Where it is in the line's audio.
    samples: Range<u64>,
    pub(crate) pause_noticed: Instant,
    /// The talk key was used, so it is neither an echo nor a murmur.
    pub(crate) is_deliberate: bool,
}

/// All that turns sound into words.
pub(crate) struct Ears {
    pub(crate) gate: SpeechGate,
    pub(crate) transcriber: Arc<dyn Transcriber>,
    pub(crate) turn_detector: Option<Arc<dyn TurnDetector>>,
    pub(crate) closing_word: Option<ClosingWord>,
    /// Filled in once they have been gathered.
    pub(crate) names: Arc<OnceLock<Arc<[String]>>>,
}

/// A transcription that has ended.
struct Transcription {
    audio: Range<u64>,
    is_draft: bool,
    words: Result<Words, SpeechError>,
}

pub(crate) struct Listener {
    /// `None` once the input has ended.
    capture: Option<Capture>,
    microphone: Arc<Microphone>,
    ears: Ears,
    floor: Floor,
    tape: Tape,
    transcriptions: JoinSet<Transcription>,
    /// By where their audio starts.
    running: HashMap<u64, (u64, AbortHandle)>,
    /// The work so far on the audio that starts here.
    draft: Option<(u64, Draft)>,
    language: Option<String>,
    /// When the current utterance was first heard, and when its last transcription began.
    began: Instant,
    pause_noticed: Instant,
    /// Where the sound began that holds the reply.
    held_since: Option<u64>,
    /// As it was for the last frame.
    switch: Switch,
    /// The talk key has been pushed in this turn, so all of its sound is the caller's.
    is_deliberate: bool,
    /// The last transcription found words, or failed.
    may_have_words: bool,
}

impl Listener {
    pub(crate) fn new(capture: Capture, microphone: Arc<Microphone>, mut ears: Ears) -> Self {
        if ears.closing_word.is_some() {
            ears.gate.await_caller();
        }
        Self {
            capture: Some(capture),
            microphone,
            ears,
            floor: Floor::default(),
            tape: Tape::new(),
            transcriptions: JoinSet::new(),
            running: HashMap::new(),
            draft: None,
            language: None,
            began: Instant::now(),
            pause_noticed: Instant::now(),
            held_since: None,
            switch: Switch::On,
            is_deliberate: false,
            may_have_words: false,
        }
    }

    /// Says that an utterance was a real turn, and so shows how loud the caller is.
    pub(crate) fn trust(&mut self, utterance: &Utterance) {
        self.ears.gate.learn_caller(&utterance.samples);
    }

    /// Cancel safe. After an error it can be called again.
    pub(crate) async fn next(&mut self) -> Result<Cue, CallError> {
        loop {
            while let Some(order) = self.floor.next_order() {
                if let Some(cue) = self.carry_out(order) {
                    return Ok(cue);
                }
            }
            let has_background = self.ears.gate.has_background();
            if !mem::replace(&mut self.floor.has_background, has_background) && has_background {
                return Ok(Cue::SetAside);
            }
            if self.floor.is_quiet() {
                (self.draft, self.is_deliberate) = (None, false);
                self.floor.drafts = self.ears.transcriber.takes_drafts();
                if self.capture.is_none() {
                    return Ok(Cue::Gone);
                }
            }
            self.tape.forget_before(self.floor.needs_audio_from());
            self.take_input().await?;
        }
    }

    async fn take_input(&mut self) -> Result<(), CallError> {
        let has_room = self.running.len() < MOST_TRANSCRIPTIONS;
        let capture = self.capture.as_mut().filter(|_| has_room);
        // Audio first: a transcription must not end a turn that audio already in hand goes on with.
        tokio::select! {
            biased;
            Some(frame) = async { Some(capture?.next().await) } => match frame.transpose()? {
                Some(frame) => self.take_sound(frame.samples),
                None => {
                    self.capture = None;
                    self.floor.input_ended();
                }
            },
            Some(joined) = self.transcriptions.join_next() => match joined {
                Ok(transcription) => self.take_words(transcription)?,
                Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
                Err(_abandoned) => {}
            },
        }
        Ok(())
    }

    fn take_sound(&mut self, mut samples: Vec<f32>) {
        let was = mem::replace(&mut self.switch, self.microphone.switch());
        match (was, self.switch) {
            // It delivers silence, so that an utterance under way still ends.
            (_, Switch::Muted) => samples.fill(0.0),
            // The way back in for a caller who is being taken for somebody else.
            (Switch::Muted, Switch::On) if self.floor.is_quiet() => self.ears.gate.forget_caller(),
            _ => {}
        }
        self.microphone.set_level(loudness(&samples));
        match (was == Switch::Pushed, self.switch == Switch::Pushed) {
            (false, true) => self.floor.push_key(),
            (true, false) => self.floor.release_key(),
            _ => {}
        }
        self.tape.write(&samples);
        let (now, activity) = (self.tape.end(), self.ears.gate.push(&samples));
        if self.switch == Switch::Pushed {
            // The key takes the place of voice detection, which only shows where a part can end.
            self.is_deliberate = true;
            let lull = activity.iter().find_map(|change| match change {
                Activity::Stopped { at } => Some(*at),
                Activity::Started { .. } => None,
            });
            self.floor.advance(now, [], lull);
        } else {
            self.floor.advance(now, activity, self.ears.gate.wavering_since());
        }
    }

    fn take_words(&mut self, transcription: Transcription) -> Result<(), SpeechError> {
        let Transcription { audio, is_draft, words } = transcription;
        let is_latest = self.running.get(&audio.start).is_some_and(|(end, _)| *end == audio.end);
        if !is_latest {
            return words.map(drop);
        }
        self.running.remove(&audio.start);
        let mut heard = words.as_ref().cloned().unwrap_or_default();
        self.may_have_words = words.is_err() || !heard.text.is_empty();
        if audio.end - audio.start >= PLAINLY_WORDLESS {
            self.set_aside_if_noise(&audio);
        }
        let closing_word = self.ears.closing_word.as_mut().filter(|_| !self.is_deliberate);
        if closing_word.is_some_and(|word| word.apply(&mut heard, audio.end, is_draft)) {
            self.floor.end_turn_with(&audio);
        }
        self.floor.transcribed(&audio, heard);
        words.map(drop)
    }

    fn set_aside_if_noise(&mut self, samples: &Range<u64>) {
        if !self.is_deliberate && !self.may_have_words {
            self.ears.gate.set_aside(samples);
        }
    }

    fn is_caller(&self, samples: &Range<u64>) -> bool {
        self.is_deliberate || self.ears.gate.is_caller(samples)
    }

    fn carry_out(&mut self, order: Order) -> Option<Cue> {
        Some(match order {
            Order::Duck => Cue::Stir,
            Order::Hold { since } => {
                self.began = self.tape.time_of(since);
                self.held_since = Some(since);
                Cue::Sound
            }
            Order::Release => {
                if let Some(since) = self.held_since.take() {
                    self.set_aside_if_noise(&(since..self.tape.end()));
                }
                Cue::NoWords
            }
            Order::Guess { words, ended_at } => Cue::Paused(self.utterance(words, ended_at)),
            Order::Retract => Cue::WentOn,
            Order::Answer { words, ended_at } => {
                let utterance = self.utterance(words, ended_at);
                if utterance.ended - utterance.began >= TELLS_LANGUAGE {
                    self.language.clone_from(&utterance.language);
                }
                self.held_since = None;
                Cue::Said(utterance)
            }
            Order::Transcribe { audio, .. } if !self.is_caller(&audio) => {
                if let Some((_, replaced)) = self.running.remove(&audio.start) {
                    replaced.abort();
                }
                self.may_have_words = false;
                self.floor.transcribed(&audio, Words::default());
                return None;
            }
            Order::Transcribe { audio, is_draft } => {
                self.transcribe(audio, is_draft);
                return None;
            }
        })
    }

    fn utterance(&self, words: Words, ended_at: u64) -> Utterance {
        let Self { began, pause_noticed, is_deliberate, .. } = *self;
        let ended = self.tape.time_of(ended_at);
        let samples = self.held_since.unwrap_or(0)..ended_at;
        Utterance {
            words: words.text,
            language: words.language,
            began,
            ended,
            samples,
            pause_noticed,
            is_deliberate,
        }
    }

    fn transcribe(&mut self, range: Range<u64>, is_draft: bool) {
        self.pause_noticed = Instant::now();
        self.draft.take_if(|(start, _)| *start != range.start);
        let mut hints = Hints::default();
        hints.draft = Some(self.draft.get_or_insert((range.start, Draft::default())).1.clone());
        hints.is_early = is_draft;
        hints.language.clone_from(&self.language);
        hints.names = self.ears.names.get().cloned().unwrap_or_default();
        let transcriber = self.ears.transcriber.clone();
        let detector = self.ears.turn_detector.clone().filter(|_| !is_draft);
        let (audio, Range { start, end }) = (self.tape.cut(&range), range);
        let hear = async move {
            let detection = detector.map(|detector| (detector, audio.clone()));
            let is_finished = async {
                let Some((detector, audio)) = detection else { return Ok(true) };
                detector.is_finished(audio).await
            };
            let (transcript, is_finished) =
                tokio::join!(transcriber.transcribe_with(audio, &hints), is_finished);
            // The words matter more than the second opinion on them.
            let is_finished =
                is_finished.inspect_err(|error| tracing::warn!("{error}")).unwrap_or(true);
            let transcript = transcript?;
            let ending = ending_of(&transcript).max(if is_finished {
                Ending::Finished
            } else {
                Ending::Doubtful
            });
            Ok(Words { text: transcript.text, language: transcript.language, ending })
        };
        let task = self
            .transcriptions
            .spawn(async move { Transcription { audio: start..end, is_draft, words: hear.await } });
        if let Some((_, replaced)) = self.running.insert(start, (end, task)) {
            replaced.abort();
        }
    }
}
