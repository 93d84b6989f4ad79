//! Posts each session's approvals and bulletins where it was last held, also after a hang-up.
//!
//! A session is followed only while it has news or a call, so old ones cost nothing.

mod follower;
mod question;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use papercup_agent::{ApprovalId, SessionId};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use self::follower::Follower;
use crate::{ChannelId, MessageId, error::Result, hub::Hub, lock};

const HOMES: &str = "discord-homes";
const ASKED: &str = "discord-approvals";
/// Headlines that were posted between calls, to be said in the next.
pub(crate) const UNHEARD: &str = "discord-unheard";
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
    follow_at(hub, session, channel, is_call);
    Ok(())
}

pub(crate) fn follow_at(hub: &Arc<Hub>, session: SessionId, channel: ChannelId, is_call: bool) {
    let home = Home { channel, is_call };
    follow(hub, session, home, |followed| _ = followed.home.send_replace(home));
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
