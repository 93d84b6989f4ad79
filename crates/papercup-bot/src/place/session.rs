//! Opening, replacing and letting go of a place's session and its agent.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Instant,
};

use papercup_agent::{Desk, Result, Role, SessionId, SessionName, SessionSettings, SpeakerAgent};
use papercup_backend::{Mode, Notice};

use super::{Place, Seat, replies::Owed};
use crate::{MessageId, amend, key::MessageKey, lock, news, post::Post, records::Record};

impl Place {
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
        self.current().await
    }

    /// The same, for a caller that holds `changing`.
    async fn current(self: &Arc<Self>) -> Result<Option<SpeakerAgent>> {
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
    pub(super) async fn wake_or_start(self: &Arc<Self>, since: MessageId) -> Result<SpeakerAgent> {
        if let Some(agent) = self.wake().await? {
            return Ok(agent);
        }
        // Not under the lock: this may wait minutes for consent, and commands go on meanwhile.
        let (agent, notices) = self.open(None, Some(Mode::Text)).await?;
        let changing = self.changing.lock().await;
        if let Some(picked_up) = self.current().await? {
            drop(changing);
            agent.release().await;
            return Ok(picked_up);
        }
        self.install(&agent, since, false).await?;
        drop(changing);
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
        let earlier = self.hub.records.holder(agent.id()).filter(|id| *id != self.id);
        let changing = self.changing.lock().await;
        self.install(agent, since, is_call).await?;
        drop(changing);
        // Only now, so that a failure leaves the session where it was.
        if let Some(earlier) = earlier {
            let earlier = self.hub.place(earlier);
            earlier.log(earlier.close().await);
            // The end of a call there has been taken for the end of one here.
            news::follow_at(&self.hub, agent.id(), self.id, is_call);
            earlier.writer.post(Post::aside(format!("This session went to <#{}>.", self.id))).await;
        }
        Ok(())
    }

    /// The caller holds `changing`. The earlier session stays if the new one cannot be recorded.
    async fn install(&self, agent: &SpeakerAgent, since: MessageId, is_call: bool) -> Result<()> {
        self.end_call().await;
        let (earlier, session) = (self.record().session, agent.id());
        let recorded: Result<()> = async {
            self.update(|record| {
                record.listen_from(since);
                record.first = record.first.filter(|_| earlier == Some(session));
                (record.session, record.is_call) = (Some(session), is_call);
            })
            .await?;
            Ok(news::move_home(&self.hub, session, self.id, is_call).await?)
        }
        .await;
        if recorded.is_err() {
            let undone = self.update(|record| (record.session, record.is_call) = (earlier, false));
            self.log(undone.await);
            self.tidy_soon();
            return recorded;
        }
        self.log(self.report_unanswered(earlier).await);
        self.keep(agent).await
    }

    /// Ends the call and lets go of the session. Its news still comes here.
    pub(crate) async fn close(&self) -> Result<()> {
        let _changing = self.changing.lock().await;
        self.end_call().await;
        self.release().await;
        let session = self.record().session;
        let closed = self.update(|record| {
            (record.session, record.is_answering, record.is_call) = (None, false, false);
        });
        let closed = closed.await;
        self.tidy_soon();
        self.log(self.report_unanswered(session).await);
        closed
    }

    /// Says what becomes of the acknowledged messages of a session that is no longer open anywhere.
    async fn report_unanswered(&self, session: Option<SessionId>) -> Result<()> {
        let Some(id) = session.filter(|id| self.hub.records.holder(*id).is_none()) else {
            return Ok(());
        };
        let store = self.hub.board.store();
        if MessageKey::unanswered(store).await?.iter().any(|(session, _)| *session == id)
            && let Some(session) = store.session(id).await?
        {
            let note = format!("Not all has been answered. /resume `{}` to go on.", session.name);
            self.writer.post(Post::aside(note)).await;
        }
        Ok(())
    }

    /// For a channel that has been deleted: withdraws its messages, and frees its session.
    pub(crate) fn forget(self: Arc<Self>) -> impl Future<Output = ()> {
        self.is_deleted.store(true, Ordering::Release);
        async move {
            let held = self.record().session;
            let withdrawn = amend::withdraw_deleted(&self.hub, |session, key| {
                let started_this_thread = key.message == self.id.cast() && Some(session) == held;
                key.channel == self.id || started_this_thread
            });
            self.log(withdrawn.await);
            self.log(self.close().await);
            self.log(self.update(|record| *record = Record::default()).await);
        }
    }

    /// Hangs up a call. A text session stays open for the next run.
    pub(crate) async fn shut_down(&self) {
        if self.active_call().is_some() {
            self.log(self.close().await);
            self.writer.post(Post::aside("Hung up, since papercup is stopping.")).await;
        }
        self.log(self.preserve().await);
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
        if agent.status().unfinished_turns == 0 {
            self.log(Box::pin(amend::recheck(self, agent.id(), true)).await);
        }
        for (_, reply) in agent.take_up_waiting().await? {
            self.owe().await;
            self.replies.send(Owed::Reply(reply)).await.ok();
        }
        Ok(())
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
    pub(super) async fn release_if_idle(&self) {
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
