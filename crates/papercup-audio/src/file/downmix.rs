//! Averages channels into one without letting them cancel each other.

use std::time::Duration;

use crate::{
    SampleRate,
    voice_band::{correlation, voice_band},
};

/// How much sound each decision on polarity is made for.
const BLOCK: Duration = Duration::from_millis(100);
/// A channel changes polarity over this long, since a jump would click.
const FADE: Duration = Duration::from_millis(5);
/// A channel that correlates with the others less than this is inverted. Unrelated sounds seldom do.
const OPPOSED: f32 = -0.3;

pub(super) struct Downmix {
    rate: SampleRate,
    /// The polarity of each channel: 1 or -1.
    signs: Vec<f32>,
    /// Interleaved samples that do not yet fill a block.
    pending: Vec<f32>,
}

impl Downmix {
    pub(super) fn new(channels: usize, rate: SampleRate) -> Self {
        Self { rate, signs: vec![1.0; channels], pending: Vec::new() }
    }

    pub(super) fn channels(&self) -> usize {
        self.signs.len()
    }

    /// Takes interleaved samples, and returns the mono ones that are ready.
    pub(super) fn push(&mut self, interleaved: Vec<f32>) -> Vec<f32> {
        if self.channels() == 1 {
            return interleaved;
        }
        self.pending.extend(interleaved);
        let block_len = self.rate.samples_in(BLOCK) * self.channels();
        let ready: Vec<f32> =
            self.pending.drain(..self.pending.len() / block_len * block_len).collect();
        ready.chunks(block_len).flat_map(|block| self.mix(block)).collect()
    }

    /// Returns the rest.
    pub(super) fn finish(&mut self) -> Vec<f32> {
        let rest = std::mem::take(&mut self.pending);
        self.mix(&rest)
    }

    fn mix(&mut self, block: &[f32]) -> Vec<f32> {
        let before = self.signs.clone();
        self.choose_signs(block);
        let fade_len = self.rate.samples_in(FADE) as f32;
        let average = |(position, frame): (usize, &[f32])| {
            let sum = |signs: &[f32]| frame.iter().zip(signs).map(|(a, b)| a * b).sum::<f32>();
            let (old, new) = (sum(&before), sum(&self.signs));
            (old + (new - old) * (position as f32 / fade_len).min(1.0)) / frame.len() as f32
        };
        block.chunks_exact(self.channels()).enumerate().map(average).collect()
    }

    fn choose_signs(&mut self, block: &[f32]) {
        let channels = self.channels();
        let band = |(channel, sign): (usize, &f32)| {
            let samples = block.iter().skip(channel).step_by(channels).map(|sample| sample * sign);
            voice_band(&samples.collect::<Vec<_>>(), self.rate)
        };
        let bands: Vec<Vec<f32>> = self.signs.iter().enumerate().map(band).collect();
        let mut mix = vec![0.0; bands[0].len()];
        bands.iter().for_each(|band| add(&mut mix, band, 1.0));
        for (band, sign) in bands.iter().zip(&mut self.signs).rev() {
            add(&mut mix, band, -1.0);
            let change = if correlation(band, &mix) < OPPOSED { -1.0 } else { 1.0 };
            add(&mut mix, band, change);
            *sign *= change;
        }
    }
}

fn add(sum: &mut [f32], samples: &[f32], factor: f32) {
    sum.iter_mut().zip(samples).for_each(|(sum, sample)| *sum += sample * factor);
}
