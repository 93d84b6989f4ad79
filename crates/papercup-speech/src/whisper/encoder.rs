//! From samples to the features that the decoder attends to.

use rayon::prelude::*;

use rten_tensor::prelude::*;

use super::attention::{Memory, View};
use super::dense::{Dense, multiply, strided};
use super::math::{LayerNorm, add, gelu};
use super::model::Config;
use super::weights::Weights;
use super::window::{POSITIONS, Window};
use crate::Result;
use crate::job::Job;
use crate::mel::Mel;

/// The most rows that go through a chain of layers together: few enough to stay in cache.
const BLOCK: usize = 60;
/// The x86 kernels compute this many rows at a time, or a multiple.
const TILE: usize = 6;

pub(super) struct Encoder {
    width: usize,
    mel: Mel,
    convolutions: [Convolution; 2],
    positions: Vec<f32>,
    layers: Vec<Layer>,
    norm: LayerNorm,
}

impl Encoder {
    pub(super) fn load(weights: &mut Weights<'_>, config: &Config) -> Result<Self> {
        let width = config.d_model;
        Ok(Self {
            width,
            mel: Mel::new(config.num_mel_bins),
            convolutions: [
                Convolution::load(weights, "encoder.conv1", [width, config.num_mel_bins], 1)?,
                Convolution::load(weights, "encoder.conv2", [width, width], 2)?,
            ],
            positions: weights.floats("encoder.embed_positions.weight", POSITIONS * width)?,
            layers: (0..config.encoder_layers)
                .map(|index| Layer::load(weights, &format!("encoder.layers.{index}"), width))
                .collect::<Result<_>>()?,
            norm: LayerNorm::load(weights, "encoder.layer_norm", width)?,
        })
    }

    pub(super) fn memories(&self) -> Vec<Memory> {
        vec![Memory::new(self.width); self.layers.len()]
    }

    /// A row of features for each fresh slot of `window`. `memories` have the other slots.
    pub(super) fn encode(
        &self,
        job: &Job,
        samples: &[f32],
        window: &Window,
        memories: &mut [Memory],
    ) -> Result<Vec<f32>> {
        let width = self.width;
        // The convolutions reach back less than two positions.
        let first = window.span.start.saturating_sub(2);
        let mut sound =
            job.step(|| self.mel.spectrogram(samples, 2 * first..2 * window.span.end))?;
        for convolution in &self.convolutions {
            sound = job.step(|| convolution.apply(&sound))?;
        }
        // Silence is the same everywhere, but for the last row, which sees the zero padding.
        let is_full = window.span.end == POSITIONS;
        let last = window.span.end - if is_full { 1 } else { 2 };
        let mut rows = Vec::with_capacity(window.fresh.len() * width);
        for position in window.fresh.iter().map(|&slot| window.position(slot)) {
            let start = rows.len();
            rows.extend(&sound[(position.min(last) - first) * width..][..width]);
            add(&mut rows[start..], &self.positions[position * width..]);
        }
        for (layer, memory) in self.layers.iter().zip(memories) {
            layer.apply(job, &mut rows, window, memory)?;
        }
        Ok(self.norm.apply(&rows))
    }
}

/// A convolution over three frames, then GELU.
struct Convolution {
    inputs: usize,
    stride: usize,
    /// Indexed by frame, input and output.
    kernel: Vec<f32>,
    bias: Vec<f32>,
}

impl Convolution {
    fn load(
        weights: &mut Weights<'_>,
        name: &str,
        shape: [usize; 2],
        stride: usize,
    ) -> Result<Self> {
        let [outputs, inputs] = shape;
        let kernel = weights.floats(&format!("{name}.weight"), outputs * inputs * 3)?;
        let kernel = rten_tensor::NdTensor::from_data([outputs, inputs, 3], kernel);
        Ok(Self {
            inputs,
            stride,
            kernel: kernel.transposed().to_vec(),
            bias: weights.floats(&format!("{name}.bias"), outputs)?,
        })
    }

    fn apply(&self, frames: &[f32]) -> Vec<f32> {
        let (inputs, outputs) = (self.inputs, self.bias.len());
        let edge = vec![0.0; inputs];
        let padded = [&edge, frames, &edge].concat();
        // Neighbouring frames are adjacent in memory, so each patch is a row of an overlapping view.
        let step = self.stride * inputs;
        let patches = strided(&padded, [frames.len() / step, 3 * inputs], step);
        let kernel = strided(&self.kernel, [3 * inputs, outputs], outputs);
        gelu(multiply(patches, kernel, 1.0, Some(&self.bias)))
    }
}

struct Layer {
    width: usize,
    attention_norm: LayerNorm,
    query_key_value: Dense,
    attention_out: Dense,
    feed_norm: LayerNorm,
    expand: Dense,
    contract: Dense,
}

impl Layer {
    fn load(weights: &mut Weights<'_>, name: &str, width: usize) -> Result<Self> {
        let attention = format!("{name}.self_attn");
        let square = [width, width];
        let projections = ["q_proj", "k_proj", "v_proj"];
        Ok(Self {
            width,
            attention_norm: LayerNorm::load(weights, &format!("{attention}_layer_norm"), width)?,
            query_key_value: Dense::load(weights, &attention, &projections, square)?,
            attention_out: Dense::load(weights, &attention, &["out_proj"], square)?,
            feed_norm: LayerNorm::load(weights, &format!("{name}.final_layer_norm"), width)?,
            expand: Dense::load(weights, name, &["fc1"], [4 * width, width])?,
            contract: Dense::load(weights, name, &["fc2"], [width, 4 * width])?,
        })
    }

    fn apply(
        &self,
        job: &Job,
        rows: &mut [f32],
        window: &Window,
        memory: &mut Memory,
    ) -> Result<()> {
        let width = self.width;
        let attended = job.step(|| {
            let projected = map_blocks(rows, width, |block| {
                self.query_key_value.apply(&self.attention_norm.apply(block))
            });
            memory.write(&window.fresh, &projected);
            memory.attend(&projected, 3 * width, View::Biased(&window.bias))
        })?;
        job.step(|| {
            let len = block_len(rows, width);
            rows.par_chunks_mut(len).zip(attended.par_chunks(len)).for_each(|(block, attended)| {
                add(block, &self.attention_out.apply(attended));
                let hidden = gelu(self.expand.apply(&self.feed_norm.apply(block)));
                add(block, &self.contract.apply(&hidden));
            });
        })?;
        Ok(())
    }
}

/// Applies `layers` to blocks of rows in parallel.
pub(super) fn map_blocks(
    rows: &[f32],
    width: usize,
    layers: impl Fn(&[f32]) -> Vec<f32> + Sync + Send,
) -> Vec<f32> {
    let blocks: Vec<Vec<f32>> = rows.par_chunks(block_len(rows, width)).map(layers).collect();
    blocks.concat()
}

/// The values in a block, such that every thread gets as many blocks. The kernel shares out the
/// columns of a block too, so there need be none shorter than half the longest.
fn block_len(rows: &[f32], width: usize) -> usize {
    let count = rows.len() / width;
    let blocks = count.div_ceil(BLOCK).next_multiple_of(rayon::current_num_threads());
    count.div_ceil(blocks).max(BLOCK / 2).next_multiple_of(TILE) * width
}
