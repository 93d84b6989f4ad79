//! Plays a [`Reply`] in any dialect.

use std::{convert::Infallible, future::pending};

use axum::{
    Json,
    body::Body,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use futures_util::stream;
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::sleep};

use super::{
    Dialect, Reply,
    reply::{Ending, Rejection},
    rules::BAD_GEMINI_KEY,
};

/// By default a reply reports this many input tokens, of which [`CACHED_TOKENS`] came from the cache.
pub(super) const INPUT_TOKENS: u64 = 30;
pub(super) const CACHED_TOKENS: u64 = 20;
pub(super) const OUTPUT_TOKENS: u64 = 5;

/// Writes one message: as events, and at the same time as a whole.
pub(super) trait Writer: Send {
    fn begin(&mut self) -> Vec<Value>;
    fn thinking(&mut self, thought: &str) -> Vec<Value>;
    fn text(&mut self, delta: &str) -> Vec<Value>;
    fn call(&mut self, name: &str, input: &Value) -> Vec<Value>;
    fn end(&mut self, ending: &Ending) -> Vec<Value>;
    fn error(&mut self, message: &str) -> Value;
    /// The message so far, as the body of a response that does not stream.
    fn whole(&self) -> Value;
}

pub(super) async fn respond(mut writer: Box<dyn Writer>, reply: Reply, streams: bool) -> Response {
    // With room for one event, the script advances no faster than the client reads.
    let (sender, mut events) = mpsc::channel(1);
    let playing = async move {
        tokio::select! {
            _ = play(&mut *writer, &reply, &sender) => {}
            () = sender.closed() => {}
        }
        writer.whole()
    };
    if !streams {
        let (whole, ()) = tokio::join!(playing, async { while events.recv().await.is_some() {} });
        return Json(whole).into_response();
    }
    tokio::spawn(playing);
    let frames = stream::poll_fn(move |cx| {
        events.poll_recv(cx).map(|event| event.map(|event| Ok::<_, Infallible>(frame(&event))))
    });
    ([("content-type", "text/event-stream")], Body::from_stream(frames)).into_response()
}

async fn play(writer: &mut dyn Writer, reply: &Reply, sender: &mpsc::Sender<Value>) {
    let send = async |events: Vec<Value>| {
        for event in events {
            sender.send(event).await.ok();
        }
    };
    send(writer.begin()).await;
    if let Some(thought) = &reply.thinking {
        send(writer.thinking(thought)).await;
    }
    let words = if reply.ending == Ending::Endless { u64::MAX } else { 0 };
    let endless = (1..=words).map(|count| format!("Word {count}. "));
    for (index, delta) in reply.deltas.iter().cloned().chain(endless).enumerate() {
        if index > 0 && !reply.token_delay.is_zero() {
            sleep(reply.token_delay).await;
        }
        send(writer.text(&delta)).await;
    }
    for (name, input) in &reply.calls {
        send(writer.call(name, input)).await;
    }
    match &reply.ending {
        Ending::CutShort => {}
        Ending::Stall => pending().await,
        Ending::Error(message) => send(vec![writer.error(message)]).await,
        ending => send(writer.end(ending)).await,
    }
}

fn frame(event: &Value) -> String {
    match (event.as_str(), event["type"].as_str()) {
        (Some(raw), _) => format!("data: {raw}\n\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    }
}

/// Splits a call's arguments in two, as the services send them in pieces.
pub(super) fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

pub(super) fn reject(dialect: Dialect, rejection: Rejection) -> Response {
    let Rejection { status, message } = rejection;
    let body = error_body(dialect, status, &message);
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, Json(body)).into_response()
}

pub(super) fn error_body(dialect: Dialect, status: u16, message: &str) -> Value {
    let (anthropic, openai, gemini) = match status {
        401 => ("authentication_error", Some("invalid_api_key"), "UNAUTHENTICATED"),
        403 => ("permission_error", None, "PERMISSION_DENIED"),
        404 => ("not_found_error", None, "NOT_FOUND"),
        429 => ("rate_limit_error", Some("rate_limit_exceeded"), "RESOURCE_EXHAUSTED"),
        503 => ("api_error", Some("server_is_overloaded"), "UNAVAILABLE"),
        529 => ("overloaded_error", Some("server_is_overloaded"), "UNAVAILABLE"),
        500.. => ("api_error", Some("server_error"), "INTERNAL"),
        _ => ("invalid_request_error", None, "INVALID_ARGUMENT"),
    };
    match dialect {
        Dialect::Anthropic => {
            json!({"type": "error", "error": {"type": anthropic, "message": message}})
        }
        Dialect::Chat | Dialect::Responses => {
            let kind = if status < 500 { "invalid_request_error" } else { "server_error" };
            json!({"error": {"message": message, "type": kind, "param": null, "code": openai}})
        }
        Dialect::Gemini if message == BAD_GEMINI_KEY => {
            let details = json!([{"reason": "API_KEY_INVALID"}]);
            json!({"error": {"code": status, "message": message, "status": gemini, "details": details}})
        }
        Dialect::Gemini => json!({"error": {"code": status, "message": message, "status": gemini}}),
    }
}
