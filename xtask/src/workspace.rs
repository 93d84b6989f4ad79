//! What the manifests say.

use std::path::PathBuf;

use anyhow::{Context, Result};
use semver::Version;
use toml_edit::DocumentMut;
use xshell::{Shell, cmd};

/// The names of the crates that are published.
pub(crate) fn crates(sh: &Shell) -> Result<Vec<String>> {
    let folders = sh.read_dir("crates")?.into_iter().filter(|it| it.join("Cargo.toml").exists());
    Ok(folders.filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned())).collect())
}

pub(crate) fn manifest(sh: &Shell, folder: &str) -> Result<DocumentMut> {
    Ok(sh.read_file(format!("{folder}/Cargo.toml"))?.parse()?)
}

pub(crate) fn version(sh: &Shell) -> Result<Version> {
    let manifest = manifest(sh, ".")?;
    let version = manifest["workspace"]["package"]["version"].as_str();
    Ok(version.context("the workspace has no version")?.parse()?)
}

/// The name and version of all that a selection of packages and features builds.
pub(crate) fn tree(sh: &Shell, selection: &str) -> Result<Vec<(String, String)>> {
    let selection = selection.split(' ');
    let tree =
        cmd!(sh, "cargo tree --locked --edges=no-dev --prefix=none {selection...}").read()?;
    let packages = tree.lines().filter_map(|line| {
        let (name, rest) = line.split_once(" v")?;
        Some((name.to_owned(), rest.split(' ').next()?.to_owned()))
    });
    Ok(packages.collect())
}

/// Found from this program's own place, which is in the target folder wherever that is.
pub(crate) fn target() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.ancestors().nth(2).context("no target folder")?.to_owned())
}
