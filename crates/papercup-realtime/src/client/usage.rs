use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

/// Tokens by kind, since text and audio have different prices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tokens {
    /// Text tokens.
    pub text: u64,
    /// Audio tokens.
    pub audio: u64,
}

/// What one response is billed for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Value")]
#[non_exhaustive]
pub struct Usage {
    /// All input, including `cached`.
    pub input: Tokens,
    /// The part of the input that was read from the cache.
    pub cached: Tokens,
    /// All output.
    pub output: Tokens,
}

impl Usage {
    /// About what the response after this one has used, with this much sound and text so far.
    pub(crate) fn estimate_next(&self, sound: Duration, text_bytes: usize) -> Self {
        // OpenAI counts a token for each 50 ms that the voice speaks.
        let output = Tokens { text: text_bytes as u64 / 4, audio: sound.as_millis() as u64 / 50 };
        let input = Tokens {
            text: self.input.text.saturating_add(self.output.text),
            audio: self.input.audio.saturating_add(self.output.audio),
        };
        Self { input, cached: self.input, output }
    }
}

// Every field is optional and may be null. Whatever part of a total is not audio counts as text.
impl From<Value> for Usage {
    fn from(usage: Value) -> Self {
        let split = |total: &Value, details: &Value| {
            let audio = details["audio_tokens"].as_u64().unwrap_or(0);
            Tokens { text: total.as_u64().unwrap_or(0).saturating_sub(audio), audio }
        };
        let input = &usage["input_token_details"];
        Self {
            input: split(&usage["input_tokens"], input),
            cached: split(&input["cached_tokens"], &input["cached_tokens_details"]),
            output: split(&usage["output_tokens"], &usage["output_token_details"]),
        }
    }
}

/// What writing down one turn of the user is billed for, at the transcription model's prices.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum TranscriptionUsage {
    /// Billed by the token.
    Tokens {
        /// Tokens in.
        input_tokens: u64,
        /// Tokens out.
        output_tokens: u64,
    },
    /// Billed by time.
    Duration {
        /// The length of the sound.
        seconds: f64,
    },
    /// Billed in some other way.
    #[serde(other)]
    Unknown,
}
