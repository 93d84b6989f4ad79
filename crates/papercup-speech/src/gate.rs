//! Turns a detector's frame scores into the starts and ends of speech.

use std::{ops::Range, time::Duration};

use papercup_audio::SampleRate;

use crate::{Earshot, VoiceDetector, focus::Focus};

/// A frame that scores this much is speech.
const LIKELY: f32 = 0.5;
/// Speech starts only on a frame that scores this much, which the onset of a noise seldom does.
const SURE: f32 = 0.6;

/// A change in whether someone speaks. Positions count the samples pushed into the gate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    /// Speech began, and has lasted [`GateOptions::min_speech`].
    Started {
        /// Where it began.
        at: u64,
    },
    /// Speech ended, and [`GateOptions::min_silence`] has passed since.
    Stopped {
        /// Where it ended.
        at: u64,
    },
}

/// How long a [`SpeechGate`] waits before it believes a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GateOptions {
    /// Shorter sounds are ignored. 100 ms by default.
    pub min_speech: Duration,
    /// Shorter pauses are part of the speech. 200 ms by default.
    pub min_silence: Duration,
}

impl Default for GateOptions {
    fn default() -> Self {
        Self { min_speech: Duration::from_millis(100), min_silence: Duration::from_millis(200) }
    }
}

/// Finds speech in a 16 kHz stream. The result does not depend on how the stream is chunked.
pub struct SpeechGate {
    detector: Box<dyn VoiceDetector>,
    min_speech: u64,
    min_silence: u64,
    frame: Vec<f32>,
    position: u64,
    speaking: bool,
    /// Where the frames began to disagree with `speaking`.
    change: Option<u64>,
    focus: Option<Focus>,
}

impl Default for SpeechGate {
    fn default() -> Self {
        Self::new(Earshot::default(), GateOptions::default())
    }
}

impl SpeechGate {
    /// A gate at position zero, in silence.
    pub fn new(detector: impl VoiceDetector + 'static, options: GateOptions) -> Self {
        Self {
            detector: Box::new(detector),
            min_speech: SampleRate::SPEECH.samples_in(options.min_speech) as u64,
            min_silence: SampleRate::SPEECH.samples_in(options.min_silence) as u64,
            frame: Vec::new(),
            position: 0,
            speaking: false,
            change: None,
            focus: None,
        }
    }

    /// Has it listen for one caller, and keep quieter voices and noise out. It learns their level
    /// from [`learn_caller`](Self::learn_caller).
    #[must_use]
    pub fn for_one_caller(self) -> Self {
        Self { focus: Some(Focus::new(self.detector.frame_len())), ..self }
    }

    /// Keeps nothing out until the caller's level is known. A caller who is hardly louder than a
    /// crowd is then not taken for part of it, but their first turn needs another way to end.
    pub fn await_caller(&mut self) {
        self.focus.iter_mut().for_each(|focus| focus.awaits_caller = true);
    }

    /// Whether the speech in these recent samples is loud enough to be the caller's.
    pub fn is_caller(&self, samples: &Range<u64>) -> bool {
        self.focus.as_ref().is_none_or(|focus| focus.is_caller(samples))
    }

    /// Says that these recent samples were a turn of the caller's.
    pub fn learn_caller(&mut self, samples: &Range<u64>) {
        self.focus.iter_mut().for_each(|focus| focus.learn(samples));
    }

    /// Says that these recent samples had no words of the caller's. Unless they were about as loud
    /// as the caller, they become the background, which speech must then rise above.
    pub fn set_aside(&mut self, samples: &Range<u64>) {
        self.focus.iter_mut().for_each(|focus| focus.set_aside(samples));
    }

    /// Forgets the caller's level and the background, as for somebody who has moved.
    pub fn forget_caller(&mut self) {
        self.focus.iter_mut().for_each(Focus::forget);
    }

    /// Whether other voices, or noise like them, are being kept out. Speech is then noticed later.
    pub fn has_background(&self) -> bool {
        self.focus.as_ref().is_some_and(Focus::has_background)
    }

    /// Takes the next samples. Starts and stops alternate, beginning with a start.
    pub fn push(&mut self, samples: &[f32]) -> Vec<Activity> {
        let mut activity = Vec::new();
        for &sample in samples {
            self.frame.push(sample);
            if self.frame.len() == self.detector.frame_len() {
                activity.extend(self.judge_frame());
                self.frame.clear();
            }
        }
        activity
    }

    /// Where the sound began to be at odds with the last activity, if it is now: the start of
    /// a pause or of speech that may yet turn out too short to count.
    pub fn wavering_since(&self) -> Option<u64> {
        self.change
    }

    fn judge_frame(&mut self) -> Option<Activity> {
        let start = self.position;
        self.position += self.frame.len() as u64;
        let probability = self.detector.probability(&self.frame);
        let verdict =
            self.focus.as_mut().and_then(|it| it.push(&self.frame, probability >= LIKELY));
        let probability = verdict.map_or(probability, f32::from);
        if (probability >= LIKELY) == self.speaking {
            self.change = None;
            return None;
        }
        let at = *self.change.get_or_insert(start);
        let (wait, activity) = if self.speaking {
            (self.min_silence, Activity::Stopped { at })
        } else {
            (self.min_speech, Activity::Started { at })
        };
        (self.position - at >= wait && (self.speaking || probability >= SURE)).then(|| {
            self.speaking = !self.speaking;
            self.change = None;
            activity
        })
    }
}
