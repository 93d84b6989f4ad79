//! Pairing the two gateway events that tell the bot where to connect.

use std::time::{Duration, Instant};

use secrecy::{ExposeSecret, SecretString};
use songbird::ConnectionInfo;
use twilight_model::{gateway::payload::incoming::VoiceServerUpdate, voice::VoiceState};

use crate::{ChannelId, GuildId, UserId};

/// The two events come in either order. A server from longer before a move is the old channel's.
const PAIRING: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
struct Server {
    endpoint: String,
    token: SecretString,
    named: Instant,
}

#[derive(Clone, Debug)]
pub(super) struct Assignment {
    guild: GuildId,
    bot: UserId,
    pub(super) channel: Option<ChannelId>,
    session_id: String,
    server: Option<Server>,
}

impl Assignment {
    pub(super) fn new(guild: GuildId, bot: UserId) -> Self {
        Self { guild, bot, channel: None, session_id: String::new(), server: None }
    }

    /// Returns whether anything has changed, which muting the bot, say, does not.
    pub(super) fn set_state(&mut self, state: &VoiceState) -> bool {
        let is_ours = state.guild_id == Some(self.guild) && state.user_id == self.bot;
        let is_same_session = state.channel_id.is_none() || state.session_id == self.session_id;
        if !is_ours || (state.channel_id == self.channel && is_same_session) {
            return false;
        }
        let is_move = self.channel.is_some();
        self.server
            .take_if(|s| state.channel_id.is_none() || (is_move && s.named.elapsed() > PAIRING));
        (self.channel, self.session_id) = (state.channel_id, state.session_id.clone());
        true
    }

    /// Without an endpoint, the server has gone away and another will be named.
    pub(super) fn set_server(&mut self, update: &VoiceServerUpdate) -> bool {
        if update.guild_id != self.guild {
            return false;
        }
        let (token, named) = (update.token.as_str().into(), Instant::now());
        self.server = update.endpoint.clone().map(|endpoint| Server { endpoint, token, named });
        true
    }

    pub(super) fn connection_info(&self) -> Option<ConnectionInfo> {
        let server = self.server.as_ref()?;
        Some(ConnectionInfo {
            guild_id: self.guild.into_nonzero().into(),
            channel_id: self.channel?.into_nonzero().into(),
            user_id: self.bot.into_nonzero().into(),
            session_id: self.session_id.clone(),
            endpoint: server.endpoint.clone(),
            token: server.token.expose_secret().into(),
        })
    }
}
