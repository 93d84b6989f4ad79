//! One turn in flight: passes its events on, and sees to what they ask for.

use papercup_backend::{
    Approval, Backend, BackendInfo, Billing, Capability, Notice, Prompt, StopReason, Turn,
    TurnEvent, Usage,
};
use tokio::task::JoinSet;

use super::{Shared, reply::Outlet, request::Queue, steer::steer};
use crate::{
    AgentError, Asker, Result, Spender, Spending, StreamRedactor, Streaming, store::MessageId,
};

/// Far more than a turn has, unless its agent floods it with them.
const KEPT_NOTICES: usize = 16;

/// What a turn came to.
pub(super) struct Outcome {
    pub(super) reply: String,
    pub(super) used_tools: bool,
    pub(super) asked: bool,
    /// The messages that joined it on the way.
    pub(super) joined: Vec<MessageId>,
    /// Its stored tool use, to be forgotten once the history is stored.
    pub(super) steps: Vec<MessageId>,
    pub(super) notices: Vec<Notice>,
    pub(super) end: Result<StopReason>,
}

pub(super) struct Relay<'a> {
    events: Events<'a>,
    queue: &'a mut Queue,
}

struct Events<'a> {
    shared: &'a Shared,
    outlet: &'a Outlet,
    text: StreamRedactor,
    reply: String,
    used_tools: bool,
    /// `None` if the agent keeps its own history.
    steps: Option<Vec<MessageId>>,
    approvals: JoinSet<()>,
    notices: Vec<Notice>,
    /// Why the turn was stopped from this side.
    failure: Option<AgentError>,
}

impl<'a> Relay<'a> {
    /// The turn's events begin with the `unseen` notices, which it takes.
    pub(super) fn new(
        shared: &'a Shared,
        outlet: &'a Outlet,
        queue: &'a mut Queue,
        unseen: &mut Vec<Notice>,
    ) -> Self {
        let events = Events {
            shared,
            outlet,
            text: shared.board.redactor().stream(),
            reply: String::new(),
            used_tools: false,
            steps: None,
            approvals: JoinSet::new(),
            notices: std::mem::take(unseen),
            failure: None,
        };
        Self { events, queue }
    }

    /// The turn is tentative until `confirmation` resolves, and is cancelled if that gives false.
    pub(super) async fn run(
        self,
        backend: &mut Backend,
        prompt: Prompt,
        confirmation: impl Future<Output = bool>,
    ) -> Outcome {
        let Self { mut events, queue } = self;
        let (info, shared, outlet) = (*backend.info(), events.shared, events.outlet);
        events.steps = backend.history().map(|_| Vec::new());
        let billing = backend.billing();
        let turn = backend.tentative_turn(prompt);
        let (handle, mut joined) = (turn.handle(), Vec::new());
        let (over, watch_over) = tokio::sync::oneshot::channel::<()>();
        let read = async {
            let _over = over;
            events.read(&info, &billing, turn).await
        };
        let control = async {
            match confirmation.await {
                true => handle.confirm(),
                false => return handle.cancel(),
            }
            let over = async {
                tokio::select! {
                    _ = watch_over => {}
                    () = outlet.cancel.cancelled() => handle.cancel(),
                }
            };
            match info.can(Capability::Steer) {
                true => steer(shared, queue, &handle, &outlet.cancel, &mut joined, over).await,
                false => over.await,
            }
        };
        let ((), end) = tokio::join!(control, read);

        let asked = !events.approvals.is_empty();
        events.approvals.join_all().await;
        let end = match (events.failure, end) {
            // A reply that was complete stands, even if it used up the budget.
            (Some(AgentError::OverBudget { .. }), Ok(StopReason::Finished)) => {
                Ok(StopReason::Finished)
            }
            (Some(failure), _) => Err(failure),
            (None, end) => end,
        };
        let reply = shared.board.redactor().known_only().redact(&events.reply);
        let steps = events.steps.unwrap_or_default();
        let (used_tools, notices) = (events.used_tools, events.notices);
        Outcome { reply, used_tools, asked, joined, steps, notices, end }
    }
}

impl Events<'_> {
    async fn read(
        &mut self,
        info: &BackendInfo,
        billing: &Billing,
        mut turn: Turn<'_>,
    ) -> Result<StopReason> {
        for notice in std::mem::take(&mut self.notices) {
            self.send(TurnEvent::Notice(notice)).await;
        }
        while let Some(mut event) = turn.next().await {
            match &event {
                TurnEvent::Text(delta) => {
                    self.reply += delta;
                    let safe = self.text.push(delta);
                    self.say(safe).await;
                    continue;
                }
                // These can fall in the middle of a word.
                TurnEvent::Usage(_) | TurnEvent::NativeId(_) | TurnEvent::Notice(_) => {}
                _ => {
                    let rest = self.text.flush();
                    self.say(rest).await;
                }
            }
            let handled = match event {
                TurnEvent::End(end) => return end.map_err(AgentError::of(info.id)),
                TurnEvent::Approval(approval) => {
                    self.ask(approval);
                    continue;
                }
                TurnEvent::Usage(ref usage) => self.spend(info, billing, usage).await,
                TurnEvent::NativeId(ref id) => {
                    self.shared.session.set_native_id(info.id, id.clone()).await.map_err(Into::into)
                }
                _ => Ok(()),
            };
            // A model may be sent the stored step, so only the known keys are taken out of that.
            self.shared.board.redactor().known_only().event(&mut event);
            if let Err(failure) = handled.and(self.store_step(&event).await) {
                self.failure.get_or_insert(failure);
                turn.cancel();
            }
            self.shared.board.redactor().event(&mut event);
            self.used_tools |= matches!(event, TurnEvent::ToolStart(_));
            self.send(event).await;
        }
        Ok(StopReason::Cancelled)
    }

    /// A turn gives each notice once.
    async fn send(&mut self, event: TurnEvent) {
        if let TurnEvent::Notice(notice) = &event {
            if self.notices.contains(notice) {
                return;
            }
            if self.notices.len() < KEPT_NOTICES {
                self.notices.push(notice.clone());
            }
        }
        self.outlet.send(event).await;
    }

    async fn store_step(&mut self, event: &TurnEvent) -> Result<()> {
        if let Some(steps) = &mut self.steps
            && let Some(step) = Streaming::Full.describe(event)
        {
            steps.extend(self.shared.board.store().add_step(self.shared.session.id, &step).await?);
        }
        Ok(())
    }

    async fn say(&mut self, text: String) {
        if !text.is_empty() {
            self.outlet.send(TurnEvent::Text(text)).await;
        }
    }

    fn ask(&mut self, approval: Approval) {
        let (board, session) = (self.shared.board.clone(), self.shared.session.id);
        self.approvals.spawn(board.see_to(session, Asker::Speaker, approval));
    }

    async fn spend(&mut self, info: &BackendInfo, billing: &Billing, usage: &Usage) -> Result<()> {
        let (board, spending) = (&self.shared.board, Spending::billed(usage, Some(info), billing));
        if let Some(gap) = board.new_cap_gap(usage, spending).await? {
            self.send(TurnEvent::Notice(Notice::new(gap))).await;
        }
        board.budget().spend(Spender::Speaker, spending).await
    }
}
