//! What the user chose for a session.

use std::{collections::BTreeSet, path::PathBuf};

use papercup_backend::{Effort, Mode, PermissionMode};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::text::clip;

/// The choices that shape a session's agent. What is `None` or empty follows the defaults.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionSettings {
    /// The backend's id.
    pub backend: Option<String>,
    /// The model, on that backend.
    pub model: Option<String>,
    /// How hard it thinks.
    pub effort: Option<Effort>,
    /// Voice or text.
    pub mode: Option<Mode>,
    /// What the agent may do without asking.
    pub permission_mode: Option<PermissionMode>,
    /// The project.
    pub directories: Vec<PathBuf>,
    /// What hears and speaks in a call.
    pub engine: Option<Engine>,
    /// The user's MCP servers that this session does without.
    pub disabled_servers: BTreeSet<String>,
}

impl SessionSettings {
    /// These choices, with `fallback`'s where there is none. A model never passes to another backend.
    #[must_use]
    pub fn or(self, fallback: Self) -> Self {
        let same_backend = match (&self.backend, &fallback.backend) {
            (Some(ours), Some(theirs)) => ours.eq_ignore_ascii_case(theirs),
            _ => true,
        };
        Self {
            backend: self.backend.or(fallback.backend),
            model: self.model.or(fallback.model.filter(|_| same_backend)),
            effort: self.effort.or(fallback.effort),
            mode: self.mode.or(fallback.mode),
            permission_mode: self.permission_mode.or(fallback.permission_mode),
            directories: match self.directories.is_empty() {
                true => fallback.directories,
                false => self.directories,
            },
            engine: self.engine.or(fallback.engine),
            disabled_servers: &self.disabled_servers | &fallback.disabled_servers,
        }
    }
}

/// What hears and speaks in a call.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Display,
    EnumString,
    VariantNames,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Engine {
    /// Speech models on this machine.
    #[default]
    Local,
    /// OpenAI Realtime.
    Realtime,
}

/// How a front end shows a session. Changing these does not disturb the agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Preferences {
    /// How much of the agent's tool use is shown.
    pub streaming: Streaming,
    /// Whether finished extensions are announced as they finish, or kept until it is on again.
    pub notify: bool,
}

impl Default for Preferences {
    fn default() -> Self {
        Self { streaming: Streaming::Summary, notify: true }
    }
}

/// How much of the agent's tool use is shown.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Streaming {
    /// None of it.
    Off,
    /// A line for each call.
    Summary,
    /// Each call and the start of its result.
    Full,
}

impl Streaming {
    /// The line to show for a step of a turn, if any.
    pub fn describe(self, event: &papercup_backend::TurnEvent) -> Option<String> {
        use papercup_backend::TurnEvent::{ToolResult, ToolStart};

        match (self, event) {
            (Self::Off, _) => None,
            (_, ToolStart(call)) => {
                let room = if self == Self::Full { 400 } else { 100 };
                Some(format!("{} {}", call.name, clip(&call.input.to_string(), room)))
            }
            (Self::Full, ToolResult(result)) => {
                let outcome = if result.is_error { "failed:" } else { "→" };
                Some(format!("{outcome} {}", clip(&result.output, 400)))
            }
            _ => None,
        }
    }
}
