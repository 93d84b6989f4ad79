use std::path::{Path, PathBuf};

use crate::{Result, SpeechError};

/// A file that takes its real name only once it is whole, and is removed otherwise.
///
/// Its name is fixed, so what a killed process leaves is overwritten by the next attempt.
pub(crate) struct PartFile {
    path: PathBuf,
    target: PathBuf,
}

impl PartFile {
    pub(crate) fn of(target: &Path) -> Self {
        Self { path: target.with_added_extension("part"), target: target.to_owned() }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn publish(self) -> Result<()> {
        std::fs::rename(&self.path, &self.target).map_err(SpeechError::cache(&self.target))
    }
}

impl Drop for PartFile {
    fn drop(&mut self) {
        // Once published, it is gone already.
        let _ = std::fs::remove_file(&self.path);
    }
}
