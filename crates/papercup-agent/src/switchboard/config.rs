use std::{collections::BTreeMap, fmt, io, path::PathBuf, sync::Arc, time::Duration};

use papercup_backend::{
    BackendConfig, BackendInfo, Effort, PermissionMode, SessionOptions, Tool, ToolPolicy,
};
use papercup_tools::{AuditLog, McpEndpoint};
use secrecy::SecretString;

use crate::{Command, ExtensionConfig, SessionSettings};

/// Deletes the conversations that backends keep in papercup's folders, except those whose native id
/// the given function says is still needed. It may block.
pub type ConversationEraser =
    dyn Fn(&dyn Fn(&str) -> io::Result<bool>) -> io::Result<()> + Send + Sync;

/// All that a [`Switchboard`](super::Switchboard) learns about the machine and its owner's wishes.
#[derive(Clone)]
#[non_exhaustive]
pub struct SwitchboardConfig {
    /// Gives each backend its settings and environment. By default they get none.
    pub backend_config: Arc<dyn Fn(&BackendInfo) -> BackendConfig + Send + Sync>,
    /// For what a session has not chosen. A session can only work inside these directories, or
    /// in those that it began in. With no backend, the first that is present is used.
    pub defaults: SessionSettings,
    /// The permission mode of text sessions that have not chosen one.
    pub text_permission_mode: PermissionMode,
    /// The effort of calls that have not chosen one. By default the least, since a caller waits
    /// through all of the thinking.
    pub call_effort: Effort,
    /// The ids of backends that may run without the limits that they cannot enforce.
    pub trusted_backends: Vec<String>,
    /// Files and folders that the agent must not read, beside the store.
    pub private_paths: Vec<PathBuf>,
    /// Values that are redacted wherever they appear, unless they are placeholders such as
    /// `not-needed`. The backends' secret settings are added.
    pub secrets: Vec<SecretString>,
    /// How long a turn may take.
    pub turn_timeout: Duration,
    /// How long the speaker waits for an approval before it counts as denied.
    pub approval_timeout: Duration,
    /// The most to spend in a day, in US dollars.
    pub daily_cap_usd: Option<f64>,
    /// The paid models that the host uses beside the backends, such as for speech, and whose price
    /// is not known. A user who sets a cap is told of them.
    pub unpriced_models: Vec<String>,
    /// Tools for every speaker, in both modes.
    pub tools: Vec<Arc<dyn Tool>>,
    /// The error formatter and hooks for every tool that papercup runs.
    pub tool_policy: ToolPolicy,
    /// Records each tool call with its session, and loses those records when that is deleted.
    pub audit_log: Option<AuditLog>,
    /// Called when a session is deleted. With command-line agents, have it call
    /// `papercup_cli_backends::erase_conversations`.
    pub erase_conversations: Arc<ConversationEraser>,
    /// The user's MCP servers, by name. A speaker that may only look things up gets none.
    pub mcp_servers: BTreeMap<String, McpEndpoint>,
    /// Why the list of them could not be read. Each session is told as it starts.
    pub mcp_problem: Option<String>,
    /// How long one of them may take to list its tools before a session starts without it.
    pub mcp_timeout: Duration,
    /// How background work is run.
    pub extensions: ExtensionConfig,
    /// Commands beside the built-in ones. One with a built-in's name replaces it.
    pub commands: Vec<Arc<dyn Command>>,
}

impl Default for SwitchboardConfig {
    fn default() -> Self {
        Self {
            backend_config: Arc::new(|_| BackendConfig::default()),
            defaults: SessionSettings::default(),
            text_permission_mode: papercup_backend::Mode::Text.default_permission_mode(),
            call_effort: Effort::None,
            trusted_backends: Vec::new(),
            private_paths: Vec::new(),
            secrets: Vec::new(),
            turn_timeout: SessionOptions::TURN_TIMEOUT,
            approval_timeout: Duration::from_secs(10 * 60),
            daily_cap_usd: None,
            unpriced_models: Vec::new(),
            tools: Vec::new(),
            tool_policy: ToolPolicy::default(),
            audit_log: None,
            erase_conversations: Arc::new(|_| Ok(())),
            mcp_servers: BTreeMap::new(),
            mcp_problem: None,
            mcp_timeout: Duration::from_secs(15),
            extensions: ExtensionConfig::default(),
            commands: Vec::new(),
        }
    }
}

impl fmt::Debug for SwitchboardConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SwitchboardConfig")
            .field("defaults", &self.defaults)
            .finish_non_exhaustive()
    }
}
