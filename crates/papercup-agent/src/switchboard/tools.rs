//! Getting a session's tools to its backend.

use futures_util::future::join_all;
use papercup_backend::{Action, BackendInfo, Capability, Notice, SessionOptions};
use papercup_tools::{McpServer, ToolRunner};
use tokio_util::sync::CancellationToken;

use super::Switchboard;
use crate::{AgentError, Asker, Result, SessionId, SessionSettings};

impl Switchboard {
    /// Adds the tools of the user's MCP servers, and tells of those that it has to do without.
    pub(crate) async fn add_server_tools(
        &self,
        backend: &BackendInfo,
        settings: &SessionSettings,
        options: &mut SessionOptions,
    ) -> Vec<Notice> {
        let config = self.config();
        let mut servers: Vec<_> = config.mcp_servers.iter().collect();
        servers.retain(|(name, _)| !settings.disabled_servers.contains(*name));
        if servers.is_empty() || options.lookup_only() {
            return Vec::new();
        }
        if !backend.can(Capability::Tools) && !backend.can(Capability::Mcp) {
            // If there are other tools, the backend says so when it starts.
            let notice = Notice::new(format!("{} cannot use papercup's MCP servers", backend.id));
            return Vec::from_iter(options.tools.is_empty().then_some(notice));
        }
        let mut connecting = Vec::new();
        for (name, server) in &servers {
            connecting.push(server.connect(name, config.mcp_timeout));
        }
        let mut notices = Vec::new();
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
            notices.push(Notice::new(self.redactor().redact(&problem)));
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
