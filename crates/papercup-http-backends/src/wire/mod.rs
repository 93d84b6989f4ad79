//! The wire formats. Each turns a conversation into a request and events into a reply; none does I/O.

mod anthropic;
mod chat;
mod gemini;
mod responses;

pub(crate) use anthropic::Anthropic;
use base64::prelude::{BASE64_STANDARD, Engine};
pub(crate) use chat::Chat;
pub(crate) use gemini::Gemini;
use papercup_backend::{
    Effort, HistoryItem, Image, Model, NativeId, StopReason, ToolCall, ToolCallId, ToolResult,
    ToolSpec, Usage,
};
pub(crate) use responses::Responses;
use serde_json::{Map, Value, value::RawValue};

use crate::failure::Failure;

/// The defaults are OpenAI's conventions.
pub(crate) trait Wire: Send + Sync {
    /// The path under which the API lies, given the user's, which has no trailing slash.
    fn base_path(&self, path: &str) -> String {
        let path = path.trim_end_matches("/chat/completions");
        if path.split('/').any(is_version) { path.into() } else { format!("{path}/v1") }
    }

    fn headers(&self, key: &str) -> Vec<(&'static str, String)> {
        vec![("authorization", format!("Bearer {key}"))]
    }

    fn model_page(&self, page: &Value) -> ModelPage {
        // Together sends a bare list.
        let models = models(page.get("data").unwrap_or(page), "shutdown_date");
        ModelPage { next: next_page(page, "after"), models }
    }

    /// A message of the user. `text` may be blank if there are images.
    fn prompt(&self, text: &str, images: &[Image]) -> Value;

    /// The text of `item`, if [`prompt`](Self::prompt) made it.
    fn prompt_text(&self, item: &Value) -> Option<String>;

    /// A message of the model with just this text.
    fn said(&self, text: &str) -> Value;

    /// What stands for a reply that never came, where the roles must alternate.
    fn filler(&self) -> Option<&'static str> {
        None
    }

    /// The items that answer all the calls of one message.
    fn results(&self, results: &[(ToolCall, ToolResult)]) -> Vec<Value>;

    /// `None` if nothing else is left of it.
    fn without_reasoning(&self, item: Value) -> Option<Value>;

    /// The efforts to try in turn for as little thinking as a model allows.
    fn least_efforts(&self) -> &'static [Effort] {
        &[Effort::None, Effort::Minimal, Effort::Low]
    }

    fn post(&self, question: &Question) -> Post;

    fn decoder(&self) -> Box<dyn Decoder>;
}

/// Reads the events of one message.
pub(crate) trait Decoder: Send + Sync {
    /// Gives the text that this event adds to the reply.
    fn feed(&mut self, event: Value) -> Result<String, Failure>;

    fn is_complete(&self) -> bool;

    /// Whether reasoning has come in a field of its own.
    fn has_reasoning(&self) -> bool {
        false
    }

    /// The tokens reported so far.
    fn usage(&self) -> Option<Usage>;

    fn finish(self: Box<Self>) -> Reply;
}

/// All that goes into a request for a reply.
pub(crate) struct Question<'a> {
    pub(crate) model: &'a str,
    pub(crate) system_prompt: Option<&'a str>,
    pub(crate) effort: Option<Effort>,
    pub(crate) tools: Vec<&'a ToolSpec>,
    pub(crate) items: &'a [HistoryItem],
    pub(crate) conversation: Option<&'a NativeId>,
}

pub(crate) struct Post {
    pub(crate) path: Vec<String>,
    pub(crate) query: &'static [(&'static str, &'static str)],
    pub(crate) body: String,
}

/// One message of the model.
pub(crate) struct Reply {
    /// What goes into the history.
    pub(crate) items: Vec<Value>,
    pub(crate) calls: Vec<ToolCall>,
    pub(crate) stop: StopReason,
}

pub(crate) struct ModelPage {
    pub(crate) models: Vec<Model>,
    /// The query parameter that leads to the next page.
    pub(crate) next: Option<(&'static str, String)>,
}

impl Question<'_> {
    /// Null if there are none, since some servers refuse an empty list.
    fn tools(&self, declare: impl Fn(&ToolSpec) -> Value) -> Value {
        if self.tools.is_empty() {
            Value::Null
        } else {
            self.tools.iter().copied().map(declare).collect()
        }
    }
}

impl Post {
    /// The body has those of `fields` that are not null, and `items`, copied without being parsed.
    fn new<'a>(
        path: &[&str],
        fields: Value,
        items_field: &str,
        items: impl IntoIterator<Item = &'a HistoryItem>,
    ) -> Self {
        let fields = fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let fields: String = fields.map(|(name, value)| format!("\"{name}\":{value},")).collect();
        let opening = format!("{{{fields}\"{items_field}\":[");
        // A long history is megabytes, so it is copied only once.
        let mut parts = vec![opening.as_str()];
        for item in items {
            parts.extend([item.get(), ","]);
        }
        parts.pop_if(|last| *last == ",");
        parts.push("]}");
        let body = parts.concat();
        Self { path: path.iter().map(|&segment| segment.into()).collect(), query: &[], body }
    }
}

pub(crate) fn item(value: &Value) -> HistoryItem {
    serde_json::value::to_raw_value(value).expect("a JSON value can be written as JSON")
}

pub(crate) fn parse(item: &RawValue) -> Value {
    serde_json::from_str(item.get()).unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of content that is either a string or a list of parts.
pub(crate) fn joined_text(content: &Value) -> String {
    let parts = list(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect()
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn append(fields: &mut Map<String, Value>, name: &str, more: &str) {
    match fields.get_mut(name) {
        Some(Value::String(text)) => text.push_str(more),
        _ => drop(fields.insert(name.into(), more.into())),
    }
}

fn is_version(segment: &str) -> bool {
    segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// For the APIs whose own clients always add the version to a base URL.
fn ending_in_version(path: &str, version: &str) -> String {
    if path.rsplit('/').next().is_some_and(is_version) {
        path.into()
    } else {
        format!("{path}/{version}")
    }
}

fn models(entries: &Value, shutdown_field: &str) -> Vec<Model> {
    let model = |entry: &Value| {
        let mut model = Model::new(entry["id"].as_str()?);
        let shutdown = entry[shutdown_field].as_str().and_then(|time| time.split('T').next());
        model.shutdown_date = shutdown.map(Into::into);
        Some(model)
    };
    list(entries).iter().filter_map(model).collect()
}

fn next_page(page: &Value, parameter: &'static str) -> Option<(&'static str, String)> {
    let last = page["last_id"].as_str().filter(|_| page["has_more"] == true)?;
    Some((parameter, last.into()))
}

/// The parts of a prompt: its images, then its text unless that is blank.
fn prompt_parts(
    text: &str,
    images: &[Image],
    text_part: impl Fn(&str) -> Value,
    image_part: impl Fn(&str, String) -> Value,
) -> Vec<Value> {
    let images = images.iter().map(|i| image_part(&i.media_type, BASE64_STANDARD.encode(&i.bytes)));
    images.chain((!text.trim().is_empty()).then(|| text_part(text))).collect()
}

/// A call whose arguments came as text. If that is not JSON the input is the text, which no tool takes.
fn call(id: &str, name: &str, arguments: &str) -> ToolCall {
    let input = match arguments.trim() {
        "" => Value::Object(Map::new()),
        text => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
    };
    ToolCall { id: ToolCallId(id.into()), name: name.into(), input }
}

/// Begins the id that a call gets when the server gave it none.
const OWN_ID: &str = "papercup_";

fn call_id(given: &Value) -> String {
    match string(given) {
        "" => format!("{OWN_ID}{:x}", uuid::Uuid::new_v4().as_u64_pair().1),
        id => id.into(),
    }
}

/// Usage from an API whose count of input includes what was read from the cache or written to it.
fn inclusive_usage(model: &Value, input: u64, read: u64, written: u64, output: u64) -> Usage {
    Usage {
        model: model.as_str().map(Into::into),
        input_tokens: input.saturating_sub(read).saturating_sub(written),
        cache_read_tokens: read,
        cache_write_tokens: written,
        output_tokens: output,
        ..Usage::default()
    }
}
