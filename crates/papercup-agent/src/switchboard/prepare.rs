//! From a session's settings to a backend and its options.

use papercup_backend::{
    Backend, BackendError, BackendInfo, Capability, ECHO, Mode, Notice, Registry, SessionOptions,
    Unenforced,
};

use super::Switchboard;
use crate::{AgentError, Catalog, Result, SessionId, SessionSettings, VOICE_PROMPT};

/// A backend that is ready to start, with the user's consent where that is needed.
pub(crate) struct Prepared {
    pub(crate) backend: Backend,
    pub(crate) options: SessionOptions,
    /// With the defaults filled in, so that the session stays as it is when they change.
    pub(crate) settings: SessionSettings,
    pub(crate) notices: Vec<Notice>,
}

impl Switchboard {
    pub(crate) async fn prepare(
        &self,
        session: SessionId,
        settings: SessionSettings,
    ) -> Result<Prepared> {
        let mut settings = settings.or(self.config().defaults.clone());
        let mut notices = Vec::new();
        if let Some(gone) = settings.directories.iter().find(|folder| !folder.is_dir()) {
            return Err(AgentError::ProjectGone(gone.clone()));
        }
        let info = match &settings.backend {
            Some(id) => *self.registry().get(id)?,
            None => self.detect(settings.model.as_deref(), &mut notices).await?,
        };
        if settings.directories.is_empty() {
            notices.push(Notice::new(
                "the agent has no project: start in a project's folder, or set PROJECT_DIRS",
            ));
        }
        let backend = self.create_backend(&info)?;
        let mut options = self.options(&settings);
        options.tool_policy.hooks.extend(self.audit_hook(session));
        options.system_prompt = (options.mode == Mode::Voice).then(|| VOICE_PROMPT.into());
        options.tools.clone_from(&self.config().tools);
        options.accepted = self.consent(&info, &options).await?;
        (settings.backend, settings.mode) = (Some(info.id.into()), Some(options.mode));
        // A coding agent that cannot take them says so. One that only talks is not expected to.
        if [Capability::Tools, Capability::Mcp, Capability::Edits].iter().any(|&c| info.can(c)) {
            options.tools.extend(self.extension_tools(session, &settings, options.permission_mode));
        }
        Ok(Prepared { backend, options, settings, notices })
    }

    /// The options that any agent with these settings gets: no prompt, tools or consent yet.
    pub(crate) fn options(&self, settings: &SessionSettings) -> SessionOptions {
        let config = self.config();
        let mut options = SessionOptions::new(settings.mode.unwrap_or(Mode::Text));
        if options.mode == Mode::Text {
            options.permission_mode = config.text_permission_mode;
        }
        options.permission_mode = settings.permission_mode.unwrap_or(options.permission_mode);
        options.model.clone_from(&settings.model);
        options.effort =
            settings.effort.or((options.mode == Mode::Voice).then_some(config.call_effort));
        options.directories.clone_from(&settings.directories);
        options.private_paths.clone_from(&config.private_paths);
        options.private_paths.push(self.store().folder().into());
        options.tool_policy.clone_from(&config.tool_policy);
        options.turn_timeout = config.turn_timeout;
        options
    }

    /// The limits in `options` that the backend cannot enforce, if the user has accepted them all.
    pub(crate) async fn consent(
        &self,
        info: &BackendInfo,
        options: &SessionOptions,
    ) -> Result<Vec<Unenforced>> {
        let needed = info.unenforced(options);
        let trusted =
            self.config().trusted_backends.iter().any(|id| id.eq_ignore_ascii_case(info.id));
        if needed.is_empty() || trusted {
            return Ok(needed);
        }
        let accepted = self.store().accepted(info).await?;
        let unenforced: Vec<_> =
            needed.iter().copied().filter(|limit| !accepted.contains(limit)).collect();
        match unenforced.is_empty() {
            true => Ok(needed),
            false => Err(AgentError::of(info.id)(BackendError::NeedsConsent {
                backend: info.id,
                unenforced,
            })),
        }
    }

    /// The first backend that is present, preferring those known to run `model`.
    async fn detect(&self, model: Option<&str>, notices: &mut Vec<Notice>) -> Result<BackendInfo> {
        let first_of =
            |registry: &Registry| registry.detect(&*self.config().backend_config).copied();
        let mut found = None;
        if let Some(model) = model
            && let Some(entry) = Catalog::load(self.registry(), self.store()).await?.get(model)
        {
            let candidates = self.registry().iter().filter(|info| entry.backends.contains(info.id));
            found = first_of(&Registry::new(candidates.copied())?);
        }
        let found = found.or_else(|| first_of(self.registry()));
        notices.push(Notice::new(match found {
            Some(info) => format!("using {}; set AGENT_BACKEND to choose another", info.id),
            None => "no agent or key was found, so `echo` says back what it hears. To connect an agent, \
                     install one such as Claude Code or Codex, or set an API key; see `papercup backends`"
                .into(),
        }));
        Ok(found.unwrap_or(ECHO))
    }
}
