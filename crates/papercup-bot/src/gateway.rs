//! Hands the gateway's events to whoever deals with them. Nothing here waits.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use twilight_gateway::{CloseFrame, Event, EventTypeFlags, Intents, Shard, StreamExt};
use twilight_model::channel::Message;

use crate::{error::BotError, hub::Hub, interactions, lock, place::Job, post::Post};

pub(crate) const INTENTS: Intents = Intents::GUILDS
    .union(Intents::GUILD_VOICE_STATES)
    .union(Intents::GUILD_MESSAGES)
    .union(Intents::DIRECT_MESSAGES)
    .union(Intents::MESSAGE_CONTENT);

const EVENTS: EventTypeFlags = EventTypeFlags::READY
    .union(EventTypeFlags::GUILD_CREATE)
    .union(EventTypeFlags::MESSAGE_CREATE)
    .union(EventTypeFlags::INTERACTION_CREATE)
    .union(EventTypeFlags::VOICE_STATE_UPDATE)
    .union(EventTypeFlags::VOICE_SERVER_UPDATE);

/// The channels that are searched for missed messages, the last used first.
const MOST_CAUGHT_UP: usize = 200;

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
        // Unlike a resumed session, a new one replays nothing.
        Event::Ready(_) => {
            tracing::info!("connected to Discord");
            for channel in hub.records.watched().into_iter().take(MOST_CAUGHT_UP) {
                hub.place(channel).look_for_missed();
            }
        }
        Event::MessageCreate(created) if hub.admits_message(&created.message) => {
            queue(hub, created.message)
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
    let is_addressed = message.guild_id.is_none() || hub.is_mentioned_in(&message);
    let is_for_us = is_addressed
        || known.as_ref().is_some_and(|place| place.is_new_thread.load(Ordering::Acquire))
        || hub.records.get(channel).listens();
    // A known place may be about to listen, and decides for itself.
    if hub.stopping.is_cancelled() || !(is_for_us || known.is_some()) {
        return;
    }
    let place = hub.place(channel);
    let Ok(slot) = place.jobs.try_reserve() else {
        if is_for_us {
            let refusal = "too many messages are waiting here; send that one again later";
            place.writer.try_post(Post::warning(refusal));
        }
        return;
    };
    // The message before it may take long. A bot's may yet be over the cap.
    let is_acknowledged = is_for_us && !message.author.bot;
    if is_acknowledged {
        let (place, id) = (place.clone(), message.id);
        if is_addressed {
            hub.records.edit(channel, |record| record.expect(id));
        }
        hub.spawn(async move { place.acknowledge(id).await });
    }
    slot.send(Job::Message { message: Box::new(message), is_acknowledged });
}
