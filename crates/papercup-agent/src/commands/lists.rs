//! Commands that need no session.

use super::{
    Args, BuiltIn, CommandSpec, Output,
    ParamKind::{Backend, Choice, Text},
    command,
};
use crate::{Budget, Catalog, Desk, Result};

const SESSIONS_SHOWN: u32 = 20;

pub(super) fn commands() -> Vec<BuiltIn> {
    let sessions_spec = CommandSpec::new("sessions", "List the latest sessions").optional(
        "search",
        "Part of a name",
        Text,
    );
    let models_spec = CommandSpec::new("models", "List models and their prices")
        .optional("action", "Refresh asks the backends first", Choice(&["list", "refresh"]))
        .optional("backend", "Whose; by default the session's", Backend);
    let budget_spec = CommandSpec::new("budget", "Show what was used today, or set the daily cap")
        .optional("cap", "US dollars a day, or off", Text);
    vec![
        command!(sessions_spec, sessions),
        command!(models_spec, models),
        command!(budget_spec, budget),
        command!(CommandSpec::new("help", "List the commands"), help),
    ]
}

async fn sessions(desk: &Desk, args: &Args) -> Result<Output> {
    let search = args.text("search").unwrap_or_default();
    let sessions = desk.switchboard().store().sessions(search, SESSIONS_SHOWN).await?;
    let lines = sessions.into_iter().map(|session| {
        let backend = session.settings.backend.unwrap_or_default();
        format!("- `{}`: {backend}, last used {}", session.name, session.updated_at)
    });
    Ok(lines_or(lines, "There are no such sessions."))
}

async fn models(desk: &Desk, args: &Args) -> Result<Output> {
    let board = desk.switchboard();
    let only = match args.text("backend") {
        Some(id) => Some(*board.registry().get(id)?),
        None => desk.agent().ok().map(|agent| agent.status().backend),
    };
    let failures =
        match args.text("action").is_some_and(|action| action.eq_ignore_ascii_case("refresh")) {
            true => Catalog::refresh(board, only.as_ref()).await,
            false => Vec::new(),
        };
    let catalog = Catalog::of(board).await?;
    let offered =
        catalog.iter().filter(|entry| only.is_none_or(|info| entry.backends.contains(info.id)));
    let lines = offered.map(|entry| {
        let price = entry
            .price
            .map(|price| format!("${} in, ${} out per million tokens", price.input, price.output));
        let ends = entry.shutdown_date.as_ref().map(|date| format!(", until {date}"));
        format!(
            "- `{}`: {}{}",
            entry.id,
            price.as_deref().unwrap_or("price unknown"),
            ends.unwrap_or_default()
        )
    });
    let failures = failures.iter().map(|error| format!("Could not refresh {error}"));
    Ok(lines_or(failures.chain(lines), "No models are known; `/models refresh` asks for them."))
}

async fn budget(desk: &Desk, args: &Args) -> Result<Output> {
    let budget = desk.switchboard().budget();
    let asked = match args.text("cap") {
        Some(off) if off.eq_ignore_ascii_case("off") => Some(None),
        Some(amount) => Some(Some(Budget::parse_usd(amount)?)),
        None => None,
    };
    if let Some(cap) = asked {
        budget.set_cap(cap).await?;
    }
    let (today, cap) = (budget.today().await?, budget.cap().await?);
    let spent = budget.usd_today().await?;
    let mut lines = vec![match cap {
        Some(cap) => format!("Today: ${spent:.2} of ${cap:.2}"),
        None => format!("Today: ${spent:.2}, with no cap"),
    }];
    lines.extend(today.iter().map(|(spender, spending)| format!("- {spender}: {spending}")));
    if cap.is_some() {
        let speaker = desk.agent().ok().map(|agent| (agent.status().backend, agent.billing()));
        let gaps = desk.switchboard().cap_gaps_beside(speaker);
        lines.extend(gaps.iter().map(|gap| format!("Note: {gap}.")));
    }
    if asked.is_some_and(|asked| asked != cap) {
        lines.push(
            "The cap in BOT_DAILY_BUDGET_USD still holds; this command can only lower it.".into(),
        );
    }
    Ok(lines.join("\n").into())
}

async fn help(desk: &Desk, _: &Args) -> Result<Output> {
    let specs = desk.switchboard().commands().iter().map(|command| command.spec());
    Ok(specs
        .map(|spec| format!("- `{spec}`: {}", spec.about))
        .collect::<Vec<_>>()
        .join("\n")
        .into())
}

fn lines_or(lines: impl Iterator<Item = String>, otherwise: &str) -> Output {
    match lines.collect::<Vec<_>>().join("\n") {
        text if text.is_empty() => otherwise.into(),
        text => text.into(),
    }
}
