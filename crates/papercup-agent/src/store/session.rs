//! One open session: its settings, and what its backend needs to resume.

use std::sync::{Mutex, MutexGuard, PoisonError};

use papercup_backend::{Backend, History, HistoryItem, NativeId, Resume};
use rusqlite::{OptionalExtension, Transaction, params};

use super::{
    Lock, MessageId, Role, SessionId, SessionName, SessionSummary, Store, StoreError, directory,
    messages, sql::Json, steps,
};
use crate::{Preferences, Redactor, SessionSettings};

/// A stored conversation, which no other process can open until it is closed.
#[derive(Debug)]
pub(crate) struct Session {
    pub(crate) store: Store,
    pub(crate) id: SessionId,
    summary: Mutex<SessionSummary>,
    lock: Mutex<Option<Lock>>,
}

/// The revision and length of a backend's history as it is stored, if that is known.
pub(crate) type StoredHistory = Option<(u64, usize)>;

impl Session {
    pub(crate) async fn open(store: &Store, found: SessionSummary) -> Result<Self, StoreError> {
        let lock = store.lock_session(&found).await?;
        // Its last holder may have changed it since it was found.
        let summary =
            store.session(found.id).await?.ok_or(StoreError::NoSuchSession(found.name))?;
        Ok(Self {
            store: store.clone(),
            id: found.id,
            summary: summary.into(),
            lock: Some(lock).into(),
        })
    }

    pub(crate) fn summary(&self) -> MutexGuard<'_, SessionSummary> {
        self.summary.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets other processes open it.
    pub(crate) fn close(&self) {
        self.lock.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    pub(crate) async fn delete_if_empty(&self) -> Result<(), StoreError> {
        let id = self.id;
        let delete = "DELETE FROM sessions WHERE id = ?1
                      AND NOT EXISTS (SELECT 1 FROM messages WHERE session_id = ?1)
                      AND NOT EXISTS (SELECT 1 FROM extensions WHERE session_id = ?1)";
        if self.store.write(move |db| db.execute(delete, [id])).await? > 0 {
            self.store.remove_lock_file(id).await;
        }
        Ok(())
    }

    pub(crate) async fn rename(&self, name: SessionName) -> Result<(), StoreError> {
        let (id, wanted) = (self.id, name.clone());
        let renamed = self.store.write(move |db| match directory::find(db, &wanted)? {
            Some(other) if other.id != id => Ok(0),
            _ => db.execute("UPDATE sessions SET name = ? WHERE id = ?", params![wanted.0, id]),
        });
        if renamed.await? == 0 {
            return Err(StoreError::NameTaken(name));
        }
        self.summary().name = name;
        Ok(())
    }

    pub(crate) async fn save_settings(&self, settings: SessionSettings) -> Result<(), StoreError> {
        let old = self.summary().settings.clone();
        // Leave was given for one project, under one set of rules.
        if old.backend.is_some()
            && (&old.directories, old.permission_mode)
                != (&settings.directories, settings.permission_mode)
        {
            self.store.revoke_grants(self.id).await?;
        }
        let (id, json) = (self.id, Json(settings.clone()));
        let update =
            "UPDATE sessions SET settings = ?, updated_at = unixepoch('subsec') WHERE id = ?";
        self.store.write(move |db| db.execute(update, params![json, id])).await?;
        self.summary().settings = settings;
        Ok(())
    }

    pub(crate) async fn save_preferences(
        &self,
        preferences: Preferences,
    ) -> Result<(), StoreError> {
        let (id, update) = (self.id, "UPDATE sessions SET preferences = ? WHERE id = ?");
        self.store.publish(move |db| db.execute(update, params![Json(preferences), id])).await?;
        self.summary().preferences = preferences;
        Ok(())
    }

    /// What `backend` left here, if it was the last to answer.
    pub(crate) async fn resume_on(
        &self,
        backend: &'static str,
    ) -> Result<Option<Resume>, StoreError> {
        let id = self.id;
        self.store
            .read(move |db| {
                let query = "SELECT native_id FROM sessions WHERE id = ? AND held_by = ?";
                let native_id: Option<Option<String>> =
                    db.query_row(query, params![id, backend], |row| row.get(0)).optional()?;
                let Some(native_id) = native_id else { return Ok(None) };
                let history = db
                    .prepare("SELECT item FROM history WHERE session_id = ? ORDER BY position")?
                    .query_map([id], |row| row.get(0).map(|Json(item)| item))?
                    .collect::<rusqlite::Result<History>>()?;
                Ok(Resume::new(native_id.map(NativeId::new), history))
            })
            .await
    }

    /// Stores an id ahead of the turn's end, unless another backend still holds the conversation.
    pub(crate) async fn set_native_id(
        &self,
        backend: &'static str,
        native_id: NativeId,
    ) -> Result<(), StoreError> {
        let id = self.id;
        self.store.write(move |db| hold(db, id, backend, Some(&native_id), false).map(drop)).await
    }

    /// Stores the backend's state and, if there was one, the reply and the messages that it settles.
    /// The turn's `steps` are then no longer needed.
    pub(crate) async fn end_turn(
        &self,
        backend: &Backend,
        redactor: &Redactor,
        stored: &mut StoredHistory,
        reply: Option<(String, Vec<MessageId>)>,
        steps: Vec<MessageId>,
    ) -> Result<(), StoreError> {
        let (id, holder, native_id) = (self.id, backend.info().id, backend.native_id());
        let (revision, items) =
            backend.history().map_or((0, &[][..]), |history| (history.revision(), history.items()));
        let unchanged = match stored.take() {
            Some((stored, length)) if stored == revision && length <= items.len() => length,
            _ => 0,
        };
        let new_items: Vec<_> =
            items[unchanged..].iter().map(|item| redactor.history_item(item)).collect();
        let holds = self
            .store
            .write(move |db| {
                let holds = hold(db, id, holder, native_id.as_ref(), reply.is_some())?;
                if holds {
                    replace_history(db, id, unchanged, &new_items)?;
                }
                if let Some((reply, answered)) = reply {
                    messages::add(db, id, Role::Agent, &reply, None, None)?;
                    messages::settle(db, &answered)?;
                }
                steps::forget(db, &steps)?;
                Ok(holds)
            })
            .await?;
        *stored = holds.then_some((revision, items.len()));
        Ok(())
    }
}

/// A backend takes a conversation over from another only by replying, so a failed switch loses nothing.
fn hold(
    db: &Transaction,
    session: SessionId,
    backend: &str,
    native_id: Option<&NativeId>,
    replied: bool,
) -> rusqlite::Result<bool> {
    let mut update = db.prepare_cached(
        "UPDATE sessions SET held_by = ?1, native_id = ?2
         WHERE id = ?3 AND (?4 OR coalesce(held_by, ?1) = ?1)",
    )?;
    Ok(update.execute(params![backend, native_id.map(NativeId::as_str), session, replied])? > 0)
}

fn replace_history(
    db: &Transaction,
    session: SessionId,
    from: usize,
    items: &[HistoryItem],
) -> rusqlite::Result<()> {
    // After a resume or a discard all items are given, and nearly all are stored already.
    let mut query = db.prepare_cached(
        "SELECT item FROM history WHERE session_id = ? AND position >= ? ORDER BY position",
    )?;
    let (mut stored, mut same) = (query.query(params![session, from as i64])?, 0);
    while let Some(item) = items.get(same)
        && let Some(row) = stored.next()?
        && row.get_ref(0)? == item.get().into()
    {
        same += 1;
    }
    drop(stored);
    let (from, items) = ((from + same) as i64, &items[same..]);
    db.prepare_cached("DELETE FROM history WHERE session_id = ? AND position >= ?")?
        .execute(params![session, from])?;
    let mut insert = db.prepare_cached("INSERT INTO history VALUES (?, ?, ?)")?;
    for (position, item) in (from..).zip(items) {
        insert.execute(params![session, position, item.get()])?;
    }
    Ok(())
}
