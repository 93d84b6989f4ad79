//! What all command-line agents share.

mod agent;
mod backend;
mod cli;
mod conversations;
mod environment;
mod family;
mod launch;
mod pipes;
mod process;
mod program;
mod registry;
mod session;
mod watchdog;

pub use agent::{CliAgent, Lifetime};
pub use backend::{BaseCliBackend, IDLE_TIMEOUT};
pub use cli::Cli;
pub use conversations::{ConversationFolder, erase_conversations};
pub use environment::Keys;
pub use launch::Launch;
pub use pipes::{MAX_LINE_BYTES, Pipes};
pub use process::{Exit, Process};
pub use program::Program;
pub use registry::{ScratchFolder, reap_orphans};
pub use session::Session;

use std::{fs::DirBuilder, io, os::unix::fs::DirBuilderExt, path::Path};

/// Runs file or process-table work off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    Ok(tokio::task::spawn_blocking(work).await?)
}

fn create_private_folder(path: &Path) -> io::Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.map_err(|error| {
        io::Error::new(error.kind(), format!("cannot create {}: {error}", path.display()))
    })
}
