//! A short guided set-up. Its answers may also be piped in, one a line.

mod agent;
mod config_file;
#[cfg(feature = "discord")]
mod discord;
mod question;
#[cfg(feature = "voice")]
mod sound;

use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use papercup_agent::Budget;

use crate::{args::Step, context::Context, settings, signals, terminal};

pub(super) async fn run(context: &Context, only: Option<Step>) -> Result<ExitCode> {
    let stop = signals::stop_requested()?;
    let steps = async {
        match only {
            Some(step) => take(context, step).await,
            None => take_all(context).await,
        }
    };
    tokio::select! {
        all_well = steps => Ok(super::exit_code(all_well?)),
        () = stop => Ok(ExitCode::FAILURE),
    }
}

/// A step that fails does not keep the user from the others.
async fn take_all(context: &Context) -> Result<bool> {
    let mut to_repeat = Vec::new();
    for &step in Step::value_variants() {
        #[cfg(feature = "voice")]
        if matches!(step, Step::Sound) && !question::agrees(sound::OFFER).await? {
            terminal::prompt("\n").await?;
            continue;
        }
        let outcome = take(context, step).await;
        if let Err(error) = &outcome {
            terminal::note(format!("{error:#}")).await;
        }
        if !matches!(outcome, Ok(true)) {
            to_repeat.push(format!("`papercup init {step}`"));
        }
        terminal::prompt("\n").await?;
    }
    let first = if cfg!(feature = "voice") { "talk" } else { "chat" };
    terminal::print(match to_repeat.is_empty() {
        true => format!("In a project's folder, run `papercup doctor`, then `papercup {first}`.\n"),
        false => format!("Still to do: {}.\n", to_repeat.join(", ")),
    })
    .await?;
    Ok(to_repeat.is_empty())
}

/// False if it has reported a failure itself.
async fn take(context: &Context, step: Step) -> Result<bool> {
    match step {
        Step::Agent => agent::set_up(context).await.map(|()| true),
        #[cfg(feature = "voice")]
        Step::Sound => sound::try_out(context).await,
        #[cfg(feature = "discord")]
        Step::Discord => discord::set_up(context).await.map(|()| true),
        Step::Budget => set_up_budget(context).await.map(|()| true),
    }
}

async fn set_up_budget(context: &Context) -> Result<()> {
    let now = context.settings.get(&settings::DAILY_BUDGET).unwrap_or("none");
    let question = format!("A cap on a day's spending, in US dollars (Enter keeps {now}):");
    while let Some(amount) = question::ask(&question).await? {
        match Budget::parse_usd(&amount) {
            Ok(cap) => {
                config_file::save(context, &settings::DAILY_BUDGET, cap.into()).await?;
                for gap in context.switchboard().await?.cap_gaps() {
                    terminal::note(gap).await;
                }
                break;
            }
            Err(error) => question::refuse(error).await?,
        }
    }
    Ok(())
}
