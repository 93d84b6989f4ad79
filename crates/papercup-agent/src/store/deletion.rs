//! Deleting a session, so that no file of papercup's holds its text.

use std::{collections::HashSet, fs, io, path::Path};

use rusqlite::{Connection, Params, Transaction};

use super::{SessionId, SessionName, Store, StoreError, off_thread, open, sync::empty_log};

/// The memo topic of deleted sessions whose text may still be in free pages or the log.
const UNSCRUBBED: &str = "unscrubbed-sessions";

/// How a message names a file that was saved for it, and the folder that holds such files.
const ATTACHED: &str = "An attached file is at ";
const ATTACHMENTS: &str = ".papercup/attachments";

/// The memos that the Discord bot keeps about the session `?1`.
const DELETE_MEMOS: &str = "DELETE FROM memos
    WHERE (topic IN ('discord-homes', 'discord-unheard') AND key = CAST(?1 AS TEXT))
       OR (topic = 'discord-approvals' AND value ->> 'session' = ?1)";

/// A session that is about to be deleted, for finding its files. All its methods block.
pub(crate) struct Deletion {
    store: Store,
    pub(crate) session: SessionId,
}

impl Deletion {
    /// Whether another session, or an extension of one, can resume this conversation.
    pub(crate) fn is_needed(&self, native_id: &str) -> Result<bool, StoreError> {
        let query = "SELECT native_id FROM sessions WHERE id != ?1 AND native_id = ?2
            UNION SELECT native_id FROM extensions WHERE session_id != ?1 AND native_id = ?2";
        Ok(!self.texts(query, (self.session, native_id))?.is_empty())
    }

    /// The ids of the tool calls in its history, among other short strings.
    pub(crate) fn call_ids(&self) -> Result<HashSet<String>, StoreError> {
        let query = "SELECT atom FROM history, json_tree(item)
                     WHERE session_id = ? AND type = 'text' AND length(atom) < 200";
        self.texts(query, [self.session])
    }

    /// All that its extensions were told.
    pub(crate) fn instructions(&self) -> Result<HashSet<String>, StoreError> {
        let query = "SELECT task FROM extensions WHERE session_id = ?1
            UNION SELECT text FROM extension_messages
            WHERE extension_id IN (SELECT id FROM extensions WHERE session_id = ?1)";
        self.texts(query, [self.session])
    }

    /// Spares a file that the user has also named in another session.
    fn remove_attachments(&self) -> Result<(), StoreError> {
        let attached = |sessions: &str| {
            let query = format!(
                "SELECT text FROM messages WHERE {sessions} AND role = 'user' AND instr(text, ?)"
            );
            self.texts(&query, (self.session, ATTACHED))
        };
        let (own, others) = (attached("session_id = ?")?, attached("session_id != ?")?);
        let spared: HashSet<_> = others.iter().flat_map(|text| attachments(text)).collect();
        for file in own.iter().flat_map(|text| attachments(text)).filter(|it| !spared.contains(it))
        {
            match fs::remove_file(file) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                removed => removed.map_err(open::io_error(file))?,
            }
        }
        Ok(())
    }

    fn texts(&self, query: &str, params: impl Params) -> Result<HashSet<String>, StoreError> {
        let connection = self.store.0.connection();
        let texts = connection
            .prepare_cached(query)
            .and_then(|mut query| query.query_map(params, |row| row.get(0))?.collect());
        texts.map_err(|cause| open::database_error(self.store.folder(), cause))
    }
}

/// Anybody can write the sentence, so only a path such as the bot makes counts. The name of a saved
/// file begins with its message's id.
fn attachments(message: &str) -> impl Iterator<Item = &Path> {
    let paths = message.lines().filter_map(|line| Some(Path::new(line.split_once(ATTACHED)?.1)));
    paths.filter(|path| {
        let first = path.file_name().and_then(|name| name.as_encoded_bytes().first());
        path.is_absolute()
            && path.parent().is_some_and(|folder| folder.ends_with(ATTACHMENTS))
            && first.is_some_and(u8::is_ascii_digit)
    })
}

impl Store {
    /// Deletes a session and its attachments, and rewrites the database without a trace of it.
    /// [`Switchboard::delete_session`](crate::Switchboard::delete_session) also deletes what its
    /// agents and the audit log hold.
    ///
    /// # Errors
    /// If there is no such session, it is open, it has an extension that is neither merged nor
    /// discarded, or a file cannot be written.
    pub async fn delete_session(&self, name: &SessionName) -> Result<(), StoreError> {
        self.delete_session_with(name, |_| Ok(())).await
    }

    /// `erase_elsewhere` may block. Files go before the rows, so that a failure can be tried again.
    pub(crate) async fn delete_session_with<E: From<StoreError> + Send + 'static>(
        &self,
        name: &SessionName,
        erase_elsewhere: impl FnOnce(&Deletion) -> Result<(), E> + Send + 'static,
    ) -> Result<(), E> {
        let session = self.session_named(name).await?;
        // Only an open session can spawn extensions, so none comes after the look below.
        let _lock = self.lock_session(&session).await?;
        let unmerged = "SELECT group_concat(name, ', ') FROM extensions
                        WHERE session_id = ? AND state NOT IN ('merged', 'discarded')";
        let unmerged = self.read(move |db| db.query_row(unmerged, [session.id], |row| row.get(0)));
        if let Some(names) = unmerged.await? {
            return Err(StoreError::HasExtensions(session.name, names).into());
        }
        let deletion = Deletion { store: self.clone(), session: session.id };
        off_thread(move || {
            deletion.remove_attachments()?;
            erase_elsewhere(&deletion)
        })
        .await?;
        self.write(move |db| delete_rows(db, session.id)).await?;
        self.remove_lock_file(session.id).await;
        let store = self.clone();
        Ok(off_thread(move || store.scrub()).await?)
    }

    /// If a session has been deleted since the last time, rewrites the database from its rows and
    /// empties the log. Old versions of rows linger in both. This blocks.
    pub(super) fn scrub(&self) -> Result<(), StoreError> {
        scrub(&self.0.connection()).map_err(|cause| {
            StoreError::NotScrubbed(Box::new(open::database_error(self.folder(), cause)))
        })
    }
}

fn delete_rows(db: &Transaction, session: SessionId) -> rusqlite::Result<()> {
    db.execute("DELETE FROM sessions WHERE id = ?", [session])?;
    db.execute(DELETE_MEMOS, [session])?;
    let unused = "DELETE FROM extension_names
        WHERE name NOT LIKE '#%' AND name NOT IN (SELECT name FROM extensions) RETURNING name";
    let unused: Vec<String> =
        db.prepare(unused)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    for name in unused {
        db.execute("INSERT OR IGNORE INTO extension_names VALUES (?)", [retired_name(&name)])?;
    }
    db.execute("INSERT INTO memos VALUES (?, ?, 'null')", (UNSCRUBBED, session.to_string()))
        .map(drop)
}

/// What keeps the name of a deleted extension reserved. The name itself has words of its task.
pub(crate) fn retired_name(name: &str) -> String {
    format!("#{:08x}", crc32fast::hash(name.as_bytes()))
}

fn scrub(connection: &Connection) -> rusqlite::Result<()> {
    let deleted: Vec<String> = connection
        .prepare("SELECT key FROM memos WHERE topic = ?")?
        .query_map([UNSCRUBBED], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    if !deleted.is_empty() {
        connection.execute_batch("VACUUM")?;
        empty_log(connection)?;
    }
    for session in deleted {
        connection
            .execute("DELETE FROM memos WHERE topic = ? AND key = ?", (UNSCRUBBED, session))?;
    }
    Ok(())
}
