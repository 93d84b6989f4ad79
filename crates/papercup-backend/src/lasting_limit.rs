//! Refusals that services send as a rate limit, although no wait ends them.

/// A refusal that no wait ends, whatever its HTTP status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LastingLimit {
    /// The account has to be paid for first.
    NoCredit,
    /// The request alone has more tokens than the account may use in a minute.
    RequestTooLarge,
}

const NO_CREDIT: &[&str] = &[
    "credit balance is too low",
    "insufficient balance",
    "insufficient credits",
    "insufficient_quota",
    // Most agents leave out OpenAI's code. Google's rate limits begin with the same sentence.
    "billing details. for more information on this error, read the docs",
    // Codex's words for the same.
    "quota exceeded. check your plan",
    // Google, for a model that its free tier does not include.
    ", limit: 0,",
];
const TOO_LARGE: &str = "tokens must be reduced in order to run";

impl LastingLimit {
    /// The one that a service's or an agent's error text shows.
    pub fn find(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        if NO_CREDIT.iter().any(|phrase| text.contains(phrase)) {
            return Some(Self::NoCredit);
        }
        text.contains(TOO_LARGE).then_some(Self::RequestTooLarge)
    }
}
