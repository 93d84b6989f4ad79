//! Tells the caller from other people by loudness, since the caller is nearest to the microphone.
//!
//! In a quiet room every voice counts, unless it turns out to be far below the caller's usual level
//! or to be a crowd's. What is set aside becomes the background. While there is one, speech must
//! rise above it.

mod history;
mod meter;

use std::ops::Range;

use self::{
    history::{Background, Frame, History},
    meter::Meter,
};

// Levels, in decibels.

/// A voice this far below the caller's usual level is somebody else's. That leaves room for a caller
/// who drops by 10, since one person's sentences differ by several more.
const OTHER_VOICE: f32 = 17.0;
/// The end of a sentence falls this much further than a whole one.
const PHRASE_SPREAD: f32 = 2.0;
/// A voice this near the usual level is the caller's, however loud the background.
const SAME_VOICE: f32 = 5.0;
/// How far above the background's peaks speech must be to begin, and a whole utterance to count.
const TO_BEGIN: f32 = 3.0;
const TO_COUNT: f32 = 4.0;
/// One voice dips further than this between its words, and a crowd does not.
const CROWD_RANGE: f32 = 13.0;
/// Dips this near the room's own noise are only hidden by it.
const ROOM_MARGIN: f32 = 5.0;
/// A voice this far below the caller's, in the two phrases before they spoke, was somebody else's.
const TALKED_OVER: f32 = 9.0;
/// A softer utterance counts as no softer than this, so that a bystander cannot drag the level down.
const MOST_FALL: f32 = 4.0;
/// An utterance this far above the usual level shows that the level was a bystander's.
const MISTAKEN: f32 = 8.0;

/// How much of the way to an utterance's level the usual level moves: as a rule, and if mistaken.
const ADAPTATION: f32 = 0.25;
const CORRECTION: f32 = 0.7;

// Lengths, in milliseconds.

const BETWEEN_JUDGEMENTS: usize = 100;
/// A voice that goes on is judged by this much of it, and a crowd by twice as much.
const PHRASE: usize = 1_200;
/// Less speech than this says too little about the caller's level.
const SENTENCE: usize = 700;
const ROOM_TONE: usize = 500;
/// Over a background, soft sound counts for this long after a loud syllable. After the first part
/// of that time it must rise above the background's peaks, which would otherwise draw out the turn.
const SOFT_TAIL: usize = 500;
const FIRST_OF_TAIL: usize = 300;
/// The background hides the ends of words, so speech is taken to last this much longer.
const HANGOVER: usize = 100;

pub(crate) struct Focus {
    meter: Meter,
    history: History,
    /// The caller's usual level, once they have had a turn.
    usual: Option<f32>,
    /// Nobody is kept out until that level is known.
    pub(crate) awaits_caller: bool,
    /// The level when there was last no voice at all.
    room: Option<f32>,
    background: Option<Background>,
    /// The latest frames that rose above the background's peaks, and that counted as speech.
    last_loud: Option<usize>,
    last_speech: Option<usize>,
}

impl Focus {
    pub(crate) fn new(frame_len: usize) -> Self {
        Self {
            meter: Meter::default(),
            history: History::new(frame_len),
            usual: None,
            awaits_caller: false,
            room: None,
            background: None,
            last_loud: None,
            last_speech: None,
        }
    }

    /// Takes the next frame. Over a background, gives whether it counts as the caller's speech.
    pub(crate) fn push(&mut self, samples: &[f32], is_voice: bool) -> Option<bool> {
        let level = self.meter.push(samples);
        let verdict = self.background.map(|it| self.rises_above(it, level, is_voice));
        self.history.push(Frame { level, is_voice, is_callers: verdict.unwrap_or(is_voice) });
        if self.history.count.is_multiple_of(self.history.frames_in(BETWEEN_JUDGEMENTS)) {
            self.measure_room();
            if let Some(frames) = self.somebody_elses() {
                self.history.set_aside(frames);
            }
            self.background = self.history.background();
        }
        verdict
    }

    pub(crate) fn has_background(&self) -> bool {
        self.background.is_some()
    }

    pub(crate) fn is_caller(&self, samples: &Range<u64>) -> bool {
        let level = self.history.speech_level(self.history.of_samples(samples), 0);
        level.is_some_and(|level| {
            level >= self.threshold(self.background.map(|it| it.peak + TO_COUNT))
        })
    }

    pub(crate) fn set_aside(&mut self, samples: &Range<u64>) {
        let frames = self.history.of_samples(samples);
        let Some(level) = self.history.speech_level(frames.clone(), 0) else { return };
        // A sound as loud as the caller may be their cough, and would shut them out.
        let is_quieter = self.usual.is_some() && !self.is_callers_level(level);
        if is_quieter || !self.is_caller(samples) {
            self.history.set_aside(frames);
        }
    }

    pub(crate) fn learn(&mut self, samples: &Range<u64>) {
        if let Some(level) = self.history.speech_level(self.history.of_samples(samples), SENTENCE) {
            let usual = self.usual.get_or_insert(level);
            *usual += (level - *usual).max(-MOST_FALL)
                * if level > *usual + MISTAKEN { CORRECTION } else { ADAPTATION };
        }
    }

    pub(crate) fn forget(&mut self) {
        (self.usual, self.background) = (None, None);
        self.history.clear();
    }

    fn rises_above(&mut self, background: Background, level: f32, is_voice: bool) -> bool {
        let now = self.history.count;
        let is_within = |frame: Option<usize>, milliseconds| {
            frame.is_some_and(|frame| now - frame < self.history.frames_in(milliseconds))
        };
        if is_voice && level >= self.threshold(Some(background.peak + TO_BEGIN)) {
            self.last_loud = Some(now);
        }
        let is_early = is_within(self.last_loud, FIRST_OF_TAIL);
        let least = if is_early { background.usual } else { background.peak };
        if is_voice && level > least && is_within(self.last_loud, SOFT_TAIL) {
            self.last_speech = Some(now);
        }
        is_within(self.last_speech, HANGOVER)
    }

    /// The least level of the caller's speech, given what a background asks for.
    fn threshold(&self, over_background: Option<f32>) -> f32 {
        let level = over_background.unwrap_or(f32::MIN);
        self.usual.map_or(level, |usual| level.max(usual - OTHER_VOICE).min(usual - SAME_VOICE))
    }

    fn measure_room(&mut self) {
        let latest = self.history.latest(ROOM_TONE);
        if latest.len() == self.history.frames_in(ROOM_TONE)
            && !self.history.has_voice(latest.clone())
        {
            self.room = self.history.floor(latest);
        }
    }

    /// The frames of a voice that has been going on, if it is now plain that it is not the caller's.
    fn somebody_elses(&self) -> Option<Range<usize>> {
        if self.awaits_caller && self.usual.is_none() {
            return None;
        }
        let phrase = self.history.latest(PHRASE);
        let level = self.history.speech_level(phrase.clone(), PHRASE / 2)?;
        if level + PHRASE_SPREAD < self.threshold(None) {
            return Some(phrase);
        }
        if self.background.is_some() {
            return None;
        }
        if self.is_callers_level(level) {
            let before = self.history.latest(3 * PHRASE).start..phrase.start;
            let earlier = self.history.speech_level(before.clone(), PHRASE / 2)?;
            return (earlier < level - TALKED_OVER).then_some(before);
        }
        let both = self.history.latest(2 * PHRASE);
        let level = self.history.speech_level(both.clone(), 3 * PHRASE / 2)?.max(level);
        let floor = self.history.floor(both.clone())?;
        let is_crowd = level - floor < CROWD_RANGE
            && self.room.is_none_or(|room| floor > room + ROOM_MARGIN)
            && !self.is_callers_level(level);
        is_crowd.then_some(both)
    }

    fn is_callers_level(&self, level: f32) -> bool {
        self.usual.is_some_and(|usual| level > usual - SAME_VOICE)
    }
}
