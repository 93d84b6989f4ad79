//! Audio files: reading, writing, and a line from one file to another.

mod container;
mod converter;
mod decoder;
mod downmix;
mod line;
mod read;
mod source;
mod turns;
mod write;

pub use line::line;
pub use read::{LENGTH_LIMIT, read, read_speech};
pub use write::write_wav;
