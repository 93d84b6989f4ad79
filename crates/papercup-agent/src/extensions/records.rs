//! Extensions in the store.

use papercup_backend::{HistoryItem, NativeId, Resume};
use rusqlite::{Params, Row, Transaction, params};

use super::{Evidence, Extension, ExtensionId, ExtensionState, Stage};
use crate::{
    Asker, Store, StoreError, approvals,
    store::sql::{Json, Word},
};

pub(super) const ACTIVE: &str = "state IN ('starting', 'running')";

/// A message for the agent, and its place in the order.
pub(super) type Instruction = (i64, String);

/// The extensions that meet `condition`: those not yet closed first, and then the newest.
pub(super) fn select(
    db: &Transaction,
    condition: &str,
    params: impl Params,
) -> rusqlite::Result<Vec<Extension>> {
    let query = format!(
        "SELECT id, name, session_id, (SELECT name FROM sessions WHERE id = session_id), state,
             task, backend, folder, branch, evidence, terms, stage, git_dir, cancel_requested
         FROM extensions WHERE {condition} ORDER BY state IN ('merged', 'discarded'), id DESC"
    );
    db.prepare_cached(&query)?.query_map(params, from_row)?.collect()
}

pub(super) fn get(db: &Transaction, id: ExtensionId) -> rusqlite::Result<Extension> {
    select(db, "id = ?", [id])?.pop().ok_or(rusqlite::Error::QueryReturnedNoRows)
}

fn from_row(row: &Row) -> rusqlite::Result<Extension> {
    Ok(Extension {
        id: row.get(0)?,
        name: row.get(1)?,
        session: row.get(2)?,
        session_name: row.get(3)?,
        state: row.get::<_, Word<_>>(4)?.0,
        task: row.get(5)?,
        backend: row.get(6)?,
        folder: row.get::<_, Json<_>>(7)?.0,
        branch: row.get(8)?,
        evidence: row.get::<_, Json<_>>(9)?.0,
        terms: row.get::<_, Json<_>>(10)?.0,
        stage: row.get::<_, Word<_>>(11)?.0,
        git_dir: row.get(12)?,
        cancel_requested: row.get(13)?,
    })
}

/// Ends a run: stores its state and evidence, closes its questions and tells its session.
pub(super) fn settle(
    db: &Transaction,
    extension: &mut Extension,
    state: ExtensionState,
) -> rusqlite::Result<()> {
    (extension.state, extension.evidence.activity) = (state, None);
    db.execute(
        "UPDATE extensions SET state = ?, evidence = ?, cancel_requested = FALSE WHERE id = ?",
        params![Word(state), Json(&extension.evidence), extension.id],
    )?;
    approvals::withdraw(db, extension.session, &Asker::Extension(extension.name.clone()))?;
    extension.bulletin().post(db, extension.session)
}

/// The messages after `after` that no finished turn has taken in.
pub(super) fn unheard(
    db: &Transaction,
    id: ExtensionId,
    after: i64,
) -> rusqlite::Result<Vec<Instruction>> {
    db.prepare_cached(
        "SELECT id, text FROM extension_messages
         WHERE extension_id = ? AND id > ? AND NOT heard ORDER BY id",
    )?
    .query_map(params![id, after], |row| row.try_into())?
    .collect()
}

impl Store {
    pub(super) async fn extension(&self, id: ExtensionId) -> Result<Extension, StoreError> {
        self.read(move |db| get(db, id)).await
    }

    pub(super) async fn unheard(
        &self,
        id: ExtensionId,
        after: i64,
    ) -> Result<Vec<Instruction>, StoreError> {
        self.read(move |db| unheard(db, id, after)).await
    }

    /// Durable, since a folder whose stage fell back to `making` would be removed with all its work.
    pub(super) async fn set_stage(
        &self,
        id: ExtensionId,
        stage: Stage,
        git_dir: Option<String>,
    ) -> Result<(), StoreError> {
        let update = "UPDATE extensions SET stage = ?, git_dir = ? WHERE id = ?";
        self.write(move |db| db.execute(update, params![Word(stage), git_dir, id])).await?;
        self.sync().await
    }

    pub(super) async fn set_evidence(
        &self,
        id: ExtensionId,
        evidence: Evidence,
    ) -> Result<(), StoreError> {
        let update = "UPDATE extensions SET evidence = ? WHERE id = ?";
        self.write(move |db| db.execute(update, params![Json(evidence), id]).map(drop)).await
    }

    pub(super) async fn conversation(&self, id: ExtensionId) -> Result<Option<Resume>, StoreError> {
        let query = "SELECT native_id, history FROM extensions WHERE id = ?";
        let (native_id, Json(history)): (Option<String>, Json<Vec<HistoryItem>>) =
            self.read(move |db| db.query_row(query, [id], |row| row.try_into())).await?;
        Ok(Resume::new(native_id.map(NativeId::new), history.into_iter().collect()))
    }

    /// Stores an id ahead of the turn's end, so that a crash cannot lose it.
    pub(super) async fn set_conversation_id(
        &self,
        id: ExtensionId,
        native_id: NativeId,
    ) -> Result<(), StoreError> {
        let update = "UPDATE extensions SET native_id = ? WHERE id = ?";
        self.write(move |db| db.execute(update, params![native_id.as_str(), id]).map(drop)).await
    }

    /// Stores the conversation after a turn that took in the messages up to `heard`.
    pub(super) async fn set_conversation(
        &self,
        id: ExtensionId,
        conversation: Resume,
        heard: i64,
    ) -> Result<(), StoreError> {
        self.write(move |db| {
            let native_id = conversation.native_id.as_ref().map(NativeId::as_str);
            db.execute(
                "UPDATE extensions SET native_id = ?, history = ? WHERE id = ?",
                params![native_id, Json(conversation.history.items()), id],
            )?;
            db.execute(
                "UPDATE extension_messages SET heard = TRUE WHERE extension_id = ? AND id <= ?",
                params![id, heard],
            )
            .map(drop)
        })
        .await
    }
}
