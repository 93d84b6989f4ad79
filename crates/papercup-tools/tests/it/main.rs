//! The tools, on real files, sockets and processes.
#![allow(clippy::unwrap_used)]

mod files;
mod ignored;
#[cfg(feature = "mcp")]
mod mcp;
mod runner;
mod secret_files;
mod text;
