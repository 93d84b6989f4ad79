//! Users, the application and the guild, as Discord writes them.

use serde_json::{Value, json};
use time::{OffsetDateTime, format_description::well_known::Rfc3339};

use super::{
    ChannelKind, Discord, Id, Permission,
    world::{EPOCH_MS, World},
};

/// A team is the application's owner through a user that stands for it.
const TEAM: Id = Discord::GUILD + 102;

/// When a snowflake was made.
pub(super) fn timestamp(id: Id) -> String {
    let ms = (id >> 22) + EPOCH_MS;
    let time = OffsetDateTime::from_unix_timestamp((ms / 1000) as i64).ok();
    let time = time.and_then(|time| time.format(&Rfc3339).ok()).unwrap_or_default();
    format!("{}.{:03}000+00:00", time.trim_end_matches('Z'), ms % 1000)
}

/// `base` with the fields of `more`.
pub(super) fn merged(mut base: Value, more: Value) -> Value {
    if let (Some(base), Value::Object(more)) = (base.as_object_mut(), more) {
        base.extend(more);
    }
    base
}

fn role(id: Id, name: &str, position: u8, permissions: u64) -> Value {
    json!({
        "id": id.to_string(), "name": name, "position": position,
        "permissions": permissions.to_string(), "managed": id == Discord::BOT_ROLE,
        "color": 0, "colors": {"primary_color": 0, "secondary_color": null, "tertiary_color": null},
        "hoist": false, "mentionable": false, "flags": 0,
    })
}

fn user(id: Id, name: &str, is_bot: bool) -> Value {
    json!({
        "id": id.to_string(), "username": name, "bot": is_bot,
        "discriminator": "0", "global_name": null, "avatar": null,
    })
}

impl World {
    pub(super) fn known(&self, user: Id) -> Option<Id> {
        self.accounts.contains_key(&user).then_some(user)
    }

    pub(super) fn user_json(&self, id: Id) -> Value {
        user(id, &self.accounts[&id].name, self.accounts[&id].is_bot)
    }

    pub(super) fn current_user_json(&self) -> Value {
        merged(self.user_json(Discord::BOT), json!({"mfa_enabled": false, "verified": true}))
    }

    pub(super) fn member_json(&self, id: Id) -> Value {
        let roles = [Discord::MEMBER_ROLE]
            .into_iter()
            .chain((id == Discord::BOT).then_some(Discord::BOT_ROLE));
        let roles: Value = roles.map(|role| role.to_string()).collect();
        json!({
            "user": self.user_json(id), "roles": roles, "nick": null,
            "joined_at": timestamp(id), "deaf": false, "mute": false, "flags": 0,
        })
    }

    /// `GATEWAY_MESSAGE_CONTENT_LIMITED` is what an unverified bot gets from the portal's switch.
    pub(super) fn application_flags(&self) -> u64 {
        u64::from(self.may_read_content) << 19
    }

    pub(super) fn application_json(&self) -> Value {
        let application = json!({
            "id": Discord::BOT.to_string(), "name": "bot", "description": "", "icon": null,
            "bot": self.user_json(Discord::BOT), "bot_public": false, "bot_require_code_grant": false,
            "verify_key": "0".repeat(64), "flags": self.application_flags(),
            "owner": self.user_json(Discord::OWNER), "team": null,
        });
        if self.team.is_empty() {
            return application;
        }
        let member = |&id: &Id| {
            json!({
                "user": self.user_json(id), "team_id": TEAM.to_string(), "membership_state": 2,
                "role": if id == Discord::OWNER { "admin" } else { "developer" }, "permissions": ["*"],
            })
        };
        let team = json!({
            "id": TEAM.to_string(), "name": "team", "icon": null,
            "owner_user_id": Discord::OWNER.to_string(),
            "members": self.team.iter().map(member).collect::<Value>(),
        });
        merged(
            application,
            json!({"owner": user(TEAM, &format!("team{TEAM}"), false), "team": team}),
        )
    }

    pub(super) fn bot_role(&self) -> Value {
        let tags = json!({"tags": {"bot_id": Discord::BOT.to_string()}});
        merged(role(Discord::BOT_ROLE, "bot", 2, self.permissions), tags)
    }

    pub(super) fn partial_guild_json(&self) -> Value {
        json!({
            "id": Discord::GUILD.to_string(), "name": "guild", "icon": null, "features": [],
            "owner": false, "permissions": self.permissions.to_string(),
        })
    }

    pub(super) fn guild_json(&self) -> Value {
        let everyone = role(Discord::GUILD, "@everyone", 0, 0);
        json!({
            "id": Discord::GUILD.to_string(), "name": "guild", "icon": null, "features": [],
            "owner_id": Discord::OWNER.to_string(), "emojis": [], "stickers": [],
            "roles": [everyone, role(Discord::MEMBER_ROLE, "member", 1, Permission::ALL), self.bot_role()],
            "afk_timeout": 300, "default_message_notifications": 0, "explicit_content_filter": 0,
            "mfa_level": 0, "nsfw_level": 0, "verification_level": 0, "premium_tier": 0,
            "preferred_locale": "en-US", "premium_progress_bar_enabled": false,
            "system_channel_flags": 0,
        })
    }

    pub(super) fn guild_create_json(&self) -> Value {
        let channels = |wanted: fn(ChannelKind) -> bool| -> Value {
            let channels = self.channels.values().filter(|c| wanted(c.kind) && !c.is_archived);
            channels.map(|channel| self.channel_json(channel)).collect()
        };
        let in_voice = || self.presence.channels.keys().copied();
        // Without the presences intent, only the bot and those in voice channels are listed.
        let members = in_voice().filter(|&id| id != Discord::BOT).chain([Discord::BOT]);
        let voice_state = |id| {
            let mut state = self.voice_state_json(id);
            state.as_object_mut().map(|state| (state.remove("guild_id"), state.remove("member")));
            state
        };
        let more = json!({
            "joined_at": timestamp(Discord::GUILD), "large": false, "unavailable": false,
            "member_count": self.accounts.len(),
            "members": members.map(|id| self.member_json(id)).collect::<Value>(),
            "voice_states": in_voice().map(voice_state).collect::<Value>(),
            "channels": channels(|kind| matches!(kind, ChannelKind::Text | ChannelKind::Voice | ChannelKind::Forum)),
            "threads": channels(|kind| matches!(kind, ChannelKind::Thread { .. })),
            "presences": [], "stage_instances": [], "guild_scheduled_events": [],
        });
        merged(self.guild_json(), more)
    }
}
