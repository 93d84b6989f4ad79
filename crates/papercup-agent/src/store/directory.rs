//! Finding, listing and making sessions.

use rusqlite::{OptionalExtension, Row, Transaction, params};
use serde::Serialize;

use super::{
    Lock, SessionName, Store, StoreError, lock, off_thread,
    sql::{Json, row_id},
};
use crate::{Preferences, SessionSettings};

row_id! {
    /// Names a session for good, whatever it is renamed to.
    pub struct SessionId
}

const SELECT: &str = "SELECT id, name, settings, preferences,
    replace(datetime(updated_at, 'unixepoch'), ' ', 'T') || 'Z' FROM sessions";

/// A stored session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SessionSummary {
    /// Its id.
    pub id: SessionId,
    /// Its name.
    pub name: SessionName,
    /// Its settings.
    #[serde(flatten)]
    pub settings: SessionSettings,
    /// How it is shown.
    #[serde(flatten)]
    pub preferences: Preferences,
    /// When it was last used, in UTC: `2027-01-31T09:30:00Z`.
    pub updated_at: String,
}

impl SessionSummary {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            name: SessionName(row.get(1)?),
            settings: row.get::<_, Json<_>>(2)?.0,
            preferences: row.get::<_, Json<_>>(3)?.0,
            updated_at: row.get(4)?,
        })
    }
}

impl Store {
    /// Up to `limit` sessions whose name contains `part`, the most recently used first.
    ///
    /// # Errors
    /// If the database cannot be read.
    pub async fn sessions(
        &self,
        part: &str,
        limit: u32,
    ) -> Result<Vec<SessionSummary>, StoreError> {
        let part = part.to_owned();
        let query =
            format!("{SELECT} WHERE instr(lower(name), lower(?)) ORDER BY updated_at DESC LIMIT ?");
        self.read(move |db| {
            db.prepare(&query)?.query_map(params![part, limit], SessionSummary::from_row)?.collect()
        })
        .await
    }

    /// Folds all sessions into `start`, the most recently used first, without holding them all at once.
    ///
    /// # Errors
    /// If the database cannot be read.
    pub async fn fold_sessions<T: Send + 'static>(
        &self,
        start: T,
        add: fn(T, SessionSummary) -> T,
    ) -> Result<T, StoreError> {
        let query = format!("{SELECT} ORDER BY updated_at DESC");
        self.read(move |db| {
            let mut query = db.prepare(&query)?;
            let mut sessions = query.query_map([], SessionSummary::from_row)?;
            sessions.try_fold(start, |sum, session| Ok(add(sum, session?)))
        })
        .await
    }

    /// The session with this name.
    ///
    /// # Errors
    /// [`StoreError::NoSuchSession`], or if the database cannot be read.
    pub async fn session_named(&self, name: &SessionName) -> Result<SessionSummary, StoreError> {
        let wanted = name.clone();
        let found = self.read(move |db| find(db, &wanted)).await?;
        found.ok_or_else(|| StoreError::NoSuchSession(name.clone()))
    }

    /// The session with this id, unless it has been deleted.
    ///
    /// # Errors
    /// If the database cannot be read.
    pub async fn session(&self, id: SessionId) -> Result<Option<SessionSummary>, StoreError> {
        let query = format!("{SELECT} WHERE id = ?");
        self.read(move |db| db.query_row(&query, [id], SessionSummary::from_row).optional()).await
    }

    /// Only for a deleted session. Its id is never used again, so nobody will want the lock.
    pub(super) async fn remove_lock_file(&self, session: SessionId) {
        let path = lock::path(self.folder(), &lock_name(session));
        off_thread(move || std::fs::remove_file(path).ok()).await;
    }

    /// Finds the session or makes it, under a name of its own if none is given. True if it is new.
    pub(crate) async fn find_or_add_session(
        &self,
        name: Option<SessionName>,
    ) -> Result<(SessionSummary, bool), StoreError> {
        self.write(move |db| {
            let name = name.map_or_else(|| unused_name(db), Ok)?;
            if let Some(existing) = find(db, &name)? {
                return Ok((existing, false));
            }
            db.execute("INSERT INTO sessions (name) VALUES (?)", [&name.0])?;
            Ok((find(db, &name)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?, true))
        })
        .await
    }

    /// Keeps other processes out of a session.
    pub(super) async fn lock_session(&self, session: &SessionSummary) -> Result<Lock, StoreError> {
        let (folder, name) = (self.folder().to_owned(), lock_name(session.id));
        let lock = off_thread(move || Lock::if_free(&folder, &name)).await?;
        lock.ok_or_else(|| StoreError::InUse(session.name.clone()))
    }
}

pub(super) fn find(
    db: &Transaction,
    name: &SessionName,
) -> rusqlite::Result<Option<SessionSummary>> {
    db.query_row(&format!("{SELECT} WHERE name = ?"), [&name.0], SessionSummary::from_row)
        .optional()
}

fn lock_name(session: SessionId) -> String {
    format!("session-{session}")
}

fn unused_name(db: &Transaction) -> rusqlite::Result<SessionName> {
    let query = "SELECT coalesce(max(id), 0) FROM sessions";
    let mut number = db.query_row(query, [], |row| row.get::<_, u32>(0))? as usize;
    while find(db, &SessionName::generated(number))?.is_some() {
        number += 1;
    }
    Ok(SessionName::generated(number))
}
