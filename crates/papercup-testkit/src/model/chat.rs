//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::{
    Dialect, Request,
    reply::Ending,
    request::{Entry, list, string, texts},
    wire::{CACHED_TOKENS, OUTPUT_TOKENS, Writer, error_body, halves},
};

pub(super) fn entries(body: &Value) -> Vec<Entry> {
    let mut entries = Vec::new();
    for message in list(&body["messages"]) {
        let texts = texts(&message["content"]);
        match message["role"].as_str() {
            Some("assistant") => entries.push(Entry::Assistant {
                text: texts.collect(),
                calls: list(&message["tool_calls"])
                    .iter()
                    .map(|call| string(&call["id"]))
                    .collect(),
            }),
            Some("tool") => entries.push(Entry::ToolResult {
                call: string(&message["tool_call_id"]),
                output: texts.collect(),
            }),
            Some("user") => entries.extend(texts.map(Entry::User)),
            _ => entries.extend(texts.map(Entry::System)),
        }
    }
    entries
}

#[derive(Default)]
pub(super) struct Completion {
    serial: u64,
    input_tokens: u64,
    model: String,
    streams_usage: bool,
    text: String,
    calls: Vec<Value>,
    finish_reason: Option<&'static str>,
}

impl Completion {
    pub(super) fn new(request: &Request, serial: u64, input_tokens: u64) -> Self {
        let streams_usage = request.body["stream_options"]["include_usage"] == true;
        Self {
            serial,
            input_tokens,
            model: request.model().into(),
            streams_usage,
            ..Self::default()
        }
    }

    fn envelope(&self, object: &str, choices: Value) -> Value {
        let id = format!("chatcmpl-{}", self.serial);
        json!({"id": id, "object": object, "created": 1, "model": self.model, "choices": choices})
    }

    fn with_usage(&self, mut envelope: Value) -> Value {
        envelope["usage"] = json!({
            "prompt_tokens": self.input_tokens,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": self.input_tokens + OUTPUT_TOKENS,
        });
        envelope
    }

    fn chunk(&self, delta: Value) -> Value {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": self.finish_reason});
        self.envelope("chat.completion.chunk", json!([choice]))
    }
}

impl Writer for Completion {
    fn begin(&mut self) -> Vec<Value> {
        vec![self.chunk(json!({"role": "assistant", "content": ""}))]
    }

    fn thinking(&mut self, thought: &str) -> Vec<Value> {
        halves(thought).map(|half| self.chunk(json!({"reasoning_content": half}))).into()
    }

    fn text(&mut self, delta: &str) -> Vec<Value> {
        self.text += delta;
        vec![self.chunk(json!({"content": delta}))]
    }

    fn call(&mut self, name: &str, input: &Value) -> Vec<Value> {
        let (index, arguments) = (self.calls.len(), input.to_string());
        let id = format!("call_{}_{index}", self.serial);
        let call = |arguments| {
            let function = json!({"name": name, "arguments": arguments});
            json!({"index": index, "id": id, "type": "function", "function": function})
        };
        self.calls.push(call(arguments.as_str()));
        let pieces =
            halves(&arguments).map(|half| json!({"index": index, "function": {"arguments": half}}));
        let pieces = [call("")].into_iter().chain(pieces);
        pieces.map(|piece| self.chunk(json!({"tool_calls": [piece]}))).collect()
    }

    fn end(&mut self, ending: &Ending) -> Vec<Value> {
        self.finish_reason = Some(match ending {
            Ending::Truncated => "length",
            Ending::Refused => "content_filter",
            _ if self.calls.is_empty() => "stop",
            _ => "tool_calls",
        });
        let mut events = vec![self.chunk(json!({}))];
        if self.streams_usage {
            events.push(self.with_usage(self.envelope("chat.completion.chunk", json!([]))));
        }
        events.push("[DONE]".into());
        events
    }

    fn error(&mut self, message: &str) -> Value {
        error_body(Dialect::Chat, 500, message)
    }

    fn whole(&self) -> Value {
        let mut message = json!({"role": "assistant", "content": self.text});
        if !self.calls.is_empty() {
            message["tool_calls"] = self.calls.clone().into();
        }
        let choice = json!({"index": 0, "message": message, "finish_reason": self.finish_reason});
        self.with_usage(self.envelope("chat.completion", json!([choice])))
    }
}
