//! Times a papercup binary from the outside. Run it with `cargo xtask bench` or `soak`.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

#[path = "../../tests/it/app.rs"]
mod app;
mod backends;
mod figures;
mod long_session;
#[cfg(all(feature = "voice", feature = "discord"))]
#[path = "../../tests/it/on_discord.rs"]
mod on_discord;
mod parrot;
mod sessions;
mod sizes;
#[cfg(all(feature = "voice", feature = "discord"))]
mod soak;
#[cfg(feature = "voice")]
mod speech;
mod tap;
mod usage;
#[cfg(feature = "voice")]
mod voice;
#[path = "../../tests/it/voices.rs"]
mod voices;

use std::path::PathBuf;

use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Args {
    binary: PathBuf,
    #[command(subcommand)]
    benchmark: Benchmark,
    /// Cargo adds this.
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Benchmark {
    #[cfg(feature = "voice")]
    Voice(voice::Options),
    #[cfg(feature = "voice")]
    Speech(speech::Options),
    Backends(backends::Options),
    Sessions(sessions::Options),
    #[cfg(all(feature = "voice", feature = "discord"))]
    Soak(soak::Options),
}

fn main() {
    tap::take_over();
    let Args { binary, benchmark, .. } = Args::parse();
    // It is run from a sandbox's folder.
    let binary = binary.canonicalize().expect("there is no such binary");
    match benchmark {
        #[cfg(feature = "voice")]
        Benchmark::Voice(options) => voice::run(&binary, &options),
        #[cfg(feature = "voice")]
        Benchmark::Speech(options) => speech::run(&binary, &options),
        Benchmark::Backends(options) => backends::run(&binary, &options),
        Benchmark::Sessions(options) => sessions::run(&binary, &options),
        #[cfg(all(feature = "voice", feature = "discord"))]
        Benchmark::Soak(options) => soak::run(&binary, &options),
    }
}
