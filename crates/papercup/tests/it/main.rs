//! The real binary, as users run it: with real agents, models, PulseAudio and SQLite.
#![allow(clippy::unwrap_used)]

mod app;
mod ask;
mod background;
mod budget;
mod chat;
#[cfg(feature = "discord")]
mod discord;
mod docs;
mod effort;
mod extensions;
mod faults;
mod mcp;
#[cfg(feature = "discord")]
mod on_discord;
#[cfg(feature = "voice")]
mod realtime;
#[cfg(feature = "voice")]
mod remote_speech;
mod screen;
mod settings;
mod settings_forms;
mod setup;
#[cfg(feature = "voice")]
mod speech;
#[cfg(feature = "voice")]
mod speech_server;
#[cfg(feature = "voice")]
mod talk;
mod tmux;
mod trust;
mod voices;
