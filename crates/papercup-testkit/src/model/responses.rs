//! OpenAI Responses.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    Request, Shared,
    reply::Ending,
    request::{Entry, list, string, texts},
    rules::sign,
    wire::{CACHED_TOKENS, OUTPUT_TOKENS, Writer, halves},
};

pub(super) fn entries(body: &Value) -> Vec<Entry> {
    let mut entries: Vec<_> = texts(&body["instructions"]).map(Entry::System).collect();
    entries.extend(body["input"].as_str().map(|text| Entry::User(text.into())));
    for item in list(&body["input"]) {
        match (item["type"].as_str().unwrap_or("message"), item["role"].as_str()) {
            ("message", Some("user")) => entries.extend(texts(&item["content"]).map(Entry::User)),
            ("message", Some("assistant")) => entries
                .push(Entry::Assistant { text: texts(&item["content"]).collect(), calls: vec![] }),
            ("message", _) => entries.extend(texts(&item["content"]).map(Entry::System)),
            ("function_call" | "custom_tool_call", _) => {
                let call = string(&item["call_id"]);
                match entries.last_mut() {
                    Some(Entry::Assistant { calls, .. }) => calls.push(call),
                    _ => entries.push(Entry::Assistant { text: String::new(), calls: vec![call] }),
                }
            }
            ("function_call_output" | "custom_tool_call_output", _) => {
                let output = texts(&item["output"]).collect();
                entries.push(Entry::ToolResult { call: string(&item["call_id"]), output });
            }
            _ => {}
        }
    }
    entries
}

#[derive(Default)]
pub(super) struct Response {
    serial: u64,
    input_tokens: u64,
    model: String,
    body: Arc<Value>,
    shared: Arc<Shared>,
    /// The names of the tools that take plain text.
    custom_tools: Vec<String>,
    output: Vec<Value>,
    /// The text of the message that is being written.
    text: Option<String>,
    ending: Option<Ending>,
    sequence: u64,
}

impl Response {
    pub(super) fn new(
        request: &Request,
        serial: u64,
        input_tokens: u64,
        shared: Arc<Shared>,
    ) -> Self {
        // For its newer models, Codex offers the tools in groups, as an item of the input.
        let groups = list(&request.body["input"]).iter().flat_map(|item| list(&item["tools"]));
        let tools =
            groups.flat_map(|group| list(&group["tools"])).chain(list(&request.body["tools"]));
        let custom = tools.filter(|tool| tool["type"] == "custom");
        let custom_tools = custom.map(|tool| string(&tool["name"])).collect();
        let (model, body) = (request.model().into(), request.body.clone());
        Self { serial, input_tokens, model, body, shared, custom_tools, ..Self::default() }
    }

    fn id(&self, prefix: &str) -> String {
        format!("{prefix}_{}_{}", self.serial, self.output.len())
    }

    fn event(&mut self, kind: &str, mut fields: Value) -> Value {
        self.sequence += 1;
        fields["type"] = format!("response.{kind}").into();
        fields["sequence_number"] = self.sequence.into();
        fields
    }

    fn item_event(&mut self, kind: &str, mut fields: Value) -> Value {
        fields["output_index"] = self.output.len().into();
        self.event(kind, fields)
    }

    fn done(&mut self, item: Value) -> Value {
        let event = self.item_event("output_item.done", json!({"item": item}));
        self.output.push(item);
        event
    }

    fn message(&self, status: &str, content: Value) -> Value {
        let id = self.id("msg");
        json!({"type": "message", "id": id, "role": "assistant", "status": status, "content": content})
    }

    fn close_text(&mut self) -> Vec<Value> {
        let Some(text) = self.text.take() else { return Vec::new() };
        vec![self.done(self.message("completed", json!([text_part(&text)])))]
    }
}

impl Writer for Response {
    fn begin(&mut self) -> Vec<Value> {
        vec![self.event("created", json!({"response": self.whole()}))]
    }

    fn thinking(&mut self, thought: &str) -> Vec<Value> {
        let mut item = json!({"type": "reasoning", "id": self.id("rs"), "summary": []});
        let added = self.item_event("output_item.added", json!({"item": item}));
        item["summary"] = json!([{"type": "summary_text", "text": thought}]);
        item["encrypted_content"] = sign((&self.model, thought)).into();
        vec![added, self.done(item)]
    }

    fn text(&mut self, delta: &str) -> Vec<Value> {
        let (mut events, id) = (Vec::new(), self.id("msg"));
        if self.text.is_none() {
            let item = self.message("in_progress", json!([]));
            events.push(self.item_event("output_item.added", json!({"item": item})));
            let part = json!({"item_id": id, "content_index": 0, "part": text_part("")});
            events.push(self.item_event("content_part.added", part));
        }
        self.text.get_or_insert_default().push_str(delta);
        let delta = json!({"item_id": id, "content_index": 0, "delta": delta});
        events.push(self.item_event("output_text.delta", delta));
        events
    }

    fn call(&mut self, name: &str, input: &Value) -> Vec<Value> {
        let mut events = self.close_text();
        let id = self.id("fc");
        let (kind, field, deltas) = match self.custom_tools.iter().any(|tool| tool == name) {
            true => ("custom_tool_call", "input", "custom_tool_call_input.delta"),
            false => ("function_call", "arguments", "function_call_arguments.delta"),
        };
        let input = input.as_str().map_or_else(|| input.to_string(), Into::into);
        let mut item = json!({"type": kind, "id": id, "call_id": self.id("call"), field: ""});
        // Codex groups the tools of an MCP server, and wants the group named apart.
        match name.split_once('/') {
            Some((group, name)) => (item["namespace"], item["name"]) = (group.into(), name.into()),
            None => item["name"] = name.into(),
        }
        events.push(self.item_event("output_item.added", json!({"item": item})));
        for half in halves(&input) {
            events.push(self.item_event(deltas, json!({"item_id": id, "delta": half})));
        }
        (item[field], item["status"]) = (input.into(), "completed".into());
        events.push(self.done(item));
        events
    }

    fn end(&mut self, ending: &Ending) -> Vec<Value> {
        let mut events = self.close_text();
        if let Some(id) = self.body["conversation"].as_str() {
            let items = [list(&self.body["input"]), &self.output].concat();
            self.shared.state().conversations.append(id, &items, self.serial).ok();
        }
        self.ending = Some(ending.clone());
        let response = self.whole();
        events.push(self.event(&string(&response["status"]), json!({"response": response})));
        events
    }

    fn error(&mut self, message: &str) -> Value {
        self.ending = Some(Ending::Error(message.into()));
        self.event("failed", json!({"response": self.whole()}))
    }

    fn whole(&self) -> Value {
        let mut response = json!({
            "id": format!("resp_{}", self.serial),
            "object": "response",
            "created_at": 1,
            "model": self.model,
            "output": self.output,
            "status": "in_progress",
        });
        let Some(ending) = &self.ending else { return response };
        let incomplete = |reason| ("incomplete", "incomplete_details", json!({"reason": reason}));
        let (status, field, detail) = match ending {
            Ending::Truncated => incomplete("max_output_tokens"),
            Ending::Refused => incomplete("content_filter"),
            Ending::Error(message) => {
                ("failed", "error", json!({"code": "server_error", "message": message}))
            }
            _ => ("completed", "error", Value::Null),
        };
        (response["status"], response[field]) = (status.into(), detail);
        response["usage"] = json!({
            "input_tokens": self.input_tokens,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": self.input_tokens + OUTPUT_TOKENS,
        });
        response
    }
}

fn text_part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": []})
}
