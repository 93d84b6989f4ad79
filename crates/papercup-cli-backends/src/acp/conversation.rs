//! The handshake: from a new process to a session that is ready for a prompt.

use agent_client_protocol::{
    JsonRpcRequest, UntypedMessage,
    schema::ProtocolVersion,
    v1::schema::{
        AgentCapabilities, HttpHeader, Implementation, InitializeRequest, LoadSessionRequest,
        McpServer, McpServerHttp, NewSessionRequest, ResumeSessionRequest, SessionConfigKind,
        SessionConfigOption, SessionConfigOptionCategory as Category, SessionConfigSelect,
        SessionConfigSelectOptions, SessionConfigValueId, SessionId, SetSessionConfigOptionRequest,
        SystemPrompt,
    },
};
use papercup_backend::{BackendError, Effort, Result, ToolServer};
use serde_json::json;

use super::{Dialect, describe, failure, link::Link, usage::RunningCost};
use crate::{Pipes, Program, Session, ledger::Ledger};

/// An agent with one open session.
pub(super) struct Conversation {
    pub(super) link: Link,
    pub(super) program: Program,
    pub(super) id: SessionId,
    pub(super) takes_images: bool,
    /// A system prompt that could not be set, and that goes with the next prompt.
    pub(super) preamble: Option<String>,
    pub(super) cost: RunningCost,
    pub(super) ledger: Option<Ledger>,
    settings: Vec<SessionConfigOption>,
}

impl Conversation {
    pub(super) async fn open<D: Dialect>(
        pipes: Pipes,
        program: Program,
        session: &mut Session,
    ) -> Result<Self> {
        let mut this = Self {
            link: Link::open(pipes, D::find_failure).await?,
            program,
            id: SessionId::new(session.id().map(ToString::to_string).unwrap_or_default()),
            takes_images: false,
            preamble: None,
            cost: RunningCost::new(session.id().is_some()),
            ledger: None,
            settings: Vec::new(),
        };
        let client = Implementation::new("papercup", env!("CARGO_PKG_VERSION"));
        let hello = InitializeRequest::new(ProtocolVersion::V1).client_info(client);
        let can = this.call(hello).await?.agent_capabilities;
        this.takes_images = can.prompt_capabilities.image;
        let mut request = NewSessionRequest::new(session.working_dir());
        request.mcp_servers.extend(tool_server(&can, session));
        if !D::LAUNCH_SETS_CONTEXT {
            this.add_context(&mut request, &can, session);
        }
        let settings = if session.id().is_some() {
            this.reopen(request, &can).await?
        } else {
            let opened = this.call(request).await?;
            this.id = opened.session_id;
            opened.config_options
        };
        this.settings = settings.unwrap_or_default();
        this.set_mode(D::MODE, session).await?;
        if !D::LAUNCH_SETS_MODEL {
            this.set_model(session).await?;
            this.set_effort(session).await?;
        }
        Ok(this)
    }

    /// The model, if the agent says which it uses.
    pub(super) fn model(&self) -> Option<String> {
        Some(self.setting(&Category::Model)?.1.current_value.to_string())
    }

    fn add_context(
        &mut self,
        request: &mut NewSessionRequest,
        can: &AgentCapabilities,
        session: &mut Session,
    ) {
        let further = session.options.directories.get(1..).unwrap_or_default();
        if can.session_capabilities.additional_directories.is_some() {
            request.additional_directories = further.to_vec();
        } else if !further.is_empty() {
            session.notify("this agent takes only the first of the project's directories");
        }
        let Some(prompt) = session.options.system_prompt.clone() else { return };
        if can.session_capabilities.system_prompt.is_some() {
            request.system_prompt = Some(SystemPrompt::new(vec![prompt.into()]));
        } else {
            self.preamble = Some(prompt);
            session.notify("this agent takes no system prompt, so it goes with the first message");
        }
    }

    async fn reopen(
        &mut self,
        like: NewSessionRequest,
        can: &AgentCapabilities,
    ) -> Result<Option<Vec<SessionConfigOption>>> {
        // Resuming is loading without a replay of all that was said.
        let answer = if can.session_capabilities.resume.is_some() {
            let request = ResumeSessionRequest::new(self.id.clone(), like.cwd)
                .mcp_servers(like.mcp_servers)
                .additional_directories(like.additional_directories)
                .system_prompt(like.system_prompt);
            self.link.call(request).await?.map(|resumed| resumed.config_options)
        } else if can.load_session {
            let request = LoadSessionRequest::new(self.id.clone(), like.cwd)
                .mcp_servers(like.mcp_servers)
                .additional_directories(like.additional_directories)
                .system_prompt(like.system_prompt);
            self.link.call(request).await?.map(|loaded| loaded.config_options)
        } else {
            return Err(BackendError::SessionLost("this agent cannot resume".into()));
        };
        // No error code is set aside for an unknown session, and an id can look like a status.
        answer.map_err(|error| match failure(&self.program, &error) {
            refused @ BackendError::Auth { .. } => refused,
            _ => BackendError::SessionLost(describe(&error).lines().take(1).collect()),
        })
    }

    async fn set_mode(&mut self, required: Option<&str>, session: &Session) -> Result<()> {
        let offers_plan = self.choices(&Category::Mode).iter().any(|mode| mode == "plan");
        let plan = (offers_plan && session.options.read_only()).then_some("plan");
        let Some(mode) = required.or(plan) else { return Ok(()) };
        if self.choose(&Category::Mode, mode).await? {
            Ok(())
        } else {
            Err(self.program.error(None, "it has no session modes; update it"))
        }
    }

    async fn set_model(&mut self, session: &mut Session) -> Result<()> {
        let Some(model) = session.options.model.clone() else { return Ok(()) };
        if self.choose(&Category::Model, &model).await? {
            return Ok(());
        }
        // The request that agents had before the protocol had settings.
        let params = json!({"sessionId": self.id, "modelId": model});
        let request = UntypedMessage::new("session/set_model", params);
        let request = request.map_err(|error| failure(&self.program, &error))?;
        if self.link.call(request).await?.is_err() {
            session.notify(format!("this agent did not take the model {model}, and uses its own"));
        }
        Ok(())
    }

    async fn set_effort(&mut self, session: &mut Session) -> Result<()> {
        let Some(asked) = session.options.effort else { return Ok(()) };
        let levels = self.choices(&Category::ThoughtLevel).into_iter();
        let levels = levels.filter_map(|name| Some((name.parse::<Effort>().ok()?, name)));
        let nearest = levels.min_by_key(|(level, _)| (*level as u8).abs_diff(asked as u8));
        let Some((level, name)) = nearest else {
            if !asked.is_least() {
                session.notify("this model takes no effort, and goes on without");
            }
            return Ok(());
        };
        if level != asked && !asked.is_least() {
            session.notify(format!("this model has no effort {asked}, and uses {level}"));
        }
        self.choose(&Category::ThoughtLevel, &name).await.map(drop)
    }

    /// False if the agent has no such setting.
    async fn choose(&mut self, category: &Category, value: &str) -> Result<bool> {
        let Some((option, _)) = self.setting(category) else { return Ok(false) };
        let value = SessionConfigValueId::new(value.to_owned());
        let request = SetSessionConfigOptionRequest::new(self.id.clone(), option.id.clone(), value);
        self.settings = self.call(request).await?.config_options;
        Ok(true)
    }

    fn setting(&self, category: &Category) -> Option<(&SessionConfigOption, &SessionConfigSelect)> {
        self.settings.iter().find_map(|option| match &option.kind {
            SessionConfigKind::Select(select) if option.category.as_ref() == Some(category) => {
                Some((option, select))
            }
            _ => None,
        })
    }

    fn choices(&self, category: &Category) -> Vec<String> {
        let choices = match self.setting(category).map(|(_, select)| &select.options) {
            Some(SessionConfigSelectOptions::Ungrouped(choices)) => choices.iter().collect(),
            Some(SessionConfigSelectOptions::Grouped(groups)) => {
                groups.iter().flat_map(|group| &group.options).collect()
            }
            _ => Vec::new(),
        };
        choices.iter().map(|choice| choice.value.to_string()).collect()
    }

    async fn call<R: JsonRpcRequest>(&mut self, request: R) -> Result<R::Response> {
        self.link.call(request).await?.map_err(|error| failure(&self.program, &error))
    }
}

fn tool_server(can: &AgentCapabilities, session: &mut Session) -> Option<McpServer> {
    let server = session.options.tool_server.clone()?;
    if !can.mcp_capabilities.http {
        session.notify(
            "this agent takes no MCP server over HTTP, so it cannot start extensions or use \
             papercup's MCP servers",
        );
        return None;
    }
    let headers = vec![HttpHeader::new("Authorization", server.authorization())];
    Some(McpServer::Http(McpServerHttp::new(ToolServer::NAME, server.url).headers(headers)))
}
