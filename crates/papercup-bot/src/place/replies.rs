//! Shows the replies of a text session, in the order of their messages.

use std::time::Duration;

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
                tokio::select! {
                    () = show(place, reply) => {}
                    () = keep_typing(place) => {}
                }
                place.writer.flush().await;
                place.repay().await;
            }
            Owed::Flush(flushed) => {
                place.writer.flush().await;
                flushed.send(()).ok();
            }
        }
    }
}

async fn show(place: &Place, mut reply: Reply) {
    let streaming =
        || place.agent().map_or(Streaming::Off, |it| it.session().preferences.streaming);
    let (mut has_begun, mut has_words) = (false, false);
    while let Some(event) = reply.next().await {
        match &event {
            // The command that cancelled it has said so.
            TurnEvent::End(Ok(StopReason::Cancelled)) if !has_begun => return,
            TurnEvent::End(Ok(StopReason::Finished)) if !has_words => {
                return place
                    .writer
                    .post(Post::aside("The agent is done, and said nothing."))
                    .await;
            }
            TurnEvent::Text(delta) => has_words |= !delta.trim().is_empty(),
            _ => {}
        }
        has_begun = true;
        place.writer.show(event, streaming()).await;
    }
}

async fn keep_typing(place: &Place) {
    sleep(BEFORE_TYPING).await;
    loop {
        place.outbox.show_typing().await;
        sleep(BETWEEN_TYPING).await;
    }
}
