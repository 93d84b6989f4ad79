//! One client for every agent that speaks the Agent Client Protocol.

mod calls;
mod conversation;
mod custom;
mod gemini;
mod link;
mod opencode;
mod opencode_record;
mod permission;
mod turn;
mod usage;

use agent_client_protocol::{Error, ErrorCode};
use papercup_backend::{
    AgentBackend, BackendConfig, BackendError, Billing, Model, PermissionMode, Prompt, Result,
    SessionOptions, StopReason, TurnContext, async_trait,
};

use self::conversation::Conversation;
pub use self::{custom::ACP, gemini::GEMINI_CLI, opencode::OPENCODE_CLI};
use crate::{
    BaseCliBackend, Cli, CliAgent, Launch, Lifetime, Pipes, Program, Session,
    file_server::FileServer, grants::Grants, ledger::Ledger,
};

/// What the protocol leaves to each agent.
#[async_trait]
trait Dialect: Send + Sync + 'static {
    /// Whether [`launch`](Self::launch) passes on the system prompt and the further directories.
    const LAUNCH_SETS_CONTEXT: bool = true;
    /// Whether `launch` passes on the model and the effort.
    const LAUNCH_SETS_MODEL: bool = false;
    /// The session mode that holds the permissions which `launch` has set.
    const MODE: Option<&'static str> = None;
    /// The files that the agent reads, unasked, from each subfolder above a file that it reads.
    const READ_ALONGSIDE: &'static [&'static str] = &[];
    /// Whether [`ledger`](Self::ledger) gives one.
    const HAS_LEDGER: bool = false;

    fn program(&self) -> Program;

    async fn prepare(&mut self, _cli: &Cli, _session: &mut Session) -> Result<()> {
        Ok(())
    }

    fn launch(&self, session: &Session, launch: &mut Launch) -> Result<()>;

    /// The file tools that it was given, if one of them can need approval.
    fn file_server(&mut self) -> Option<&mut FileServer> {
        None
    }

    /// Finds a failure in a thought, or in a line that is no part of the protocol. That is the only
    /// sign that some agents give while they retry for minutes.
    fn find_failure(_text: &str) -> Option<BackendError> {
        None
    }

    /// Where the agent records each model call of the session `id`, if that is known.
    fn ledger(&self, _id: &str) -> Option<Ledger> {
        None
    }

    async fn models(&self, _cli: &Cli) -> Result<Vec<Model>> {
        Ok(Vec::new())
    }
}

struct AcpAgent<D> {
    dialect: D,
    grants: Grants,
}

fn boxed(dialect: impl Dialect, config: &BackendConfig) -> Result<Box<dyn AgentBackend>> {
    BaseCliBackend::boxed(AcpAgent { dialect, grants: Grants::default() }, config)
}

#[async_trait]
impl<D: Dialect> CliAgent for AcpAgent<D> {
    type Connection = Conversation;
    const LIFETIME: Lifetime = Lifetime::Warm;

    fn program(&self) -> Program {
        self.dialect.program()
    }

    async fn prepare(&mut self, cli: &Cli, session: &mut Session) -> Result<()> {
        self.grants.forget_unless_resumed(session);
        self.dialect.prepare(cli, session).await
    }

    fn launch(&mut self, session: &Session, launch: &mut Launch) -> Result<()> {
        self.dialect.launch(session, launch)
    }

    async fn connect(&mut self, pipes: Pipes, session: &mut Session) -> Result<Conversation> {
        let mut conversation = Conversation::open::<D>(pipes, self.program(), session).await?;
        conversation.ledger = self.dialect.ledger(&conversation.id.to_string());
        if let Some(ledger) = &conversation.ledger {
            // What it holds already was reported by earlier processes.
            ledger.read_new().await;
        }
        Ok(conversation)
    }

    async fn run_turn(
        &mut self,
        conversation: &mut Conversation,
        session: &mut Session,
        prompt: &Prompt,
        turn: &TurnContext,
    ) -> Result<StopReason> {
        let work = turn::run::<D>(conversation, &mut self.grants, session, prompt, turn);
        match self.dialect.file_server() {
            Some(files) => files.during(turn, work).await,
            None => work.await,
        }
    }

    fn billing(&self) -> Billing {
        if D::HAS_LEDGER { Billing::Reported } else { Billing::ReportedLate }
    }

    async fn models(&self, cli: &Cli) -> Result<Vec<Model>> {
        self.dialect.models(cli).await
    }
}

/// Gemini CLI uses the HTTP status as the code.
fn failure(program: &Program, error: &Error) -> BackendError {
    let status = match error.code {
        ErrorCode::AUTH_REQUIRED => Some(401),
        code => code.value().try_into().ok(),
    };
    program.error(status, &describe(error))
}

fn describe(error: &Error) -> String {
    let details = error.data.as_ref().and_then(|data| data["details"].as_str().or(data.as_str()));
    match details {
        Some(details) => format!("{}: {details}", error.message),
        None => error.message.clone(),
    }
}

fn is_bypassed(options: &SessionOptions) -> bool {
    options.permission_mode == PermissionMode::BypassPermissions
}
