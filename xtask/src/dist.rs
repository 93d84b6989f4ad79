//! Packages the crates, and builds the archive from those packages alone.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use semver::Version;
use toml_edit::{Array, DocumentMut, value};
use xshell::{Shell, cmd};

use crate::workspace;

const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "papercup.bash"), ("fish", "papercup.fish"), ("zsh", "_papercup")];

/// Gives the archive's path.
pub(crate) fn build(sh: &Shell) -> Result<PathBuf> {
    let (target, version) = (workspace::target()?, workspace::version(sh)?);
    let _shared = sh.push_env("CARGO_TARGET_DIR", &target);
    cmd!(sh, "cargo fetch --locked").run()?;
    let packages = package(sh, &version, &target)?;
    {
        let _inside = sh.push_dir(packages);
        cmd!(sh, "cargo build --offline --release -p papercup").run()?;
        // The one crate that papercup does not use.
        cmd!(sh, "cargo check --offline -p papercup-testkit --all-features").run()?;
    }
    archive(sh, &version, &target)
}

/// Unpacks the packages as a workspace, in which they find each other as they would in the registry.
/// Cargo's own verification would build their dependencies again for each of them.
fn package(sh: &Shell, version: &Version, target: &Path) -> Result<PathBuf> {
    let crates = workspace::crates(sh)?;
    let selection = crates.iter().map(|name| format!("--package={name}"));
    cmd!(sh, "cargo package --locked --allow-dirty --no-verify {selection...}").run()?;

    let folder = target.join("dist/packages");
    sh.remove_path(&folder)?;
    sh.create_dir(&folder)?;
    let mut manifest: DocumentMut =
        "[workspace]\nresolver = '3'\n[patch.crates-io]\n[profile]".parse()?;
    let mut members = Array::new();
    for name in &crates {
        let package = format!("{name}-{version}");
        // `-m`: with a package's own fixed dates, cargo would take an earlier build for this one.
        cmd!(sh, "tar -xzmf {target}/package/{package}.crate -C {folder}").quiet().run()?;
        manifest["patch"]["crates-io"][name]["path"] = value(&package);
        members.push(package);
    }
    manifest["workspace"]["members"] = value(members);
    manifest["profile"]["release"] = workspace::manifest(sh, ".")?["profile"]["release"].clone();
    sh.write_file(folder.join("Cargo.toml"), manifest.to_string())?;
    sh.copy_file("Cargo.lock", &folder)?;
    Ok(folder)
}

fn archive(sh: &Shell, version: &Version, target: &Path) -> Result<PathBuf> {
    let name = format!("papercup-{version}-{}", cmd!(sh, "rustc --print host-tuple").read()?);
    let (dist, home) = (target.join("dist"), sh.create_temp_dir()?);
    let folder = dist.join(&name);
    sh.remove_path(&folder)?;
    sh.create_dir(&folder)?;
    sh.copy_file(target.join("release/papercup"), &folder)?;
    cmd!(sh, "cp -R README.md CHANGELOG.md LICENSE-APACHE LICENSE-MIT docs {folder}").run()?;
    // What the manual links to.
    for file in cmd!(sh, "git ls-files examples crates/*/README.md").read()?.lines() {
        sh.write_file(folder.join(file), sh.read_binary_file(file)?)?;
    }
    sh.write_file(folder.join("THIRD-PARTY.txt"), third_party(sh)?)?;

    let papercup = || cmd!(sh, "{folder}/papercup").env_clear().env("HOME", home.path());
    papercup().arg("man").arg(folder.join("man1")).run()?;
    for (shell, file) in COMPLETIONS {
        let script = papercup().args(["completions", shell]).read()?;
        sh.write_file(folder.join("completions").join(file), script + "\n")?;
    }

    let (_inside, file) = (sh.push_dir(&dist), format!("{name}.tar.gz"));
    // Without the variable, a Mac adds its own metadata files.
    cmd!(sh, "tar --numeric-owner -czf {file} {name}").env("COPYFILE_DISABLE", "1").run()?;
    let checksum = cmd!(sh, "shasum --algorithm 256 {file}").read()?;
    sh.write_file(format!("{file}.sha256"), checksum + "\n")?;
    Ok(dist.join(file))
}

/// The notices of the crates in the binary, whose licences ask that they go with it.
fn third_party(sh: &Shell) -> Result<String> {
    let used: BTreeSet<_> = workspace::tree(sh, "-p papercup")?.into_iter().collect();
    let metadata = cmd!(sh, "cargo metadata --locked --format-version=1").read()?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let mut notices =
        "papercup is built from these crates, whose source is on crates.io.\n\n".to_owned();
    let mut texts = BTreeMap::<String, Vec<String>>::new();
    for package in metadata["packages"].as_array().context("cargo lists no packages")? {
        let [name, version, licence, manifest] = ["name", "version", "license", "manifest_path"]
            .map(|field| package[field].as_str().unwrap_or_default());
        if package["source"].is_null() || !used.contains(&(name.into(), version.into())) {
            continue;
        }
        writeln!(notices, "{name} {version}: {licence}")?;
        for file in sh.read_dir(Path::new(manifest).with_file_name(""))? {
            let title = file.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
            let is_notice = ["LICEN", "COPY", "NOTICE"].iter().any(|it| title.starts_with(it));
            if is_notice && file.is_file() {
                let text = String::from_utf8_lossy(&sh.read_binary_file(file)?).trim().to_owned();
                texts.entry(text).or_default().push(format!("{name} {version}"));
            }
        }
    }
    for (text, crates) in texts {
        write!(notices, "\n======== {}\n\n{text}\n", crates.join(", "))?;
    }
    Ok(notices)
}
