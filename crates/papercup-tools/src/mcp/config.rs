//! The `mcp.json` that most MCP clients share. No error quotes a value, since it may be a key.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fmt, fs, io,
    path::{Path, PathBuf},
};

use reqwest::Url;
use secrecy::SecretString;
use serde::Deserialize;

use super::McpError;

/// All that a server's process inherits. Keys reach it only if its `env` names them.
const INHERITED: &[&str] = &[
    "APPDATA",
    "HOME",
    "LANG",
    "LOCALAPPDATA",
    "LOGNAME",
    "PATH",
    "PATHEXT",
    "SHELL",
    "SYSTEMROOT",
    "TEMP",
    "TMPDIR",
    "USER",
    "USERPROFILE",
];
const SECRET_WORDS: &[&str] = &["AUTHORIZATION", "KEY", "PASSWORD", "SECRET", "TOKEN"];

type Environment = BTreeMap<OsString, OsString>;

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
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    mcp_servers: BTreeMap<String, Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    r#type: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    cwd: String,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    disabled: bool,
}

impl McpEndpoint {
    /// The servers, by name, in a file of the form `{"mcpServers": {...}}`; none if it is missing.
    ///
    /// `${NAME}` is filled in from `environment`, of which a program inherits only a few variables
    /// such as `PATH`. So is a leading `~/`. It runs in the file's folder unless it has a `cwd`.
    ///
    /// # Errors
    /// If the file cannot be read, or an entry is invalid.
    pub fn read_all(
        path: &Path,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<BTreeMap<String, Self>, McpError> {
        let invalid = |problem| McpError::Config { path: path.into(), problem };
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeMap::new()),
            text => text.map_err(|error| invalid(error.to_string()))?,
        };
        let file: File =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
                let form = r#"{"mcpServers": {"NAME": {"command": "...", "args": ["..."]}}}"#;
                invalid(format!("line {} does not fit the form {form}", error.line()))
            })?;
        let (environment, folder) = (Environment::from_iter(environment), path.with_file_name("."));
        let entries = file.mcp_servers.into_iter().filter(|(_, entry)| !entry.disabled);
        let servers = entries.map(|(name, entry)| match entry.resolve(&environment, &folder) {
            Ok(endpoint) => Ok((name, endpoint)),
            Err(problem) => Err(invalid(format!("the server {name} {problem}"))),
        });
        servers.collect()
    }

    /// The values of the variables and headers that are named like keys, for redaction.
    pub fn secrets(&self) -> Vec<SecretString> {
        let named: Vec<(&str, &str)> = match self {
            Self::Stdio { env, .. } => {
                env.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str())).collect()
            }
            Self::Http { headers, .. } => {
                headers.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect()
            }
        };
        let is_secret = |name: &str| {
            name.to_uppercase().split(['_', '-']).any(|word| SECRET_WORDS.contains(&word))
        };
        let secrets = named.into_iter().filter(|(name, _)| is_secret(name));
        secrets.map(|(_, value)| value.trim_start_matches("Bearer ").into()).collect()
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
        }
    }
}

impl fmt::Debug for McpEndpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "McpEndpoint({self})")
    }
}

impl Entry {
    fn resolve(self, environment: &Environment, folder: &Path) -> Result<McpEndpoint, String> {
        let fill = |text: String| expand(&text, environment);
        let fill_all = |map: BTreeMap<String, String>| -> Result<BTreeMap<_, _>, String> {
            map.into_iter().map(|(name, value)| Ok((name, fill(value)?))).collect()
        };
        if self.r#type.as_deref() == Some("sse") {
            return Err("uses the retired `sse` transport; give its `http` endpoint".into());
        }
        match (self.command, self.url) {
            (Some(command), None) => {
                let mut env = environment.clone();
                env.retain(|name, _| INHERITED.iter().any(|kept| name.eq_ignore_ascii_case(kept)));
                let own = fill_all(self.env)?.into_iter();
                env.extend(own.map(|(name, value)| (name.into(), value.into())));
                let args = self.args.into_iter().map(fill).collect::<Result<_, _>>()?;
                let (command, cwd) = (fill(command)?, folder.join(fill(self.cwd)?));
                Ok(McpEndpoint::Stdio { command, args, env, cwd })
            }
            (None, Some(url)) => {
                let url = fill(url)?;
                if !Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
                    return Err("needs a `url` that starts with https:// or http://".into());
                }
                Ok(McpEndpoint::Http { url, headers: fill_all(self.headers)? })
            }
            _ => Err("needs either a `command` or a `url`".into()),
        }
    }
}

/// Fills in `${NAME}`, `${NAME:-default}`, and the `~` that a shell would.
fn expand(mut text: &str, environment: &Environment) -> Result<String, String> {
    if text == "~" || text.starts_with("~/") {
        return expand(&text.replacen('~', "${HOME}", 1), environment);
    }
    let mut filled = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((inside, after)) = rest.split_once('}')
    {
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(n, d)| (n, Some(d)));
        let value = environment.get(OsStr::new(name)).and_then(|value| value.to_str()).or(default);
        filled.extend([before, value.ok_or_else(|| format!("needs {name}, which is not set"))?]);
        text = after;
    }
    Ok(filled + text)
}
