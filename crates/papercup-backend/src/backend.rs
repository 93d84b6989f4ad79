use std::{fmt, pin::pin, time::Duration};

use tokio::task::coop::unconstrained;

use crate::{
    AgentBackend, BackendError, BackendInfo, Billing, Capability, History, MAX_REPLY_BYTES, Model,
    NativeId, Notice, Prompt, Readiness, Result, Resume, SessionOptions, StopReason, Turn,
    TurnContext, TurnEvent, Usage, billing::Unreported, patience::Patience,
};

/// How long a cancelled backend may take to wind up before its work is dropped.
const CANCEL_GRACE: Duration = Duration::from_secs(10);

/// Goes with a prompt that is sent again after the model had begun on it.
const GO_ON: &str = "Your work on this message was cut short by a temporary failure of the model's \
service. Go on from where you stopped, and do not repeat what is done.";

/// An [`AgentBackend`] with the rules that hold for all of them. Made by [`BackendInfo::create`].
pub struct Backend {
    info: BackendInfo,
    inner: Box<dyn AgentBackend>,
    /// `Some` while started.
    options: Option<SessionOptions>,
    /// Tells how long the conversation is, for estimates.
    last_usage: Option<Usage>,
    /// The last turn was never confirmed, and the backend has not heard of it.
    was_withheld: bool,
}

impl Backend {
    pub(crate) fn new(info: BackendInfo, inner: Box<dyn AgentBackend>) -> Self {
        Self { info, inner, options: None, last_usage: None, was_withheld: false }
    }

    /// Its id and capabilities.
    pub fn info(&self) -> &BackendInfo {
        &self.info
    }

    /// Opens a conversation, or goes on with one. To change the options and keep the conversation,
    /// call it again with [`resume`](Self::resume).
    ///
    /// Returns what the user should be told: options that have no effect, or that the earlier
    /// conversation was gone and a new one has begun.
    ///
    /// # Errors
    /// [`BackendError::NeedsConsent`] if the backend would have more rights than `options` asks for
    /// and [`SessionOptions::accepted`] does not cover that; or whatever the backend reports.
    pub async fn start(
        &mut self,
        options: SessionOptions,
        resume: Option<Resume>,
    ) -> Result<Vec<Notice>> {
        let mut unenforced = self.info.unenforced(&options);
        unenforced.retain(|limit| !options.accepted.contains(limit));
        if !unenforced.is_empty() {
            return Err(BackendError::NeedsConsent { backend: self.info.id, unenforced });
        }
        self.stop().await;
        let mut notices = match self.inner.start(&options, resume).await {
            Err(lost @ BackendError::SessionLost(_)) => self.start_afresh(&options, &lost).await?,
            started => started?,
        };
        notices.extend(self.ignored(options.insists_on_effort(), Capability::Effort, "effort"));
        let is_served = options.tool_server.is_some() && self.info.can(Capability::Mcp);
        if !options.tools.is_empty() && !is_served && !self.info.can(Capability::Tools) {
            notices.push(Notice::new(format!(
                "{} takes no extra tools, so it cannot start extensions or use papercup's MCP servers",
                self.info.id
            )));
        }
        self.options = Some(options);
        Ok(notices)
    }

    /// Starts a turn.
    pub fn turn(&mut self, prompt: impl Into<Prompt>) -> Turn<'_> {
        let prompt = prompt.into();
        Turn::new(true, move |turn| async move { self.run_turn(&prompt, &turn).await })
    }

    /// Starts a turn that runs no tool until [`TurnHandle::confirm`](crate::TurnHandle::confirm),
    /// so that it can still be [discarded](Self::discard_turn) without a trace. On a backend
    /// that cannot do that, it does not even begin until then.
    pub fn tentative_turn(&mut self, prompt: impl Into<Prompt>) -> Turn<'_> {
        let prompt = prompt.into();
        self.was_withheld = true;
        Turn::new(false, move |turn| async move {
            let may_begin = self.info.can(Capability::Discard) && self.inner.takes_guesses();
            if !may_begin && !turn.confirmed().await {
                return Ok(StopReason::Cancelled);
            }
            self.run_turn(&prompt, &turn).await
        })
    }

    /// The id under which the agent or service keeps this conversation, once it has one.
    pub fn native_id(&self) -> Option<NativeId> {
        self.inner.native_id()
    }

    /// The conversation so far, if the backend keeps it itself.
    pub fn history(&self) -> Option<&History> {
        self.inner.history()
    }

    /// How the conversation is paid for. Before [`start`](Self::start), as much as is known.
    pub fn billing(&self) -> Billing {
        self.inner.billing()
    }

    /// What [`start`](Self::start) needs to go on with this conversation, here or in another process.
    pub fn resume(&self) -> Option<Resume> {
        Resume::new(self.native_id(), self.history().cloned().unwrap_or_default())
    }

    /// Forgets the last turn, prompt included.
    ///
    /// # Errors
    /// [`BackendError::Unsupported`] without [`Capability::Discard`].
    pub async fn discard_turn(&mut self) -> Result<()> {
        if !self.info.can(Capability::Discard) {
            return Err(BackendError::Unsupported("discarding a turn".into()));
        }
        if self.was_withheld {
            return Ok(());
        }
        self.inner.discard_turn().await
    }

    /// The models on offer; none if the backend cannot tell.
    ///
    /// # Errors
    /// Whatever the backend reports.
    pub async fn models(&self) -> Result<Vec<Model>> {
        self.inner.models().await
    }

    /// Checks, without spending tokens, that a turn could work.
    ///
    /// # Errors
    /// What would go wrong.
    pub async fn probe(&self) -> Result<Readiness> {
        self.inner.probe().await
    }

    /// Releases processes and connections.
    pub async fn stop(&mut self) {
        if self.options.take().is_some() {
            self.inner.stop().await;
        }
    }

    async fn run_turn(&mut self, prompt: &Prompt, turn: &TurnContext) -> Result<StopReason> {
        let options = self.options.clone().ok_or(BackendError::NotStarted)?;
        self.was_withheld = false;
        if let Some(notice) = self.ignored(!prompt.images.is_empty(), Capability::Images, "images")
        {
            turn.emit(TurnEvent::Notice(notice)).await;
        }
        turn.progress().patience = Patience::new(options.patience);
        turn.progress().unreported = Unreported::after(self.last_usage.take());
        let outcome = self.respond_in_time(prompt, &options, turn).await;
        if turn.is_cancelled() && self.info.can(Capability::Usage) {
            let estimate = turn.progress().unreported_usage(prompt, self.billing());
            if let Some(usage) = estimate {
                turn.emit(TurnEvent::Usage(usage)).await;
            }
        }
        self.last_usage = turn.progress().unreported.take_last();
        if turn.is_too_long() {
            return Err(BackendError::Failed(format!(
                "the reply was stopped at the limit of {} MiB; ask for less, or for a file",
                MAX_REPLY_BYTES >> 20
            )));
        }
        // Sends what was held back in case it began a thought.
        turn.end_message();
        turn.text("").await;
        outcome
    }

    async fn respond_in_time(
        &mut self,
        prompt: &Prompt,
        options: &SessionOptions,
        turn: &TurnContext,
    ) -> Result<StopReason> {
        // An agent that floods its output uses up the task's budget, which must not stop the clocks.
        let grace = unconstrained(async {
            turn.cancelled().await;
            tokio::time::sleep(CANCEL_GRACE).await;
        });
        let mut work = pin!(async {
            tokio::select! {
                biased;
                outcome = self.respond_patiently(prompt, options, turn) => outcome,
                () = grace => Ok(StopReason::Cancelled),
            }
        });
        tokio::select! {
            biased;
            outcome = &mut work => outcome,
            () = unconstrained(turn.cancel_after(options.turn_timeout)) => match work.await {
                Ok(StopReason::Cancelled) => Err(BackendError::Timeout(options.turn_timeout)),
                outcome => outcome,
            },
        }
    }

    /// Asks again after a temporary failure that has outlasted the backend's own retries.
    async fn respond_patiently(
        &mut self,
        prompt: &Prompt,
        options: &SessionOptions,
        turn: &TurnContext,
    ) -> Result<StopReason> {
        let mut outcome = self.respond(prompt, options, turn).await;
        while let Err(error) = &outcome {
            let delay = turn.progress().patience.backoff(error);
            if !turn.waits_out(error, Some(delay)).await {
                break;
            }
            if turn.unless_cancelled(tokio::time::sleep(delay)).await.is_none() {
                return Ok(StopReason::Cancelled);
            }
            let mut again = prompt.clone();
            again.notes.extend(turn.progress().has_begun.then(|| GO_ON.into()));
            turn.progress().is_retry = true;
            turn.end_message();
            outcome = self.respond(&again, options, turn).await;
        }
        outcome
    }

    async fn respond(
        &mut self,
        prompt: &Prompt,
        options: &SessionOptions,
        turn: &TurnContext,
    ) -> Result<StopReason> {
        match self.inner.respond(prompt, turn).await {
            Err(lost @ BackendError::SessionLost(_)) => {
                for notice in self.start_afresh(options, &lost).await? {
                    turn.emit(TurnEvent::Notice(notice)).await;
                }
                if let Some(id) = self.native_id() {
                    turn.emit(TurnEvent::NativeId(id)).await;
                }
                self.inner.respond(prompt, turn).await
            }
            outcome => outcome,
        }
    }

    async fn start_afresh(
        &mut self,
        options: &SessionOptions,
        lost: &BackendError,
    ) -> Result<Vec<Notice>> {
        self.inner.stop().await;
        let mut notices = self.inner.start(options, None).await?;
        notices.push(Notice::new(format!("{lost}, so {} starts afresh", self.info.id)));
        Ok(notices)
    }

    fn ignored(&self, asked: bool, needs: Capability, what: &str) -> Option<Notice> {
        (asked && !self.info.can(needs)).then(|| {
            Notice::new(format!("{} does not take {what}, and goes on without", self.info.id))
        })
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backend").field("id", &self.info.id).finish_non_exhaustive()
    }
}
