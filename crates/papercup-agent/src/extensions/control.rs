//! Starting, finding, steering and stopping extensions, from any process.

use std::path::{self, PathBuf};

use papercup_backend::{BackendInfo, Capability, Mode, PermissionMode, Registry, SessionOptions};
use rusqlite::{Transaction, params};

use super::{
    Extension, Terms,
    liveness::sign_of_life,
    name,
    origin::Survey,
    records::{self, ACTIVE},
    report,
    worktree::cannot_use,
};
use crate::{
    AgentError, MAX_PROMPT_BYTES, Result, SessionId, SessionSettings, Switchboard,
    store::{retired_name, sql::Json},
};

const WAITING_MESSAGES: usize = 64;

/// A speaker's request for an extension.
pub(super) struct Order {
    pub(super) session: SessionId,
    pub(super) speaker: SessionSettings,
    pub(super) project: Option<PathBuf>,
    pub(super) name: Option<String>,
    pub(super) task: String,
}

impl Switchboard {
    /// The extensions of one session or of all: those not yet merged or discarded first, and then
    /// the newest. Any whose worker has died is marked as interrupted first.
    ///
    /// # Errors
    /// If the store cannot be used.
    pub async fn extensions(&self, session: Option<SessionId>) -> Result<Vec<Extension>> {
        let mut extensions = self.extensions_as_stored(session).await?;
        for Extension { task, evidence, .. } in &mut extensions {
            let output = evidence.check.as_mut().map(|check| &mut check.output);
            for text in [task, &mut evidence.summary].into_iter().chain(output) {
                self.redactor().in_place(text);
            }
        }
        Ok(extensions)
    }

    /// The same for a model, with only the known keys redacted.
    pub(super) async fn extensions_as_stored(
        &self,
        session: Option<SessionId>,
    ) -> Result<Vec<Extension>> {
        self.reap_extensions().await?;
        let condition = if session.is_some() { "session_id = ?" } else { "? IS NULL" };
        Ok(self.store().read(move |db| records::select(db, condition, [session])).await?)
    }

    pub(crate) async fn extension_named(&self, name: &str) -> Result<Extension> {
        self.reap_extensions().await?;
        let wanted = name.trim().to_ascii_lowercase();
        let found = self.store().read(move |db| records::select(db, "name = ?", [wanted])).await;
        found?.pop().ok_or_else(|| report::unknown(name))
    }

    /// Also returns what the user has been told that the extension starts without.
    pub(super) async fn spawn_extension(
        &self,
        order: Order,
    ) -> Result<(Extension, Option<String>)> {
        let config = &self.config().extensions;
        let task = self.fit_to_store(&order.task)?;
        let backend = self.extension_backend(order.speaker.backend.as_deref())?.id;
        self.budget().check().await?;
        self.reap_extensions().await?;
        let survey = match &order.project {
            Some(project) => Survey::of(project, self.command_environment()).await?,
            None => Survey::default(),
        };
        let Survey { origin, has_uncommitted_edits, branches, setup, check } = survey;
        let command = |own: Option<String>, general: &Option<String>| {
            let line = own.or_else(|| general.clone())?;
            Some(line.trim().to_owned()).filter(|line| origin.is_some() && !line.is_empty())
        };
        let like_speaker = order.speaker.backend.as_deref() == Some(backend);
        let terms = Terms {
            model: config.model.clone().or(order.speaker.model.filter(|_| like_speaker)),
            // A call's effort is chosen for a quick answer, which an extension has no need of.
            effort: order
                .speaker
                .effort
                .filter(|_| like_speaker && order.speaker.mode != Some(Mode::Voice)),
            project: order.project,
            setup: command(setup, &config.setup),
            check: command(check, &config.check),
            origin,
        };
        let stem = name::slug(&self.redactor().redact(order.name.as_deref().unwrap_or(&task)));
        let (store, limit, session) = (self.store().clone(), config.limit, order.session);
        let home = self.folder_for_worktrees()?;

        let added = self.store().publish_durably(move |db| {
            if is_full(db, limit)? {
                return Ok(None);
            }
            let name = reserve_name(db, &stem, |name| {
                !branches.contains(&name::branch(name)) && !home.join(name).exists()
            })?;
            let branch = terms.origin.as_ref().map(|_| name::branch(&name));
            let id = db.query_row(
                "INSERT INTO extensions (session_id, name, task, backend, folder, branch, terms)
                 VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id",
                params![session, name, task, backend, Json(home.join(&name)), branch, Json(terms)],
                |row| row.get(0),
            )?;
            let extension = records::get(db, id)?;
            let caveat = extension.caveat(has_uncommitted_edits);
            caveat.iter().try_for_each(|caveat| caveat.post(db, session))?;
            Ok(Some((extension, caveat, sign_of_life(&store, id)?)))
        });
        let (extension, caveat, alive) = added.await?.ok_or_else(|| too_many(limit))?;

        // It is kept as a failed one, since resuming it is how the user comes to be asked.
        if let Err(error) = self.extension_options(&extension).await {
            let problem = format!("{error}. `/extensions resume {}` asks", extension.name);
            self.fail_to_start(extension.id, &problem).await?;
            return Err(AgentError::refused(problem));
        }
        Ok((self.launch(extension.id, alive).await?, caveat.map(|caveat| caveat.text)))
    }

    /// Gives an extension a message, and a new worker if it has none. Returns what to tell the user.
    pub(crate) async fn continue_extension(
        &self,
        name: &str,
        text: Option<&str>,
    ) -> Result<String> {
        let text = text.map(|text| self.fit_to_store(text)).transpose()?;
        let extension = self.extension_named(name).await?;
        self.budget().check().await?;
        self.extension_options(&extension).await?;
        let (store, limit, id) =
            (self.store().clone(), self.config().extensions.limit, extension.id);

        let folders = self.lock_folders().await?;
        let revived = self.store().publish_durably(move |db| {
            let mut extension = records::get(db, id)?;
            let active = extension.state.is_active();
            if extension.state.is_closed() || (active && text.is_none()) {
                return Ok(Err(extension.already()));
            }
            if !active && is_full(db, limit)? {
                return Ok(Err(too_many(limit)));
            }
            if let Some(text) = text {
                if records::unheard(db, id, 0)?.len() >= WAITING_MESSAGES {
                    return Ok(Err(AgentError::Busy));
                }
                let insert = "INSERT INTO extension_messages (extension_id, text) VALUES (?, ?)";
                db.execute(insert, params![id, text])?;
            }
            if active {
                return Ok(Ok(None));
            }
            extension.evidence.start_over();
            let update = "UPDATE extensions SET state = 'starting', evidence = ? WHERE id = ?";
            db.execute(update, params![Json(&extension.evidence), id])?;
            Ok(Ok(Some(sign_of_life(&store, id)?)))
        });
        let revived = revived.await??;
        drop(folders);
        match revived {
            Some(alive) => Ok(format!("Resumed `{}`.", self.launch(id, alive).await?.name)),
            None => Ok(format!("Passed that on to `{}`.", extension.name)),
        }
    }

    /// Asks the worker to stop. Its bulletin follows when it has.
    pub(crate) async fn cancel_extension(&self, name: &str) -> Result<String> {
        let id = self.extension_named(name).await?.id;
        let update =
            format!("UPDATE extensions SET cancel_requested = TRUE WHERE id = ? AND {ACTIVE}");
        let asked = self.store().publish_durably(move |db| {
            db.execute(&update, [id])?;
            records::get(db, id)
        });
        let extension = asked.await?;
        match extension.state.is_active() {
            true => Ok(format!("Cancelling `{}`. What it has done is kept.", extension.name)),
            false => Err(extension.already()),
        }
    }

    /// An extension's backend and how to start it, if the user has consented to that.
    pub(super) async fn extension_options(
        &self,
        extension: &Extension,
    ) -> Result<(BackendInfo, SessionOptions)> {
        let info = *self.registry().get(&extension.backend)?;
        let mut options = self.options(&SessionSettings {
            model: extension.terms.model.clone(),
            effort: extension.terms.effort,
            mode: Some(Mode::Text),
            permission_mode: Some(PermissionMode::AcceptEdits),
            directories: vec![extension.directory()],
            ..SessionSettings::default()
        });
        options.tool_policy.hooks.extend(self.audit_hook(extension.session));
        options.system_prompt = Some(extension.briefing());
        options.patience = super::waiting::PATIENCE;
        options.accepted = self.consent(&info, &options).await?;
        Ok((info, options))
    }

    pub(crate) fn extension_backend(&self, speaker: Option<&str>) -> Result<BackendInfo> {
        let editors = self.registry().iter().filter(|info| info.can(Capability::Edits));
        let editors = Registry::new(editors.copied())?;
        let found = match &self.config().extensions.backend {
            Some(id) => editors.get(id).map_err(|_| {
                format!("`{id}` cannot edit files; set EXTENSION_BACKEND to a coding agent")
            }),
            None => speaker
                .and_then(|id| editors.get(id).ok())
                .or_else(|| editors.detect(&*self.config().backend_config))
                .ok_or_else(|| {
                    "an extension needs a coding agent, and none was found; install one such as \
                     Claude Code or Codex, or set EXTENSION_BACKEND"
                        .to_owned()
                }),
        };
        let info = found.map_err(AgentError::Refused)?;
        self.create_backend(info).map(|_| *info)
    }

    /// Beside the store, since agents are kept out of the store's own folder.
    fn folder_for_worktrees(&self) -> Result<PathBuf> {
        let store = self.store().folder();
        let store = path::absolute(store).map_err(cannot_use(store))?;
        let mut name = store.file_name().unwrap_or_default().to_owned();
        name.push("-worktrees");
        Ok(store.with_file_name(name))
    }

    fn fit_to_store(&self, text: &str) -> Result<String> {
        match text.trim() {
            "" => Err(AgentError::EmptyPrompt),
            text if text.len() > MAX_PROMPT_BYTES => Err(AgentError::PromptTooLong),
            text => Ok(self.redactor().known_only().redact(text)),
        }
    }
}

fn is_full(db: &Transaction, limit: u32) -> rusqlite::Result<bool> {
    let query = format!("SELECT count(*) >= ? FROM extensions WHERE {ACTIVE}");
    db.query_row(&query, [limit], |row| row.get(0))
}

fn too_many(limit: u32) -> AgentError {
    AgentError::refused(format!(
        "the limit of {limit} running extensions is reached; wait for one, cancel one, or raise \
         EXTENSION_LIMIT"
    ))
}

/// `stem`, or `stem` with the first number that makes it new and free.
fn reserve_name(
    db: &Transaction,
    stem: &str,
    is_free: impl Fn(&str) -> bool,
) -> rusqlite::Result<String> {
    let (mut name, mut number) = (stem.to_owned(), 1);
    let insert = "INSERT OR IGNORE INTO extension_names VALUES (?)";
    let is_retired = |name: &str| {
        db.prepare_cached("SELECT 1 FROM extension_names WHERE name = ?")?
            .exists([retired_name(name)])
    };
    while !is_free(&name) || is_retired(&name)? || db.execute(insert, [&name])? == 0 {
        number += 1;
        name = format!("{stem}-{number}");
    }
    Ok(name)
}
