//! The server-sent events of a response, of bounded size each and together.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use futures_util::{StreamExt, stream::BoxStream};
use reqwest::{Response, header::CONTENT_TYPE};
use serde_json::Value;
use sse_stream::{Sse, SseByteStream};

use crate::{
    endpoint::read_body,
    failure::{Failure, Kind},
};

const MAX_EVENT_BYTES: usize = 16 << 20;
/// A model's longest message, at 128,000 tokens and an event for each, comes to under half of this.
const MAX_STREAM_BYTES: usize = 128 << 20;

pub(crate) struct Events {
    stream: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    /// The bytes that the parser has been given since its last event.
    pending: Arc<AtomicUsize>,
    total: usize,
}

impl Events {
    pub(crate) async fn open(mut response: Response) -> Result<Self, Failure> {
        let media_type = response.headers().get(CONTENT_TYPE).map(|value| value.as_bytes());
        let is = |name: &str| media_type.is_some_and(|found| found.starts_with(name.as_bytes()));
        if is("application/json") || is("text/html") {
            let body: Value =
                serde_json::from_slice(&read_body(&mut response).await?).unwrap_or_default();
            return Err(match body.get("error") {
                Some(_) => Failure::reported(None, &body),
                None => Failure::new(Kind::Foreign, "did not answer with an event stream"),
            });
        }
        let pending = Arc::new(AtomicUsize::new(0));
        let counter = pending.clone();
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(io::Error::other)?;
            match counter.fetch_add(chunk.len(), Relaxed) {
                ..=MAX_EVENT_BYTES => Ok(chunk),
                _ => Err(io::Error::from(io::ErrorKind::OutOfMemory)),
            }
        });
        Ok(Self { stream: SseByteStream::new(chunks).boxed(), pending, total: 0 })
    }

    /// The next event's JSON. Chat's `[DONE]` comes as that string.
    pub(crate) async fn next(&mut self) -> Result<Option<Value>, Failure> {
        while let Some(event) = self.stream.next().await {
            let event = event.map_err(failure)?;
            self.total += self.pending.swap(0, Relaxed);
            if self.total > MAX_STREAM_BYTES {
                return Err(Failure::too_large(MAX_STREAM_BYTES));
            }
            let event: Value = match event.data.as_deref().map(str::trim) {
                None | Some("") => continue,
                Some(done @ "[DONE]") => done.into(),
                Some(data) => serde_json::from_str(data)
                    .map_err(|_| Failure::new(Kind::Foreign, "sent an event that is not JSON"))?,
            };
            if !event["error"].is_null() || event["type"] == "error" {
                return Err(Failure::reported(None, &event));
            }
            return Ok(Some(event));
        }
        Ok(None)
    }
}

fn failure(error: sse_stream::Error) -> Failure {
    let sse_stream::Error::Body(cause) = error else {
        return Failure::new(Kind::Foreign, "sent an event that is not text");
    };
    let transport =
        cause.downcast::<io::Error>().ok().and_then(|io| io.downcast::<reqwest::Error>().ok());
    transport.map_or_else(|| Failure::too_large(MAX_EVENT_BYTES), Failure::from)
}
