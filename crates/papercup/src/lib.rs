#![doc = include_str!("../README.md")]

mod approvals;
mod args;
#[cfg(feature = "voice")]
mod call_choices;
#[cfg(feature = "voice")]
mod calls;
mod commands;
mod context;
mod desk;
#[cfg(feature = "voice")]
mod languages;
mod log;
mod plain_chat;
mod project;
mod screen;
mod settings;
mod signals;
#[cfg(feature = "voice")]
mod speech_budget;
#[cfg(feature = "voice")]
mod speech_engines;
#[cfg(feature = "voice")]
mod speech_models;
#[cfg(feature = "voice")]
mod speech_servers;
mod table;
mod terminal;
mod turn_view;

use std::{env, ffi::OsString, io, process::ExitCode};

use clap::Parser;
use papercup_cli_backends as _;
use papercup_http_backends as _;

use crate::{args::Args, context::Context};

/// Runs the command line of this process.
pub fn run() -> ExitCode {
    run_from(env::args_os())
}

/// Runs this command line, which begins with the program's name. Call it once in a process.
pub fn run_from(args: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
    let args = Args::parse_from(args.into_iter().map(Into::into).collect::<Vec<OsString>>());
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = Context::load(args.env_file.as_deref()).and_then(|context| {
            log::start(&context.settings)?;
            runtime.block_on(commands::run(args.command, &context))
        });
        // A read from the keyboard cannot be cancelled, so it is not waited for.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        let reader_left =
            error.downcast_ref().is_some_and(|e: &io::Error| e.kind() == io::ErrorKind::BrokenPipe);
        if !reader_left {
            terminal::complain(&format!("papercup: {error:#}\n"));
        }
        ExitCode::FAILURE
    })
}
