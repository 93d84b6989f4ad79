//! Messages, as Discord writes them.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    Discord, File, Id, Message,
    objects::{merged, timestamp},
    refusal::{list, snowflake},
    rules,
    world::World,
};

const HAS_SNAPSHOT: u64 = 1 << 14;
const REPLY: u8 = 19;
const THREAD_STARTER_MESSAGE: u8 = 21;

/// Empties a guild's message, unless the bot wrote it or is mentioned in it.
pub(super) fn withhold_content(message: &mut Value) {
    let is_bot = |user: &Value| snowflake(&user["id"]) == Some(Discord::BOT);
    if !is_bot(&message["author"]) && !list(&message["mentions"]).iter().any(is_bot) {
        let empty = json!({"content": "", "embeds": [], "attachments": [], "components": []});
        *message = merged(message.take(), empty);
        message.as_object_mut().map(|fields| fields.remove("poll"));
    }
}

impl World {
    pub(super) fn message_json(&self, message: &Message) -> Value {
        let mut json = self.unresolved_json(message);
        let target = message.reply_to.or(message.starts_thread_in.map(|_| message.channel));
        if let Some(target) = target.filter(|_| !self.omits_referenced_messages) {
            // Null if it has been deleted.
            json["referenced_message"] =
                json!(self.messages.get(&target).map(|target| self.unresolved_json(target)));
        }
        json
    }

    /// As the REST API gives it: with no guild or member, and subject to the portal's switch.
    pub(super) fn fetched_message_json(&self, id: Id) -> Value {
        let message = &self.messages[&id];
        let mut json = self.message_json(message);
        if !self.may_read_content && !self.channels[&message.channel].is_direct() {
            withhold_content(&mut json);
        }
        json
    }

    /// Without `referenced_message`.
    fn unresolved_json(&self, message: &Message) -> Value {
        let reaction = |emoji| {
            json!({
                "emoji": {"id": null, "name": emoji}, "count": 1, "me": true, "me_burst": false,
                "count_details": {"burst": 0, "normal": 1}, "burst_colors": [],
            })
        };
        let more = json!({
            "id": message.id.to_string(), "channel_id": message.channel.to_string(),
            "author": self.user_json(message.author),
            "reactions": message.reactions.iter().map(reaction).collect::<Value>(),
            "mention_everyone": message.content.contains("@everyone"),
            "pinned": false, "tts": false,
        });
        let mut json = merged(self.snapshot_json(message, message.id), more);
        if let Some(other) = message.reply_to {
            json["message_reference"] = self.reference_json(0, message.channel, other);
        }
        if let Some(parent) = message.starts_thread_in {
            json["type"] = json!(THREAD_STARTER_MESSAGE);
            json["message_reference"] = self.reference_json(0, parent, message.channel);
        }
        if let Some(original) = &message.snapshot {
            json["flags"] = json!(message.flags | HAS_SNAPSHOT);
            json["message_reference"] = self.reference_json(1, original.channel, original.id);
            json["message_snapshots"] =
                json!([{"message": self.snapshot_json(original, message.id)}]);
        }
        if let Some((question, answers)) = &message.poll {
            let answer = |(id, text)| json!({"answer_id": id, "poll_media": {"text": text}});
            json["poll"] = json!({
                "question": {"text": question}, "expiry": null, "layout_type": 1,
                "answers": (1..).zip(answers).map(answer).collect::<Value>(),
                "allow_multiselect": false,
            });
        }
        if message.interaction.is_some() {
            json["webhook_id"] = json!(Discord::BOT.to_string());
            json["application_id"] = json!(Discord::BOT.to_string());
        }
        json
    }

    /// The fields that a forward keeps. The files last as long as the message `holder`.
    fn snapshot_json(&self, message: &Message, holder: Id) -> Value {
        let attachment = |file: &File| {
            let url = format!("{}/attachments/{holder}/{}", self.api_url, file.id);
            let attachment = json!({
                "id": file.id.to_string(), "filename": file.name, "size": file.bytes.len(),
                "content_type": file.content_type, "url": url, "proxy_url": url,
            });
            let voice = |d: Duration| json!({"duration_secs": d.as_secs_f64(), "waveform": "AAAA"});
            merged(attachment, file.duration.map(voice).unwrap_or_default())
        };
        let pinged = message.reply_to.filter(|_| message.pings_author);
        let pinged = pinged.and_then(|id| self.messages.get(&id)).map(|other| other.author);
        let mentions = rules::mentioned(&message.content, "<@").into_iter().chain(pinged);
        let mentions = mentions.filter_map(|user| self.known(user));
        let mentions =
            mentions.map(|user| merged(self.user_json(user), json!({"public_flags": 0})));
        let sticker = |name| json!({"id": message.id.to_string(), "name": name, "format_type": 1});
        // No role is mentionable, so only the guild's owner can ping one.
        let roles = rules::mentioned(&message.content, "<@&").into_iter();
        let roles = roles.filter(|_| message.author == Discord::OWNER).map(|id| id.to_string());
        json!({
            "type": if message.reply_to.is_some() { REPLY } else { 0 }, "flags": message.flags,
            "content": message.content, "embeds": message.embeds, "components": message.components,
            "timestamp": timestamp(message.id), "edited_timestamp": message.edited.map(timestamp),
            "attachments": message.files.iter().map(attachment).collect::<Value>(),
            "sticker_items": message.stickers.iter().map(sticker).collect::<Value>(),
            "mentions": mentions.collect::<Value>(), "mention_roles": roles.collect::<Value>(),
        })
    }

    fn reference_json(&self, kind: u8, channel: Id, message: Id) -> Value {
        let mut json = json!({
            "type": kind, "channel_id": channel.to_string(), "message_id": message.to_string(),
        });
        if let Some(channel) = self.channels.get(&channel).filter(|it| !it.is_direct()) {
            json["guild_id"] = json!(channel.guild.to_string());
        }
        json
    }
}
