//! The Model Context Protocol: a server for a session's tools, and a client for the user's servers.

mod child;
mod client;
mod config;
mod endpoint;
mod entry;
mod env_file;
mod secrets;
mod server;
mod variables;

use rmcp::model::Implementation;

pub use self::{endpoint::McpEndpoint, entry::McpEntry, env_file::EnvLine, server::McpServer};

/// Why the user's MCP servers cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum McpError {
    /// The list of servers cannot be read.
    #[error("{}: {problem}", path.display())]
    Config {
        /// The file.
        path: std::path::PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A server's entry cannot be used, or the server did not list its tools.
    #[error("the MCP server {name} is not available: {problem}")]
    Unavailable {
        /// The server.
        name: String,
        /// What happened.
        problem: String,
    },
}

fn papercup() -> Implementation {
    Implementation::new("papercup", env!("CARGO_PKG_VERSION"))
}

/// Converts between two types that have the same JSON.
fn convert<T: serde::de::DeserializeOwned>(value: impl serde::Serialize) -> Option<T> {
    serde_json::to_value(value).and_then(serde_json::from_value).ok()
}
