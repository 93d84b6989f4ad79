use std::{path::PathBuf, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::{Tool, ToolPolicy, ToolServer, Unenforced};

/// Whether replies are heard or read.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Mode {
    /// A call.
    Voice,
    /// A chat.
    Text,
}

impl Mode {
    /// What the agent may do unless the user says otherwise.
    pub fn default_permission_mode(self) -> PermissionMode {
        match self {
            Self::Voice => PermissionMode::Default,
            Self::Text => PermissionMode::AcceptEdits,
        }
    }
}

/// How hard the model should think.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    VariantNames,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Effort {
    /// No thinking, or else the least that the model allows.
    None,
    /// Next to none, or else the least that the model allows.
    Minimal,
    /// The least that every model with an effort takes.
    Low,
    /// More than `Low`.
    Medium,
    /// More than `Medium`.
    High,
    /// More than `High`.
    XHigh,
    /// All that the model has.
    Max,
}

impl Effort {
    /// Whether it asks only for as little as possible. A backend then takes the nearest level that
    /// it has, or none, without a notice.
    pub fn is_least(self) -> bool {
        self < Self::Low
    }
}

/// What the agent may do without asking.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames, Serialize, Deserialize,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase", ascii_case_insensitive)]
pub enum PermissionMode {
    /// Read, and change nothing.
    Plan,
    /// Read, and ask for the rest.
    Default,
    /// Read, edit inside the project, and ask for the rest.
    AcceptEdits,
    /// Anything.
    BypassPermissions,
}

/// How a conversation is to be held.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SessionOptions {
    /// Voice or text.
    pub mode: Mode,
    /// The model, or the backend's own choice.
    pub model: Option<String>,
    /// The effort, or the model's own choice.
    pub effort: Option<Effort>,
    /// Added to the agent's own system prompt, if it has one.
    pub system_prompt: Option<String>,
    /// What the agent may do without asking.
    pub permission_mode: PermissionMode,
    /// The project, as absolute paths. The agent works in the first. With none it is given no files.
    pub directories: Vec<PathBuf>,
    /// Absolute paths that confined reads must not reach, even inside the project.
    pub private_paths: Vec<PathBuf>,
    /// Tools to offer beside the backend's own.
    pub tools: Vec<Arc<dyn Tool>>,
    /// The error formatter and hooks for those tools.
    pub tool_policy: ToolPolicy,
    /// Where those tools are served, for a backend with [`Capability::Mcp`](crate::Capability::Mcp).
    pub tool_server: Option<ToolServer>,
    /// The limits that the user has agreed to do without on this backend.
    pub accepted: Vec<Unenforced>,
    /// How long a turn may take, not counting waits for approval or for a busy service.
    pub turn_timeout: Duration,
    /// How long a turn may wait for a service that is rate limited or overloaded, before it fails.
    /// By default a chat waits a minute, and a call not at all.
    pub patience: Duration,
}

impl SessionOptions {
    /// The default for [`turn_timeout`](Self::turn_timeout).
    pub const TURN_TIMEOUT: Duration = Duration::from_secs(30 * 60);

    /// The defaults for `mode`.
    pub fn new(mode: Mode) -> Self {
        Self {
            mode,
            model: None,
            effort: None,
            system_prompt: None,
            permission_mode: mode.default_permission_mode(),
            directories: Vec::new(),
            private_paths: Vec::new(),
            tools: Vec::new(),
            tool_policy: ToolPolicy::default(),
            tool_server: None,
            accepted: Vec::new(),
            turn_timeout: Self::TURN_TIMEOUT,
            patience: match mode {
                Mode::Voice => Duration::ZERO,
                Mode::Text => Duration::from_secs(60),
            },
        }
    }

    /// Whether the agent gets only tools that read and search the directories, and
    /// [`tools`](Self::tools). So it is in a call, unless the user has allowed edits.
    pub fn lookup_only(&self) -> bool {
        self.mode == Mode::Voice
            && matches!(self.permission_mode, PermissionMode::Plan | PermissionMode::Default)
    }

    /// Whether files that [hold secrets](crate::holds_secrets) stay out of the agent's searches and
    /// take an approval to read. So it is in a call, unless permissions are bypassed.
    pub fn guards_secret_files(&self) -> bool {
        self.mode == Mode::Voice && self.permission_mode != PermissionMode::BypassPermissions
    }

    /// Whether the user should be told if the effort cannot be honoured.
    pub fn insists_on_effort(&self) -> bool {
        self.effort.is_some_and(|effort| !effort.is_least())
    }

    /// Whether the agent must change nothing.
    pub fn read_only(&self) -> bool {
        self.lookup_only() || self.permission_mode == PermissionMode::Plan
    }
}
