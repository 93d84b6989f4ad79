//! Posts each session's approvals and bulletins where it was last held, also after a hang-up.
//!
//! A session is followed only while it has news or a call, so old ones cost nothing.

use std::{
    collections::HashMap,
    mem::take,
    sync::{Arc, Mutex},
    time::Duration,
};

use papercup_agent::{ApprovalId, Bulletin, News, PendingApproval, SessionId, Verdict};
use papercup_backend::{Action, Mode};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::{
    ChannelId, MessageId,
    error::{BotError, Result},
    hub::Hub,
    lock,
    post::{Page, Post},
};

const HOMES: &str = "discord-homes";
const ASKED: &str = "discord-approvals";
/// Headlines that were posted between calls, to be said in the next.
pub(crate) const UNHEARD: &str = "discord-unheard";
const MOST_UNHEARD: usize = 10;
const AFTER_A_FAILURE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Followers(Mutex<HashMap<SessionId, Followed>>);

struct Followed {
    home: watch::Sender<Home>,
    /// Keeps a follower that is just leaving from missing what has come meanwhile.
    has_news: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Home {
    channel: ChannelId,
    /// A call says and shows the bulletins itself.
    is_call: bool,
}

/// The message that asks for an approval.
#[derive(Serialize, Deserialize)]
struct Asked {
    approval: ApprovalId,
    session: SessionId,
    channel: ChannelId,
    message: MessageId,
    content: String,
}

/// Follows each session that gets news, for as long as the bot runs.
pub(crate) async fn start(hub: &Arc<Hub>) -> Result<()> {
    // These may have been answered while the bot was down.
    for (_, asked) in hub.board.store().memos::<Asked>(ASKED).await? {
        alert(hub, asked.session).await?;
    }
    hub.spawn(keep_watch(hub.clone()));
    Ok(())
}

async fn keep_watch(hub: Arc<Hub>) {
    let alert_all = async || -> Result<()> {
        let mut watch = hub.board.store().watch_news();
        loop {
            for session in watch.next().await? {
                alert(&hub, session).await?;
            }
        }
    };
    while let Err(error) = alert_all().await {
        tracing::warn!("cannot look for news: {error}");
        tokio::time::sleep(AFTER_A_FAILURE).await;
    }
}

async fn alert(hub: &Arc<Hub>, session: SessionId) -> Result<()> {
    if let Some(channel) = home(hub, session).await? {
        follow(hub, session, Home { channel, is_call: false }, |followed| followed.has_news = true);
    }
    Ok(())
}

pub(crate) async fn home(hub: &Hub, session: SessionId) -> Result<Option<ChannelId>> {
    Ok(hub.board.store().memo(HOMES, session).await?)
}

pub(crate) async fn move_home(
    hub: &Arc<Hub>,
    session: SessionId,
    channel: ChannelId,
    is_call: bool,
) -> Result<()> {
    hub.board.store().set_memo(HOMES, session, Some(channel)).await?;
    let home = Home { channel, is_call };
    follow(hub, session, home, |followed| _ = followed.home.send_replace(home));
    Ok(())
}

/// Starts a follower at `home`, or else makes `change` to the one that there is.
fn follow(hub: &Arc<Hub>, session: SessionId, home: Home, change: impl FnOnce(&mut Followed)) {
    let mut followers = lock(&hub.followers.0);
    // One that has crashed is replaced.
    if let Some(followed) = followers.get_mut(&session).filter(|it| !it.home.is_closed()) {
        return change(followed);
    }
    let (home, homes) = watch::channel(home);
    followers.insert(session, Followed { home, has_news: false });
    hub.spawn(Follower { hub: hub.clone(), session, homes }.run());
}

/// Bulletins are to be posted from here again.
#[cfg(feature = "voice")]
pub(crate) fn call_ended(hub: &Hub, session: SessionId) {
    if let Some(followed) = lock(&hub.followers.0).get(&session) {
        followed.home.send_modify(|home| home.is_call = false);
    }
}

/// The session whose approval this message asks for.
pub(crate) async fn session_asking_in(hub: &Hub, message: MessageId) -> Result<Option<SessionId>> {
    let asked = hub.board.store().memos::<Asked>(ASKED).await?;
    Ok(asked.into_iter().find(|(_, asked)| asked.message == message).map(|(_, it)| it.session))
}

struct Follower {
    hub: Arc<Hub>,
    session: SessionId,
    homes: watch::Receiver<Home>,
}

impl Follower {
    /// After a failure it starts afresh, and so gets again what it could not post.
    async fn run(mut self) {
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

/// Shows all of what would be done, where no Markdown in it can hide or fake a part.
fn question(approval: &PendingApproval) -> Post {
    let plain = |text: &str| visible(text).replace('\n', " ").replace(['`', '|'], "'");
    let (what, kind, code) = match &approval.action {
        Action::Command { command } => ("run this".into(), "sh", command.clone()),
        Action::Edit { paths, diff } => {
            let paths = paths.iter().map(|path| format!(" `{}`", plain(&path.to_string_lossy())));
            (format!("edit{}", paths.collect::<String>()), "diff", diff.clone())
        }
        Action::Tool { name, input } => {
            (format!("use `{}`", plain(name)), "json", format!("{input:#}"))
        }
        other => ("do this".into(), "txt", other.to_string()),
    };
    let mut text = format!("**{}** wants to {what}", approval.asker);
    if let Some(reason) = &approval.reason {
        text += &format!("\n> {}", plain(reason));
    }
    let code = (!code.trim().is_empty()).then(|| (kind, visible(&code)));
    Post { text, code, buttons: approval.follow_ups().into() }
}

/// Spells out the characters that cannot be seen, or would hide or reorder others.
fn visible(text: &str) -> String {
    let mut shown = String::new();
    for character in text.replace("\r\n", "\n").chars() {
        let is_unseen = matches!(
            character,
            '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
                | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}'
        );
        match is_unseen || (character.is_control() && !"\n\t".contains(character)) {
            true => shown.extend(character.escape_unicode()),
            false => shown.push(character),
        }
    }
    shown
}
