//! The replies that a text session owes, shown in the order of their messages.

use std::{convert::Infallible, sync::atomic::Ordering::Relaxed, time::Duration};

use papercup_agent::{Placement, Reply, Result, SpeakerAgent, Streaming, Submission};
use papercup_backend::{StopReason, TurnEvent};
use tokio::{
    sync::{mpsc, oneshot},
    time::sleep,
};

use super::Place;
use crate::post::Post;

/// A reply that is quicker than this needs no sign that it is coming.
const BEFORE_TYPING: Duration = Duration::from_millis(500);
const BETWEEN_TYPING: Duration = Duration::from_secs(8);

pub(super) enum Owed {
    Reply(Reply),
    Flush(oneshot::Sender<()>),
}

impl Place {
    /// Waits until all replies so far are in the channel.
    pub(crate) async fn flush(&self) {
        let (flushed, done) = oneshot::channel();
        self.replies.send(Owed::Flush(flushed)).await.ok();
        done.await.ok();
    }

    /// Sends a message to the agent, and sees that its reply is shown here.
    pub(crate) async fn submit(
        &self,
        agent: &SpeakerAgent,
        message: Submission,
    ) -> Result<Placement> {
        if let Some(call) = self.active_call() {
            return call.send(message).await;
        }
        self.owe().await;
        let reply = match agent.turn(message).await {
            Ok(reply) => reply,
            Err(error) => {
                self.repay().await;
                return Err(error);
            }
        };
        let placement = reply.placement();
        self.replies.send(Owed::Reply(reply)).await.ok();
        Ok(placement)
    }

    /// From here until [`repay`](Self::repay), a crash is owned up to at the next start.
    pub(super) async fn owe(&self) {
        let owed = self.update(|record| {
            self.debts.fetch_add(1, Relaxed);
            record.is_answering = true;
        });
        self.log(owed.await);
    }

    pub(super) async fn repay(&self) {
        let repaid = self.update(|record| {
            record.is_answering &= self.debts.fetch_sub(1, Relaxed) > 1;
        });
        self.log(repaid.await);
    }
}

pub(super) async fn run(place: &Place, mut owed: mpsc::Receiver<Owed>) {
    while let Some(next) = owed.recv().await {
        match next {
            Owed::Reply(reply) => {
                let is_finished = tokio::select! {
                    is_finished = show(place, reply) => is_finished,
                    never = keep_typing(place) => match never {},
                };
                place.writer.flush().await;
                // One that a shutdown has cut short stays owed.
                if is_finished || !place.hub.stopping.is_cancelled() {
                    place.repay().await;
                }
            }
            Owed::Flush(flushed) => {
                place.writer.flush().await;
                flushed.send(()).ok();
            }
        }
    }
}

/// False if the turn was cancelled.
async fn show(place: &Place, mut reply: Reply) -> bool {
    let streaming =
        || place.agent().map_or(Streaming::Off, |it| it.session().preferences.streaming);
    let (mut has_begun, mut has_words, mut is_finished) = (false, false, true);
    while let Some(event) = reply.next().await {
        match &event {
            // The command that cancelled it has said so.
            TurnEvent::End(Ok(StopReason::Cancelled)) if !has_begun => return false,
            TurnEvent::End(Ok(StopReason::Cancelled)) => is_finished = false,
            TurnEvent::End(Ok(StopReason::Finished)) if !has_words => {
                place.writer.post(Post::aside("The agent is done, and said nothing.")).await;
                break;
            }
            TurnEvent::Text(delta) => has_words |= !delta.trim().is_empty(),
            _ => {}
        }
        has_begun = true;
        place.writer.show(event, streaming()).await;
    }
    is_finished
}

async fn keep_typing(place: &Place) -> Infallible {
    sleep(BEFORE_TYPING).await;
    loop {
        place.outbox.show_typing().await;
        sleep(BETWEEN_TYPING).await;
    }
}
