//! What all sessions of one process share.

mod config;
mod deletion;
mod names;
mod prepare;
mod tools;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, PoisonError},
};

use papercup_backend::{
    Approval, ApprovalRequest, Backend, BackendInfo, Decision, Notice, Registry,
};

pub use self::config::{ConversationEraser, SwitchboardConfig};
pub(crate) use self::prepare::Prepared;
use crate::{
    AgentError, Asker, Budget, Command, Redactor, Result, SessionId, SessionName, SessionSettings,
    SpeakerAgent, Store, commands, speaker::WeakAgent, store::Session,
};

/// Where a session's agent is found while it runs. Locked while it is being started.
type Slot = Arc<tokio::sync::Mutex<Option<WeakAgent>>>;

/// Connects front ends to sessions. Make one for the process; clones share it.
#[derive(Debug, Clone)]
pub struct Switchboard(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    registry: Registry,
    store: Store,
    config: SwitchboardConfig,
    budget: Budget,
    redactor: Redactor,
    commands: Vec<Arc<dyn Command>>,
    slots: Mutex<HashMap<SessionId, Slot>>,
    said_once: Mutex<HashSet<String>>,
    patrol: tokio::sync::Mutex<()>,
}

impl Switchboard {
    /// A switchboard for the backends in `registry`. It starts nothing yet.
    pub fn new(registry: Registry, store: Store, mut config: SwitchboardConfig) -> Self {
        for backend in registry.iter() {
            let given = (config.backend_config)(backend);
            let keys = backend.settings.iter().filter(|setting| setting.secret);
            config.secrets.extend(keys.filter_map(|key| given.get(key)).map(Into::into));
        }
        let mut commands = commands::built_in();
        commands.retain(|own| {
            config.commands.iter().all(|custom| custom.spec().name != own.spec().name)
        });
        commands.extend(config.commands.iter().cloned());
        Self(Arc::new(Inner {
            budget: Budget::new(store.clone(), config.daily_cap_usd),
            redactor: Redactor::new(config.secrets.iter().cloned()),
            registry,
            store,
            config,
            commands,
            slots: Mutex::default(),
            said_once: Mutex::default(),
            patrol: ().into(),
        }))
    }

    /// Opens the session called `name`, or a new one, and starts its agent. `choices` go before the
    /// session's own. Whoever picks up a session that is already open here shares its agent.
    ///
    /// Also returns what the user should be told.
    ///
    /// # Errors
    /// If another process has the session, or its backend needs consent or will not start.
    pub async fn pickup(
        &self,
        name: Option<SessionName>,
        choices: SessionSettings,
    ) -> Result<(SpeakerAgent, Vec<Notice>)> {
        self.reap_extensions().await?;
        let unnamed = name.is_none();
        let (found, is_new) = self.store().find_or_add_session(name).await?;
        let slot = self.slot(found.id);
        let mut slot = slot.lock().await;
        if let Some(open) = &*slot
            && let Some(agent) = open.upgrade().await
        {
            drop(slot);
            let current = agent.session().settings;
            let notices = match choices.clone().or(current.clone()) == current {
                true => Vec::new(),
                false => agent.change(|settings| *settings = choices.or(settings.clone())).await?,
            };
            return Ok((agent, notices));
        }

        let session = Session::open(self.store(), found).await?;
        let stored = session.summary().settings.clone();
        let mut notices = self.reminders(&choices, &stored);
        match SpeakerAgent::start(self.clone(), session, choices.or(stored), unnamed).await {
            Ok((agent, more)) => {
                *slot = Some(agent.downgrade());
                notices.extend(more);
                Ok((agent, notices))
            }
            Err((error, session)) => {
                if is_new {
                    session.delete_if_empty().await?;
                }
                Err(error)
            }
        }
    }

    /// Stops every agent, and waits until their sessions are free and on the disk.
    pub async fn shut_down(&self) {
        let slots: Vec<_> =
            self.0.slots.lock().unwrap_or_else(PoisonError::into_inner).values().cloned().collect();
        let stops = slots.into_iter().map(|slot| async move {
            if let Some(open) = &*slot.lock().await
                && let Some(agent) = open.upgrade().await
            {
                agent.stop().await;
            }
        });
        futures_util::future::join_all(stops).await;
        if let Err(error) = self.store().sync().await {
            tracing::warn!("{error}");
        }
    }

    /// The backends.
    pub fn registry(&self) -> &Registry {
        &self.0.registry
    }

    /// The store.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// What it was made with.
    pub fn config(&self) -> &SwitchboardConfig {
        &self.0.config
    }

    /// Today's spending.
    pub fn budget(&self) -> &Budget {
        &self.0.budget
    }

    /// Knows this process's secrets.
    pub fn redactor(&self) -> &Redactor {
        &self.0.redactor
    }

    /// Every command, for a front end to offer.
    pub fn commands(&self) -> &[Arc<dyn Command>] {
        &self.0.commands
    }

    /// Makes an instance of a backend with its settings, not yet started.
    ///
    /// # Errors
    /// If its program is not installed, or a setting is missing or invalid.
    pub fn create_backend(&self, info: &BackendInfo) -> Result<Backend> {
        info.create(&(self.config().backend_config)(info)).map_err(AgentError::of(info.id))
    }

    /// Gets a backend's request its answer.
    pub(crate) async fn see_to(self, session: SessionId, asker: Asker, mut approval: Approval) {
        let request = approval.request().clone();
        let decision = self.ask(session, asker, request, approval.withdrawn()).await;
        approval.answer(decision);
    }

    /// Puts a request to the session's user and waits. Only the speaker's requests time out.
    async fn ask(
        &self,
        session: SessionId,
        asker: Asker,
        mut request: ApprovalRequest,
        withdrawn: impl Future<Output = ()>,
    ) -> Decision {
        self.redactor().action(&mut request.action);
        request.reason.iter_mut().for_each(|reason| self.redactor().in_place(reason));
        let timeout = (asker == Asker::Speaker).then_some(self.config().approval_timeout);
        let asked = self.store().ask(session, asker, request, timeout, withdrawn);
        asked.await.unwrap_or_else(|error| {
            tracing::warn!("denied a request that could not be put to the user: {error}");
            Decision::Deny
        })
    }

    /// True once for each `topic`, for warnings that are not worth repeating.
    pub(crate) fn first_time(&self, topic: &str) -> bool {
        self.0.said_once.lock().unwrap_or_else(PoisonError::into_inner).insert(topic.into())
    }

    /// One patrol does for all sessions, so the others wait until it has ended.
    pub(crate) async fn turn_to_patrol(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.0.patrol.lock().await
    }

    pub(crate) async fn running_agent(&self, session: SessionId) -> Option<SpeakerAgent> {
        self.slot(session).lock().await.as_ref()?.upgrade().await
    }

    fn slot(&self, session: SessionId) -> Slot {
        let mut slots = self.0.slots.lock().unwrap_or_else(PoisonError::into_inner);
        slots.retain(|_, slot| {
            let in_use =
                |open: &Option<WeakAgent>| open.as_ref().is_some_and(|agent| !agent.is_gone());
            Arc::strong_count(slot) > 1 || slot.try_lock().is_ok_and(|open| in_use(&open))
        });
        slots.entry(session).or_default().clone()
    }

    /// What a session brings with it that the user may not expect here.
    fn reminders(&self, choices: &SessionSettings, stored: &SessionSettings) -> Vec<Notice> {
        let mut reminders = Vec::new();
        if let (None, Some(mode)) = (choices.permission_mode, stored.permission_mode) {
            reminders.push(format!("this session's permission mode is {mode}"));
        }
        let elsewhere = choices.directories.is_empty()
            && stored.directories != self.config().defaults.directories;
        if let Some(project) = stored.directories.first().filter(|_| elsewhere) {
            reminders.push(format!("this session's project is {}", project.display()));
        }
        reminders.into_iter().map(Notice::new).collect()
    }
}
