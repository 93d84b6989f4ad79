use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use crate::{args::Format, context::Context, table, terminal};

#[derive(Serialize)]
struct Row {
    name: &'static str,
    /// A secret shows only that it is set.
    value: Option<String>,
    about: &'static str,
}

pub(super) async fn run(context: &Context, format: Format) -> Result<ExitCode> {
    let mut rows: Vec<_> = (context.known_settings().iter())
        .map(|setting| {
            let value = context.settings.get(setting).map(|value| {
                if setting.secret {
                    "(set)".into()
                } else {
                    terminal::redacted(&without_password(value))
                }
            });
            Row { name: setting.name, value, about: setting.about }
        })
        .collect();
    rows.sort_by_key(|row| row.name);
    rows.dedup_by_key(|row| row.name);
    if format.json {
        terminal::print_json(&rows).await?;
    } else {
        let cells = rows
            .into_iter()
            .map(|row| [row.name.into(), row.value.unwrap_or_default(), row.about.into()]);
        table::print(["SETTING", "VALUE", "SET IT TO"], cells).await?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Here even a password that is an ordinary word, which the redactor leaves alone, is hidden.
fn without_password(value: &str) -> String {
    let login =
        value.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
    match login.and_then(|(login, _)| login.split_once(':')) {
        Some((_, password)) => value.replacen(&format!(":{password}@"), ":[redacted]@", 1),
        None => value.into(),
    }
}
