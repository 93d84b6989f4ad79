#![doc = include_str!("../README.md")]

mod clauses;
mod detector;
mod error;
mod gate;
mod http;
mod job;
mod language;
mod mel;
mod pieces;
mod recording;
mod remote;
mod smart_turn;
mod stage;
mod steady;
mod store;
mod symbols;
mod text;
mod utterance;
mod vector;
mod voices;
mod wav;
mod whisper;

pub use clauses::Clauses;
pub use detector::Earshot;
pub use error::{Result, SpeechError};
pub use gate::{Activity, GateOptions, SpeechGate};
pub use language::ReplyLanguage;
pub use pieces::join_pieces;
pub use recording::transcribe_recording;
pub use remote::{Fallback, RemoteTranscriber, RemoteVoice, SpeechServer};
pub use smart_turn::SmartTurn;
pub use stage::{Draft, Hints, Synthesizer, Transcriber, Transcript, TurnDetector, VoiceDetector};
pub use store::{ModelStore, Progress, Step};
pub use symbols::name_symbols;
pub use voices::{VoiceOptions, Voices};
pub use whisper::{Whisper, WhisperOptions};
