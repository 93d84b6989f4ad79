//! The command set. Each command is written once, here; front ends only render it.

mod approve;
mod extensions;
mod lists;
mod mcp;
mod sessions;
mod settings;
mod spec;

use std::{fmt, sync::Arc};

use futures_util::future::BoxFuture;
use papercup_backend::{Notice, async_trait};
use serde::{Deserialize, Serialize};

pub use self::spec::{Args, CommandSpec, Param, ParamKind};
use crate::{Desk, Result};

/// A slash command.
#[async_trait]
pub trait Command: Send + Sync {
    /// Its name and parameters.
    fn spec(&self) -> &CommandSpec;

    /// Runs it. Required arguments are there, and choices are valid.
    async fn run(&self, desk: &Desk, args: &Args) -> Result<Output>;
}

impl fmt::Debug for dyn Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.spec())
    }
}

/// What a command has to show. Text converts into one.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// Simple Markdown, which also reads well as plain text.
    pub text: String,
    /// A unified diff to show after it, which may be long.
    pub diff: Option<String>,
    /// What the user might do next.
    pub follow_ups: Vec<FollowUp>,
    /// A message that the front end is to send to the agent now, as if the user had.
    pub prompt: Option<String>,
}

impl Output {
    fn with_notices(text: String, notices: Vec<Notice>) -> Self {
        notices.iter().fold(text, |text, notice| format!("{text}\nNote: {notice}")).into()
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for Output {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// A command to offer as a button or a hint. It holds all that it needs, so it outlives a restart.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FollowUp {
    /// A word or two.
    pub label: String,
    /// For [`Desk::run_line`]; at most 100 characters.
    pub line: String,
}

impl FollowUp {
    /// Offers `line` under `label`.
    pub fn new(label: impl Into<String>, line: impl Into<String>) -> Self {
        Self { label: label.into(), line: line.into() }
    }
}

type Handler = for<'a> fn(&'a Desk, &'a Args) -> BoxFuture<'a, Result<Output>>;

struct BuiltIn(CommandSpec, Handler);

#[async_trait]
impl Command for BuiltIn {
    fn spec(&self) -> &CommandSpec {
        &self.0
    }

    async fn run(&self, desk: &Desk, args: &Args) -> Result<Output> {
        self.1(desk, args).await
    }
}

/// Pairs a spec with an `async fn(&Desk, &Args) -> Result<Output>`.
macro_rules! command {
    ($spec:expr, $handler:path) => {
        $crate::commands::BuiltIn($spec, |desk, args| Box::pin($handler(desk, args)))
    };
}
use command;

pub(crate) fn built_in() -> Vec<Arc<dyn Command>> {
    let groups = [
        sessions::commands(),
        settings::commands(),
        mcp::commands(),
        approve::commands(),
        extensions::commands(),
        lists::commands(),
    ];
    groups.into_iter().flatten().map(|command| Arc::new(command) as _).collect()
}
