//! The turns of an extension's agent.

use papercup_backend::{
    Action, Approval, Backend, BackendInfo, Billing, Capability, Decision, Notice, Prompt,
    StopReason, Turn, TurnEvent, TurnHandle, Usage,
};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{ExtensionId, script, worker::Run};
use crate::{AgentError, Asker, Bulletin, Result, Spender, Spending, Store, Streaming, text::clip};

/// More is kept than is shown, so that a key is never cut before it is redacted.
const REPLY_BYTES: usize = 64 << 10;
const SUMMARY_CHARS: usize = 6000;
const NOTICES: usize = 8;

/// What is kept while one turn's events are read.
struct Reading {
    info: BackendInfo,
    billing: Billing,
    /// The agent's text since its last tool call.
    reply: String,
    approvals: JoinSet<()>,
    is_wait_announced: bool,
}

impl Run<'_> {
    /// Runs the agent until it has answered every message that waits for it.
    pub(super) async fn converse(&mut self) -> Result<()> {
        let (info, options) = self.board.extension_options(&self.extension).await?;
        let earlier = self.board.store().conversation(self.extension.id).await?;
        let earlier = earlier.filter(|_| info.can(Capability::Resume));
        let resumed = earlier.is_some();
        let mut backend = self.board.create_backend(&info)?;
        let notices = backend.start(options, earlier).await.map_err(AgentError::of(info.id))?;
        notices.iter().for_each(|notice| self.note(notice));
        let outcome = self.take_turns(&mut backend, resumed).await;
        backend.stop().await;
        outcome
    }

    async fn take_turns(&mut self, backend: &mut Backend, resumed: bool) -> Result<()> {
        let (board, id, info) = (self.board, self.extension.id, *backend.info());
        let mut messages = board.store().unheard(id, 0).await?;
        let mut prompt = opening(&self.extension.task, resumed, messages.is_empty());
        loop {
            if self.halt.is_cancelled() {
                return Err(AgentError::Stopped);
            }
            board.budget().check().await?;
            self.report_activity("thinking").await?;
            let given = messages.last().map_or(0, |(position, _)| *position);
            let texts = std::iter::once(prompt.text).chain(messages.into_iter().map(|m| m.1));
            prompt.text = texts.collect::<Vec<_>>().join("\n\n").trim_start().into();

            let reading = Reading {
                info,
                billing: backend.billing(),
                reply: String::new(),
                approvals: JoinSet::new(),
                is_wait_announced: false,
            };
            let turn = backend.turn(prompt);
            let (handle, over) = (turn.handle(), CancellationToken::new());
            let read = async {
                let end = self.read(reading, turn).await;
                over.cancel();
                end
            };
            let steering = async {
                match info.can(Capability::Steer) {
                    true => steer(board.store(), id, given, &handle, &over).await,
                    false => given,
                }
            };
            let (end, given) = tokio::join!(read, steering);

            // A turn that did not finish may not have taken its messages in, so they are given again.
            let heard = if end.is_ok() { given } else { 0 };
            let mut conversation = backend.resume().unwrap_or_default();
            let items = conversation.history.items().iter();
            conversation.history = items.map(|item| board.redactor().history_item(item)).collect();
            board.store().set_conversation(id, conversation, heard).await?;
            end?;
            messages = board.store().unheard(id, 0).await?;
            if messages.is_empty() {
                return Ok(());
            }
            prompt = Prompt::default();
        }
    }

    async fn read(&mut self, mut reading: Reading, mut turn: Turn<'_>) -> Result<()> {
        let (board, halt) = (self.board, self.halt);
        // Why the turn was stopped from this side.
        let mut failure = None;
        let end = loop {
            let event = tokio::select! {
                event = turn.next() => event,
                () = halt.cancelled(), if failure.is_none() => {
                    failure = Some(AgentError::Stopped);
                    turn.cancel();
                    continue;
                }
            };
            let handled = match event {
                None => break Ok(StopReason::Cancelled),
                Some(TurnEvent::End(end)) => break end,
                Some(event) => self.handle(&mut reading, event).await,
            };
            if let Err(error) = handled {
                failure.get_or_insert(error);
                turn.cancel();
            }
        };
        let Reading { info, reply, approvals, .. } = reading;
        approvals.join_all().await;
        self.extension.evidence.summary =
            clip(&board.redactor().known_only().redact(&reply), SUMMARY_CHARS);
        match (failure, end.map_err(AgentError::of(info.id))) {
            // A reply that was complete stands, even if it used up the budget.
            (None | Some(AgentError::OverBudget { .. }), Ok(StopReason::Finished)) => Ok(()),
            (Some(error), _) | (None, Err(error)) => Err(error),
            (None, Ok(StopReason::Refused)) => Err(AgentError::refused("the model declined")),
            (None, Ok(_)) => Err(AgentError::refused("the agent stopped before it had finished")),
        }
    }

    async fn handle(&mut self, reading: &mut Reading, mut event: TurnEvent) -> Result<()> {
        match event {
            TurnEvent::Text(delta) if reading.reply.len() < REPLY_BYTES => {
                reading.reply.push_str(&delta);
                if self.extension.evidence.wait().is_some() {
                    self.report_activity("thinking").await?;
                }
            }
            TurnEvent::ToolStart(_) => {
                reading.reply.clear();
                reading.is_wait_announced = false;
                self.board.redactor().event(&mut event);
                let activity = Streaming::Summary.describe(&event).unwrap_or_default();
                self.report_activity(&activity).await?;
            }
            TurnEvent::Approval(approval) => self.ask(approval, &mut reading.approvals),
            TurnEvent::Usage(usage) => self.spend(reading, &usage).await?,
            TurnEvent::NativeId(id) => {
                self.board.store().set_conversation_id(self.extension.id, id).await?;
            }
            TurnEvent::Notice(notice) => match notice.wait() {
                Some(wait) => self.report_wait(wait, &mut reading.is_wait_announced).await?,
                None => self.note(&notice),
            },
            _ => {}
        }
        Ok(())
    }

    fn ask(&self, approval: Approval, approvals: &mut JoinSet<()>) {
        let terms = &self.extension.terms;
        if let Action::Command { command } = &approval.request().action
            && terms
                .setup
                .iter()
                .chain(&terms.check)
                .any(|own| script::is_run_by(own, command.trim()))
        {
            return approval.answer(Decision::Allow);
        }
        let (board, session) = (self.board.clone(), self.extension.session);
        let asker = Asker::Extension(self.extension.name.clone());
        approvals.spawn(board.see_to(session, asker, approval));
    }

    async fn spend(&mut self, reading: &Reading, usage: &Usage) -> Result<()> {
        let more = Spending::billed(usage, Some(&reading.info), &reading.billing);
        let within_budget = self.board.budget().spend(Spender::Extensions, more).await;
        self.extension.evidence.spent += more;
        self.store_evidence().await?;
        if let Some(gap) = self.board.new_cap_gap(usage, more).await? {
            let name = &self.extension.name;
            let headline = format!("The daily cap cannot hold the extension {name}.");
            let text = format!("{headline}\nNote: {gap}.");
            self.announce(Bulletin { headline, text, follow_ups: self.extension.follow_ups() })
                .await?;
        }
        within_budget
    }

    pub(super) async fn announce(&self, bulletin: Bulletin) -> Result<()> {
        let session = self.extension.session;
        Ok(self.board.store().publish(move |db| bulletin.post(db, session)).await?)
    }

    fn note(&mut self, notice: &Notice) {
        let notice = clip(&self.board.redactor().redact(&notice.to_string()), 400);
        let notices = &mut self.extension.evidence.notices;
        if notices.len() < NOTICES && !notices.contains(&notice) {
            notices.push(notice);
        }
    }
}

/// How a run's first prompt begins. The task is always in it, as the agent may have lost its memory.
fn opening(task: &str, resumed: bool, no_messages: bool) -> Prompt {
    if !resumed {
        return task.into();
    }
    let mut prompt = Prompt::from(if no_messages { "Go on, and finish the task." } else { "" });
    prompt.notes.push(format!("You are being resumed. Your task was: {task}"));
    prompt
}

/// Offers new messages to the turn, in order, until one is not taken. Returns the last that was.
async fn steer(
    store: &Store,
    id: ExtensionId,
    mut given: i64,
    turn: &TurnHandle,
    over: &CancellationToken,
) -> i64 {
    let mut changes = store.changes();
    loop {
        // If the store cannot be read, they wait for the next turn.
        for (position, text) in store.unheard(id, given).await.unwrap_or_default() {
            if turn.steer(text.into()).await.is_err() {
                return given;
            }
            given = position;
        }
        if over.run_until_cancelled(changes.next()).await.is_none() {
            return given;
        }
    }
}
