//! Tool calls, which agents describe a piece at a time.

use std::{collections::HashMap, path::PathBuf};

use agent_client_protocol::v1::schema::{
    self, ContentBlock, Diff, ToolCallContent, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use papercup_backend::{Action, SessionOptions, ToolCall, ToolCallId, ToolResult, TurnEvent};
use serde_json::{Value, json};
use similar::TextDiff;

use crate::gate;

/// The calls that have not ended, and whether each has been announced.
#[derive(Default)]
pub(super) struct Calls(HashMap<schema::ToolCallId, (Call, bool)>);

impl Calls {
    /// A call is announced once it runs, since until then its input may be incomplete.
    pub(super) fn update(&mut self, update: ToolCallUpdate) -> Vec<TurnEvent> {
        let id = update.tool_call_id.clone();
        let (call, announced) = self.entry(&id);
        call.update(update);
        let status = call.0.status;
        let mut events = Vec::new();
        if status != ToolCallStatus::Pending && !std::mem::replace(announced, true) {
            events.push(call.start());
        }
        if matches!(status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            events.push(call.result());
            self.0.remove(&id);
        }
        events
    }

    /// The call that a request for permission is about, and its announcement if that is still due.
    /// One call can ask several things, so the request leaves no trace in it.
    pub(super) fn asked(&mut self, update: ToolCallUpdate) -> (Call, Option<TurnEvent>) {
        let (known, announced) = self.entry(&update.tool_call_id);
        let mut call = known.clone();
        call.update(update);
        let start = (!std::mem::replace(announced, true)).then(|| call.start());
        (call, start)
    }

    /// Whether a request has overtaken the update with its call's input, as OpenCode's can. It then
    /// lacks the file that is to be read, or the folder of a command.
    pub(super) fn is_early(&self, request: &ToolCallUpdate) -> bool {
        let known = self.0.get(&request.tool_call_id);
        let input = known.and_then(|(call, _)| call.0.raw_input.as_ref()?.as_object());
        request.fields.raw_input.is_some()
            && input.is_none_or(|input| input.keys().all(|key| key == "cwd"))
    }

    fn entry(&mut self, id: &schema::ToolCallId) -> &mut (Call, bool) {
        let blank = || (Call(schema::ToolCall::new(id.clone(), "")), false);
        self.0.entry(id.clone()).or_insert_with(blank)
    }
}

#[derive(Clone)]
pub(super) struct Call(schema::ToolCall);

impl Call {
    /// OpenCode's requests for permission hold only a part of the input, and no locations.
    fn update(&mut self, ToolCallUpdate { mut fields, .. }: ToolCallUpdate) {
        fields.locations.take_if(|locations| locations.is_empty());
        if let (Some(Value::Object(known)), Some(Value::Object(input))) =
            (&mut self.0.raw_input, &mut fields.raw_input)
        {
            known.append(input);
            fields.raw_input = None;
        }
        self.0.update(fields);
    }

    /// What it reads or searches; nothing if it does something else, or does not say.
    pub(super) fn paths_read(&self) -> Vec<PathBuf> {
        let mut paths = self.paths();
        match self.0.kind {
            ToolKind::Search if paths.is_empty() && self.input("pattern").is_some() => {
                paths.push(".".into());
            }
            ToolKind::Read | ToolKind::Search => {}
            _ => paths.clear(),
        }
        paths
    }

    pub(super) fn action(&self, options: &SessionOptions) -> Action {
        let diff = self.input("diff").map_or_else(|| self.diff(), Into::into);
        match self.0.kind {
            ToolKind::Execute => {
                let line = self.input("command").unwrap_or(&self.0.title);
                gate::command(line, self.folder(), options)
            }
            ToolKind::Edit if !diff.is_empty() => Action::Edit { paths: self.paths(), diff },
            _ => Action::Tool { name: self.0.title.clone(), input: self.arguments() },
        }
    }

    fn start(&self) -> TurnEvent {
        let kind = || json!(self.0.kind).as_str().unwrap_or_default().to_owned();
        let name = self.0.name.clone().unwrap_or_else(kind);
        TurnEvent::ToolStart(ToolCall { id: self.id(), name, input: self.arguments() })
    }

    fn result(&self) -> TurnEvent {
        let output = self.texts().collect::<Vec<_>>().join("\n");
        let is_error = self.0.status == ToolCallStatus::Failed;
        TurnEvent::ToolResult(ToolResult { id: self.id(), output, is_error })
    }

    /// Where a command runs. Gemini CLI says so only in words: `[in FOLDER] (what for) [background]`.
    fn folder(&self) -> Option<&str> {
        ["workdir", "dir_path", "cwd"].iter().find_map(|key| self.input(key)).or_else(|| {
            let words = self.texts().find_map(|text| text.strip_prefix("[in "))?;
            // To the last bracket, so that one in the folder's name cannot hide the rest of it.
            Some(words.trim_end_matches(" [background]").rsplit_once(']')?.0)
        })
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.content.iter().filter_map(|part| match part {
            ToolCallContent::Content(part) => text_of(&part.content),
            _ => None,
        })
    }

    fn id(&self) -> ToolCallId {
        ToolCallId(self.0.tool_call_id.to_string())
    }

    fn arguments(&self) -> Value {
        self.0.raw_input.clone().unwrap_or_else(|| json!({"description": self.0.title}))
    }

    fn input(&self, name: &str) -> Option<&str> {
        self.0.raw_input.as_ref()?[name].as_str()
    }

    fn paths(&self) -> Vec<PathBuf> {
        let patched = self.0.raw_input.iter().filter_map(|input| input["files"].as_array());
        let patched = patched.flatten().flat_map(|file| [&file["filePath"], &file["movePath"]]);
        let named = patched.filter_map(Value::as_str).chain(self.input("path"));
        let mut paths: Vec<_> = named.map(PathBuf::from).collect();
        paths.extend(self.0.locations.iter().map(|location| location.path.clone()));
        paths.extend(self.diffs().map(|diff| diff.path.clone()));
        paths.sort();
        paths.dedup();
        paths
    }

    fn diff(&self) -> String {
        let unified = |diff: &Diff| {
            let (old, path) = (diff.old_text.as_deref().unwrap_or(""), diff.path.to_string_lossy());
            let lines = TextDiff::from_lines(old, &diff.new_text);
            lines.unified_diff().header(&path, &path).to_string()
        };
        self.diffs().map(unified).collect()
    }

    fn diffs(&self) -> impl Iterator<Item = &Diff> {
        self.0.content.iter().filter_map(|part| match part {
            ToolCallContent::Diff(diff) => Some(diff),
            _ => None,
        })
    }
}

pub(super) fn text_of(block: &ContentBlock) -> Option<&str> {
    match block {
        ContentBlock::Text(text) => Some(&text.text),
        _ => None,
    }
}
