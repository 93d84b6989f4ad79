//! A channel, thread or DM, and the session that it holds.

mod intake;
mod replies;
mod seat;

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use papercup_agent::{
    Desk, Placement, Result, Role, SessionName, SessionSettings, SpeakerAgent, Submission,
};
use papercup_backend::{Mode, Notice};
use tokio::sync::mpsc;

use self::replies::Owed;
pub(crate) use self::{intake::Job, seat::Seat};
use crate::{
    ChannelId, MessageId, calls::ActiveCall, hub::Hub, lock, news, outbox::Outbox, post::Post,
    records::Record, writer::Writer,
};

const WAITING_MESSAGES: usize = 64;
/// More than an agent lets wait.
const WAITING_REPLIES: usize = 256;

pub(crate) struct Place {
    pub(crate) hub: Arc<Hub>,
    pub(crate) id: ChannelId,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) writer: Writer,
    pub(crate) jobs: mpsc::Sender<Job>,
    pub(crate) call: Mutex<Option<ActiveCall>>,
    /// Set while the agent starts for the mention that made this thread.
    pub(crate) is_new_thread: AtomicBool,
    replies: mpsc::Sender<Owed>,
    /// The replies that are not yet wholly in the channel.
    debts: AtomicUsize,
    /// The agent while it runs, and when it was last needed.
    running: Mutex<Option<(SpeakerAgent, Instant)>>,
    /// Held while the session here is opened, replaced or closed.
    changing: tokio::sync::Mutex<()>,
    /// Held while a message is on its way to the agent.
    taking: tokio::sync::Mutex<()>,
}

impl Place {
    pub(crate) fn new(hub: &Arc<Hub>, id: ChannelId) -> Arc<Self> {
        let outbox = Arc::new(Outbox::new(hub.rest.clone(), hub.redactor.clone(), id));
        let (writer, writing) = Writer::new(outbox.clone());
        let (jobs, waiting_jobs) = mpsc::channel(WAITING_MESSAGES);
        let (replies, waiting_replies) = mpsc::channel(WAITING_REPLIES);
        let place = Arc::new(Self {
            hub: hub.clone(),
            id,
            outbox,
            writer,
            jobs,
            call: Mutex::default(),
            is_new_thread: AtomicBool::new(false),
            replies,
            debts: AtomicUsize::new(0),
            running: Mutex::default(),
            changing: Default::default(),
            taking: Default::default(),
        });
        hub.spawn(writing);
        hub.spawn(place.clone().serve(waiting_jobs, waiting_replies));
        place
    }

    async fn serve(self: Arc<Self>, jobs: mpsc::Receiver<Job>, replies: mpsc::Receiver<Owed>) {
        let until_retired = async {
            intake::run(&self, jobs).await;
            self.flush().await;
        };
        tokio::select! {
            () = until_retired => {}
            () = replies::run(&self, replies) => {}
        }
    }

    /// Leaves the hub unless something is going on here. Its record stays, so the place that is made
    /// when the channel is next needed goes on where this one stopped.
    fn retire(self: &Arc<Self>) -> bool {
        let mut places = lock(&self.hub.places);
        // The hub's and `serve`'s. Any other comes from the hub, under this lock.
        let is_unused = Arc::strong_count(self) == 2
            && self.jobs.capacity() == WAITING_MESSAGES
            && lock(&self.running).is_none()
            && self.outbox.is_quiet();
        is_unused && places.remove(&self.id).is_some()
    }

    pub(crate) fn record(&self) -> Record {
        self.hub.records.get(self.id)
    }

    pub(crate) async fn update(&self, edit: impl FnOnce(&mut Record)) -> Result<()> {
        Ok(self.hub.records.update(self.id, edit).await?)
    }

    /// The agent if it is running, which then counts as in use.
    pub(crate) fn agent(&self) -> Option<SpeakerAgent> {
        let mut running = lock(&self.running);
        let (agent, needed) = running.as_mut().filter(|(agent, _)| !agent.is_stopped())?;
        *needed = Instant::now();
        Some(agent.clone())
    }

    /// A desk for one command, holding the session here if its agent is running.
    pub(crate) async fn desk(self: &Arc<Self>, seat: Seat) -> Result<Desk> {
        let desk = self.unattended_desk();
        if let Some(agent) = self.agent() {
            let choices = SessionSettings { mode: Some(agent.status().mode), ..Default::default() };
            desk.pickup(Some(agent.session().name), choices).await?;
        }
        Ok(desk.with_frontend(Arc::new(seat)))
    }

    /// The agent of the session here, started again if it had been released.
    pub(crate) async fn wake(self: &Arc<Self>) -> Result<Option<SpeakerAgent>> {
        let _changing = self.changing.lock().await;
        if let Some(agent) = self.agent() {
            return Ok(Some(agent));
        }
        let Some(id) = self.record().session else { return Ok(None) };
        let Some(session) = self.hub.board.store().session(id).await? else { return Ok(None) };
        // The user has had the notices when they picked it up.
        let (agent, _) = self.open(Some(session.name), session.settings.mode).await?;
        self.keep(&agent).await?;
        Ok(Some(agent))
    }

    /// The same, or else that of a new text session.
    async fn wake_or_start(self: &Arc<Self>, since: MessageId) -> Result<SpeakerAgent> {
        if let Some(agent) = self.wake().await? {
            return Ok(agent);
        }
        let (agent, notices) = self.open(None, Some(Mode::Text)).await?;
        self.hold(&agent, since, false).await?;
        let (name, backend) = (agent.session().name, agent.status().backend.id);
        let notices: String = notices.iter().map(|notice| format!(" Note: {notice}.")).collect();
        self.writer.post(Post::aside(format!("Picked up `{name}` with {backend}.{notices}"))).await;
        Ok(agent)
    }

    /// Makes this the one place that holds the agent's session, in place of any other session.
    pub(crate) async fn hold(
        self: &Arc<Self>,
        agent: &SpeakerAgent,
        since: MessageId,
        is_call: bool,
    ) -> Result<()> {
        let session = agent.id();
        if let Some(earlier) = self.hub.records.holder(session).filter(|id| *id != self.id) {
            let earlier = self.hub.place(earlier);
            earlier.close().await?;
            earlier.writer.post(Post::aside(format!("This session went to <#{}>.", self.id))).await;
        }
        let _changing = self.changing.lock().await;
        self.end_call().await;
        self.update(|record| {
            record.listen_from(since);
            (record.session, record.is_call) = (Some(session), is_call);
        })
        .await?;
        news::move_home(&self.hub, session, self.id, is_call).await?;
        self.keep(agent).await
    }

    /// Ends the call and lets go of the session. Its news still comes here.
    pub(crate) async fn close(&self) -> Result<()> {
        let _changing = self.changing.lock().await;
        self.end_call().await;
        self.release().await;
        self.update(|record| {
            (record.session, record.is_answering, record.is_call) = (None, false, false);
            record.tidy();
        })
        .await
    }

    /// Hangs up a call. A text session stays open for the next run.
    pub(crate) async fn shut_down(&self) {
        if self.active_call().is_some() {
            self.log(self.close().await);
            self.writer.post(Post::aside("Hung up, since papercup is stopping.")).await;
        }
        self.log(self.preserve().await);
    }

    /// Waits until all replies so far are in the channel.
    pub(crate) async fn flush(&self) {
        let (flushed, done) = tokio::sync::oneshot::channel();
        self.replies.send(Owed::Flush(flushed)).await.ok();
        done.await.ok();
    }

    /// Sends a message to the agent, and sees that its reply is shown here.
    pub(crate) async fn submit(
        &self,
        agent: &SpeakerAgent,
        message: Submission,
    ) -> Result<Placement> {
        if let Some(call) = self.active_call() {
            return call.send(message).await;
        }
        self.owe().await;
        let reply = match agent.turn(message).await {
            Ok(reply) => reply,
            Err(error) => {
                self.repay().await;
                return Err(error);
            }
        };
        let placement = reply.placement();
        self.replies.send(Owed::Reply(reply)).await.ok();
        Ok(placement)
    }

    pub(crate) fn active_call(&self) -> Option<ActiveCall> {
        lock(&self.call).clone()
    }

    pub(crate) fn log<T>(&self, outcome: Result<T>) {
        if let Err(error) = outcome {
            tracing::warn!(channel = %self.id, "{error}");
        }
    }

    async fn open(
        self: &Arc<Self>,
        name: Option<SessionName>,
        mode: Option<Mode>,
    ) -> Result<(SpeakerAgent, Vec<Notice>)> {
        let choices = SessionSettings { mode, ..Default::default() };
        self.unattended_desk().pickup(name, choices).await
    }

    fn unattended_desk(self: &Arc<Self>) -> Desk {
        Desk::new(self.hub.board.clone(), Arc::new(Seat { place: self.clone(), user: None }))
    }

    async fn keep(&self, agent: &SpeakerAgent) -> Result<()> {
        *lock(&self.running) = Some((agent.clone(), Instant::now()));
        for (_, reply) in agent.take_up_waiting().await? {
            self.owe().await;
            self.replies.send(Owed::Reply(reply)).await.ok();
        }
        Ok(())
    }

    /// From here until [`repay`](Self::repay), a crash is owned up to at the next start.
    async fn owe(&self) {
        let owed = self.update(|record| {
            self.debts.fetch_add(1, Relaxed);
            record.is_answering = true;
        });
        self.log(owed.await);
    }

    async fn repay(&self) {
        let repaid = self.update(|record| {
            record.is_answering &= self.debts.fetch_sub(1, Relaxed) > 1;
        });
        self.log(repaid.await);
    }

    async fn end_call(&self) {
        let call = lock(&self.call).take();
        if let Some(call) = call {
            call.end().await;
        }
    }

    async fn release(&self) {
        let running = lock(&self.running).take();
        if let Some((agent, _)) = running {
            agent.release().await;
        }
    }

    /// Frees the session for a terminal, and its agent's process with it.
    async fn release_if_idle(&self) {
        let _changing = self.changing.lock().await;
        let is_idle = lock(&self.running).as_ref().is_some_and(|(agent, needed)| {
            agent.status().unfinished_turns == 0 && needed.elapsed() >= self.hub.idle_time
        });
        if is_idle && self.active_call().is_none() {
            self.log(self.preserve().await);
            self.release().await;
        }
    }

    /// A session in which nothing was said is deleted when its agent stops, and its settings with it.
    async fn preserve(&self) -> Result<()> {
        let Some(agent) = self.agent() else { return Ok(()) };
        if self.hub.board.store().transcript(agent.id(), 1).await?.is_empty() {
            agent.record(Role::System, "The user opened this session in Discord.").await?;
        }
        Ok(())
    }
}
