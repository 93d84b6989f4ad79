//! What a session has to tell its user outside a reply.

use std::collections::{BTreeSet, VecDeque};

use rusqlite::{Transaction, params};
use serde::{Deserialize, Serialize};

use crate::{
    ApprovalId, FollowUp, PendingApproval, Redactor, Role, SessionId, Store, StoreError, Verdict,
    approvals::IN_TIME,
    store::{self, Changes, sql::Json},
};

const WANTS_BULLETINS: &str = "coalesce(preferences ->> 'notify', TRUE)";

/// Word of something that happened in the background. It is kept until the user has been told.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bulletin {
    /// A sentence to say in a call.
    pub headline: String,
    /// All of it, as Markdown. The agent is told this too.
    pub text: String,
    /// What the user might do next.
    pub follow_ups: Vec<FollowUp>,
}

impl Bulletin {
    /// To be called in a [`Store::publish`], together with the change that it reports.
    pub(crate) fn post(&self, db: &Transaction, session: SessionId) -> rusqlite::Result<()> {
        // Only the agent gets what merely looks like a key.
        let shown = Self { text: Redactor::default().redact(&self.text), ..self.clone() };
        db.execute(
            "INSERT INTO bulletins (session_id, bulletin) VALUES (?, ?)",
            params![session, Json(shown)],
        )?;
        store::add_aside(db, session, Role::System, &self.text)
    }
}

/// One item from a [`NewsFeed`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum News {
    /// Somebody waits for leave.
    Approval(PendingApproval),
    /// A request that this feed reported is over, whoever answered it.
    ApprovalClosed(ApprovalId, Verdict),
    /// Something happened.
    Bulletin(Bulletin),
}

/// A session's news, starting with all that is still outstanding.
#[derive(Debug)]
pub struct NewsFeed {
    store: Store,
    session: SessionId,
    changes: Changes,
    with_bulletins: bool,
    must_look: bool,
    open_approvals: BTreeSet<ApprovalId>,
    last_bulletin: i64,
    /// Handed out, and not yet marked as told.
    told: Option<i64>,
    ready: VecDeque<(News, Option<i64>)>,
}

/// Tells a front end with many sessions which of them need a [`NewsFeed`].
#[derive(Debug)]
pub struct NewsWatch {
    store: Store,
    changes: Changes,
    must_look: bool,
}

impl NewsWatch {
    /// The sessions that have an open request or an untold bulletin: at once on the first call, and
    /// then whenever that may have changed. Cancel safe.
    ///
    /// # Errors
    /// If the database cannot be read. The next call tries again at once.
    pub async fn next(&mut self) -> Result<Vec<SessionId>, StoreError> {
        if !self.must_look {
            self.changes.next().await;
            self.must_look = true;
        }
        let query = format!(
            "SELECT session_id FROM approvals INDEXED BY approvals_by_session
             WHERE verdict IS NULL AND {IN_TIME}
             UNION SELECT id FROM sessions WHERE {WANTS_BULLETINS}
             AND id IN (SELECT session_id FROM bulletins WHERE told_user = FALSE)"
        );
        let sessions = self
            .store
            .read(move |db| db.prepare_cached(&query)?.query_map([], |row| row.get(0))?.collect());
        let sessions = sessions.await?;
        self.must_look = false;
        Ok(sessions)
    }
}

impl Store {
    /// Watches all sessions at the cost of one.
    pub fn watch_news(&self) -> NewsWatch {
        NewsWatch { store: self.clone(), changes: self.changes(), must_look: true }
    }

    /// Follows a session, whether or not it is open. Give each front end one feed: all feeds report
    /// every approval, but a bulletin is marked as told by the first to pass it on.
    pub fn news(&self, session: SessionId) -> NewsFeed {
        NewsFeed {
            store: self.clone(),
            session,
            changes: self.changes(),
            with_bulletins: true,
            must_look: true,
            open_approvals: BTreeSet::new(),
            last_bulletin: 0,
            told: None,
            ready: VecDeque::new(),
        }
    }

    /// Tells a session's user and agent something.
    ///
    /// # Errors
    /// If the database cannot be written, or the session has been deleted.
    pub async fn post(&self, session: SessionId, bulletin: Bulletin) -> Result<(), StoreError> {
        self.publish(move |db| bulletin.post(db, session)).await
    }
}

impl NewsFeed {
    /// Leaves bulletins for another front end.
    #[must_use]
    pub fn approvals_only(mut self) -> Self {
        self.with_bulletins = false;
        self
    }

    /// Waits for the next item. Cancel safe.
    ///
    /// A bulletin counts as told only when this is called again, so one that a crash kept from the
    /// user comes back.
    ///
    /// # Errors
    /// If the database cannot be used. The next call tries again after the next change.
    pub async fn next(&mut self) -> Result<News, StoreError> {
        loop {
            if let Some(news) = self.outstanding().await? {
                return Ok(news);
            }
            self.changes.next().await;
            self.must_look = true;
        }
    }

    /// The next item if there is one now, without waiting for more. Cancel safe.
    ///
    /// # Errors
    /// If the database cannot be used.
    pub async fn outstanding(&mut self) -> Result<Option<News>, StoreError> {
        if let Some(id) = self.told {
            let update = "UPDATE bulletins SET told_user = TRUE WHERE id = ?";
            let marked = self.store.write(move |db| db.execute(update, [id])).await;
            self.told = None;
            marked?;
        }
        if self.ready.is_empty() && self.must_look {
            let looked = self.look().await;
            self.must_look = false;
            looked?;
        }
        Ok(self.ready.pop_front().map(|(news, bulletin)| {
            self.told = bulletin;
            news
        }))
    }

    /// Changes nothing until all has been read, so that it can be cancelled.
    async fn look(&mut self) -> Result<(), StoreError> {
        let pending = self.store.pending_approvals(Some(self.session)).await?;
        let open: BTreeSet<_> = pending.iter().map(|approval| approval.id).collect();
        let mut closed = Vec::new();
        for &id in self.open_approvals.difference(&open) {
            closed.push(News::ApprovalClosed(
                id,
                self.store.verdict(id).await?.unwrap_or(Verdict::Withdrawn),
            ));
        }
        let bulletins = if self.with_bulletins { self.untold().await? } else { Vec::new() };

        self.ready.extend(closed.into_iter().map(|news| (news, None)));
        for (id, Json(bulletin)) in bulletins {
            self.last_bulletin = id;
            self.ready.push_back((News::Bulletin(bulletin), Some(id)));
        }
        let fresh =
            pending.into_iter().filter(|approval| !self.open_approvals.contains(&approval.id));
        self.ready.extend(fresh.map(|approval| (News::Approval(approval), None)));
        self.open_approvals = open;
        Ok(())
    }

    async fn untold(&self) -> Result<Vec<(i64, Json<Bulletin>)>, StoreError> {
        let (session, after) = (self.session, self.last_bulletin);
        self.store
            .read(move |db| {
                db.prepare_cached(&format!(
                    "SELECT id, bulletin FROM bulletins WHERE session_id = ?1 AND told_user = FALSE AND id > ?2
                     AND (SELECT {WANTS_BULLETINS} FROM sessions WHERE id = ?1)
                     ORDER BY id",
                ))?
                .query_map(params![session, after], |row| row.try_into())?
                .collect()
            })
            .await
    }
}
