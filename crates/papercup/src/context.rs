//! What every command starts from: folders, settings and backends.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    ffi::{OsStr, OsString},
    num::NonZeroU32,
    path::{self, Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, Result};
use directories::ProjectDirs;
use papercup_agent::{
    Budget, ExtensionConfig, ProcessLauncher, Redactor, Store, Switchboard, SwitchboardConfig,
};
use papercup_backend::{BackendConfig, BackendInfo, Registry, Secrecy, Setting};
use papercup_tools::{AuditLog, McpEndpoint};

use crate::{
    project,
    settings::{self, Settings},
    terminal,
};

pub(crate) struct Context {
    pub(crate) registry: Registry,
    pub(crate) settings: Arc<Settings>,
    /// The files that settings are read from, which may hold keys.
    settings_files: Vec<PathBuf>,
    /// What a worker must be given to have the same settings.
    env_file: Option<PathBuf>,
    mcp_file: PathBuf,
    state_dir: PathBuf,
}

impl Context {
    pub(crate) fn load(env_file: Option<&Path>) -> Result<Self> {
        let (config_dir, data_dir) =
            match env::var_os(settings::HOME).filter(|home| !home.is_empty()) {
                Some(home) => {
                    let home = path::absolute(settings::expand_home(home))?;
                    (home.clone(), home)
                }
                None => user_dirs()
                    .map(|dirs| (dirs.config_dir().into(), dirs.data_local_dir().into()))?,
            };
        let config = config_dir.join("config.toml");
        let registry = Registry::linked()?;
        let settings = Arc::new(Settings::load(&known_settings(&registry), &config, env_file)?);
        terminal::redact_with(Redactor::new(settings.secrets.iter().cloned().map(Into::into)));
        let env_file = env_file.map(path::absolute).transpose()?;
        let settings_files = [config].into_iter().chain(env_file.clone()).collect();
        Ok(Self {
            registry,
            settings,
            settings_files,
            env_file,
            mcp_file: config_dir.join("mcp.json"),
            state_dir: data_dir.join("state"),
        })
    }

    /// papercup's own settings and those of every backend. Some are in both.
    pub(crate) fn known_settings(&self) -> Vec<Setting> {
        known_settings(&self.registry)
    }

    /// Where `config.toml` is, or would be.
    pub(crate) fn config_file(&self) -> &Path {
        &self.settings_files[0]
    }

    pub(crate) async fn store(&self) -> Result<Store> {
        Ok(Store::open(&self.state_dir).await?)
    }

    #[cfg(feature = "voice")]
    pub(crate) fn spoken_languages(&self) -> crate::languages::SpokenLanguages {
        crate::languages::SpokenLanguages::new(&self.state_dir)
    }

    /// For speech servers, which are also used without a switchboard.
    #[cfg(feature = "voice")]
    pub(crate) fn lazy_budget(&self) -> Result<crate::speech_budget::LazyBudget> {
        use futures_util::FutureExt;

        let (folder, cap) = (self.state_dir.clone(), self.daily_cap()?);
        let open = async move {
            let store = Store::open(folder).await.map_err(|error| error.to_string())?;
            Ok(Budget::new(store, cap))
        };
        Ok(open.boxed().shared())
    }

    fn daily_cap(&self) -> Result<Option<f64>> {
        let cap = self.settings.get(&settings::DAILY_BUDGET).map(Budget::parse_usd);
        cap.transpose().context(settings::DAILY_BUDGET.name)
    }

    /// Make one for the process.
    pub(crate) async fn switchboard(&self) -> Result<Switchboard> {
        self.switchboard_with(Vec::new()).await
    }

    /// With the commands of one front end.
    pub(crate) async fn switchboard_with(
        &self,
        commands: Vec<Arc<dyn papercup_agent::Command>>,
    ) -> Result<Switchboard> {
        let settings = &self.settings;
        let mut config = SwitchboardConfig::default();
        config.commands = commands;
        config.backend_config = Arc::new(self.backend_configs());
        config.defaults.backend = self.backend_in(&settings::BACKEND)?;
        config.defaults.model = settings.parse(&settings::MODEL)?;
        config.defaults.engine = settings.parse(&settings::ENGINE)?;
        config.defaults.directories = project::directories(settings)?;
        config.trusted_backends = self.backends_in(&settings::TRUSTED_BACKENDS)?;
        self.backends_in(&settings::SHARE_KEYS_WITH)?;
        config.private_paths.clone_from(&self.settings_files);
        config.secrets = settings.secrets.iter().cloned().map(Into::into).collect();
        if let Some(mode) = settings.parse(&settings::TEXT_PERMISSION_MODE)? {
            config.text_permission_mode = mode;
        }
        config.call_effort = settings.parse(&settings::CALL_EFFORT)?.unwrap_or(config.call_effort);
        if let Some(seconds) = settings.parse::<NonZeroU32>(&settings::TURN_TIMEOUT)? {
            config.turn_timeout = Duration::from_secs(seconds.get().into());
        }
        config.daily_cap_usd = self.daily_cap()?;
        #[cfg(feature = "voice")]
        config.unpriced_models.extend(crate::speech_servers::unpriced_models(settings));
        config.extensions = self.extensions()?;
        #[cfg(unix)]
        {
            let folder = self.backends_dir();
            config.erase_conversations = Arc::new(move |is_needed| {
                papercup_cli_backends::erase_conversations(&folder, is_needed)
            });
        }
        self.add_tools(&mut config)?;
        // An earlier run may have been killed, and this one may never start an agent of its own.
        let reap_agents = config.extensions.reap_agents.clone();
        tokio::task::spawn_blocking(move || reap_agents()).await?;
        Ok(Switchboard::new(self.registry.clone(), self.store().await?, config))
    }

    /// Gives a backend the settings that it declares, and this process's environment.
    pub(crate) fn backend_configs(
        &self,
    ) -> impl Fn(&BackendInfo) -> BackendConfig + Send + Sync + use<> {
        let (settings, registry) = (self.settings.clone(), self.registry.clone());
        let known = self.known_settings();
        let base = BackendConfig::default()
            .with_environment(env::vars_os())
            .with_state_dir(self.backends_dir());
        move |backend| {
            let mut config = backend.settings.iter().fold(base.clone(), |config, setting| {
                config.with_setting(setting.name, settings.get(setting).unwrap_or_default())
            });
            // A key in an agent's environment can move it from a subscription to API billing.
            let mut sharers = settings.list(&settings::SHARE_KEYS_WITH);
            if sharers.any(|id| id.eq_ignore_ascii_case(backend.id)) {
                // An address goes with its key, which must not reach another host.
                let shared = registry.iter().flat_map(|other| other.settings);
                config = config.with_environment(
                    shared.filter_map(|setting| Some((setting.name, settings.get(setting)?))),
                );
            }
            let others = known.iter().filter(|setting| !backend.settings.contains(setting));
            config.private_variables = credentials(others, &config.environment);
            config
        }
    }

    fn extensions(&self) -> Result<ExtensionConfig> {
        let mut config = ExtensionConfig::default();
        config.backend = self.backend_in(&settings::EXTENSION_BACKEND)?;
        config.model = self.settings.parse(&settings::EXTENSION_MODEL)?;
        config.limit = self.settings.parse(&settings::EXTENSION_LIMIT)?.unwrap_or(config.limit);
        config.setup = self.settings.parse(&settings::EXTENSION_SETUP)?;
        config.check = self.settings.parse(&settings::EXTENSION_CHECK)?;
        config.environment =
            env::vars_os().filter(|(name, value)| !may_be_key(name, value)).collect();
        for name in credentials(&self.known_settings(), &config.environment) {
            config.environment.remove(&name);
        }
        let program = env::current_exe().context("cannot find papercup's own program")?;
        let env_file =
            self.env_file.iter().flat_map(|file| [OsStr::new("--env-file"), file.as_os_str()]);
        let args = env_file.chain([OsStr::new("worker")]);
        config.launcher = Arc::new(ProcessLauncher::new(program, args));
        #[cfg(unix)]
        {
            let folder = self.backends_dir();
            config.reap_agents = Arc::new(move || _ = papercup_cli_backends::reap_orphans(&folder));
        }
        Ok(config)
    }

    fn backends_dir(&self) -> PathBuf {
        self.state_dir.join("backends")
    }

    /// The user's MCP servers and the audit log, which redacts the secrets already in `config`.
    fn add_tools(&self, config: &mut SwitchboardConfig) -> Result<()> {
        match McpEndpoint::read_all(&self.mcp_file, env::vars_os()) {
            Ok(servers) => config.mcp_servers = servers,
            Err(error) => config.mcp_problem = Some(format!("no MCP server is used: {error}")),
        }
        config.secrets.extend(McpEndpoint::read_secrets(&self.mcp_file, env::vars_os()));
        // An entry's `envFile` can hold more, and each project can have its own.
        let projects = &config.defaults.directories;
        for first in 0..projects.len().max(1) {
            for (name, server) in &config.mcp_servers {
                let resolved = server.resolve(name, &projects[first..]);
                config.secrets.extend(resolved.iter().flat_map(McpEndpoint::secrets));
            }
        }
        let redactor = Redactor::new(config.secrets.iter().cloned());
        terminal::redact_with(redactor.clone());
        config.private_paths.push(self.mcp_file.clone());
        let Some(path) = self.settings.get(&settings::AUDIT_LOG) else { return Ok(()) };
        let path = path::absolute(settings::expand_home(path))?;
        let log = AuditLog::open(&path).with_context(|| {
            format!("{}: cannot open {}", settings::AUDIT_LOG.name, path.display())
        })?;
        config.audit_log = Some(log.redacting(move |text| redactor.redact(text)));
        config.private_paths.push(path);
        Ok(())
    }

    fn backend_in(&self, setting: &Setting) -> Result<Option<String>> {
        self.settings.get(setting).map(|id| self.backend_id(id, setting)).transpose()
    }

    fn backends_in(&self, list: &Setting) -> Result<Vec<String>> {
        self.settings.list(list).map(|id| self.backend_id(id, list)).collect()
    }

    fn backend_id(&self, id: &str, setting: &Setting) -> Result<String> {
        Ok(self.registry.get(id).context(setting.name)?.id.into())
    }
}

pub(crate) fn user_dirs() -> Result<ProjectDirs> {
    ProjectDirs::from_path("papercup".into()).context("cannot find your home folder; set HOME")
}

/// Withholding a variable garbles no text, so a long value counts even if it is made of words.
fn may_be_key(name: &OsStr, value: &OsStr) -> bool {
    Secrecy::of_name(&name.to_string_lossy()) == Secrecy::Likely
        && value.len() >= 16
        && !Path::new(value).is_absolute()
}

/// The variables of `environment` that set one of `settings` to a key, or to an address with a login.
fn credentials<'a>(
    settings: impl IntoIterator<Item = &'a Setting>,
    environment: &BTreeMap<OsString, OsString>,
) -> BTreeSet<OsString> {
    let is_credential = |setting: &&Setting| {
        let value = environment.get(OsStr::new(setting.name));
        value.is_some_and(|value| setting.is_credential(&value.to_string_lossy()))
    };
    settings.into_iter().filter(is_credential).map(|setting| setting.name.into()).collect()
}

fn known_settings(registry: &Registry) -> Vec<Setting> {
    let of_backends = registry.iter().flat_map(|backend| backend.settings);
    settings::OWN.iter().chain(of_backends).copied().collect()
}
