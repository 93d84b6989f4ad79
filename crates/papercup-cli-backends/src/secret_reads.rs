//! Asks the user before an agent's own tool reads a file that holds secrets.

use std::path::{Path, PathBuf};

use papercup_backend::{Action, PermissionMode, SessionOptions, TurnContext, secret_file};

use crate::grants::Grants;

/// Whether `path`, which is in the project, may be read.
pub(crate) async fn allows(
    path: &Path,
    grants: &mut Grants,
    options: &SessionOptions,
    turn: &TurnContext,
) -> bool {
    match secret_at(path, options).await {
        Some(path) if options.permission_mode != PermissionMode::BypassPermissions => {
            grants.ask(Action::ReadSecret { path }.into(), turn).await
        }
        _ => true,
    }
}

/// The file that `path` leads to, if it holds secrets.
pub(crate) async fn secret_at(path: &Path, options: &SessionOptions) -> Option<PathBuf> {
    let path = options.directories.first()?.join(path);
    let unchecked = path.clone();
    tokio::task::spawn_blocking(move || secret_file(&path)).await.unwrap_or(Some(unchecked))
}
