//! Carries the deletion or edit of a stored message over to its session, and tells the user.

use std::{path::PathBuf, sync::Arc};

use papercup_agent::{AgentError, Progress, Result, SessionId};
use papercup_backend::Prompt;
use twilight_model::channel::Message;

use crate::{
    content::{self, attachments},
    hub::Hub,
    key::MessageKey,
    place::Place,
    post::Post,
};

const WITHDRAWN: &str = "What was deleted will not be answered.";
const STOPPED: &str =
    "A message that I was working on was deleted, so I stopped. What I had done stays done.";
const REVISED: &str = "I will use the edited text.";
const RESTARTED: &str = "A message that I was working on was edited, so I stopped, and start \
                         again with the edited text. What I had done stays done.";
const TOO_LATE: &str = "That message was answered before its edit reached me; send it anew.";

/// Withdraws the unanswered messages for which `is_deleted` holds.
pub(crate) async fn withdraw_deleted(
    hub: &Arc<Hub>,
    is_deleted: impl Fn(SessionId, MessageKey) -> bool,
) -> Result<()> {
    let mut notes = Vec::new();
    // The newest first, or stopping a turn would let the next deleted message begin.
    for (session, key) in MessageKey::unanswered(hub.board.store()).await?.into_iter().rev() {
        if !is_deleted(session, key) {
            continue;
        }
        let place = place_of(hub, session, key);
        let note = match withdraw(&place, session, key).await {
            Ok(Progress::Waiting) => WITHDRAWN,
            Ok(Progress::Running) => STOPPED,
            Ok(Progress::Over) => continue,
            Err(error) => {
                let risk = "I could not withdraw a deleted message, so /cancel it";
                place.writer.try_post(Post::warning(format!("{risk}: {error}")));
                continue;
            }
        };
        if !notes.contains(&(place.id, note)) {
            notes.push((place.id, note));
        }
    }
    for (channel, note) in notes {
        confirm(&hub.place(channel), note).await?;
    }
    Ok(())
}

/// Makes the edited `message` the one that runs. It is in `session` and has no answer yet.
pub(crate) async fn apply_edit(
    hub: &Arc<Hub>,
    session: SessionId,
    message: &Message,
) -> Result<()> {
    let key = MessageKey::of(message);
    let place = place_of(hub, session, key);
    attachments::remove(project_of(hub, session).await?, message.id).await;
    let (progress, prompt) = match revise(&place, session, message).await {
        Ok(revised) => revised,
        Err(error) => {
            withdraw(&place, session, key).await?;
            let outcome = "I have dropped that message, since I cannot take its edit";
            return Err(AgentError::refused(format!("{outcome}: {error}")));
        }
    };
    if progress == Progress::Waiting {
        return confirm(&place, REVISED).await;
    }
    if hub.board.withdraw(&key.to_string()).await? == Progress::Over {
        return confirm(&place, TOO_LATE).await;
    }
    place.writer.post(Post::aside(RESTARTED)).await;
    let agent = place.agent().ok_or(AgentError::Stopped)?;
    place.submit_message(&agent, key, prompt).await.map(drop)
}

/// Asks Discord about the session's unanswered messages, whose changes the gateway may have missed.
/// With `restores_pictures` it also fetches those again, since the store keeps none.
pub(crate) async fn recheck(
    place: &Place,
    session: SessionId,
    restores_pictures: bool,
) -> Result<()> {
    let hub = &place.hub;
    let (mut deleted, mut found) = (Vec::new(), Vec::new());
    let unanswered = MessageKey::unanswered(hub.board.store()).await?;
    for (_, key) in unanswered.into_iter().filter(|(holder, _)| *holder == session) {
        match hub.rest.message(key).await {
            Ok(message) => found.push(message),
            Err(error) if error.is_gone() => deleted.push(key),
            Err(error) => tracing::warn!("cannot look for changes to a waiting message: {error}"),
        }
    }
    withdraw_deleted(hub, |_, key| deleted.contains(&key)).await?;
    for mut message in found {
        let is_edited = hub.changes.mark_applied(&message);
        if !(is_edited || restores_pictures && attachments::has_pictures(&message)) {
            continue;
        }
        message.guild_id = hub.rest.channel(message.channel_id).await?.guild_id;
        let outcome = match is_edited {
            true => apply_edit(hub, session, &message).await,
            false => revise(place, session, &message).await.map(drop),
        };
        if let Err(error) = outcome {
            place.writer.post(Post::warning(error)).await;
        }
    }
    Ok(())
}

async fn revise(
    place: &Place,
    session: SessionId,
    message: &Message,
) -> Result<(Progress, Prompt)> {
    let project = project_of(&place.hub, session).await?;
    let prompt = content::prompt(place, project.as_deref(), message).await?;
    let prompt = prompt.ok_or(AgentError::EmptyPrompt)?;
    let key = MessageKey::of(message).to_string();
    Ok((place.hub.board.revise(&key, prompt.clone()).await?, prompt))
}

async fn withdraw(place: &Place, session: SessionId, key: MessageKey) -> Result<Progress> {
    let hub = &place.hub;
    let progress = hub.board.withdraw(&key.to_string()).await?;
    if progress != Progress::Over {
        // The next message then brings the start of the thread.
        hub.records.edit(place.id, |record| _ = record.first.take_if(|id| *id == key.message));
        attachments::remove(project_of(hub, session).await?, key.message).await;
    }
    Ok(progress)
}

async fn confirm(place: &Place, note: &str) -> Result<()> {
    place.hub.board.store().sync().await?;
    if !place.is_deleted() {
        place.writer.post(Post::aside(note)).await;
    }
    Ok(())
}

/// A mention that started a thread is not in the channel that holds its session.
fn place_of(hub: &Arc<Hub>, session: SessionId, key: MessageKey) -> Arc<Place> {
    hub.place(hub.records.holder(session).unwrap_or(key.channel))
}

async fn project_of(hub: &Hub, session: SessionId) -> Result<Option<PathBuf>> {
    let session = hub.board.store().session(session).await?;
    Ok(session.and_then(|session| session.settings.directories.into_iter().next()))
}
