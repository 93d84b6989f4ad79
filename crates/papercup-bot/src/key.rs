//! How a Discord message is found in the store.

use std::fmt;

use papercup_agent::{SessionId, Store, StoreError};
use twilight_model::channel::Message;

use crate::{ChannelId, MessageId};

/// Has the channel too, so that the message can be fetched again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct MessageKey {
    pub(crate) channel: ChannelId,
    pub(crate) message: MessageId,
}

impl MessageKey {
    pub(crate) fn of(message: &Message) -> Self {
        Self { channel: message.channel_id, message: message.id }
    }

    /// The Discord messages that have no answer yet, with their sessions, oldest first.
    pub(crate) async fn unanswered(store: &Store) -> Result<Vec<(SessionId, Self)>, StoreError> {
        let keys = store.unanswered_keys().await?.into_iter();
        Ok(keys.filter_map(|(session, key)| Some((session, Self::parse(&key)?))).collect())
    }

    pub(crate) async fn is_stored(self, store: &Store) -> Result<bool, StoreError> {
        // A database from an earlier version has keys without the channel.
        Ok(store.has_key(self.to_string()).await?
            || store.has_key(format!("discord:{}", self.message)).await?)
    }

    fn parse(key: &str) -> Option<Self> {
        let (channel, message) = key.strip_prefix("discord:")?.split_once(':')?;
        Some(Self { channel: channel.parse().ok()?, message: message.parse().ok()? })
    }
}

impl fmt::Display for MessageKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "discord:{}:{}", self.channel, self.message)
    }
}
