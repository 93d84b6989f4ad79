//! A session, as the agent that the voice model delegates to.

use std::{
    collections::VecDeque,
    future::poll_fn,
    mem,
    pin::pin,
    sync::{Mutex, MutexGuard, PoisonError},
    task::{Poll, Waker},
};

use papercup_agent::{Reply, Role, SpeakerAgent, Submission};
use papercup_backend::{StopReason, TurnEvent, async_trait};
use papercup_realtime::{self as realtime, Update};

use crate::{CallEvent, event::Reporter};

const CONTEXT_MESSAGES: u32 = 40;
const CONTEXT_CHARS_PER_MESSAGE: usize = 1600;

pub(super) struct Bridge {
    agent: SpeakerAgent,
    reporter: Reporter,
    work: Mutex<Work>,
}

/// To the voice, a turn and all that was added to it before it ended are one.
#[derive(Default)]
struct Work {
    replies: VecDeque<Reply>,
    /// Messages that are being stored, and will be replies.
    submitting: usize,
    /// Typed messages that the agent already has, and that the engine is about to ask for.
    typed: VecDeque<String>,
    /// The answers and failures of the replies that are over.
    told: Vec<String>,
    failed: bool,
    /// Of the running reply, since its last tool call.
    text: String,
    /// The last reply is over, and the voice has not been told.
    ended: Option<StopReason>,
    /// An event that waits for room to be shown, and what it tells the voice. It is kept here
    /// since that wait may be cancelled.
    unshown: Option<(TurnEvent, Option<Update>)>,
    waker: Option<Waker>,
}

impl Bridge {
    pub(super) fn new(agent: SpeakerAgent, reporter: Reporter) -> Self {
        Self { agent, reporter, work: Mutex::default() }
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.work().replies.is_empty()
    }

    /// `typed` is the message, if the engine has taken it and so will ask for its turn.
    pub(super) fn adopt(&self, typed: Option<String>, replies: impl Iterator<Item = Reply>) {
        self.change(|work| {
            work.typed.extend(typed);
            work.replies.extend(replies);
        });
    }

    /// For another engine to tell: the text that the voice never got, and the turns still running.
    pub(super) fn into_untold(self) -> (String, VecDeque<Reply>) {
        let mut work = self.work();
        (work.take_text(), mem::take(&mut work.replies))
    }

    async fn submit(&self, prompt: String, steer: bool) {
        if self.change(|work| work.typed.pop_front_if(|typed| *typed == prompt)).is_some() {
            return;
        }
        let mut message = Submission::from(prompt);
        message.steer = steer;
        self.change(|work| work.submitting += 1);
        let submitted = self.agent.turn(message).await;
        let refusal = self.change(|work| {
            work.submitting -= 1;
            let refusal = submitted.map(|reply| work.replies.push_back(reply)).err()?;
            work.told.push(format!("The latest request was not taken: {refusal}."));
            work.failed = true;
            work.ended.get_or_insert(StopReason::Refused);
            Some(refusal)
        });
        if let Some(refusal) = refusal {
            self.reporter.problem(refusal).await;
        }
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Work) -> T) -> T {
        let mut work = self.work();
        if let Some(waker) = work.waker.take() {
            waker.wake();
        }
        edit(&mut work)
    }

    fn work(&self) -> MutexGuard<'_, Work> {
        self.work.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

enum Step {
    /// There is an event in [`Work::unshown`].
    Show,
    Over(Update),
}

impl Work {
    fn poll(&mut self, context: &mut std::task::Context<'_>) -> Poll<Step> {
        if self.unshown.is_some() {
            return Poll::Ready(Step::Show);
        }
        self.waker = Some(context.waker().clone());
        while let Some(reply) = self.replies.front_mut() {
            let event = std::task::ready!(pin!(reply.next()).poll(context));
            match event {
                Some(event) => {
                    let update = self.follow(&event);
                    self.unshown = Some((event, update));
                    return Poll::Ready(Step::Show);
                }
                None => drop(self.replies.pop_front()),
            }
        }
        let Some(reason) = self.ended.take_if(|_| self.submitting == 0 && self.typed.is_empty())
        else {
            return Poll::Pending;
        };
        let text = self.take_text();
        Poll::Ready(Step::Over(match reason {
            _ if mem::take(&mut self.failed) => Update::Failed(text),
            StopReason::Cancelled if text.is_empty() => Update::Cancelled,
            _ => Update::Finished(text),
        }))
    }

    fn take_text(&mut self) -> String {
        self.told.push(mem::take(&mut self.text));
        mem::take(&mut self.told).join("\n\n").trim().into()
    }

    fn follow(&mut self, event: &TurnEvent) -> Option<Update> {
        match event {
            TurnEvent::Text(delta) => self.text += delta,
            TurnEvent::ToolStart(call) => {
                let said = mem::take(&mut self.text);
                return Some(Update::Progress(
                    format!("{} (using {})", said.trim(), call.name).trim().into(),
                ));
            }
            TurnEvent::End(Ok(StopReason::Joined)) => {}
            TurnEvent::End(end) => {
                let text = mem::take(&mut self.text);
                self.failed |= end.is_err();
                self.told.extend(match end {
                    Ok(StopReason::Cancelled) => None,
                    Ok(_) => Some(text),
                    Err(error) => Some(error.to_string()),
                });
                self.ended = Some(*end.as_ref().unwrap_or(&StopReason::Finished));
            }
            _ => {}
        }
        None
    }
}

#[async_trait]
impl realtime::Agent for Bridge {
    async fn context(&self) -> String {
        let store = self.agent.switchboard().store();
        let messages = match store.transcript(self.agent.id(), CONTEXT_MESSAGES).await {
            Ok(messages) => messages,
            Err(error) => {
                self.reporter.problem(papercup_agent::AgentError::from(error)).await;
                Vec::new()
            }
        };
        let lines = messages.iter().map(|message| {
            format!("{}: {:.CONTEXT_CHARS_PER_MESSAGE$}\n", message.role, message.text)
        });
        let session = self.agent.session();
        let project =
            session.settings.directories.first().map(|folder| format!(", in {}", folder.display()));
        // Last, since a long context is cut from the front.
        format!(
            "{}This is the session {}{}.",
            lines.collect::<String>(),
            session.name,
            project.unwrap_or_default()
        )
    }

    async fn start(&self, prompt: String) {
        self.submit(prompt, false).await;
    }

    async fn steer(&self, prompt: String) {
        self.submit(prompt, true).await;
    }

    async fn update(&self) -> Update {
        loop {
            if let Step::Over(update) = poll_fn(|context| self.work().poll(context)).await {
                return update;
            }
            let place = self.reporter.0.reserve().await;
            let Some((event, update)) = self.work().unshown.take() else { continue };
            if let Ok(place) = place {
                place.send(CallEvent::Agent(event));
            }
            if let Some(update) = update {
                return update;
            }
        }
    }

    async fn record(&self, role: realtime::Role, text: String) {
        let role = if role == realtime::Role::User { Role::User } else { Role::Voice };
        if let Err(error) = self.agent.record(role, &text).await {
            self.reporter.problem(error).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use papercup_agent::{SessionSettings, Store, Switchboard};
    use papercup_backend::{ECHO, Mode, Registry};
    use tokio::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn waiting_for_the_agent_takes_up_no_room_among_the_events() {
        let state = tempfile::tempdir().unwrap();
        let store = Store::open(state.path()).await.unwrap();
        let board = Switchboard::new(Registry::new([ECHO]).unwrap(), store, Default::default());
        let choices = SessionSettings {
            backend: Some(ECHO.id.into()),
            mode: Some(Mode::Voice),
            ..Default::default()
        };
        let (agent, _) = board.pickup(None, choices).await.unwrap();
        let (events, _received) = mpsc::channel(1);
        let bridge = Bridge::new(agent, Reporter(events.clone()));

        let mut update = realtime::Agent::update(&bridge);
        assert_eq!((&mut update).now_or_never(), None);
        assert_eq!(events.capacity(), 1);
    }
}
