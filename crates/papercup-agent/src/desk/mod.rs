//! A front end's place at the switchboard.

mod complete;
mod project;

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use papercup_backend::{BackendError, Mode, Notice, async_trait};

use crate::{
    AgentError, Args, Command, Output, Result, SessionId, SessionName, SessionSettings,
    SpeakerAgent, Switchboard,
};

/// What differs between the places where a user sits: a terminal, a Discord channel.
#[async_trait]
pub trait Frontend: Send + Sync {
    /// The mode of a session that is picked up here without one being named, given the mode that
    /// it last had, if any.
    fn mode(&self, last: Option<Mode>) -> Mode;

    /// Asked before a session is opened or changed. `session` is `None` for a new one.
    ///
    /// # Errors
    /// If [`connect`](Self::connect) is sure to refuse it in this mode.
    fn check(&self, _mode: Mode, _session: Option<SessionId>) -> Result<()> {
        Ok(())
    }

    /// Asks the user a yes-or-no question. With nobody there to answer, it is no.
    async fn confirm(&self, question: &str) -> bool;

    /// A session is to be held here, in place of any other: join the call, follow its news.
    /// May return a sentence for the user.
    async fn connect(&self, _agent: &SpeakerAgent) -> Result<Option<String>> {
        Ok(None)
    }

    /// The user hung up. Drop every handle on the agent.
    async fn disconnect(&self) {}

    /// Speaks some text aloud.
    async fn say(&self, _text: &str) -> Result<()> {
        Err(AgentError::refused("there is no call to say it in"))
    }
}

/// Holds at most one session for a front end, and runs commands on it. Clones share it.
#[derive(Clone)]
pub struct Desk {
    board: Switchboard,
    frontend: Arc<dyn Frontend>,
    agent: Arc<Mutex<Option<SpeakerAgent>>>,
}

impl Desk {
    /// A desk with no session.
    pub fn new(board: Switchboard, frontend: Arc<dyn Frontend>) -> Self {
        Self { board, frontend, agent: Arc::default() }
    }

    /// The same desk with another front end behind it, such as one that knows who is asking.
    #[must_use]
    pub fn with_frontend(&self, frontend: Arc<dyn Frontend>) -> Self {
        Self { frontend, ..self.clone() }
    }

    /// The switchboard.
    pub fn switchboard(&self) -> &Switchboard {
        &self.board
    }

    /// The front end.
    pub fn frontend(&self) -> &dyn Frontend {
        &*self.frontend
    }

    /// The agent of the session that is open here.
    ///
    /// # Errors
    /// [`AgentError::NoSession`].
    pub fn agent(&self) -> Result<SpeakerAgent> {
        self.held().clone().filter(|agent| !agent.is_stopped()).ok_or(AgentError::NoSession)
    }

    /// Opens a session here as [`Switchboard::pickup`] does, asking for consent if that is needed.
    /// The session that was open stays so if this fails, and the named one keeps its mode.
    ///
    /// # Errors
    /// As [`Switchboard::pickup`] and [`Frontend::connect`].
    pub async fn pickup(
        &self,
        name: Option<SessionName>,
        mut choices: SessionSettings,
    ) -> Result<(SpeakerAgent, Vec<Notice>)> {
        let known = match &name {
            Some(name) => self.board.store().session_named(name).await.ok(),
            None => None,
        };
        let last = known.as_ref().and_then(|session| session.settings.mode);
        let mode = *choices.mode.get_or_insert_with(|| self.frontend.mode(last));
        self.frontend.check(mode, known.map(|session| session.id))?;
        let (agent, mut notices) =
            self.with_consent(|| self.board.pickup(name.clone(), choices.clone())).await?;
        let connected = self.frontend.connect(&agent).await;
        if connected.is_err()
            && last.is_some_and(|last| last != mode)
            && let Err(error) = agent.change(move |settings| settings.mode = last).await
        {
            tracing::warn!("cannot put the session back in its mode: {error}");
        }
        notices.extend(connected?.map(Notice::new));
        let earlier = self.held().replace(agent.clone());
        if let Some(earlier) = earlier {
            earlier.release().await;
        }
        Ok((agent, notices))
    }

    /// Closes the session here. Its extensions go on. Returns its name.
    ///
    /// # Errors
    /// [`AgentError::NoSession`].
    pub async fn hang_up(&self) -> Result<SessionName> {
        let agent = self.held().take().ok_or(AgentError::NoSession)?;
        let name = agent.session().name;
        self.frontend.disconnect().await;
        agent.release().await;
        Ok(name)
    }

    /// Changes the open session's settings, asking for consent if that is needed.
    ///
    /// # Errors
    /// As [`SpeakerAgent::change`].
    pub async fn change(
        &self,
        edit: impl FnOnce(&mut SessionSettings) + Clone + Send + Sync + 'static,
    ) -> Result<Vec<Notice>> {
        let agent = self.agent()?;
        self.with_consent(|| agent.change(edit.clone())).await
    }

    /// The command with this name.
    ///
    /// # Errors
    /// If there is none.
    pub fn command(&self, name: &str) -> Result<&Arc<dyn Command>> {
        let found = self
            .board
            .commands()
            .iter()
            .find(|command| command.spec().name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| AgentError::refused(format!("there is no command /{name}; see /help")))
    }

    /// Runs a command whose arguments came by name. What it has stored is then on the disk.
    ///
    /// # Errors
    /// If it is unknown, is given wrong arguments, or fails.
    pub async fn run(&self, name: &str, args: Args) -> Result<Output> {
        let command = self.command(name)?;
        command.spec().check(&args)?;
        let mut output = command.run(self, &args).await?;
        self.board.store().sync().await?;
        for text in std::iter::once(&mut output.text).chain(&mut output.diff) {
            self.board.redactor().in_place(text);
        }
        Ok(output)
    }

    /// Runs a typed line such as `/pickup parser mode:text`.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub async fn run_line(&self, line: &str) -> Result<Output> {
        let line = line.trim().trim_start_matches('/');
        let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        self.run(name, self.command(name)?.spec().parse(rest)?).await
    }

    /// Whether a typed line is meant as a command. A path such as `/etc/hosts` is not.
    pub fn is_command(line: &str) -> bool {
        let name = line
            .trim_start()
            .strip_prefix('/')
            .and_then(|rest| rest.split(char::is_whitespace).next());
        name.is_some_and(|name| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        })
    }

    /// Runs `attempt`, and once more if it needed a consent that the user then gives.
    pub(crate) async fn with_consent<T, F: Future<Output = Result<T>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let failure = match attempt().await {
            Err(failure) => failure,
            done => return done,
        };
        let AgentError::Backend {
            error: risk @ BackendError::NeedsConsent { backend, unenforced },
            ..
        } = &failure
        else {
            return Err(failure);
        };
        if !self.frontend.confirm(&format!("{risk}. Accept that, now and from now on?")).await {
            return Err(failure);
        }
        self.board.store().accept(self.board.registry().get(backend)?, unenforced).await?;
        attempt().await
    }

    fn held(&self) -> MutexGuard<'_, Option<SpeakerAgent>> {
        self.agent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Desk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Desk")
            .field("session", &self.held().as_ref().map(SpeakerAgent::id))
            .finish_non_exhaustive()
    }
}
