//! Looking at extensions and deciding about their work. None of it needs a session.

use super::{
    Args, BuiltIn, CommandSpec, Output,
    ParamKind::{Choice, Extension, Text},
    command,
};
use crate::{Desk, Result};

const ACTIONS: &[&str] = &["list", "show", "diff", "merge", "discard", "cancel", "resume", "steer"];

pub(super) fn commands() -> Vec<BuiltIn> {
    let spec = CommandSpec::new("extensions", "List background work, or review, merge or steer it")
        .optional("action", "What to do; by default list", Choice(ACTIONS))
        .optional("name", "Which extension", Extension)
        .optional("text", "What to tell it, for steer and resume", Text);
    vec![command!(spec, extensions)]
}

async fn extensions(desk: &Desk, args: &Args) -> Result<Output> {
    let board = desk.switchboard();
    let default = if args.text("name").is_some() { "show" } else { "list" };
    let action = args.text("action").unwrap_or(default).to_ascii_lowercase();
    if action == "list" {
        return Ok(board.list_extensions(None).await?.into());
    }
    let name: String = args.require("name")?;
    let text = match action.as_str() {
        "diff" => return board.diff_extension(&name).await,
        "merge" => board.merge_extension(&name).await?,
        "discard" => board.discard_extension(&name).await?,
        "cancel" => board.cancel_extension(&name).await?,
        "resume" | "steer" => {
            if action == "steer" {
                args.require::<String>("text")?;
            }
            desk.with_consent(|| board.continue_extension(&name, args.text("text"))).await?
        }
        _ => {
            let (text, follow_ups) = board.show_extension(&name).await?;
            return Ok(Output { text, follow_ups, ..Output::default() });
        }
    };
    Ok(text.into())
}
