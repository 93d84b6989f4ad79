use std::{collections::BTreeMap, env, ffi::OsString, fmt, sync::Arc, time::Duration};

use super::{InProcessLauncher, Launcher};
use crate::Switchboard;

pub(super) type Environment = BTreeMap<OsString, OsString>;

/// These would point git at another repository than the one it is run in.
const GIT_LOCATIONS: &[&str] =
    &["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// How extensions are run.
#[derive(Clone)]
#[non_exhaustive]
pub struct ExtensionConfig {
    /// The backend's id. By default the speaker's if it can edit files, or else the first present.
    pub backend: Option<String>,
    /// The model. By default the speaker's on the same backend, or else the backend's own choice.
    pub model: Option<String>,
    /// How many may run at once, in all processes that share the store.
    pub limit: u32,
    /// A shell command for each new worktree, unless `git config papercup.setup` names another.
    pub setup: Option<String>,
    /// A shell command that checks the work, unless `git config papercup.check` names another.
    pub check: Option<String>,
    /// How long each of those commands may take.
    pub command_timeout: Duration,
    /// The environment of git and of those commands. Variables that hold a secret are left out.
    pub environment: BTreeMap<OsString, OsString>,
    /// Where workers run. By default in this process.
    pub launcher: Arc<dyn Launcher>,
    /// Kills the agents whose worker has died, which would go on editing. It may block. With
    /// command-line agents, have it call `papercup_cli_backends::reap_orphans`.
    pub reap_agents: Arc<dyn Fn() + Send + Sync>,
}

impl Default for ExtensionConfig {
    fn default() -> Self {
        Self {
            backend: None,
            model: None,
            limit: 4,
            setup: None,
            check: None,
            command_timeout: Duration::from_secs(30 * 60),
            environment: BTreeMap::new(),
            launcher: Arc::new(InProcessLauncher),
            reap_agents: Arc::new(|| ()),
        }
    }
}

impl fmt::Debug for ExtensionConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExtensionConfig")
            .field("backend", &self.backend)
            .field("limit", &self.limit)
            .finish_non_exhaustive()
    }
}

impl Switchboard {
    pub(super) fn command_environment(&self) -> Environment {
        let mut environment = self.config().extensions.environment.clone();
        let path = environment.remove(&OsString::from("PATH")).unwrap_or_default();
        environment.retain(|name, value| {
            let value = value.to_string_lossy();
            !GIT_LOCATIONS.iter().any(|location| name == location)
                && self.redactor().redact(&value) == value
        });
        // A relative entry, or an empty `PATH`, would let a worktree supply `git`.
        let path = env::join_paths(env::split_paths(&path).filter(|folder| folder.is_absolute()));
        let path = path.ok().filter(|path| !path.is_empty());
        environment.extend(path.map(|path| ("PATH".into(), path)));
        environment
    }
}
