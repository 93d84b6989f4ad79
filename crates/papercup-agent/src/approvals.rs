//! The one way in which anything asks the user for leave.
//!
//! A request is a row, so whoever asks and whoever answers need not share a process, and either can
//! be restarted in between.

use std::{fmt, time::Duration};

use papercup_backend::{Action, ApprovalRequest, Decision};
use rusqlite::{OptionalExtension, Row, Transaction, params};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::{
    FollowUp, SessionId, Store, StoreError,
    store::sql::{Json, Word, row_id},
};

row_id! {
    /// Names one request for approval.
    pub struct ApprovalId
}

const SELECT: &str = "SELECT id, session_id, asker, action, reason FROM approvals";
pub(crate) const IN_TIME: &str = "coalesce(expires_at > unixepoch('subsec'), TRUE)";

/// Who wants leave.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Asker {
    /// The agent that the user talks to.
    Speaker,
    /// The extension of this name.
    Extension(String),
}

impl fmt::Display for Asker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Speaker => f.write_str("The agent"),
            Self::Extension(name) => write!(f, "The extension {name}"),
        }
    }
}

/// How a request ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// The user allowed it once.
    Allowed,
    /// The user allowed it for the rest of the session.
    #[strum(serialize = "allowed for this session")]
    AllowedForSession,
    /// The user denied it.
    Denied,
    /// Nobody answered in time, which denies it.
    #[strum(serialize = "timed out")]
    TimedOut,
    /// The asker stopped waiting.
    Withdrawn,
}

impl Verdict {
    fn decision(self) -> Decision {
        match self {
            Self::Allowed => Decision::Allow,
            Self::AllowedForSession => Decision::AllowForSession,
            _ => Decision::Deny,
        }
    }
}

impl From<Decision> for Verdict {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Allow => Self::Allowed,
            Decision::AllowForSession => Self::AllowedForSession,
            Decision::Deny => Self::Denied,
        }
    }
}

/// A request that waits for the user. It shows as a question of one sentence.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingApproval {
    /// What [`Store::answer`] takes.
    pub id: ApprovalId,
    /// The session that it belongs to.
    pub session: SessionId,
    /// Who asks.
    pub asker: Asker,
    /// What for.
    pub action: Action,
    /// Why, if they said.
    pub reason: Option<String>,
}

impl PendingApproval {
    /// The commands that allow it, allow it for the session and deny it.
    pub fn follow_ups(&self) -> [FollowUp; 3] {
        [("Allow", "allow"), ("Allow for this session", "session"), ("Deny", "deny")]
            .map(|(label, answer)| FollowUp::new(label, format!("/approve {} {answer}", self.id)))
    }

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let (id, session, Json(asker), Json(action), reason) = row.try_into()?;
        Ok(Self { id, session, asker, action, reason })
    }
}

impl fmt::Display for PendingApproval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} wants to {}", self.asker, self.action)
    }
}

impl Store {
    /// The requests that wait for an answer, oldest first: of one session, or of all.
    ///
    /// # Errors
    /// If the database cannot be read.
    pub async fn pending_approvals(
        &self,
        session: Option<SessionId>,
    ) -> Result<Vec<PendingApproval>, StoreError> {
        let of_session = if session.is_some() { "session_id = ?" } else { "? IS NULL" };
        let query =
            format!("{SELECT} WHERE {of_session} AND verdict IS NULL AND {IN_TIME} ORDER BY id");
        self.read(move |db| {
            db.prepare_cached(&query)?.query_map([session], PendingApproval::from_row)?.collect()
        })
        .await
    }

    /// Answers a request. `None` if it is no longer open: each is answered once.
    ///
    /// # Errors
    /// If the database cannot be written.
    pub async fn answer(
        &self,
        id: ApprovalId,
        decision: Decision,
    ) -> Result<Option<PendingApproval>, StoreError> {
        let update = format!(
            "UPDATE approvals SET verdict = ? WHERE id = ? AND verdict IS NULL AND {IN_TIME}
             RETURNING id, session_id, asker, action, reason"
        );
        let verdict = Word(Verdict::from(decision));
        self.publish(move |db| {
            db.query_row(&update, params![verdict, id], PendingApproval::from_row).optional()
        })
        .await
    }

    /// How a request ended, or `None` while it is open.
    ///
    /// # Errors
    /// If the database cannot be read.
    pub async fn verdict(&self, id: ApprovalId) -> Result<Option<Verdict>, StoreError> {
        let query = format!("SELECT verdict, {IN_TIME} FROM approvals WHERE id = ?");
        let found =
            self.read(move |db| db.query_row(&query, [id], |row| row.try_into()).optional());
        Ok(match found.await? {
            Some((Some(Word(verdict)), _)) => Some(verdict),
            Some((None, true)) => None,
            Some((None, false)) => Some(Verdict::TimedOut),
            None => Some(Verdict::Withdrawn),
        })
    }

    /// Asks the user, unless they have already allowed exactly this, and waits for the answer.
    ///
    /// If this future is dropped the request stays open, and asking the same again takes it up.
    pub(crate) async fn ask(
        &self,
        session: SessionId,
        asker: Asker,
        request: ApprovalRequest,
        timeout: Option<Duration>,
        withdrawn: impl Future<Output = ()>,
    ) -> Result<Decision, StoreError> {
        let mut changes = self.changes();
        let id = self.publish(move |db| open(db, session, &asker, &request, timeout)).await?;
        let answered = async {
            while self.verdict(id).await?.is_none() {
                changes.next().await;
            }
            Ok(())
        };
        let unanswered = tokio::select! {
            biased;
            () = withdrawn => Verdict::Withdrawn,
            () = tokio::time::sleep(timeout.unwrap_or(Duration::MAX)) => Verdict::TimedOut,
            answered = answered => answered.map(|()| Verdict::TimedOut)?,
        };
        let close = "UPDATE approvals SET verdict = coalesce(verdict, ?), delivered = TRUE
                     WHERE id = ? RETURNING verdict";
        let closed = self.publish(move |db| {
            db.query_row(close, params![Word(unanswered), id], |row| row.get(0)).optional()
        });
        Ok(closed.await?.map_or(Decision::Deny, |Word(verdict)| Verdict::decision(verdict)))
    }

    /// Ends what the speaker was allowed for the session.
    pub(crate) async fn revoke_grants(&self, session: SessionId) -> Result<(), StoreError> {
        let delete = "DELETE FROM approvals WHERE session_id = ? AND asker = ? AND verdict = ?";
        let granted = Word(Verdict::AllowedForSession);
        self.write(move |db| {
            db.execute(delete, params![session, Json(Asker::Speaker), granted]).map(drop)
        })
        .await
    }

    /// Closes the requests of an asker that will not come back for their answers.
    pub(crate) async fn withdraw_all(
        &self,
        session: SessionId,
        asker: Asker,
    ) -> Result<(), StoreError> {
        self.publish(move |db| withdraw(db, session, &asker)).await
    }
}

/// To be called in a [`Store::publish`].
pub(crate) fn withdraw(
    db: &Transaction,
    session: SessionId,
    asker: &Asker,
) -> rusqlite::Result<()> {
    let update = "UPDATE approvals SET verdict = coalesce(verdict, ?), delivered = TRUE
                  WHERE session_id = ? AND asker = ? AND NOT delivered";
    db.execute(update, params![Word(Verdict::Withdrawn), session, Json(asker)]).map(drop)
}

/// The row that stands for this request: an earlier one that still counts, or a new one.
fn open(
    db: &Transaction,
    session: SessionId,
    asker: &Asker,
    request: &ApprovalRequest,
    timeout: Option<Duration>,
) -> rusqlite::Result<ApprovalId> {
    let (asker, action) = (Json(asker), Json(&request.action));
    let earlier = format!(
        "SELECT id FROM approvals WHERE session_id = ? AND asker = ? AND action = ?
         AND (verdict = ? OR (NOT delivered AND {IN_TIME})) ORDER BY id DESC"
    );
    let standing = params![session, asker, action, Word(Verdict::AllowedForSession)];
    if let Some(id) = db.query_row(&earlier, standing, |row| row.get(0)).optional()? {
        return Ok(id);
    }
    db.query_row(
        "INSERT INTO approvals (session_id, asker, action, reason, expires_at)
         VALUES (?, ?, ?, ?, unixepoch('subsec') + ?) RETURNING id",
        params![session, asker, action, request.reason, timeout.map(|limit| limit.as_secs_f64())],
        |row| row.get(0),
    )
}
