//! The bot against the stand-in for Discord.
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "helpers of tests")]

mod access;
mod builder;
mod commands;
mod load;
mod rig;
mod split;
mod stand_in;
mod text;
#[cfg(feature = "voice")]
mod voice;
mod voice_discord_js;
#[cfg(feature = "voice")]
mod voice_rig;
mod voice_sound;
