use std::{path::PathBuf, pin::pin, process::ExitCode};

use anyhow::Result;
use papercup_agent::{Asker, News, SessionSettings, Switchboard};
use papercup_audio::{Line, device, file};
use papercup_backend::{Mode, TurnEvent};
use papercup_call::{Call, CallEvent};
use tokio::sync::mpsc;

use crate::{
    approvals,
    args::Talk,
    call_choices::CallChoices,
    calls::Calls,
    context::Context,
    desk,
    screen::{self, CallFlags},
    signals, terminal,
    turn_view::{self, TurnView},
};

const WAITING_EVENTS: usize = 1024;

pub(super) async fn run(context: &Context, talk: Talk) -> Result<ExitCode> {
    let Talk { agent, engine, headset, input, output, timings } = talk;
    let (name, choices) = agent.split(Some(Mode::Voice));
    let choice = (name, SessionSettings { engine, ..choices });
    let flags = CallFlags { headset, timings };
    if input.is_none() && screen::is_possible() {
        return screen::run(context, choice, flags).await;
    }
    let board = context.switchboard().await?;
    let outcome = plain(context, &board, choice, flags, input.zip(output)).await;
    board.shut_down().await;
    outcome
}

async fn plain(
    context: &Context,
    board: &Switchboard,
    choice: desk::Choice,
    CallFlags { headset, timings }: CallFlags,
    files: Option<(PathBuf, PathBuf)>,
) -> Result<ExitCode> {
    let picked = CallChoices::load(board.store()).await?;
    let calls = picked.voices(&Calls::new(context)?, &context.settings);
    let from_file = files.is_some();

    let mut hang_up = pin!(signals::stop_requested()?);
    let ready = async {
        let agent = desk::pickup(board, choice).await?;
        let (call, ()) = tokio::try_join!(calls.prepare(&agent), desk::check_login(&agent))?;
        anyhow::Ok((agent, call))
    };
    let (agent, call) = tokio::select! {
        ready = ready => ready?,
        () = &mut hang_up => return Ok(super::exit_code(!from_file)),
    };
    // Last, since a line's clock runs from the moment that it is open.
    let line = match files {
        Some((input, output)) => {
            file::line(&input, Some(output.as_path()), Call::CAPTURE_RATE).await?
        }
        None => open_devices(picked.devices(headset).await?, agent.status().backend.id).await?,
    };
    let (events, received) = mpsc::channel(WAITING_EVENTS);
    let view = TurnView::new("agent: ", agent.session().preferences.streaming);
    let call = call.run(line, events, async {
        hang_up.await;
        agent.cancel();
    });
    let (held, shown) = tokio::select! {
        ended = async { tokio::join!(call, show(received, view, timings)) } => ended,
        // With no keyboard, a request stays open for a spoken answer.
        Err(error) = approvals::attend(&agent), if terminal::can_ask() => return Err(error),
    };
    held?;

    let Tally { turns, failures } = shown?;
    if from_file && turns == 0 {
        terminal::note("no speech was heard in the input").await;
    }
    // A caller was told of each failure and went on; a script has only the exit status.
    Ok(super::exit_code(!from_file || failures == 0))
}

async fn open_devices(options: device::Options, backend: &str) -> Result<Line> {
    let (line, echo_control) = device::line(options, Call::CAPTURE_RATE).await?;
    terminal::note(format!(
        "listening, with {backend} on the line ({echo_control}); Ctrl-C hangs up"
    ))
    .await;
    Ok(line)
}

#[derive(Default)]
struct Tally {
    turns: usize,
    failures: usize,
}

async fn show(
    mut events: mpsc::Receiver<CallEvent>,
    mut view: TurnView,
    timings: bool,
) -> Result<Tally> {
    let mut tally = Tally::default();
    while let Some(event) = events.recv().await {
        match event {
            CallEvent::Heard(words) => {
                tally.turns += 1;
                view.end_line().await?;
                terminal::print(format!("you: {words}\n")).await?;
            }
            CallEvent::Agent(TurnEvent::End(Ok(reason))) => match reason.shortfall() {
                Some(shortfall) => view.note(shortfall).await?,
                None => view.end_line().await?,
            },
            CallEvent::Agent(TurnEvent::End(Err(error))) => {
                tally.failures += 1;
                view.note(error).await?;
            }
            CallEvent::Agent(event) => view.show(event).await?,
            CallEvent::Timing(timing) if timings => view.note(turn_view::stages(timing)).await?,
            CallEvent::Interrupted { heard } if !heard.is_empty() => {
                view.note("interrupted").await?
            }
            CallEvent::Voice { text, is_final: true } if !text.is_empty() => {
                view.end_line().await?;
                terminal::print(format!("voice: {text}\n")).await?;
            }
            CallEvent::Notice(notice) => view.note(notice).await?,
            // The keyboard's question shows the speaker's.
            CallEvent::News(News::Approval(approval))
                if approval.asker != Asker::Speaker || !terminal::can_ask() =>
            {
                view.note(approvals::in_full(&approval)).await?
            }
            CallEvent::News(News::Bulletin(bulletin)) => view.note(bulletin.text).await?,
            CallEvent::Problem(problem) => {
                tally.failures += 1;
                view.note(problem).await?;
            }
            _ => {}
        }
    }
    view.end_line().await?;
    Ok(tally)
}
