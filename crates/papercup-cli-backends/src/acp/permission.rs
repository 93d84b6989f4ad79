//! Answers an agent's requests for permission.

use std::path::Path;

use papercup_backend::{SessionOptions, TurnContext};

use super::{Dialect, calls::Call};
use crate::{
    gate,
    grants::Grants,
    paths::path_in_project,
    secret_reads::{self, secret_at},
};

pub(super) async fn allows<D: Dialect>(
    call: &Call,
    grants: &mut Grants,
    options: &SessionOptions,
    turn: &TurnContext,
) -> bool {
    let paths = call.paths_read();
    let mut is_lookup = !paths.is_empty();
    for path in &paths {
        is_lookup &= stays_in_project(path, D::READ_ALONGSIDE, options).await;
    }
    if !is_lookup {
        return gate::allows(call.action(options).into(), grants, options, turn).await;
    }
    for path in &paths {
        if !secret_reads::allows(path, grants, options, turn).await {
            return false;
        }
    }
    true
}

async fn stays_in_project(path: &Path, alongside: &[&str], options: &SessionOptions) -> bool {
    let is_top = |folder: &Path| options.directories.iter().any(|top| top.starts_with(folder));
    let folders: Vec<_> = path.ancestors().skip(1).take_while(|folder| !is_top(folder)).collect();
    for folder in folders {
        if path_in_project(folder, options).await.is_none() {
            break;
        }
        for file in alongside.iter().map(|name| folder.join(name)) {
            if !may_go_unasked(&file, options).await {
                return false;
            }
        }
    }
    path_in_project(path, options).await.is_some()
}

/// Whether the agent may send a file of instructions, which could be a link to anything.
pub(super) async fn may_go_unasked(file: &Path, options: &SessionOptions) -> bool {
    path_in_project(file, options).await.is_some() && secret_at(file, options).await.is_none()
}
