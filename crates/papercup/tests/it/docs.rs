//! The manual's tables are made from the code. `UPDATE_DOCS=1` writes them again.

use std::{env, fs, path::Path};

use papercup_backend::{Capability, Registry};
use papercup_cli_backends as _;
use papercup_http_backends as _;
use papercup_testkit::pins;
use serde_json::Value;
use strum::VariantArray;

use crate::app::App;

fn check(page: &str, table: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(page);
    let text = fs::read_to_string(&path).unwrap();
    let (before, rest) = text.split_once("<!-- generated -->\n").unwrap();
    let (current, after) = rest.split_once("<!-- end -->").unwrap();
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, format!("{before}<!-- generated -->\n{table}<!-- end -->{after}"))
            .unwrap();
    }
    assert_eq!(current, table, "docs/{page} is out of date; run the tests with UPDATE_DOCS=1");
}

fn table(header: &[String], rows: impl Iterator<Item = Vec<String>>) -> String {
    let lines = [header.to_vec(), vec!["---".into(); header.len()]].into_iter().chain(rows);
    lines.map(|cells| format!("| {} |\n", cells.join(" | "))).collect()
}

#[test]
fn backends() {
    let mut header = vec!["Backend".into(), "Tested with".into()];
    header.extend(Capability::VARIANTS.iter().map(ToString::to_string));
    let registry = Registry::linked().unwrap();
    let rows =
        registry.iter().filter(|info| info.id != crate::faults::panics::FRAGILE.id).map(|info| {
            let pin = pins::AGENTS.iter().find(|pin| {
                info.id.split('-').next() == Some(pin.program) && !info.id.ends_with("-api")
            });
            let mut cells = vec![
                format!("`{}`", info.id),
                pin.map(|pin| pin.version.into()).unwrap_or_default(),
            ];
            cells.extend(
                Capability::VARIANTS
                    .iter()
                    .map(|capability| if info.can(*capability) { "✓" } else { "" }.into()),
            );
            cells
        });
    check("backends.md", &table(&header, rows));
}

#[test]
fn settings() {
    let listed: Vec<Value> =
        serde_json::from_str(&App::bare().run(&["settings", "--json"]).ok()).unwrap();
    let rows = listed.iter().map(|row| {
        vec![format!("`{}`", row["name"].as_str().unwrap()), row["about"].as_str().unwrap().into()]
    });
    check("settings.md", &table(&["Setting".into(), "Set it to".into()], rows));
}

#[test]
fn commands() {
    check(
        "commands.md",
        &App::bare()
            .run_with_input(&["chat"], "/help\n")
            .ok()
            .lines()
            .filter(|line| line.starts_with("- "))
            .map(|line| format!("{line}\n"))
            .collect::<String>(),
    );
}

#[test]
fn every_promise_of_security_names_a_test_that_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let sources: String = crate::trust::files_in(&root.join("crates"))
        .iter()
        .filter(|file| file.extension().is_some_and(|kind| kind == "rs"))
        .map(|file| fs::read_to_string(file).unwrap())
        .collect();
    let page = fs::read_to_string(root.join("docs/security.md")).unwrap();
    let tables = page.split("| Test |\n").skip(1);
    let rows = tables.flat_map(|rest| rest.lines().skip(1).take_while(|row| row.starts_with('|')));
    let rows: Vec<_> = rows.collect();
    assert!(!rows.is_empty());
    for row in rows {
        let cell = row.rsplit('|').nth(1).unwrap();
        for name in cell.split(',').map(|name| name.trim().trim_matches('`')) {
            let is_defined = |rest| sources.contains(&format!("fn {name}({rest}"));
            assert!(is_defined(")") || is_defined("subject: &Subject)"), "no test `{name}`: {row}");
        }
    }
}
