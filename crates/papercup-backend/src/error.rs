use std::time::Duration;

use crate::{Setting, Unenforced, patience::in_words};

/// The result of anything that a backend does.
pub type Result<T, E = BackendError> = std::result::Result<T, E>;

/// Why a backend could not answer. Each message is complete, and fit to show to the user.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum BackendError {
    /// The agent's program is not on the `PATH`.
    #[error("`{program}` is not on the PATH; install it with `{install}`")]
    NotInstalled {
        /// The program's name.
        program: String,
        /// A command that installs it.
        install: String,
    },
    /// A required setting has no value.
    #[error("{} is not set; set it to {}", .0.name, .0.about)]
    MissingSetting(Setting),
    /// A setting has a value that cannot be used.
    #[error("{name} is not valid: {problem}")]
    InvalidSetting {
        /// The setting's name.
        name: &'static str,
        /// What is wrong with the value.
        problem: String,
    },
    /// The key is wrong, or the login is missing or has expired.
    #[error("the key or login was refused ({message}); {fix}")]
    Auth {
        /// What the service said.
        message: String,
        /// What the user should do: "run `claude login`".
        fix: String,
    },
    /// A rate limit was reached, or a quota that resets by itself.
    #[error("rate limit reached ({message}){}", try_again(*.retry_after))]
    RateLimited {
        /// What the service said.
        message: String,
        /// How long the service asked us to wait.
        retry_after: Option<Duration>,
    },
    /// The service is overloaded or down for now.
    #[error("the model's service is overloaded or down ({0})")]
    Unavailable(String),
    /// The account has no credit left. Waiting does not help.
    #[error("the account has no credit left ({0}); add some, or choose another backend")]
    OutOfCredit(String),
    /// The session asks for limits that the backend cannot enforce, and the user has not accepted that.
    #[error("{backend} {}", consequences(.unenforced))]
    NeedsConsent {
        /// The backend's id.
        backend: &'static str,
        /// What is still to be accepted.
        unenforced: Vec<Unenforced>,
    },
    /// The conversation to resume no longer exists.
    #[error("the earlier conversation no longer exists ({0})")]
    SessionLost(String),
    /// The turn ran past [`SessionOptions::turn_timeout`](crate::SessionOptions::turn_timeout).
    #[error("the turn was stopped at its time limit of {0:?}")]
    Timeout(Duration),
    /// The server could not be reached, or the connection or process ended in mid-reply.
    #[error("{0}")]
    Disconnected(String),
    /// The backend cannot do this at all.
    #[error("this backend does not support {0}")]
    Unsupported(String),
    /// A turn was asked for before `start`, or after `stop`.
    #[error("the backend has not been started")]
    NotStarted,
    /// Anything else that the agent or service reported.
    #[error("{0}")]
    Failed(String),
}

impl BackendError {
    /// Whether the same request can be expected to work after a wait.
    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::RateLimited { .. } | Self::Unavailable(_))
    }

    /// The words of the agent or service in it, which may quote a key.
    pub fn quoted_text_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Auth { message, .. }
            | Self::RateLimited { message, .. }
            | Self::Unavailable(message)
            | Self::OutOfCredit(message)
            | Self::SessionLost(message)
            | Self::Disconnected(message)
            | Self::Failed(message) => Some(message),
            _ => None,
        }
    }
}

fn try_again(after: Option<Duration>) -> String {
    after.map_or_else(String::new, |wait| format!("; try again in {}", in_words(wait)))
}

fn consequences(unenforced: &[Unenforced]) -> String {
    unenforced.iter().map(|limit| limit.consequence()).collect::<Vec<_>>().join(", and ")
}
