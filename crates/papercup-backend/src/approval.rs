use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

/// What an agent asks leave to do, in the form that the user should see.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Run a shell command.
    Command {
        /// The whole command line.
        command: String,
    },
    /// Change files.
    Edit {
        /// The files.
        paths: Vec<PathBuf>,
        /// The change, with `-` and `+` lines.
        diff: String,
    },
    /// Show the model a file that [holds secrets](crate::holds_secrets).
    ReadSecret {
        /// The file, with all links followed.
        path: PathBuf,
    },
    /// Call any other tool.
    Tool {
        /// The tool's name.
        name: String,
        /// Its arguments.
        input: serde_json::Value,
    },
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command { command } => write!(f, "run `{command}`"),
            Self::Edit { paths, .. } => {
                let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                write!(f, "edit {}", paths.join(", "))
            }
            Self::ReadSecret { path } => {
                write!(f, "read {}, which may hold secrets", path.display())
            }
            Self::Tool { name, input } => write!(f, "use {name} with {input}"),
        }
    }
}

/// An agent's question before it acts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// What will happen if it is allowed.
    pub action: Action,
    /// Why the agent asks, if it said.
    pub reason: Option<String>,
}

impl From<Action> for ApprovalRequest {
    fn from(action: Action) -> Self {
        Self { action, reason: None }
    }
}

/// The user's answer to an [`ApprovalRequest`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// Go ahead, this once.
    Allow,
    /// Go ahead, and do not ask about the same thing again in this session.
    AllowForSession,
    /// Do not.
    Deny,
}

/// A request that waits for its one answer. Dropping it denies.
#[derive(Debug)]
pub struct Approval {
    pub(crate) request: ApprovalRequest,
    pub(crate) answer: oneshot::Sender<Decision>,
}

impl Approval {
    /// What is asked.
    pub fn request(&self) -> &ApprovalRequest {
        &self.request
    }

    /// Answers it. This does nothing if the turn has ended meanwhile.
    pub fn answer(self, decision: Decision) {
        self.answer.send(decision).ok();
    }

    /// Resolves when the agent no longer waits for an answer.
    pub async fn withdrawn(&mut self) {
        self.answer.closed().await;
    }
}
