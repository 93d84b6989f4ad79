//! Running the tests and the linters.

use anyhow::Result;
use papercup_testkit::pins::{Package, Pin};
use xshell::{Shell, cmd};

use crate::{agents, layers, system};

const CARGO_DENY: Pin = Pin::new("cargo-deny", "0.19.0", Package::Conda("cargo-deny"));

/// Runs cargo in a network namespace that has loopback alone, so that no test, and no agent that a
/// test starts, can reach a real service.
pub(crate) fn on_loopback<const N: usize>(
    sh: &Shell,
    cargo: [&str; N],
    args: &[String],
) -> Result<()> {
    let as_user: &[_] =
        if system::is_root(sh)? { &[] } else { &["--map-current-user", "--keep-caps"] };
    let script = r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@""#;
    let isolated = || cmd!(sh, "unshare --net {as_user...} sh -c {script} sh").quiet();
    let command = if isolated().arg("true").ignore_stderr().run().is_ok() {
        isolated().arg("cargo")
    } else {
        eprintln!("This system cannot make a network namespace, so the network stays reachable.");
        cmd!(sh, "cargo")
    };
    Ok(command.args(["--offline", "--locked"]).args(cargo).args(args).run()?)
}

pub(crate) fn lint(sh: &Shell) -> Result<()> {
    system::install(sh, &[system::CALLS, system::TESTS].concat())?;
    cmd!(sh, "cargo fmt --all --check").run()?;
    layers::check(sh)?;
    cmd!(sh, "cargo clippy --workspace --all-targets --locked -- --deny warnings").run()?;
    cmd!(sh, "cargo doc --workspace --lib --no-deps --locked")
        .env("RUSTDOCFLAGS", "--deny warnings")
        .run()?;
    deny(sh, &["licenses", "bans", "sources"])
}

pub(crate) fn deny(sh: &Shell, checks: &[&str]) -> Result<()> {
    let deny = agents::ensure(sh, CARGO_DENY)?;
    Ok(cmd!(sh, "{deny} --locked check --hide-inclusion-graph {checks...}").run()?)
}
