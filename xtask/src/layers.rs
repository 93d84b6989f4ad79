//! Checks that dependencies point the way that the crate table of `docs/architecture.md` says, and
//! that a program pays only for what it links.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use xshell::Shell;

use crate::workspace;

const TABLE: &str = "docs/architecture.md";

const SOUND: &[&str] =
    &["papercup-audio", "papercup-speech", "cpal", "opus2", "rten", "songbird", "symphonia"];
const DISCORD: &[&str] = &["papercup-bot", "twilight-model"];
const SQLITE: &[&str] = &["libsqlite3-sys"];

/// A selection of packages and features, and what it must not build.
const LIGHT: &[(&str, &[&[&str]])] = &[
    ("-p papercup-backend -p papercup-http-backends --all-features", &[SOUND, DISCORD, SQLITE]),
    ("-p papercup --no-default-features", &[SOUND, DISCORD]),
    ("-p papercup --no-default-features --features discord", &[SOUND]),
];

pub(crate) fn check(sh: &Shell) -> Result<()> {
    let (page, crates) = (sh.read_file(TABLE)?, workspace::crates(sh)?);
    let table = uses(&page);
    for name in &crates {
        let allowed =
            reach(&table, name).with_context(|| format!("{TABLE} has no row for {name}"))?;
        for (used, _) in workspace::tree(sh, &format!("-p {name} --all-features"))? {
            let is_allowed = allowed.contains(used.as_str()) || allowed.contains("papercup-all");
            ensure!(
                is_allowed || !crates.contains(&used),
                "{name} may not use {used}; see {TABLE}"
            );
        }
    }
    for (selection, heavy) in LIGHT {
        for (used, _) in workspace::tree(sh, selection)? {
            ensure!(
                !heavy.concat().contains(&used.as_str()),
                "`{selection}` must not build {used}"
            );
        }
    }
    Ok(())
}

type Uses<'a> = BTreeMap<&'a str, Vec<String>>;

/// Each crate of the first column, with those of the last.
fn uses(page: &str) -> Uses<'_> {
    let rows = page.lines().filter_map(|line| {
        let (name, rest) = line.strip_prefix("| `")?.split_once('`')?;
        let used = rest.rsplit('|').nth(1)?.split([',', ' ']).filter(|name| !name.is_empty());
        Some((name, used.map(|name| format!("papercup-{name}")).collect()))
    });
    rows.collect()
}

/// A crate, what it may use, and what those may use.
fn reach<'a>(table: &'a Uses, name: &str) -> Option<BTreeSet<&'a str>> {
    let (mut reached, mut waiting) = (BTreeSet::new(), vec![*table.get_key_value(name)?.0]);
    while let Some(name) = waiting.pop() {
        if reached.insert(name) {
            waiting.extend(table.get(name).into_iter().flatten().map(String::as_str));
        }
    }
    Some(reached)
}
