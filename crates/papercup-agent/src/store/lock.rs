//! Locks between processes. The system releases one when its holder dies.

use std::{
    fs::{File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use super::{
    StoreError,
    open::{io_error, private_file, private_folder},
};

const LOCKS: &str = "locks";

/// A lock that is held, known by its name in the store's folder. Taking one may block.
#[derive(Debug)]
pub(crate) struct Lock(File);

impl Lock {
    /// Waits until nobody else holds it.
    pub(crate) fn exclusive(folder: &Path, name: &str) -> Result<Self, StoreError> {
        let file = open(folder, name)?;
        file.lock().map_err(io_error(folder))?;
        Ok(Self(file))
    }

    /// `None` if somebody else holds it.
    pub(crate) fn if_free(folder: &Path, name: &str) -> Result<Option<Self>, StoreError> {
        let file = open(folder, name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(io_error(folder)(cause)),
        }
    }

    /// Holds it beside any others who hold it in this way.
    pub(crate) fn shared(folder: &Path, name: &str) -> Result<Self, StoreError> {
        let file = open(folder, name)?;
        file.lock_shared().map_err(io_error(folder))?;
        Ok(Self(file))
    }

    /// A descriptor through which a child goes on holding the lock if this process is killed.
    pub(crate) fn for_child(&self) -> io::Result<File> {
        self.0.try_clone()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not do: a child that is just being started may still share the descriptor.
        self.0.unlock().ok();
    }
}

pub(super) fn path(folder: &Path, name: &str) -> PathBuf {
    folder.join(LOCKS).join(name)
}

fn open(folder: &Path, name: &str) -> Result<File, StoreError> {
    let locks = folder.join(LOCKS);
    private_folder(&locks).map_err(io_error(folder))?;
    private_file(&path(folder, name)).map_err(io_error(&locks))
}
