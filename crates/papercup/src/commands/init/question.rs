//! Questions, answered at the keyboard or from a pipe. They are shown on standard error.

use std::io::{self, IsTerminal};

use anyhow::Result;

use crate::terminal;

/// `None` for an empty line, and at the end of the input.
pub(super) async fn ask(question: &str) -> Result<Option<String>> {
    Ok(line(question).await?.and_then(filled))
}

/// As [`ask`], but what is typed is not shown.
pub(super) async fn ask_secret(question: &str) -> Result<Option<String>> {
    if !io::stdin().is_terminal() {
        return ask(question).await;
    }
    terminal::prompt(format!("{question} ")).await?;
    Ok(filled(tokio::task::spawn_blocking(rpassword::read_password).await??))
}

/// Enter means yes, and the end of the input no.
#[cfg(feature = "voice")]
pub(super) async fn agrees(question: &str) -> Result<bool> {
    while let Some(answer) = line(&format!("{question} [Y/n]")).await? {
        match answer.trim().to_lowercase().as_str() {
            "" | "y" | "yes" => return Ok(true),
            "n" | "no" => break,
            _ => refuse(anyhow::anyhow!("answer y or n")).await?,
        }
    }
    Ok(false)
}

/// Someone at the keyboard is told why, and can try again. For a pipe it is an error.
pub(super) async fn refuse(why: impl Into<anyhow::Error>) -> Result<()> {
    let why = why.into();
    if !io::stdin().is_terminal() {
        return Err(why);
    }
    terminal::note(format!("{why:#}")).await;
    Ok(())
}

async fn line(question: &str) -> Result<Option<String>> {
    terminal::prompt(format!("{question} ")).await?;
    let line = terminal::read_line().await?.transpose()?;
    if line.is_none() || !io::stdin().is_terminal() {
        terminal::prompt("\n").await?;
    }
    Ok(line)
}

fn filled(answer: String) -> Option<String> {
    Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty())
}
