//! Whether a message is meant for the bot, in a channel where it does not listen to all.

use twilight_model::channel::{Message, message::MessageType};

use crate::{
    content::{markup::Markup, replied_to},
    error::Result,
    hub::Hub,
};

impl Hub {
    pub(crate) fn admits_message(&self, message: &Message) -> bool {
        matches!(message.kind, MessageType::Regular | MessageType::Reply)
            && message.author.id != self.me
            && self.access.admits(message.author.id, message.guild_id)
    }

    /// `None` if that takes a request to Discord.
    pub(crate) fn is_plainly_addressed(&self, message: &Message) -> Option<bool> {
        let replied = message.referenced_message.as_ref().map(|replied| replied.author.id);
        if message.guild_id.is_none() || replied == Some(self.me) || self.has_user_mention(message)
        {
            return Some(true);
        }
        let is_reply_unresolved = message.kind == MessageType::Reply && replied.is_none();
        (!is_reply_unresolved && !has_any_role_mention(message)).then_some(false)
    }

    /// True for a direct message, a mention, and a reply to one of the bot's messages.
    pub(crate) async fn is_addressed(&self, message: &Message) -> Result<bool> {
        if let Some(is_addressed) = self.is_plainly_addressed(message) {
            return Ok(is_addressed);
        }
        if self.is_mentioned_in(message).await? {
            return Ok(true);
        }
        match replied_to(self, message).await {
            Err(error) if error.is_gone() => Ok(false),
            replied => Ok(replied?.is_some_and(|replied| replied.author.id == self.me)),
        }
    }

    /// By its user, or by its own role, which Discord's picker offers under the same name.
    pub(crate) async fn is_mentioned_in(&self, message: &Message) -> Result<bool> {
        if self.has_user_mention(message) {
            return Ok(true);
        }
        let Some(guild) = message.guild_id.filter(|_| has_any_role_mention(message)) else {
            return Ok(false);
        };
        let own = self.rest.roles(guild).await?.into_iter().find(|role| role.belongs_to(self.me));
        Ok(own.is_some_and(|own| has_markup(message, |markup| *markup == Markup::Role(own.id))))
    }

    fn has_user_mention(&self, message: &Message) -> bool {
        message.mentions.iter().any(|mention| mention.id == self.me)
            || has_markup(message, |markup| *markup == Markup::User(self.me))
    }
}

/// `mention_roles` lacks the roles that the author may not ping, as is usual for a bot's own.
fn has_any_role_mention(message: &Message) -> bool {
    has_markup(message, |markup| matches!(markup, Markup::Role(_)))
}

fn has_markup(message: &Message, wanted: impl Fn(&Markup) -> bool) -> bool {
    Markup::find(&message.content).iter().any(|(_, markup)| wanted(markup))
}
