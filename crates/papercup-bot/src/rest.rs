//! Requests to Discord's REST API. Bodies are plain JSON, since twilight's lack `enforce_nonce`.

use std::{sync::Arc, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::Value;
use twilight_http::{
    Client,
    api_error::ApiError,
    error::ErrorType,
    request::{Form, Method, RequestBuilder},
};

use crate::error::{BotError, Result};

const RETRY_AFTER: [Duration; 4] = [
    Duration::from_millis(250),
    Duration::from_secs(1),
    Duration::from_secs(3),
    Duration::from_secs(8),
];

/// The pause from then on, for a persistent request.
const THROUGH_AN_OUTAGE: Duration = Duration::from_secs(10);

/// A request that is safe to send twice.
pub(crate) struct Request<'a> {
    method: Method,
    path: String,
    body: Option<Value>,
    /// A name and the content.
    file: Option<(&'a str, &'a str)>,
    needs: &'static str,
    is_persistent: bool,
}

impl<'a> Request<'a> {
    pub(crate) fn new(method: Method, path: impl Into<String>) -> Self {
        Self {
            method,
            path: path.into(),
            body: None,
            file: None,
            needs: "View Channel",
            is_persistent: false,
        }
    }

    pub(crate) fn get(path: impl Into<String>) -> Self {
        Self::new(Method::Get, path)
    }

    pub(crate) fn json(self, body: Value) -> Self {
        Self { body: Some(body), ..self }
    }

    pub(crate) fn file(self, file: Option<(&'a str, &'a str)>) -> Self {
        Self { file, ..self }
    }

    /// The permissions to name if it is forbidden.
    pub(crate) fn needs(self, needs: &'static str) -> Self {
        Self { needs, ..self }
    }

    /// It is tried until Discord answers, since words would be lost if it failed.
    pub(crate) fn persistent(self) -> Self {
        Self { is_persistent: true, ..self }
    }

    fn builder(&self) -> RequestBuilder {
        // These carry a token of their own, whose expiry says nothing about the bot's.
        let has_token = self.path.starts_with("interactions") || self.path.starts_with("webhooks");
        let builder =
            RequestBuilder::raw(self.method, self.path.clone()).use_authorization_token(!has_token);
        match (&self.body, self.file) {
            (Some(body), Some((name, content))) => builder.form(
                Form::new().json_part(b"payload_json", body.to_string().as_bytes()).file_part(
                    b"files[0]",
                    name.as_bytes(),
                    content.as_bytes(),
                ),
            ),
            (Some(body), None) => builder.json(body),
            (None, _) => builder,
        }
    }

    fn explain(&self, error: &twilight_http::Error) -> BotError {
        match error.kind() {
            ErrorType::Unauthorized => BotError::BadToken,
            ErrorType::Response { status, error: refusal, .. } => match (status.get(), refusal) {
                (401, _) => BotError::BadToken,
                (403, _) => {
                    BotError::Forbidden { place: "this channel".into(), needed: self.needs.into() }
                }
                (status @ 500.., _) => BotError::Unreachable(format!("it answered {status}")),
                (_, ApiError::General(refusal)) => {
                    BotError::Refused { code: refusal.code, message: refusal.message.clone() }
                }
                (_, other) => BotError::Refused { code: 0, message: other.to_string() },
            },
            ErrorType::Parsing { .. } => BotError::Unreachable("its answer made no sense".into()),
            _ => BotError::unreachable(error),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Rest(pub(crate) Arc<Client>);

impl Rest {
    pub(crate) async fn fetch<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<T> {
        let body = self.send(request).await?;
        serde_json::from_slice(&body)
            .map_err(|error| BotError::Unreachable(format!("its answer made no sense ({error})")))
    }

    /// Tries again for a while if there is no answer. twilight sees to rate limits.
    pub(crate) async fn send(&self, request: Request<'_>) -> Result<Vec<u8>> {
        let mut pauses = RETRY_AFTER.into_iter();
        loop {
            let why = match self.attempt(&request).await {
                Err(BotError::Unreachable(why)) => why,
                outcome => return outcome,
            };
            let pause = match pauses.next() {
                Some(pause) => pause,
                None if request.is_persistent => THROUGH_AN_OUTAGE,
                None => return Err(BotError::Unreachable(why)),
            };
            match pause {
                THROUGH_AN_OUTAGE => tracing::warn!("still trying to reach Discord: {why}"),
                _ => tracing::debug!("trying again: {why}"),
            }
            tokio::time::sleep(pause).await;
        }
    }

    async fn attempt(&self, request: &Request<'_>) -> Result<Vec<u8>> {
        let built = request.builder().build().map_err(|error| request.explain(&error))?;
        let response =
            self.0.request::<()>(built).await.map_err(|error| request.explain(&error))?;
        response.bytes().await.map_err(|error| BotError::unreachable(&error))
    }
}
