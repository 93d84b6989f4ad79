#![doc = include_str!("../README.md")]

mod call;
mod event;
mod handle;
mod inbox;
mod local;
mod questions;
mod realtime;
mod yes_or_no;

pub use call::Call;
pub use event::{CallError, CallEvent, CallState, Timing};
pub use handle::CallHandle;
pub use realtime::{RealtimeOptions, realtime_cost};
