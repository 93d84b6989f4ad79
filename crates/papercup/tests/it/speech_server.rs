//! A stand-in for OpenAI's `/audio` endpoints, with the rules that its Python SDK documents.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{
    Json, Router,
    body::Body,
    extract::{ConnectInfo, DefaultBodyLimit, Multipart, Request, State},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use futures_util::{StreamExt, stream};
use papercup_audio::{SampleRate, file};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub(crate) const KEY: &str = "sk-for-the-speech-server";
/// What it hears in any audio.
pub(crate) const HEARD: &str = "Bitte starte die Tests.";
/// It says everything as a tone of a second, after a silence as long.
pub(crate) const RATE: u32 = 24_000;

const FORM_FIELDS: [&str; 7] =
    ["model", "language", "languages[]", "keywords[]", "prompt", "response_format", "temperature"];
const SPEECH_FIELDS: [&str; 7] =
    ["input", "model", "voice", "instructions", "response_format", "speed", "stream_format"];

#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Fault {
    Hang,
    Overloaded,
    Redirect,
    /// A page with status 200.
    Portal,
    StallInSound,
}

#[derive(Default)]
pub(crate) struct Log {
    pub(crate) fault: Option<Fault>,
    pub(crate) keys: HashSet<String>,
    pub(crate) connections: HashSet<SocketAddr>,
    /// Of all requests but for the list of models.
    pub(crate) paths: Vec<String>,
    pub(crate) forms: Vec<HashMap<String, String>>,
    pub(crate) spoken: Vec<String>,
}

type Shared = Arc<Mutex<Log>>;

pub(crate) struct AudioServer {
    pub(crate) url: String,
    log: Shared,
}

impl AudioServer {
    pub(crate) async fn start() -> Self {
        let (listener, log) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Shared::default());
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let router = Router::new()
            .route("/v1/models", get(async || Json(json!({"object": "list", "data": []}))))
            .route("/v1/audio/transcriptions", post(transcribe))
            .route("/v1/audio/speech", post(speak))
            .layer(DefaultBodyLimit::max(25 << 20))
            .layer(middleware::from_fn_with_state(log.clone(), admit))
            .with_state(log.clone());
        let service = router.into_make_service_with_connect_info::<SocketAddr>();
        tokio::spawn(axum::serve(listener, service).into_future());
        Self { url, log }
    }

    pub(crate) fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap()
    }
}

struct Refusal(StatusCode, String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let error = json!({"message": self.1, "type": "invalid_request_error"});
        (self.0, Json(json!({"error": error}))).into_response()
    }
}

fn require(holds: bool, rule: &str) -> Result<(), Refusal> {
    holds.then_some(()).ok_or_else(|| Refusal(StatusCode::BAD_REQUEST, rule.into()))
}

async fn admit(
    State(log): State<Shared>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let key = request.headers().get(header::AUTHORIZATION).and_then(|it| it.to_str().ok());
    let key = key.and_then(|it| it.strip_prefix("Bearer ")).unwrap_or_default().to_owned();
    let fault = {
        let mut log = log.lock().unwrap();
        log.keys.insert(key.clone());
        log.connections.insert(peer);
        log.paths.extend(Some(request.uri().path().into()).filter(|path| path != "/v1/models"));
        log.fault
    };
    let refusal = |status, message| Refusal(status, message).into_response();
    let response = match fault {
        _ if key != KEY => refusal(StatusCode::UNAUTHORIZED, format!("Incorrect API key: {key}")),
        Some(Fault::Hang) => std::future::pending().await,
        Some(Fault::Overloaded) => refusal(StatusCode::SERVICE_UNAVAILABLE, "Slow down".into()),
        Some(Fault::Redirect) => Redirect::temporary("/elsewhere").into_response(),
        Some(Fault::Portal) => "<html>Sign in to this network</html>".into_response(),
        Some(Fault::StallInSound) | None => return next.run(request).await,
    };
    // Closing on a client that still sends would give it a reset in place of the answer.
    axum::body::to_bytes(request.into_body(), usize::MAX).await.ok();
    response
}

async fn transcribe(State(log): State<Shared>, mut parts: Multipart) -> Result<Response, Refusal> {
    let (mut form, mut length) = (HashMap::new(), Duration::ZERO);
    while let Some(part) = parts.next_field().await.unwrap() {
        let name = part.name().unwrap().to_owned();
        if name == "file" {
            require(part.file_name().is_some_and(|it| it.ends_with(".wav")), "Unknown format")?;
            let saved = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&saved, part.bytes().await.unwrap()).unwrap();
            length = file::read(saved.path(), SampleRate::SPEECH).unwrap().duration();
        } else {
            require(FORM_FIELDS.contains(&&*name), "Unknown parameter")?;
            form.insert(name, part.text().await.unwrap());
        }
    }
    require(length >= Duration::from_millis(100), "Audio file is too short")?;
    let model = form.get("model").map_or("", String::as_str);
    require(["gpt-transcribe", "whisper-1"].contains(&model), "The model does not exist")?;
    let is_new = model == "gpt-transcribe";
    require(!form.contains_key(if is_new { "language" } else { "languages[]" }), "Unsupported")?;
    require(form.get("response_format").is_none_or(|it| it == "json"), "Unsupported format")?;
    log.lock().unwrap().forms.push(form);
    let mut answer = json!({"text": HEARD});
    if is_new {
        answer["languages"] = json!([{"code": "de"}]);
    }
    Ok(Json(answer).into_response())
}

async fn speak(State(log): State<Shared>, Json(body): Json<Value>) -> Result<Body, Refusal> {
    let is_known = |name: &String| SPEECH_FIELDS.contains(&name.as_str());
    require(body.as_object().unwrap().keys().all(is_known), "Unknown parameter")?;
    require(body["model"] == "tts-1", "The model does not exist")?;
    require(body["voice"] == "marin", "The voice does not exist")?;
    let input = body["input"].as_str().unwrap_or_default();
    require((1..=4096).contains(&input.chars().count()), "The input's length is out of range")?;
    // The default is MP3.
    require(body["response_format"] == "wav", "The stand-in has WAV alone")?;
    let mut log = log.lock().unwrap();
    log.spoken.push(input.into());

    // A stream's lengths are not known when its header is sent.
    let format = [&[1, 0, 1, 0], &RATE.to_le_bytes(), &(2 * RATE).to_le_bytes(), &[2, 0, 16, 0]];
    let mut wav = b"RIFF\xff\xff\xff\xffWAVEfmt \x10\0\0\0".to_vec();
    wav.extend(format.into_iter().flatten());
    wav.extend(b"LIST\x03\0\0\0abc\0data\xff\xff\xff\xff");
    let tone = (0..RATE).map(|at| ((at as f32 * 0.1).cos() * 10_000.0) as i16);
    wav.extend((0..RATE).map(|_| 0).chain(tone).flat_map(i16::to_le_bytes));
    let (head, rest) = wav.split_at(30);
    let chunks = head.chunks(7).chain(rest.chunks(4001)).map(|it| Ok::<_, Infallible>(it.to_vec()));
    let stall = stream::pending().take(usize::from(log.fault == Some(Fault::StallInSound)));
    Ok(Body::from_stream(stream::iter(chunks.collect::<Vec<_>>()).chain(stall)))
}
