//! Which channels to search for messages that came while the gateway was away.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use papercup_agent::{Store, StoreError};
use twilight_model::{
    channel::{Channel, ChannelType},
    gateway::payload::incoming::Ready,
    guild::Guild,
};

use crate::{ChannelId, GuildId, MessageId, hub::Hub, lock, outbox::Lane, snowflake};

const TOPIC: &str = "discord-gateway";
const NEWEST: &str = "newest";

pub(crate) struct Missed {
    store: Store,
    state: Mutex<State>,
    /// What the store has of [`State::newest`].
    saved: tokio::sync::Mutex<Option<MessageId>>,
    /// Keeps the search from crowding out other requests.
    pace: Lane,
}

struct State {
    /// Of all the messages that the bot has seen. A channel with no record is searched from here.
    newest: MessageId,
    /// What that was when the gateway came back.
    gap_start: MessageId,
    /// The servers whose channels the gateway has yet to list.
    awaited: HashSet<GuildId>,
    /// Each with where to start, unless its record says that.
    unsearched: HashMap<ChannelId, Option<MessageId>>,
}

impl Missed {
    pub(crate) async fn load(store: Store) -> Result<Self, StoreError> {
        let saved = store.memo(TOPIC, NEWEST).await?;
        let newest = saved.unwrap_or_else(snowflake::now);
        let state = State {
            newest,
            gap_start: newest,
            awaited: HashSet::new(),
            unsearched: HashMap::new(),
        };
        let pace = Lane::new(10, Duration::from_secs(1));
        Ok(Self { store, state: state.into(), saved: saved.into(), pace })
    }

    pub(crate) fn note_seen(&self, message: MessageId) {
        let mut state = lock(&self.state);
        state.newest = state.newest.max(message);
    }

    pub(crate) async fn save(&self) -> Result<(), StoreError> {
        let mut saved = self.saved.lock().await;
        let newest = Some(lock(&self.state).newest);
        if *saved != newest {
            self.store.set_memo(TOPIC, NEWEST, newest).await?;
            *saved = newest;
        }
        Ok(())
    }

    /// If the channel has yet to be searched, the caller must see to that.
    pub(crate) fn take_search(&self, channel: ChannelId) -> Option<Option<MessageId>> {
        lock(&self.state).unsearched.remove(&channel)
    }
}

/// Searches DMs, and the channels that have a record. A new gateway session replays nothing.
pub(crate) fn on_ready(hub: &Arc<Hub>, ready: &Ready) {
    let mut state = lock(&hub.missed.state);
    let since = state.newest;
    state.gap_start = since;
    state.awaited = ready.guilds.iter().map(|guild| guild.id).collect();
    drop(state);
    let watched = hub.records.watched();
    hub.spawn(search_new_dms(hub.clone(), watched.clone(), since));
    search(hub, watched, None);
}

/// The gateway does not list DMs, so a user's first one would not be found otherwise.
async fn search_new_dms(hub: Arc<Hub>, watched: Vec<ChannelId>, since: MessageId) {
    for &user in hub.access.users.iter() {
        hub.missed.pace.pass(async {}).await;
        match hub.rest.direct_channel(user).await {
            Ok(dm) if has_news(&dm, since) && !watched.contains(&dm.id) => {
                hub.place(dm.id).look_for_missed(Some(since));
            }
            Ok(_) => {}
            // Discord has no DMs between bots.
            Err(error) => tracing::debug!(%user, "cannot look for direct messages: {error}"),
        }
    }
}

/// Searches the server's other channels that have new messages.
pub(crate) fn on_guild(hub: &Arc<Hub>, guild: &Guild) {
    let mut state = lock(&hub.missed.state);
    let (is_awaited, since) = (state.awaited.remove(&guild.id), state.gap_start);
    drop(state);
    if is_awaited && hub.access.guild.is_none_or(|ours| ours == guild.id) {
        let channels = guild.channels.iter().chain(&guild.threads).filter(|channel| {
            // The messages of a forum are in its threads.
            !matches!(channel.kind, ChannelType::GuildForum | ChannelType::GuildMedia)
                && has_news(channel, since)
                && hub.records.get(channel.id).seen.is_none()
        });
        search(hub, channels.map(|channel| channel.id).collect(), Some(since));
    }
}

fn has_news(channel: &Channel, since: MessageId) -> bool {
    channel.last_message_id.is_some_and(|last| last.cast() > since)
}

/// In this order, except that [`Hub::place`] starts the search of a channel that is needed sooner.
fn search(hub: &Arc<Hub>, channels: Vec<ChannelId>, since: Option<MessageId>) {
    let mut state = lock(&hub.missed.state);
    for &channel in &channels {
        state.unsearched.entry(channel).or_insert(since);
    }
    let searcher = hub.clone();
    hub.spawn(async move {
        for channel in channels {
            searcher.missed.pace.pass(async { searcher.place(channel) }).await;
        }
    });
}
