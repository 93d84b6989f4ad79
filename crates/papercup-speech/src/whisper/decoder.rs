//! From the encoder's features and the tokens so far to scores for the next token.

use super::attention::{Memory, View};
use super::dense::Dense;
use super::encoder::map_blocks;
use super::math::{LayerNorm, add, gelu};
use super::model::Config;
use super::narrow::Narrow;
use super::vocabulary::Token;
use super::weights::Weights;
use crate::Result;
use crate::job::{Abandoned, Job};

/// The longest sequence, prompt included.
pub(super) const MAX_TOKENS: usize = 448;

pub(super) struct Decoder {
    width: usize,
    embedding: Narrow,
    positions: Vec<f32>,
    layers: Vec<Layer>,
    norm: LayerNorm,
}

impl Decoder {
    pub(super) fn load(weights: &mut Weights<'_>, config: &Config) -> Result<Self> {
        let width = config.d_model;
        let vocabulary = [config.vocab_size, width];
        Ok(Self {
            width,
            embedding: Narrow::load(weights, "decoder", &["embed_tokens"], vocabulary)?,
            positions: weights.floats("decoder.embed_positions.weight", MAX_TOKENS * width)?,
            layers: (0..config.decoder_layers)
                .map(|index| Layer::load(weights, &format!("decoder.layers.{index}"), width))
                .collect::<Result<_>>()?,
            norm: LayerNorm::load(weights, "decoder.layer_norm", width)?,
        })
    }

    pub(super) fn memories(&self) -> Vec<Memory> {
        vec![Memory::new(self.width); self.layers.len()]
    }

    /// Takes the `features` of these `slots` into the memories of the sound.
    pub(super) fn listen(
        &self,
        job: &Job,
        features: &[f32],
        slots: &[usize],
        sound: &mut [Memory],
    ) -> Result<()> {
        for (layer, memory) in self.layers.iter().zip(sound) {
            let project = |block: &[f32]| layer.sound_key_value.apply(block);
            job.step(|| memory.write(slots, &map_blocks(features, self.width, project)))?;
        }
        Ok(())
    }

    /// Begins a sequence about `sound`, whose attention scores get `bias`.
    pub(super) fn start<'a>(
        &'a self,
        job: &'a Job,
        sound: &'a [Memory],
        bias: &'a [f32],
    ) -> Sequence<'a> {
        Sequence { decoder: self, job, sound, bias, text: self.memories(), len: 0 }
    }
}

/// Tokens that have been fed to the decoder.
pub(super) struct Sequence<'a> {
    decoder: &'a Decoder,
    job: &'a Job,
    sound: &'a [Memory],
    bias: &'a [f32],
    text: Vec<Memory>,
    len: usize,
}

impl Sequence<'_> {
    /// Appends `tokens` in one pass. `read` gets the vocabulary's logits after each of the tokens
    /// whose index is in `scored`, and the length of one such row.
    pub(super) fn feed<T: Send>(
        &mut self,
        tokens: &[Token],
        scored: &[usize],
        read: impl FnOnce(&mut [f32], usize) -> T + Send,
    ) -> Result<T> {
        let (decoder, job) = (self.decoder, self.job);
        let width = decoder.width;
        let embedded = tokens.iter().flat_map(|&token| decoder.embedding.row(token));
        let mut rows: Vec<f32> = embedded.collect();
        add(&mut rows, &decoder.positions[self.len * width..]);
        let slots: Vec<usize> = (self.len..self.len + tokens.len()).collect();
        self.len += tokens.len();
        Ok(job.step(|| {
            for ((layer, text), sound) in decoder.layers.iter().zip(&mut self.text).zip(self.sound)
            {
                job.check()?;
                layer.apply(&mut rows, &slots, text, sound, self.bias);
            }
            let rows = scored.iter().map(|index| &rows[index * width..][..width]);
            let rows = rows.collect::<Vec<_>>().concat();
            let mut logits = decoder.embedding.apply(&decoder.norm.apply(&rows));
            let row_len = logits.len() / scored.len();
            Ok::<_, Abandoned>(read(&mut logits, row_len))
        })??)
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Forgets all but the first `len` tokens.
    pub(super) fn truncate(&mut self, len: usize) {
        self.len = len;
    }
}

struct Layer {
    width: usize,
    text_norm: LayerNorm,
    query_key_value: Narrow,
    text_out: Narrow,
    sound_norm: LayerNorm,
    sound_query: Narrow,
    sound_key_value: Dense,
    sound_out: Narrow,
    feed_norm: LayerNorm,
    expand: Narrow,
    contract: Narrow,
}

impl Layer {
    fn load(weights: &mut Weights<'_>, name: &str, width: usize) -> Result<Self> {
        let (text, sound) = (format!("{name}.self_attn"), format!("{name}.encoder_attn"));
        let square = [width, width];
        Ok(Self {
            width,
            text_norm: LayerNorm::load(weights, &format!("{text}_layer_norm"), width)?,
            query_key_value: Narrow::load(weights, &text, &["q_proj", "k_proj", "v_proj"], square)?,
            text_out: Narrow::load(weights, &text, &["out_proj"], square)?,
            sound_norm: LayerNorm::load(weights, &format!("{sound}_layer_norm"), width)?,
            sound_query: Narrow::load(weights, &sound, &["q_proj"], square)?,
            sound_key_value: Dense::load(weights, &sound, &["k_proj", "v_proj"], square)?,
            sound_out: Narrow::load(weights, &sound, &["out_proj"], square)?,
            feed_norm: LayerNorm::load(weights, &format!("{name}.final_layer_norm"), width)?,
            expand: Narrow::load(weights, name, &["fc1"], [4 * width, width])?,
            contract: Narrow::load(weights, name, &["fc2"], [width, 4 * width])?,
        })
    }

    fn apply(
        &self,
        rows: &mut [f32],
        slots: &[usize],
        text: &mut Memory,
        sound: &Memory,
        bias: &[f32],
    ) {
        let width = self.width;
        let projected = self.query_key_value.apply(&self.text_norm.apply(rows));
        text.write(slots, &projected);
        add(
            rows,
            &self.text_out.apply(&text.attend(&projected, 3 * width, View::Causal(slots[0]))),
        );

        let queries = self.sound_query.apply(&self.sound_norm.apply(rows));
        add(rows, &self.sound_out.apply(&sound.attend(&queries, width, View::Biased(bias))));

        let hidden = gelu(self.expand.apply(&self.feed_norm.apply(rows)));
        add(rows, &self.contract.apply(&hidden));
    }
}
