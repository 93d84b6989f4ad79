use std::process::ExitCode;

use anyhow::Result;
use papercup_agent::{Catalog, CatalogEntry};

use crate::{args::Format, context::Context, table, terminal};

pub(super) async fn run(
    context: &Context,
    refresh: bool,
    backend: Option<String>,
    format: Format,
) -> Result<ExitCode> {
    let only = backend.map(|id| context.registry.get(&id)).transpose()?;
    let board = context.switchboard().await?;
    let failures = if refresh { Catalog::refresh(&board, only).await } else { Vec::new() };
    for failure in &failures {
        terminal::note(failure).await;
    }

    let catalog = Catalog::of(&board).await?;
    let wanted = |entry: &&CatalogEntry| only.is_none_or(|info| entry.backends.contains(info.id));
    let entries: Vec<_> = catalog.iter().filter(wanted).collect();
    if format.json {
        terminal::print_json(&entries).await?;
    } else {
        let header = ["MODEL", "$/M IN", "$/M OUT", "BACKENDS", "ENDS"];
        table::print(header, entries.into_iter().map(cells)).await?;
    }
    Ok(super::exit_code(failures.is_empty()))
}

fn cells(entry: &CatalogEntry) -> [String; 5] {
    let dollars = |price: Option<f64>| price.map_or("unknown".into(), |price| price.to_string());
    [
        entry.id.clone(),
        dollars(entry.price.map(|price| price.input)),
        dollars(entry.price.map(|price| price.output)),
        Vec::from_iter(entry.backends.iter().copied()).join(", "),
        entry.shutdown_date.clone().unwrap_or_default(),
    ]
}
