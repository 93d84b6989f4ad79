//! Getting a session's tools to its backend.

use std::path::PathBuf;

use std::sync::Arc;

use futures_util::future::join_all;
use papercup_backend::{Action, BackendInfo, Capability, Notice, SessionOptions, ToolHook};
use papercup_tools::{McpEndpoint, McpError, McpServer, ToolRunner};
use tokio_util::sync::CancellationToken;

use super::Switchboard;
use crate::{AgentError, Asker, Result, SessionId, SessionSettings, store::off_thread};

impl Switchboard {
    /// Writes a session's tool calls to the audit log, if there is one.
    pub(crate) fn audit_hook(&self, session: SessionId) -> Option<Arc<dyn ToolHook>> {
        Some(Arc::new(self.config().audit_log.as_ref()?.for_session(session)))
    }

    /// The user's MCP servers, each as a session in these folders reaches it, or why it cannot.
    pub async fn mcp_servers(
        &self,
        projects: &[PathBuf],
    ) -> Vec<(String, Result<McpEndpoint, McpError>)> {
        let (servers, projects) = (self.config().mcp_servers.clone(), projects.to_vec());
        if servers.is_empty() {
            return Vec::new();
        }
        let resolve = move |(name, server): (String, McpEndpoint)| {
            let resolved = server.resolve(&name, &projects);
            (name, resolved)
        };
        off_thread(move || servers.into_iter().map(resolve).collect()).await
    }

    /// Adds the tools of the user's MCP servers, and tells of those that it has to do without.
    pub(crate) async fn add_server_tools(
        &self,
        backend: &BackendInfo,
        settings: &SessionSettings,
        options: &mut SessionOptions,
    ) -> Vec<Notice> {
        let config = self.config();
        let notice = |problem: &str| Notice::new(self.redactor().redact(problem));
        let mut notices = Vec::from_iter(config.mcp_problem.as_deref().map(notice));
        let mut servers = Vec::new();
        for (name, server) in self.mcp_servers(&settings.directories).await {
            match server {
                _ if settings.disabled_servers.contains(&name) => {}
                Ok(server) => servers.push((name, server)),
                Err(error) => notices.push(notice(&error.to_string())),
            }
        }
        if servers.is_empty() || options.lookup_only() {
            return notices;
        }
        if !backend.can(Capability::Tools) && !backend.can(Capability::Mcp) {
            // If there are other tools, the backend says so when it starts.
            if options.tools.is_empty() {
                notices.push(notice(&format!("{} cannot use papercup's MCP servers", backend.id)));
            }
            return notices;
        }
        let mut connecting = Vec::new();
        for (name, server) in &servers {
            connecting.push(server.connect(name, config.mcp_timeout));
        }
        for ((server, _), connected) in servers.iter().zip(join_all(connecting).await) {
            let problem = match connected {
                Ok(tools) => {
                    let names = || tools.iter().map(|tool| &tool.spec().name);
                    let mut taken = options.tools.iter().map(|tool| &tool.spec().name);
                    let Some(name) = taken.find(|name| names().any(|new| new == *name)) else {
                        options.tools.extend(tools);
                        continue;
                    };
                    format!(
                        "the MCP server {server} is left out, since there is already a tool named \
                         {name}; give the server another name"
                    )
                }
                Err(error) => error.to_string(),
            };
            notices.push(notice(&problem));
        }
        notices
    }

    /// Serves the speaker's tools, if its backend can reach them only over MCP.
    pub(crate) async fn serve_tools(
        &self,
        session: SessionId,
        backend: &BackendInfo,
        options: &mut SessionOptions,
    ) -> Result<Option<McpServer>> {
        if options.tools.is_empty()
            || backend.can(Capability::Tools)
            || !backend.can(Capability::Mcp)
        {
            return Ok(None);
        }
        let runner = ToolRunner::new(options.tools.clone(), options.permission_mode)
            .with_policy(options.tool_policy.clone());
        let board = self.clone();
        let ask = move |action: Action, withdrawn: CancellationToken| {
            let board = board.clone();
            async move { board.ask(session, Asker::Speaker, action.into(), withdrawn.cancelled()).await }
        };
        let server = McpServer::start(runner, ask).await.map_err(|error| {
            AgentError::refused(format!("cannot serve the agent's tools on loopback: {error}"))
        })?;
        options.tool_server = Some(server.address().clone());
        Ok(Some(server))
    }
}
