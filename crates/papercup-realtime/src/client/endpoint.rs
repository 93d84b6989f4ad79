use std::{net::IpAddr, time::Duration};

use reqwest::{
    Client, Method, RequestBuilder, Response, StatusCode, Upgraded, Url, header, redirect::Policy,
};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use tokio::task::spawn_blocking;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        handshake::{client::generate_key, derive_accept_key},
        protocol::Role,
    },
};

use super::ServerError;
use crate::{Error, text::keep_start};

const LONGEST_MESSAGE: usize = 500;

/// Where the service is, and the credential for it.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// Ends in `/realtime`.
    url: Url,
    key: SecretString,
    pub(crate) timeout: Duration,
}

impl Endpoint {
    /// OpenAI's own service, with an API key or an ephemeral client secret.
    pub fn new(key: SecretString) -> Self {
        let url = Url::parse("https://api.openai.com/v1/realtime").expect("a valid address");
        Self { url, key: key.expose_secret().trim().into(), timeout: Duration::from_secs(12) }
    }

    /// Uses another server, named as in `OPENAI_BASE_URL`. An address with no path gets `/v1`.
    pub fn with_base_url(mut self, base: &str) -> Result<Self, Error> {
        self.url = Url::parse(base.trim()).map_err(|_| Error::BadUrl)?;
        if !matches!(self.url.scheme(), "http" | "https") {
            return Err(Error::BadUrl);
        }
        let path = match self.url.path().trim_end_matches('/') {
            "" => "/v1/realtime".to_owned(),
            path => format!("{path}/realtime"),
        };
        self.url.set_path(&path);
        Ok(self)
    }

    /// How long the service may take to connect, or to answer a ping. The default is 12 s.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Makes a secret that opens sessions in place of the key for `lifetime` (10 s to 2 hours).
    pub async fn client_secret(&self, lifetime: Duration) -> Result<SecretString, Error> {
        #[derive(Deserialize)]
        struct Secret {
            value: String,
        }
        let mut url = self.url.clone();
        url.set_path(&format!("{}/client_secrets", self.url.path()));
        let expiry = json!({"anchor": "created_at", "seconds": lifetime.as_secs()});
        let request =
            self.request(Method::POST, url).await?.json(&json!({"expires_after": expiry}));
        let response = self.expect(StatusCode::OK, request.timeout(self.timeout)).await?;
        let secret = response.json::<Secret>().await;
        Ok(secret.map_err(|_| Error::Refused("no client secret came back".into()))?.value.into())
    }

    /// The handshake goes through reqwest, since tungstenite's own logs the key at trace level.
    pub(super) async fn socket(&self, model: &str) -> Result<WebSocketStream<Upgraded>, Error> {
        let nonce = generate_key();
        let request = (self.request(Method::GET, self.url.clone()).await?)
            .query(&[("model", model)])
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, &nonce);
        let response = self.expect(StatusCode::SWITCHING_PROTOCOLS, request).await?;
        let accept = response.headers().get(header::SEC_WEBSOCKET_ACCEPT);
        if accept.is_none_or(|accept| *accept != derive_accept_key(nonce.as_bytes())) {
            return Err(Error::Refused("it does not speak WebSocket; check the base URL".into()));
        }
        let stream = response.upgrade().await.map_err(|error| Error::outage(&error))?;
        Ok(WebSocketStream::from_raw_socket(stream, Role::Client, None).await)
    }

    /// Makes the server's words fit to show: one short line, without the key.
    pub(super) fn clean(&self, message: &str) -> String {
        let message = message.replace(self.key.expose_secret(), "[key]");
        keep_start(&message.replace(char::is_control, " "), LONGEST_MESSAGE)
    }

    async fn request(&self, method: Method, url: Url) -> Result<RequestBuilder, Error> {
        let key = self.key.expose_secret();
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::BadKey);
        }
        // Fails only when the program has chosen a provider already, which serves as well.
        #[allow(deprecated, reason = "ring lacks post-quantum keys, but builds without CMake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A redirect would take the conversation to another host.
        let mut builder = Client::builder().http1_only().redirect(Policy::none());
        if url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        if url.host_str().is_some_and(is_loopback) {
            builder = builder.no_proxy();
        }
        // Building reads the system's certificates from disk.
        let client = spawn_blocking(|| builder.build()).await.map_err(|it| Error::outage(&it))?;
        Ok(client.map_err(|error| Error::outage(&error))?.request(method, url).bearer_auth(key))
    }

    async fn expect(&self, wanted: StatusCode, request: RequestBuilder) -> Result<Response, Error> {
        #[derive(Deserialize)]
        struct Body {
            error: ServerError,
        }
        let response = request.send().await.map_err(|error| Error::outage(&error.without_url()))?;
        let status = response.status();
        if status == wanted {
            return Ok(response);
        }
        let error = response.json::<Body>().await.map(|body| body.error).unwrap_or_default();
        let said = error.message.as_deref().map(|message| self.clean(message));
        let explain = |or: &str| format!("{} (HTTP {status})", said.as_deref().unwrap_or(or));
        Err(match (status.as_u16(), Error::from(error)) {
            (_, Error::OutOfQuota) => Error::OutOfQuota,
            (401, _) | (_, Error::BadKey) => Error::BadKey,
            (408 | 429 | 500.., _) => Error::Unavailable(explain("try again later")),
            _ => Error::Refused(explain("check the base URL and the model")),
        })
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
