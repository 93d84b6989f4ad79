//! One server: its address, its key and the connection to it.

use std::time::Duration;

use papercup_backend::{BackendConfig, BackendError, Result, Setting, is_loopback};
use reqwest::{
    Client, Method, RequestBuilder, Response, Url,
    header::{HeaderMap, HeaderValue},
    redirect::Policy,
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::{
    failure::{Failure, Kind},
    wire::Wire,
};

pub(crate) const STALL_TIMEOUT: Setting = Setting::plain(
    "PAPERCUP_STALL_TIMEOUT_S",
    "the seconds for which a model's server may send nothing",
);
const DEFAULT_STALL_TIMEOUT: Duration = Duration::from_secs(180);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For requests other than for a reply, which no model has to think about.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// Long enough to outlast the pauses of a conversation.
const KEEP_IDLE: Duration = Duration::from_secs(600);
const PING_INTERVAL: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 64 << 20;
const MAX_MESSAGE_CHARS: usize = 500;

/// A base URL, and the setting with which the user can change it.
pub(crate) struct Address {
    url: Url,
    setting: Setting,
}

impl Address {
    /// The errors do not quote `text`, which may be a key that was pasted in the wrong place.
    pub(crate) fn parse(text: &str, setting: Setting) -> Result<Self> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| setting.invalid("it must be an http:// or https:// address"))?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(setting.invalid("it must not hold a user name, a password or a query"));
        }
        Ok(Self { url, setting })
    }

    pub(crate) fn same_origin(&self, other: &Self) -> bool {
        self.url.origin() == other.url.origin()
    }
}

pub(crate) struct Endpoint {
    pub(crate) wire: &'static dyn Wire,
    address: Address,
    key_setting: Setting,
    key: Option<SecretString>,
    headers: HeaderMap,
    stall_timeout: Duration,
    client: OnceCell<Client>,
}

impl Endpoint {
    pub(crate) fn new(
        wire: &'static dyn Wire,
        mut address: Address,
        key_setting: Setting,
        config: &BackendConfig,
    ) -> Result<Self> {
        let path = wire.base_path(address.url.path().trim_end_matches('/'));
        address.url.set_path(&path);
        let key = config.get(&key_setting);
        let mut headers = HeaderMap::new();
        for (name, value) in key.map(|key| wire.headers(key)).unwrap_or_default() {
            let mut value = HeaderValue::try_from(value)
                .map_err(|_| key_setting.invalid("it holds a line break or control character"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let (key, stall_timeout) = (key.map(Into::into), stall_timeout(config)?);
        Ok(Self {
            wire,
            address,
            key_setting,
            key,
            headers,
            stall_timeout,
            client: OnceCell::new(),
        })
    }

    pub(crate) fn base_url(&self) -> &Url {
        &self.address.url
    }

    /// Opens a connection for the first turn to use. It sends no key, and the answer is of no interest.
    pub(crate) async fn warm_up(&self) {
        if let Ok(client) = self.client().await {
            client.head(self.base_url().clone()).timeout(CALL_TIMEOUT).send().await.ok();
        }
    }

    /// Each of `path` stays one segment, whatever it holds.
    pub(crate) async fn request(
        &self,
        method: Method,
        path: &[&str],
    ) -> Result<RequestBuilder, Failure> {
        let mut url = self.base_url().clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.extend(path);
        }
        Ok(self.client().await?.request(method, url).headers(self.headers.clone()))
    }

    /// Turns a failure into what the user is told.
    pub(crate) fn explain(&self, failure: &Failure) -> BackendError {
        let message = self.quote(&failure.message);
        let (url, key) = (self.base_url(), self.key_setting.name);
        let setting = self.address.setting.name;
        match failure.kind {
            Kind::Auth if self.key.is_none() => {
                BackendError::Auth { message, fix: format!("set {key}") }
            }
            Kind::Auth => BackendError::Auth { message, fix: format!("check {key}") },
            Kind::RateLimited => {
                BackendError::RateLimited { message, retry_after: failure.retry_after }
            }
            Kind::OutOfCredit => BackendError::OutOfCredit(message),
            Kind::Unavailable => BackendError::Unavailable(format!("{url} answered: {message}")),
            Kind::Unreachable => BackendError::Disconnected(format!(
                "cannot reach {url} ({message}); check that it is up, and {setting}"
            )),
            Kind::Stalled => BackendError::Disconnected(format!(
                "{url} took too long to answer; if the model is that slow, raise {}",
                STALL_TIMEOUT.name
            )),
            Kind::Dropped => {
                BackendError::Disconnected(format!("the reply from {url} broke off ({message})"))
            }
            Kind::Overflow => BackendError::Failed(format!(
                "this turn alone is too long for the model ({message}); send less, or choose a \
                 model with a larger context"
            )),
            Kind::NotFound => BackendError::Failed(format!(
                "{url} answered: {message}; check the model's name and {setting}"
            )),
            Kind::Foreign => BackendError::Failed(format!("{url} {message}; check {setting}")),
            Kind::Rejected | Kind::Server => {
                BackendError::Failed(format!("{url} answered: {message}"))
            }
        }
    }

    /// A server's words, made fit to show: short, on one line, and without the key.
    pub(crate) fn quote(&self, words: &str) -> String {
        // Local servers take any key, so it may be an ordinary word.
        let key = self.key.as_ref().map(ExposeSecret::expose_secret);
        let key = key.filter(|key| !papercup_backend::is_placeholder(key));
        let words = key.map_or_else(|| words.to_owned(), |key| words.replace(key, "[key]"));
        let words = words.chars().map(|c| if c.is_control() { ' ' } else { c });
        words.take(MAX_MESSAGE_CHARS).collect::<String>().trim().trim_end_matches('.').into()
    }

    /// Built on first use and off the async threads, since it reads the system's root certificates.
    async fn client(&self) -> Result<&Client, Failure> {
        let build = async || {
            #[allow(
                deprecated,
                reason = "ring builds without CMake; a program may install another"
            )]
            rustls::crypto::ring::default_provider().install_default().ok();
            let mut builder = Client::builder()
                .user_agent(concat!("papercup/", env!("CARGO_PKG_VERSION")))
                // A redirect would take the key and the conversation to another host.
                .redirect(Policy::none())
                .connect_timeout(CONNECT_TIMEOUT)
                .read_timeout(self.stall_timeout)
                .pool_idle_timeout(KEEP_IDLE)
                .http2_keep_alive_interval(PING_INTERVAL)
                .http2_keep_alive_while_idle(true);
            if self.base_url().scheme() == "http" {
                builder = builder.tls_certs_only([]);
            }
            if self.base_url().host_str().is_some_and(is_loopback) {
                builder = builder.no_proxy();
            }
            let built = tokio::task::spawn_blocking(|| builder.build()).await;
            built.map_err(|error| Failure::new(Kind::Unreachable, error))?.map_err(Failure::from)
        };
        self.client.get_or_try_init(build).await
    }
}

/// Sends a request, and gives the response if it is a success.
pub(crate) async fn send(request: RequestBuilder) -> Result<Response, Failure> {
    // Closed before any answer, it was most likely a kept connection that the server had given up.
    let mut response = request.send().await.map_err(|error| match Failure::from(error) {
        failure @ Failure { kind: Kind::Dropped, .. } => {
            Failure { retry_after: Some(Duration::ZERO), ..failure }
        }
        failure => failure,
    })?;
    if response.status().is_success() {
        return Ok(response);
    }
    let body = read_body(&mut response).await.unwrap_or_default();
    Err(Failure::of_response(response.status(), response.headers(), &body))
}

/// Sends a request whose answer is one piece of JSON.
pub(crate) async fn fetch(request: RequestBuilder) -> Result<Value, Failure> {
    let body = read_body(&mut send(request.timeout(CALL_TIMEOUT)).await?).await?;
    serde_json::from_slice(&body).map_err(|_| Failure::new(Kind::Foreign, "did not answer in JSON"))
}

pub(crate) async fn read_body(response: &mut Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_BODY_BYTES {
            return Err(Failure::too_large(MAX_BODY_BYTES));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn stall_timeout(config: &BackendConfig) -> Result<Duration> {
    let Some(text) = config.get(&STALL_TIMEOUT) else { return Ok(DEFAULT_STALL_TIMEOUT) };
    let seconds = text.parse::<u32>().ok().filter(|seconds| *seconds > 0);
    let seconds = seconds.ok_or_else(|| STALL_TIMEOUT.invalid("it must be a whole number above 0"));
    Ok(Duration::from_secs(seconds?.into()))
}
