//! Checks all that papercup needs. It changes no setting, downloads nothing and makes no sound.

pub(super) mod agents;
pub(super) mod report;
#[cfg(feature = "voice")]
mod servers;
#[cfg(feature = "voice")]
pub(super) mod sound;

use std::{env, process::ExitCode};

use anyhow::{Context as _, Result, ensure};

use self::report::{Finding, Report};
use crate::{context::Context, signals};

const OLDEST_GIT: (u32, u32) = (2, 38);

pub(super) async fn run(context: &Context) -> Result<ExitCode> {
    let (stop, mut report) = (signals::stop_requested()?, Report::default());
    tokio::select! {
        checked = check_all(context, &mut report) => checked?,
        () = stop => return Ok(ExitCode::FAILURE),
    }
    Ok(super::exit_code(report.is_well()))
}

async fn check_all(context: &Context, report: &mut Report) -> Result<()> {
    report.check("store", store(context)).await?;
    report.check("settings", settings(context)).await?;
    mcp(context, report).await?;
    agents::check(context, report).await?;
    report.check("git", git()).await?;
    #[cfg(feature = "voice")]
    servers::check(&context.settings, report).await?;
    #[cfg(feature = "voice")]
    sound::check(context, report).await?;
    #[cfg(feature = "discord")]
    for finding in report::patiently("discord", discord(context)).await {
        report.add("discord", finding).await?;
    }
    Ok(())
}

async fn store(context: &Context) -> Result<Finding> {
    let store = context.store().await.context("repair it, or move it with PAPERCUP_HOME")?;
    Ok(Finding::Good(store.folder().display().to_string()))
}

async fn settings(context: &Context) -> Result<Finding> {
    let board = context.switchboard().await?;
    #[cfg(feature = "voice")]
    crate::calls::Calls::new(context)?;
    let file = context.config_file().display();
    Ok(match board.config().defaults.directories.first() {
        Some(project) => Finding::Good(format!("{file}; the project is {}", project.display())),
        None => Finding::Note(format!(
            "{file}; there is no project: start in a project's folder, or set PROJECT_DIRS"
        )),
    })
}

/// Checks the entries of `mcp.json`, and starts no server.
async fn mcp(context: &Context, report: &mut Report) -> Result<()> {
    // Settings that are invalid have been reported already.
    let Ok(board) = context.switchboard().await else { return Ok(()) };
    if let Some(problem) = &board.config().mcp_problem {
        report.add("mcp", Ok(Finding::Note(problem.clone()))).await?;
    }
    for (name, server) in board.mcp_servers(&board.config().defaults.directories).await {
        let finding = match server {
            Ok(server) => Finding::Good(format!("the entry for {name} ({server}) is valid")),
            Err(error) => Finding::Note(error.to_string()),
        };
        report.add("mcp", Ok(finding)).await?;
    }
    Ok(())
}

async fn git() -> Result<Finding> {
    let (major, minor) = OLDEST_GIT;
    let fix = format!(
        "extensions need git {major}.{minor} or later; run `sudo apt install git` or `brew install git`"
    );
    let path = which::which("git").ok().with_context(|| format!("not found, and {fix}"))?;
    let needed = env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOME");
    let mut git = tokio::process::Command::new(path);
    let output = git.arg("--version").env_clear().envs(needed).output().await?;
    let name = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    let mut numbers = name.split([' ', '.']).filter_map(|part| part.parse().ok());
    ensure!(numbers.next().zip(numbers.next()) >= Some(OLDEST_GIT), "found `{name}`, but {fix}");
    Ok(Finding::Good(name))
}

#[cfg(feature = "discord")]
async fn discord(context: &Context) -> Vec<Result<Finding>> {
    use super::discord::{account, allowed_users, guild};

    let settings = &context.settings;
    let Some(token) = settings.get(&crate::settings::DISCORD_TOKEN) else {
        return vec![Ok(Finding::Note("not set up; `papercup init discord` does that".into()))];
    };
    let findings = async {
        let users = match allowed_users(settings)?.len() {
            0 => "its owner".into(),
            count => format!("the {count} in BOT_ALLOWED_USERS"),
        };
        let checkup = account(settings, token)?.check(guild(settings)?).await?;
        if checkup.problems.is_empty() {
            let name = checkup.name;
            let good = format!("{name} has its token, intents and permissions; it admits {users}");
            return Ok(vec![Ok(Finding::Good(good))]);
        }
        Ok(checkup.problems.into_iter().map(|problem| Err(problem.into())).collect())
    };
    findings.await.unwrap_or_else(|error| vec![Err(error)])
}
