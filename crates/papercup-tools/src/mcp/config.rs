//! The `mcp.json` that most MCP clients share. No error quotes a value, since it may be a key.

use std::{collections::BTreeMap, ffi::OsString, fs, io, path::Path, sync::Arc};

use jsonc_parser::{ParseOptions, Scanner, ScannerOptions, tokens::Token};
use secrecy::SecretString;
use serde_json::{Map, Value};

use super::{
    McpEndpoint, McpEntry, McpError, secrets,
    variables::{Environment, Variables},
};

/// Where Claude and Cursor list the servers, and where VS Code does.
const LISTS: [&str; 2] = ["mcpServers", "servers"];
/// What a file without servers may hold all the same.
const OTHER_KEYS: [&str; 3] = ["$schema", "inputs", "sandbox"];

impl McpEndpoint {
    /// The servers, by name, in a file as Claude, Cursor or VS Code writes it; none if it is missing.
    /// An entry that needs a project, or cannot be used, is [`Unresolved`](Self::Unresolved).
    ///
    /// `${NAME}` is filled in from `environment`, of which a program inherits only a few variables
    /// such as `PATH`. So is a leading `~/`. It runs in the file's folder unless it has a `cwd`.
    ///
    /// # Errors
    /// If the file as a whole cannot be read.
    pub fn read_all(
        path: &Path,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<BTreeMap<String, Self>, McpError> {
        let entries = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Map::new()),
            text => text.map_err(|error| error.to_string()).and_then(|text| entries(&text)),
        };
        let entries = entries.map_err(|problem| McpError::Config { path: path.into(), problem })?;
        let environment = Arc::new(Environment::from_iter(environment));
        let enabled = entries.into_iter().filter(|(_, fields)| !is_disabled(fields));
        let servers = enabled.map(|(name, fields)| {
            let entry = McpEntry::new(fields, path.with_file_name("."), environment.clone());
            (name, entry.resolve(&[]).unwrap_or(Self::Unresolved(entry)))
        });
        Ok(servers.collect())
    }

    /// The keys in such a file, for redaction. It includes those of entries that are disabled or
    /// cannot be used, and what can be made out of a file that is not valid.
    pub fn read_secrets(
        path: &Path,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Vec<SecretString> {
        let environment = Environment::from_iter(environment);
        let variables = Variables { environment: &environment, projects: &[] };
        let bytes = fs::read(path).unwrap_or_default();
        let (mut found, mut texts, mut is_value) = (Vec::new(), Vec::<String>::new(), false);
        // Line by line, so that a mistake hides only the rest of its line.
        for line in String::from_utf8_lossy(&bytes).lines() {
            let mut scanner = Scanner::new(line, &ScannerOptions::default());
            while let Ok(Some(token)) = scanner.scan() {
                if let Token::String(text) = &token {
                    let text = variables.fill(text).unwrap_or_else(|_| text.to_string());
                    if let Some(name) = texts.last().filter(|_| is_value) {
                        found.extend(secrets::in_field(name, &text));
                    }
                    texts.push(text);
                }
                is_value = token == Token::Colon;
            }
        }
        found.extend(secrets::in_args(&texts));
        found
    }
}

fn entries(text: &str) -> Result<Map<String, Value>, String> {
    let file = jsonc_parser::parse_to_serde_value(text, &ParseOptions::default())
        .map_err(|error| format!("line {} is not valid JSON", error.line_display()))?;
    let wrong_form = || {
        r#"it must have the form {"mcpServers": {"NAME": {"command": "...", "args": ["..."]}}}"#
            .to_owned()
    };
    let mut file = match file {
        Value::Null => Map::new(),
        Value::Object(file) => file,
        _ => return Err(wrong_form()),
    };
    let lists: Vec<_> = LISTS.iter().filter_map(|key| file.remove(*key)).collect();
    if lists.is_empty() && file.keys().any(|key| !OTHER_KEYS.contains(&key.as_str())) {
        return Err(wrong_form());
    }
    let mut entries = Map::new();
    // Of two entries with one name, that of the first list counts.
    for list in lists.into_iter().rev() {
        match list {
            Value::Object(list) => entries.extend(list),
            Value::Null => {}
            _ => return Err(wrong_form()),
        }
    }
    Ok(entries)
}

fn is_disabled(fields: &Value) -> bool {
    let (disabled, enabled) = (&fields["disabled"], &fields["enabled"]);
    *disabled == true || disabled == "true" || *enabled == false || enabled == "false"
}
