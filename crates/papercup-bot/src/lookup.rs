//! Reading channels, messages and roles from Discord. All of it waits out an outage.

use serde::Deserialize;
use serde_json::json;
use twilight_http::request::Method;
use twilight_model::{
    channel::{Channel, Message},
    guild::RoleTags,
};

use crate::{
    ChannelId, GuildId, MessageId, RoleId, UserId,
    error::Result,
    key::MessageKey,
    rest::{Request, Rest},
};

#[derive(Deserialize)]
pub(crate) struct Role {
    pub(crate) id: RoleId,
    pub(crate) name: String,
    tags: Option<RoleTags>,
}

impl Role {
    /// Whether Discord made it for that bot, so that nobody else can have it.
    pub(crate) fn belongs_to(&self, bot: UserId) -> bool {
        self.tags.as_ref().is_some_and(|tags| tags.bot_id == Some(bot))
    }
}

impl Rest {
    pub(crate) async fn channel(&self, id: ChannelId) -> Result<Channel> {
        self.fetch(Request::get(format!("channels/{id}")).persistent()).await
    }

    /// Opens it if need be, which the user does not see.
    pub(crate) async fn direct_channel(&self, user: UserId) -> Result<Channel> {
        let body = json!({"recipient_id": user});
        self.fetch(Request::new(Method::Post, "users/@me/channels").json(body).persistent()).await
    }

    pub(crate) async fn roles(&self, guild: GuildId) -> Result<Vec<Role>> {
        self.fetch(Request::get(format!("guilds/{guild}/roles")).persistent()).await
    }

    /// Like all fetched messages, it does not name its server.
    pub(crate) async fn message(&self, key: MessageKey) -> Result<Message> {
        let request = Request::get(format!("channels/{}/messages/{}", key.channel, key.message));
        self.fetch(request.needs("View Channel, Read Message History").persistent()).await
    }

    /// The messages that directly follow `after`, oldest first.
    pub(crate) async fn messages_after(
        &self,
        channel: ChannelId,
        after: MessageId,
        limit: usize,
    ) -> Result<Vec<Message>> {
        self.messages(channel, format!("after={after}&limit={limit}")).await
    }

    pub(crate) async fn message_before(&self, key: MessageKey) -> Result<Option<Message>> {
        Ok(self.messages(key.channel, format!("before={}&limit=1", key.message)).await?.pop())
    }

    async fn messages(&self, channel: ChannelId, query: String) -> Result<Vec<Message>> {
        let request = Request::get(format!("channels/{channel}/messages?{query}"));
        let mut messages: Vec<Message> = self.fetch(request.persistent()).await?;
        messages.sort_by_key(|message| message.id);
        Ok(messages)
    }
}
