//! What went wrong with a request, in terms that hold for every provider.

use std::{
    error::Error,
    fmt::Display,
    time::{Duration, SystemTime},
};

use papercup_backend::LastingLimit;
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

use crate::wire::list;

/// How the services say that a request does not fit the model's context.
const OVERFLOW_PHRASES: &[&str] = &[
    "context length",
    "context_length",
    "context size",
    "context window",
    "prompt is too long",
    "input is too long",
    "input token count",
    "maximum prompt length",
    "reduce the length of the messages",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Auth,
    RateLimited,
    OutOfCredit,
    Overflow,
    NotFound,
    /// The server will not take this request.
    Rejected,
    /// The server says that it is overloaded, or a gateway that it is down.
    Unavailable,
    /// The server is in other trouble, which the request may have caused.
    Server,
    /// What answered is not the API.
    Foreign,
    Unreachable,
    Stalled,
    Dropped,
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) kind: Kind,
    /// As the server wrote it. `Endpoint::quote` makes it fit to show.
    pub(crate) message: String,
    /// Whether the same request may succeed later.
    pub(crate) transient: bool,
    pub(crate) retry_after: Option<Duration>,
}

impl Failure {
    pub(crate) fn new(kind: Kind, message: impl Display) -> Self {
        let transient =
            matches!(kind, Kind::RateLimited | Kind::Unavailable | Kind::Server | Kind::Dropped);
        Self { kind, message: message.to_string(), transient, retry_after: None }
    }

    pub(crate) fn too_large(limit: usize) -> Self {
        Self::new(Kind::Foreign, format_args!("sent over {} MiB in one piece", limit >> 20))
    }

    pub(crate) fn of_response(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name| headers.get(name)?.to_str().ok();
        if status.is_redirection() {
            let target = header("location").unwrap_or("another address");
            return Self::new(
                Kind::Foreign,
                format!("redirects to {target}, which is not followed"),
            );
        }
        let body = serde_json::from_slice(body).unwrap_or_else(|_| {
            let text = String::from_utf8_lossy(body);
            if text.trim_start().starts_with('<') { Value::Null } else { text.into() }
        });
        let mut failure = Self::reported(Some(status), &body);
        let millis = header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
        let date = |text| {
            let date = httpdate::parse_http_date(text).ok()?;
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        };
        let asked = header("retry-after").and_then(|text| seconds(text).or_else(|| date(text)));
        failure.retry_after = millis.or(asked).or(failure.retry_after);
        let advice = header("x-should-retry").and_then(|advice| advice.parse().ok());
        failure.transient = advice.unwrap_or(failure.transient);
        failure
    }

    /// An error object, from a body or (with no `status`) from inside a stream.
    pub(crate) fn reported(status: Option<StatusCode>, body: &Value) -> Self {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").unwrap_or(body);
        let message = error.as_str().or(error["message"].as_str()).or(error["detail"].as_str());
        let message = match (message.filter(|message| !message.is_empty()), status) {
            (Some(message), _) => message.to_owned(),
            (None, Some(status)) => format!("HTTP {status}"),
            (None, None) => error.to_string(),
        };
        let whole = error.to_string().to_lowercase();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| whole.contains(phrase));
        let lasting = LastingLimit::find(&whole);
        let kind = match status.map(|status| status.as_u16().into()).or(error["code"].as_u64()) {
            Some(401 | 403) => Kind::Auth,
            Some(402) => Kind::OutOfCredit,
            _ if lasting == Some(LastingLimit::NoCredit) => Kind::OutOfCredit,
            _ if lasting == Some(LastingLimit::RequestTooLarge) => Kind::Overflow,
            Some(429) => Kind::RateLimited,
            Some(413) => Kind::Overflow,
            // Gemini answers a bad key with 400.
            _ if has(&["api_key_invalid", "invalid_api_key", "authentication_error"]) => Kind::Auth,
            _ if has(OVERFLOW_PHRASES) => Kind::Overflow,
            Some(404) => Kind::NotFound,
            // llama.cpp answers 500 to an image that its model cannot take.
            Some(500) if has(&["is not supported"]) => Kind::Rejected,
            Some(502..=504 | 529) => Kind::Unavailable,
            None if has(&["overloaded"]) => Kind::Unavailable,
            Some(408 | 409 | 500..) => Kind::Server,
            Some(400..) => Kind::Rejected,
            _ if has(&["rate_limit"]) => Kind::RateLimited,
            _ if has(&["invalid_"]) => Kind::Rejected,
            _ => Kind::Server,
        };
        let mut failure = Self::new(kind, message);
        let mut delays = list(&error["details"]).iter().filter_map(|d| d["retryDelay"].as_str());
        failure.retry_after = delays.next().and_then(|delay| seconds(delay.strip_suffix('s')?));
        failure
    }

    /// Whether the server refused the request with any of these lower-case phrases.
    pub(crate) fn objects_to(&self, phrases: &[&str]) -> bool {
        let message = self.message.to_lowercase();
        matches!(self.kind, Kind::Rejected | Kind::NotFound)
            && phrases.iter().any(|phrase| message.contains(phrase))
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let kind = match &error {
            error if error.is_connect() || error.is_builder() => Kind::Unreachable,
            error if error.is_timeout() => Kind::Stalled,
            _ => Kind::Dropped,
        };
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        Self::new(kind, causes.last().unwrap_or(&error))
    }
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}
