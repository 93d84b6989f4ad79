//! One client for every agent that speaks the Agent Client Protocol.

mod calls;
mod conversation;
mod custom;
mod gemini;
mod link;
mod opencode;
mod permission;
mod turn;

use agent_client_protocol::{Error, ErrorCode};
use papercup_backend::{
    AgentBackend, BackendConfig, BackendError, Model, PermissionMode, Prompt, Result,
    SessionOptions, StopReason, TurnContext, async_trait,
};

use self::conversation::Conversation;
pub use self::{custom::ACP, gemini::GEMINI_CLI, opencode::OPENCODE_CLI};
use crate::{
    BaseCliBackend, Cli, CliAgent, Launch, Lifetime, Pipes, Program, Session, gate, grants::Grants,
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

    fn program(&self) -> Program;

    async fn prepare(&mut self, _cli: &Cli, _session: &mut Session) -> Result<()> {
        Ok(())
    }

    fn launch(&self, session: &Session, launch: &mut Launch) -> Result<()>;

    /// Finds a failure in a thought, or in a line that is no part of the protocol. That is the only
    /// sign that some agents give while they retry for minutes.
    fn find_failure(_text: &str) -> Option<BackendError> {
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
        Conversation::open::<D>(pipes, self.program(), session).await
    }

    async fn run_turn(
        &mut self,
        conversation: &mut Conversation,
        session: &mut Session,
        prompt: &Prompt,
        turn: &TurnContext,
    ) -> Result<StopReason> {
        turn::run::<D>(conversation, &mut self.grants, session, prompt, turn).await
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

/// Whether a confined session can have a tool that searches the content of whole folders. If not,
/// the user is told.
async fn may_search(session: &mut Session) -> bool {
    let options = &session.options;
    let mut private = Vec::new();
    for directory in options.directories.iter().filter(|_| options.lookup_only()) {
        let directory = gate::resolve(directory).await.unwrap_or_else(|| directory.clone());
        private.extend(gate::private_paths_in(&directory, options).await);
    }
    let Some(private) = private.first() else { return true };
    session.notify(format!(
        "the agent can read and list files but not search them, since {} is inside the project",
        private.display()
    ));
    false
}

fn is_bypassed(options: &SessionOptions) -> bool {
    options.permission_mode == PermissionMode::BypassPermissions
}
