use std::{
    pin::Pin,
    sync::{
        Arc, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll},
    time::Duration,
};

use futures_util::{Stream, StreamExt, future::BoxFuture};
use tokio::sync::{Mutex, mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::{
    Approval, ApprovalRequest, BackendError, Decision, Prompt, Result, StopReason, TurnEvent,
    progress::Progress,
};

/// The most text that a turn may give. More than that ends it with an error.
pub const MAX_REPLY_BYTES: usize = 16 << 20;

const EVENT_QUEUE: usize = 64;

/// A running turn, as its caller sees it: a stream of events that closes with [`TurnEvent::End`].
///
/// The turn makes progress only while it is polled. Dropping it abandons the turn abruptly;
/// [`cancel`](Self::cancel) and reading on to the end lets the agent keep what it has done.
#[must_use = "a turn does nothing until its events are read"]
pub struct Turn<'a> {
    work: Option<BoxFuture<'a, Result<StopReason>>>,
    outcome: Option<Result<StopReason>>,
    events: mpsc::Receiver<TurnEvent>,
    handle: TurnHandle,
}

impl<'a> Turn<'a> {
    pub(crate) fn new<F>(is_confirmed: bool, work: impl FnOnce(TurnContext) -> F) -> Self
    where
        F: Future<Output = Result<StopReason>> + Send + 'a,
    {
        let (sender, events) = mpsc::channel(EVENT_QUEUE);
        let (steer, steers) = mpsc::channel(1);
        let cancel = CancellationToken::new();
        let confirm = CancellationToken::new();
        if is_confirmed {
            confirm.cancel();
        }
        let context = TurnContext {
            events: sender,
            confirm: confirm.clone(),
            steers: Mutex::new(steers),
            cancel: cancel.clone(),
            pauses: watch::Sender::new(0),
            progress: std::sync::Mutex::default(),
        };
        let handle = TurnHandle { cancel, confirm, steer };
        Self { work: Some(Box::pin(work(context))), outcome: None, events, handle }
    }

    /// The next event. Cancel safe.
    pub async fn next(&mut self) -> Option<TurnEvent> {
        StreamExt::next(self).await
    }

    /// Asks the backend to stop. Read on until the end.
    pub fn cancel(&self) {
        self.handle.cancel();
    }

    /// For cancelling or steering from another task.
    pub fn handle(&self) -> TurnHandle {
        self.handle.clone()
    }
}

impl Stream for Turn<'_> {
    type Item = TurnEvent;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<TurnEvent>> {
        if let Some(work) = &mut self.work
            && let Poll::Ready(outcome) = work.as_mut().poll(cx)
        {
            // This drops the only sender, so the queue drains and then closes.
            self.work = None;
            self.outcome = Some(outcome);
        }
        self.events
            .poll_recv(cx)
            .map(|event| event.or_else(|| self.outcome.take().map(TurnEvent::End)))
    }
}

/// Controls a [`Turn`] from elsewhere.
#[derive(Debug, Clone)]
pub struct TurnHandle {
    cancel: CancellationToken,
    /// Used as a latch.
    confirm: CancellationToken,
    steer: mpsc::Sender<Steer>,
}

impl TurnHandle {
    /// Asks the backend to stop.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// Lets a [tentative](crate::Backend::tentative_turn) turn use tools.
    pub fn confirm(&self) {
        self.confirm.cancel();
    }

    /// Offers a further prompt to the running turn, and waits until it is taken or the turn ends.
    ///
    /// # Errors
    /// Gives the prompt back if it was not taken, so that it can start the next turn.
    pub async fn steer(&self, prompt: Prompt) -> Result<(), Prompt> {
        self.steer_unless_retracted(prompt, Offer::default()).await
    }

    /// The same, but a clone of `offer` can keep the prompt from the backend until that looks at it.
    ///
    /// # Errors
    /// As [`steer`](Self::steer).
    pub async fn steer_unless_retracted(&self, prompt: Prompt, offer: Offer) -> Result<(), Prompt> {
        let (taken, receipt) = oneshot::channel();
        self.steer.send(Steer { prompt: prompt.clone(), offer, taken }).await.ok();
        receipt.await.map_err(|_| prompt)
    }
}

/// The means to take back one prompt that is offered to a turn.
#[derive(Debug, Clone, Default)]
pub struct Offer(Arc<AtomicBool>);

impl Offer {
    /// False if it is too late, since the backend has the prompt or it was retracted before.
    pub fn retract(&self) -> bool {
        !self.0.swap(true, Ordering::AcqRel)
    }
}

/// A prompt offered in mid-turn. Unless it is accepted, it goes back to its sender.
#[derive(Debug)]
pub struct Steer {
    /// What the user added.
    pub prompt: Prompt,
    offer: Offer,
    taken: oneshot::Sender<()>,
}

impl Steer {
    /// Promises that the model will see the prompt in this turn.
    pub fn accept(self) -> Prompt {
        self.taken.send(()).ok();
        self.prompt
    }
}

/// A running turn, as its backend sees it.
#[derive(Debug)]
pub struct TurnContext {
    events: mpsc::Sender<TurnEvent>,
    steers: Mutex<mpsc::Receiver<Steer>>,
    cancel: CancellationToken,
    confirm: CancellationToken,
    /// How many open approvals hold the turn's clock.
    pauses: watch::Sender<usize>,
    progress: std::sync::Mutex<Progress>,
}

impl TurnContext {
    /// Sends more of the reply. A `<think>` block at the start of a message is left out.
    pub async fn text(&self, delta: impl Into<String>) {
        self.emit(TurnEvent::Text(delta.into())).await;
    }

    /// Marks the end of one message, so that any further text starts a new paragraph.
    /// [`TurnEvent::ToolStart`] does so by itself.
    pub fn end_message(&self) {
        self.progress().end_message();
    }

    /// Sends an event, waiting if the caller is behind. [`TurnEvent::End`] is not for backends to
    /// send: it is made from what `respond` returns.
    pub async fn emit(&self, event: TurnEvent) {
        let text = self.progress().observe(&event);
        if self.is_too_long() && matches!(event, TurnEvent::Text(_)) {
            return self.cancel.cancel();
        }
        if !text.is_empty() {
            self.events.send(TurnEvent::Text(text)).await.ok();
        }
        if !matches!(event, TurnEvent::Text(_)) {
            self.events.send(event).await.ok();
        }
    }

    /// Asks the user and waits. No answer, or a cancelled turn, is a denial.
    pub async fn ask(&self, request: impl Into<ApprovalRequest>) -> Decision {
        let _pause = Pause::new(&self.pauses);
        let (answer, decision) = oneshot::channel();
        self.emit(TurnEvent::Approval(Approval { request: request.into(), answer })).await;
        self.unless_cancelled(decision).await.and_then(Result::ok).unwrap_or(Decision::Deny)
    }

    /// Whether to let the agent's own retry after `error` go ahead, in `delay` if that is known.
    /// So it is for a temporary error within [`patience`](crate::SessionOptions::patience), and the
    /// user is then told. The wait does not count towards the turn's time limit.
    pub async fn waits_out(&self, error: &BackendError, delay: Option<Duration>) -> bool {
        if !self.progress().patience.allows(error, delay) {
            return false;
        }
        let notice = self.progress().patience.wait(error, delay);
        if let Some(notice) = notice {
            self.emit(TurnEvent::Notice(notice)).await;
        }
        true
    }

    /// Waits for a prompt offered in mid-turn. Cancel safe.
    pub async fn steered(&self) -> Steer {
        let mut steers = self.steers.lock().await;
        while let Some(steer) = steers.recv().await {
            // Whoever closes the offer first has the prompt.
            if steer.offer.retract() {
                return steer;
            }
        }
        std::future::pending().await
    }

    /// Waits until the turn may have effects beyond its text; false if it is cancelled instead.
    /// A backend with [`Discard`](crate::Capability::Discard) awaits this before it runs a tool.
    pub async fn confirmed(&self) -> bool {
        self.unless_cancelled(self.confirm.cancelled()).await.is_some()
    }

    /// Resolves when the turn is cancelled or out of time.
    pub async fn cancelled(&self) {
        self.cancel.cancelled().await;
    }

    /// Whether the backend has had this turn before, and failed in a way that may pass.
    pub fn is_retry(&self) -> bool {
        self.progress().is_retry
    }

    /// Whether [`cancelled`](Self::cancelled) has resolved.
    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// Runs `work`, or drops it and gives `None` when the turn is cancelled.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.cancel.run_until_cancelled(work).await
    }

    pub(crate) fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn is_too_long(&self) -> bool {
        self.progress().text_bytes > MAX_REPLY_BYTES
    }

    /// Cancels the turn once it has run for `limit`. Waits for the user or for a busy service do
    /// not count.
    pub(crate) async fn cancel_after(&self, mut limit: Duration) {
        let mut pauses = self.pauses.subscribe();
        loop {
            pauses.wait_for(|open| *open == 0).await.ok();
            let since = tokio::time::Instant::now();
            if tokio::time::timeout(limit, pauses.wait_for(|open| *open > 0)).await.is_ok() {
                limit = limit.saturating_sub(since.elapsed());
                continue;
            }
            limit = self.progress().patience.take_excused();
            if limit.is_zero() {
                return self.cancel.cancel();
            }
        }
    }
}

struct Pause<'a>(&'a watch::Sender<usize>);

impl<'a> Pause<'a> {
    fn new(count: &'a watch::Sender<usize>) -> Self {
        count.send_modify(|open| *open += 1);
        Self(count)
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|open| *open -= 1);
    }
}
