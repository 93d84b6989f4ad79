//! The settings and faults that a test controls.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Discord, Id, Permission, User, gateway::intent};

impl Discord {
    /// Sets the developer portal's switch for the message content intent, which starts on.
    pub fn set_message_content_intent(&self, is_on: bool) {
        self.shared.change(|world| world.may_read_content = is_on);
    }

    /// Hands the application to the owner's team, which has `members` too.
    pub fn set_team(&self, members: &[&User]) {
        let ids = members.iter().map(|user| user.id()).chain([Self::OWNER]).collect();
        self.shared.change(|world| world.team = ids);
    }

    /// Changes the bot's role, which starts with every [`Permission`].
    pub fn set_permission(&self, permission: Permission, is_granted: bool) {
        self.shared.change(|world| {
            world.permissions &= !permission.bit();
            world.permissions |= if is_granted { permission.bit() } else { 0 };
            let data = json!({"guild_id": Self::GUILD.to_string(), "role": world.bot_role()});
            world.dispatch(intent::GUILDS, "GUILD_ROLE_UPDATE", data);
        });
    }

    /// Denies the bot a permission in one channel and its threads, with an overwrite.
    pub fn deny_in(&self, channel: Id, permission: Permission) {
        self.shared.change(|world| {
            world.channels.get_mut(&channel).expect("a known channel").denied |= permission.bit();
            let data = world.channel_json(&world.channels[&channel]);
            world.dispatch(intent::GUILDS, "CHANNEL_UPDATE", data);
        });
    }

    /// Has a channel and its later messages name `guild`, of which nothing more need be known.
    pub fn put_in_guild(&self, channel: Id, guild: Id) {
        self.shared.change(|world| {
            world.channels.get_mut(&channel).expect("a known channel").guild = guild;
        });
    }

    /// Makes a voice channel full, so that the bot's requests to join it go unanswered.
    pub fn fill(&self, channel: Id) {
        self.shared.change(|world| world.presence.full.push(channel));
    }

    /// Changes the 3 s within which an interaction must be acknowledged.
    pub fn set_acknowledgement_deadline(&self, deadline: Duration) {
        self.shared.change(|world| world.acknowledgement_deadline = deadline);
    }

    /// Expires the tokens of all interactions so far, as 15 minutes would.
    pub fn expire_interactions(&self) {
        self.shared.change(|world| world.interactions.values_mut().for_each(|i| i.expire()));
    }

    /// Answers the next request whose path contains `path` with a 429.
    ///
    /// Any 429 is logged as "rate limited". Trying again too early is a violation.
    pub fn rate_limit_next(&self, path: &str, retry_after: Duration) {
        self.shared.change(|world| world.rate_limits.surprise = Some((path.into(), retry_after)));
    }

    /// Carries out the next request whose path contains `path`, but answers it with a 502.
    pub fn lose_next_response(&self, path: &str) {
        self.shared.change(|world| world.response_to_lose = Some(path.into()));
    }

    /// Answers the next `count` requests that start so, as in `POST channels/1`, with a 502.
    pub fn fail_next(&self, start: &str, count: usize) {
        self.shared.change(|world| world.outage = Some((start.into(), count)));
    }

    /// Leaves `referenced_message` out from now on, as Discord may.
    pub fn omit_referenced_messages(&self) {
        self.shared.change(|world| world.omits_referenced_messages = true);
    }

    /// Adds a link's preview to a message. The bot gets an update, though nobody has edited it.
    pub fn unfurl(&self, message: Id, embed: Value) {
        self.shared.change(|world| {
            let mut message = world.messages[&message].clone();
            message.embeds.push(embed);
            world.publish(message);
        });
    }

    /// Deletes messages of one channel at once, as a moderator's bot can.
    pub fn bulk_delete(&self, messages: &[Id]) {
        assert!((2..=100).contains(&messages.len()), "a bulk deletion takes 2 to 100 messages");
        self.shared.change(|world| world.delete_messages(messages));
    }

    /// Deletes a channel or a thread. Its messages and threads go without events of their own.
    pub fn delete_channel(&self, channel: Id) {
        self.shared.change(|world| world.delete_channel(channel));
    }

    /// Sets the heartbeat interval for gateway connections from now on.
    pub fn set_heartbeat_interval(&self, interval: Duration) {
        self.shared.change(|world| world.heartbeat_interval = interval);
    }

    /// Cuts the gateway socket without a close frame. The session can be resumed.
    pub fn drop_gateway(&self) {
        self.shared.change(|world| world.take_gateway_links().for_each(|link| link.cut()));
    }

    /// Closes the gateway socket. After 4007 and 4009 the session cannot be resumed.
    pub fn close_gateway(&self, code: u16) {
        self.shared.change(|world| {
            world.take_gateway_links().for_each(|link| link.close(code));
            if matches!(code, 4007 | 4009) {
                world.sessions.clear();
            }
        });
    }

    /// Moves the bot to another voice channel, or disconnects it, as a moderator can.
    pub fn move_bot(&self, channel: Option<Id>) {
        self.shared.change(|world| world.move_bot(channel));
    }
}
