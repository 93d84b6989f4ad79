//! Installs the pinned programs that the tests run.

use std::{env, fs::File, path::PathBuf};

use anyhow::{Context, Result};
use papercup_testkit::pins::{AGENTS, NODE, OPENAI_SDK, PYTHON, Package, Pin, SMART_TURN};
use xshell::{Shell, cmd};

/// The library under pixi, for machines without micromamba. It has no executable.
const RATTLER: Pin = Pin::new("rattler", "0.28.0", Package::Pip("py-rattler"));

const RATTLER_INSTALL: &str = "
import asyncio, sys
from rattler import VirtualPackage, install, solve

async def main(prefix, spec):
    records = await solve(['conda-forge'], [spec], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)

asyncio.run(main(*sys.argv[1:]))
";

/// Installs every coding agent, SDK and packaged model that is missing.
pub(crate) fn install(sh: &Shell) -> Result<()> {
    once(sh, SMART_TURN, || {
        let (python, folder) = (ensure(sh, PYTHON)?, SMART_TURN.folder());
        let flags = ["--quiet", "--no-deps", "--no-compile", "--disable-pip-version-check"];
        let package = format!("pipecat-ai=={}", SMART_TURN.version);
        Ok(cmd!(sh, "{python} -m pip install {flags...} --target {folder} {package}")
            .quiet()
            .run()?)
    })?;
    AGENTS.iter().chain([&OPENAI_SDK]).try_for_each(|pin| ensure(sh, *pin).map(drop))
}

/// Installs a program unless it is there, and gives the path of its executable.
pub(crate) fn ensure(sh: &Shell, pin: Pin) -> Result<PathBuf> {
    let (folder, version) = (pin.folder(), pin.version);
    once(sh, pin, || match pin.package {
        Package::Conda(name) => from_conda(sh, pin, &format!("{name}=={version}")),
        Package::Npm(name) => {
            let npm = ensure(sh, NODE)?.with_file_name("npm");
            let inherited = env::var_os("PATH").unwrap_or_default();
            let path = [NODE.folder().join("bin")].into_iter().chain(env::split_paths(&inherited));
            let flags = ["--global", "--no-audit", "--no-fund", "--loglevel=error"];
            // The package's own script puts its native program in place.
            let install = cmd!(
                sh,
                "{npm} install {flags...} --allow-scripts={name} --prefix {folder} {name}@{version}"
            );
            Ok(install.env("PATH", env::join_paths(path)?).quiet().run()?)
        }
        Package::Pip(_) => from_pip(sh, ensure(sh, PYTHON)?, pin),
    })?;
    Ok(pin.path())
}

/// Runs `install` in an empty place, unless it has succeeded before.
pub(crate) fn once(sh: &Shell, pin: Pin, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let (folder, Pin { program, version, .. }) = (pin.folder(), pin);
    sh.create_dir(folder.parent().context("the cache has no path")?)?;
    // Two checkouts share the cache, and may be set up at the same time.
    let lock = File::create(folder.with_added_extension("lock"))?;
    lock.lock()?;
    if !pin.receipt().exists() {
        eprintln!("installing {program} {version}");
        sh.remove_path(&folder)?;
        install().with_context(|| format!("cannot install {program} {version}"))?;
        sh.write_file(pin.receipt(), "")?;
    }
    Ok(())
}

fn from_conda(sh: &Shell, pin: Pin, spec: &str) -> Result<()> {
    let folder = pin.folder();
    if let Ok(micromamba) = which::which("micromamba") {
        let flags = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge"];
        cmd!(sh, "{micromamba} create {flags...} --prefix {folder} {spec}").quiet().run()?;
    } else {
        once(sh, RATTLER, || from_pip(sh, "python3".into(), RATTLER))
            .context("conda-forge packages need either micromamba, or python3 with venv")?;
        let python = RATTLER.folder().join("bin/python");
        cmd!(sh, "{python} -c {RATTLER_INSTALL} {folder} {spec}").quiet().run()?;
    }
    Ok(())
}

fn from_pip(sh: &Shell, python: PathBuf, pin: Pin) -> Result<()> {
    let (folder, version) = (pin.folder(), pin.version);
    let (Package::Pip(name) | Package::Npm(name) | Package::Conda(name)) = pin.package;
    cmd!(sh, "{python} -m venv {folder}").quiet().run()?;
    // Python compiles on first use, and most modules are never used.
    let flags = ["--quiet", "--no-compile", "--disable-pip-version-check"];
    Ok(cmd!(sh, "{folder}/bin/pip install {flags...} {name}=={version}").quiet().run()?)
}
