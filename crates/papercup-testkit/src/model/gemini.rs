//! Gemini `generateContent`.

use serde_json::{Value, json};

use super::{
    Dialect, Request,
    reply::Ending,
    request::{Entry, list, string, texts},
    rules::sign,
    wire::{CACHED_TOKENS, OUTPUT_TOKENS, Writer, error_body},
};

pub(super) fn entries(body: &Value) -> Vec<Entry> {
    let system = texts(&body["systemInstruction"]["parts"]);
    let mut entries: Vec<_> = system.map(Entry::System).collect();
    for content in list(&body["contents"]) {
        let parts = list(&content["parts"]).iter().filter(|part| part["thought"] != true);
        if content["role"] == "model" {
            let calls = parts.clone().filter_map(|part| part.get("functionCall"));
            entries.push(Entry::Assistant {
                text: parts.filter_map(|part| part["text"].as_str()).collect(),
                calls: calls.map(|call| string(&call["name"])).collect(),
            });
            continue;
        }
        for result in parts.filter_map(|part| part.get("functionResponse")) {
            let response = &result["response"];
            let output = response["output"].as_str().or(response["error"].as_str());
            let output = output.map_or_else(|| response.to_string(), Into::into);
            entries.push(Entry::ToolResult { call: string(&result["name"]), output });
        }
        entries.extend(texts(&content["parts"]).map(Entry::User));
    }
    entries
}

#[derive(Default)]
pub(super) struct Candidate {
    serial: u64,
    input_tokens: u64,
    model: String,
    parts: Vec<Value>,
    finish_reason: Option<&'static str>,
}

impl Candidate {
    pub(super) fn new(request: &Request, serial: u64, input_tokens: u64) -> Self {
        Self { serial, input_tokens, model: request.model().into(), ..Self::default() }
    }

    fn add(&mut self, part: Value) -> Vec<Value> {
        self.parts.push(part.clone());
        vec![self.chunk(&[part])]
    }

    fn chunk(&self, parts: &[Value]) -> Value {
        let mut candidate = json!({"content": {"role": "model", "parts": parts}, "index": 0});
        if let Some(reason) = self.finish_reason {
            candidate["finishReason"] = reason.into();
        }
        json!({
            "candidates": [candidate],
            "modelVersion": self.model,
            "responseId": format!("response-{}", self.serial),
            "usageMetadata": {
                "promptTokenCount": self.input_tokens,
                "cachedContentTokenCount": CACHED_TOKENS,
                "candidatesTokenCount": OUTPUT_TOKENS - 1,
                "thoughtsTokenCount": 1,
                "totalTokenCount": self.input_tokens + OUTPUT_TOKENS,
            },
        })
    }

    fn signed(&self, mut part: Value) -> Value {
        if self.parts.iter().all(|part| part.get("functionCall").is_none()) {
            part["thoughtSignature"] = sign(string(&part["functionCall"]["name"])).into();
        }
        part
    }
}

impl Writer for Candidate {
    fn begin(&mut self) -> Vec<Value> {
        Vec::new()
    }

    fn thinking(&mut self, thought: &str) -> Vec<Value> {
        self.add(json!({"text": thought, "thought": true}))
    }

    fn text(&mut self, delta: &str) -> Vec<Value> {
        self.add(json!({"text": delta}))
    }

    fn call(&mut self, name: &str, input: &Value) -> Vec<Value> {
        let id = format!("call_{}_{}", self.serial, self.parts.len());
        self.add(self.signed(json!({"functionCall": {"id": id, "name": name, "args": input}})))
    }

    fn end(&mut self, ending: &Ending) -> Vec<Value> {
        self.finish_reason = Some(match ending {
            Ending::Truncated => "MAX_TOKENS",
            Ending::Refused => "SAFETY",
            _ => "STOP",
        });
        // Where no call carries the signature, it comes last, on a part without text.
        self.add(self.signed(json!({"text": ""})))
    }

    fn error(&mut self, message: &str) -> Value {
        error_body(Dialect::Gemini, 500, message)
    }

    fn whole(&self) -> Value {
        self.chunk(&self.parts)
    }
}
