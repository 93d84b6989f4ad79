//! One turn on an open thread.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use papercup_backend::{
    Action, ApprovalRequest, BackendError, NativeId, Notice, Prompt, Result, Steer, StopReason,
    TurnContext, TurnEvent,
};
use serde_json::{Value, json};

use super::{Thread, items, program, rpc::Message};
use crate::{Session, gate, grants::Grants, json::text, silent_retry::SilentRetry};

pub(super) struct RunningTurn<'a> {
    thread: &'a mut Thread,
    grants: &'a mut Grants,
    session: &'a mut Session,
    turn: &'a TurnContext,
    /// Known once the turn has started.
    id: Option<String>,
    /// By item, since a request to approve one does not repeat it.
    edits: HashMap<String, Action>,
    /// Whether the message being written has had a delta.
    streamed: bool,
    has_told_of_retry: bool,
    retry: SilentRetry,
}

impl<'a> RunningTurn<'a> {
    pub(super) fn new(
        thread: &'a mut Thread,
        grants: &'a mut Grants,
        session: &'a mut Session,
        turn: &'a TurnContext,
    ) -> Self {
        Self {
            thread,
            grants,
            session,
            turn,
            id: None,
            edits: HashMap::new(),
            streamed: false,
            has_told_of_retry: false,
            retry: SilentRetry::default(),
        }
    }

    pub(super) async fn run(mut self, prompt: &Prompt) -> Result<StopReason> {
        let start = self.start(prompt);
        let mut steering: Option<(u64, Steer)> = None;
        let mut interrupted = false;
        loop {
            let is_live = self.id.is_some() && !interrupted;
            let message = tokio::select! {
                biased;
                () = self.turn.cancelled(), if is_live => {
                    let params = json!({"threadId": self.thread.id, "turnId": self.id});
                    self.thread.rpc.send("turn/interrupt", params);
                    interrupted = true;
                    continue;
                }
                steer = self.turn.steered(), if is_live && steering.is_none() => {
                    steering = Some((self.steer(&steer.prompt), steer));
                    continue;
                }
                message = self.thread.rpc.next() => message?,
                failure = self.retry.overdue() => return Err(failure),
            };
            match message {
                Message::Answer { id, result: Err(problem) } if id == start => {
                    return Err(program().error(None, &problem));
                }
                Message::Answer { id, result } => {
                    if let Some((_, steer)) = steering.take_if(|(asked, _)| *asked == id)
                        && result.is_ok()
                    {
                        steer.accept();
                    }
                }
                Message::Request { id, method, params } => {
                    let result = self.decide(&method, &params).await;
                    self.thread.rpc.reply(id, result);
                }
                Message::Notification { method, params } => {
                    let Some(reason) = self.observe(&method, &params).await? else { continue };
                    if let Some((id, steer)) = steering
                        && self.thread.rpc.answer_to(id).await?.is_ok()
                    {
                        steer.accept();
                    }
                    return Ok(reason);
                }
            }
        }
    }

    fn start(&mut self, prompt: &Prompt) -> u64 {
        // Unlike `developerInstructions`, this adds to the user's own, and can change on resume.
        let mut context = json!({});
        if let Some(instructions) = &self.thread.instructions {
            context["instructions"] = json!({"kind": "application", "value": instructions});
        }
        let params = json!({
            "threadId": self.thread.id,
            "input": input(prompt),
            "effort": self.thread.effort.map(|effort| effort.to_string()),
            "additionalContext": context,
        });
        self.thread.rpc.send("turn/start", params)
    }

    fn steer(&mut self, prompt: &Prompt) -> u64 {
        let params =
            json!({"threadId": self.thread.id, "expectedTurnId": self.id, "input": input(prompt)});
        self.thread.rpc.send("turn/steer", params)
    }

    /// Gives a reason once the turn is over.
    async fn observe(&mut self, method: &str, params: &Value) -> Result<Option<StopReason>> {
        let item = &params["item"];
        if method == "item/started" && item["type"] == "fileChange" {
            self.edits.insert(text(&item["id"]).into(), items::edit(item));
        } else if method == "thread/tokenUsage/updated" {
            self.count(params).await;
        } else if method == "account/rateLimits/updated" {
            self.thread.allowance.update(&params["rateLimits"]);
        }
        if method.starts_with("item/") {
            self.retry.end();
        }
        // Sub-agents have threads of their own, and commands can outlive their turn.
        let turn_id = params["turnId"].as_str().or(params["turn"]["id"].as_str());
        if params["threadId"] != self.thread.id {
            return Ok(None);
        } else if method == "turn/started" {
            self.id = turn_id.map(Into::into);
            self.session.set_id(NativeId::new(&self.thread.id), self.turn).await;
        } else if turn_id != self.id.as_deref() {
            return Ok(None);
        }
        match method {
            "item/agentMessage/delta" => {
                self.streamed = true;
                self.turn.text(text(&params["delta"])).await;
            }
            "item/completed" if matches!(text(&item["type"]), "agentMessage" | "plan") => {
                if !std::mem::take(&mut self.streamed) {
                    self.turn.text(text(&item["text"])).await;
                }
                self.turn.end_message();
            }
            "item/started" => self.emit(items::tool_call(item).map(TurnEvent::ToolStart)).await,
            "item/completed" => {
                self.edits.remove(text(&item["id"]));
                self.emit(items::tool_result(item).map(TurnEvent::ToolResult)).await;
            }
            "error" if params["willRetry"] == true => self.retrying(&params["error"]).await?,
            "turn/completed" => {
                return match text(&params["turn"]["status"]) {
                    "interrupted" => Ok(Some(StopReason::Cancelled)),
                    "failed" => Err(items::failure(&params["turn"]["error"])),
                    _ => Ok(Some(StopReason::Finished)),
                };
            }
            _ => {}
        }
        Ok(None)
    }

    async fn retrying(&mut self, error: &Value) -> Result<()> {
        let failure = items::failure(error);
        if self.turn.waits_out(&failure, None).await {
            self.retry.begin(failure);
            return Ok(());
        }
        if !matches!(failure, BackendError::Failed(_) | BackendError::Unavailable(_)) {
            return Err(failure);
        }
        if !std::mem::replace(&mut self.has_told_of_retry, true) {
            let notice = Notice::new("codex had no answer from the model, and is trying again");
            self.turn.emit(TurnEvent::Notice(notice)).await;
        }
        Ok(())
    }

    /// Codex repeats its last count on resume, and when only the rate limits have changed.
    async fn count(&mut self, params: &Value) {
        let tokens = &params["tokenUsage"];
        let is_new = params["threadId"] != self.thread.id || {
            let before = std::mem::replace(&mut self.thread.total_tokens, tokens["total"].clone());
            before != tokens["total"] && params["turnId"].as_str() == self.id.as_deref()
        };
        let usage = items::usage(&tokens["last"], &self.thread.model, self.thread.allowance.cost());
        self.emit(is_new.then_some(TurnEvent::Usage(usage))).await;
    }

    /// `None` for a request that we do not know.
    async fn decide(&mut self, method: &str, params: &Value) -> Option<Value> {
        let is_mcp = params["_meta"]["codex_approval_kind"] == "mcp_tool_call";
        let action = match method {
            "item/commandExecution/requestApproval" => match params["command"].as_str() {
                Some(line) => gate::command(line, params["cwd"].as_str(), &self.session.options),
                None => Action::Tool {
                    name: "the network".into(),
                    input: params["networkApprovalContext"].clone(),
                },
            },
            "item/fileChange/requestApproval" => self.edits.remove(text(&params["itemId"]))?,
            "mcpServer/elicitation/request" if is_mcp => Action::Tool {
                name: text(&params["serverName"]).into(),
                input: json!({"request": params["message"], "input": params["_meta"]["tool_params"]}),
            },
            _ => return None,
        };
        let mut request = ApprovalRequest::from(action);
        request.reason = params["reason"].as_str().map(Into::into);
        let options = &self.session.options;
        let decision = match gate::allows(request, self.grants, options, self.turn).await {
            true => "accept",
            false if self.turn.is_cancelled() => "cancel",
            false => "decline",
        };
        Some(if is_mcp { json!({"action": decision}) } else { json!({"decision": decision}) })
    }

    async fn emit(&mut self, event: Option<TurnEvent>) {
        if let Some(event) = event {
            self.turn.emit(event).await;
        }
    }
}

fn input(prompt: &Prompt) -> Vec<Value> {
    let images = prompt.images.iter().map(|image| {
        let data = BASE64_STANDARD.encode(&image.bytes);
        json!({"type": "image", "url": format!("data:{};base64,{data}", image.media_type)})
    });
    images.chain([json!({"type": "text", "text": prompt.full_text()})]).collect()
}
