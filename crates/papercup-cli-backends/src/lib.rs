#![doc = include_str!("../README.md")]
#![cfg(unix)]

#[cfg(feature = "acp")]
mod acp;
#[cfg(feature = "aider")]
mod aider;
#[cfg(feature = "amp")]
mod amp;
mod base;
#[cfg(feature = "claude-code")]
mod claude_code;
#[cfg(feature = "codex")]
mod codex;
#[cfg(any(feature = "amp", feature = "claude-code", feature = "codex", feature = "pi"))]
mod context;
#[cfg(feature = "crush")]
mod crush;
#[cfg(any(feature = "acp", feature = "claude-code"))]
mod file_server;
#[cfg(any(feature = "acp", feature = "codex"))]
mod gate;
#[cfg(any(feature = "acp", feature = "claude-code", feature = "codex"))]
mod grants;
#[cfg(any(feature = "amp", feature = "claude-code", feature = "codex", feature = "pi"))]
mod json;
#[cfg(any(feature = "acp", feature = "crush"))]
mod ledger;
#[cfg(any(feature = "acp", feature = "claude-code", feature = "codex"))]
mod paths;
#[cfg(feature = "pi")]
mod pi;
#[cfg(any(feature = "claude-code", feature = "codex"))]
mod reset;
#[cfg(any(feature = "acp", feature = "claude-code"))]
mod secret_reads;
#[cfg(any(feature = "acp", feature = "codex"))]
mod silent_retry;
#[cfg(any(feature = "amp", feature = "claude-code"))]
mod stream_json;
#[cfg(any(feature = "acp", feature = "claude-code", feature = "crush"))]
mod totals;
#[cfg(any(feature = "aider", feature = "crush"))]
mod transcript;
#[cfg(any(
    feature = "acp",
    feature = "aider",
    feature = "amp",
    feature = "claude-code",
    feature = "crush"
))]
mod trust;
#[cfg(any(feature = "amp", feature = "crush"))]
mod user_settings;

#[cfg(feature = "acp")]
pub use acp::{ACP, GEMINI_CLI, OPENCODE_CLI};
#[cfg(feature = "aider")]
pub use aider::AIDER_CLI;
#[cfg(feature = "amp")]
pub use amp::AMP_CLI;
pub use base::{
    BaseCliBackend, Cli, CliAgent, ConversationFolder, Exit, IDLE_TIMEOUT, Keys, Launch, Lifetime,
    MAX_LINE_BYTES, Pipes, Process, Program, ScratchFolder, Session, erase_conversations,
    reap_orphans,
};
#[cfg(feature = "claude-code")]
pub use claude_code::CLAUDE_CODE;
#[cfg(feature = "codex")]
pub use codex::CODEX;
#[cfg(feature = "crush")]
pub use crush::CRUSH_CLI;
#[cfg(feature = "pi")]
pub use pi::PI;
