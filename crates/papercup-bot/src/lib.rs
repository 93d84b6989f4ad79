#![doc = include_str!("../README.md")]

mod access;
mod account;
mod address;
mod amend;
mod bot;
mod builder;
#[cfg_attr(not(feature = "voice"), path = "calls/absent.rs")]
mod calls;
mod changes;
mod consent;
mod content;
mod error;
mod gateway;
mod hub;
mod interactions;
mod key;
mod lookup;
mod missed;
mod news;
mod outbox;
mod place;
mod post;
mod records;
mod rest;
mod slash;
mod snowflake;
mod split;
#[cfg(feature = "voice")]
pub mod voice;
mod writer;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use account::{Account, Checkup};
pub use bot::Bot;
pub use builder::BotBuilder;
pub use error::BotError;
pub use split::split_message;
use twilight_model::id::{Id, marker};

/// A Discord server's id.
pub type GuildId = Id<marker::GuildMarker>;
/// A Discord user's id.
pub type UserId = Id<marker::UserMarker>;
type ChannelId = Id<marker::ChannelMarker>;
type MessageId = Id<marker::MessageMarker>;
type RoleId = Id<marker::RoleMarker>;

/// A panic in one place must not spread to others through a lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn install_tls() {
    // It fails when the program has chosen a provider already, which is as good.
    #[allow(deprecated, reason = "ring lacks post-quantum keys, but builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
