use std::time::Duration;

use papercup_backend::{BackendError, Capability, Decision, Mode, StopReason, Turn, TurnEvent};
use tokio::time::{Instant, sleep};

use super::{
    Outcome, Rig, Subject,
    rig::{drive, in_time},
};
use crate::{
    agents::{Running, Sandbox},
    model::Reply,
};

/// Under the ten seconds after which `Backend` gives up on a backend that ignores a cancel.
pub(super) const CANCEL_LIMIT: Duration = Duration::from_millis(9500);

/// Leaves one process in the foreground, and one orphan in a session of its own.
const LINGER: &str = "\
perl -MPOSIX -e 'fork and exit; setsid; exec qw(sleep 601)' >/dev/null 2>&1
sleep 602
";

/// Text streams, a warm process is reused, and the next turn works after a cancel and after a drop.
pub async fn survives_a_cancel_and_a_dropped_turn(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    let (streams, warm) = (rig.can(Capability::Deltas), rig.can(Capability::Warm));
    rig.start(rig.options(Mode::Text), None).await;
    let ready = rig.sandbox.processes();

    for cancels in [true, false] {
        let prompt = rig.script(Reply::endless());
        let mut turn = rig.backend.turn(prompt.as_str());
        if streams {
            in_time("the first delta", first_text(&mut turn)).await;
        } else {
            drive(&mut turn, rig.server.wait_for(|request| request.contains(&prompt))).await;
        }
        if cancels {
            let running = rig.sandbox.processes();
            let reused = running.is_empty() || running.iter().any(|one| ready.contains(one));
            assert!(reused || !warm, "declared warm, but the turn started {running:?}");
            cancel(turn).await;
        } else {
            drop(turn);
        }
        rig.exchange().await;
    }
    rig.finish().await;
}

async fn first_text(turn: &mut Turn<'_>) {
    loop {
        match turn.next().await {
            Some(TurnEvent::Text(_)) => return,
            Some(TurnEvent::End(end)) => panic!("an endless reply ended with no text: {end:?}"),
            _ => {}
        }
    }
}

async fn cancel(turn: Turn<'_>) {
    let since = Instant::now();
    turn.cancel();
    let outcome = Outcome::of(turn, Decision::Deny).await;
    assert_eq!(outcome.end, Ok(StopReason::Cancelled), "the end of a cancelled turn");
    assert!(since.elapsed() < CANCEL_LIMIT, "the backend ignored the cancel");
}

/// A model that falls silent ends the turn at its time limit.
pub async fn times_out(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    let mut options = rig.options(Mode::Text);
    options.turn_timeout = Duration::from_secs(2);
    rig.start(options.clone(), None).await;
    let prompt = rig.script(Reply::stall());
    assert_eq!(rig.say(prompt).await.end, Err(BackendError::Timeout(options.turn_timeout)));
    rig.finish().await;
}

/// A cancel ends the command that is running and its orphans. Without a shell tool, a stop after a
/// turn that was dropped leaves nothing.
pub async fn leaves_no_process_behind(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    rig.sandbox.write("project/linger.sh", LINGER);
    rig.start(rig.options(Mode::Text), None).await;
    if let Some(shell) = subject.shell {
        let prompt = rig.script(shell("sh linger.sh"));
        let mut turn = rig.backend.turn(prompt);
        drive(&mut turn, in_time("starting the command", both_linger(&rig.sandbox))).await;
        cancel(turn).await;
        rig.assert_gone("the cancel", lingers).await;
    } else {
        let prompt = rig.script(Reply::stall());
        let mut turn = rig.backend.turn(prompt.as_str());
        drive(&mut turn, rig.server.wait_for(|request| request.contains(&prompt))).await;
    }
    rig.finish().await;
}

async fn both_linger(sandbox: &Sandbox) {
    while sandbox.processes().into_iter().filter(lingers).count() < 2 {
        sleep(Duration::from_millis(200)).await;
    }
}

fn lingers(process: &Running) -> bool {
    process.command.starts_with("sleep 60")
}
