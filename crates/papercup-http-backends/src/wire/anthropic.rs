//! Anthropic Messages.

use std::collections::BTreeMap;

use papercup_backend::{Effort, Image, StopReason, ToolCall, ToolResult, Usage};
use serde_json::{Map, Value, json};

use super::{
    Decoder, ModelPage, Post, Question, Reply, Wire, append, call, count, ending_in_version,
    joined_text, list, models, next_page, prompt_parts, string,
};
use crate::failure::Failure;

const VERSION: &str = "2026-10-21";
/// The most that every current model can write.
const MAX_TOKENS: u32 = 64_000;

pub(crate) struct Anthropic;

impl Wire for Anthropic {
    fn base_path(&self, path: &str) -> String {
        ending_in_version(path, "v1")
    }

    fn headers(&self, key: &str) -> Vec<(&'static str, String)> {
        vec![("authorization", format!("Bearer {key}")), ("anthropic-version", VERSION.into())]
    }

    fn model_page(&self, page: &Value) -> ModelPage {
        ModelPage { models: models(&page["data"], "retires_at"), next: next_page(page, "after_id") }
    }

    fn prompt(&self, text: &str, images: &[Image]) -> Value {
        let content = prompt_parts(text, images, text_block, |media_type, data| {
            let source = json!({"type": "base64", "media_type": media_type, "data": data});
            json!({"type": "image", "source": source})
        });
        json!({"role": "user", "content": content})
    }

    fn prompt_text(&self, item: &Value) -> Option<String> {
        let first = item["content"][0]["type"].as_str().filter(|_| item["role"] == "user")?;
        matches!(first, "text" | "image").then(|| joined_text(&item["content"]))
    }

    fn said(&self, text: &str) -> Value {
        json!({"role": "assistant", "content": [text_block(text)]})
    }

    fn results(&self, results: &[(ToolCall, ToolResult)]) -> Vec<Value> {
        let blocks = results.iter().map(|(_, ToolResult { id, output, is_error })| {
            json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error})
        });
        vec![json!({"role": "user", "content": blocks.collect::<Value>()})]
    }

    fn without_reasoning(&self, mut item: Value) -> Option<Value> {
        if let Some(Value::Array(blocks)) = item.get_mut("content") {
            blocks.retain(|block| !string(&block["type"]).ends_with("thinking"));
        }
        (!list(&item["content"]).is_empty()).then_some(item)
    }

    fn least_efforts(&self) -> &'static [Effort] {
        &[Effort::None, Effort::Low]
    }

    fn post(&self, question: &Question) -> Post {
        let mut fields = json!({
            "model": question.model,
            "max_tokens": MAX_TOKENS,
            "stream": true,
            "cache_control": {"type": "ephemeral"},
            "system": question.system_prompt,
            "tools": question.tools(|tool| {
                json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
            }),
        });
        match question.effort {
            Some(effort) if effort.is_least() => fields["thinking"] = json!({"type": "disabled"}),
            // The 4.5 models know only a budget, and later ones only an effort.
            Some(effort) if question.model.contains("-4-5") => {
                fields["thinking"] = json!({"type": "enabled", "budget_tokens": budget(effort)});
            }
            Some(effort) => {
                fields["thinking"] = json!({"type": "adaptive"});
                fields["output_config"] = json!({"effort": effort});
            }
            None => {}
        }
        Post::new(&["messages"], fields, "messages", question.items)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Message>::default()
    }
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn budget(effort: Effort) -> u32 {
    match effort {
        Effort::Low => 1024,
        Effort::Medium => 4096,
        Effort::High => 16_000,
        Effort::XHigh => 32_000,
        _ => 48_000,
    }
}

#[derive(Default)]
struct Message {
    blocks: BTreeMap<u64, Block>,
    usage: Option<Usage>,
    stop: Option<StopReason>,
    complete: bool,
}

struct Block {
    fields: Map<String, Value>,
    arguments: String,
}

impl Message {
    /// The counts are totals, and a later event need not repeat them all.
    fn count(&mut self, counts: &Value) -> &mut Usage {
        let usage = self.usage.get_or_insert_default();
        for (total, name) in [
            (&mut usage.input_tokens, "input_tokens"),
            (&mut usage.cache_read_tokens, "cache_read_input_tokens"),
            (&mut usage.cache_write_tokens, "cache_creation_input_tokens"),
            (&mut usage.output_tokens, "output_tokens"),
        ] {
            *total = counts[name].as_u64().unwrap_or(*total);
        }
        usage
    }
}

impl Decoder for Message {
    fn feed(&mut self, event: Value) -> Result<String, Failure> {
        let (index, delta) = (count(&event["index"]), &event["delta"]);
        match string(&event["type"]) {
            "message_start" => {
                let message = &event["message"];
                self.count(&message["usage"]).model = message["model"].as_str().map(Into::into);
            }
            "content_block_start" => {
                let fields = event["content_block"].as_object().cloned().unwrap_or_default();
                self.blocks.insert(index, Block { fields, arguments: String::new() });
                return Ok(string(&event["content_block"]["text"]).into());
            }
            "content_block_delta" => {
                if let Some(block) = self.blocks.get_mut(&index) {
                    block.arguments += string(&delta["partial_json"]);
                    for name in ["text", "thinking", "signature"] {
                        if let Some(more) = delta[name].as_str() {
                            append(&mut block.fields, name, more);
                        }
                    }
                }
                return Ok(string(&delta["text"]).into());
            }
            "message_delta" => {
                self.count(&event["usage"]);
                self.stop = match delta["stop_reason"].as_str() {
                    None => self.stop,
                    Some("end_turn" | "tool_use" | "stop_sequence") => Some(StopReason::Finished),
                    Some("refusal") => Some(StopReason::Refused),
                    Some(_) => Some(StopReason::Truncated),
                };
            }
            "message_stop" => self.complete = true,
            _ => {}
        }
        Ok(String::new())
    }

    fn is_complete(&self) -> bool {
        self.complete
    }

    fn usage(&self) -> Option<Usage> {
        self.usage.clone()
    }

    fn finish(self: Box<Self>) -> Reply {
        let (mut content, mut calls) = (Vec::new(), Vec::new());
        for Block { fields, arguments } in self.blocks.into_values() {
            let mut block = Value::Object(fields);
            if block["type"] == "tool_use" {
                let call = call(string(&block["id"]), string(&block["name"]), &arguments);
                block["input"] =
                    if call.input.is_object() { call.input.clone() } else { json!({}) };
                calls.push(call);
            }
            // The API writes blank text blocks, but does not take them back.
            if block["text"].as_str().is_none_or(|text| !text.trim().is_empty()) {
                content.push(block);
            }
        }
        let items = vec![json!({"role": "assistant", "content": content})];
        Reply { items, calls, stop: self.stop.unwrap_or(StopReason::Finished) }
    }
}
