//! One server's entry in `mcp.json`. No error quotes a value, since it may be a key.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use reqwest::Url;
use serde_json::Value;

use super::{
    McpEndpoint,
    variables::{Environment, Variables},
};
use crate::EnvLine;

/// All that a server's process inherits. Keys reach it only if its entry names them.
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
/// What different clients call the address.
const URL_FIELDS: [&str; 3] = ["url", "serverUrl", "httpUrl"];

/// A server's entry as it is written in `mcp.json`, with its variables not yet filled in.
#[derive(Clone)]
pub struct McpEntry {
    fields: Value,
    /// Where relative paths start.
    folder: PathBuf,
    environment: Arc<Environment>,
}

impl McpEntry {
    pub(super) fn new(fields: Value, folder: PathBuf, environment: Arc<Environment>) -> Self {
        Self { fields, folder, environment }
    }

    pub(super) fn resolve(&self, projects: &[PathBuf]) -> Result<McpEndpoint, String> {
        let variables = Variables { environment: &self.environment, projects };
        let command = self.text("command")?;
        let url = URL_FIELDS.iter().find_map(|field| self.text(field).transpose()).transpose()?;
        let kind = self.text("type")?.map(|kind| kind.to_lowercase().replace(['-', '_', ' '], ""));
        match (kind.as_deref(), command, url) {
            (Some("stdio" | "local"), Some(command), _) | (None, Some(command), None) => {
                self.program(&command, &variables)
            }
            (Some("http" | "streamablehttp" | "remote"), _, Some(url))
            | (None, None, Some(url)) => self.http(&url, &variables),
            (Some("sse"), ..) => {
                Err("it uses the retired `sse` transport; give its `http` endpoint".into())
            }
            (Some(_), ..) => {
                Err("it needs the `type` `stdio` with a `command`, or `http` with a `url`".into())
            }
            (None, ..) => Err("it needs either a `command` or a `url`".into()),
        }
    }

    fn program(&self, line: &str, variables: &Variables) -> Result<McpEndpoint, String> {
        if self.fields["sandboxEnabled"] == true {
            return Err("it has `sandboxEnabled`, and papercup has no sandbox to run it in".into());
        }
        let cwd = self.folder.join(variables.fill(&self.text("cwd")?.unwrap_or_default())?);
        let (mut command, mut args) = (variables.fill(line)?, self.args()?);
        // Cursor also takes a whole command line.
        if line.contains(' ')
            && !cwd.join(&command).exists()
            && let Ok([program, first_args @ ..]) = shell_words::split(line).as_deref()
        {
            command = variables.fill(program)?;
            args.splice(..0, first_args.iter().cloned());
        }
        let args = args.iter().map(|arg| variables.fill(arg)).collect::<Result<_, _>>()?;

        let mut env = Environment::clone(&self.environment);
        env.retain(|name, _| INHERITED.iter().any(|kept| name.eq_ignore_ascii_case(kept)));
        if let Some(file) = self.text("envFile")? {
            env.extend(read_env_file(&self.folder.join(variables.fill(&file)?))?);
        }
        for (name, value) in self.map("env", variables)? {
            match value {
                Some(value) => env.insert(name.into(), value.into()),
                None => env.remove(OsStr::new(&name)),
            };
        }
        Ok(McpEndpoint::Stdio { command, args, env, cwd })
    }

    fn http(&self, url: &str, variables: &Variables) -> Result<McpEndpoint, String> {
        let url = variables.fill(url)?;
        if !Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err("it needs a `url` that starts with https:// or http://".into());
        }
        let headers = self.map("headers", variables)?.into_iter();
        let headers = headers.filter_map(|(name, value)| Some((name, value?))).collect();
        Ok(McpEndpoint::Http { url, headers })
    }

    /// `None` if the field is missing or empty.
    fn text(&self, field: &str) -> Result<Option<String>, String> {
        match &self.fields[field] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
            _ => Err(format!("its `{field}` must be text")),
        }
    }

    fn args(&self) -> Result<Vec<String>, String> {
        let args = match &self.fields["args"] {
            Value::Null => Some(Vec::new()),
            args => args.as_array().and_then(|args| args.iter().map(scalar).collect()),
        };
        args.ok_or_else(|| "its `args` must be a list of texts or numbers".into())
    }

    /// The names and values in a field. A value is `None` for `null`.
    fn map(
        &self,
        field: &str,
        variables: &Variables,
    ) -> Result<Vec<(String, Option<String>)>, String> {
        let invalid = || format!("its `{field}` must be an object of texts or numbers");
        let pair = |(name, value): (&String, &Value)| match value {
            Value::Null => Ok((name.clone(), None)),
            value => Ok((name.clone(), Some(variables.fill(&scalar(value).ok_or_else(invalid)?)?))),
        };
        match &self.fields[field] {
            Value::Null => Ok(Vec::new()),
            map => map.as_object().ok_or_else(invalid)?.iter().map(pair).collect(),
        }
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn read_env_file(path: &Path) -> Result<Environment, String> {
    let unreadable =
        |why: String| format!("its `envFile` {} cannot be read: {why}", path.display());
    // Reading a pipe or a device might never end.
    if path.exists() && !path.is_file() {
        return Err(unreadable("it is not a regular file".into()));
    }
    let text = fs::read_to_string(path).map_err(|error| unreadable(error.to_string()))?;
    let lines = EnvLine::parse_all(&text).into_iter().filter(|line| !line.name.is_empty());
    let variable = |line: EnvLine| match line.value {
        Some(value) => Ok((line.name.into(), value.trim().into())),
        None => Err(unreadable(format!("line {} is not NAME=value", line.number))),
    };
    lines.map(variable).collect()
}
