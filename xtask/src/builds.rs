//! Checks that take builds of their own, and so are too slow for every change.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::workspace;

const SEMVER_CHECKS: &str = "cargo-semver-checks@0.51.0";

/// In a build of the whole workspace, one crate's features can hide what another forgot to ask for.
pub(crate) fn each_feature(sh: &Shell, only: Vec<String>) -> Result<()> {
    for name in if only.is_empty() { workspace::crates(sh)? } else { only } {
        let manifest = workspace::manifest(sh, &format!("crates/{name}"))?;
        let table = manifest.get("features").and_then(|features| features.as_table());
        let features = table.into_iter().flatten().map(|(feature, _)| feature);
        for feature in [""].into_iter().chain(features.filter(|feature| *feature != "default")) {
            cmd!(sh, "cargo check --locked -p {name} --no-default-features --features={feature}")
                .run()?;
        }
    }
    Ok(())
}

/// Nothing calls a backend that registers itself, so an optimiser could take it for dead code.
pub(crate) fn lto(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo build --locked --profile=lto -p papercup-examples --bin=custom-binary")
        .run()?;
    let (binary, home) = (workspace::target()?.join("lto/custom-binary"), sh.create_temp_dir()?);
    let list = cmd!(sh, "{binary} backends").env_clear().env("HOME", home.path()).read()?;
    for id in ["shout", "claude-code", "anthropic-api", "echo"] {
        ensure!(list.lines().any(|line| line.starts_with(id)), "{id} is missing from:\n{list}");
    }
    Ok(())
}

/// Fails if the API has changed more since the last release than the version says.
pub(crate) fn semver(sh: &Shell) -> Result<()> {
    let tags = cmd!(sh, "git tag --list v* --no-contains HEAD --merged HEAD --sort=-creatordate");
    let tags = tags.read()?;
    let Some(last) = tags.lines().next() else {
        eprintln!("There is no earlier release to compare the API with.");
        return Ok(());
    };
    let target = workspace::target()?;
    let tools = target.join("tools");
    cmd!(sh, "cargo install --locked --root {tools} {SEMVER_CHECKS}").run()?;
    let check = cmd!(sh, "{tools}/bin/cargo-semver-checks semver-checks --workspace")
        // It ignores the lock file, and the newest dependencies may need a newer Rust.
        .env("CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS", "fallback")
        // Or it would build the dependencies again for each version of each crate.
        .env("CARGO_BUILD_BUILD_DIR", target.join("semver-build"));
    Ok(check.args(["--baseline-rev", last]).run()?)
}
