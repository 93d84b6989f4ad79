//! The tools with which a speaker runs its own session's extensions. Merging is for the user alone.

use std::{path::PathBuf, sync::Arc};

use papercup_backend::{PermissionMode, Tool, ToolError};
use papercup_tools::FunctionTool;
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use super::{Extension, control::Order, report};
use crate::{AgentError, Result, SessionId, SessionSettings, Switchboard};

#[derive(Deserialize, JsonSchema)]
struct Spawn {
    /// The whole task. The agent sees nothing of this conversation, so include all that it needs.
    task: String,
    /// Two or three English words that are easy to say, such as "fix parser".
    name: Option<String>,
    /// Which of the project folders to work in, if there are several. By default the first.
    project: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Named {
    /// The extension's name.
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Steer {
    /// The extension's name.
    name: String,
    /// What to tell it.
    message: String,
}

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

/// The speaker that calls the tools.
#[derive(Clone)]
struct Caller {
    board: Switchboard,
    session: SessionId,
    settings: SessionSettings,
    permission_mode: PermissionMode,
}

impl Switchboard {
    pub(crate) fn extension_tools(
        &self,
        session: SessionId,
        settings: &SessionSettings,
        permission_mode: PermissionMode,
    ) -> [Arc<dyn Tool>; 5] {
        let settings = settings.clone();
        let caller = Caller { board: self.clone(), session, settings, permission_mode };
        [
            caller.tool(
                "spawn_extension",
                "Hand a task to a coding agent that works in the background, on its own copy of \
                 the project, and goes on after the user hangs up. Returns at once. You and the \
                 user are told when it ends, so do not wait or poll. The user merges its work.",
                Caller::spawn,
            ),
            caller.tool(
                "check_extension",
                "Show what an extension is doing, or its result.",
                Caller::check,
            ),
            caller.tool("list_extensions", "List this session's extensions.", Caller::list),
            caller.tool(
                "steer_extension",
                "Give an extension a correction or more to do. One that has ended starts again.",
                Caller::steer,
            ),
            caller.tool(
                "cancel_extension",
                "Stop a running extension. What it has done is kept.",
                Caller::cancel,
            ),
        ]
    }
}

impl Caller {
    fn tool<A, F>(&self, name: &str, about: &str, run: fn(Self, A) -> F) -> Arc<dyn Tool>
    where
        A: DeserializeOwned + JsonSchema + 'static,
        F: Future<Output = Result<String>> + Send + 'static,
    {
        let caller = self.clone();
        Arc::new(FunctionTool::new(name, about, move |arguments: A| {
            let (redactor, work) =
                (caller.board.redactor().known_only(), run(caller.clone(), arguments));
            async move {
                match work.await {
                    Ok(text) => Ok(redactor.redact(&text)),
                    Err(AgentError::Store(error)) => Err(ToolError::Exception(error.into())),
                    Err(error) => Err(ToolError::BadRequest(redactor.redact(&error.to_string()))),
                }
            }
        }))
    }

    async fn spawn(self, Spawn { task, name, project }: Spawn) -> Result<String> {
        self.may_start_work()?;
        let project = self.project(project.as_deref().filter(|name| !name.is_empty()))?;
        let name = name.filter(|name| !name.trim().is_empty());
        let order = Order { session: self.session, speaker: self.settings, project, name, task };
        let (extension, caveat) = self.board.spawn_extension(order).await?;
        let started =
            format!("Started the extension `{}`. It runs in the background.", extension.name);
        Ok(caveat.into_iter().fold(started, |text, caveat| format!("{text} {caveat}")))
    }

    async fn check(self, Named { name }: Named) -> Result<String> {
        let (text, follow_ups) = self.board.describe_extension(&self.own(&name).await?).await?;
        let offers = follow_ups.iter().map(|offer| format!("\nThe user can type: {}", offer.line));
        Ok(offers.fold(text, |text, offer| text + &offer))
    }

    async fn list(self, _: Nothing) -> Result<String> {
        self.board.list_extensions(Some(self.session)).await
    }

    async fn steer(self, Steer { name, message }: Steer) -> Result<String> {
        self.may_start_work()?;
        self.board.continue_extension(&self.own(&name).await?.name, Some(&message)).await
    }

    async fn cancel(self, Named { name }: Named) -> Result<String> {
        self.board.cancel_extension(&self.own(&name).await?.name).await
    }

    async fn own(&self, name: &str) -> Result<Extension> {
        let extension = self.board.extension_named(name).await?;
        if extension.session == self.session { Ok(extension) } else { Err(report::unknown(name)) }
    }

    fn may_start_work(&self) -> Result<()> {
        match self.permission_mode {
            PermissionMode::Plan => Err(AgentError::refused(
                "this session is in plan mode and changes nothing; the user can lift that with \
                 /permissions",
            )),
            _ => Ok(()),
        }
    }

    fn project(&self, name: Option<&str>) -> Result<Option<PathBuf>> {
        let folders = &self.settings.directories;
        let Some(name) = name else { return Ok(folders.first().cloned()) };
        let found = folders.iter().find(|folder| folder.ends_with(name)).cloned();
        found.map(Some).ok_or_else(|| {
            AgentError::refused(format!("`{name}` is not one of the project folders {folders:?}"))
        })
    }
}
