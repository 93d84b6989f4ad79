//! The task that posts one session's news.

use std::{mem::take, sync::Arc};

use papercup_agent::{ApprovalId, Bulletin, News, PendingApproval, SessionId, Verdict};
use papercup_backend::Mode;
use tokio::sync::watch;

use super::{AFTER_A_FAILURE, ASKED, Asked, HOMES, Home, UNHEARD, question::question};
use crate::{
    ChannelId,
    error::{BotError, Result},
    hub::Hub,
    lock,
    post::Page,
};

const MOST_UNHEARD: usize = 10;

pub(super) struct Follower {
    pub(super) hub: Arc<Hub>,
    pub(super) session: SessionId,
    pub(super) homes: watch::Receiver<Home>,
}

impl Follower {
    /// After a failure it starts afresh, and so gets again what it could not post.
    pub(super) async fn run(mut self) {
        loop {
            let home = *self.homes.borrow_and_update();
            let outcome = match self.follow_at(home).await {
                Err(error) if error.has_code(BotError::UNKNOWN_CHANNEL) => self.lose_home().await,
                outcome => outcome,
            };
            match outcome {
                Ok(()) if self.leave() => return,
                Ok(()) => {}
                Err(error) => {
                    tracing::warn!(session = %self.session, "cannot post news: {error}");
                    tokio::time::timeout(AFTER_A_FAILURE, self.homes.changed()).await.ok();
                }
            }
        }
    }

    /// False if there is more to do.
    fn leave(&self) -> bool {
        let mut followers = lock(&self.hub.followers.0);
        let has_news = followers.get_mut(&self.session).is_some_and(|it| take(&mut it.has_news));
        !has_news && !self.has_moved() && followers.remove(&self.session).is_some()
    }

    fn has_moved(&self) -> bool {
        self.homes.has_changed().unwrap_or(false)
    }

    /// The channel has been deleted. The news waits for the session's next home.
    async fn lose_home(&self) -> Result<()> {
        if !self.has_moved() {
            self.hub.board.store().set_memo::<ChannelId>(HOMES, self.session, None).await?;
        }
        Ok(())
    }

    /// Ends when the session moves or, outside a call, when all is told and no request is open.
    async fn follow_at(&self, Home { channel, is_call }: Home) -> Result<()> {
        let store = self.hub.board.store().clone();
        let mut feed = store.news(self.session);
        if is_call {
            feed = feed.approvals_only();
        }
        let mut open = 0;
        while let Some(news) = feed.outstanding().await? {
            self.tell(channel, news, &mut open).await?;
        }
        // The feed knows nothing of those that were closed before it began.
        for (_, asked) in store.memos::<Asked>(ASKED).await? {
            if asked.session == self.session
                && let Some(verdict) = store.verdict(asked.approval).await?
            {
                self.close(asked.approval, verdict).await?;
            }
        }
        // A clone, so that `leave` still sees the move.
        let mut homes = self.homes.clone();
        loop {
            // Asking the feed first marks the last bulletin as told.
            let news = match feed.outstanding().await? {
                Some(news) => news,
                None if open == 0 && !is_call => return Ok(()),
                None => tokio::select! {
                    news = feed.next() => news?,
                    Ok(()) = homes.changed() => return Ok(()),
                },
            };
            self.tell(channel, news, &mut open).await?;
        }
    }

    async fn tell(&self, channel: ChannelId, news: News, open_requests: &mut usize) -> Result<()> {
        let told = match news {
            News::Approval(approval) => {
                *open_requests += 1;
                self.ask(channel, approval).await
            }
            News::ApprovalClosed(approval, verdict) => {
                *open_requests -= 1;
                self.close(approval, verdict).await
            }
            News::Bulletin(bulletin) => self.announce(channel, bulletin).await,
            _ => Ok(()),
        };
        match told {
            // Asking again would bring the same answer, and hold up all that follows.
            Err(error @ (BotError::Forbidden { .. } | BotError::Refused { .. }))
                if !error.has_code(BotError::UNKNOWN_CHANNEL) =>
            {
                tracing::warn!(%channel, "cannot post news: {error}");
                Ok(())
            }
            told => told,
        }
    }

    async fn ask(&self, channel: ChannelId, request: PendingApproval) -> Result<()> {
        let (store, approval) = (self.hub.board.store(), request.id);
        let earlier = store.memo::<Asked>(ASKED, approval).await?;
        if earlier.as_ref().is_some_and(|asked| asked.channel == channel) {
            return Ok(());
        }
        let posted = self.hub.place(channel).outbox.post(question(&request)).await?;
        let asked = posted.map(|(message, page)| {
            let content = page.content().into();
            Asked { approval, session: self.session, channel, message, content }
        });
        store.set_memo(ASKED, approval, asked).await?;
        if let Some(earlier) = earlier {
            self.settle(earlier, format!("asked again in <#{channel}>")).await;
        }
        Ok(())
    }

    async fn close(&self, approval: ApprovalId, verdict: Verdict) -> Result<()> {
        let store = self.hub.board.store();
        if let Some(asked) = store.memo::<Asked>(ASKED, approval).await? {
            self.settle(asked, verdict.to_string()).await;
            store.set_memo::<Asked>(ASKED, approval, None).await?;
        }
        Ok(())
    }

    async fn settle(&self, asked: Asked, outcome: String) {
        let outbox = self.hub.place(asked.channel).outbox.clone();
        outbox.log(outbox.edit(asked.message, &Page::settled(&asked.content, outcome)).await);
    }

    async fn announce(&self, channel: ChannelId, bulletin: Bulletin) -> Result<()> {
        let (store, headline) = (self.hub.board.store(), bulletin.headline.clone());
        self.hub.place(channel).outbox.post(bulletin.into()).await?;
        let session = store.session(self.session).await?;
        if session.is_some_and(|session| session.settings.mode == Some(Mode::Voice)) {
            let unheard = store.memo::<Vec<String>>(UNHEARD, self.session).await?;
            let mut unheard = unheard.unwrap_or_default();
            unheard.push(headline);
            unheard.drain(..unheard.len().saturating_sub(MOST_UNHEARD));
            store.set_memo(UNHEARD, self.session, Some(unheard)).await?;
        }
        Ok(())
    }
}
