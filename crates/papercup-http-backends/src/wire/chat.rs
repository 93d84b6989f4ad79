//! OpenAI Chat Completions, with what other servers have added to it.

use papercup_backend::{Cost, Image, StopReason, ToolCall, ToolResult, Usage};
use serde_json::{Map, Value, json};

use super::{
    Decoder, Post, Question, Reply, Wire, append, call, call_id, count, inclusive_usage, item,
    joined_text, list, prompt_parts, string,
};
use crate::failure::{Failure, Kind};

pub(crate) struct Chat {
    /// DeepSeek wants `reasoning_content` on each message of the model, even one that was cut short.
    pub(crate) always_reasons: bool,
}

impl Wire for Chat {
    fn prompt(&self, text: &str, images: &[Image]) -> Value {
        // Servers for text-only models take no list of parts.
        if images.is_empty() {
            return json!({"role": "user", "content": text});
        }
        let text_part = |text: &str| json!({"type": "text", "text": text});
        let content = prompt_parts(text, images, text_part, |media_type, data| {
            let url = format!("data:{media_type};base64,{data}");
            json!({"type": "image_url", "image_url": {"url": url}})
        });
        json!({"role": "user", "content": content})
    }

    fn prompt_text(&self, item: &Value) -> Option<String> {
        let is_chat = item.get("content").is_some() && item.get("type").is_none();
        (is_chat && item["role"] == "user").then(|| joined_text(&item["content"]))
    }

    fn said(&self, text: &str) -> Value {
        let mut message = json!({"role": "assistant", "content": text});
        if self.always_reasons {
            message["reasoning_content"] = "".into();
        }
        message
    }

    /// The chat templates of many open models refuse two messages of the user in a row.
    fn filler(&self) -> Option<&'static str> {
        Some("…")
    }

    fn results(&self, results: &[(ToolCall, ToolResult)]) -> Vec<Value> {
        let message = |(_, result): &(_, ToolResult)| json!({"role": "tool", "tool_call_id": result.id, "content": result.output});
        results.iter().map(message).collect()
    }

    fn without_reasoning(&self, mut item: Value) -> Option<Value> {
        let fields = item.as_object_mut()?;
        fields.remove("reasoning_details");
        if !self.always_reasons {
            fields.remove("reasoning_content");
        }
        Some(item)
    }

    fn post(&self, question: &Question) -> Post {
        let fields = json!({
            "model": question.model,
            "stream": true,
            "stream_options": {"include_usage": true},
            "reasoning_effort": question.effort,
            "tools": question.tools(|tool| json!({
                "type": "function",
                "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
            })),
        });
        let system =
            question.system_prompt.map(|text| item(&json!({"role": "system", "content": text})));
        Post::new(&["chat", "completions"], fields, "messages", system.iter().chain(question.items))
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Completion>::default()
    }
}

#[derive(Default)]
struct Completion {
    /// `content`, and `reasoning_content` if there is any.
    message: Map<String, Value>,
    reasoning_details: Vec<Map<String, Value>>,
    has_reasoning: bool,
    calls: Vec<PartialCall>,
    usage: Option<Usage>,
    stop: Option<StopReason>,
}

#[derive(Default)]
struct PartialCall {
    /// The piece that began it, which has its index, its id and any signature.
    opening: Value,
    name: String,
    arguments: String,
}

impl Completion {
    fn add_to_call(&mut self, piece: &Value) {
        // Some servers give every call the same index, or none, and only a new id tells them apart.
        let continues = |call: &PartialCall| match string(&piece["id"]) {
            "" => call.opening["index"] == piece["index"],
            id => call.opening["id"] == id && call.opening["index"] == piece["index"],
        };
        let index = self.calls.iter().rposition(continues).unwrap_or_else(|| {
            self.calls.push(PartialCall { opening: piece.clone(), ..PartialCall::default() });
            self.calls.len() - 1
        });
        let (call, function) = (&mut self.calls[index], &piece["function"]);
        if call.name.is_empty() {
            call.name = string(&function["name"]).into();
        }
        match &function["arguments"] {
            whole @ Value::Object(_) => call.arguments = whole.to_string(),
            more => call.arguments += string(more),
        }
    }

    /// OpenRouter sends each block of reasoning in pieces, with the signature on the last.
    fn add_to_reasoning(&mut self, piece: &Map<String, Value>) {
        let last = self.reasoning_details.last_mut().filter(|last| {
            !piece.contains_key("data")
                && ["type", "index"].iter().all(|f| last.get(*f) == piece.get(*f))
        });
        let Some(block) = last else { return self.reasoning_details.push(piece.clone()) };
        for (name, value) in piece {
            match name.as_str() {
                "text" | "summary" => append(block, name, string(value)),
                _ if value.is_null() || value == "" => {}
                _ => drop(block.insert(name.clone(), value.clone())),
            }
        }
    }
}

impl Decoder for Completion {
    fn feed(&mut self, event: Value) -> Result<String, Failure> {
        if event == "[DONE]" {
            self.stop.get_or_insert(StopReason::Finished);
        }
        if let Some(counts) =
            [&event["usage"], &event["x_groq"]["usage"]].iter().find(|u| u.is_object())
        {
            self.usage = Some(usage(&event["model"], counts));
        }
        let choice = &event["choices"][0];
        self.stop = match string(&choice["finish_reason"]) {
            "" => self.stop,
            "length" => Some(StopReason::Truncated),
            "content_filter" => Some(StopReason::Refused),
            _ if choice["error"].is_object() => return Err(Failure::reported(None, choice)),
            reason @ ("error" | "insufficient_system_resource") => {
                let kind = if reason == "error" { Kind::Server } else { Kind::Unavailable };
                return Err(Failure::new(kind, format!("the reply ended in `{reason}`")));
            }
            _ => Some(StopReason::Finished),
        };
        let delta = &choice["delta"];
        self.has_reasoning |=
            ["reasoning", "reasoning_content"].iter().any(|name| !string(&delta[name]).is_empty());
        if let Some(more) = delta["reasoning_content"].as_str() {
            append(&mut self.message, "reasoning_content", more);
        }
        for piece in list(&delta["reasoning_details"]).iter().filter_map(Value::as_object) {
            self.add_to_reasoning(piece);
        }
        list(&delta["tool_calls"]).iter().for_each(|piece| self.add_to_call(piece));
        let text = joined_text(&delta["content"]) + string(&delta["refusal"]);
        append(&mut self.message, "content", &text);
        Ok(text)
    }

    fn is_complete(&self) -> bool {
        self.stop.is_some()
    }

    fn has_reasoning(&self) -> bool {
        self.has_reasoning
    }

    fn usage(&self) -> Option<Usage> {
        self.usage.clone()
    }

    fn finish(self: Box<Self>) -> Reply {
        let mut message = Value::Object(self.message);
        message["role"] = "assistant".into();
        if !self.reasoning_details.is_empty() {
            message["reasoning_details"] = self.reasoning_details.into();
        }
        let (calls, records): (Vec<_>, Vec<_>) =
            self.calls.into_iter().map(PartialCall::finish).unzip();
        if !records.is_empty() {
            message["tool_calls"] = records.into();
        }
        Reply { items: vec![message], calls, stop: self.stop.unwrap_or(StopReason::Finished) }
    }
}

impl PartialCall {
    /// The call, and how the history records it.
    fn finish(self) -> (ToolCall, Value) {
        let call = call(&call_id(&self.opening["id"]), &self.name, &self.arguments);
        // Servers parse earlier arguments for their chat template, and fail on what is not an object.
        let usable = call.input.is_object() && !self.arguments.trim().is_empty();
        let function =
            json!({"name": self.name, "arguments": if usable { &self.arguments } else { "{}" }});
        let mut record = json!({"id": call.id, "type": "function", "function": function});
        if let Some(signature) = self.opening.get("extra_content") {
            record["extra_content"] = signature.clone();
        }
        (call, record)
    }
}

fn usage(model: &Value, counts: &Value) -> Usage {
    let details = &counts["prompt_tokens_details"];
    let read = count(&details["cached_tokens"]).max(count(&counts["prompt_cache_hit_tokens"]));
    let (input, output) = (count(&counts["prompt_tokens"]), count(&counts["completion_tokens"]));
    Usage {
        cost: counts["cost"].as_f64().map_or(Cost::Unknown, Cost::Usd),
        ..inclusive_usage(model, input, read, count(&details["cache_write_tokens"]), output)
    }
}
