//! Shows the replies of a text session, in the order of their messages.

use std::{convert::Infallible, time::Duration};

use papercup_agent::{Reply, Streaming};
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
