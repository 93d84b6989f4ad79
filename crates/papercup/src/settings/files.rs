//! The two files that hold settings. No error quotes a value, since it may be a key.

use std::{fs, io, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use papercup_backend::Setting;
use toml::{Table, Value};

use super::names::{find, misspelt, unknown};

pub(super) fn config(path: &Path, known: &[Setting]) -> Result<Vec<(String, String)>> {
    let text = match read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        text => text.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let table: Table = text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let index = before.matches('\n').count();
        let (key, _) = split_name(text.lines().nth(index).unwrap_or_default());
        let name = find(key, known).map(|it| format!(" ({})", it.name)).unwrap_or_default();
        anyhow!("{}, line {}{name}: {}", path.display(), index + 1, error.message())
    })?;
    let (mut values, path) = (Vec::new(), path.display());
    for (key, value) in table {
        let Some(Setting { name, .. }) = find(&key, known) else {
            bail!("{path}: {}", unknown(&key, known));
        };
        ensure!(values.iter().all(|(seen, _)| seen != name), "{path}: {name} is set twice");
        let value = match value {
            Value::Array(items) => items.into_iter().map(scalar).collect(),
            value => scalar(value).map(|text| vec![text]),
        };
        let value: Vec<_> =
            value.with_context(|| format!("{path}: {name} must be text, a number or a list"))?;
        values.push((name.to_string(), value.join(",")));
    }
    Ok(values)
}

/// Other programs may share this file. Their lines are given too, and are never an error.
pub(super) fn env_file(
    path: &Path,
    known: &[Setting],
    warnings: &mut Vec<String>,
) -> Result<Vec<(String, String)>> {
    let text = read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut values = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let place = format!("{}, line {number}", path.display());
        let (key, rest) = split_name(line);
        let value = rest.trim_start().strip_prefix('=').and_then(unquote);
        match find(key, known) {
            Some(Setting { name, .. }) => {
                ensure!(value.is_some(), "{place}: expected {name}=value or {name}=\"value\"");
            }
            None => warnings.extend(misspelt(key, known).map(|it| format!("{place}: {it}"))),
        }
        values.extend(value.map(|value| (key.to_owned(), value)));
    }
    if values.iter().all(|(key, _)| find(key, known).is_none()) {
        warnings.push(format!("{} holds none of papercup's settings", path.display()));
    }
    Ok(values)
}

fn read(path: &Path) -> io::Result<String> {
    let text = fs::read_to_string(path)?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// The name that a line begins with, and the rest.
fn split_name(line: &str) -> (&str, &str) {
    let line = line.trim_start();
    let line = line.strip_prefix("export ").unwrap_or(line).trim_start();
    line.split_at(
        line.find(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).unwrap_or(line.len()),
    )
}

/// Nothing is substituted, or a cap of `$5` would be no cap. Only quotes make a backslash special.
fn unquote(value: &str) -> Option<String> {
    if !value.trim_start().starts_with(['"', '\'']) {
        return value.replace('\t', " ").split(" #").next().map(Into::into);
    }
    let [word] = shell_words::split(value.trim()).ok()?.try_into().ok()?;
    Some(word)
}

fn scalar(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Integer(number) => Some(number.to_string()),
        Value::Float(number) => Some(number.to_string()),
        Value::Boolean(flag) => Some(flag.to_string()),
        _ => None,
    }
}
