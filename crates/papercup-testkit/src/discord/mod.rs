//! A stand-in for Discord on loopback: REST API, gateway and, with `discord-voice`, voice server.
//!
//! It holds one guild and one bot. What breaks a documented rule is refused with Discord's status
//! and error code, and kept as a [`Violation`]. Methods for tests panic on misuse, and waits panic
//! after a generous deadline with an account of what happened instead.
//!
//! ```
//! use papercup_testkit::discord::Discord;
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let discord = Discord::start().await;
//! // Point a bot at `discord.api_url()`, with `Discord::TOKEN`.
//! discord.owner().say(Discord::TEXT, "hello");
//! let message = discord.message(|message| message.content == "hello").await;
//! assert_eq!(message.author, Discord::OWNER);
//! discord.assert_no_violations();
//! # }
//! ```

mod channels;
mod commands;
mod control;
mod gateway;
mod interactions;
mod message_json;
mod messages;
mod objects;
mod presence;
mod rate_limits;
mod refusal;
mod rest;
mod rules;
mod socket;
mod user;
#[cfg(feature = "discord-voice")]
mod voice;
mod world;

use std::sync::Arc;

pub use channels::{Channel, ChannelKind, Permission};
pub use interactions::Interaction;
pub use messages::{Button, File, Message};
pub use refusal::Violation;
use serde_json::Value;
use tokio::task::JoinSet;
pub use user::User;
#[cfg(feature = "discord-voice")]
pub use voice::{BotAudio, Network, VoiceFrame};
use world::{Shared, World};

use crate::loopback;

/// A snowflake.
pub type Id = u64;

/// The stand-in. It runs on the runtime that started it, until it is dropped.
pub struct Discord {
    shared: Arc<Shared>,
    api_url: String,
    _tasks: JoinSet<()>,
    #[cfg(feature = "discord-voice")]
    certificate: tempfile::NamedTempFile,
}

impl Discord {
    /// The only token that is accepted.
    pub const TOKEN: &str = "OTAwMDAwMDAwMDAwMDAwMDAx.stand0.in-token-that-opens-nothing-real";
    /// The bot's user, and its application.
    pub const BOT: Id = 900_000_000_000_000_001;
    /// The owner of the application and of the guild.
    pub const OWNER: Id = 900_000_000_000_000_002;
    /// The guild.
    pub const GUILD: Id = 900_000_000_000_000_003;
    /// The text channel that the guild starts with.
    pub const TEXT: Id = 900_000_000_000_000_004;
    /// The voice channel that the guild starts with.
    pub const VOICE: Id = 900_000_000_000_000_005;
    /// The role that Discord made for the bot.
    pub const BOT_ROLE: Id = Self::GUILD + 100;
    /// A role that every member has, the bot too.
    pub const MEMBER_ROLE: Id = Self::GUILD + 101;

    /// Listens on free ports.
    pub async fn start() -> Self {
        let (api, api_address) = loopback::listen().await;
        let (gateway, gateway_address) = loopback::listen().await;
        let api_url = format!("http://{api_address}");
        let shared = Shared::new(World::new(api_url.clone(), format!("ws://{gateway_address}")));
        let mut tasks = JoinSet::new();
        tasks.spawn(loopback::serve(api, rest::router(shared.clone())));
        let world = shared.clone();
        tasks.spawn(socket::accept(gateway, move |stream| gateway::serve(world.clone(), stream)));
        Self {
            #[cfg(feature = "discord-voice")]
            certificate: voice::start(&shared, &mut tasks).await,
            shared,
            api_url,
            _tasks: tasks,
        }
    }

    /// `http://127.0.0.1:PORT`. The API is under `/api/v10`, and `gateway/bot` names the gateway.
    pub fn api_url(&self) -> &str {
        &self.api_url
    }

    /// The owner.
    pub fn owner(&self) -> User {
        User::new(self.shared.clone(), Self::OWNER)
    }

    /// Adds a member to the guild.
    pub fn add_user(&self, name: &str) -> User {
        User::new(self.shared.clone(), self.shared.change(|world| world.add_account(name, false)))
    }

    /// Adds another bot to the guild.
    pub fn add_bot(&self, name: &str) -> User {
        User::new(self.shared.clone(), self.shared.change(|world| world.add_account(name, true)))
    }

    /// Adds a text channel.
    pub fn add_text_channel(&self, name: &str) -> Id {
        self.shared.change(|world| world.add_channel(name, ChannelKind::Text))
    }

    /// Adds a voice channel.
    pub fn add_voice_channel(&self, name: &str) -> Id {
        self.shared.change(|world| world.add_channel(name, ChannelKind::Voice))
    }

    /// Adds a forum channel.
    pub fn add_forum(&self, name: &str) -> Id {
        self.shared.change(|world| world.add_channel(name, ChannelKind::Forum))
    }

    /// Waits until the bot is connected to the gateway.
    pub async fn online(&self) {
        self.shared.wait("the bot to be online", |world| world.is_online().then_some(())).await;
    }

    /// Waits until the bot is not connected to the gateway.
    pub async fn offline(&self) {
        self.shared.wait("the bot to be offline", |world| (!world.is_online()).then_some(())).await;
    }

    /// Waits until the bot has registered commands, and returns the global and the guild's ones.
    pub async fn commands(&self) -> Vec<Value> {
        let all = |world: &World| Some(world.commands.all().cloned().collect::<Vec<_>>());
        self.shared.wait("commands", |world| all(world).filter(|all| !all.is_empty())).await
    }

    /// All messages that have not been deleted, oldest first, the ephemeral ones too. The notices
    /// that Discord itself puts in threads are left out.
    pub fn messages(&self) -> Vec<Message> {
        self.shared.read(|world| world.written().cloned().collect())
    }

    /// Those of one channel.
    pub fn messages_in(&self, channel: Id) -> Vec<Message> {
        let is_there = |message: &&Message| message.channel == channel;
        self.shared.read(|world| world.written().filter(is_there).cloned().collect())
    }

    /// Waits until there is a message, by anybody, that satisfies `wanted`.
    #[track_caller]
    pub fn message(&self, wanted: impl Fn(&Message) -> bool) -> impl Future<Output = Message> {
        let what = format!("the message wanted at {}", std::panic::Location::caller());
        self.shared.wait(what, move |world| world.written().find(|m| wanted(m)).cloned())
    }

    /// Waits until a message by the bot has `text` in its content or embeds.
    pub async fn bot_says(&self, text: &str) -> Message {
        let says = |message: &&Message| message.author == Self::BOT && message.contains(text);
        let what = format!("the bot to say {text:?}");
        self.shared.wait(what, |world| world.messages.values().find(says).cloned()).await
    }

    /// Waits until there is a channel (or thread, or DM) that satisfies `wanted`.
    pub async fn channel(&self, wanted: impl Fn(&Channel) -> bool) -> Channel {
        self.shared.wait("a channel", |w| w.channels.values().find(|c| wanted(c)).cloned()).await
    }

    /// Waits until the bot is in that voice channel, or in none.
    pub async fn bot_in_voice(&self, channel: Option<Id>) {
        let is_there = |world: &World| (world.voice_channel_of(Self::BOT) == channel).then_some(());
        self.shared.wait(format!("the bot's voice channel to be {channel:?}"), is_there).await;
    }

    /// What has happened so far, a line for each request and for each step of a socket.
    pub fn log(&self) -> Vec<String> {
        self.shared.read(|world| world.log.clone())
    }

    /// Waits until `count` lines of the [log](Self::log) contain `text`.
    pub async fn logged(&self, text: &str, count: usize) {
        let lines = |world: &World| world.log.iter().filter(|line| line.contains(text)).count();
        let what = format!("{text:?} to be logged {count} times");
        self.shared.wait(what, |world| (lines(world) >= count).then_some(())).await;
    }

    /// Every mention by the bot that its `allowed_mentions` let through, in a message or an edit.
    pub fn pings(&self) -> Vec<String> {
        self.shared.read(|world| world.pings.clone())
    }

    /// Removes and returns the violations so far, for a test that expects some.
    pub fn take_violations(&self) -> Vec<Violation> {
        self.shared.change(|world| {
            world.note_missed_deadlines();
            std::mem::take(&mut world.violations)
        })
    }

    /// Panics if the bot has been refused anything, or has left an interaction unacknowledged.
    #[track_caller]
    pub fn assert_no_violations(&self) {
        let violations = self.take_violations();
        assert!(violations.is_empty(), "the bot broke Discord's rules: {violations:#?}");
    }
}
