//! The agent, its commands and its store, on real SQLite.
#![allow(clippy::unwrap_used)]

mod amending;
mod approvals;
mod budget;
mod catalog;
mod commands;
mod extensions;
mod mcp;
mod mirror;
mod office;
mod redaction;
mod speaker;
mod store;
mod uncommitted;
mod workshop;
