use std::{fmt, sync::Arc, time::Duration};

use papercup_backend::{
    AgentBackend, BackendConfig, BackendError, Billing, Mode, Model, NativeId, Notice, Prompt,
    Readiness, Result, Resume, SessionOptions, Setting, StopReason, TurnContext, TurnEvent,
    async_trait,
};
use tokio::{
    sync::Mutex,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Cli, CliAgent, Lifetime, Process, Session, blocking, family::Census, process::ExitWatch,
    reap_orphans,
};

/// After how long without a turn a warm process stops. In a call it never does.
pub const IDLE_TIMEOUT: Setting =
    Setting::plain("PAPERCUP_AGENT_IDLE_S", "the seconds after which an unused agent is stopped");
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// How long a warm agent may take to end a cancelled turn by itself.
const INTERRUPT_GRACE: Duration = Duration::from_secs(3);

/// Makes an [`AgentBackend`] of a [`CliAgent`], by looking after its processes.
pub struct BaseCliBackend<A: CliAgent> {
    agent: A,
    cli: Cli,
    idle_timeout: Duration,
    session: Option<Session>,
    /// The warm process between turns. A turn takes it out, so that dropping the turn stops it.
    parked: Arc<Mutex<Option<Live<A>>>>,
    idle_timer: Option<AbortOnDropHandle<()>>,
    latest_exit: Option<ExitWatch>,
}

struct Live<A: CliAgent> {
    process: Process,
    connection: A::Connection,
}

impl<A: CliAgent> Live<A> {
    async fn close(self) {
        self.process.close(self.connection).await;
    }
}

impl<A: CliAgent> BaseCliBackend<A> {
    /// Finds the agent's program, and starts nothing. For use in a
    /// [`BackendInfo`](papercup_backend::BackendInfo).
    ///
    /// # Errors
    /// [`BackendError::NotInstalled`], or [`IDLE_TIMEOUT`] is not valid.
    pub fn boxed(agent: A, config: &BackendConfig) -> Result<Box<dyn AgentBackend>> {
        let cli = Cli::find(agent.program(), config)?;
        let idle_timeout = config.get(&IDLE_TIMEOUT).map_or(Ok(DEFAULT_IDLE_TIMEOUT), |text| {
            let seconds = text.parse().ok().and_then(|s| Duration::try_from_secs_f64(s).ok());
            seconds.ok_or_else(|| IDLE_TIMEOUT.invalid(format!("`{text}` is no number of seconds")))
        })?;
        let (session, parked, idle_timer, latest_exit) = Default::default();
        Ok(Box::new(Self { agent, cli, idle_timeout, session, parked, idle_timer, latest_exit }))
    }

    async fn open(
        &mut self,
        options: &SessionOptions,
        id: Option<NativeId>,
    ) -> Result<Vec<Notice>> {
        let state_dir = self.cli.state_dir.clone();
        blocking(move || reap_orphans(&state_dir)).await.ok();
        let session = Session::open(options.clone(), id, &self.cli).await?;
        self.agent.prepare(&self.cli, self.session.insert(session)).await?;
        if A::LIFETIME == Lifetime::Warm {
            let live = self.launch().await?;
            self.park(live).await;
        }
        Ok(self.take_notices())
    }

    async fn launch(&mut self) -> Result<Live<A>> {
        // Two processes must never write to one conversation.
        self.wait_for_latest_exit().await;
        let session = self.session.as_mut().ok_or(BackendError::NotStarted)?;
        session.refuse_planted_repository().await?;
        let mut launch = self.cli.launch();
        self.agent.launch(session, launch.current_dir(session.working_dir()))?;
        if session.options.tool_server.is_some() || session.options.guards_secret_files() {
            super::environment::bypass_proxy_on_loopback(&mut launch.environment);
        }
        let (process, pipes) = self.cli.spawn(launch).await?;
        self.latest_exit = Some(process.exit.clone());
        match self.cli.in_time(self.agent.connect(pipes, session)).await {
            Ok(connection) => Ok(Live { process, connection }),
            Err(error) => Err(self.fail(process, (), error).await),
        }
    }

    async fn running_process(&mut self) -> Result<Live<A>> {
        match self.unpark().await {
            Some(live) if live.process.is_running() => Ok(live),
            _ => self.launch().await,
        }
    }

    async fn answer(&mut self, prompt: &Prompt, turn: &TurnContext) -> Result<StopReason> {
        if !turn.is_retry() {
            self.agent.begin_turn();
        }
        let Some(mut live) = turn.unless_cancelled(self.running_process()).await.transpose()?
        else {
            return Ok(StopReason::Cancelled);
        };
        self.emit_notices(turn).await;
        let outcome = self.run_turn(&mut live, prompt, turn).await;
        match outcome {
            Some(Ok(reason)) => {
                self.put_away(live).await;
                self.emit_notices(turn).await;
                Ok(reason)
            }
            Some(Err(error)) if !turn.is_cancelled() => {
                Err(self.fail(live.process, live.connection, error).await)
            }
            _ => {
                live.process.stop().await;
                Ok(StopReason::Cancelled)
            }
        }
    }

    /// `None` if the agent did not end a cancelled turn by itself.
    async fn run_turn(
        &mut self,
        live: &mut Live<A>,
        prompt: &Prompt,
        turn: &TurnContext,
    ) -> Option<Result<StopReason>> {
        let session = self.session.as_mut()?;
        let mut work = self.agent.run_turn(&mut live.connection, session, prompt, turn);
        if A::LIFETIME == Lifetime::PerTurn {
            return turn.unless_cancelled(work).await;
        }
        // The census runs while the model thinks, and only a cancelled turn waits for it.
        let census = tokio::task::spawn_blocking(Census::take);
        tokio::select! {
            biased;
            () = turn.cancelled() => {}
            outcome = &mut work => return Some(outcome),
        }
        live.process.track().await;
        let outcome = timeout(INTERRUPT_GRACE, work).await.ok()?;
        live.process.kill_newer_than(census.await.ok()?).await;
        Some(outcome)
    }

    async fn forget_turn(&mut self) -> Result<()> {
        let mut live = self.running_process().await?;
        let outcome = self.cli.in_time(self.agent.discard_turn(&mut live.connection)).await;
        self.put_away(live).await;
        outcome
    }

    /// Stops the process, and says why it went away if that is what happened.
    async fn fail(&self, process: Process, input: impl Send, error: BackendError) -> BackendError {
        if !matches!(error, BackendError::Disconnected(_)) {
            process.stop().await;
            return error;
        }
        let exit = process.close(input).await;
        self.agent.explain_exit(&exit).unwrap_or_else(|| {
            match self.cli.program.error(None, &exit.stderr) {
                BackendError::Failed(_) if exit.success() && exit.stderr.is_empty() => error,
                BackendError::Failed(_) => BackendError::Disconnected(format!(
                    "{} stopped unexpectedly ({exit})",
                    self.cli.program.name
                )),
                recognised => recognised,
            }
        })
    }

    async fn put_away(&mut self, live: Live<A>) {
        match A::LIFETIME {
            Lifetime::Warm => self.park(live).await,
            Lifetime::PerTurn => live.close().await,
        }
    }

    async fn park(&mut self, live: Live<A>) {
        *self.parked.lock().await = Some(live);
        // A caller would hear the restart as silence.
        if self.session.as_ref().is_some_and(|session| session.options.mode == Mode::Voice) {
            return;
        }
        let (parked, idle_timeout) = (self.parked.clone(), self.idle_timeout);
        self.idle_timer = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            sleep(idle_timeout).await;
            let live = parked.lock().await.take();
            if let Some(live) = live {
                live.close().await;
            }
        })));
    }

    async fn unpark(&mut self) -> Option<Live<A>> {
        self.idle_timer = None;
        self.parked.lock().await.take()
    }

    async fn wait_for_latest_exit(&mut self) {
        if let Some(exit) = &mut self.latest_exit {
            exit.wait().await;
        }
    }

    fn take_notices(&mut self) -> Vec<Notice> {
        self.session.as_mut().map(Session::take_notices).unwrap_or_default()
    }

    async fn emit_notices(&mut self, turn: &TurnContext) {
        for notice in self.take_notices() {
            turn.emit(TurnEvent::Notice(notice)).await;
        }
    }
}

#[async_trait]
impl<A: CliAgent> AgentBackend for BaseCliBackend<A> {
    async fn start(
        &mut self,
        options: &SessionOptions,
        resume: Option<Resume>,
    ) -> Result<Vec<Notice>> {
        self.stop().await;
        let id = resume.and_then(|resume| resume.native_id);
        self.open(options, id).await.map_err(|error| self.cli.redact(error))
    }

    async fn respond(&mut self, prompt: &Prompt, turn: &TurnContext) -> Result<StopReason> {
        self.answer(prompt, turn).await.map_err(|error| self.cli.redact(error))
    }

    fn native_id(&self) -> Option<NativeId> {
        self.session.as_ref()?.id().cloned()
    }

    async fn discard_turn(&mut self) -> Result<()> {
        self.forget_turn().await.map_err(|error| self.cli.redact(error))
    }

    fn takes_guesses(&self) -> bool {
        self.agent.takes_guesses()
    }

    fn billing(&self) -> Billing {
        self.agent.billing()
    }

    async fn models(&self) -> Result<Vec<Model>> {
        self.cli.in_time(self.agent.models(&self.cli)).await.map_err(|e| self.cli.redact(e))
    }

    async fn probe(&self) -> Result<Readiness> {
        self.cli.in_time(self.agent.probe(&self.cli)).await.map_err(|e| self.cli.redact(e))
    }

    async fn stop(&mut self) {
        if let Some(live) = self.unpark().await {
            live.close().await;
        }
        self.wait_for_latest_exit().await;
    }
}

impl<A: CliAgent> fmt::Debug for BaseCliBackend<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BaseCliBackend").field("cli", &self.cli).finish_non_exhaustive()
    }
}
