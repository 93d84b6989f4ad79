//! The task that owns a backend and takes requests one at a time.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use papercup_backend::{BackendError, Capability, Notice, Prompt, StopReason, TurnEvent};
use tokio::sync::{mpsc, oneshot};

use super::{
    Shared, Status, notes,
    relay::{Outcome, Relay},
    reply::Outlet,
    running::Running,
};
use crate::{
    AgentError, Asker, Result, SessionSettings,
    store::{Backlog, MessageId},
};

pub(super) enum Request {
    Turn(TurnRequest),
    /// When it begins, it sends back where to give its message's id if it is confirmed.
    Guess(GuessRequest, oneshot::Sender<oneshot::Sender<MessageId>>),
    Interrupted {
        heard: String,
    },
    Change {
        edit: Box<dyn FnOnce(&mut SessionSettings) + Send>,
        done: oneshot::Sender<Result<Vec<Notice>>>,
    },
}

pub(super) struct TurnRequest {
    pub(super) message: MessageId,
    pub(super) prompt: Prompt,
    pub(super) steer: bool,
    pub(super) outlet: Outlet,
}

pub(super) struct GuessRequest {
    pub(super) prompt: Prompt,
    pub(super) outlet: Outlet,
}

pub(super) async fn finish(shared: &Shared, outlet: Outlet, end: Result<StopReason>) {
    shared.state().status.unfinished_turns -= 1;
    let mut end = TurnEvent::End(end.map_err(as_backend_error));
    shared.board.redactor().event(&mut end);
    outlet.send(end).await;
}

/// The requests, of which a running turn may have looked at the first.
pub(super) struct Queue {
    pub(super) next: Option<Request>,
    pub(super) rest: mpsc::Receiver<Request>,
}

pub(super) struct Worker {
    shared: Arc<Shared>,
    queue: Queue,
    /// `None` after a restart that failed, or a panic. The next turn starts it again.
    running: Option<Running>,
    /// How much of the last reply the user heard, if not all.
    heard: Option<String>,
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
                    finish(&shared, turn.outlet, end.unwrap_or_else(|_| self.crashed())).await;
                }
                Request::Guess(guess, begin) => {
                    let end = AssertUnwindSafe(self.try_turn(&guess, begin)).catch_unwind().await;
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
        self.running = Some(running);
        Ok(notices)
    }

    async fn stop_backend(&mut self) {
        if let Some(mut running) = self.running.take() {
            running.backend.stop().await;
        }
    }

    async fn take_turn(&mut self, turn: &TurnRequest) -> Result<StopReason> {
        let shared = self.shared.clone();
        let (session, store) = (&shared.session, shared.board.store());

        if turn.outlet.cancel.is_cancelled() {
            if shared.is_dismissed(turn.message) {
                store.settle(vec![turn.message]).await?;
            }
            self.running.iter_mut().for_each(|running| running.retractable = None);
            return Ok(StopReason::Cancelled);
        }
        let mut backlog = store.take(session.id, turn.message).await?;
        shared.board.budget().check().await?;
        if self.running.is_none() {
            self.change(|_| {}).await?;
        }
        let running = self.running.as_mut().ok_or(AgentError::Stopped)?;

        let prompt =
            with_context(running, self.heard.take(), &mut backlog, turn.prompt.clone()).await;
        let relay = Relay::new(&shared, &turn.outlet, &mut self.queue);
        let outcome = relay.run(&mut running.backend, prompt.clone(), async { true }).await;
        self.keep(turn.message, prompt, backlog, outcome).await
    }

    /// Returning early drops `begin`, so that the message gets an ordinary turn.
    async fn try_turn(
        &mut self,
        guess: &GuessRequest,
        begin: oneshot::Sender<oneshot::Sender<MessageId>>,
    ) -> Result<StopReason> {
        let shared = self.shared.clone();
        let (session, store) = (shared.session.id, shared.board.store());
        let mut backlog = store.backlog(session).await?;
        shared.board.budget().check().await?;
        // The backend may have been changed since the guess was made.
        let can_discard = |running: &&mut Running| running.backend.info().can(Capability::Discard);
        let Some(running) = self.running.as_mut().filter(can_discard) else {
            return Ok(StopReason::Cancelled);
        };
        let (confirm, verdict) = oneshot::channel();
        if begin.send(confirm).is_err() {
            return Ok(StopReason::Cancelled);
        }
        running.retractable = None;
        let prompt =
            with_context(running, self.heard.clone(), &mut backlog, guess.prompt.clone()).await;
        let mut confirmed = Ok(None);
        let confirmation = async {
            tokio::select! {
                biased;
                message = verdict => if let Ok(message) = message {
                    confirmed = store.take(session, message).await.map(|_| Some(message));
                },
                () = guess.outlet.cancel.cancelled() => {}
            }
            matches!(confirmed, Ok(Some(_)))
        };
        let relay = Relay::new(&shared, &guess.outlet, &mut self.queue);
        let outcome = relay.run(&mut running.backend, prompt.clone(), confirmation).await;
        let Ok(Some(message)) = confirmed else {
            let id = running.backend.info().id;
            running.backend.discard_turn().await.map_err(AgentError::of(id))?;
            return Ok(confirmed.map(|_| StopReason::Cancelled)?);
        };
        self.heard = None;
        backlog.ids.push(message);
        self.keep(message, prompt, backlog, outcome).await
    }

    /// Stores what the turn of `message` came to.
    async fn keep(
        &mut self,
        message: MessageId,
        prompt: Prompt,
        mut backlog: Backlog,
        outcome: Outcome,
    ) -> Result<StopReason> {
        let Outcome { reply, used_tools, asked, joined, steps, end } = outcome;
        let shared = &self.shared;
        let (session, store) = (&shared.session, shared.board.store());
        let running = self.running.as_mut().ok_or(AgentError::Stopped)?;
        running.tool_server.iter().for_each(papercup_tools::McpServer::cancel_calls);

        let finished = end.as_ref().is_ok_and(|why| *why != StopReason::Cancelled);
        let answered = finished || !reply.is_empty();
        running.retractable = (end.is_ok() && !used_tools && joined.is_empty()).then_some(prompt);
        backlog.ids.extend(&joined);
        if answered {
            running.handoff = None;
        } else if shared.is_dismissed(message) || may_be_the_prompt(&end) {
            store.give_up_taken(session.id).await?;
        }
        let reply = answered.then_some((reply, backlog.ids));
        let redactor = shared.board.redactor();
        session.end_turn(&running.backend, redactor, &mut running.stored_history, reply).await?;
        store.forget_steps(steps).await?;
        if asked {
            store.withdraw_all(session.id, Asker::Speaker).await?;
        }
        end
    }
}

/// Adds what the model cannot know, or joins the prompt to one whose reply nobody heard.
async fn with_context(
    running: &mut Running,
    heard: Option<String>,
    backlog: &mut Backlog,
    mut prompt: Prompt,
) -> Prompt {
    if heard.as_deref() == Some("")
        && let Some(mut earlier) = running.retractable.take()
        && running.backend.info().can(Capability::Discard)
        && running.backend.discard_turn().await.is_ok()
    {
        earlier.text = format!("{} {}", earlier.text, prompt.text);
        earlier
            .notes
            .extend(notes::asides(&backlog.asides).filter(|note| !earlier.notes.contains(note)));
        earlier.notes.append(&mut prompt.notes);
        earlier.images.append(&mut prompt.images);
        return earlier;
    }
    backlog.unanswered.retain(|earlier| *earlier != prompt.text);
    let context = [
        running.handoff.clone(),
        heard.as_deref().map(notes::interrupted),
        notes::asides(&backlog.asides),
        notes::unanswered(&backlog.unanswered),
    ];
    prompt.notes.splice(..0, context.into_iter().flatten());
    prompt
}

/// Whether a turn may have failed for what was in it, which must then not spoil later turns.
fn may_be_the_prompt(end: &Result<StopReason>) -> bool {
    matches!(end, Err(AgentError::Backend { error: BackendError::Failed(_), .. }))
}

fn as_backend_error(error: AgentError) -> BackendError {
    match error {
        AgentError::Backend { error, .. } => error,
        other => BackendError::Failed(other.to_string()),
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
