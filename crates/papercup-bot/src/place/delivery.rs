//! Gets one message to the agent, in its own channel or in a new thread.

use std::sync::{Arc, atomic::Ordering};

use papercup_agent::{AgentError, Placement, Result, SpeakerAgent, Submission};
use papercup_backend::Prompt;
use twilight_model::channel::Message;

use super::Place;
use crate::{
    MessageId, amend,
    content::{self, attachments},
    key::MessageKey,
    post::Post,
};

const NOTHING_TO_DO: &str = "I am here, and found nothing to act on in that. What shall I do?";

/// A mention in a channel that holds no session starts a thread. A session that the message
/// starts listens from `since`. `is_fresh` says that no earlier run can have seen the message.
pub(super) async fn route(
    place: &Arc<Place>,
    message: &Message,
    since: MessageId,
    is_fresh: bool,
) -> Result<Option<Placement>> {
    if !is_fresh && MessageKey::of(message).is_stored(place.hub.board.store()).await? {
        return Ok(None);
    }
    if place.record().listens() || !place.wants_threads().await? {
        return deliver(place, message, since).await;
    }
    let thread = place.hub.place(message.id.cast());
    let _first = thread.taking.lock().await;
    let name = content::own_words(&place.hub, message).await;
    match place.outbox.start_thread_from(message.id, &name).await {
        Err(error) if error.is_gone() => return Ok(None),
        started => started?,
    }
    if !is_fresh {
        // The last run may have made the thread, and acknowledged messages in it.
        thread.look_for_missed(None);
    }
    thread.outbox.set_recipient(message.author.id);
    thread.is_new_thread.store(true, Ordering::Release);
    let delivered = deliver(&thread, message, since).await;
    thread.is_new_thread.store(false, Ordering::Release);
    delivered
}

/// `None` if the message held nothing for the agent, or has been deleted.
async fn deliver(
    place: &Arc<Place>,
    message: &Message,
    since: MessageId,
) -> Result<Option<Placement>> {
    let agent = place.wake_or_start(since).await?;
    let project = agent.session().settings.directories.into_iter().next();
    let changes = &place.hub.changes;
    let mut message = changes.newer(message).unwrap_or_else(|| message.clone());
    // Downloads take time, in which the message can change again.
    let prompt = loop {
        let prompt = content::prompt(place, project.as_deref(), &message).await;
        let Some(newer) = changes.newer(&message) else { break prompt };
        attachments::remove(project.clone(), message.id).await;
        message = newer;
    };
    changes.mark_applied(&message);
    let placement = match prompt {
        _ if place.has_lost(message.id) => Ok(None),
        Ok(Some(prompt)) => {
            place.submit_message(&agent, MessageKey::of(&message), prompt).await.map(Some)
        }
        Ok(None) => {
            place.writer.post(Post::aside(NOTHING_TO_DO)).await;
            Ok(None)
        }
        Err(error) => Err(error),
    };
    if !matches!(placement, Ok(Some(_)) | Err(AgentError::Duplicate)) {
        attachments::remove(project, message.id).await;
    }
    placement
}

impl Place {
    pub(crate) async fn submit_message(
        &self,
        agent: &SpeakerAgent,
        key: MessageKey,
        prompt: Prompt,
    ) -> Result<Placement> {
        let mut submission = Submission::from(prompt);
        (submission.key, submission.steer) = (Some(key.to_string()), true);
        let placement = self.submit(agent, submission).await?;
        self.hub.records.edit(self.id, |record| _ = record.first.get_or_insert(key.message));
        // A deletion that came just now found nothing in the store.
        if self.has_lost(key.message) {
            amend::withdraw_deleted(&self.hub, |_, stored| stored == key).await?;
        }
        Ok(placement)
    }

    /// Whether the message has been deleted, or this channel has.
    pub(super) fn has_lost(&self, message: MessageId) -> bool {
        self.is_deleted() || self.hub.changes.is_deleted(message)
    }
}
