//! Answers an agent's requests for permission.

use std::path::Path;

use papercup_backend::{SessionOptions, TurnContext};

use super::{Dialect, calls::Call};
use crate::{
    gate::{self, path_in_project},
    grants::Grants,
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
    is_lookup || gate::allows(call.action(options).into(), grants, options, turn).await
}

async fn stays_in_project(path: &Path, alongside: &[&str], options: &SessionOptions) -> bool {
    let is_top = |folder: &Path| options.directories.iter().any(|top| top.starts_with(folder));
    let folders: Vec<_> = path.ancestors().skip(1).take_while(|folder| !is_top(folder)).collect();
    for folder in folders {
        if path_in_project(folder, options).await.is_none() {
            break;
        }
        for name in alongside {
            if path_in_project(&folder.join(name), options).await.is_none() {
                return false;
            }
        }
    }
    path_in_project(path, options).await.is_some()
}
