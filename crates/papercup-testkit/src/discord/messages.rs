//! Messages, and what the bot does with them.

use std::{collections::HashMap, time::Duration};

use serde_json::{Value, json};

use super::{
    Discord, Id, Permission,
    gateway::intent,
    objects::merged,
    refusal::{Refusal, Result, list, require, snowflake, text},
    rest::{Body, id},
    rules,
    world::World,
};

pub(super) const EPHEMERAL: u64 = 1 << 6;
pub(super) const LOADING: u64 = 1 << 7;

/// A message as it stands now.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "the plain fields are Discord's own")]
pub struct Message {
    pub id: Id,
    pub channel: Id,
    pub author: Id,
    pub content: String,
    pub embeds: Vec<Value>,
    pub components: Vec<Value>,
    pub files: Vec<File>,
    pub flags: u64,
    /// The message that it replies to.
    pub reply_to: Option<Id>,
    /// Whether a reply mentions the author of that message.
    pub pings_author: bool,
    /// The names of its stickers.
    pub stickers: Vec<String>,
    /// A poll's question and answers.
    pub poll: Option<(String, Vec<String>)>,
    /// The bot's reactions.
    pub reactions: Vec<String>,
    /// The content before each edit, oldest first.
    pub earlier: Vec<String>,
    /// The message that it forwards, as that was at the time.
    pub(super) snapshot: Option<Box<Message>>,
    /// In the notice that opens a thread: the channel of the message that it was started from.
    pub(super) starts_thread_in: Option<Id>,
    pub(super) edited: Option<Id>,
    pub(super) nonce: Value,
    pub(super) interaction: Option<Id>,
}

/// An attachment.
#[derive(Clone, Debug)]
pub struct File {
    /// Its name.
    pub name: String,
    /// Its media type.
    pub content_type: String,
    /// What is in it.
    pub bytes: Vec<u8>,
    pub(super) id: Id,
    pub(super) duration: Option<Duration>,
}

/// A button under a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Button {
    /// Its text.
    pub label: String,
    /// What the bot gets when it is clicked.
    pub custom_id: String,
    /// Whether it is greyed out.
    pub is_disabled: bool,
}

impl File {
    /// A file to attach.
    pub fn new(name: &str, content_type: &str, bytes: impl Into<Vec<u8>>) -> Self {
        let (name, content_type) = (name.into(), content_type.into());
        Self { name, content_type, bytes: bytes.into(), id: 0, duration: None }
    }
}

impl Message {
    /// Whether `text` is in the content or in an embed.
    pub fn contains(&self, text: &str) -> bool {
        fn is_in(value: &Value, text: &str) -> bool {
            match value {
                Value::String(string) => string.contains(text),
                Value::Object(fields) => fields.values().any(|value| is_in(value, text)),
                _ => list(value).iter().any(|value| is_in(value, text)),
            }
        }
        self.content.contains(text) || self.embeds.iter().any(|embed| is_in(embed, text))
    }

    /// Whether only the user of an interaction sees it.
    pub fn is_ephemeral(&self) -> bool {
        self.flags & EPHEMERAL != 0
    }

    /// Its buttons, row by row.
    pub fn buttons(&self) -> Vec<Button> {
        let components = self.components.iter().flat_map(|row| list(&row["components"]));
        let button = |button: &Value| Button {
            label: text(&button["label"]).into(),
            custom_id: text(&button["custom_id"]).into(),
            is_disabled: button["disabled"] == true,
        };
        components.filter(|component| component["type"] == 2).map(button).collect()
    }

    /// Takes over the fields that `body` has.
    fn apply(&mut self, Body { json, files }: Body) -> Result<()> {
        if let Some(content) = json.get("content") {
            self.content = text(content).trim().into();
        }
        if let Some(embeds) = json.get("embeds") {
            let rich = |embed: &Value| merged(embed.clone(), json!({"type": "rich"}));
            self.embeds = list(embeds).iter().map(rich).collect();
        }
        if let Some(components) = json.get("components") {
            self.components = list(components).into();
        }
        if let Some(kept) = json.get("attachments") {
            self.files
                .retain(|file| list(kept).iter().any(|k| snowflake(&k["id"]) == Some(file.id)));
        }
        self.files.extend(files);
        self.flags &= !LOADING;
        rules::check_not_empty(self)
    }
}

impl World {
    /// The messages that somebody wrote, oldest first.
    pub(super) fn written(&self) -> impl Iterator<Item = &Message> {
        self.messages.values().filter(|message| message.starts_thread_in.is_none())
    }

    fn announce(&mut self, name: &str, message: &Message) {
        if message.is_ephemeral()
            || self.check_permission(message.channel, Permission::ViewChannel).is_err()
        {
            return;
        }
        let mut json = self.message_json(message);
        // Only fetched messages have them.
        json.as_object_mut().map(|fields| fields.remove("reactions"));
        if self.channels[&message.channel].is_direct() {
            // discord.js learns of a DM that it has not seen from the type.
            return self.dispatch(
                intent::DIRECT_MESSAGES,
                name,
                merged(json, json!({"channel_type": 1})),
            );
        }
        let member = self.member_json(message.author);
        let guild = self.channels[&message.channel].guild;
        let more = json!({"guild_id": guild.to_string(), "member": member});
        self.dispatch(intent::GUILD_MESSAGES, name, merged(json, more));
    }

    /// Stores a new or changed message, and tells the bot.
    pub(super) fn publish(&mut self, mut message: Message) -> Id {
        let is_new = !self.messages.contains_key(&message.id);
        if is_new {
            // The first message of a forum post comes with the post's id.
            if message.id == 0 {
                message.id = self.new_id();
            }
            if self.channels[&message.channel].is_archived {
                let _ = self.edit_thread(message.channel, &json!({"archived": false}));
            }
        }
        for file in message.files.iter_mut().filter(|file| file.id == 0) {
            file.id = self.new_id();
        }
        self.announce(if is_new { "MESSAGE_CREATE" } else { "MESSAGE_UPDATE" }, &message);
        let id = message.id;
        self.messages.insert(id, message);
        id
    }

    /// Publishes the bot's `message` with the fields of `body`, if that keeps the rules.
    pub(super) fn write(
        &mut self,
        mut message: Message,
        body: Body,
        is_webhook: bool,
    ) -> Result<Id> {
        rules::check_body(&body)?;
        let replied = message.reply_to.and_then(|id| self.messages.get(&id)).map(|m| m.author);
        let (content, allowed) = (text(&body.json["content"]), &body.json["allowed_mentions"]);
        let pings = rules::pings(content, allowed, replied.filter(|_| message.id == 0), is_webhook);
        message.apply(body)?;
        self.pings.extend(pings);
        Ok(self.publish(message))
    }

    pub(super) fn create_message(&mut self, channel: Id, body: Body) -> Result<Value> {
        self.check_may_send(channel)?;
        self.check_may_attach(channel, &body)?;
        let nonce = body.json["nonce"].clone();
        if body.json["enforce_nonce"] == true
            && !nonce.is_null()
            && let Some(first) = self.messages.values().find(|message| message.nonce == nonce)
        {
            return Ok(self.message_json(first));
        }
        let reference = &body.json["message_reference"];
        let is_here = |id: &Id| self.messages.get(id).is_some_and(|m| m.channel == channel);
        let reply_to = snowflake(&reference["message_id"]).filter(is_here);
        if !reference.is_null() {
            self.check_permission(channel, Permission::ReadMessageHistory)?;
            let is_valid = reply_to.is_some() || reference["fail_if_not_exists"] == false;
            require(is_valid, "message_reference", "Unknown message")?;
        }
        let flags = body.json["flags"].as_u64().unwrap_or(0) & !EPHEMERAL;
        let author = Discord::BOT;
        let message = Message { channel, author, flags, reply_to, nonce, ..Message::default() };
        self.write(message, body, false).map(|id| self.fetched_message_json(id))
    }

    pub(super) fn edit_message(&mut self, id: Id, body: Body, is_webhook: bool) -> Result<Value> {
        let mut message = self.messages.get(&id).ok_or(Refusal::UNKNOWN_MESSAGE)?.clone();
        message.earlier.push(message.content.clone());
        message.edited = Some(self.new_id());
        self.write(message, body, is_webhook).map(|id| self.fetched_message_json(id))
    }

    pub(super) fn delete_message(&mut self, id: Id) -> Value {
        self.delete_messages(&[id]);
        Value::Null
    }

    /// All must be in one channel. More than one make a bulk deletion.
    pub(super) fn delete_messages(&mut self, ids: &[Id]) {
        let removed: Vec<_> = ids.iter().filter_map(|id| self.messages.remove(id)).collect();
        self.deleted.extend(removed.iter().map(|message| message.id));
        let Some(first) = removed.first().filter(|first| !first.is_ephemeral()) else { return };
        assert!(removed.iter().all(|it| it.channel == first.channel), "they are in two channels");
        let (name, mut data) = match ids {
            [id] => ("MESSAGE_DELETE", json!({"id": id.to_string()})),
            _ => {
                let ids: Value = ids.iter().map(Id::to_string).collect();
                ("MESSAGE_DELETE_BULK", json!({"ids": ids}))
            }
        };
        let channel = &self.channels[&first.channel];
        data["channel_id"] = json!(channel.id.to_string());
        if channel.is_direct() {
            return self.dispatch(intent::DIRECT_MESSAGES, name, data);
        }
        data["guild_id"] = json!(channel.guild.to_string());
        self.dispatch(intent::GUILD_MESSAGES, name, data);
    }

    /// Newest first. With `after`, these are the messages that directly follow it.
    pub(super) fn list_messages(
        &self,
        channel: Id,
        query: &HashMap<String, String>,
    ) -> Result<Value> {
        let number = |name| query.get(name).map(|value| id(value)).transpose();
        let (after, before, limit) = (number("after")?, number("before")?, number("limit")?);
        let limit = limit.unwrap_or(50) as usize;
        require((1..=100).contains(&limit), "limit", "Must be between 1 and 100.")?;
        if self.check_permission(channel, Permission::ReadMessageHistory).is_err() {
            return Ok(json!([]));
        }
        let is_wanted = |message: &&Message| {
            let is_in_range = Some(message.id) > after && before.is_none_or(|id| message.id < id);
            message.channel == channel && !message.is_ephemeral() && is_in_range
        };
        let mut found: Vec<_> = self.messages.values().filter(is_wanted).collect();
        if after.is_some() {
            found.truncate(limit);
        }
        Ok(found.iter().rev().take(limit).map(|m| self.fetched_message_json(m.id)).collect())
    }

    pub(super) fn react(
        &mut self,
        channel: Id,
        id: Id,
        emoji: &str,
        is_added: bool,
    ) -> Result<Value> {
        self.check_not_archived(channel)?;
        if is_added {
            self.check_permission(channel, Permission::ReadMessageHistory)?;
            self.check_permission(channel, Permission::AddReactions)?;
        }
        if emoji.is_ascii() {
            return Err(Refusal::UNKNOWN_EMOJI);
        }
        let reactions = &mut self.messages.get_mut(&id).ok_or(Refusal::UNKNOWN_MESSAGE)?.reactions;
        if !is_added {
            reactions.retain(|other| other != emoji);
        } else if !reactions.iter().any(|other| other == emoji) {
            reactions.push(emoji.into());
        }
        Ok(Value::Null)
    }
}
