//! What several examples share.

use std::io::{self, Write};

use papercup_backend::{Backend, TurnEvent};

/// Runs one turn, and prints the reply as it comes. Notices go to standard error.
///
/// # Errors
/// If the turn fails, or standard output is closed.
pub async fn print_turn(backend: &mut Backend, prompt: &str) -> anyhow::Result<()> {
    let (mut turn, mut out) = (backend.turn(prompt), io::stdout());
    while let Some(event) = turn.next().await {
        match event {
            TurnEvent::Text(delta) => {
                write!(out, "{}", inert(&delta))?;
                out.flush()?;
            }
            TurnEvent::Notice(notice) => writeln!(io::stderr(), "{}", inert(&notice.to_string()))?,
            TurnEvent::End(outcome) => _ = outcome?,
            _ => {}
        }
    }
    Ok(writeln!(out)?)
}

/// A model's text must not be able to command the terminal.
fn inert(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}
