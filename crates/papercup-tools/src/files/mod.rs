//! Read, Glob and Grep.

mod names;
mod output;
mod project;
mod read;
mod search;
mod walk;

use std::{path::PathBuf, sync::Arc};

use papercup_backend::{Tool, ToolError};
use project::Project;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::FunctionTool;

/// The tools Read, Glob and Grep, or none if there are no `directories`.
///
/// They reach nothing outside `directories` and nothing under `private_paths`. Both are absolute.
/// The model's relative paths start at the first directory.
pub fn file_tools(directories: &[PathBuf], private_paths: &[PathBuf]) -> Vec<Arc<dyn Tool>> {
    if directories.is_empty() {
        return Vec::new();
    }
    let scope = Arc::new(Scope { directories: directories.into(), private: private_paths.into() });
    let names: Vec<_> = directories.iter().map(|path| path.to_string_lossy()).collect();
    let read = format!(
        "Shows a text file of the project, with line numbers. The project is in {}. \
         Relative paths start at {}.",
        names.join(" and "),
        names[0],
    );
    vec![
        scope.tool("Read", &read, read::read),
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
    let scope = Arc::new(Scope { directories: directories.into(), private: private_paths.into() });
    scope.run(|project| Ok(names::gather(project))).await.unwrap_or_default()
}

struct Scope {
    directories: Vec<PathBuf>,
    private: Vec<PathBuf>,
}

impl Scope {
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
