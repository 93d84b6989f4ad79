use std::borrow::Cow;

use papercup_backend::{BackendError, LastingLimit};

use super::Keys;

const AUTH_PHRASES: &[&str] = &[
    "api key not valid",
    "authentication",
    "incorrect api key",
    "invalid api key",
    "invalid x-api-key",
    "invalid_api_key",
    "no api key",
    "not logged in",
    "unauthenticated",
    "unauthorized",
];

const RATE_LIMIT_PHRASES: &[&str] = &[
    "current quota",
    "quota exceeded for",
    "quota on this model",
    "rate limit",
    "rate_limit",
    "ratelimit",
    "resource_exhausted",
    "too many requests",
    "usage limit",
];

const OVERLOAD_PHRASES: &[&str] = &[
    "bad gateway",
    "gateway timeout",
    "high demand",
    "is at capacity",
    "overloaded",
    "service unavailable",
    "serviceunavailable",
];

/// An agent's program, and what to tell a user for whom it does not work.
#[derive(Debug, Clone)]
pub struct Program {
    pub(super) name: Cow<'static, str>,
    pub(super) install: &'static str,
    pub(super) keys: Keys,
    login: &'static str,
}

impl Program {
    /// `name` is looked for on the `PATH`, unless it is an absolute path. `install` is a command
    /// that installs it. It sees no provider's key.
    pub fn new(name: impl Into<Cow<'static, str>>, install: &'static str) -> Self {
        let login = "check the agent's key or log in again";
        Self { name: name.into(), install, keys: Keys::Only(&[]), login }
    }

    /// Sets the keys that it may see.
    #[must_use]
    pub fn with_keys(mut self, keys: Keys) -> Self {
        self.keys = keys;
        self
    }

    /// Sets what to do about a refused key, as a phrase: "run `codex login`".
    #[must_use]
    pub fn with_login(mut self, fix: &'static str) -> Self {
        self.login = fix;
        self
    }

    /// The error for a failure that the agent reported. Without an HTTP `status`, the text decides.
    pub fn error(&self, status: Option<u16>, text: &str) -> BackendError {
        let message = text.trim().to_owned();
        let status = status.filter(|status| *status != 400).or_else(|| implied_status(text));
        match (status, LastingLimit::find(text)) {
            (Some(402), _) | (_, Some(LastingLimit::NoCredit)) => {
                BackendError::OutOfCredit(message)
            }
            (Some(401 | 403), _) => BackendError::Auth { message, fix: self.login.into() },
            (Some(502..=504 | 529), _) => BackendError::Unavailable(message),
            (Some(429), None) => BackendError::RateLimited { message, retry_after: None },
            _ => BackendError::Failed(format!("{} failed: {message}", self.name)),
        }
    }
}

/// Also asked about a 400, which is what Google answers to a wrong key.
fn implied_status(text: &str) -> Option<u16> {
    let text = text.to_lowercase();
    // Splitting at every mark would find a status in a stack trace's `main.js:401:7`.
    let words = || text.split([' ', '\n', ',', '"', '(', ')', '[', ']', '{', '}', '=']);
    let says = |code: &str, phrases: &[&str]| {
        words().any(|word| word.trim_matches([':', '.']) == code)
            || phrases.iter().any(|phrase| text.contains(phrase))
    };
    let signs = [
        (429, RATE_LIMIT_PHRASES),
        (401, AUTH_PHRASES),
        (503, OVERLOAD_PHRASES),
        (529, &[]),
        (402, &[]),
    ];
    signs.into_iter().find(|(code, phrases)| says(&code.to_string(), phrases)).map(|(code, _)| code)
}
