//! A module for each command.

mod ask;
mod backends;
mod chat;
#[cfg(feature = "discord")]
mod discord;
mod doctor;
mod extensions;
mod init;
mod models;
#[cfg(feature = "voice")]
mod say;
mod sessions;
mod settings;
mod shell_files;
#[cfg(feature = "voice")]
mod talk;
#[cfg(feature = "voice")]
mod transcribe;
mod worker;

use std::process::ExitCode;

use anyhow::Result;

use crate::{args::Command, context::Context, terminal};

pub(crate) async fn run(command: Command, context: &Context) -> Result<ExitCode> {
    for warning in &context.settings.warnings {
        terminal::note(warning).await;
    }
    match command {
        #[cfg(feature = "voice")]
        Command::Talk(talk) => talk::run(context, talk).await,
        Command::Chat(choice) => chat::run(context, choice).await,
        Command::Ask(ask) => ask::run(context, ask).await,
        #[cfg(feature = "discord")]
        Command::Discord => discord::run(context).await,
        Command::Init { step } => init::run(context, step).await,
        Command::Doctor => doctor::run(context).await,
        #[cfg(feature = "voice")]
        Command::Transcribe { files } => transcribe::run(context, files).await,
        #[cfg(feature = "voice")]
        Command::Say { text, output } => say::run(context, text, output).await,
        Command::Backends { check, format } => backends::run(context, check, format).await,
        Command::Models { refresh, backend, format } => {
            models::run(context, refresh, backend, format).await
        }
        Command::Settings(format) => settings::run(context, format).await,
        Command::Extensions(format) => extensions::run(context, format).await,
        Command::Completions { shell } => shell_files::completions(shell).await,
        Command::Man { folder } => shell_files::man_pages(&folder),
        Command::Worker { id } => worker::run(context, id).await,
        Command::Sessions { delete, format } => sessions::run(context, delete, format).await,
    }
}

/// For a command that has itself reported what failed.
fn exit_code(all_well: bool) -> ExitCode {
    if all_well { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
