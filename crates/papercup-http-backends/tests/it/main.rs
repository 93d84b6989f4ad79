//! The HTTP backends, against servers on loopback.
#![allow(clippy::unwrap_used)]

mod chunks;
mod conformance;
mod conversations;
mod failures;
mod history;
mod raw_streams;
mod rig;
mod settings;
mod thoughts;
mod tools;
mod turns;
