//! Speech on a server that has OpenAI's `/audio` endpoints.

mod fallback;
mod speech;
mod transcription;

use std::net::IpAddr;
use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder, Response, Url, redirect};
use secrecy::{ExposeSecret, SecretString};

pub use self::fallback::Fallback;
pub use self::speech::RemoteVoice;
pub use self::transcription::RemoteTranscriber;
use crate::{Result, SpeechError, http};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const DEFAULT_PATIENCE: Duration = Duration::from_secs(5);
/// Pings keep an idle connection open through a long silence.
const PING_EVERY: Duration = Duration::from_secs(30);
/// Bytes of JSON that are read of an answer.
const MAX_JSON: usize = 1 << 20;
/// Characters that are shown of a server's complaint.
const MAX_COMPLAINT: usize = 300;

/// The address and key of a speech server. Clones share its connections.
#[derive(Debug, Clone)]
pub struct SpeechServer {
    client: Client,
    base: Url,
    key: Option<SecretString>,
    patience: Duration,
}

impl SpeechServer {
    /// A server at a base address such as `https://api.openai.com/v1`.
    pub fn new(base_url: &str) -> Result<Self> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
        };
        let base = Url::parse(base_url).ok().filter(is_plain).ok_or(SpeechError::BadAddress)?;
        let mut builder = http::client()
            // A redirect would take the caller's voice, and perhaps the key, elsewhere.
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(None)
            .http2_keep_alive_interval(PING_EVERY)
            .http2_keep_alive_while_idle(true);
        if base.host_str().is_some_and(is_loopback) {
            builder = builder.no_proxy();
        }
        let client = builder.build().map_err(SpeechError::engine)?;
        Ok(Self { client, base, key: None, patience: DEFAULT_PATIENCE })
    }

    /// Sends this key, to this server alone.
    #[must_use]
    pub fn with_key(self, key: SecretString) -> Self {
        Self { key: Some(key), ..self }
    }

    /// How long the server may be silent before it has failed, 5 s by default. A transcription
    /// has half of its audio's length on top.
    #[must_use]
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Whether `url` has this server's scheme, host and port.
    pub fn is_at(&self, url: &str) -> bool {
        Url::parse(url).is_ok_and(|url| url.origin() == self.base.origin())
    }

    /// Opens a connection, so that the first request need not. A failure is left for that request
    /// to meet.
    pub async fn warm_up(&self) {
        let list =
            async { self.json(self.request(Method::GET, "models").send().await.ok()?).await.ok() };
        let _ = tokio::time::timeout(self.patience, list).await;
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        let request = self.client.request(method, url);
        match &self.key {
            Some(key) => request.bearer_auth(key.expose_secret()),
            None => request,
        }
    }

    /// The response, if it is a success.
    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request.send().await.map_err(|error| self.broke(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = self.json(response).await.unwrap_or_default();
        // OpenAI's form, and FastAPI's.
        let said = body["error"]["message"].as_str().or(body["detail"].as_str());
        let mut said = said.map(|said| format!(": {said}")).unwrap_or_default();
        if let Some(key) = &self.key {
            said = said.replace(key.expose_secret(), "[key]");
        }
        let said: String = said.chars().filter(|c| !c.is_control()).take(MAX_COMPLAINT).collect();
        Err(self.failure(format!("it answered {status}{said}")))
    }

    async fn json(&self, mut response: Response) -> Result<serde_json::Value> {
        let mut body = Vec::new();
        while body.len() < MAX_JSON
            && let Some(chunk) = response.chunk().await.map_err(|error| self.broke(&error))?
        {
            body.extend(chunk);
        }
        serde_json::from_slice(&body).map_err(|_| self.failure("its answer is not JSON"))
    }

    async fn within<T>(&self, extra: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.patience + extra;
        let late = |_| self.failure(format!("it did not answer within {limit:.1?}"));
        tokio::time::timeout(limit, work).await.map_err(late)?
    }

    fn broke(&self, error: &reqwest::Error) -> SpeechError {
        self.failure(http::cause(error))
    }

    fn failure(&self, problem: impl Into<String>) -> SpeechError {
        let server = self.base.origin().ascii_serialization();
        SpeechError::Server { server, problem: problem.into() }
    }
}

/// The same as `papercup_backend::is_loopback`, which this crate may not use.
fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_loopback_address_is_this_machine_and_no_lookalike_is() {
        assert!(["localhost", "127.0.0.1", "127.0.0.2", "[::1]"].into_iter().all(is_loopback));
        assert!(
            !["localhost.example", "127.0.0.1.example", "192.0.2.1"].into_iter().any(is_loopback)
        );
    }
}
