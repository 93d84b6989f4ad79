//! The part of a sound in which a voice is strongest.

use crate::SampleRate;

/// About how many values [`voice_band`] gives for a second.
pub(crate) const BAND_RATE: usize = 4000;

/// Roughly 300 to 1,300 Hz of `samples`, where offsets, hum and hiss count for little. It is meant
/// for measuring and has no particular scale.
pub(crate) fn voice_band(samples: &[f32], rate: SampleRate) -> Vec<f32> {
    let step = (rate.hz() as usize / BAND_RATE).max(1);
    let sums: Vec<f32> = samples.chunks_exact(step).map(|chunk| chunk.iter().sum()).collect();
    sums.array_windows().map(|[a, b, c, d]| (a + b) - (c + d)).collect()
}

/// How alike two waves are, from 1 to -1 for opposites. Zero if either is silent.
pub(crate) fn correlation(a: &[f32], b: &[f32]) -> f32 {
    let (mut both, mut first, mut second) = (0.0, 0.0, 0.0);
    for (a, b) in a.iter().zip(b).map(|(&a, &b)| (f64::from(a), f64::from(b))) {
        (both, first, second) = (both + a * b, first + a * a, second + b * b);
    }
    if both == 0.0 { 0.0 } else { (both / (first * second).sqrt()) as f32 }
}
