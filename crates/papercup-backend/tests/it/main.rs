//! What `Backend` and `Registry` do for every backend.
#![allow(clippy::unwrap_used)]

mod registry;
mod secret;
mod secret_files;
mod turns;
