//! Tests with the real models, which `cargo xtask setup` caches.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod clauses;
mod gate;
mod hub;
mod kokoro;
mod languages;
mod noise;
mod reading;
mod recordings;
mod scene;
mod store;
mod support;
mod voices;
mod whisper;
