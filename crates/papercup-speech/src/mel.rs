//! Whisper's input: a log-mel spectrogram, 100 frames a second.

use std::f32::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use realfft::{RealFftPlanner, RealToComplex};

const FFT: usize = 400;
pub(crate) const HOP: usize = 160;
const BIN_HZ: f32 = 16_000.0 / FFT as f32;
/// Whatever has this many times less power than the loudest band is raised to that level.
const DYNAMIC_RANGE: f32 = 1e8;

pub(crate) struct Mel {
    fft: Arc<dyn RealToComplex<f32>>,
    hann: Vec<f32>,
    /// Per band, the bins that it covers and their weights.
    filters: Vec<Vec<(usize, f32)>>,
}

impl Mel {
    pub(crate) fn new(bands: usize) -> Self {
        // Slaney's scale: linear up to 1 kHz, which is 15 mel, and logarithmic above.
        let log_step = 6.4_f32.ln() / 27.0;
        let top = 15.0 + 8.0_f32.ln() / log_step;
        let edge = |index: usize| match top * index as f32 / (bands + 1) as f32 {
            mel @ ..15.0 => mel * 1000.0 / 15.0,
            mel => 1000.0 * ((mel - 15.0) * log_step).exp(),
        };
        let triangle = |band| {
            let [low, peak, high] = [band, band + 1, band + 2].map(edge);
            let weight = |bin| {
                let hz = bin as f32 * BIN_HZ;
                let height = ((hz - low) / (peak - low)).min((high - hz) / (high - peak));
                (height > 0.0).then_some((bin, height * 2.0 / (high - low)))
            };
            (0..=FFT / 2).filter_map(weight).collect()
        };
        Self {
            fft: RealFftPlanner::new().plan_fft_forward(FFT),
            hann: (0..FFT).map(|i| 0.5 - 0.5 * (TAU * i as f32 / FFT as f32).cos()).collect(),
            filters: (0..bands).map(triangle).collect(),
        }
    }

    /// A row of bands for each of `frames`. Silence follows the samples.
    pub(crate) fn spectrogram(&self, samples: &[f32], frames: Range<usize>) -> Vec<f32> {
        let bands = self.filters.len();
        // The earlier frames count for the loudest band.
        let mut rows = vec![0.0; frames.end * bands];
        let buffers = || (self.fft.make_input_vec(), self.fft.make_output_vec());
        let numbered = rows.par_chunks_mut(bands).enumerate();
        numbered.for_each_init(buffers, |(input, spectrum), (frame, row)| {
            for (i, (input, hann)) in input.iter_mut().zip(&self.hann).enumerate() {
                // Frames are centred, and the signal is mirrored before its start.
                let at = (frame * HOP + i).abs_diff(FFT / 2);
                *input = samples.get(at).map_or(0.0, |sample| sample * hann);
            }
            self.fft.process(input, spectrum).expect("the plan made these buffers");
            for (power, filter) in row.iter_mut().zip(&self.filters) {
                *power =
                    filter.iter().map(|&(bin, weight)| spectrum[bin].norm_sqr() * weight).sum();
            }
        });
        let floor = (rows.iter().copied().fold(0.0, f32::max) / DYNAMIC_RANGE).max(1e-10);
        let level = |power: &f32| (power.max(floor).log10() + 4.0) / 4.0;
        rows[frames.start * bands..].iter().map(level).collect()
    }
}
