//! A home for one session. Gemini CLI takes its settings from files alone, so this one holds a
//! changed copy of the user's, and links to all the rest: login, history, skills.

use std::{fs, io, os::unix::fs::symlink, path::Path};

use json_comments::StripComments;
use papercup_backend::{Effort, SessionOptions};
use serde_json::{Value, json};

use super::{Bridge, is_bypassed};
use crate::ScratchFolder;

const SETTINGS: &str = "settings.json";
/// Its content is added to the system prompt.
const MEMORY: &str = "GEMINI.md";

pub(super) fn create(
    home: ScratchFolder,
    users_home: &Path,
    options: &SessionOptions,
    bridge: Option<Bridge>,
) -> io::Result<ScratchFolder> {
    let (users, ours) = (users_home.join(".gemini"), home.path().join(".gemini"));
    fs::create_dir(&ours)?;
    // The conversations, which must outlast this home.
    fs::create_dir_all(users.join("tmp"))?;

    let settings = read_or(&users.join(SETTINGS), "{}")?;
    let settings = serde_json::from_reader(StripComments::new(settings.as_bytes()));
    let mut settings = Value::Object(settings.map_err(|error| {
        io::Error::other(format!("{} is not valid: {error}", users.join(SETTINGS).display()))
    })?);
    adjust(&mut settings, options);
    if let Some(bridge) = bridge {
        for (key, command) in bridge.install(home.path())? {
            *at(&mut settings, &["tools", key]) = command.into();
        }
    }
    fs::write(ours.join(SETTINGS), settings.to_string())?;

    let memory = read_or(&users.join(MEMORY), "")?;
    let prompt = options.system_prompt.as_deref().unwrap_or_default();
    fs::write(ours.join(MEMORY), format!("{memory}\n\n{prompt}"))?;

    for entry in fs::read_dir(&users)? {
        let name = entry?.file_name();
        if name != SETTINGS && name != MEMORY && !(name == "extensions" && options.read_only()) {
            symlink(users.join(&name), ours.join(&name))?;
        }
    }
    symlink(users_home.join(".agents"), home.path().join(".agents"))?;
    // In an untrusted project it looks for its key only in this place.
    let keys = Some(users.join(".env")).filter(|file| file.exists());
    symlink(keys.unwrap_or(users_home.join(".env")), home.path().join(".env"))?;
    Ok(home)
}

fn adjust(settings: &mut Value, options: &SessionOptions) {
    if let Some(effort) = options.effort {
        let (level, budget) = match effort {
            // Gemini CLI has no way back from a refusal, so these are the least that all models take.
            Effort::None | Effort::Minimal => ("LOW", 512),
            Effort::Low => ("LOW", 1024),
            Effort::Medium => ("MEDIUM", 8192),
            _ => ("HIGH", 24576),
        };
        // Every chat model extends one of these two.
        for (family, thinking) in [
            ("chat-base-3", json!({"thinkingLevel": level})),
            ("chat-base-2.5", json!({"thinkingBudget": budget})),
        ] {
            let config = json!({"generateContentConfig": {"thinkingConfig": thinking}});
            let entry = json!({"match": {"model": family}, "modelConfig": config});
            match at(settings, &["modelConfigs", "customOverrides"]) {
                Value::Array(overrides) => overrides.push(entry),
                none => *none = json!([entry]),
            }
        }
    }
    // The user may have chosen other names for it.
    match at(settings, &["context", "fileName"]) {
        Value::Array(names) => names.push(MEMORY.into()),
        name @ Value::String(_) => *name = json!([name, MEMORY]),
        none => *none = MEMORY.into(),
    }
    *at(settings, &["advanced", "ignoreLocalEnv"]) = true.into();
    if !is_bypassed(options) {
        *at(settings, &["hooksConfig", "enabled"]) = false.into();
        *at(settings, &["context", "includeDirectories"]) = json!([]);
    }
    if options.read_only() {
        *at(settings, &["mcpServers"]) = json!({});
    }
}

/// Unlike indexing, this does not panic at a value of the wrong type.
fn at<'a>(settings: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(settings, |value, key| {
        if !value.is_object() {
            *value = json!({});
        }
        &mut value[key]
    })
}

fn read_or(path: &Path, default: &str) -> io::Result<String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(default.into()),
        read => read,
    }
}
