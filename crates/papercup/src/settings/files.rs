//! The two files that hold settings. No error quotes a value, since it may be a key.

use std::{fs, io, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use papercup_backend::Setting;
use papercup_tools::EnvLine;
use toml::{Table, Value};

use super::{
    names::{find, misspelt, unknown},
    value::Written,
};

pub(super) fn config(path: &Path, known: &[Setting]) -> Result<Vec<(String, Written)>> {
    let text = match read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        text => text.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let table: Table = text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let index = before.matches('\n').count();
        let line = EnvLine::parse_all(text.lines().nth(index).unwrap_or_default());
        let name = line
            .first()
            .and_then(|line| find(&line.name, known))
            .map(|it| format!(" ({})", it.name))
            .unwrap_or_default();
        anyhow!("{}, line {}{name}: {}", path.display(), index + 1, error.message())
    })?;
    let (mut values, path) = (Vec::new(), path.display());
    for (key, value) in table {
        let Some(setting @ Setting { name, .. }) = find(&key, known) else {
            bail!("{path}: {}", unknown(&key, known));
        };
        ensure!(values.iter().all(|(seen, _)| seen != name), "{path}: {name} is set twice");
        let value = match value {
            Value::Array(items) => {
                items.into_iter().map(scalar).collect::<Option<_>>().map(Written::Array)
            }
            value => scalar(value).map(Written::Text),
        };
        let value =
            value.with_context(|| format!("{path}: {name} must be text, a number or a list"))?;
        ensure!(value.fits(setting), "{path}: {name} takes one value, not a list");
        values.push((name.to_string(), value));
    }
    Ok(values)
}

/// Other programs may share this file. Their lines are given too, and are never an error.
pub(super) fn env_file(
    path: &Path,
    known: &[Setting],
    warnings: &mut Vec<String>,
) -> Result<Vec<(String, Written)>> {
    let text = read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut values = Vec::new();
    for EnvLine { number, name: key, value, .. } in EnvLine::parse_all(&text) {
        let place = format!("{}, line {number}", path.display());
        match find(&key, known) {
            Some(Setting { name, .. }) => {
                ensure!(value.is_some(), "{place}: expected {name}=value or {name}=\"value\"");
            }
            None => warnings.extend(misspelt(&key, known).map(|it| format!("{place}: {it}"))),
        }
        values.extend(value.map(|value| (key, Written::Text(value))));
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

fn scalar(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Integer(number) => Some(number.to_string()),
        Value::Float(number) => Some(number.to_string()),
        Value::Boolean(flag) => Some(flag.to_string()),
        _ => None,
    }
}
