//! A message on its way to the agent, and the events that come back.

use papercup_backend::{BackendError, Prompt, TurnEvent};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

const WAITING_EVENTS: usize = 64;

/// A user's message. Text or a [`Prompt`] converts into one.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Submission {
    /// What they said.
    pub prompt: Prompt,
    /// The sender's own id for the message. One with an id that is already stored is refused.
    pub key: Option<String>,
    /// Whether it may join a running turn, where the backend can take it, instead of waiting.
    pub steer: bool,
}

impl<P: Into<Prompt>> From<P> for Submission {
    fn from(prompt: P) -> Self {
        Self { prompt: prompt.into(), ..Self::default() }
    }
}

/// Where a message stood when it was stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// The agent was free.
    Next,
    /// The agent was busy with earlier messages.
    Queued,
}

/// The events of one turn, ending with [`TurnEvent::End`]. Dropping it cancels the turn.
///
/// Secrets are already redacted. Approvals are not among the events: they come from
/// [`SpeakerAgent::news`](super::SpeakerAgent::news). A message that joined a running turn ends at
/// once with [`StopReason::Joined`](papercup_backend::StopReason::Joined), and is answered there.
#[derive(Debug)]
#[must_use = "dropping a reply cancels its turn"]
pub struct Reply {
    events: mpsc::Receiver<TurnEvent>,
    /// What ended the last run of text.
    peeked: Option<TurnEvent>,
    cancel: Option<DropGuard>,
    placement: Placement,
    ended: bool,
}

impl Reply {
    pub(super) fn channel(cancel: CancellationToken, placement: Placement) -> (Outlet, Self) {
        let (sender, events) = mpsc::channel(WAITING_EVENTS);
        let reply = Self {
            events,
            peeked: None,
            cancel: Some(cancel.clone().drop_guard()),
            placement,
            ended: false,
        };
        (Outlet { events: sender, cancel }, reply)
    }

    /// Whether the message had to wait.
    pub fn placement(&self) -> Placement {
        self.placement
    }

    /// The next event. Text that has piled up comes in one piece. Cancel safe.
    pub async fn next(&mut self) -> Option<TurnEvent> {
        if self.ended {
            return None;
        }
        let mut event = match self.peeked.take() {
            Some(event) => event,
            None => self.events.recv().await.unwrap_or_else(|| {
                TurnEvent::End(Err(BackendError::Failed("the agent stopped in mid-turn".into())))
            }),
        };
        if let TurnEvent::Text(text) = &mut event {
            for _ in 0..self.events.len() {
                match self.events.try_recv().ok() {
                    Some(TurnEvent::Text(more)) => *text += &more,
                    other => {
                        self.peeked = other;
                        break;
                    }
                }
            }
        }
        self.ended = matches!(event, TurnEvent::End(_));
        Some(event)
    }

    /// Reads to the end, and returns the reply's text.
    ///
    /// # Errors
    /// If the turn failed.
    pub async fn text(mut self) -> Result<String, BackendError> {
        let mut text = String::new();
        while let Some(event) = self.next().await {
            match event {
                TurnEvent::Text(delta) => text += &delta,
                TurnEvent::End(end) => _ = end?,
                _ => {}
            }
        }
        Ok(text)
    }

    /// Asks the agent to stop. The events go on until the end.
    pub fn cancel(&mut self) {
        self.cancel = None;
    }
}

/// The worker's end of a [`Reply`].
#[derive(Debug)]
pub(super) struct Outlet {
    events: mpsc::Sender<TurnEvent>,
    pub(super) cancel: CancellationToken,
}

impl Outlet {
    /// Waits for a slow reader, but not for one who has cancelled and may never read again.
    pub(super) async fn send(&self, event: TurnEvent) {
        // The last place is kept for the end, which must never be dropped.
        let places = if matches!(event, TurnEvent::End(_)) { 1 } else { 2 };
        tokio::select! {
            biased;
            permits = self.events.reserve_many(places) => {
                if let Some(permit) = permits.ok().and_then(|mut permits| permits.next()) {
                    permit.send(event);
                }
            }
            () = self.cancel.cancelled() => {}
        }
    }
}
