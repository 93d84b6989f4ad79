//! What the people in a test do.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    Channel, ChannelKind, Discord, File, Id, Interaction, Message,
    interactions::Kind,
    world::{Shared, World},
};

/// A member of the guild. Users can write while the bot is offline, too.
#[derive(Clone)]
pub struct User {
    pub(super) shared: Arc<Shared>,
    id: Id,
}

impl User {
    pub(super) fn new(shared: Arc<Shared>, id: Id) -> Self {
        Self { shared, id }
    }

    /// The user's id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The channel for direct messages with the bot.
    pub fn dm(&self) -> Id {
        self.shared.change(|world| world.dm_with(self.id))
    }

    /// Sends a message, and returns its id.
    pub fn say(&self, channel: Id, content: &str) -> Id {
        self.attach(channel, content, Vec::new())
    }

    /// Sends a message that starts by mentioning the bot.
    pub fn mention(&self, channel: Id, content: &str) -> Id {
        self.say(channel, &format!("<@{}> {content}", Discord::BOT))
    }

    /// Sends a message with files.
    pub fn attach(&self, channel: Id, content: &str, files: Vec<File>) -> Id {
        self.post(Message { channel, content: content.into(), files, ..Message::default() })
    }

    /// Replies to a message, with or without a ping for its author.
    pub fn reply(&self, to: Id, content: &str, pings_author: bool) -> Id {
        let (channel, reply_to) = (self.shared.read(|world| world.messages[&to].channel), Some(to));
        let content = content.into();
        self.post(Message { channel, content, reply_to, pings_author, ..Message::default() })
    }

    /// Forwards a message. A forward has no words of its own: a comment is a second message.
    pub fn forward(&self, original: Id, channel: Id) -> Id {
        let original = self.shared.read(|world| world.messages[&original].clone());
        assert!(original.poll.is_none(), "a poll cannot be forwarded");
        let snapshot = original.snapshot.clone().or(Some(Box::new(original)));
        self.post(Message { channel, snapshot, ..Message::default() })
    }

    /// Edits a message of the user's own.
    pub fn edit(&self, id: Id, content: &str) {
        self.shared.change(|world| {
            let mut message = world.messages[&id].clone();
            assert_eq!(message.author, self.id, "only its author can edit a message");
            message.earlier.push(std::mem::replace(&mut message.content, content.into()));
            message.edited = Some(world.next_moment());
            world.publish(message);
        });
    }

    /// Deletes a message.
    pub fn delete(&self, message: Id) {
        self.shared.change(|world| world.delete_messages(&[message]));
    }

    /// Starts a thread from a message, whose id it gets.
    pub fn start_thread(&self, from: Id, name: &str) -> Id {
        self.shared.change(|world| {
            let parent = world.messages[&from].channel;
            world.add_thread(self.thread(from, parent, name));
        });
        from
    }

    /// Makes a post in a forum. The post and its first message have the id that is returned.
    pub fn post_in_forum(&self, forum: Id, title: &str, content: &str) -> Id {
        self.shared.change(|world| {
            assert_eq!(world.channels[&forum].kind, ChannelKind::Forum);
            let (id, author, content) = (world.new_id(), self.id, content.into());
            world.add_thread(self.thread(id, forum, title));
            world.publish(Message { id, channel: id, author, content, ..Message::default() })
        })
    }

    fn thread(&self, id: Id, parent: Id, name: &str) -> Channel {
        let kind = ChannelKind::Thread { parent, is_private: false };
        Channel { owner: self.id, ..Channel::new(id, name, kind) }
    }

    /// Sends a new message with any parts, such as stickers, a poll or a bot's embeds.
    pub fn post(&self, message: Message) -> Id {
        self.shared.change(|world| {
            assert!(world.channels.contains_key(&message.channel), "there is no such channel");
            world.publish(Message { author: self.id, ..message })
        })
    }

    /// Runs a slash command, such as `command(channel, "session list", json!({"limit": 3}))`.
    ///
    /// Panics unless it fits what the bot has registered; wait for [`Discord::commands`] first.
    pub fn command(&self, channel: Id, name: &str, options: Value) -> Interaction {
        self.invoke(channel, name, &options, None)
    }

    /// Asks for autocomplete, having typed `typed` into `option`.
    pub fn autocomplete(&self, channel: Id, name: &str, option: &str, typed: &str) -> Interaction {
        self.invoke(channel, name, &json!({option: typed}), Some(option))
    }

    /// Clicks a button. Panics unless the message has an enabled one with that label now.
    pub fn click(&self, message: &Message, label: &str) -> Interaction {
        self.interact(|world| {
            let buttons = world.messages.get(&message.id).map(Message::buttons).unwrap_or_default();
            let Some(button) = buttons.iter().find(|b| b.label == label && !b.is_disabled) else {
                panic!("{label:?} cannot be clicked among {buttons:?}");
            };
            let data = json!({"component_type": 2, "custom_id": button.custom_id});
            world.interact(self.id, message.channel, Kind::Click(message.id), data)
        })
    }

    /// Joins a voice channel, or moves to it.
    pub fn join(&self, channel: Id) {
        self.shared.change(|world| {
            assert_eq!(world.channels.get(&channel).map(|c| c.kind), Some(ChannelKind::Voice));
            world.set_voice_channel(self.id, Some(channel));
        });
    }

    /// Leaves the voice channel.
    pub fn leave(&self) {
        self.shared.change(|world| world.set_voice_channel(self.id, None));
    }

    fn invoke(
        &self,
        channel: Id,
        name: &str,
        options: &Value,
        focused: Option<&str>,
    ) -> Interaction {
        let kind = if focused.is_some() { Kind::Autocomplete } else { Kind::Command };
        self.interact(|world| {
            let is_dm = world.channels[&channel].is_direct();
            let data = world.commands.invocation(name, options, focused, is_dm);
            world.interact(self.id, channel, kind, data)
        })
    }

    fn interact(&self, send: impl FnOnce(&mut World) -> Id) -> Interaction {
        Interaction { shared: self.shared.clone(), id: self.shared.change(send) }
    }
}
