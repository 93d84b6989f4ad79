//! Claude Code, as one warm process that speaks `stream-json`.

mod approvals;
mod flags;
mod protocol;
mod rewind;
mod turn;
mod usage;

use papercup_backend::{
    BackendInfo, Billing, Capability, Model, Prompt, Readiness, Result, Setting, StopReason,
    TurnContext, async_trait, register_backend,
};
use serde_json::{Value, json};
use uuid::Uuid;

use self::{flags::Flags, usage::Meter};
use crate::{
    BaseCliBackend, Cli, CliAgent, IDLE_TIMEOUT, Keys, Launch, Lifetime, Pipes, Program, Session,
    file_server::FileServer, grants::Grants, json::list, trust::Trust,
};

const TRUST_PROJECT: Setting = Setting::plain(
    "CLAUDE_TRUST_PROJECT",
    "true, to let Claude Code follow a project's own settings, hooks and MCP servers",
);

/// Claude Code.
pub const CLAUDE_CODE: BackendInfo = BackendInfo::new("claude-code", "Claude Code", |config| {
    let agent = ClaudeCode {
        trust: Trust::new(TRUST_PROJECT, config)?,
        flags: Flags::default(),
        grants: Grants::default(),
        billing: Billing::default(),
        files: None,
        takes_guesses: false,
        turn_start: None,
    };
    BaseCliBackend::boxed(agent, config)
})
.with_capabilities(&[
    Capability::Edits,
    Capability::Deltas,
    Capability::Resume,
    Capability::Warm,
    Capability::Approvals,
    Capability::ReadOnly,
    Capability::ConfinedReads,
    Capability::Effort,
    Capability::Mcp,
    Capability::Images,
    Capability::Discard,
    Capability::Usage,
])
.with_settings(&[IDLE_TIMEOUT, TRUST_PROJECT])
.with_providers(&["anthropic"])
.with_detection_rank(10);

register_backend!(CLAUDE_CODE);

fn program() -> Program {
    Program::new("claude", "npm install -g @anthropic-ai/claude-code")
        .with_keys(Keys::Only(&["ANTHROPIC_", "AWS_", "CLAUDE_CODE_"]))
        .with_login("run `claude auth login`, or check ANTHROPIC_API_KEY")
}

struct ClaudeCode {
    trust: Trust,
    flags: Flags,
    grants: Grants,
    billing: Billing,
    files: Option<FileServer>,
    takes_guesses: bool,
    /// The id of the last turn's first message. A turn that is retried sends several.
    turn_start: Option<String>,
}

struct Connection {
    pipes: Pipes,
    meter: Meter,
}

#[async_trait]
impl CliAgent for ClaudeCode {
    type Connection = Connection;
    const LIFETIME: Lifetime = Lifetime::Warm;

    fn program(&self) -> Program {
        program()
    }

    async fn prepare(&mut self, cli: &Cli, session: &mut Session) -> Result<()> {
        self.grants.forget_unless_resumed(session);
        let hidden = flags::hidden_files(cli, &session.options).await;
        self.files = FileServer::start(&FileServer::SEARCH_TOOLS, hidden, &session.options).await?;
        self.flags = Flags::new(cli, session, &self.trust).await;
        Ok(())
    }

    fn launch(&mut self, session: &Session, launch: &mut Launch) -> Result<()> {
        flags::stream_json(launch);
        self.flags.apply(&session.options, self.files.as_ref(), launch);
        launch.arg(match session.uuid()? {
            Some(id) => format!("--resume={id}"),
            None => format!("--session-id={}", Uuid::new_v4()),
        });
        Ok(())
    }

    async fn connect(&mut self, mut pipes: Pipes, session: &mut Session) -> Result<Connection> {
        let mut greeting = json!({"subtype": "initialize"});
        // The model may still call the search tools by the names that it is used to.
        for tool in FileServer::SEARCH_TOOLS.iter().filter(|_| self.files.is_some()) {
            greeting["toolAliases"][tool] = format!("mcp__{}__{tool}", FileServer::NAME).into();
        }
        let mut meter = Meter::new(&protocol::call(&mut pipes, greeting).await?["account"]);
        if session.id().is_some() {
            // Its totals include those of earlier processes, which have been reported already.
            let request = protocol::get_usage();
            meter.advance(&protocol::call(&mut pipes, request).await?["session"]["model_usage"]);
        }
        // Only a call's flags make it ask before every tool, and keep the user's hooks from running.
        self.takes_guesses =
            session.options.lookup_only() && rewind::is_supported(&mut pipes).await;
        Ok(Connection { pipes, meter })
    }

    fn begin_turn(&mut self) {
        self.turn_start = None;
    }

    async fn run_turn(
        &mut self,
        connection: &mut Connection,
        session: &mut Session,
        prompt: &Prompt,
        turn: &TurnContext,
    ) -> Result<StopReason> {
        let id = Uuid::new_v4().to_string();
        self.turn_start.get_or_insert_with(|| id.clone());
        let outcome = turn::run(connection, &mut self.grants, session, &id, prompt, turn).await;
        let is_covered = connection.meter.is_covered();
        self.billing = if is_covered { Billing::Subscription } else { Billing::Reported };
        outcome
    }

    async fn discard_turn(&mut self, connection: &mut Connection) -> Result<()> {
        let Some(id) = self.turn_start.take() else { return Ok(()) };
        rewind::remove_from(&mut connection.pipes, &id).await
    }

    fn takes_guesses(&self) -> bool {
        self.takes_guesses
    }

    fn billing(&self) -> Billing {
        self.billing.clone()
    }

    async fn models(&self, cli: &Cli) -> Result<Vec<Model>> {
        let mut launch = cli.launch();
        flags::stream_json(&mut launch);
        launch.args(["--safe-mode", "--no-session-persistence"]);
        let (process, mut pipes) = cli.spawn(launch).await?;
        let greeting = protocol::initialize(&mut pipes).await;
        process.stop().await;
        Ok(list(&greeting?["models"])
            .filter_map(|model| model["value"].as_str())
            .map(Model::new)
            .collect())
    }

    async fn probe(&self, cli: &Cli) -> Result<Readiness> {
        let (version, (status, _)) =
            tokio::try_join!(cli.version(), cli.output(["auth", "status"]))?;
        let status: Value = serde_json::from_str(&status).unwrap_or_default();
        if status["loggedIn"] == false {
            return Err(program().error(Some(401), "Claude Code is not logged in"));
        }
        Ok(Readiness::new(match status["authMethod"].as_str() {
            Some(method) => format!("{version}, logged in by {method}"),
            None => version,
        }))
    }
}
