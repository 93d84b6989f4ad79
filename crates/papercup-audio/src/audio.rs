use std::{fmt, time::Duration};

use crate::Resampler;

/// Samples per second, from 1 kHz to 768 kHz.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SampleRate(u32);

impl SampleRate {
    /// 16 kHz, which speech models listen at.
    pub const SPEECH: Self = Self(16_000);
    /// 48 kHz, which sound cards and Opus run at.
    pub const FULL: Self = Self(48_000);

    /// The rate of `hz` samples per second, or `None` outside 1 kHz to 768 kHz.
    pub const fn new(hz: u32) -> Option<Self> {
        match hz {
            1_000..=768_000 => Some(Self(hz)),
            _ => None,
        }
    }

    /// Samples per second.
    pub const fn hz(self) -> u32 {
        self.0
    }

    /// How many samples last `duration`, to the nearest.
    pub fn samples_in(self, duration: Duration) -> usize {
        (duration.as_secs_f64() * f64::from(self.0)).round() as usize
    }

    /// How long `samples` samples last.
    pub fn duration_of(self, samples: usize) -> Duration {
        Duration::from_secs(samples as u64) / self.0
    }
}

impl fmt::Display for SampleRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} Hz", self.0)
    }
}

/// Mono sound.
#[derive(Clone, PartialEq)]
pub struct Audio {
    /// The samples; full scale is -1 to 1.
    pub samples: Vec<f32>,
    /// Their rate.
    pub rate: SampleRate,
}

impl Audio {
    /// Silence that lasts `duration`.
    pub fn silence(duration: Duration, rate: SampleRate) -> Self {
        let samples = vec![0.0; rate.samples_in(duration)];
        Self { samples, rate }
    }

    /// How long the sound lasts.
    pub fn duration(&self) -> Duration {
        self.rate.duration_of(self.samples.len())
    }

    /// The same sound at another rate, neither delayed nor shortened.
    ///
    /// For sound that arrives in pieces, use one [`Resampler`] for all of them.
    pub fn resampled(&self, rate: SampleRate) -> Self {
        let mut resampler = Resampler::new(self.rate, rate);
        let mut samples = Vec::with_capacity(rate.samples_in(self.duration()));
        resampler.push(&self.samples, &mut samples);
        resampler.finish(&mut samples);
        Self { samples, rate }
    }
}

impl fmt::Debug for Audio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Audio({:?} at {})", self.duration(), self.rate)
    }
}

/// How loud `samples` are, as their root mean square. Zero if there are none.
pub fn loudness(samples: &[f32]) -> f32 {
    (samples.iter().map(|sample| sample * sample).sum::<f32>() / samples.len().max(1) as f32).sqrt()
}
