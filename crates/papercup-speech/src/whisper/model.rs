//! The whole network, and greedy decoding with it.

use std::iter::once;
use std::ops::Range;

use rten_simd::SimdOp;
use rten_vecmath::LogSoftmax;
use serde::Deserialize;

use super::attention::Memory;
use super::checkpoint::{CONFIG, TOKENIZER};
use super::decoder::{Decoder, MAX_TOKENS};
use super::encoder::Encoder;
use super::hypothesis::Hypothesis;
use super::language::{Detection, Rival};
use super::math::HEAD;
use super::search::{choices, generate};
use super::vocabulary::{Token, Vocabulary};
use super::weights::Weights;
use super::window::Window;
use crate::Result;
use crate::job::Job;

/// A clear sentence in its own language has a mean log probability well above this.
const GARBLED: f32 = -0.5;
/// And Whisper is at least this sure of its language.
const CLEAR: f32 = 0.8;

/// The parts of `config.json` that differ between sizes.
#[derive(Deserialize)]
pub(super) struct Config {
    pub(super) d_model: usize,
    pub(super) num_mel_bins: usize,
    pub(super) encoder_layers: usize,
    pub(super) decoder_layers: usize,
    pub(super) vocab_size: usize,
    encoder_attention_heads: usize,
}

impl Config {
    fn is_whisper(&self) -> bool {
        (1..=20).contains(&self.encoder_attention_heads)
            && self.d_model == self.encoder_attention_heads * HEAD
            && (1..=128).contains(&self.num_mel_bins)
            && (1..=100_000).contains(&self.vocab_size)
    }
}

pub(super) struct Model {
    pub(super) vocabulary: Vocabulary,
    encoder: Encoder,
    decoder: Decoder,
}

impl Model {
    pub(super) fn load(weights: &mut Weights<'_>) -> Result<Self> {
        let config: Config = weights.json(CONFIG)?;
        if !config.is_whisper() {
            return Err(weights.invalid(CONFIG, "its sizes are not those of a Whisper model"));
        }
        Ok(Self {
            vocabulary: Vocabulary::new(weights.json(TOKENIZER)?, config.vocab_size)
                .ok_or_else(|| weights.invalid(TOKENIZER, "it lacks Whisper's special tokens"))?,
            encoder: Encoder::load(weights, &config)?,
            decoder: Decoder::load(weights, &config)?,
        })
    }

    /// Encodes up to 30 s, which begin with the sound that `heard` has had so far, if any.
    pub(super) fn listen(
        &self,
        job: &Job,
        samples: &[f32],
        is_draft: bool,
        heard: &mut Heard,
    ) -> Result<()> {
        if heard.encoder.is_empty() {
            (heard.encoder, heard.decoder) = (self.encoder.memories(), self.decoder.memories());
        }
        let window = heard.window.grown_to(samples.len(), is_draft);
        let features = self.encoder.encode(job, samples, &window, &mut heard.encoder)?;
        self.decoder.listen(job, &features, &window.fresh, &mut heard.decoder)?;
        // Only now, so that an abandoned pass is made up for by the next.
        (heard.bias, heard.window) = (window.bias.clone(), window);
        // Nobody says 30 tokens a second, even in scripts that take several for a letter.
        heard.most_tokens = 16 + samples.len() * 30 / 16_000;
        Ok(())
    }

    /// Decodes what was heard after `prompt`, in the language that `choose` picks given the log
    /// probability of every token in its place. `earlier` is a guess at the result.
    pub(super) fn decode(
        &self,
        job: &Job,
        heard: &Heard,
        prompt: &[Token],
        earlier: &Hypothesis,
        choose: impl Fn(&[f32]) -> Detection + Sync,
    ) -> Result<Hypothesis> {
        let (vocabulary, end) = (&self.vocabulary, self.vocabulary.end);
        let mut sequence = self.decoder.start(job, &heard.decoder, &heard.bias);
        let opening = [prompt, &vocabulary.opening(earlier.language)].concat();
        let limit = heard.most_tokens.min(MAX_TOKENS - opening.len());
        let mut draft = &earlier.tokens[..earlier.tokens.len().min(limit)];

        // One pass detects the language and checks the draft, on a guess of the first.
        let fed = [&opening, draft].concat();
        let scored: Vec<usize> = once(prompt.len()).chain(opening.len() - 1..fed.len()).collect();
        let (mut hypothesis, mut checked) = sequence.feed(&fed, &scored, |logits, row_len| {
            let (first, rest) = logits.split_at_mut(row_len);
            let first = LogSoftmax::new_mut(first).dispatch();
            let Detection { language, rival, clarity } = choose(first);
            let hypothesis = Hypothesis {
                language,
                rival,
                language_probability: clarity,
                no_speech_probability: first[vocabulary.no_speech].exp(),
                ..Hypothesis::default()
            };
            (hypothesis, choices(rest, row_len, end))
        })?;
        if hypothesis.language != earlier.language {
            sequence.truncate(prompt.len() + 1);
            let fed = &vocabulary.opening(hypothesis.language)[1..];
            let read = |logits: &mut [f32], row_len| choices(logits, row_len, end);
            (checked, draft) = (sequence.feed(fed, &[fed.len() - 1], read)?, &[]);
        }
        (hypothesis.tokens, hypothesis.scores) =
            generate(&mut sequence, checked, draft, end, limit)?;
        Ok(hypothesis)
    }

    /// Decodes in the rival language if the words of `first` show that its own was wrong. Accented
    /// speech comes out garbled in another language, and foreign speech as a tag such as "[Spanish]".
    pub(super) fn reconsider(
        &self,
        job: &Job,
        heard: &Heard,
        first: Hypothesis,
    ) -> Result<Hypothesis> {
        let clarity = first.language_probability;
        let decode_in = |language| {
            let guess = Hypothesis { language, ..Hypothesis::default() };
            self.decode(job, heard, &[], &guess, Detection::settled(language, clarity))
        };
        let is_wordless = |it: &Hypothesis| it.transcript(&self.vocabulary).text.is_empty();
        match first.rival {
            Some(Rival::Familiar(language)) if first.mean_score() < GARBLED => {
                let second = decode_in(language)?;
                let is_better = clarity < CLEAR || second.mean_score() > first.mean_score();
                Ok(if is_better && !is_wordless(&second) { second } else { first })
            }
            Some(Rival::Overruled(language)) if is_wordless(&first) => decode_in(language),
            _ => Ok(first),
        }
    }

    /// The log probability of every token in the language's place, judged by these `samples` alone.
    pub(super) fn opening_scores(
        &self,
        job: &Job,
        heard: &Heard,
        samples: Range<usize>,
    ) -> Result<Vec<f32>> {
        let bias = heard.window.bias_within(samples);
        let mut sequence = self.decoder.start(job, &heard.decoder, &bias);
        let read = |logits: &mut [f32], _| LogSoftmax::new_mut(logits).dispatch().to_vec();
        sequence.feed(&[self.vocabulary.start], &[0], read)
    }
}

/// The network's memory of an utterance.
#[derive(Default)]
pub(super) struct Heard {
    window: Window,
    /// What the decoder adds to its attention scores for each slot of the window.
    bias: Vec<f32>,
    most_tokens: usize,
    encoder: Vec<Memory>,
    decoder: Vec<Memory>,
}

impl Heard {
    /// From now on, only these `samples` are decoded, and in at most `most_tokens`.
    pub(super) fn focus(&mut self, samples: Range<usize>, most_tokens: usize) {
        (self.bias, self.most_tokens) = (self.window.bias_within(samples), most_tokens);
    }
}
