//! Turns decoded packets into mono at one rate.

use super::{decoder::Decoded, downmix::Downmix, turns::Turns};
use crate::{Resampler, SampleRate};

/// What becomes of people who speak at once on different channels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Overlap {
    Mixed,
    InTurn,
}

pub(super) struct Converter {
    turns: Option<Turns>,
    downmix: Downmix,
    resampler: Resampler,
    to: SampleRate,
    overlap: Overlap,
}

impl Converter {
    pub(super) fn new(channels: usize, from: SampleRate, to: SampleRate, overlap: Overlap) -> Self {
        let turns = Turns::new(channels, from).filter(|_| overlap == Overlap::InTurn);
        let (downmix, resampler) = (Downmix::new(channels, from), Resampler::new(from, to));
        Self { turns, downmix, resampler, to, overlap }
    }

    /// Appends to `output` all that is ready.
    pub(super) fn push(&mut self, decoded: Decoded, output: &mut Vec<f32>) {
        let Decoded { mut interleaved, channels, rate } = decoded;
        if (channels, rate) != (self.downmix.channels(), self.resampler.input_rate()) {
            self.finish(output);
            *self = Self::new(channels, rate, self.to, self.overlap);
        }
        if let Some(turns) = &mut self.turns {
            interleaved = turns.push(interleaved);
        }
        self.resampler.push(&self.downmix.push(interleaved), output);
    }

    /// Appends the rest.
    pub(super) fn finish(&mut self, output: &mut Vec<f32>) {
        if let Some(turns) = &mut self.turns {
            self.resampler.push(&self.downmix.push(turns.finish()), output);
        }
        self.resampler.push(&self.downmix.finish(), output);
        self.resampler.finish(output);
    }
}
