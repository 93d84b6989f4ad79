//! The bot against the stand-in for Discord.
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "helpers of tests")]

mod access;
mod addressing;
mod builder;
mod commands;
mod content;
mod load;
mod outages;
mod recorder;
mod rig;
mod split;
mod stand_in;
mod taking_back;
mod text;
#[cfg(feature = "voice")]
mod voice;
mod voice_discord_js;
#[cfg(feature = "voice")]
mod voice_rig;
mod voice_sound;
