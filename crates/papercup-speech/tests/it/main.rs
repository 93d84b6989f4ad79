//! Tests with the real models, which `cargo xtask setup` caches.

mod clauses;
mod gate;
mod hub;
mod kokoro;
mod languages;
mod noise;
mod reading;
mod recordings;
mod store;
mod support;
mod voices;
mod whisper;
