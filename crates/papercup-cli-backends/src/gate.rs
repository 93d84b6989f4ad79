//! Answers an agent's requests for leave to act, by the permission mode or by asking the user.

use std::path::PathBuf;

use papercup_backend::{Action, ApprovalRequest, PermissionMode, SessionOptions, TurnContext};

use crate::{grants::Grants, paths::path_in_project};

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
