#![doc = include_str!("../README.md")]

mod api_backend;
mod compat;
mod conversation;
mod endpoint;
mod estimate;
mod events;
mod failure;
mod providers;
mod recovery;
mod retry;
mod tool_loop;
mod transcript;
mod truncation;
mod wire;

pub use compat::OPENAI_COMPAT;
pub use providers::{ANTHROPIC_API, GEMINI_API, OPENAI_API};
