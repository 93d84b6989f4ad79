//! Each agent against its real program, and the base against small shell scripts.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

#[cfg(feature = "aider")]
mod aider;
#[cfg(feature = "amp")]
mod amp;
mod base;
mod chunks;
#[cfg(feature = "claude-code")]
mod claude_code;
#[cfg(feature = "crush")]
mod crush;
#[cfg(feature = "pi")]
mod pi;
#[cfg(any(
    feature = "acp",
    feature = "claude-code",
    feature = "codex",
    feature = "crush",
    feature = "pi"
))]
mod served_tools;
#[cfg(all(feature = "aider", feature = "amp", feature = "crush"))]
mod trust;
#[cfg(any(feature = "acp", feature = "codex"))]
mod warm;
