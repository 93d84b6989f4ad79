//! How to reach a server.

use std::{collections::BTreeMap, ffi::OsString, fmt, path::PathBuf};

use reqwest::Url;
use secrecy::SecretString;

use super::{McpEntry, McpError, secrets};

/// How to reach an MCP server.
#[derive(Clone)]
#[non_exhaustive]
pub enum McpEndpoint {
    /// A program that speaks on its standard input and output.
    Stdio {
        /// Its name or path.
        command: String,
        /// Its arguments.
        args: Vec<String>,
        /// Its whole environment.
        env: BTreeMap<OsString, OsString>,
        /// Where it runs.
        cwd: PathBuf,
    },
    /// A server on the streamable HTTP transport.
    Http {
        /// Its endpoint.
        url: String,
        /// Sent with each request.
        headers: BTreeMap<String, String>,
    },
    /// An entry of `mcp.json` that needs a project or has a mistake. See [`resolve`](Self::resolve).
    Unresolved(McpEntry),
}

impl McpEndpoint {
    /// The server as a session in these project folders reaches it. It may read a file, and block.
    ///
    /// # Errors
    /// If its entry cannot be used.
    pub fn resolve(&self, name: &str, projects: &[PathBuf]) -> Result<Self, McpError> {
        let Self::Unresolved(entry) = self else { return Ok(self.clone()) };
        entry
            .resolve(projects)
            .map_err(|problem| McpError::Unavailable { name: name.into(), problem })
    }

    /// The keys in its variables, arguments, headers and address, for redaction.
    pub fn secrets(&self) -> Vec<SecretString> {
        match self {
            Self::Stdio { args, env, .. } => {
                let env = env.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
                let named = env.flat_map(|(name, value)| secrets::in_field(name, value));
                named.chain(secrets::in_args(args)).collect()
            }
            Self::Http { url, headers } => {
                let named = headers.iter().flat_map(|(name, value)| secrets::in_field(name, value));
                named.chain(secrets::in_field("url", url)).collect()
            }
            Self::Unresolved(_) => Vec::new(),
        }
    }
}

/// Only the program or the host, since the rest can hold keys.
impl fmt::Display for McpEndpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdio { command, .. } => f.write_str(command),
            Self::Http { url, .. } => {
                f.write_str(Url::parse(url).ok().as_ref().and_then(Url::host_str).unwrap_or("?"))
            }
            Self::Unresolved(_) => f.write_str("unresolved"),
        }
    }
}

impl fmt::Debug for McpEndpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "McpEndpoint({self})")
    }
}
