//! Anthropic Messages.

use serde_json::{Value, json};

use super::{
    Dialect, Request,
    reply::Ending,
    request::{Entry, list, string, texts},
    rules::sign,
    wire::{CACHED_TOKENS, OUTPUT_TOKENS, Writer, error_body, halves},
};

pub(super) fn entries(body: &Value) -> Vec<Entry> {
    let mut entries: Vec<_> = texts(&body["system"]).map(Entry::System).collect();
    for message in list(&body["messages"]) {
        let content = &message["content"];
        let blocks = |kind| list(content).iter().filter(move |block| block["type"] == kind);
        match message["role"].as_str() {
            Some("assistant") => entries.push(Entry::Assistant {
                text: texts(content).collect(),
                calls: blocks("tool_use").map(|block| string(&block["id"])).collect(),
            }),
            Some("system") => entries.extend(texts(content).map(Entry::System)),
            _ => {
                entries.extend(blocks("tool_result").map(|block| Entry::ToolResult {
                    call: string(&block["tool_use_id"]),
                    output: texts(&block["content"]).collect(),
                }));
                entries.extend(texts(content).map(Entry::User));
            }
        }
    }
    entries
}

/// What the thinking in the message at `index` is bound to: system prompt, tools and earlier messages.
pub(super) fn prefix(request: &Request, index: usize) -> String {
    let earlier = &list(&request.body["messages"])[..index];
    let entries = entries(&json!({"system": request.body["system"], "messages": earlier}));
    sign((entries, request.tool_names()))
}

pub(super) struct Message {
    prefix: String,
    serial: u64,
    input_tokens: u64,
    model: String,
    blocks: Vec<Value>,
    stop_reason: Option<&'static str>,
}

impl Message {
    pub(super) fn new(request: &Request, serial: u64, input_tokens: u64) -> Self {
        let prefix = prefix(request, list(&request.body["messages"]).len());
        Self {
            prefix,
            serial,
            input_tokens,
            model: request.model().into(),
            blocks: Vec::new(),
            stop_reason: None,
        }
    }

    fn open(&mut self, empty: Value, whole: Value) -> Vec<Value> {
        let index = self.blocks.len();
        let start = json!({"type": "content_block_start", "index": index, "content_block": empty});
        let events = self.close().into_iter().chain([start]).collect();
        self.blocks.push(whole);
        events
    }

    fn delta(&self, delta: Value) -> Value {
        json!({"type": "content_block_delta", "index": self.blocks.len() - 1, "delta": delta})
    }

    fn close(&self) -> Option<Value> {
        Some(json!({"type": "content_block_stop", "index": self.blocks.len().checked_sub(1)?}))
    }
}

impl Writer for Message {
    fn begin(&mut self) -> Vec<Value> {
        let mut message = self.whole();
        message["usage"]["output_tokens"] = 1.into();
        vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})]
    }

    fn thinking(&mut self, thought: &str) -> Vec<Value> {
        let signature = sign((&self.prefix, thought));
        let mut events = self.open(
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            json!({"type": "thinking", "thinking": thought, "signature": signature}),
        );
        let pieces =
            halves(thought).map(|half| json!({"type": "thinking_delta", "thinking": half}));
        events.extend(pieces.map(|piece| self.delta(piece)));
        events.push(self.delta(json!({"type": "signature_delta", "signature": signature})));
        events
    }

    fn text(&mut self, delta: &str) -> Vec<Value> {
        let mut events = Vec::new();
        match self.blocks.last_mut().and_then(|block| block.get_mut("text")) {
            Some(Value::String(text)) => text.push_str(delta),
            _ => {
                let block = |text| json!({"type": "text", "text": text});
                events = self.open(block(""), block(delta));
            }
        }
        events.push(self.delta(json!({"type": "text_delta", "text": delta})));
        events
    }

    fn call(&mut self, name: &str, input: &Value) -> Vec<Value> {
        let id = format!("toolu_{}_{}", self.serial, self.blocks.len());
        let block = |input| json!({"type": "tool_use", "id": id, "name": name, "input": input});
        let mut events = self.open(block(&json!({})), block(input));
        for half in halves(&input.to_string()) {
            events.push(self.delta(json!({"type": "input_json_delta", "partial_json": half})));
        }
        events
    }

    fn end(&mut self, ending: &Ending) -> Vec<Value> {
        self.stop_reason = Some(match ending {
            Ending::Truncated => "max_tokens",
            Ending::Refused => "refusal",
            _ if self.blocks.iter().any(|block| block["type"] == "tool_use") => "tool_use",
            _ => "end_turn",
        });
        let delta = json!({
            "type": "message_delta",
            "delta": {"stop_reason": self.stop_reason, "stop_sequence": null},
            "usage": {"output_tokens": OUTPUT_TOKENS},
        });
        self.close().into_iter().chain([delta, json!({"type": "message_stop"})]).collect()
    }

    fn error(&mut self, message: &str) -> Value {
        error_body(Dialect::Anthropic, 500, message)
    }

    fn whole(&self) -> Value {
        json!({
            "id": format!("msg_{}", self.serial),
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": self.blocks,
            "stop_reason": self.stop_reason,
            "stop_sequence": null,
            "usage": {
                "input_tokens": self.input_tokens - CACHED_TOKENS,
                "cache_read_input_tokens": CACHED_TOKENS,
                "cache_creation_input_tokens": 0,
                "output_tokens": OUTPUT_TOKENS,
            },
        })
    }
}
