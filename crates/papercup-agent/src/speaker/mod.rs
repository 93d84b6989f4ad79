//! The handle that front ends hold. The work is done by a task of its own, in `worker`.

mod amend;
mod guess;
mod notes;
mod relay;
mod reply;
mod request;
mod running;
mod steer;
mod tickets;
mod worker;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use papercup_backend::{BackendInfo, Billing, Mode, Notice, PermissionMode, Prompt};
use tokio::sync::{
    mpsc::{self, error::TrySendError},
    oneshot,
};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::{
    amend::Progress,
    guess::Guess,
    reply::{Placement, Reply, Submission},
};
use self::{
    guess::LastGuess,
    request::{Request, TurnRequest},
    tickets::Tickets,
    worker::Worker,
};
use crate::{
    AgentError, NewsFeed, Preferences, Result, Role, SessionId, SessionName, SessionSettings,
    SessionSummary, Switchboard,
    store::{MessageId, Session},
};

/// The system prompt of [`Mode::Voice`]. [`Mode::Text`] has none.
pub const VOICE_PROMPT: &str = include_str!("voice_prompt.txt");

/// The longest prompt that is taken: more than the largest context windows hold.
pub const MAX_PROMPT_BYTES: usize = 8 << 20;

const WAITING_REQUESTS: usize = 64;

/// An open session with its agent running, from [`Switchboard::pickup`].
///
/// Clones share it. When the last is dropped, its turns are cancelled and the backend stops.
#[derive(Debug, Clone)]
pub struct SpeakerAgent(Arc<Handle>);

#[derive(Debug)]
struct Handle {
    shared: Arc<Shared>,
    requests: mpsc::Sender<Request>,
    /// Held while a message is stored and queued, so that both have one order.
    submitting: tokio::sync::Mutex<()>,
    _stop_on_drop: DropGuard,
}

/// What the handles and the worker both see.
#[derive(Debug)]
struct Shared {
    board: Switchboard,
    session: Session,
    stopping: CancellationToken,
    stopped: CancellationToken,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    status: Status,
    billing: Billing,
    /// The parent of every unfinished turn's token.
    turns: CancellationToken,
    /// The newest message that has been queued in this process.
    last_queued: Option<MessageId>,
    last_guess: Option<LastGuess>,
    /// The user has cancelled all messages up to this one.
    cancelled_through: Option<MessageId>,
    tickets: Tickets,
}

/// How an agent is running now.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Status {
    /// The backend that answers.
    pub backend: BackendInfo,
    /// Voice or text.
    pub mode: Mode,
    /// What it may do without asking, whether chosen or by default.
    pub permission_mode: PermissionMode,
    /// The turn that is running, and those that wait.
    pub unfinished_turns: usize,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_dismissed(&self, message: MessageId) -> bool {
        self.state().cancelled_through >= Some(message)
    }
}

impl SpeakerAgent {
    /// `disposable` is a session that is not worth keeping if nothing gets said in it.
    pub(crate) async fn start(
        board: Switchboard,
        session: Session,
        settings: SessionSettings,
        disposable: bool,
    ) -> Result<(Self, Vec<Notice>), (AgentError, Session)> {
        let (running, notices) = match running::Running::start(&board, &session, settings).await {
            Ok(started) => started,
            Err(error) => return Err((error, session)),
        };
        let stopping = CancellationToken::new();
        tokio::spawn(board.clone().patrol_extensions(stopping.clone()));
        let turns = stopping.child_token();
        let state = State {
            status: running.status,
            billing: running.backend.billing(),
            turns,
            last_queued: None,
            last_guess: None,
            cancelled_through: None,
            tickets: Tickets::default(),
        };
        let stopped = CancellationToken::new();
        let shared = Arc::new(Shared {
            board,
            session,
            stopping: stopping.clone(),
            stopped,
            state: state.into(),
        });
        let (requests, queue) = mpsc::channel(WAITING_REQUESTS);
        tokio::spawn(Worker::new(shared.clone(), running, queue).run(disposable));
        let handle = Handle {
            shared,
            requests,
            submitting: ().into(),
            _stop_on_drop: stopping.drop_guard(),
        };
        Ok((Self(Arc::new(handle)), notices))
    }

    /// The switchboard that it came from.
    pub fn switchboard(&self) -> &Switchboard {
        &self.0.shared.board
    }

    /// Its session's id.
    pub fn id(&self) -> SessionId {
        self.0.shared.session.id
    }

    /// Its session's name, settings and preferences.
    pub fn session(&self) -> SessionSummary {
        self.0.shared.session.summary().clone()
    }

    /// How it is running now.
    pub fn status(&self) -> Status {
        self.0.shared.state().status
    }

    pub(crate) fn billing(&self) -> Billing {
        self.0.shared.state().billing.clone()
    }

    /// A new feed of its approvals and bulletins. Unless somebody answers them, approvals time out.
    pub fn news(&self) -> NewsFeed {
        self.switchboard().store().news(self.id())
    }

    /// Stores a message and asks for its turn, which begins when those before it have ended.
    ///
    /// # Errors
    /// If the message is empty, too long or a duplicate, too many are waiting, the budget is spent,
    /// or it cannot be stored. Nothing is then acted on.
    pub async fn turn(&self, message: impl Into<Submission>) -> Result<Reply> {
        let Submission { prompt, key, steer } = message.into();
        check_prompt(&prompt)?;
        let board = self.switchboard();
        let _in_order = self.0.submitting.lock().await;
        let place = self.reserve()?;
        board.budget().check().await?;
        let stored = board.store().add_prompt(
            self.id(),
            board.redactor().known_only().redact(&prompt.text),
            key,
        );
        let message = stored.await?.ok_or(AgentError::Duplicate)?;
        Ok(self.enqueue(place, message, prompt, steer))
    }

    /// Gives a turn each to the messages that an earlier process stored and never began on, and
    /// returns their keys and replies. Otherwise the model sees them beside the next prompt.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub async fn take_up_waiting(&self) -> Result<Vec<(Option<String>, Reply)>> {
        let _in_order = self.0.submitting.lock().await;
        if self.0.shared.state().last_queued.is_some() {
            return Ok(Vec::new());
        }
        let waiting = self.switchboard().store().waiting(self.id()).await?.into_iter();
        let queue = |(id, text, key): (_, String, _)| {
            Some((key, self.enqueue(self.reserve().ok()?, id, text.into(), false)))
        };
        Ok(waiting.map_while(queue).collect())
    }

    /// Says that the user heard only `heard` of the last reply. The model learns so with the next
    /// prompt; if they heard nothing, a backend that can takes both prompts as one instead.
    ///
    /// # Errors
    /// If too many turns are waiting, or the agent has stopped.
    pub fn interrupted(&self, heard: impl Into<String>) -> Result<()> {
        self.reserve().map(|place| place.send(Request::Interrupted { heard: heard.into() }))
    }

    /// Adds to the transcript without starting a turn. The model sees it with the next prompt.
    ///
    /// # Errors
    /// If it cannot be stored.
    pub async fn record(&self, role: Role, text: &str) -> Result<()> {
        let board = self.switchboard();
        Ok(board
            .store()
            .add_aside(self.id(), role, board.redactor().known_only().redact(text))
            .await?)
    }

    /// Cancels the running turn and those that wait, for good. Returns how many there were.
    pub fn cancel(&self) -> usize {
        let shared = &self.0.shared;
        let mut state = shared.state();
        state.cancelled_through = state.last_queued;
        std::mem::replace(&mut state.turns, shared.stopping.child_token()).cancel();
        state.status.unfinished_turns
    }

    /// Changes the settings once the turns before it have ended, and keeps the conversation.
    /// Returns what the user should be told.
    ///
    /// # Errors
    /// If the backend will not start that way, in which case the old settings stay.
    pub async fn change(
        &self,
        edit: impl FnOnce(&mut SessionSettings) + Send + 'static,
    ) -> Result<Vec<Notice>> {
        let (done, outcome) = oneshot::channel();
        self.reserve()?.send(Request::Change { edit: Box::new(edit), done });
        outcome.await.map_err(|_| AgentError::Stopped)?
    }

    /// Changes how the session is shown.
    ///
    /// # Errors
    /// If that cannot be stored.
    pub async fn set_preferences(&self, edit: impl FnOnce(&mut Preferences)) -> Result<()> {
        let mut preferences = self.session().preferences;
        edit(&mut preferences);
        Ok(self.0.shared.session.save_preferences(preferences).await?)
    }

    /// Renames the session.
    ///
    /// # Errors
    /// If another session has that name.
    pub async fn rename(&self, name: SessionName) -> Result<()> {
        Ok(self.0.shared.session.rename(name).await?)
    }

    /// Cancels every turn and waits until the backend has stopped and the session is free.
    pub async fn stop(&self) {
        self.0.shared.stopping.cancel();
        self.0.shared.stopped.cancelled().await;
    }

    /// Drops this handle and, if it was the last, waits as [`stop`](Self::stop) does.
    pub async fn release(self) {
        if let Some(stopped) = Arc::into_inner(self.0).map(|last| last.shared.stopped.clone()) {
            stopped.cancelled().await;
        }
    }

    /// Whether it has been told to stop, or has failed for good.
    pub fn is_stopped(&self) -> bool {
        self.0.shared.stopping.is_cancelled()
    }

    pub(crate) fn downgrade(&self) -> WeakAgent {
        WeakAgent { handle: Arc::downgrade(&self.0), stopped: self.0.shared.stopped.clone() }
    }

    fn reserve(&self) -> Result<mpsc::Permit<'_, Request>> {
        match self.0.requests.try_reserve() {
            Ok(place) if !self.is_stopped() => Ok(place),
            Err(TrySendError::Full(())) => Err(AgentError::Busy),
            _ => Err(AgentError::Stopped),
        }
    }

    fn enqueue(
        &self,
        place: mpsc::Permit<'_, Request>,
        message: MessageId,
        prompt: Prompt,
        steer: bool,
    ) -> Reply {
        let mut state = self.0.shared.state();
        let placement =
            if state.status.unfinished_turns == 0 { Placement::Next } else { Placement::Queued };
        state.status.unfinished_turns += 1;
        state.last_queued = Some(message);
        state.tickets.add(message, prompt);
        let (outlet, reply) = Reply::channel(state.turns.child_token(), placement);
        place.send(Request::Turn(TurnRequest { message, steer, outlet }));
        reply
    }
}

fn check_prompt(prompt: &Prompt) -> Result<()> {
    if prompt.text.len() > MAX_PROMPT_BYTES {
        return Err(AgentError::PromptTooLong);
    }
    if prompt.text.trim().is_empty() && prompt.images.is_empty() {
        return Err(AgentError::EmptyPrompt);
    }
    Ok(())
}

/// Finds an agent again without keeping it running.
#[derive(Debug, Clone)]
pub(crate) struct WeakAgent {
    handle: Weak<Handle>,
    stopped: CancellationToken,
}

impl WeakAgent {
    /// The agent if it is running. Otherwise waits until it has let go of its session.
    pub(crate) async fn upgrade(&self) -> Option<SpeakerAgent> {
        let agent = self.handle.upgrade().map(SpeakerAgent).filter(|agent| !agent.is_stopped());
        if agent.is_none() {
            self.stopped.cancelled().await;
        }
        agent
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.stopped.is_cancelled()
    }
}
