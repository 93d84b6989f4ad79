//! What is remembered about each channel.

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
};

use papercup_agent::{SessionId, Store, StoreError};
use serde::{Deserialize, Serialize};

use crate::{ChannelId, MessageId, lock, snowflake};

const TOPIC: &str = "discord-channels";

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    /// The session that is open here, whether or not its agent is running.
    pub(crate) session: Option<SessionId>,
    pub(crate) is_bound: bool,
    pub(crate) is_direct: bool,
    /// Messages after this one have not been dealt with.
    pub(crate) seen: Option<MessageId>,
    /// The first message that the session got from here.
    pub(crate) first: Option<MessageId>,
    /// A reply is owed.
    pub(crate) is_answering: bool,
    /// The session is held by a call.
    pub(crate) is_call: bool,
    /// How many messages bots have sent since a person last wrote to the bot here.
    pub(crate) from_bots_in_a_row: u32,
}

impl Record {
    /// Whether messages count without a mention.
    pub(crate) fn listens(&self) -> bool {
        self.session.is_some() || self.is_bound || self.is_direct
    }

    /// Call it before a change that may start the listening: older messages were not for the bot.
    pub(crate) fn listen_from(&mut self, now: MessageId) {
        self.seen.get_or_insert(now);
    }

    /// Sees that `message` is found again after a crash.
    pub(crate) fn expect(&mut self, message: MessageId) {
        self.listen_from(snowflake::just_before(message));
    }

    /// Forgets a channel that no longer listens. Call it only when no message waits there.
    pub(crate) fn tidy(&mut self) {
        if !self.listens() {
            // Bots can also go on for ever by mentions, each of which starts a thread.
            *self = Self { from_bots_in_a_row: self.from_bots_in_a_row, ..Self::default() };
        }
    }
}

/// In memory, so that the gateway need not wait, and written through to the store.
pub(crate) struct Records {
    store: Store,
    known: Mutex<HashMap<ChannelId, Record>>,
    unsaved: Mutex<HashSet<ChannelId>>,
    writing: tokio::sync::Mutex<()>,
}

impl Records {
    pub(crate) async fn load(store: Store) -> Result<Self, StoreError> {
        let stored = store.memos::<Record>(TOPIC).await?.into_iter();
        let known = stored.filter_map(|(key, record)| Some((key.parse().ok()?, record))).collect();
        let (unsaved, writing) = Default::default();
        Ok(Self { store, known: Mutex::new(known), unsaved, writing })
    }

    pub(crate) fn get(&self, channel: ChannelId) -> Record {
        lock(&self.known).get(&channel).copied().unwrap_or_default()
    }

    pub(crate) fn holder(&self, session: SessionId) -> Option<ChannelId> {
        let known = lock(&self.known);
        known.iter().find(|(_, record)| record.session == Some(session)).map(|(id, _)| *id)
    }

    /// The channels in which messages may be waiting, the last used first.
    pub(crate) fn watched(&self) -> Vec<ChannelId> {
        let known = lock(&self.known);
        let mut watched: Vec<_> =
            known.iter().filter_map(|(id, record)| Some((record.seen?, *id))).collect();
        watched.sort();
        watched.into_iter().rev().map(|(_, id)| id).collect()
    }

    pub(crate) async fn update(
        &self,
        channel: ChannelId,
        edit: impl FnOnce(&mut Record),
    ) -> Result<(), StoreError> {
        self.edit(channel, edit);
        self.save(channel).await
    }

    /// Only in memory, until [`save`](Self::save).
    pub(crate) fn edit(&self, channel: ChannelId, edit: impl FnOnce(&mut Record)) {
        let mut known = lock(&self.known);
        let before = known.get(&channel).copied().unwrap_or_default();
        let mut after = before;
        edit(&mut after);
        if after == before {
            return;
        }
        match after == Record::default() {
            true => known.remove(&channel),
            false => known.insert(channel, after),
        };
        lock(&self.unsaved).insert(channel);
    }

    /// Returns once all edits of the channel so far are in the store.
    pub(crate) async fn save(&self, channel: ChannelId) -> Result<(), StoreError> {
        let _in_order = self.writing.lock().await;
        if !lock(&self.unsaved).remove(&channel) {
            return Ok(());
        }
        let record = lock(&self.known).get(&channel).copied();
        let saved = self.store.set_memo(TOPIC, channel, record).await;
        saved.inspect_err(|_| _ = lock(&self.unsaved).insert(channel))
    }
}
