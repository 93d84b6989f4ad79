//! A project's names, which guide speech recognition.

use super::Switchboard;
use crate::SessionSettings;

impl Switchboard {
    /// The branches, files and symbols of a session's project, the most recently changed first.
    /// Only what its agent may read is looked at, and what cannot be read is left out.
    pub async fn project_names(&self, settings: &SessionSettings) -> Vec<String> {
        let options = self.options(settings);
        let mut names = Vec::new();
        for folder in &options.directories {
            names.extend(self.branches(folder).await);
        }
        names.extend(
            papercup_tools::project_names(&options.directories, &options.private_paths).await,
        );
        // A large project has tens of thousands, and a call is under way.
        let redactor = self.redactor().clone();
        let without_secrets = move || {
            names.retain(|name| redactor.redact(name) == *name);
            names
        };
        tokio::task::spawn_blocking(without_secrets).await.unwrap_or_default()
    }
}
