//! Gemini `streamGenerateContent`.

use papercup_backend::{Effort, Image, Model, StopReason, ToolCall, ToolCallId, ToolResult, Usage};
use serde_json::{Value, json};

use super::{
    Decoder, ModelPage, OWN_ID, Post, Question, Reply, Wire, call_id, count, ending_in_version,
    inclusive_usage, joined_text, list, prompt_parts, string,
};
use crate::failure::{Failure, Kind};

/// What Google says to put on a call whose signature is not to be checked.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(crate) struct Gemini;

impl Wire for Gemini {
    /// Only `v1beta` knows the `-latest` aliases.
    fn base_path(&self, path: &str) -> String {
        ending_in_version(path, "v1beta")
    }

    fn headers(&self, key: &str) -> Vec<(&'static str, String)> {
        vec![("x-goog-api-key", key.into())]
    }

    fn model_page(&self, page: &Value) -> ModelPage {
        let talks = |entry: &&Value| {
            let methods = entry["supportedGenerationMethods"].as_array();
            methods.is_none_or(|methods| methods.iter().any(|method| method == "generateContent"))
        };
        let names = list(&page["models"]).iter().filter(talks).filter_map(|e| e["name"].as_str());
        let token = page["nextPageToken"].as_str().filter(|token| !token.is_empty());
        ModelPage {
            models: names.map(|name| Model::new(name.trim_start_matches("models/"))).collect(),
            next: token.map(|token| ("pageToken", token.into())),
        }
    }

    fn prompt(&self, text: &str, images: &[Image]) -> Value {
        let image =
            |media_type: &str, data| json!({"inlineData": {"mimeType": media_type, "data": data}});
        json!({"role": "user", "parts": prompt_parts(text, images, |text| json!({"text": text}), image)})
    }

    fn prompt_text(&self, item: &Value) -> Option<String> {
        let first = item["parts"].get(0).filter(|_| item["role"] == "user")?;
        first.get("functionResponse").is_none().then(|| joined_text(&item["parts"]))
    }

    fn said(&self, text: &str) -> Value {
        json!({"role": "model", "parts": [{"text": text}]})
    }

    fn results(&self, results: &[(ToolCall, ToolResult)]) -> Vec<Value> {
        let parts = results.iter().map(|(call, result)| {
            let field = if result.is_error { "error" } else { "output" };
            let mut response = json!({"name": call.name, "response": {field: result.output}});
            if !call.id.0.starts_with(OWN_ID) {
                response["id"] = json!(call.id);
            }
            json!({"functionResponse": response})
        });
        vec![json!({"role": "user", "parts": parts.collect::<Value>()})]
    }

    fn without_reasoning(&self, mut item: Value) -> Option<Value> {
        let parts = item.get_mut("parts")?.as_array_mut()?;
        for part in parts.iter_mut().filter_map(Value::as_object_mut) {
            part.remove("thoughtSignature");
            if part.contains_key("functionCall") {
                part.insert("thoughtSignature".into(), NO_SIGNATURE.into());
            }
        }
        parts.retain(|part| part["thought"] != true && part["text"] != "");
        (!parts.is_empty()).then_some(item)
    }

    fn least_efforts(&self) -> &'static [Effort] {
        &[Effort::None, Effort::Low]
    }

    fn post(&self, question: &Question) -> Post {
        let tools = question.tools(|tool| {
            json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters})
        });
        let level = question
            .effort
            .map(|effort| effort.clamp(Effort::Minimal, Effort::XHigh).to_string().to_uppercase());
        let fields = json!({
            "systemInstruction": question.system_prompt.map(|text| json!({"parts": [{"text": text}]})),
            "generationConfig": level.map(|level| json!({"thinkingConfig": {"thinkingLevel": level}})),
            "tools": tools.is_array().then(|| json!([{"functionDeclarations": tools}])),
        });
        let method =
            format!("{}:streamGenerateContent", question.model.trim_start_matches("models/"));
        let post = Post::new(&["models", &method], fields, "contents", question.items);
        Post { query: &[("alt", "sse")], ..post }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Candidate>::default()
    }
}

#[derive(Default)]
struct Candidate {
    parts: Vec<Value>,
    usage: Option<Usage>,
    stop: Option<StopReason>,
}

impl Candidate {
    /// Plain text is joined. Any other part stays as it came, since a signature is for its own part.
    fn add(&mut self, part: &Value) {
        let is_plain = |part: &Value| part.as_object().is_some_and(|p| p.keys().eq(["text"]));
        let last = self.parts.last_mut().filter(|last| is_plain(last));
        match last.and_then(|last| last.get_mut("text")) {
            Some(Value::String(text)) if is_plain(part) => text.push_str(string(&part["text"])),
            _ if is_plain(part) && part["text"] == "" => {}
            _ => self.parts.push(part.clone()),
        }
    }
}

impl Decoder for Candidate {
    fn feed(&mut self, event: Value) -> Result<String, Failure> {
        if let Some(counts) = event.get("usageMetadata") {
            let [input, cached, said, thought] =
                ["prompt", "cachedContent", "candidates", "thoughts"]
                    .map(|name| count(&counts[format!("{name}TokenCount")]));
            let output = said.saturating_add(thought);
            self.usage = Some(inclusive_usage(&event["modelVersion"], input, cached, 0, output));
        }
        let candidate = &event["candidates"][0];
        self.stop = match string(&candidate["finishReason"]) {
            _ if event["promptFeedback"]["blockReason"].is_string() => Some(StopReason::Refused),
            "" | "FINISH_REASON_UNSPECIFIED" => self.stop,
            "STOP" => Some(StopReason::Finished),
            "MAX_TOKENS" | "CONTINUATION" | "TOO_MANY_TOOL_CALLS" => Some(StopReason::Truncated),
            "MISSING_THOUGHT_SIGNATURE" => {
                return Err(Failure::new(Kind::Rejected, "a thought signature is missing"));
            }
            reason @ ("MALFORMED_FUNCTION_CALL"
            | "MALFORMED_RESPONSE"
            | "UNEXPECTED_TOOL_CALL"
            | "OTHER") => {
                return Err(Failure::new(Kind::Server, format!("the reply ended in `{reason}`")));
            }
            _ => Some(StopReason::Refused),
        };
        let parts = list(&candidate["content"]["parts"]);
        parts.iter().for_each(|part| self.add(part));
        Ok(parts
            .iter()
            .filter(|part| part["thought"] != true)
            .map(|p| string(&p["text"]))
            .collect())
    }

    fn is_complete(&self) -> bool {
        self.stop.is_some()
    }

    fn usage(&self) -> Option<Usage> {
        self.usage.clone()
    }

    fn finish(self: Box<Self>) -> Reply {
        let calls =
            self.parts.iter().filter_map(|part| part.get("functionCall")).map(|call| ToolCall {
                id: ToolCallId(call_id(&call["id"])),
                name: string(&call["name"]).into(),
                input: call.get("args").cloned().unwrap_or_else(|| json!({})),
            });
        let (calls, stop) = (calls.collect(), self.stop.unwrap_or(StopReason::Finished));
        Reply { items: vec![json!({"role": "model", "parts": self.parts})], calls, stop }
    }
}
