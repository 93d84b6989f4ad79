//! A session's transcript, and how far each message has got.

use rusqlite::{Connection, OptionalExtension, Transaction, params};
use serde::Serialize;
use strum::{Display, EnumString};

use super::{
    SessionId, Store, StoreError,
    sql::{Word, row_id},
};

row_id! {
    pub(crate) struct MessageId
}

/// Who said something.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// The user.
    User,
    /// The agent.
    Agent,
    /// A voice model that talks for the agent.
    Voice,
    /// papercup itself, such as with an extension's result.
    System,
}

/// One entry of a transcript.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Message {
    /// Who said it.
    pub role: Role,
    /// What they said.
    pub text: String,
}

/// What a message still waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Pending {
    /// Its turn.
    Waiting,
    /// A reply. Its turn began, and the backend may or may not have kept it.
    Taken,
    /// Being shown to the model with the next prompt. It starts no turn.
    Aside,
}

/// What the model has to be shown beside a prompt.
#[derive(Debug, Default)]
pub(crate) struct Backlog {
    pub(crate) unanswered: Vec<String>,
    pub(crate) asides: Vec<Message>,
    /// The messages that a reply settles, the prompt among them.
    pub(crate) ids: Vec<MessageId>,
}

impl Store {
    /// The latest `limit` messages of a session, oldest first, redacted for showing.
    ///
    /// # Errors
    /// If the database cannot be read.
    pub async fn transcript(
        &self,
        session: SessionId,
        limit: u32,
    ) -> Result<Vec<Message>, StoreError> {
        let mut messages = self.messages(session, "TRUE", limit, usize::MAX).await?;
        // What merely looks like a key is stored for the model, and not for showing.
        let redactor = crate::Redactor::default();
        messages.iter_mut().for_each(|message| redactor.in_place(&mut message.text));
        Ok(messages)
    }

    /// The [keys](crate::Submission::key) of the messages that have no answer yet, with their
    /// sessions, oldest first.
    ///
    /// # Errors
    /// If the database cannot be read.
    pub async fn unanswered_keys(&self) -> Result<Vec<(SessionId, String)>, StoreError> {
        self.read(|db| {
            db.prepare_cached(
                "SELECT session_id, key FROM messages INDEXED BY pending_messages
                 WHERE pending IS NOT NULL AND key IS NOT NULL ORDER BY id",
            )?
            .query_map([], |row| row.try_into())?
            .collect()
        })
        .await
    }

    /// Whether a message with this [key](crate::Submission::key) is stored.
    ///
    /// # Errors
    /// If the database cannot be read.
    pub async fn has_key(&self, key: String) -> Result<bool, StoreError> {
        self.read(|db| db.prepare_cached("SELECT 1 FROM messages WHERE key = ?")?.exists([key]))
            .await
    }

    /// The [transcript](Self::transcript) as stored, less those that the next prompt will bring
    /// anyway, and only until they fill `bytes`.
    pub(crate) async fn settled(
        &self,
        session: SessionId,
        limit: u32,
        bytes: usize,
    ) -> Result<Vec<Message>, StoreError> {
        self.messages(session, "pending IS NULL", limit, bytes).await
    }

    /// Stores a user's message. `None` if its key has been seen before.
    pub(crate) async fn add_prompt(
        &self,
        session: SessionId,
        text: String,
        key: Option<String>,
    ) -> Result<Option<MessageId>, StoreError> {
        self.write(move |db| add(db, session, Role::User, &text, Some(Pending::Waiting), key)).await
    }

    /// Replaces an unanswered message with a note. Deleting its row would free its id for another.
    pub(crate) async fn withdraw_prompt(
        &self,
        key: String,
    ) -> Result<Option<(SessionId, MessageId)>, StoreError> {
        let update = "UPDATE messages SET role = 'system', text = 'The user withdrew a message.',
                      pending = NULL, key = NULL
                      WHERE key = ? AND pending IS NOT NULL RETURNING session_id, id";
        self.write(move |db| db.query_row(update, [key], |row| row.try_into()).optional()).await
    }

    /// Replaces the text of an unanswered message.
    pub(crate) async fn revise_prompt(
        &self,
        key: String,
        text: String,
    ) -> Result<Option<(SessionId, MessageId)>, StoreError> {
        let update = "UPDATE messages SET text = ? WHERE key = ? AND pending IS NOT NULL
                      RETURNING session_id, id";
        self.write(move |db| db.query_row(update, [text, key], |row| row.try_into()).optional())
            .await
    }

    pub(crate) async fn add_aside(
        &self,
        session: SessionId,
        role: Role,
        text: String,
    ) -> Result<(), StoreError> {
        self.write(move |db| add_aside(db, session, role, &text)).await
    }

    /// The messages that were stored and whose turn never began, with their keys.
    pub(crate) async fn waiting(
        &self,
        session: SessionId,
    ) -> Result<Vec<(MessageId, String, Option<String>)>, StoreError> {
        self.read(move |db| {
            db.prepare(
                "SELECT id, text, key FROM messages
                 WHERE session_id = ? AND pending IS NOT NULL AND pending = 'waiting' ORDER BY id",
            )?
            .query_map([session], |row| row.try_into())?
            .collect()
        })
        .await
    }

    /// Marks the turn of `message` as begun, and returns what earlier turns left over.
    pub(crate) async fn take(
        &self,
        session: SessionId,
        message: MessageId,
    ) -> Result<Backlog, StoreError> {
        self.write(move |db| {
            db.prepare_cached(
                "UPDATE messages SET pending = 'taken'
                 WHERE session_id = ? AND pending IS NOT NULL AND pending = 'waiting' AND id <= ?",
            )?
            .execute(params![session, message])?;
            backlog(db, session, Some(message))
        })
        .await
    }

    /// Lets a message wait again whose turn did not begin after all.
    pub(crate) async fn put_back(&self, message: MessageId) -> Result<(), StoreError> {
        let update = "UPDATE messages SET pending = 'waiting' WHERE id = ? AND pending = 'taken'";
        self.write(move |db| db.execute(update, [message]).map(drop)).await
    }

    /// What [`take`](Self::take) would return for a message that came now, less that message.
    pub(crate) async fn backlog(&self, session: SessionId) -> Result<Backlog, StoreError> {
        self.read(move |db| backlog(db, session, None)).await
    }

    /// Keeps every message whose turn has begun from being shown to the model again.
    pub(crate) async fn give_up_taken(&self, session: SessionId) -> Result<(), StoreError> {
        let update = "UPDATE messages SET pending = NULL WHERE session_id = ? AND pending IS NOT NULL AND pending = 'taken'";
        self.write(move |db| db.execute(update, [session]).map(drop)).await
    }

    /// Marks messages that the user has cancelled, so that no later turn takes them up.
    pub(crate) async fn settle(&self, messages: Vec<MessageId>) -> Result<(), StoreError> {
        self.write(move |db| settle(db, &messages)).await
    }

    async fn messages(
        &self,
        session: SessionId,
        filter: &'static str,
        limit: u32,
        mut bytes: usize,
    ) -> Result<Vec<Message>, StoreError> {
        let query = format!(
            "SELECT role, text FROM messages WHERE session_id = ? AND {filter} ORDER BY id DESC LIMIT ?"
        );
        self.read(move |db| {
            let (mut query, mut messages) = (db.prepare(&query)?, Vec::new());
            let mut rows = query.query(params![session, limit])?;
            while bytes > 0
                && let Some(row) = rows.next()?
            {
                let (Word(role), text): (_, String) = row.try_into()?;
                bytes = bytes.saturating_sub(text.len());
                messages.push(Message { role, text });
            }
            messages.reverse();
            Ok(messages)
        })
        .await
    }
}

/// Leaves out the messages that wait behind `prompt`.
fn backlog(
    db: &Connection,
    session: SessionId,
    prompt: Option<MessageId>,
) -> rusqlite::Result<Backlog> {
    let mut query = db.prepare_cached(
        "SELECT id, role, text, pending FROM messages
         WHERE session_id = ? AND pending IS NOT NULL ORDER BY id",
    )?;
    let mut backlog = Backlog::default();
    for row in query.query_map([session], |row| row.try_into())? {
        let (id, Word(role), text, Word(pending)) = row?;
        match pending {
            Pending::Waiting if prompt.is_some() => continue,
            Pending::Aside => backlog.asides.push(Message { role, text }),
            _ if Some(id) != prompt => backlog.unanswered.push(text),
            _ => {}
        }
        backlog.ids.push(id);
    }
    Ok(backlog)
}

pub(crate) fn add_aside(
    db: &Transaction,
    session: SessionId,
    role: Role,
    text: &str,
) -> rusqlite::Result<()> {
    add(db, session, role, text, Some(Pending::Aside), None).map(drop)
}

pub(super) fn add(
    db: &Transaction,
    session: SessionId,
    role: Role,
    text: &str,
    pending: Option<Pending>,
    key: Option<String>,
) -> rusqlite::Result<Option<MessageId>> {
    db.prepare_cached("UPDATE sessions SET updated_at = unixepoch('subsec') WHERE id = ?")?
        .execute([session])?;
    db.prepare_cached(
        "INSERT INTO messages (session_id, role, text, pending, key) VALUES (?, ?, ?, ?, ?)
         ON CONFLICT DO NOTHING RETURNING id",
    )?
    .query_row(params![session, Word(role), text, pending.map(Word), key], |row| row.get(0))
    .optional()
}

pub(super) fn settle(db: &Transaction, messages: &[MessageId]) -> rusqlite::Result<()> {
    let mut update = db.prepare_cached("UPDATE messages SET pending = NULL WHERE id = ?")?;
    messages.iter().try_for_each(|message| update.execute([message]).map(drop))
}
