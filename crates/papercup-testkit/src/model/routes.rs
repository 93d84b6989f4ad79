use std::sync::Arc;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::request::Parts,
    response::{AppendHeaders, IntoResponse, Response},
};
use serde_json::json;

use super::{
    Dialect, ModelServer, Reply, Request, Shared, anthropic, chat, gemini, listing,
    reply::Rejection,
    request::list,
    responses,
    wire::{self, CACHED_TOKENS, INPUT_TOKENS, Writer},
};

/// Fits each of the schemas that Gemini CLI's routers ask for.
const ROUTING: &str = r#"{"reasoning":"","model_choice":"flash","next_speaker":"user","complexity_reasoning":"","complexity_score":1}"#;

pub(super) fn router(shared: Arc<Shared>) -> Router {
    Router::new().fallback(handle).layer(DefaultBodyLimit::disable()).with_state(shared)
}

async fn handle(State(shared): State<Arc<Shared>>, parts: Parts, body: Bytes) -> Response {
    let mut request = Request::new(parts, &body);
    let recalled = recall(&shared, &mut request);
    shared.requests.send_modify(|all| all.push(request.clone()));
    let dialect = request.dialect.unwrap_or(match &request.headers {
        headers if headers.contains_key("anthropic-version") => Dialect::Anthropic,
        headers if headers.contains_key("x-goog-api-key") => Dialect::Gemini,
        _ => Dialect::Chat,
    });
    let answer = async {
        let serial = {
            let mut state = shared.state();
            state.rules.check_key(dialect, &request)?;
            state.serial += 1;
            state.serial
        };
        recalled?;
        match request.dialect {
            Some(_) => generate(&shared, dialect, &request, serial).await,
            None => look_up(&shared, dialect, &request, serial),
        }
    };
    answer.await.unwrap_or_else(|rejection| wire::reject(dialect, rejection))
}

/// Puts the items of the conversation that a request names before its own.
fn recall(shared: &Shared, request: &mut Request) -> Result<(), Rejection> {
    if let Some(id) = request.body["conversation"].as_str() {
        let mut input = shared.state().conversations.items(id)?.clone();
        input.extend_from_slice(list(&request.body["input"]));
        let whole = json!({"instructions": request.body["instructions"], "input": input});
        request.entries = responses::entries(&whole).into();
    }
    Ok(())
}

fn look_up(
    shared: &Shared,
    dialect: Dialect,
    request: &Request,
    serial: u64,
) -> Result<Response, Rejection> {
    let (mut state, path) = (shared.state(), request.path.as_str());
    let body = if let Some(rest) = path.strip_prefix("/v1/conversations") {
        state.conversations.handle(request, rest, serial)?
    } else if path.ends_with("count_tokens") || path.ends_with("countTokens") {
        json!({"input_tokens": INPUT_TOKENS, "totalTokens": INPUT_TOKENS})
    // With a `client_version`, it is Codex asking for a catalog of its own.
    } else if path.ends_with("/models") && request.parameter("client_version").is_none() {
        let only = [ModelServer::MODEL.into()];
        listing::models(dialect, request, state.models.as_deref().unwrap_or(&only))
    } else {
        return Err(Rejection::new(404, "no such path"));
    };
    Ok(Json(body).into_response())
}

async fn generate(
    shared: &Arc<Shared>,
    dialect: Dialect,
    request: &Request,
    serial: u64,
) -> Result<Response, Rejection> {
    shared.state().rules.check(dialect, request)?;
    let mut reply = match request.is_turn() {
        true => shared.state().script.reply(request),
        false if request.wants_json() => Reply::deltas([ROUTING]),
        false => Reply::text("Untitled"),
    };
    if !reply.first_token_delay.is_zero() {
        tokio::time::sleep(reply.first_token_delay).await;
    }
    let headers = AppendHeaders(std::mem::take(&mut reply.headers));
    if let Some(rejection) = reply.rejection.take() {
        return Ok((headers, wire::reject(dialect, rejection)).into_response());
    }
    let input = reply.input_tokens.unwrap_or(INPUT_TOKENS).max(CACHED_TOKENS);
    let writer: Box<dyn Writer> = match dialect {
        Dialect::Anthropic => Box::new(anthropic::Message::new(request, serial, input)),
        Dialect::Chat => Box::new(chat::Completion::new(request, serial, input)),
        Dialect::Responses => {
            Box::new(responses::Response::new(request, serial, input, shared.clone()))
        }
        Dialect::Gemini => Box::new(gemini::Candidate::new(request, serial, input)),
    };
    Ok((headers, wire::respond(writer, reply, request.streams()).await).into_response())
}
