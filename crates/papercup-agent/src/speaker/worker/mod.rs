//! The task that owns a backend and takes requests one at a time.

mod turn;

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use papercup_backend::{Notice, StopReason};
use tokio::sync::mpsc;

use super::{
    Shared, Status,
    request::{Queue, Request, finish},
    running::Running,
};
use crate::{AgentError, Result, SessionSettings};

pub(super) struct Worker {
    shared: Arc<Shared>,
    queue: Queue,
    /// `None` after a restart that failed, or a panic. The next turn starts it again.
    running: Option<Running>,
    /// How much of the last reply the user heard, if not all.
    heard: Option<String>,
    /// Those of a guess that was taken back, whose events nobody was shown.
    unseen_notices: Vec<Notice>,
}

impl Worker {
    pub(super) fn new(
        shared: Arc<Shared>,
        running: Running,
        requests: mpsc::Receiver<Request>,
    ) -> Self {
        Self {
            shared,
            queue: Queue { next: None, rest: requests },
            running: Some(running),
            heard: None,
            unseen_notices: Vec::new(),
        }
    }

    pub(super) async fn run(mut self, disposable: bool) {
        let shared = self.shared.clone();
        let _ending = Ending(&shared);
        let first_name = shared.session.summary().name.clone();
        while let Some(request) = self.next_request().await {
            match request {
                Request::Turn(turn) => {
                    let end = AssertUnwindSafe(self.take_turn(&turn)).catch_unwind().await;
                    shared.state().tickets.end_turn(Some(turn.message));
                    finish(&shared, turn.outlet, end.unwrap_or_else(|_| self.crashed())).await;
                }
                Request::Guess(guess, begin) => {
                    let end = AssertUnwindSafe(self.try_turn(&guess, begin)).catch_unwind().await;
                    shared.state().tickets.end_turn(None);
                    finish(&shared, guess.outlet, end.unwrap_or_else(|_| self.crashed())).await;
                }
                // The first report stands: a later one is about a turn that never began.
                Request::Interrupted { heard } => _ = self.heard.get_or_insert(heard),
                Request::Change { edit, done } => _ = done.send(self.change(edit).await),
            }
        }
        self.stop_backend().await;
        if disposable
            && shared.session.summary().name == first_name
            && let Err(error) = shared.session.delete_if_empty().await
        {
            tracing::warn!("{error}");
        }
    }

    fn crashed(&mut self) -> Result<StopReason> {
        self.running = None;
        Err(AgentError::refused("the backend crashed; the next turn starts it again"))
    }

    /// Requests come before a stop, so that each gets its answer.
    async fn next_request(&mut self) -> Option<Request> {
        if let Some(request) = self.queue.next.take() {
            return Some(request);
        }
        tokio::select! {
            biased;
            request = self.queue.rest.recv() => request,
            () = self.shared.stopping.cancelled() => None,
        }
    }

    async fn change(&mut self, edit: impl FnOnce(&mut SessionSettings)) -> Result<Vec<Notice>> {
        let shared = self.shared.clone();
        let mut settings = shared.session.summary().settings.clone();
        edit(&mut settings);
        if shared.stopping.is_cancelled() {
            return Err(AgentError::Stopped);
        }
        let prepared = shared.board.prepare(shared.session.id, settings).await?;
        self.stop_backend().await;
        let (running, notices) =
            Running::start_prepared(&shared.board, &shared.session, prepared).await?;
        let mut state = shared.state();
        state.status = Status { unfinished_turns: state.status.unfinished_turns, ..running.status };
        state.billing = running.backend.billing();
        self.running = Some(running);
        Ok(notices)
    }

    async fn stop_backend(&mut self) {
        if let Some(mut running) = self.running.take() {
            running.backend.stop().await;
        }
    }
}

/// Frees the session however the worker ends.
struct Ending<'a>(&'a Shared);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.stopping.cancel();
        self.0.session.close();
        self.0.stopped.cancel();
    }
}
