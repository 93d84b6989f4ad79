//! Conversations that agents keep in papercup's state folder.
//!
//! Each is a folder, `agents/PROGRAM/sessions/ID`. A backend holds a lock on it while it uses it,
//! since the caller learns the id only with the first reply.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use super::{create_private_folder, reap_orphans};

pub(super) const AGENTS: &str = "agents";
pub(super) const CONVERSATIONS: &str = "sessions";

/// Temporary files that the first release left behind when it was killed: whose, and how they begin.
const STALE: [(&str, &str); 3] = [("aider", ".tmp"), ("crush", ".tmp"), ("gemini", "home-")];

/// A conversation's folder, which [`erase_conversations`] spares until this is dropped.
#[derive(Debug)]
pub struct ConversationFolder {
    path: PathBuf,
    _lock: File,
}

impl ConversationFolder {
    pub(super) fn open(path: PathBuf) -> io::Result<Self> {
        create_private_folder(&path)?;
        let lock = File::open(&path)?;
        lock.lock_shared()?;
        Ok(Self { path, _lock: lock })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// Deletes each conversation under `state_dir` that no backend is using and whose id `is_needed`
/// turns down, and the files of agents whose papercup has died. This blocks.
///
/// # Errors
/// If `is_needed` fails, or something cannot be deleted.
pub fn erase_conversations(
    state_dir: &Path,
    is_needed: &dyn Fn(&str) -> io::Result<bool>,
) -> io::Result<()> {
    reap_orphans(state_dir);
    let agents = state_dir.join(AGENTS);
    for agent in entries(&agents)? {
        for (path, id) in entries(&agent.0.join(CONVERSATIONS))? {
            let lock = File::open(&path)?;
            match lock.try_lock() {
                Ok(()) if !is_needed(&id)? => remove(&path)?,
                Ok(()) | Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
    for (agent, prefix) in STALE {
        for (path, name) in entries(&agents.join(agent))? {
            if name.starts_with(prefix) {
                remove(&path)?;
            }
        }
    }
    Ok(())
}

/// The path and name of each. None if there is no such folder.
fn entries(folder: &Path) -> io::Result<Vec<(PathBuf, String)>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let named = |entry: fs::DirEntry| (entry.path(), entry.file_name().to_string_lossy().into());
    fs::read_dir(folder)?.map(|entry| entry.map(named)).collect()
}

fn remove(path: &Path) -> io::Result<()> {
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    removed.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}
