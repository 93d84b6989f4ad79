//! A scripted model server on loopback, which speaks the Anthropic, OpenAI and Gemini APIs.
//!
//! Like those services, it refuses a request with no key, a tool call without its result, or reasoning
//! that was changed. Each reply reports 30 input tokens, 20 of them cached, and 5 output tokens.
//!
//! ```
//! use papercup_testkit::model::{ModelServer, Reply};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let server = ModelServer::start().await;
//! server.when("weather", Reply::text("It is raining."));
//! server.when("busy", Reply::status(429).times(1));
//! // Point a client at `server.url()`, with `ModelServer::KEY`. Then look at what it sent:
//! assert!(server.requests().is_empty());
//! # }
//! ```

mod anthropic;
mod chat;
mod conversations;
mod gemini;
mod listing;
mod reply;
mod request;
mod responses;
mod routes;
mod rules;
mod script;
mod wire;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub use reply::Reply;
pub use request::{Dialect, Request};
use script::Script;
use tokio::{sync::watch, task::JoinHandle};

use crate::loopback;

const PATIENCE: Duration = Duration::from_secs(120);

/// The server. It runs on the runtime that started it, until it is dropped.
pub struct ModelServer {
    url: String,
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    requests: watch::Sender<Vec<Request>>,
}

#[derive(Default)]
struct State {
    script: Script,
    rules: rules::Rules,
    models: Option<Vec<String>>,
    conversations: conversations::Conversations,
    serial: u64,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ModelServer {
    /// A key to give to clients.
    pub const KEY: &str = "sk-scripted-model-key";
    /// The one model that it lists by default. Requests may name any.
    pub const MODEL: &str = "scripted-model";
    /// The reply when no rule matches.
    pub const DEFAULT_REPLY: &str = "Hello from the script.";

    /// Listens on a free port.
    ///
    /// # Panics
    /// If there is none.
    pub async fn start() -> Self {
        let (listener, address) = loopback::listen().await;
        let shared = Arc::<Shared>::default();
        let task = tokio::spawn(loopback::serve(listener, routes::router(shared.clone())));
        Self { url: format!("http://{address}"), shared, task }
    }

    /// `http://127.0.0.1:PORT`, to which the OpenAI clients need `/v1` added.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Gives `reply` when `marker` is in what the user has said since the model last finished
    /// speaking. Of several markers the one that was said last wins, and then the newest rule.
    pub fn when(&self, marker: impl Into<String>, reply: Reply) -> &Self {
        self.shared.state().script.when(marker.into(), reply);
        self
    }

    /// Gives `reply` when no marker matches. The newest one that is not used up wins.
    pub fn otherwise(&self, reply: Reply) -> &Self {
        self.shared.state().script.otherwise(reply);
        self
    }

    /// Asks `reply` when neither [`when`](Self::when) nor [`otherwise`](Self::otherwise) has one.
    pub fn reply_with(&self, reply: impl FnMut(&Request) -> Reply + Send + 'static) -> &Self {
        self.shared.state().script.reply_with(Box::new(reply));
        self
    }

    /// Refuses every other key. By default any will do, and Chat Completions needs none.
    pub fn require_key(&self, key: impl Into<String>) -> &Self {
        self.shared.state().rules.key = Some(key.into());
        self
    }

    /// Refuses a conversation with more than this many bytes of text as too long for the model.
    pub fn limit_context(&self, bytes: usize) -> &Self {
        self.shared.state().rules.context_bytes = Some(bytes);
        self
    }

    /// Sets what `/models` lists, 20 to a page.
    pub fn list_models(&self, ids: impl IntoIterator<Item = impl Into<String>>) -> &Self {
        self.shared.state().models = Some(ids.into_iter().map(Into::into).collect());
        self
    }

    /// After `writes` more writes to OpenAI conversations, one is stored but answered with 504.
    pub fn lose_answer_after(&self, writes: usize) -> &Self {
        self.shared.state().conversations.writes_until_loss = Some(writes);
        self
    }

    /// The requests for a reply so far, oldest first, without those for titles or routing.
    pub fn requests(&self) -> Vec<Request> {
        self.all_requests().into_iter().filter(Request::is_turn).collect()
    }

    /// Every request so far, to any path.
    pub fn all_requests(&self) -> Vec<Request> {
        self.shared.requests.borrow().clone()
    }

    /// Drops the requests so far, which in a long run would fill the memory.
    pub fn forget_requests(&self) {
        self.shared.requests.send_replace(Vec::new());
    }

    /// The newest of [`requests`](Self::requests).
    ///
    /// # Panics
    /// If there is none.
    pub fn last_request(&self) -> Request {
        self.requests().pop().expect("no request has reached the model")
    }

    /// The first of [`requests`](Self::requests), past or future, that is `wanted`.
    ///
    /// # Panics
    /// If none comes within two minutes.
    pub async fn wait_for(&self, wanted: impl Fn(&Request) -> bool) -> Request {
        let mut requests = self.shared.requests.subscribe();
        let mut found = None;
        let arrival = requests.wait_for(|all| {
            found = all.iter().find(|request| request.is_turn() && wanted(request)).cloned();
            found.is_some()
        });
        drop(tokio::time::timeout(PATIENCE, arrival).await);
        found.expect("the awaited request did not reach the model")
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        self.task.abort();
    }
}
