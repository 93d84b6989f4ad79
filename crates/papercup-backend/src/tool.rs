use std::fmt;

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Action;

/// A function that the model can call.
#[async_trait]
pub trait Tool: Send + Sync {
    /// How the tool is described to the model.
    fn spec(&self) -> &ToolSpec;

    /// Runs it on arguments that the model wrote. The future is dropped if the turn is cancelled.
    async fn call(&self, input: Value) -> Result<String, ToolError>;

    /// What the user must allow before this one call, of a tool that otherwise runs without asking.
    /// [`call`](Self::call) should refuse such a call.
    async fn approval_for(&self, _input: &Value) -> Option<Action> {
        None
    }

    /// Runs a call once the `action` that [`approval_for`](Self::approval_for) gave is allowed.
    async fn call_approved(&self, input: Value, _action: &Action) -> Result<String, ToolError> {
        self.call(input).await
    }

    /// What the model is told of an exception. `None` leaves that to the session's
    /// [`ToolPolicy`](crate::ToolPolicy).
    fn explain(&self, _error: &ToolError) -> Option<String> {
        None
    }
}

impl fmt::Debug for dyn Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.spec().name).finish()
    }
}

/// A tool's description.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Letters, digits, `_` and `-`.
    pub name: String,
    /// What it does and when to use it.
    pub description: String,
    /// A JSON Schema for its arguments.
    pub parameters: Value,
    /// Whether the user is asked before each call, unless permissions are bypassed.
    pub needs_approval: bool,
    /// What its MCP server says of it, if anything.
    pub annotations: Option<ToolAnnotations>,
}

impl ToolSpec {
    /// A tool that runs without asking.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        let (name, description) = (name.into(), description.into());
        Self { name, description, parameters, needs_approval: false, annotations: None }
    }
}

/// An MCP server's hints about a tool. They are claims, so they never decide an approval.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolAnnotations {
    /// A name for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// It changes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only_hint: Option<bool>,
    /// It may delete or overwrite.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destructive_hint: Option<bool>,
    /// Repeating a call has no further effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotent_hint: Option<bool>,
    /// It reaches beyond a closed domain, as a web search does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_world_hint: Option<bool>,
}

/// An MCP server over HTTP that offers a session's tools, and itself asks for their approval.
#[derive(Debug, Clone)]
pub struct ToolServer {
    /// Its endpoint.
    pub url: String,
    /// Its bearer token, which must stay off command lines.
    pub token: SecretString,
}

impl ToolServer {
    /// What an agent should call it.
    pub const NAME: &str = "papercup";

    /// The value of the `Authorization` header.
    pub fn authorization(&self) -> String {
        format!("Bearer {}", self.token.expose_secret())
    }
}

/// Why a tool has no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ToolError {
    /// The model asked for something wrong. It is shown this text, so that it can do better.
    #[error("{0}")]
    BadRequest(String),
    /// The tool itself failed. The cause may be private, so it is logged and kept from the model.
    #[error(transparent)]
    Exception(#[from] Box<dyn std::error::Error + Send + Sync>),
}

/// Ties a [`ToolResult`] to its [`ToolCall`].
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToolCallId(pub String);

/// The model's request to run a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Unique within the turn.
    pub id: ToolCallId,
    /// The tool's name.
    pub name: String,
    /// Its arguments.
    pub input: Value,
}

/// What came of a [`ToolCall`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    /// The call's id.
    pub id: ToolCallId,
    /// What the model was told.
    pub output: String,
    /// Whether the call failed or was denied.
    pub is_error: bool,
}
