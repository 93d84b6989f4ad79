//! What hosted speech costs.

use std::time::Duration;

use serde::Deserialize;

use super::snapshot::{SNAPSHOT, find};

/// These follow from OpenAI's prices for a token and its own estimates for a minute.
const TOKENS_PER_MINUTE_HEARD: f64 = 1000.0;
const TOKENS_PER_MINUTE_SPOKEN: f64 = 1250.0;
/// About 150 words.
const CHARACTERS_PER_MINUTE: f64 = 900.0;
/// Groq bills a shorter request as this long.
const GROQ_MINIMUM: Duration = Duration::from_secs(10);

/// The list price of a model that hears or speaks, in US dollars. What it does not bill is zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SpeechPrice {
    /// For a million tokens of text that is not cached.
    pub text_input: f64,
    /// For a million tokens of cached text.
    pub text_cache_read: f64,
    /// For a million tokens of output: text, or sound if the model gives nothing else.
    pub text_output: f64,
    /// For a million tokens of sound that is not cached.
    pub audio_input: f64,
    /// For a million tokens of cached sound.
    pub audio_cache_read: f64,
    /// For a million tokens of spoken output.
    pub audio_output: f64,
    /// For an hour of sound heard.
    pub audio_hour: f64,
    /// For a million characters spoken.
    pub million_characters: f64,
    #[serde(skip)]
    shortest_billed: Duration,
}

impl SpeechPrice {
    /// The price of `model`, if OpenAI or Groq lists it.
    pub fn listed(model: &str) -> Option<Self> {
        let listing = find(SNAPSHOT.speech.iter(), model)?;
        let shortest_billed =
            if listing.provider == "groq" { GROQ_MINIMUM } else { Duration::ZERO };
        Some(Self { shortest_billed, ..listing.price })
    }

    /// About what it costs to transcribe this much sound.
    pub fn of_hearing(&self, sound: Duration) -> f64 {
        let minutes = sound.max(self.shortest_billed).as_secs_f64() / 60.0;
        minutes * (self.audio_hour / 60.0 + TOKENS_PER_MINUTE_HEARD * self.audio_input / 1e6)
    }

    /// About what it costs to speak `text`.
    pub fn of_speaking(&self, text: &str) -> f64 {
        let characters = text.chars().count() as f64;
        let tokens = characters / CHARACTERS_PER_MINUTE * TOKENS_PER_MINUTE_SPOKEN;
        (characters * self.million_characters + tokens * self.text_output) / 1e6
    }
}
