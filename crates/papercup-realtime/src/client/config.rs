use std::{str::FromStr, time::Duration};

use serde_json::{Value, json};
use strum::{Display, VariantArray};

use crate::{Error, RATE};

/// What the server's silence detector keeps from before the first sound.
const PREFIX_PADDING: Duration = Duration::from_millis(300);

/// The settings of a session. The default models have no announced shutdown.
#[derive(Clone, Debug, PartialEq)]
pub struct SessionConfig {
    /// The voice model.
    pub model: String,
    /// Its voice.
    pub voice: Voice,
    /// What it is told. The engine puts these after its own.
    pub instructions: String,
    /// The model that writes down what the user says.
    pub transcription_model: String,
    /// The languages that the user may speak, as ISO 639-1 codes. Empty means any.
    pub languages: Vec<String>,
    /// How the server finds the end of the user's turn.
    pub turn_detection: TurnDetection,
    /// The functions that the model may call. The engine replaces these with its own.
    pub tools: Vec<Tool>,
}

impl Default for SessionConfig {
    fn default() -> Self {
        Self {
            model: "gpt-realtime-2.1".into(),
            voice: Voice::default(),
            instructions: String::new(),
            // The other current one, gpt-live-transcribe, is documented to turn detection off.
            transcription_model: "gpt-transcribe".into(),
            languages: Vec::new(),
            turn_detection: TurnDetection::default(),
            tools: Vec::new(),
        }
    }
}

impl SessionConfig {
    pub(super) fn to_json(&self) -> Value {
        let format = json!({"type": "audio/pcm", "rate": RATE.hz()});
        let mut transcription = json!({"model": self.transcription_model});
        if !self.languages.is_empty() {
            transcription["languages"] = json!(self.languages);
        }
        json!({
            "type": "realtime",
            "instructions": self.instructions,
            "output_modalities": ["audio"],
            "audio": {
                "input": {
                    "format": format,
                    "noise_reduction": {"type": "near_field"},
                    "transcription": transcription,
                    "turn_detection": self.turn_detection.to_json(),
                },
                "output": {"format": format, "voice": self.voice.to_string()},
            },
            "tools": self.tools.iter().map(Tool::to_json).collect::<Vec<_>>(),
            "tool_choice": "auto",
        })
    }
}

/// A function that the model may call.
#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    /// Its name.
    pub name: String,
    /// When to call it.
    pub description: String,
    /// A JSON Schema of its arguments.
    pub parameters: Value,
}

impl Tool {
    fn to_json(&self) -> Value {
        let Self { name, description, parameters } = self;
        json!({"type": "function", "name": name, "description": description, "parameters": parameters})
    }
}

/// How the server finds the end of the user's turn. The default is semantic, at medium eagerness.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TurnDetection {
    /// After this much silence (`server_vad`).
    Silence(Duration),
    /// When the words sound finished (`semantic_vad`).
    Semantic(Eagerness),
}

impl Default for TurnDetection {
    fn default() -> Self {
        Self::Semantic(Eagerness::Medium)
    }
}

impl TurnDetection {
    fn to_json(self) -> Value {
        let mut json = match self {
            Self::Silence(silence) => json!({
                "type": "server_vad",
                "prefix_padding_ms": PREFIX_PADDING.as_millis(),
                "silence_duration_ms": silence.as_millis(),
            }),
            Self::Semantic(eagerness) => {
                json!({"type": "semantic_vad", "eagerness": eagerness.to_string()})
            }
        };
        json["create_response"] = true.into();
        json["interrupt_response"] = true.into();
        json
    }

    /// How much of what the server reports as the start of speech is known to be padding.
    pub(crate) fn padding(self) -> Duration {
        match self {
            Self::Silence(_) => PREFIX_PADDING,
            Self::Semantic(_) => Duration::ZERO,
        }
    }
}

/// How long semantic detection waits for a user who sounds unfinished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Eagerness {
    /// Up to 8 s.
    Low,
    /// Up to 4 s.
    Medium,
    /// Up to 2 s.
    High,
}

/// A voice of the service. It prints and parses as its lower-case name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "they are only names")]
pub enum Voice {
    #[default]
    Marin,
    Cedar,
    Alloy,
    Ash,
    Ballad,
    Coral,
    Echo,
    Sage,
    Shimmer,
    Verse,
}

impl Voice {
    /// Every voice, starting with the two that OpenAI recommends.
    pub const ALL: &[Self] = Self::VARIANTS;

    pub(crate) fn names() -> String {
        Self::ALL.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")
    }
}

impl FromStr for Voice {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|voice| voice.to_string().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| Error::UnknownVoice(name.into()))
    }
}
