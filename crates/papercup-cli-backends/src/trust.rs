//! Keeping a cloned project's own settings from running commands or redirecting a key.

#![cfg_attr(not(feature = "aider"), allow(dead_code, reason = "each agent uses a part"))]

use std::path::{Path, PathBuf};

use papercup_backend::{
    BackendConfig, BackendError, PermissionMode, Result, SessionOptions, Setting,
};

use crate::{Launch, Session};

/// Whether the user lets one agent follow the settings that it finds in a project.
pub(crate) struct Trust {
    setting: Setting,
    is_given: bool,
}

impl Trust {
    pub(crate) fn new(setting: Setting, config: &BackendConfig) -> Result<Self> {
        Ok(Self { setting, is_given: setting.is_on(config.get(&setting))? })
    }

    pub(crate) fn covers(&self, options: &SessionOptions) -> bool {
        self.is_given || options.permission_mode == PermissionMode::BypassPermissions
    }

    /// For files that no flag makes the agent skip. Call it at every launch, since an edit or a
    /// checkout can bring one.
    pub(crate) fn refuse_files(
        &self,
        names: &[&str],
        session: &Session,
        launch: &Launch,
    ) -> Result<()> {
        self.find(names, session, launch).next().map_or(Ok(()), |file| Err(self.refusal(&file)))
    }

    /// The untrusted files with these names, from the working directory up to its repository's root.
    pub(crate) fn find(
        &self,
        names: &[&str],
        session: &Session,
        launch: &Launch,
    ) -> std::vec::IntoIter<PathBuf> {
        if self.covers(&session.options) {
            return Vec::new().into_iter();
        }
        // An agent looks upwards from where a link leads.
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let home = launch.variable("HOME").map(|home| real(home.as_ref()));
        let mut found = Vec::new();
        for folder in real(session.working_dir()).ancestors() {
            if Some(folder) == home.as_deref() {
                break;
            }
            found.extend(names.iter().map(|name| folder.join(name)).filter(|file| file.exists()));
            if folder.join(".git").exists() {
                break;
            }
        }
        found.into_iter()
    }

    pub(crate) fn refusal(&self, file: &Path) -> BackendError {
        BackendError::Failed(format!(
            "the agent would follow {}, which can run commands with all your rights or send your \
             keys elsewhere; set {}=true if you trust the project",
            file.display(),
            self.setting.name
        ))
    }
}
