use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Approval, NativeId, Result, ToolCall, ToolResult, patience::in_words};

/// One step of a turn.
#[derive(Debug)]
#[non_exhaustive]
pub enum TurnEvent {
    /// More of the reply, as Markdown. Joined as they are, the pieces are the whole reply.
    Text(String),
    /// The agent began to use a tool.
    ToolStart(ToolCall),
    /// A tool finished.
    ToolResult(ToolResult),
    /// The agent waits for leave to act.
    Approval(Approval),
    /// Tokens used since the last such event. Sent after each model call, so that a budget can stop the turn.
    Usage(Usage),
    /// The conversation got its native id. Sent at once, so that a crash cannot lose it.
    NativeId(NativeId),
    /// Something that the user should know and that is no part of the reply.
    Notice(Notice),
    /// Always the last event.
    End(Result<StopReason>),
}

/// Why a turn that did not fail is over.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// The agent has said what it had to say.
    Finished,
    /// The caller cancelled it.
    Cancelled,
    /// The reply was cut at a limit on tokens or tool rounds.
    Truncated,
    /// The model declined to answer.
    Refused,
    /// The prompt joined a turn that was already running, and is answered there.
    Joined,
}

impl StopReason {
    /// Why the reply is not a whole answer, in words for the user. `None` if it is one.
    pub fn shortfall(self) -> Option<&'static str> {
        match self {
            Self::Finished | Self::Joined => None,
            Self::Cancelled => Some("the turn was cancelled"),
            Self::Refused => Some("the model declined to answer"),
            Self::Truncated => Some("the reply was cut off at one of the agent's limits"),
        }
    }
}

/// A sentence for the user, such as that an option had no effect.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Notice {
    text: String,
    #[serde(skip)]
    kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Lasting,
    Transient,
    Waiting { delay: Option<Duration> },
}

/// Follows the cause in the notice of a [`Wait`].
const TRYING_AGAIN: &str = "; trying again";

/// A pause in a turn, for a service that is rate limited or overloaded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wait<'a> {
    /// What the service said.
    pub cause: &'a str,
    /// How long it is until the next try, if that is known.
    pub delay: Option<Duration>,
}

impl Notice {
    /// Wraps the sentence.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: Kind::Lasting }
    }

    /// One that concerns only its own turn, such as that a request is tried again. If the turn is
    /// discarded, it is dropped, whereas others come with the next turn.
    pub fn transient(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: Kind::Transient }
    }

    pub(crate) fn waiting(cause: String, delay: Option<Duration>) -> Self {
        let when = delay.map(|delay| format!(" in {}", in_words(delay))).unwrap_or_default();
        Self { text: format!("{cause}{TRYING_AGAIN}{when}"), kind: Kind::Waiting { delay } }
    }

    /// The pause that it announces, if it announces one.
    pub fn wait(&self) -> Option<Wait<'_>> {
        let Kind::Waiting { delay } = self.kind else { return None };
        let cause = self.text.rsplit_once(TRYING_AGAIN).map_or(&*self.text, |(cause, _)| cause);
        Some(Wait { cause, delay })
    }

    /// Whether it concerns only its own turn.
    pub fn is_transient(&self) -> bool {
        self.kind != Kind::Lasting
    }

    /// The sentence, to be changed in place.
    pub fn text_mut(&mut self) -> &mut String {
        &mut self.text
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Tokens used. The four counts do not overlap.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// The model that used them, if known.
    pub model: Option<String>,
    /// Input that was neither read from the cache nor written to it.
    pub input_tokens: u64,
    /// Input read from the cache.
    pub cache_read_tokens: u64,
    /// Input written to the cache.
    pub cache_write_tokens: u64,
    /// Output, reasoning included.
    pub output_tokens: u64,
    /// What they cost.
    pub cost: Cost,
}

impl Usage {
    /// All the input, cached or not.
    pub fn prompt_tokens(&self) -> u64 {
        let cached = self.cache_read_tokens.saturating_add(self.cache_write_tokens);
        self.input_tokens.saturating_add(cached)
    }

    /// All the input and the output.
    pub fn total_tokens(&self) -> u64 {
        self.prompt_tokens().saturating_add(self.output_tokens)
    }
}

/// What some tokens cost, as far as the backend knows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cost {
    /// The backend was not told.
    #[default]
    Unknown,
    /// Billed, in US dollars.
    Usd(f64),
    /// Covered by a subscription.
    Subscription,
    /// The backend was not told even the tokens, as when a request is cancelled, and has estimated them.
    Estimated,
}
