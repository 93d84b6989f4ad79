//! All that the bot does in one channel, at a pace that Discord accepts.

use std::{collections::VecDeque, fmt::Display, time::Duration};

use papercup_agent::Redactor;
use serde::Deserialize;
use serde_json::json;
use tokio::{sync::Mutex, time::Instant};
use twilight_http::request::Method;
use twilight_model::channel::{Channel, Message};

use crate::{
    ChannelId, MessageId, UserId,
    error::{BotError, Result},
    post::{Page, Post},
    rest::{Request, Rest},
};

const TO_SEND: &str = "View Channel, Send Messages, Send Messages in Threads";
const TO_START_THREADS: &str = "Create Public Threads";
pub(crate) const FETCHED_AT_ONCE: usize = 100;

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
}

impl Outbox {
    pub(crate) fn new(rest: Rest, redactor: Redactor, channel: ChannelId) -> Self {
        let messages = || Lane::new(5, Duration::from_secs(5));
        let reactions = Lane::new(1, Duration::from_millis(250));
        Self { rest, redactor, channel, creates: messages(), edits: messages(), reactions }
    }

    /// Whether a new outbox would keep Discord's pace just as well.
    pub(crate) fn is_quiet(&self) -> bool {
        [&self.creates, &self.edits, &self.reactions].into_iter().all(Lane::is_quiet)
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
        if let (Err(error @ BotError::Forbidden { .. }), true) = (&created, page.has_file()) {
            for page in self.pages(Post::warning(error)) {
                self.create_once(&page).await?;
            }
        }
        created
    }

    async fn create_once(&self, page: &Page) -> Result<MessageId> {
        let mut body = page.body();
        // With these, a retry cannot post it twice.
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

    pub(crate) async fn channel(&self) -> Result<Channel> {
        self.rest.fetch(self.request(Method::Get, "")).await
    }

    /// The messages that directly follow `after`, oldest first.
    pub(crate) async fn messages_after(&self, after: MessageId) -> Result<Vec<Message>> {
        let path = format!("/messages?after={after}&limit={FETCHED_AT_ONCE}");
        let mut messages: Vec<Message> = self.rest.fetch(self.request(Method::Get, &path)).await?;
        messages.sort_by_key(|message| message.id);
        Ok(messages)
    }

    /// The thread gets the message's id.
    pub(crate) async fn start_thread_from(&self, message: MessageId, name: &str) -> Result<()> {
        let request = self.request(Method::Post, &format!("/messages/{message}/threads"));
        let request = request.json(json!({"name": self.thread_name(name)}));
        match self.rest.send(request.needs(TO_START_THREADS)).await {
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
