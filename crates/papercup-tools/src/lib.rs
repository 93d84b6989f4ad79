#![doc = include_str!("../README.md")]

mod audit;
mod files;
mod function;
#[cfg(feature = "mcp")]
mod mcp;
mod run_state;
mod runner;

pub use audit::AuditLog;
pub use files::{HiddenFiles, file_tools, file_tools_hiding, links_to_secrets, project_names};
pub use function::FunctionTool;
#[cfg(feature = "mcp")]
pub use mcp::{EnvLine, McpEndpoint, McpEntry, McpError, McpServer};
pub use run_state::{RunState, RunStateError};
pub use runner::ToolRunner;
