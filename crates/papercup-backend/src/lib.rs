#![doc = include_str!("../README.md")]

mod agent_backend;
mod approval;
mod backend;
mod billing;
mod capability;
mod config;
mod echo;
mod error;
mod event;
mod history;
mod lasting_limit;
mod loopback;
mod options;
mod patience;
mod progress;
mod prompt;
mod registry;
mod secret;
mod secret_files;
mod thoughts;
mod tool;
mod tool_policy;
mod turn;

pub use agent_backend::{AgentBackend, Model, Readiness};
pub use approval::{Action, Approval, ApprovalRequest, Decision};
pub use async_trait::async_trait;
pub use backend::Backend;
pub use billing::{Billing, estimate_tokens};
pub use capability::{Capability, Unenforced};
pub use config::{BackendConfig, Setting};
pub use echo::ECHO;
pub use error::{BackendError, Result};
pub use event::{Cost, Notice, StopReason, TurnEvent, Usage, Wait};
pub use history::{History, HistoryItem, NativeId, Resume};
pub use lasting_limit::LastingLimit;
pub use loopback::is_loopback;
pub use options::{Effort, Mode, PermissionMode, SessionOptions};
pub use prompt::{Image, Prompt};
pub use registry::{BackendInfo, Registry, RegistryError};
pub use secret::{Secrecy, is_placeholder, looks_generated, password_in_url};
pub use secret_files::{DotenvTargets, holds_secrets, secret_file};
pub use thoughts::ThoughtFilter;
pub use tool::{
    Tool, ToolAnnotations, ToolCall, ToolCallId, ToolError, ToolResult, ToolServer, ToolSpec,
};
pub use tool_policy::{
    ToolErrorFormatter, ToolFailure, ToolFailureKind, ToolHook, ToolOutcome, ToolPolicy,
};
pub use turn::{MAX_REPLY_BYTES, Offer, Steer, Turn, TurnContext, TurnHandle};

#[doc(hidden)]
pub use inventory as __inventory;
