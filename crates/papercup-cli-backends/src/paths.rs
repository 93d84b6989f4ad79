//! Whether a path that an agent names stays in the project.

use std::path::{Component, Path, PathBuf};

use papercup_backend::SessionOptions;
use tokio::fs;

/// Where `path` leads within one of the directories; `None` if it leads out, or to a private path.
pub(crate) async fn path_in_project(path: &Path, options: &SessionOptions) -> Option<PathBuf> {
    // Programs disagree on what `..` means after a link.
    if path.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    let path = resolve(&options.directories.first()?.join(path)).await?;
    let mut inner = None;
    for directory in &options.directories {
        let directory = resolve(directory).await?;
        let Ok(rest) = path.strip_prefix(&directory) else { continue };
        let private = private_paths_in(&directory, options).await;
        if private.iter().any(|private| path.starts_with(private)) {
            return None;
        }
        inner = Some(rest.to_owned());
    }
    inner
}

/// The private paths in a resolved `directory`. One that holds the directory is not among them: a
/// worktree in papercup's own state is still the project.
async fn private_paths_in(directory: &Path, options: &SessionOptions) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for private in &options.private_paths {
        found.extend(resolve(private).await.filter(|private| private.starts_with(directory)));
    }
    found
}

/// Follows the links in a path whose end need not exist yet. `None` for a link that leads nowhere.
async fn resolve(path: &Path) -> Option<PathBuf> {
    for existing in path.ancestors() {
        if fs::symlink_metadata(existing).await.is_ok() {
            let mut resolved = fs::canonicalize(existing).await.ok()?;
            resolved.extend(path.strip_prefix(existing).ok()?);
            return Some(resolved);
        }
    }
    None
}
