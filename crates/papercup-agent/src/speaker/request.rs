//! What the handles ask of the worker.

use papercup_backend::{BackendError, Notice, Prompt, StopReason, TurnEvent};
use tokio::sync::{mpsc, oneshot};

use super::{Shared, reply::Outlet};
use crate::{AgentError, Result, SessionSettings, store::MessageId};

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

/// Its prompt is in the message's [ticket](super::Tickets).
pub(super) struct TurnRequest {
    pub(super) message: MessageId,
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

fn as_backend_error(error: AgentError) -> BackendError {
    match error {
        AgentError::Backend { error, .. } => error,
        other => BackendError::Failed(other.to_string()),
    }
}
