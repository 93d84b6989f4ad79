//! All that the bot does in one channel, at a pace that Discord accepts.

use std::{collections::VecDeque, fmt::Display, time::Duration};

use papercup_agent::Redactor;
use serde::Deserialize;
use serde_json::json;
use tokio::{sync::Mutex, time::Instant};
use twilight_http::request::Method;

use crate::{
    ChannelId, MessageId, UserId,
    error::{BotError, Result},
    lock,
    post::{Page, Post},
    rest::{Request, Rest},
};

const TO_SEND: &str = "View Channel, Send Messages, Send Messages in Threads";
const TO_START_THREADS: &str = "Create Public Threads";

#[derive(Clone, Copy)]
pub(crate) enum Reaction {
    Received,
    Queued,
}

#[derive(Deserialize)]
struct Created<Id> {
    id: Id,
}

/// Lets requests through one at a time, and so many in a window. twilight slows down only after
/// Discord has refused one.
pub(crate) struct Lane {
    most: usize,
    window: Duration,
    done: Mutex<VecDeque<Instant>>,
}

impl Lane {
    pub(crate) fn new(most: usize, window: Duration) -> Self {
        Self { most, window, done: Mutex::default() }
    }

    pub(crate) async fn pass<T>(&self, request: impl Future<Output = T>) -> T {
        let mut done = self.done.lock().await;
        if done.len() == self.most {
            tokio::time::sleep_until(done[0] + self.window).await;
            done.pop_front();
        }
        let outcome = request.await;
        done.push_back(Instant::now());
        outcome
    }

    fn is_quiet(&self) -> bool {
        let is_past = |last: &Instant| last.elapsed() >= self.window;
        self.done.try_lock().is_ok_and(|done| done.back().is_none_or(is_past))
    }
}

pub(crate) struct Outbox {
    rest: Rest,
    redactor: Redactor,
    channel: ChannelId,
    creates: Lane,
    edits: Lane,
    reactions: Lane,
    /// Who is told directly, once, if the bot cannot post here.
    recipient: std::sync::Mutex<Option<UserId>>,
}

impl Outbox {
    pub(crate) fn new(rest: Rest, redactor: Redactor, channel: ChannelId) -> Self {
        let messages = || Lane::new(5, Duration::from_secs(5));
        let reactions = Lane::new(1, Duration::from_millis(250));
        Self {
            rest,
            redactor,
            channel,
            creates: messages(),
            edits: messages(),
            reactions,
            recipient: Default::default(),
        }
    }

    /// Whether a new outbox would keep Discord's pace just as well.
    pub(crate) fn is_quiet(&self) -> bool {
        [&self.creates, &self.edits, &self.reactions].into_iter().all(Lane::is_quiet)
    }

    /// Names the user who is waiting for an answer here.
    pub(crate) fn set_recipient(&self, user: UserId) {
        *lock(&self.recipient) = Some(user);
    }

    pub(crate) fn pages(&self, post: Post) -> Vec<Page> {
        post.pages(&self.redactor)
    }

    /// Returns the last message, which has the buttons.
    pub(crate) async fn post(&self, post: Post) -> Result<Option<(MessageId, Page)>> {
        let mut last = None;
        for page in self.pages(post) {
            last = Some((self.create(&page).await?, page));
        }
        Ok(last)
    }

    /// Posts, for a caller that can do nothing about a failure.
    pub(crate) async fn tell(&self, post: Post) {
        self.log(self.post(post).await);
    }

    pub(crate) fn log<T>(&self, outcome: Result<T, impl Display>) {
        if let Err(error) = outcome {
            tracing::warn!(channel = %self.channel, "{error}");
        }
    }

    pub(crate) async fn create(&self, page: &Page) -> Result<MessageId> {
        let created = self.create_once(page).await;
        match &created {
            Err(error @ BotError::Forbidden { .. }) if page.has_file() => self.warn(error).await?,
            Err(error) if !error.is_gone() => self.log(self.warn_recipient(error).await),
            _ => {}
        }
        created
    }

    async fn warn_recipient(&self, error: &BotError) -> Result<()> {
        let Some(user) = lock(&self.recipient).take() else { return Ok(()) };
        let dm = self.rest.direct_channel(user).await?.id;
        let dm = Self::new(self.rest.clone(), self.redactor.clone(), dm);
        dm.warn(format!("I cannot answer you in <#{}>: {error}", self.channel)).await
    }

    /// Unlike [`post`](Self::post), it has nothing to fall back on.
    async fn warn(&self, warning: impl Display) -> Result<()> {
        for page in self.pages(Post::warning(warning)) {
            self.create_once(&page).await?;
        }
        Ok(())
    }

    async fn create_once(&self, page: &Page) -> Result<MessageId> {
        let mut body = page.body();
        // With these, a retry within a few minutes cannot post it twice.
        body["nonce"] = json!(fastrand::u64(..).to_string());
        body["enforce_nonce"] = json!(true);
        let needs = if page.has_file() { "Attach Files" } else { TO_SEND };
        let request =
            page.attach_to(self.request(Method::Post, "/messages").json(body).persistent());
        let created: Created<_> = self.creates.pass(self.rest.fetch(request.needs(needs))).await?;
        Ok(created.id)
    }

    pub(crate) async fn edit(&self, message: MessageId, page: &Page) -> Result<()> {
        let request = self.request(Method::Patch, &format!("/messages/{message}"));
        self.edits.pass(self.rest.send(request.json(page.body()).persistent())).await.map(drop)
    }

    pub(crate) async fn delete(&self, message: MessageId) -> Result<()> {
        let request = self.request(Method::Delete, &format!("/messages/{message}"));
        self.edits.pass(self.rest.send(request)).await.map(drop)
    }

    pub(crate) async fn react(&self, message: MessageId, reaction: Reaction) {
        let emoji = match reaction {
            Reaction::Received => "%F0%9F%91%80", // 👀
            Reaction::Queued => "%E2%8F%B3",      // ⏳
        };
        let path = format!("/messages/{message}/reactions/{emoji}/@me");
        let request = self.request(Method::Put, &path).needs("Add Reactions, Read Message History");
        self.log(self.reactions.pass(self.rest.send(request)).await);
    }

    /// It shows for ten seconds, or until the next message.
    pub(crate) async fn show_typing(&self) {
        self.log(self.rest.send(self.request(Method::Post, "/typing").needs(TO_SEND)).await);
    }

    /// The thread gets the message's id.
    pub(crate) async fn start_thread_from(&self, message: MessageId, name: &str) -> Result<()> {
        let request = self.request(Method::Post, &format!("/messages/{message}/threads"));
        let request = request.json(json!({"name": self.thread_name(name)}));
        match self.rest.send(request.needs(TO_START_THREADS).persistent()).await {
            Err(error) if error.has_code(BotError::THREAD_EXISTS) => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    pub(crate) async fn start_thread_for(&self, user: UserId, name: &str) -> Result<ChannelId> {
        const PUBLIC: u8 = 11;
        let body = json!({"name": self.thread_name(name), "type": PUBLIC});
        let request = self.request(Method::Post, "/threads").json(body).needs(TO_START_THREADS);
        let Created::<ChannelId> { id } = self.rest.fetch(request).await?;
        let add = Request::new(Method::Put, format!("channels/{id}/thread-members/{user}"));
        self.log(self.rest.send(add.needs(TO_SEND)).await);
        Ok(id)
    }

    fn thread_name(&self, text: &str) -> String {
        let text = self.redactor.redact(text);
        let first_line = text.trim().lines().next().unwrap_or("papercup");
        first_line.chars().take(50).collect()
    }

    fn request<'a>(&self, method: Method, rest: &str) -> Request<'a> {
        Request::new(method, format!("channels/{}{rest}", self.channel))
    }
}
