use std::time::Duration;

use serde_json::Value;

/// What the model answers.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Reply {
    pub(super) thinking: Option<String>,
    pub(super) deltas: Vec<String>,
    pub(super) calls: Vec<(String, Value)>,
    pub(super) ending: Ending,
    pub(super) first_token_delay: Duration,
    pub(super) token_delay: Duration,
    pub(super) rejection: Option<Rejection>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) input_tokens: Option<u64>,
    pub(super) uses: Option<usize>,
    next: Option<Box<Reply>>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) enum Ending {
    #[default]
    Complete,
    Truncated,
    Refused,
    Endless,
    Error(String),
    CutShort,
    Stall,
}

/// An HTTP error.
#[derive(Debug, Clone)]
pub(super) struct Rejection {
    pub(super) status: u16,
    pub(super) message: String,
}

impl Rejection {
    pub(super) fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }
}

impl Reply {
    /// The text, a word to a delta.
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::deltas(text.as_ref().split_inclusive(' '))
    }

    /// Text in just these pieces.
    pub fn deltas(deltas: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { deltas: deltas.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// "Word 1. Word 2. " and so on, a delta every 50 ms, until the client hangs up.
    pub fn endless() -> Self {
        Self::default().ending(Ending::Endless).token_delay(Duration::from_millis(50))
    }

    /// A tool call. Once its result is back the model says "Done.", or what [`then`](Self::then) has.
    pub fn tool(name: impl Into<String>, input: Value) -> Self {
        Self::default().and_tool(name, input)
    }

    /// An HTTP error, with a body in the service's format.
    pub fn status(status: u16) -> Self {
        let message = match status {
            401 => "invalid API key (scripted 401)".into(),
            429 => "rate limit exceeded (scripted 429)".into(),
            _ => format!("scripted {status}"),
        };
        Self::error(status, message)
    }

    /// Like [`status`](Self::status), with this message.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self { rejection: Some(Rejection::new(status, message)), ..Self::default() }
    }

    /// A stream that opens and then stays silent.
    pub fn stall() -> Self {
        Self::default().and_stall()
    }

    /// Adds a tool call to the same message, after its text.
    pub fn and_tool(mut self, name: impl Into<String>, input: Value) -> Self {
        self.calls.push((name.into(), input));
        self
    }

    /// What follows once the tool results are back. Chain it for further rounds.
    pub fn then(mut self, reply: Reply) -> Self {
        self.next = Some(Box::new(match self.next.take() {
            Some(next) => next.then(reply),
            None => reply,
        }));
        self
    }

    /// Begins with signed reasoning.
    pub fn thinking(mut self, thought: impl Into<String>) -> Self {
        self.thinking = Some(thought.into());
        self
    }

    /// Waits this long before answering at all.
    pub fn first_token_delay(mut self, delay: Duration) -> Self {
        self.first_token_delay = delay;
        self
    }

    /// Waits this long between deltas.
    pub fn token_delay(mut self, delay: Duration) -> Self {
        self.token_delay = delay;
        self
    }

    /// Reports this many input tokens, of which 20 are still cached.
    pub fn input_tokens(mut self, tokens: u64) -> Self {
        self.input_tokens = Some(tokens);
        self
    }

    /// Adds the `Retry-After` header.
    pub fn retry_after(self, wait: Duration) -> Self {
        self.header("retry-after", wait.as_secs().to_string())
    }

    /// Adds a header to the response.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Uses the rule for only this many requests, after which older rules apply again.
    pub fn times(mut self, uses: usize) -> Self {
        self.uses = Some(uses);
        self
    }

    /// Ends with a server error inside the 200 stream.
    pub fn and_error(self, message: impl Into<String>) -> Self {
        self.ending(Ending::Error(message.into()))
    }

    /// Closes the stream without its last events.
    pub fn cut_short(self) -> Self {
        self.ending(Ending::CutShort)
    }

    /// Falls silent, with the stream left open.
    pub fn and_stall(self) -> Self {
        self.ending(Ending::Stall)
    }

    /// Ends at the limit on output tokens.
    pub fn truncated(self) -> Self {
        self.ending(Ending::Truncated)
    }

    /// Ends as a refusal.
    pub fn refused(self) -> Self {
        self.ending(Ending::Refused)
    }

    fn ending(mut self, ending: Ending) -> Self {
        self.ending = ending;
        self
    }

    /// The reply for when the model has already made `rounds` rounds of tool calls.
    pub(super) fn after(&self, rounds: usize) -> Self {
        match &self.next {
            _ if rounds == 0 || self.calls.is_empty() => self.clone(),
            Some(next) => next.after(rounds - 1),
            None => Self::text("Done."),
        }
    }
}
