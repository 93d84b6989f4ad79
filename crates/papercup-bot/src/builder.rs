use std::{path::PathBuf, sync::Arc};

use papercup_agent::{Command, Store, Switchboard, SwitchboardConfig};
use papercup_backend::{BackendConfig, BackendInfo, Registry, Tool, ToolHook};

use crate::{Account, Bot, error::Result};

/// Puts together a [`Bot`] and its switchboard. From [`Bot::builder`].
#[derive(Debug)]
#[must_use]
pub struct BotBuilder {
    account: Account,
    state_folder: PathBuf,
    backends: Vec<BackendInfo>,
    config: SwitchboardConfig,
}

impl BotBuilder {
    pub(crate) fn new(account: Account, state_folder: PathBuf) -> Self {
        Self { account, state_folder, backends: Vec::new(), config: SwitchboardConfig::default() }
    }

    /// Adds a slash command. One with a built-in's name replaces it.
    pub fn command(self, command: impl Command + 'static) -> Self {
        self.configure(|config| config.commands.push(Arc::new(command)))
    }

    /// Adds a tool that the agent may call.
    pub fn tool(self, tool: impl Tool + 'static) -> Self {
        self.configure(|config| config.tools.push(Arc::new(tool)))
    }

    /// Adds a hook that sees every call of a tool that papercup runs.
    pub fn hook(self, hook: impl ToolHook + 'static) -> Self {
        self.configure(|config| config.tool_policy.hooks.push(Arc::new(hook)))
    }

    /// Adds a backend, beside those that are linked into the program. The first to be added
    /// becomes the default.
    pub fn backend(mut self, backend: BackendInfo) -> Self {
        self.backends.push(backend);
        self.config.defaults.backend.get_or_insert(backend.id.into());
        self
    }

    /// Gives the backends their keys, addresses and environment. Git and the extensions' commands
    /// get its `PATH` and `HOME`.
    pub fn backend_config(mut self, backends: BackendConfig) -> Self {
        let variable = |name: &str| Some((name.into(), backends.variable(name)?.into()));
        let basics = ["PATH", "HOME"].into_iter().filter_map(variable);
        self.config.extensions.environment.extend(basics);
        self.configure(|config| config.backend_config = Arc::new(move |_| backends.clone()))
    }

    /// Sets anything else, such as the project and the budget.
    pub fn configure(mut self, edit: impl FnOnce(&mut SwitchboardConfig)) -> Self {
        edit(&mut self.config);
        self
    }

    /// Opens the store. Nothing is sent to Discord yet.
    ///
    /// # Errors
    /// If the store cannot be opened, or two backends have one id.
    pub async fn build(self) -> Result<Bot> {
        let Self { account, state_folder, mut backends, mut config } = self;
        for linked in Registry::linked()?.iter() {
            if backends.iter().all(|added| added.id != linked.id) {
                backends.push(*linked);
            }
        }
        config.secrets.push(account.token().clone());
        let (registry, store) = (Registry::new(backends)?, Store::open(state_folder).await?);
        Ok(Bot::new(account, Switchboard::new(registry, store, config)))
    }
}
