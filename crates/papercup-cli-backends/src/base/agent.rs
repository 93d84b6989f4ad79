use papercup_backend::{
    BackendError, Billing, Model, Prompt, Readiness, Result, StopReason, TurnContext, async_trait,
};

use super::{Cli, Exit, Launch, Pipes, Program, Session};

/// How long one process of an agent serves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lifetime {
    /// It is started ahead of the first turn, and answers many.
    Warm,
    /// It answers one turn.
    PerTurn,
}

/// What is particular to one command-line agent. [`BaseCliBackend`](super::BaseCliBackend) does the
/// rest.
///
/// Any error from [`connect`](Self::connect) or [`run_turn`](Self::run_turn) stops the process; the
/// next turn launches another. Return [`BackendError::Disconnected`] when its output ends early,
/// and the user is told how it exited and what it last wrote to standard error.
#[async_trait]
pub trait CliAgent: Send + Sync + 'static {
    /// A process that is ready for a turn: its [`Pipes`], and whatever the protocol must remember.
    type Connection: Send + 'static;

    /// Whether a process answers one turn or many.
    const LIFETIME: Lifetime;

    /// The program to run.
    fn program(&self) -> Program;

    /// Looks at the options, once for each `start` and before any launch.
    async fn prepare(&mut self, _cli: &Cli, _session: &mut Session) -> Result<()> {
        Ok(())
    }

    /// Sets the arguments and variables of a new process, which must go on with [`Session::id`] if
    /// there is one.
    ///
    /// # Errors
    /// If the options cannot be expressed.
    fn launch(&mut self, session: &Session, launch: &mut Launch) -> Result<()>;

    /// Does the handshake with a new process.
    async fn connect(&mut self, pipes: Pipes, session: &mut Session) -> Result<Self::Connection>;

    /// Marks the start of a turn, which may then be run once, not at all, or again after a failure.
    fn begin_turn(&mut self) {}

    /// Sends the prompt and reports what comes back, up to the end of the turn.
    ///
    /// When the turn is cancelled, a warm agent should send its interrupt (see
    /// [`Pipes::next_json_or_interrupt`]) and read on to the end of the turn, which keeps the
    /// process. If that takes too long, and at once for [`Lifetime::PerTurn`], this future is
    /// dropped and the process killed.
    async fn run_turn(
        &mut self,
        connection: &mut Self::Connection,
        session: &mut Session,
        prompt: &Prompt,
        turn: &TurnContext,
    ) -> Result<StopReason>;

    /// Makes the agent forget all since [`begin_turn`](Self::begin_turn), also what an earlier
    /// process did. Goes with [`Discard`](papercup_backend::Capability::Discard).
    async fn discard_turn(&mut self, _connection: &mut Self::Connection) -> Result<()> {
        Err(BackendError::Unsupported("discarding a turn".into()))
    }

    /// See [`AgentBackend::takes_guesses`](papercup_backend::AgentBackend::takes_guesses).
    fn takes_guesses(&self) -> bool {
        true
    }

    /// Recognises an early exit that means something in particular, such as a lost session.
    fn explain_exit(&self, _exit: &Exit) -> Option<BackendError> {
        None
    }

    /// How the conversation is paid for, as far as is known.
    fn billing(&self) -> Billing {
        Billing::default()
    }

    /// The models on offer; none if the agent cannot tell.
    async fn models(&self, _cli: &Cli) -> Result<Vec<Model>> {
        Ok(Vec::new())
    }

    /// Checks, without spending tokens, that a turn could work.
    async fn probe(&self, cli: &Cli) -> Result<Readiness> {
        cli.version().await.map(Readiness::new)
    }
}
