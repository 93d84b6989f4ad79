//! Debian packages.

use std::io::{IsTerminal, stdin};

use anyhow::{Result, bail};
use xshell::{Shell, cmd};

/// To build papercup and hold a call.
pub(crate) const CALLS: &[&str] = &[
    "build-essential",
    "ca-certificates",
    "espeak-ng",
    "git",
    "libasound2-dev",
    "libopus-dev",
    "pkg-config",
    "pulseaudio-utils",
];

/// For the tests as well. `pocketsphinx-testdata` is recorded human speech in English, and
/// `asterisk-core-sounds-fr-wav` in French.
pub(crate) const TESTS: &[&str] = &[
    "asterisk-core-sounds-fr-wav",
    "ffmpeg",
    "iproute2",
    "kakasi",
    "libasound2-plugins",
    "pocketsphinx-testdata",
    "procps",
    "pulseaudio",
    "python3-venv",
    "strace",
    "tmux",
];

/// Installs those that are missing, asking first if somebody is there.
pub(crate) fn install(sh: &Shell, packages: &[&str]) -> Result<()> {
    if which::which("apt-get").is_err() {
        eprintln!("This is not Debian, so see to your system's form of: {}", packages.join(" "));
        return Ok(());
    }
    let format = "${db:Status-Status} ${Package}\n";
    let listed = cmd!(sh, "dpkg-query --show --showformat={format} {packages...}");
    let listed = listed.ignore_status().ignore_stderr().read()?;
    let installed: Vec<_> =
        listed.lines().filter_map(|line| line.strip_prefix("installed ")).collect();
    let missing: Vec<_> =
        packages.iter().copied().filter(|name| !installed.contains(name)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    if stdin().is_terminal() {
        eprint!("Install {} with apt-get? [Y/n] ", missing.join(" "));
        let answer = stdin().lines().next().transpose()?.map(|line| line.trim().to_lowercase());
        if !matches!(answer.as_deref(), Some("" | "y" | "yes")) {
            bail!("install them yourself, and run this again: {}", missing.join(" "));
        }
    }
    let apt = |arguments: &[&str]| {
        let command = ["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet", "--yes"];
        match is_root(sh)? {
            true => cmd!(sh, "env {command...} {arguments...}").run(),
            false => cmd!(sh, "sudo env {command...} {arguments...}").run(),
        }
    };
    apt(&["update"])?;
    // Never at the cost of something that is installed, such as the desktop's sound server.
    Ok(apt(&[&["install", "--no-install-recommends", "--no-remove"], &missing[..]].concat())?)
}

pub(crate) fn is_root(sh: &Shell) -> xshell::Result<bool> {
    Ok(cmd!(sh, "id -u").read()? == "0")
}
