//! The branches of a project.

use std::path::Path;

use super::git::Git;
use crate::Switchboard;

impl Switchboard {
    /// Those that were committed to last. None if `project` is not a repository.
    pub(crate) async fn branches(&self, project: &Path) -> Vec<String> {
        let list = [
            "for-each-ref",
            "--count=50",
            "--sort=-committerdate",
            "--format=%(refname:short)",
            "refs/heads",
        ];
        let listed = Git::new(project, self.command_environment()).run(&list).await;
        listed.unwrap_or_default().lines().map(String::from).collect()
    }
}
