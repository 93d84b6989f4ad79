//! Set-up, tests, benchmarks and releases for this repository.
#![expect(clippy::print_stderr, reason = "this is a command-line tool")]

mod agents;
mod builds;
mod checks;
mod dist;
mod layers;
mod models;
mod release;
mod system;
mod workspace;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use papercup_testkit::pins::{Package, Pin};
use xshell::{Shell, cmd};

const PRICES: Pin = Pin::new("genai-prices", "0.4.2", Package::Pip("genai-prices"));

/// Set-up, tests, benchmarks and releases for this repository.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install what is missing: system packages, and the agents and models that the tests use
    Setup {
        /// Only what it takes to build papercup and hold a call
        #[arg(long)]
        no_tests: bool,
    },
    /// Set up, build, and start a call
    Talk {
        /// Passed to `papercup talk`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Set up, and run all tests
    Test {
        /// Passed to `cargo test`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Run rustfmt, clippy, rustdoc and cargo-deny, and check which crate uses which
    Lint,
    /// Check that each crate builds with no features, and with each one alone
    Features {
        /// By default all
        crates: Vec<String>,
    },
    /// Check that a backend from another crate survives link-time optimisation
    Lto,
    /// Look the dependencies up in RustSec's advisories
    Advisories,
    /// Compare the crates' API with the last release
    Semver,
    /// Package the crates, and build an archive from the packages into target/dist
    Dist,
    /// Set the version, date the changelog, do what `semver` and `dist` do, commit and tag
    Release(release::Release),
    /// Time the release build. Keep the machine otherwise idle
    Bench {
        what: Benchmark,
        /// Passed to the benchmark
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Keep 50 text sessions and 2 calls going, and fail on a leak or a lost reply
    Soak {
        /// How long. The first third is the warm-up, and idle sessions last for five minutes
        #[arg(long, default_value_t = 30)]
        minutes: u32,
        /// The papercup to run, instead of a release build
        #[arg(long)]
        binary: Option<PathBuf>,
    },
    /// Kill the bot, workers, agents and calls at random points, and fail if anything is lost or left
    Faults {
        /// How many kills
        #[arg(long, default_value_t = 200)]
        rounds: u64,
        /// Decides what is sent, who is killed and when
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Write the model catalog's snapshot again, from the pinned genai-prices
    Prices,
}

#[derive(Clone, Copy, ValueEnum)]
enum Benchmark {
    /// A call, stage by stage
    Voice,
    /// Transcribing and speaking alone, project names, and several calls at once
    Speech,
    /// Time to first text through each coding agent
    Backends,
    /// The Realtime engine's own delays, in the tests' unoptimised build
    Realtime,
    /// Listing and resuming among 10,000 sessions, a session of 2,000 turns, and large messages
    Sessions,
}

fn main() -> Result<()> {
    // Not `env!`: checkouts that share a target folder also share this program.
    let own = std::env::var_os("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?;
    forget_own_package();
    let sh = Shell::new()?;
    let root = Path::new(&own).parent().context("xtask has no parent")?;
    let started_in = sh.current_dir();
    sh.change_dir(root);
    match Task::parse() {
        Task::Setup { no_tests: true } => set_up(&sh),
        Task::Setup { no_tests: false } => set_up_tests(&sh),
        Task::Talk { args } => {
            set_up(&sh)?;
            let mut talk = std::process::Command::new(build_release(&sh)?);
            hand_over(talk.arg("talk").args(args).current_dir(started_in))
        }
        Task::Test { args } => {
            set_up_tests(&sh)?;
            checks::on_loopback(&sh, ["test", "--workspace", "--no-fail-fast"], &args)
        }
        Task::Lint => checks::lint(&sh),
        Task::Features { crates } => set_up(&sh).and_then(|()| builds::each_feature(&sh, crates)),
        Task::Lto => set_up(&sh).and_then(|()| builds::lto(&sh)),
        Task::Advisories => checks::deny(&sh, &["advisories"]),
        Task::Semver => set_up(&sh).and_then(|()| builds::semver(&sh)),
        Task::Dist => set_up(&sh).and_then(|()| dist::build(&sh)).map(drop),
        Task::Release(release) => set_up(&sh).and_then(|()| release.run(&sh)),
        Task::Bench { what: Benchmark::Realtime, args } => {
            set_up_tests(&sh)?;
            checks::on_loopback(
                &sh,
                ["bench", "--workspace", "--profile=dev", "--bench=latency", "--"],
                &args,
            )
        }
        Task::Bench { what, args } => {
            set_up_tests(&sh)?;
            let name = what.to_possible_value().context("a benchmark has no name")?;
            measure(&sh, &build_release(&sh)?, [name.get_name().into()].into_iter().chain(args))
        }
        Task::Soak { minutes, binary } => {
            set_up_tests(&sh)?;
            let binary = binary.map_or_else(|| build_release(&sh), |it| Ok(started_in.join(it)))?;
            measure(&sh, &binary, ["soak".into(), format!("--minutes={minutes}")])
        }
        Task::Faults { rounds, seed } => {
            set_up_tests(&sh)?;
            sh.set_var("PAPERCUP_KILLS", rounds.to_string());
            sh.set_var("PAPERCUP_SEED", seed.to_string());
            let test =
                ["test", "--workspace", "--test=papercup", "faults::kills", "--", "--nocapture"];
            checks::on_loopback(&sh, test, &[])
        }
        Task::Prices => {
            let python = agents::ensure(&sh, PRICES)?.with_file_name("python");
            let snapshot = cmd!(sh, "{python} xtask/src/prices.py").read()?;
            Ok(sh.write_file("crates/papercup-agent/src/catalog/snapshot.json", snapshot + "\n")?)
        }
    }
}

/// `cargo run` describes this package in the environment. Build scripts such as ring's watch those
/// variables, so passing them on would rebuild much of what a plain `cargo build` has built.
#[expect(unsafe_code)]
fn forget_own_package() {
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            // SAFETY: `main` calls this before it starts any other thread.
            unsafe { std::env::remove_var(name) };
        }
    }
}

fn set_up(sh: &Shell) -> Result<()> {
    system::install(sh, system::CALLS)
}

fn set_up_tests(sh: &Shell) -> Result<()> {
    system::install(sh, &[system::CALLS, system::TESTS].concat())?;
    agents::install(sh)?;
    cmd!(sh, "cargo test --workspace --locked --no-run").run()?;
    models::fetch(sh, &binary("debug")?)
}

fn measure(sh: &Shell, binary: &Path, args: impl IntoIterator<Item = String>) -> Result<()> {
    // Only papercup has to be fast, so the harness shares the tests' build.
    let harness = ["bench", "--workspace", "--profile=dev", "--bench=measure", "--"];
    let args: Vec<_> = [binary.display().to_string()].into_iter().chain(args).collect();
    checks::on_loopback(sh, harness, &args)
}

fn build_release(sh: &Shell) -> Result<PathBuf> {
    cmd!(sh, "cargo build --release --locked --package papercup").run()?;
    binary("release")
}

fn binary(profile: &str) -> Result<PathBuf> {
    let folder = workspace::target()?.join(profile);
    Ok(folder.join("papercup").with_extension(std::env::consts::EXE_EXTENSION))
}

/// Becomes the command, so that signals and the exit status are its own.
fn hand_over(command: &mut std::process::Command) -> Result<()> {
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(command).into());
    #[cfg(not(unix))]
    std::process::exit(command.status()?.code().unwrap_or(1))
}
