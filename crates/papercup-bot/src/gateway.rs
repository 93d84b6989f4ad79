//! Hands the gateway's events to whoever deals with them. Nothing here waits.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio::sync::oneshot;
use twilight_gateway::{CloseFrame, Event, EventTypeFlags, Intents, Shard, StreamExt};
use twilight_model::{channel::Message, gateway::payload::incoming::GuildCreate};

use crate::{
    ChannelId, MessageId, amend,
    error::BotError,
    hub::Hub,
    interactions, lock, missed,
    place::{Arrival, Job},
    post::Post,
};

pub(crate) const INTENTS: Intents = Intents::GUILDS
    .union(Intents::GUILD_VOICE_STATES)
    .union(Intents::GUILD_MESSAGES)
    .union(Intents::DIRECT_MESSAGES)
    .union(Intents::MESSAGE_CONTENT);

const EVENTS: EventTypeFlags = EventTypeFlags::READY
    .union(EventTypeFlags::GUILD_CREATE)
    .union(EventTypeFlags::MESSAGE_CREATE)
    .union(EventTypeFlags::MESSAGE_UPDATE)
    .union(EventTypeFlags::MESSAGE_DELETE)
    .union(EventTypeFlags::MESSAGE_DELETE_BULK)
    .union(EventTypeFlags::THREAD_DELETE)
    .union(EventTypeFlags::CHANNEL_DELETE)
    .union(EventTypeFlags::INTERACTION_CREATE)
    .union(EventTypeFlags::VOICE_STATE_UPDATE)
    .union(EventTypeFlags::VOICE_SERVER_UPDATE);

const TOO_MANY: &str = "too many messages are waiting here; send that one again later";

/// Ends only if Discord forbids reconnecting.
pub(crate) async fn listen(hub: &Arc<Hub>, shard: &mut Shard) -> BotError {
    let mut close_code = 0;
    while let Some(event) = shard.next_event(EVENTS).await {
        match event {
            Ok(Event::GatewayClose(frame)) => close_code = frame.map_or(0, |frame| frame.code),
            Ok(event) => dispatch(hub, event),
            Err(error) => tracing::warn!("gateway: {}", hub.redactor.redact(&error.to_string())),
        }
    }
    match close_code {
        4004 => BotError::BadToken,
        4014 => BotError::MissingIntent,
        code => BotError::Closed(code),
    }
}

/// Takes the bot offline at once, and out of any voice channel.
pub(crate) async fn close(shard: &mut Shard) {
    shard.close(CloseFrame::NORMAL);
    let closed = async {
        while let Some(Ok(event)) = shard.next_event(EVENTS).await {
            if matches!(event, Event::GatewayClose(_)) {
                break;
            }
        }
    };
    tokio::time::timeout(Duration::from_secs(2), closed).await.ok();
}

fn dispatch(hub: &Arc<Hub>, event: Event) {
    hub.phone.update(hub, &event);
    match event {
        Event::Ready(ready) => {
            tracing::info!("connected to Discord");
            missed::on_ready(hub, &ready);
        }
        Event::GuildCreate(created) => {
            if let GuildCreate::Available(guild) = &*created {
                missed::on_guild(hub, guild);
            }
        }
        Event::MessageCreate(created) if !hub.stopping.is_cancelled() => {
            hub.missed.note_seen(created.message.id);
            if hub.admits_message(&created.message) {
                queue(hub, created.message);
            }
        }
        Event::MessageUpdate(updated)
            if updated.edited_timestamp.is_some() && hub.admits_message(&updated) =>
        {
            queue_edit(hub, updated.0);
        }
        Event::MessageDelete(deleted) => withdraw(hub, deleted.channel_id, vec![deleted.id]),
        Event::MessageDeleteBulk(deleted) => withdraw(hub, deleted.channel_id, deleted.ids),
        Event::ThreadDelete(thread) => hub.spawn(hub.place(thread.id).forget()),
        Event::ChannelDelete(channel) => {
            hub.spawn(hub.place(channel.id).forget());
            // Its threads have gone with it, without events of their own.
            let places = lock(&hub.places);
            let others = places.values().filter(|it| it.id != channel.id && it.is_running());
            others.for_each(|place| place.look_for_missed(None));
        }
        Event::InteractionCreate(created) => {
            hub.spawn(interactions::handle(hub.clone(), created.0))
        }
        _ => {}
    }
}

fn queue(hub: &Arc<Hub>, message: Message) {
    let channel = message.channel_id;
    let known = lock(&hub.places).get(&channel).cloned();
    let is_addressed = hub.is_plainly_addressed(&message);
    let is_for_us = is_addressed == Some(true)
        || known.as_ref().is_some_and(|place| place.is_new_thread.load(Ordering::Acquire))
        || hub.records.get(channel).listens();
    // A known place may be about to listen, and decides for itself.
    if !(is_for_us || is_addressed.is_none() || known.is_some()) {
        return;
    }
    let place = hub.place(channel);
    let Ok(slot) = place.jobs.try_reserve() else {
        if is_for_us || is_addressed.is_none() {
            place.writer.try_post(Post::warning(TOO_MANY));
        }
        return;
    };
    let mut arrival = Arrival::Unacknowledged;
    // The message before it may take long. A bot's may yet be over the cap.
    if is_for_us && !message.author.bot {
        let (place, id, (done, outcome)) = (place.clone(), message.id, oneshot::channel());
        if is_addressed == Some(true) {
            hub.records.edit(channel, |record| record.expect(id));
        }
        hub.spawn(async move { _ = done.send(place.acknowledge(id).await) });
        arrival = Arrival::Acknowledging(outcome);
    }
    slot.send(Job::Message(Box::new(message), arrival));
}

fn queue_edit(hub: &Arc<Hub>, message: Message) {
    hub.changes.note_edit(&message);
    let place = hub.place(message.channel_id);
    if place.jobs.try_send(Job::Edit(Box::new(message))).is_err() {
        let risk =
            "too much is waiting here, so that edit may not count; delete the message instead";
        place.writer.try_post(Post::warning(risk));
    }
}

fn withdraw(hub: &Arc<Hub>, channel: ChannelId, deleted: Vec<MessageId>) {
    // Without a place, no message of the channel is on its way to the store.
    if lock(&hub.places).contains_key(&channel) {
        deleted.iter().for_each(|id| hub.changes.note_deletion(*id));
    }
    let shared = hub.clone();
    hub.spawn(async move {
        let withdrawn = amend::withdraw_deleted(&shared, |_, key| deleted.contains(&key.message));
        if let Err(error) = withdrawn.await {
            tracing::warn!(%channel, "cannot withdraw deleted messages: {error}");
        }
    });
}
