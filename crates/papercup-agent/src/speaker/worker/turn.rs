//! Around one turn: what goes with its prompt, and what is kept of it.

use papercup_backend::{BackendError, Capability, Prompt, StopReason};
use tokio::sync::oneshot;

use super::Worker;
use crate::{
    AgentError, Asker, Result, Role,
    speaker::{
        notes,
        relay::{Outcome, Relay},
        request::{GuessRequest, TurnRequest},
        running::Running,
    },
    store::{Backlog, MessageId},
};

impl Worker {
    pub(super) async fn take_turn(&mut self, turn: &TurnRequest) -> Result<StopReason> {
        let shared = self.shared.clone();
        let (session, store) = (&shared.session, shared.board.store());

        let is_withdrawn = || shared.state().tickets.is_withdrawn(turn.message);
        if turn.outlet.cancel.is_cancelled() || is_withdrawn() {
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

        let Some(prompt) = shared.state().tickets.begin(turn.message, &turn.outlet.cancel) else {
            return Ok(StopReason::Cancelled);
        };
        let prompt = with_context(running, self.heard.take(), &mut backlog, prompt).await;
        let relay = Relay::new(&shared, &turn.outlet, &mut self.queue, &mut self.unseen_notices);
        let outcome = relay.run(&mut running.backend, prompt.clone(), async { true }).await;
        self.keep(turn.message, (!is_withdrawn()).then_some(prompt), backlog, outcome).await
    }

    /// Returning early drops `begin`, so that the message gets an ordinary turn.
    pub(super) async fn try_turn(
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
        // Joining the two prompts takes the last turn back, which a wrong guess could not undo.
        if self.heard.as_deref() == Some("") && running.retractable.is_some() {
            return Ok(StopReason::Cancelled);
        }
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
        let relay = Relay::new(&shared, &guess.outlet, &mut self.queue, &mut self.unseen_notices);
        let outcome = relay.run(&mut running.backend, prompt.clone(), confirmation).await;
        let Ok(Some(message)) = confirmed else {
            self.unseen_notices = outcome.notices;
            self.unseen_notices.retain(|notice| !notice.is_transient());
            if let Err(error) = running.backend.discard_turn().await {
                tracing::warn!("{error}");
                store.add_aside(session, Role::System, notes::WITHDRAWN.into()).await?;
            }
            // The turn may have stored an id, by which a resume would bring it back from a server.
            let (redactor, stored) = (shared.board.redactor(), &mut running.stored_history);
            shared
                .session
                .end_turn(&running.backend, redactor, stored, None, outcome.steps)
                .await?;
            return Ok(confirmed.map(|_| StopReason::Cancelled)?);
        };
        self.heard = None;
        backlog.ids.push(message);
        self.keep(message, Some(prompt), backlog, outcome).await
    }

    /// Stores what the turn of `message` came to. It has no `prompt` if it has been withdrawn.
    async fn keep(
        &mut self,
        message: MessageId,
        prompt: Option<Prompt>,
        mut backlog: Backlog,
        outcome: Outcome,
    ) -> Result<StopReason> {
        let Outcome { reply, used_tools, asked, joined, steps, end, .. } = outcome;
        let shared = &self.shared;
        let (session, store) = (&shared.session, shared.board.store());
        let running = self.running.as_mut().ok_or(AgentError::Stopped)?;
        running.tool_server.iter().for_each(papercup_tools::McpServer::cancel_calls);

        let finished = end.as_ref().is_ok_and(|why| *why != StopReason::Cancelled);
        let is_retractable = end.is_ok() && !used_tools && joined.is_empty();
        let has_withdrawn =
            prompt.is_none() || joined.iter().any(|id| shared.state().tickets.is_withdrawn(*id));
        let is_forgotten = has_withdrawn && is_retractable && discard_turn(running).await;
        let answered = !is_forgotten && (finished || !reply.is_empty());
        running.retractable = prompt.filter(|_| is_retractable);
        backlog.ids.extend(&joined);
        if answered {
            running.handoff = None;
        } else if shared.is_dismissed(message) || may_be_the_prompt(&end) {
            store.give_up_taken(session.id).await?;
        }
        let reply = answered.then_some((reply, backlog.ids));
        let redactor = shared.board.redactor();
        let stored = &mut running.stored_history;
        session.end_turn(&running.backend, redactor, stored, reply, steps).await?;
        if has_withdrawn && !is_forgotten {
            store.add_aside(session.id, Role::System, notes::WITHDRAWN.into()).await?;
        }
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
        && discard_turn(running).await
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

/// False if the backend cannot forget its last turn.
async fn discard_turn(running: &mut Running) -> bool {
    running.backend.info().can(Capability::Discard) && running.backend.discard_turn().await.is_ok()
}

/// Whether a turn may have failed for what was in it, which must then not spoil later turns.
fn may_be_the_prompt(end: &Result<StopReason>) -> bool {
    matches!(end, Err(AgentError::Backend { error: BackendError::Failed(_), .. }))
}
