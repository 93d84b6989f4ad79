//! Channels, threads, DMs, and what the bot may do in them.

use serde_json::{Value, json};

use super::{
    Discord, Id, Message,
    gateway::intent,
    objects::{merged, timestamp},
    refusal::{Refusal, Result, length, list, require, snowflake, text},
    rest::Body,
    world::World,
};

/// A permission that the stand-in checks. The value is the number of its bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "these are Discord's own names")]
pub enum Permission {
    AddReactions = 6,
    ViewChannel = 10,
    SendMessages = 11,
    EmbedLinks = 14,
    AttachFiles = 15,
    ReadMessageHistory = 16,
    Connect = 20,
    Speak = 21,
    CreatePublicThreads = 35,
    CreatePrivateThreads = 36,
    SendMessagesInThreads = 38,
}

impl Permission {
    /// These, and the use of voice activity and of commands.
    pub(super) const ALL: u64 = 0x58_8231_CC40;

    pub(super) fn bit(self) -> u64 {
        1 << self as u8
    }
}

/// What a channel is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChannelKind {
    /// A text channel of the guild.
    Text,
    /// A voice channel of the guild, which takes messages too.
    Voice,
    /// A forum channel of the guild, whose posts are threads.
    Forum,
    /// A thread.
    Thread {
        /// The channel that it is in.
        parent: Id,
        /// Whether it is for invited members only.
        is_private: bool,
    },
    /// Direct messages between the bot and this user.
    Direct(Id),
}

/// A channel, thread or DM.
#[derive(Clone, Debug)]
pub struct Channel {
    /// Its id. A thread that was started from a message has that message's id.
    pub id: Id,
    /// Its name.
    pub name: String,
    /// What it is.
    pub kind: ChannelKind,
    /// Whether it is an archived thread.
    pub is_archived: bool,
    pub(super) denied: u64,
    pub(super) guild: Id,
    /// Who started a thread.
    pub(super) owner: Id,
}

impl Channel {
    pub(super) fn new(id: Id, name: &str, kind: ChannelKind) -> Self {
        Self {
            id,
            name: name.into(),
            kind,
            is_archived: false,
            denied: 0,
            guild: Discord::GUILD,
            owner: Discord::BOT,
        }
    }

    /// The channel that it is a thread of.
    pub fn parent(&self) -> Option<Id> {
        if let ChannelKind::Thread { parent, .. } = self.kind { Some(parent) } else { None }
    }

    pub(super) fn is_direct(&self) -> bool {
        matches!(self.kind, ChannelKind::Direct(_))
    }
}

impl World {
    pub(super) fn channel_json(&self, channel: &Channel) -> Value {
        let id = channel.id.to_string();
        let last =
            self.messages.values().rev().find(|m| m.channel == channel.id && !m.is_ephemeral());
        let base = json!({"id": id, "flags": 0, "last_message_id": last.map(|m| m.id.to_string())});
        let overwrite = json!({
            "id": Discord::BOT.to_string(), "type": 1, "allow": "0", "deny": channel.denied.to_string(),
        });
        let overwrites = Vec::from_iter((channel.denied != 0).then_some(overwrite));
        let more = match channel.kind {
            ChannelKind::Direct(user) => {
                return merged(base, json!({"type": 1, "recipients": [self.user_json(user)]}));
            }
            ChannelKind::Text => {
                json!({"type": 0, "position": 0, "permission_overwrites": overwrites})
            }
            ChannelKind::Forum => {
                json!({"type": 15, "position": 0, "permission_overwrites": overwrites})
            }
            ChannelKind::Voice => json!({
                "type": 2, "position": 0, "permission_overwrites": overwrites,
                "bitrate": 64_000, "user_limit": 0,
            }),
            ChannelKind::Thread { parent, is_private } => json!({
                "type": if is_private { 12 } else { 11 }, "parent_id": parent.to_string(),
                "owner_id": channel.owner.to_string(),
                "thread_metadata": {
                    "archived": channel.is_archived, "locked": false, "auto_archive_duration": 1440,
                    "archive_timestamp": timestamp(channel.id),
                },
            }),
        };
        let in_guild = json!({"guild_id": channel.guild.to_string(), "name": channel.name});
        merged(merged(base, in_guild), more)
    }

    pub(super) fn add_channel(&mut self, name: &str, kind: ChannelKind) -> Id {
        let channel = Channel::new(self.new_id(), name, kind);
        if !channel.is_direct() {
            self.dispatch(intent::GUILDS, "CHANNEL_CREATE", self.channel_json(&channel));
        }
        self.channels.entry(channel.id).or_insert(channel).id
    }

    pub(super) fn dm_with(&mut self, user: Id) -> Id {
        let kind = ChannelKind::Direct(user);
        let existing = self.channels.values().find(|channel| channel.kind == kind);
        existing.map(|channel| channel.id).unwrap_or_else(|| self.add_channel("", kind))
    }

    pub(super) fn open_dm(&mut self, body: &Value) -> Result<Value> {
        let user = snowflake(&body["recipient_id"]).and_then(|user| self.known(user));
        let channel = self.dm_with(user.ok_or(Refusal::UNKNOWN_USER)?);
        Ok(self.channel_json(&self.channels[&channel]))
    }

    pub(super) fn permissions_in(&self, channel: &Channel) -> u64 {
        if channel.is_direct() {
            return Permission::ALL;
        }
        self.permissions & !self.channels[&channel.parent().unwrap_or(channel.id)].denied
    }

    pub(super) fn check_permission(&self, channel: Id, permission: Permission) -> Result<()> {
        let channel = self.channels.get(&channel).ok_or(Refusal::UNKNOWN_CHANNEL)?;
        let has = |permission: Permission| self.permissions_in(channel) & permission.bit() != 0;
        match (has(Permission::ViewChannel), has(permission)) {
            (false, _) => Err(Refusal::MISSING_ACCESS),
            (true, false) => Err(Refusal::MISSING_PERMISSIONS),
            (true, true) => Ok(()),
        }
    }

    pub(super) fn check_may_send(&self, channel: Id) -> Result<()> {
        let needed = match self.channels[&channel].parent() {
            Some(_) => Permission::SendMessagesInThreads,
            None => Permission::SendMessages,
        };
        self.check_permission(channel, needed)
    }

    pub(super) fn check_may_attach(&self, channel: Id, body: &Body) -> Result<()> {
        if !body.files.is_empty() {
            self.check_permission(channel, Permission::AttachFiles)?;
        }
        if !list(&body.json["embeds"]).is_empty() {
            self.check_permission(channel, Permission::EmbedLinks)?;
        }
        Ok(())
    }

    pub(super) fn check_not_archived(&self, channel: Id) -> Result<()> {
        if self.channels[&channel].is_archived { Err(Refusal::ARCHIVED) } else { Ok(()) }
    }

    pub(super) fn create_thread(
        &mut self,
        parent: Id,
        from: Option<Id>,
        body: &Value,
    ) -> Result<Value> {
        if self.channels[&parent].kind != ChannelKind::Text {
            return Err(Refusal::WRONG_CHANNEL_TYPE);
        }
        // Without a message or a type, a thread is private.
        let is_private = from.is_none() && body["type"] != 11;
        let needed = if is_private {
            Permission::CreatePrivateThreads
        } else {
            Permission::CreatePublicThreads
        };
        self.check_permission(parent, needed)?;
        check_thread(body, 1)?;
        let id = from.unwrap_or_else(|| self.new_id());
        if self.channels.contains_key(&id) {
            return Err(Refusal::THREAD_EXISTS);
        }
        let thread =
            Channel::new(id, text(&body["name"]), ChannelKind::Thread { parent, is_private });
        Ok(self.add_thread(thread))
    }

    pub(super) fn add_thread(&mut self, thread: Channel) -> Value {
        let json = self.channel_json(&thread);
        let (channel, author, starts_thread_in) = (thread.id, thread.owner, thread.parent());
        self.channels.insert(channel, thread);
        let event = merged(json.clone(), json!({"newly_created": true}));
        self.dispatch(intent::GUILDS, "THREAD_CREATE", event);
        if self.messages.contains_key(&channel) {
            self.publish(Message { channel, author, starts_thread_in, ..Message::default() });
        }
        json
    }

    pub(super) fn delete_channel(&mut self, id: Id) {
        let json = self.channel_json(&self.channels[&id]);
        let (name, data) = match self.channels[&id].parent() {
            None => ("CHANNEL_DELETE", json),
            Some(_) => {
                let fields = ["id", "guild_id", "parent_id", "type"];
                ("THREAD_DELETE", fields.map(|key| (key, json[key].clone())).into_iter().collect())
            }
        };
        let gone = self.channels.extract_if(.., |_, it| it.id == id || it.parent() == Some(id));
        self.deleted.extend(gone.map(|(id, _)| id));
        self.messages.retain(|_, message| self.channels.contains_key(&message.channel));
        self.dispatch(intent::GUILDS, name, data);
    }

    pub(super) fn edit_thread(&mut self, id: Id, body: &Value) -> Result<Value> {
        if body["archived"] != false {
            self.check_not_archived(id)?;
        }
        check_thread(body, body["name"].is_string().into())?;
        // Editing any other channel takes MANAGE_CHANNELS.
        let thread = self.channels.get_mut(&id).filter(|channel| channel.parent().is_some());
        let thread = thread.ok_or(Refusal::MISSING_PERMISSIONS)?;
        thread.is_archived = body["archived"] == true;
        if let Some(name) = body["name"].as_str() {
            thread.name = name.into();
        }
        let json = self.channel_json(&self.channels[&id]);
        self.dispatch(intent::GUILDS, "THREAD_UPDATE", json.clone());
        Ok(json)
    }
}

fn check_thread(body: &Value, shortest_name: usize) -> Result<()> {
    length(&body["name"], "name", shortest_name, 100)?;
    let minutes = &body["auto_archive_duration"];
    let is_valid = minutes.is_null() || matches!(minutes.as_u64(), Some(60 | 1440 | 4320 | 10080));
    require(is_valid, "auto_archive_duration", "Value must be one of (60, 1440, 4320, 10080).")
}
