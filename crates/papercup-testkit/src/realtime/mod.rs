//! A scripted OpenAI Realtime server on a loopback port of its own.
//!
//! It finds speech in the uploaded sound by its energy, responds as scripted, and refuses what the
//! service refuses. Each refusal is also one of its [`violations`](RealtimeServer::violations).
//!
//! ```no_run
//! use papercup_testkit::realtime::{RealtimeServer, Response};
//!
//! # async fn example() {
//! let server = RealtimeServer::start().await;
//! server.transcribe_next("Run the tests.");
//! server.when("Run the tests", Response::delegate("run the tests"));
//! server.when("[BACKEND] 12 passed", Response::say("All twelve pass."));
//! // Call `server.url()` with `RealtimeServer::KEY`, make a sound, and then:
//! assert_eq!(server.violations(), [""; 0]);
//! # }
//! ```

mod response;
mod routes;
mod rules;
mod script;
mod session;
mod vad;

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

pub use script::{Response, tone};
use serde_json::{Value, json};
use tokio::{sync::broadcast, task::JoinHandle, time::sleep};

use crate::loopback;

/// Samples per second, in both directions.
pub const RATE: usize = 24_000;
const DEADLINE: Duration = Duration::from_secs(60);

/// The server. It runs on the caller's runtime until it is dropped.
#[derive(Debug)]
pub struct RealtimeServer {
    url: String,
    shared: Shared,
    task: JoinHandle<()>,
}

/// An event that crossed the wire. Its sound is left out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Logged {
    /// Which connection, from 0.
    pub connection: usize,
    /// When it was read, or just before it was written.
    pub at: Instant,
    /// The event.
    pub event: Value,
}

#[derive(Clone, Debug)]
struct Shared {
    state: Arc<Mutex<State>>,
    faults: broadcast::Sender<Fault>,
}

#[derive(Debug, Default)]
struct State {
    script: script::Script,
    transcripts: VecDeque<String>,
    secrets: Vec<(String, Instant)>,
    refusal: Option<u16>,
    lifetime: Option<Duration>,
    connections: usize,
    received: Vec<Logged>,
    sent: Vec<Logged>,
    uploaded: Vec<f32>,
    violations: Vec<String>,
}

#[derive(Clone, Debug)]
enum Fault {
    Drop,
    Freeze,
    Send(Value),
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl RealtimeServer {
    /// The only API key that it accepts.
    pub const KEY: &str = "sk-scripted-realtime-key";

    /// Starts a server whose every response is "Okay."
    pub async fn start() -> Self {
        let (listener, address) = loopback::listen().await;
        let shared = Shared { state: Arc::default(), faults: broadcast::channel(256).0 };
        let task = tokio::spawn(loopback::serve(listener, routes::router(shared.clone())));
        Self { url: format!("http://{address}"), shared, task }
    }

    /// `http://127.0.0.1:PORT`. The API is under `/v1`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Responds so when an item that is new since the last response holds `marker`: a transcript, a
    /// message or a function's output. The newest such item decides, and then the newest rule.
    /// Rules that call a function do not apply to a response with `tool_choice: "none"`.
    pub fn when(&self, marker: &str, response: Response) {
        self.shared.lock().script.add(marker, response);
    }

    /// Queues the transcript of an utterance. One that has none is taken for noise.
    pub fn transcribe_next(&self, transcript: &str) {
        self.shared.lock().transcripts.push_back(transcript.into());
    }

    /// Cuts the open connections, without a goodbye.
    pub fn drop_connections(&self) {
        let _ = self.shared.faults.send(Fault::Drop);
    }

    /// Leaves the open connections open, but never reads or writes them again.
    pub fn freeze_connections(&self) {
        let _ = self.shared.faults.send(Fault::Freeze);
    }

    /// Refuses new connections with an HTTP status, or with `None` accepts them again.
    pub fn refuse(&self, status: Option<u16>) {
        self.shared.lock().refusal = status;
    }

    /// Sends any event on the open connections.
    pub fn send(&self, event: Value) {
        let _ = self.shared.faults.send(Fault::Send(event));
    }

    /// Sends an `error` event.
    pub fn send_error(&self, code: &str, message: &str) {
        let error = json!({"type": "server_error", "code": code, "message": message});
        self.send(json!({"type": "error", "error": error}));
    }

    /// Makes new sessions expire after this long, instead of an hour.
    pub fn expire_after(&self, lifetime: Duration) {
        self.shared.lock().lifetime = Some(lifetime);
    }

    /// How many connections have been accepted.
    pub fn connections(&self) -> usize {
        self.shared.lock().connections
    }

    /// The clients' events whose type starts with `kind`.
    pub fn received(&self, kind: &str) -> Vec<Logged> {
        of_kind(&self.shared.lock().received, kind)
    }

    /// The server's events whose type starts with `kind`.
    pub fn sent(&self, kind: &str) -> Vec<Logged> {
        of_kind(&self.shared.lock().sent, kind)
    }

    /// The transcripts of the responses whose sound was sent to its end.
    pub fn spoken(&self) -> Vec<String> {
        let done = self.sent("response.output_audio_transcript.done");
        done.iter().filter_map(|it| it.event["transcript"].as_str().map(String::from)).collect()
    }

    /// All the sound that was uploaded.
    pub fn uploaded(&self) -> Vec<f32> {
        self.shared.lock().uploaded.clone()
    }

    /// What the clients did that the service would refuse.
    pub fn violations(&self) -> Vec<String> {
        self.shared.lock().violations.clone()
    }

    /// Waits until `condition` holds.
    ///
    /// # Panics
    /// After a minute.
    pub async fn wait_until(&self, mut condition: impl FnMut(&Self) -> bool) {
        let began = Instant::now();
        while !condition(self) {
            assert!(
                began.elapsed() < DEADLINE,
                "waited in vain; violations: {:?}; items: {:#?}",
                self.violations(),
                self.received("conversation.")
                    .iter()
                    .map(|it| it.event.to_string())
                    .collect::<Vec<_>>(),
            );
            sleep(Duration::from_millis(5)).await;
        }
    }
}

fn of_kind(log: &[Logged], kind: &str) -> Vec<Logged> {
    let wanted = |it: &&Logged| it.event["type"].as_str().is_some_and(|it| it.starts_with(kind));
    log.iter().filter(wanted).cloned().collect()
}

impl Drop for RealtimeServer {
    fn drop(&mut self) {
        self.task.abort();
        self.drop_connections();
    }
}
