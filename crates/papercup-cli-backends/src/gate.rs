//! Answers an agent's requests for leave to act, by the permission mode or by asking the user.

use std::path::{Component, Path, PathBuf};

use papercup_backend::{Action, ApprovalRequest, PermissionMode, SessionOptions, TurnContext};
use tokio::fs;

use crate::grants::Grants;

/// For agents that ask about everything.
pub(crate) async fn allows(
    request: ApprovalRequest,
    grants: &mut Grants,
    options: &SessionOptions,
    turn: &TurnContext,
) -> bool {
    if options.read_only() || turn.is_cancelled() {
        return false;
    }
    let is_free = match (options.permission_mode, &request.action) {
        (PermissionMode::BypassPermissions, _) => true,
        (PermissionMode::AcceptEdits, Action::Edit { paths, .. }) => {
            are_project_files(paths, options).await
        }
        _ => false,
    };
    is_free || grants.ask(request, turn).await
}

/// A command as the user should see it: with its folder, unless that is the project's.
pub(crate) fn command(line: &str, folder: Option<&str>, options: &SessionOptions) -> Action {
    let project = options.directories.first();
    let command = match folder {
        Some(folder) if project.is_none_or(|project| project.join(folder) != *project) => {
            format!("cd {} && {line}", shell_words::quote(folder))
        }
        _ => line.to_owned(),
    };
    Action::Command { command }
}

/// Hidden folders do not count, since a change in one (`.git/hooks`, say) can run a command.
async fn are_project_files(paths: &[PathBuf], options: &SessionOptions) -> bool {
    for path in paths {
        let Some(inner) = path_in_project(path, options).await else { return false };
        let mut names = inner.parent().into_iter().flatten().chain(
            // In a worktree this is a file, which says where the hooks are.
            inner.file_name().filter(|name| name.eq_ignore_ascii_case(".git")),
        );
        if names.any(|name| name.as_encoded_bytes().starts_with(b".")) {
            return false;
        }
    }
    !paths.is_empty()
}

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
pub(crate) async fn private_paths_in(directory: &Path, options: &SessionOptions) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for private in &options.private_paths {
        found.extend(resolve(private).await.filter(|private| private.starts_with(directory)));
    }
    found
}

/// Follows the links in a path whose end need not exist yet. `None` for a link that leads nowhere.
pub(crate) async fn resolve(path: &Path) -> Option<PathBuf> {
    for existing in path.ancestors() {
        if fs::symlink_metadata(existing).await.is_ok() {
            let mut resolved = fs::canonicalize(existing).await.ok()?;
            resolved.extend(path.strip_prefix(existing).ok()?);
            return Some(resolved);
        }
    }
    None
}
