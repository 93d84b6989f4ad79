//! Offering waiting messages to the running turn.

use papercup_backend::{StopReason, TurnHandle};
use tokio_util::sync::CancellationToken;

use super::{
    Shared,
    request::{Queue, Request, finish},
};
use crate::store::MessageId;

/// Offers them in order, until one may not join or is not taken. `cancel` cancels the turn.
pub(super) async fn steer(
    shared: &Shared,
    queue: &mut Queue,
    turn: &TurnHandle,
    cancel: &CancellationToken,
    joined: &mut Vec<MessageId>,
    over: impl Future<Output = ()>,
) {
    let mut over = std::pin::pin!(over);
    let mut is_over = false;
    while !is_over {
        // One that was revised while on offer is still there.
        if queue.next.is_none() {
            tokio::select! {
                biased;
                () = &mut over => return,
                request = queue.rest.recv() => queue.next = request,
            }
        }
        let Some(Request::Turn(waiting)) = &queue.next else { break };
        if !waiting.steer || waiting.outlet.cancel.is_cancelled() {
            break;
        }
        // Marked first, or a crash after the agent took the message would have it run again.
        let (store, message) = (shared.board.store(), waiting.message);
        if let Err(error) = store.take(shared.session.id, message).await {
            tracing::warn!("{error}");
            break;
        }
        let Some((prompt, offer)) = shared.state().tickets.offer(message, cancel) else {
            end_next(shared, queue, StopReason::Cancelled).await;
            continue;
        };
        // The offer is seen through even if the turn is cancelled, or nobody would know its fate.
        let mut answer = std::pin::pin!(turn.steer_unless_retracted(prompt, offer));
        let answer = tokio::select! {
            answer = &mut answer => answer,
            () = &mut over => {
                is_over = true;
                answer.await
            }
        };
        if answer.is_ok() {
            joined.push(message);
            end_next(shared, queue, StopReason::Joined).await;
            continue;
        }
        let is_refused = shared.state().tickets.put_back(message);
        if let Err(error) = store.put_back(message).await {
            tracing::warn!("{error}");
            break;
        }
        if is_refused {
            break;
        }
    }
    if !is_over {
        over.await;
    }
}

async fn end_next(shared: &Shared, queue: &mut Queue, reason: StopReason) {
    if let Some(Request::Turn(next)) = queue.next.take() {
        finish(shared, next.outlet, Ok(reason)).await;
    }
}
