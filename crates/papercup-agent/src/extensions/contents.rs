//! Sorting a worktree's files into those that may be deleted and those that exist nowhere else.
//!
//! The folder is compared with a commit, so it does not matter why git left a file out.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use super::rebuildable::{is_beside_python_environment, is_document, is_rebuildable};

/// The paths of a commit, as git spells them.
#[derive(Default)]
pub(super) struct Committed {
    paths: HashSet<Vec<u8>>,
    submodules: HashSet<Vec<u8>>,
}

impl Committed {
    /// Reads the output of `git ls-tree -r -t -z`.
    pub(super) fn parse(listing: &[u8]) -> Self {
        let mut committed = Self::default();
        for entry in listing.split(|byte| *byte == 0) {
            let Some(path) = entry.splitn(2, |byte| *byte == b'\t').nth(1) else { continue };
            committed.paths.insert(path.into());
            committed.submodules.extend(entry.starts_with(b"160000 ").then(|| path.into()));
        }
        committed
    }
}

/// What is in a worktree. Links are never followed.
#[derive(Default)]
pub(super) struct Contents {
    /// The files that are neither committed nor rebuildable, sorted, and relative to the worktree.
    /// A repository, or a folder that cannot be read, counts as one file.
    pub(super) ignored: Vec<PathBuf>,
    disposable_files: Vec<PathBuf>,
    disposable_folders: Vec<PathBuf>,
    /// To be removed if they end up empty. Each comes after those inside it.
    other_folders: Vec<PathBuf>,
}

impl Contents {
    pub(super) fn of(worktree: &Path, committed: &Committed) -> io::Result<Self> {
        let mut contents = Self::default();
        contents.add_folder(worktree, b"", committed)?;
        for path in &mut contents.ignored {
            *path = path.strip_prefix(worktree).map_err(io::Error::other)?.into();
        }
        contents.ignored.sort();
        Ok(contents)
    }

    /// Deletes only what was found disposable, so a crash or a file that has come since loses
    /// nothing. The worktree's own folder goes too if nothing is left in it.
    pub(super) fn remove_disposable(&self) {
        let files = self.disposable_files.iter().map(|path| (path, fs::remove_file(path)));
        let folders = self.disposable_folders.iter().map(|path| (path, fs::remove_dir_all(path)));
        for (path, removed) in files.chain(folders) {
            if let Err(error) = removed {
                tracing::info!("cannot remove {}: {error}", path.display());
            }
        }
        for folder in &self.other_folders {
            fs::remove_dir(folder).ok();
        }
    }

    /// `prefix` is the folder's path in git's spelling, with a slash at its end.
    fn add_folder(
        &mut self,
        folder: &Path,
        prefix: &[u8],
        committed: &Committed,
    ) -> io::Result<()> {
        for entry in fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()? {
            let (path, kind) = (entry.path(), entry.file_type()?);
            let name = [prefix, entry.file_name().as_encoded_bytes()].concat();
            let is_committed = committed.paths.contains(&name);
            if !kind.is_dir() {
                // Sockets and pipes hold nothing, and `.git` only points at the repository.
                let has_content = (kind.is_file() || kind.is_symlink()) && name != b".git";
                match has_content && !is_committed && !is_rebuildable(&path, false) {
                    true => self.ignored.push(path),
                    false => self.disposable_files.push(path),
                }
            } else if committed.submodules.contains(&name) && path.join(".git").exists() {
                // Another repository, for whose sake the whole worktree stays.
            } else if is_committed {
                self.add_folder(&path, &[&name[..], b"/"].concat(), committed)?;
            } else {
                self.add_uncommitted_folder(path, &name, committed);
            }
        }
        self.other_folders.push(folder.into());
        Ok(())
    }

    fn add_uncommitted_folder(&mut self, folder: PathBuf, name: &[u8], committed: &Committed) {
        if folder.ends_with(".git") || folder.join(".git").exists() {
            return self.ignored.push(folder);
        }
        let (ignored, folders) = (self.ignored.len(), self.other_folders.len());
        let added = match is_rebuildable(&folder, true) {
            true => self.add_rebuildable_folder(&folder, name),
            false => self.add_folder(&folder, &[name, b"/"].concat(), committed),
        };
        if added.is_err() {
            self.ignored.push(folder);
        }
        // Empty folders may matter to the files beside them, as they do in a database.
        if self.ignored.len() > ignored {
            self.other_folders.truncate(folders);
        }
    }

    fn add_rebuildable_folder(&mut self, folder: &Path, name: &[u8]) -> io::Result<()> {
        for entry in fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()? {
            let path = entry.path();
            match (entry.file_type()?.is_dir(), is_beside_python_environment(&path)) {
                (true, true) => {
                    let name = [name, b"/", entry.file_name().as_encoded_bytes()].concat();
                    self.add_uncommitted_folder(path, &name, &Committed::default());
                }
                (true, false) => self.disposable_folders.push(path),
                (false, is_work) if is_work || is_document(&path) => self.ignored.push(path),
                (false, _) => self.disposable_files.push(path),
            }
        }
        self.other_folders.push(folder.into());
        Ok(())
    }
}
