//! Read, Glob and Grep.

mod hidden;
mod ignores;
mod names;
mod output;
mod project;
mod read;
mod search;
mod skipped;
mod text;
mod tracked;
mod walk;

use std::{
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use hidden::HiddenFiles;
use papercup_backend::{Tool, ToolError, secret_file};
use project::Project;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;
use walk::Walk;

use crate::FunctionTool;

/// The tools Read, Glob and Grep, or none if there are no `directories`.
///
/// They reach nothing outside `directories` and nothing under `private_paths`. Both are absolute.
/// The model's relative paths start at the first directory.
///
/// Searches leave out files that [hold secrets](papercup_backend::holds_secrets). Read shows one
/// only through a [`ToolRunner`](crate::ToolRunner), which asks the user first.
pub fn file_tools(directories: &[PathBuf], private_paths: &[PathBuf]) -> Vec<Arc<dyn Tool>> {
    file_tools_hiding(directories, private_paths, Vec::new())
}

/// Like [`file_tools`], and the `hidden` files are out of reach too.
pub fn file_tools_hiding(
    directories: &[PathBuf],
    private_paths: &[PathBuf],
    hidden: Vec<HiddenFiles>,
) -> Vec<Arc<dyn Tool>> {
    if directories.is_empty() {
        return Vec::new();
    }
    let scope = Scope::new(directories, private_paths, hidden);
    vec![
        Arc::new(read::Read::new(scope.clone())),
        scope.tool("Glob", "Lists the project's files whose paths match a pattern.", search::glob),
        scope.tool(
            "Grep",
            "Finds lines in the project's files by regular expression.",
            search::grep,
        ),
    ]
}

/// The names of the files and symbols that those tools can reach, the latest changed first.
/// None if the project cannot be opened.
pub async fn project_names(directories: &[PathBuf], private_paths: &[PathBuf]) -> Vec<String> {
    let scope = Scope::new(directories, private_paths, Vec::new());
    scope.run(|project| Ok(names::gather(project))).await.unwrap_or_default()
}

/// The symbolic links in `directories` that lead to a file which holds secrets, each relative to
/// its directory. Where git tracks files, only the links that it tracks are looked at, since a walk
/// through a large project takes seconds.
pub async fn links_to_secrets(directories: &[PathBuf]) -> Vec<PathBuf> {
    let scope = Scope::new(directories, &[], Vec::new());
    let find = |project: &Project| {
        let mut found = Vec::new();
        for root in project.outermost_roots() {
            let mut links = tracked::links(&root).unwrap_or_else(|| walk_for_links(project, &root));
            links.retain(|link| link.is_symlink() && secret_file(link).is_some());
            found.extend(
                links.iter().filter_map(|link| Some(link.strip_prefix(&root).ok()?.into())),
            );
        }
        Ok(found)
    };
    scope.run(find).await.unwrap_or_default()
}

fn walk_for_links(project: &Project, root: &Path) -> Vec<PathBuf> {
    let mut links = Vec::new();
    let _out_of_time = Walk::new(project).files(root, &mut |entry, _| {
        links.extend(entry.is_link().then(|| entry.named.clone()));
        ControlFlow::Continue(())
    });
    links
}

struct Scope {
    directories: Vec<PathBuf>,
    private: Vec<PathBuf>,
    hidden: Vec<HiddenFiles>,
}

impl Scope {
    fn new(directories: &[PathBuf], private: &[PathBuf], hidden: Vec<HiddenFiles>) -> Arc<Self> {
        Arc::new(Self { directories: directories.into(), private: private.into(), hidden })
    }

    fn tool<Arguments: DeserializeOwned + JsonSchema + Send + 'static>(
        self: &Arc<Self>,
        name: &str,
        description: &str,
        work: fn(&Project, Arguments) -> Result<String, String>,
    ) -> Arc<dyn Tool> {
        let scope = self.clone();
        Arc::new(FunctionTool::new(name, description, move |arguments| {
            scope.clone().run(move |project| work(project, arguments))
        }))
    }

    /// Does `work` off the async threads, and tells it when nobody waits for it any more.
    async fn run<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&Project) -> Result<T, String> + Send + 'static,
    ) -> Result<T, ToolError> {
        let abandoned = CancellationToken::new();
        let _on_drop = abandoned.clone().drop_guard();
        let outcome =
            tokio::task::spawn_blocking(move || work(&Project::open(&self, abandoned)?)).await;
        outcome.map_err(|panic| ToolError::Exception(panic.into()))?.map_err(ToolError::BadRequest)
    }
}
