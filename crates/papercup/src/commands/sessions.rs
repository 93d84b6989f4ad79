use std::process::ExitCode;

use anyhow::Result;
use papercup_agent::{SessionName, SessionSummary};

use crate::{args::Format, context::Context, table::Table, terminal};

pub(super) async fn run(
    context: &Context,
    delete: Option<SessionName>,
    format: Format,
) -> Result<ExitCode> {
    if let Some(name) = delete {
        context.switchboard().await?.delete_session(&name).await?;
        return Ok(ExitCode::SUCCESS);
    }
    let store = context.store().await?;
    if format.json {
        let items = store.fold_sessions(Ok(b"[".to_vec()), add_item).await??;
        terminal::print_encoded_json(String::from_utf8(items)? + "]").await?;
    } else {
        let table = Table::new(["SESSION", "LAST USED", "BACKEND", "MODEL", "PROJECT"]);
        terminal::print(store.fold_sessions(table, add_row).await?.render()).await?;
    }
    Ok(ExitCode::SUCCESS)
}

fn add_item(
    array: serde_json::Result<Vec<u8>>,
    session: SessionSummary,
) -> serde_json::Result<Vec<u8>> {
    let mut array = array?;
    if array.len() > 1 {
        array.extend(b",\n");
    }
    serde_json::to_writer(&mut array, &session).map(|()| array)
}

fn add_row(
    mut table: Table<5>,
    SessionSummary { name, settings, updated_at, .. }: SessionSummary,
) -> Table<5> {
    let project =
        settings.directories.first().map(|folder| folder.to_string_lossy()).unwrap_or_default();
    let [backend, model] =
        [&settings.backend, &settings.model].map(|text| text.as_deref().unwrap_or_default());
    table.push([name.as_str(), &updated_at, backend, model, &project]);
    table
}
