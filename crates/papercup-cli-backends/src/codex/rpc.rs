//! The app server's dialect of JSON-RPC, which leaves out the version member.

use papercup_backend::Result;
use serde_json::{Value, json};

use super::program;
use crate::Pipes;

const METHOD_NOT_FOUND: i32 = -32601;

pub(super) struct Rpc {
    pub(super) pipes: Pipes,
    last_id: u64,
}

impl Rpc {
    /// Also gives the server's greeting.
    pub(super) async fn open(pipes: Pipes) -> Result<(Self, Value)> {
        let mut rpc = Self { pipes, last_id: 0 };
        let hello = json!({
            "clientInfo": {"name": "papercup", "version": env!("CARGO_PKG_VERSION")},
            // For `additionalContext`.
            "capabilities": {"experimentalApi": true},
        });
        let greeting = rpc.call("initialize", hello).await?;
        rpc.pipes.send(&json!({"method": "initialized"}));
        Ok((rpc, greeting))
    }

    /// Sends a request, and gives its id.
    pub(super) fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.pipes.send(&json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// Sends a request outside a turn, and waits for its result.
    pub(super) async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        let id = self.send(method, params);
        self.answer_to(id).await?.map_err(|problem| program().error(None, &problem))
    }

    /// Skips all else. The inner error is the server's.
    pub(super) async fn answer_to(&mut self, id: u64) -> Result<Result<Value, String>> {
        loop {
            match self.next().await? {
                Message::Answer { id: answered, result } if answered == id => return Ok(result),
                Message::Request { id, .. } => self.reply(id, None),
                _ => {}
            }
        }
    }

    /// Cancel safe.
    pub(super) async fn next(&mut self) -> Result<Message> {
        let mut message = self.pipes.next_json().await?;
        let (id, params) = (message["id"].take(), message["params"].take());
        Ok(match message["method"].take() {
            Value::String(method) if id.is_null() => Message::Notification { method, params },
            Value::String(method) => Message::Request { id, method, params },
            _ => {
                let result = match message["error"]["message"].as_str() {
                    Some(problem) => Err(problem.to_owned()),
                    None => Ok(message["result"].take()),
                };
                Message::Answer { id: id.as_u64().unwrap_or_default(), result }
            }
        })
    }

    /// Answers one of the server's requests; with `None`, by saying that it is not supported.
    pub(super) fn reply(&mut self, id: Value, result: Option<Value>) {
        self.pipes.send(&match result {
            Some(result) => json!({"id": id, "result": result}),
            None => {
                json!({"id": id, "error": {"code": METHOD_NOT_FOUND, "message": "not supported"}})
            }
        });
    }
}

pub(super) enum Message {
    Notification { method: String, params: Value },
    Request { id: Value, method: String, params: Value },
    Answer { id: u64, result: Result<Value, String> },
}
