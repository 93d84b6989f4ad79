//! The level of a 16 kHz stream from about 150 to 1,000 Hz, where voices outweigh clatter and hum.

use std::collections::VecDeque;

/// 64 ms, which evens out the periods of a voice and still shows its syllables.
const WINDOW: usize = 1024;
const SILENCE: f32 = 1e-9;

#[derive(Default)]
pub(super) struct Meter(VecDeque<f32>);

impl Meter {
    /// Takes more samples, and gives the level in decibels. It has no particular zero.
    pub(super) fn push(&mut self, samples: &[f32]) -> f32 {
        self.0.extend(
            samples.iter().map(|it| if it.is_finite() { it.clamp(-8.0, 8.0) } else { 0.0 }),
        );
        self.0.drain(..self.0.len().saturating_sub(WINDOW));
        let sums: Vec<f32> =
            self.0.make_contiguous().chunks_exact(4).map(|it| it.iter().sum()).collect();
        // An average over half a millisecond, less one over four.
        let band = sums.windows(16).map(|it| it[7] + it[8] - it.iter().sum::<f32>() / 8.0);
        10.0 * (band.map(|value| value * value).sum::<f32>() / WINDOW as f32 + SILENCE).log10()
    }
}
