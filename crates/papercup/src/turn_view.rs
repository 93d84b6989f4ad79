//! Shows a turn on the terminal as it happens: the reply on standard output, the rest on standard error.

use std::{fmt::Display, io, mem};

use papercup_agent::{FollowUp, Streaming};
use papercup_backend::TurnEvent;

use crate::terminal;

pub(crate) struct TurnView {
    /// Goes before each stretch of the reply.
    label: &'static str,
    pub(crate) streaming: Streaming,
    line: Line,
}

#[derive(PartialEq)]
enum Line {
    NotBegun,
    Open,
    Ended,
}

impl TurnView {
    pub(crate) fn new(label: &'static str, streaming: Streaming) -> Self {
        Self { label, streaming, line: Line::NotBegun }
    }

    /// How a turn ended is left to the caller to tell.
    pub(crate) async fn show(&mut self, event: TurnEvent) -> io::Result<()> {
        match event {
            TurnEvent::Text(delta) => {
                let next = if delta.ends_with('\n') { Line::Ended } else { Line::Open };
                match mem::replace(&mut self.line, next) {
                    Line::NotBegun => {
                        terminal::print(format!("{}{}", self.label, delta.trim_start_matches('\n')))
                            .await
                    }
                    _ => terminal::print(delta).await,
                }
            }
            TurnEvent::Notice(notice) => self.note(notice).await,
            TurnEvent::End(_) => self.end_line().await,
            other => match self.streaming.describe(&other) {
                Some(line) => self.note(line).await,
                None => Ok(()),
            },
        }
    }

    pub(crate) async fn note(&mut self, text: impl Display) -> io::Result<()> {
        self.end_line().await?;
        terminal::note(text).await;
        Ok(())
    }

    pub(crate) async fn end_line(&mut self) -> io::Result<()> {
        match mem::replace(&mut self.line, Line::NotBegun) {
            Line::Open => terminal::print("\n").await,
            _ => Ok(()),
        }
    }
}

/// What the user might type next, a line for each.
pub(crate) fn hints(follow_ups: &[FollowUp]) -> String {
    follow_ups.iter().map(|next| format!("  {}: {}\n", next.label, next.line)).collect()
}

/// The parts that are not empty, one below the other.
pub(crate) fn stacked<const N: usize>(parts: [&str; N]) -> String {
    let parts = parts.into_iter().map(str::trim_end).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("\n")
}

#[cfg(feature = "voice")]
pub(crate) fn stages(timing: papercup_call::Timing) -> String {
    let papercup_call::Timing {
        pause_noticed,
        transcribed,
        first_text,
        first_clause,
        first_sound,
        ..
    } = timing;
    let marks =
        [Default::default(), pause_noticed, transcribed, first_text, first_clause, first_sound];
    let names = ["pause", "transcription", "agent", "clause", "synthesis"];
    let spans = names.iter().zip(marks.windows(2));
    let spans = spans
        .map(|(name, span)| format!(" {name}={}", span[1].saturating_sub(span[0]).as_millis()));
    format!("timings in ms:{}", spans.collect::<String>())
}
