use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use papercup_agent::{AgentError, SessionName, SpeakerAgent, Switchboard};
use papercup_backend::{Notice, StopReason, ToolCall, TurnEvent, Usage};
use serde::Serialize;

use crate::{approvals, args::Ask, context::Context, desk, signals, terminal, turn_view::TurnView};

/// What `--json` prints.
#[derive(Default, Serialize)]
struct Report {
    backend: &'static str,
    session: Option<SessionName>,
    text: String,
    stop_reason: Option<StopReason>,
    error: Option<String>,
    tool_calls: Vec<ToolCall>,
    usage: Vec<Usage>,
    notices: Vec<Notice>,
}

pub(super) async fn run(context: &Context, mut ask: Ask) -> Result<ExitCode> {
    ask.prompt = terminal::text_or_stdin(ask.prompt).await?;
    ensure!(!ask.prompt.trim().is_empty(), AgentError::EmptyPrompt);
    let board = context.switchboard().await?;
    let outcome = answer(&board, ask).await;
    board.shut_down().await;
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn answer(board: &Switchboard, ask: Ask) -> Result<()> {
    let mut stop = std::pin::pin!(signals::stop_requested()?);
    let agent = tokio::select! {
        agent = desk::pickup(board, ask.agent.split(ask.mode)) => agent?,
        () = &mut stop => bail!("stopped before the agent had started"),
    };
    // The turn then ends as cancelled, and is not shown to the model again.
    let cancel = async {
        stop.await;
        agent.cancel();
        std::future::pending().await
    };
    let report = tokio::select! {
        report = follow(&agent, ask.prompt, ask.format.json) => report?,
        never = cancel => never,
        Err(error) = approvals::attend(&agent) => return Err(error),
    };
    if ask.format.json {
        terminal::print_json(&report).await?;
    }
    match report.error {
        Some(error) => bail!("{}: {error}", report.backend),
        None => Ok(()),
    }
}

async fn follow(agent: &SpeakerAgent, prompt: String, json: bool) -> Result<Report> {
    let session = agent.session();
    let mut view = TurnView::new("", session.preferences.streaming);
    let mut report = Report {
        backend: agent.status().backend.id,
        session: Some(session.name),
        ..Report::default()
    };
    let mut reply = agent.turn(prompt).await?;
    while let Some(event) = reply.next().await {
        match &event {
            TurnEvent::Text(delta) if json => {
                report.text += delta;
                continue;
            }
            TurnEvent::ToolStart(call) => report.tool_calls.push(call.clone()),
            TurnEvent::Usage(usage) => report.usage.push(usage.clone()),
            TurnEvent::Notice(notice) => report.notices.push(notice.clone()),
            TurnEvent::End(Ok(reason)) => {
                report.stop_reason = Some(*reason);
                report.error = reason.shortfall().map(String::from);
            }
            TurnEvent::End(Err(error)) => report.error = Some(error.to_string()),
            _ => {}
        }
        view.show(event).await?;
    }
    Ok(report)
}
