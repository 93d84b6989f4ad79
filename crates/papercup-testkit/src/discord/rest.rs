//! The REST API: reading requests, and routing them.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, FromRequest, Multipart, Path, Query, Request, State},
    http::{HeaderMap, StatusCode, header},
    response::{AppendHeaders, IntoResponse, Response},
    routing::{any, get},
};
use serde_json::{Value, json};

use super::{
    Discord, File, Id, Permission,
    refusal::{Refusal, Result, require},
    world::{Shared, World},
};

const LARGEST_REQUEST: usize = 25 << 20;

type Parameters = HashMap<String, String>;

/// What a request carries.
#[derive(Default)]
pub(super) struct Body {
    pub(super) json: Value,
    pub(super) files: Vec<File>,
}

pub(super) fn router(shared: Arc<Shared>) -> Router {
    Router::new()
        .route("/api/v10/{*path}", any(api))
        .route("/attachments/{message}/{file}", get(download))
        // Room to read a request that is too large, so that its sender gets to see the refusal.
        .layer(DefaultBodyLimit::max(4 * LARGEST_REQUEST))
        .with_state(shared)
}

async fn download(State(shared): State<Arc<Shared>>, Path(ids): Path<(Id, Id)>) -> Response {
    shared.change(|world| {
        world.log.push(format!("GET attachments/{}/{}", ids.0, ids.1));
        let holder = world.messages.get(&ids.0).map(|it| it.snapshot.as_deref().unwrap_or(it));
        let mut files = holder.into_iter().flat_map(|message| &message.files);
        match files.find(|file| file.id == ids.1) {
            Some(file) => ([(header::CONTENT_TYPE, file.content_type.clone())], file.bytes.clone())
                .into_response(),
            None => StatusCode::NOT_FOUND.into_response(),
        }
    })
}

async fn api(
    State(shared): State<Arc<Shared>>,
    Path(path): Path<String>,
    Query(query): Query<Parameters>,
    headers: HeaderMap,
    request: Request,
) -> Response {
    let method = request.method().to_string();
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let body = read_body(request, header(header::CONTENT_TYPE)).await;
    let size = header(header::CONTENT_LENGTH).parse().unwrap_or(0);
    let body = if LARGEST_REQUEST < size { Err(Refusal::TOO_LARGE) } else { body };
    let parts: Vec<_> = path.split('/').collect();
    let is_authorized = matches!(parts[..], ["interactions" | "webhooks", ..] | ["gateway"])
        || header(header::AUTHORIZATION).strip_prefix("Bot ") == Some(Discord::TOKEN);
    let request = format!("{method} {path}");
    shared.change(|world| {
        world.log.push(request.clone());
        if !is_authorized {
            return world.refuse(&request, &Refusal::UNAUTHORIZED);
        }
        if let Some((start, left @ 1..)) = &mut world.outage
            && request.starts_with(start.as_str())
        {
            *left -= 1;
            return StatusCode::BAD_GATEWAY.into_response();
        }
        let verdict = world.rate_limits.check(&method, &parts);
        let response = if let Some(limited) = verdict.limited {
            world.log.push(format!("rate limited: {request}"));
            if limited.was_warned {
                world.violate(429, format!("{request}: sent before the wait that a 429 asked for"));
            }
            let body = json!({
                "message": "You are being rate limited.",
                "retry_after": limited.retry_after, "global": limited.is_global,
            });
            (StatusCode::TOO_MANY_REQUESTS, Json(body)).into_response()
        } else {
            match body.and_then(|body| world.route(&method, &parts, &query, body)) {
                Ok(Value::Null) => StatusCode::NO_CONTENT.into_response(),
                Ok(value) => Json(value).into_response(),
                Err(refusal) => world.refuse(&request, &refusal),
            }
        };
        if world.response_to_lose.take_if(|part| path.contains(part.as_str())).is_some() {
            return StatusCode::BAD_GATEWAY.into_response();
        }
        (AppendHeaders(verdict.headers), response).into_response()
    })
}

async fn read_body(request: Request, content_type: &str) -> Result<Body> {
    let parse = |bytes: &[u8]| serde_json::from_slice(bytes).map_err(|_| Refusal::INVALID_JSON);
    let mut body = Body::default();
    if !content_type.starts_with("multipart/form-data") {
        let bytes = Bytes::from_request(request, &()).await.map_err(|_| Refusal::TOO_LARGE)?;
        if !bytes.is_empty() {
            require(content_type.starts_with("application/json"), "body", "Must be JSON.")?;
            body.json = parse(&bytes)?;
        }
        return Ok(body);
    }
    let mut form =
        Multipart::from_request(request, &()).await.map_err(|_| Refusal::INVALID_JSON)?;
    while let Some(field) = form.next_field().await.map_err(|_| Refusal::INVALID_JSON)? {
        let name = field.file_name().map(str::to_owned);
        let content_type = field.content_type().unwrap_or("application/octet-stream").to_owned();
        let bytes = field.bytes().await.map_err(|_| Refusal::TOO_LARGE)?;
        match name {
            Some(name) => body.files.push(File::new(&name, &content_type, bytes)),
            None => body.json = parse(&bytes)?,
        }
    }
    Ok(body)
}

pub(super) fn id(part: &str) -> Result<Id> {
    let id = part.parse();
    require(id.is_ok(), "id", "Value is not snowflake.").map(|()| id.unwrap_or_default())
}

impl World {
    fn refuse(&mut self, request: &str, refusal: &Refusal) -> Response {
        let code = if refusal.code == 0 { refusal.status.into() } else { refusal.code };
        // A bot can learn of a deletion only afterwards, so it has broken no rule.
        let is_deleted = |part: &str| part.parse().is_ok_and(|id| self.deleted.contains(&id));
        if !(refusal.status == 404 && request.split('/').any(is_deleted)) {
            self.violate(code, format!("{request}: {}", refusal.body()));
        }
        let status = StatusCode::from_u16(refusal.status).unwrap_or(StatusCode::BAD_REQUEST);
        (status, Json(refusal.body())).into_response()
    }

    /// `Null` stands for "204 No Content".
    fn route(
        &mut self,
        method: &str,
        path: &[&str],
        query: &Parameters,
        body: Body,
    ) -> Result<Value> {
        match (method, path) {
            ("GET", ["gateway"]) => Ok(json!({"url": self.gateway_url})),
            ("GET", ["gateway", "bot"]) => Ok(json!({
                "url": self.gateway_url, "shards": 1,
                "session_start_limit":
                    {"total": 1000, "remaining": 1000, "reset_after": 86_400_000, "max_concurrency": 1},
            })),
            ("GET", ["users", "@me"]) => Ok(self.current_user_json()),
            ("GET", ["users", "@me", "guilds"]) => Ok(json!([self.partial_guild_json()])),
            ("POST", ["users", "@me", "channels"]) => self.open_dm(&body.json),
            ("GET", ["users", user]) => {
                self.known(id(user)?).map(|user| self.user_json(user)).ok_or(Refusal::UNKNOWN_USER)
            }
            ("GET", ["applications", "@me"] | ["oauth2", "applications", "@me"]) => {
                Ok(self.application_json())
            }
            (_, ["applications", application, rest @ ..]) if id(application)? == Discord::BOT => {
                self.route_commands(method, rest, &body.json)
            }
            (_, ["guilds", guild, ..]) if id(guild)? != Discord::GUILD => {
                Err(Refusal::UNKNOWN_GUILD)
            }
            ("GET", ["guilds", _, rest @ ..]) => self.route_guild(rest),
            (_, ["channels", channel, rest @ ..]) => {
                self.check_permission(id(channel)?, Permission::ViewChannel)?;
                self.route_channel(method, id(channel)?, rest, query, body)
            }
            ("POST", ["interactions", interaction, token, "callback"]) => {
                let with_response = query.get("with_response").is_some_and(|value| value == "true");
                self.acknowledge(id(interaction)?, token, body, with_response)
            }
            (_, ["webhooks", application, token, rest @ ..])
                if id(application)? == Discord::BOT =>
            {
                self.route_webhook(method, token, rest, body)
            }
            _ => Err(Refusal::NO_ROUTE),
        }
    }

    fn route_guild(&self, path: &[&str]) -> Result<Value> {
        match path {
            [] => Ok(self.guild_json()),
            ["roles"] => Ok(self.guild_json()["roles"].take()),
            ["channels"] => Ok(self.guild_create_json()["channels"].take()),
            ["threads", "active"] => {
                Ok(json!({"threads": self.guild_create_json()["threads"], "members": []}))
            }
            ["members", user] => {
                let user = self.known(id(user)?).ok_or(Refusal::UNKNOWN_MEMBER)?;
                Ok(self.member_json(user))
            }
            ["voice-states", user] => {
                let user = if *user == "@me" { Discord::BOT } else { id(user)? };
                self.voice_channel_of(user).ok_or(Refusal::UNKNOWN_VOICE_STATE)?;
                Ok(self.voice_state_json(user))
            }
            _ => Err(Refusal::NO_ROUTE),
        }
    }

    fn route_channel(
        &mut self,
        method: &str,
        channel: Id,
        path: &[&str],
        query: &Parameters,
        body: Body,
    ) -> Result<Value> {
        match (method, path) {
            ("GET", []) => Ok(self.channel_json(&self.channels[&channel])),
            ("PATCH", []) => self.edit_thread(channel, &body.json),
            ("POST", ["typing"]) => self.check_may_send(channel).map(|()| Value::Null),
            ("POST", ["threads"]) => self.create_thread(channel, None, &body.json),
            ("PUT", ["thread-members", _]) => {
                self.check_not_archived(channel).map(|()| Value::Null)
            }
            ("GET", ["messages"]) => self.list_messages(channel, query),
            ("POST", ["messages"]) => self.create_message(channel, body),
            (_, ["messages", message, rest @ ..]) => {
                let found = self.messages.get(&id(message)?);
                let found = found.filter(|found| found.channel == channel && !found.is_ephemeral());
                let (message, author) =
                    found.map(|m| (m.id, m.author)).ok_or(Refusal::UNKNOWN_MESSAGE)?;
                match (method, rest) {
                    ("GET", []) => self
                        .check_permission(channel, Permission::ReadMessageHistory)
                        .map(|()| self.fetched_message_json(message)),
                    ("PATCH", []) if author != Discord::BOT => Err(Refusal::NOT_THE_AUTHOR),
                    ("PATCH", []) => {
                        self.check_not_archived(channel)?;
                        self.check_may_attach(channel, &body)?;
                        self.edit_message(message, body, false)
                    }
                    ("DELETE", []) if author != Discord::BOT => Err(Refusal::MISSING_PERMISSIONS),
                    ("DELETE", []) => Ok(self.delete_message(message)),
                    ("POST", ["threads"]) => self.create_thread(channel, Some(message), &body.json),
                    ("PUT" | "DELETE", ["reactions", emoji, "@me"]) => {
                        self.react(channel, message, emoji, method == "PUT")
                    }
                    _ => Err(Refusal::NO_ROUTE),
                }
            }
            _ => Err(Refusal::NO_ROUTE),
        }
    }
}
