#![doc = include_str!("../README.md")]

mod clauses;
mod detector;
mod error;
mod gate;
mod job;
mod mel;
mod pieces;
mod recording;
mod smart_turn;
mod stage;
mod steady;
mod store;
mod symbols;
mod text;
mod vector;
mod voices;
mod whisper;

pub use clauses::Clauses;
pub use detector::Earshot;
pub use error::{Result, SpeechError};
pub use gate::{Activity, GateOptions, SpeechGate};
pub use recording::transcribe_recording;
pub use smart_turn::SmartTurn;
pub use stage::{Draft, Hints, Synthesizer, Transcriber, Transcript, TurnDetector, VoiceDetector};
pub use store::{ModelStore, Progress, Step};
pub use symbols::name_symbols;
pub use voices::{Piper, PiperOptions};
pub use whisper::{Whisper, WhisperOptions};
