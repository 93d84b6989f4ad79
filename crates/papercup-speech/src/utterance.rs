//! Levels and trims speech while it is being made.

use std::time::Duration;

use papercup_audio::{Audio, SampleRate};

use crate::text::ends_sentence;

/// The peak that ordinary speech is brought to.
const PEAK: f32 = 0.7;
/// Louder samples are bent to stay below the ceiling, which leaves room for resampling.
const KNEE: f32 = 0.7;
const CEILING: f32 = 0.9;
/// Below this level, the ends of an utterance count as silence.
const SILENCE: f32 = 0.008;
/// Kept before and after what is above [`SILENCE`], for soft consonants.
const LEAD_IN: Duration = Duration::from_millis(10);
const LEAD_OUT: Duration = Duration::from_millis(30);

/// What a voice that gave `sample` must be multiplied by. `None` if that is no speech.
pub(crate) fn gain_for(sample: &[f32]) -> Option<f32> {
    let peak = sample.iter().fold(0.0_f32, |peak, sample| peak.max(sample.abs()));
    (peak > SILENCE).then(|| PEAK / peak)
}

/// The sound of one sentence. How it is pushed and taken does not change the samples.
pub(crate) struct Utterance {
    rate: SampleRate,
    gain: f32,
    held: Vec<f32>,
    has_begun: bool,
}

impl Utterance {
    pub(crate) fn new(rate: SampleRate, gain: f32) -> Self {
        Self { rate, gain, held: Vec::new(), has_begun: false }
    }

    pub(crate) fn push(&mut self, samples: &[f32]) {
        self.held.extend(samples.iter().map(|sample| limited(sample * self.gain)));
        if !self.has_begun
            && let Some(first) = self.held.iter().position(is_sound)
        {
            self.held.drain(..first.saturating_sub(self.rate.samples_in(LEAD_IN)));
            self.has_begun = true;
        }
    }

    /// How long the sound is that [`take`](Self::take) would give.
    pub(crate) fn ready(&self) -> Duration {
        self.rate.duration_of(self.sound_len())
    }

    /// What has been pushed, but for silence that may turn out to be the end.
    pub(crate) fn take(&mut self) -> Audio {
        Audio { samples: self.held.drain(..self.sound_len()).collect(), rate: self.rate }
    }

    /// The rest, and then the pause that the punctuation `mark` calls for.
    pub(crate) fn finish(mut self, mark: Option<char>) -> Audio {
        if !self.has_begun {
            return Audio::silence(Duration::ZERO, self.rate);
        }
        let pause = Duration::from_millis(match mark {
            Some(mark) if ends_sentence(mark) => 300,
            Some(_) => 160,
            None => 70,
        });
        self.held.truncate(self.sound_len() + self.rate.samples_in(LEAD_OUT));
        self.held.resize(self.held.len() + self.rate.samples_in(pause), 0.0);
        Audio { samples: self.held, rate: self.rate }
    }

    fn sound_len(&self) -> usize {
        self.held.iter().rposition(is_sound).map_or(0, |last| last + 1)
    }
}

fn is_sound(sample: &f32) -> bool {
    sample.abs() > SILENCE
}

fn limited(sample: f32) -> f32 {
    let (excess, room) = (sample.abs() - KNEE, CEILING - KNEE);
    if excess <= 0.0 { sample } else { (KNEE + room * (excess / room).tanh()).copysign(sample) }
}
