#![doc = include_str!("../README.md")]

#[cfg(all(unix, feature = "agents"))]
pub mod agents;
#[cfg(all(unix, feature = "conformance"))]
pub mod conformance;
#[cfg(feature = "discord")]
pub mod discord;
#[cfg(any(feature = "discord", feature = "model", feature = "realtime"))]
mod loopback;
#[cfg(feature = "model")]
pub mod model;
#[cfg(feature = "pins")]
pub mod pins;
#[cfg(feature = "realtime")]
pub mod realtime;
#[cfg(feature = "room")]
pub mod room;
