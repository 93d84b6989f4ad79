use std::time::Duration;

use tokio::time::Instant;

use crate::{Role, TranscriptionUsage, Usage};

/// What the engine is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// Waiting for a connection. What the user says meanwhile is sent afterwards.
    Connecting,
    /// Waiting for the user, or hearing them.
    Listening,
    /// Waiting for the voice model or the agent.
    Thinking,
    /// Playing the voice.
    Speaking,
}

/// What the engine reports. Captions and transcripts are raw: make them safe before showing them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The state has changed.
    State(State),
    /// Words to show. Each replaces the last one of its role, unless that one was final.
    Caption {
        /// The user or the voice.
        role: Role,
        /// All of the utterance so far. A final one holds about what was heard, and may be empty.
        text: String,
        /// Whether the utterance is over.
        is_final: bool,
    },
    /// The transcript of the user's own speech: the only event from which to decide an approval.
    Heard {
        /// The words.
        text: String,
        /// When they began at the microphone; with semantic detection, a little before that.
        began: Instant,
    },
    /// A response has been billed.
    Usage(Usage),
    /// A response was cut off, by a lost connection or by hanging up, before the service had
    /// reported it. This is about what it was billed for.
    EstimatedUsage(Usage),
    /// A transcription has been billed.
    TranscriptionUsage(TranscriptionUsage),
    /// The time from the user's last sound to the first sound of the reply.
    Latency(Duration),
    /// The connection was lost or could not be made, for this reason, and is being tried again.
    Reconnecting(String),
    /// The connection is back.
    Reconnected,
    /// The connection was lost with words that had no transcript yet. Ask the user for them again.
    WordsLost,
    /// The line's input has ended, and all that was said on it has been [`Heard`](Self::Heard).
    InputEnded,
    /// Something went wrong that the call survives.
    Notice(String),
}
