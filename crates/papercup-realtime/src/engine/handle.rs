use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll},
};

use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

/// Controls a running [`Engine`](crate::Engine). No method waits, so all work from its callback.
#[derive(Clone, Debug)]
pub struct Handle {
    pub(super) commands: mpsc::Sender<Command>,
    pub(super) shared: Arc<Shared>,
}

#[derive(Debug, Default)]
pub(super) struct Shared {
    pub(super) muted: AtomicBool,
    pub(super) stopped: AtomicBool,
    /// The bits of an `f32`.
    pub(super) level: AtomicU32,
    announcements: AtomicU64,
}

#[derive(Debug)]
pub(super) enum Command {
    Text(String),
    Announce { id: u64, text: String, wording: Wording, done: oneshot::Sender<Delivery> },
}

/// Typed text that the engine could not take, handed back.
#[derive(Debug, thiserror::Error)]
#[error("the call has ended or is too busy to take the message; send it again")]
pub struct Undelivered(pub String);

/// How freely the voice may put an announcement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wording {
    /// Word for word, as an approval question must be.
    Exact,
    /// Summed up.
    Free,
}

/// What became of an announcement.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// It has been played to its end.
    Played {
        /// When it ended.
        at: Instant,
        /// What the voice really said, which no instruction can guarantee.
        said: String,
    },
    /// The user heard a part of it, and spoke over the rest.
    Interrupted,
    /// It was not said: the engine ended, had too much to say, or could not get it spoken.
    Dropped,
}

/// Something that the voice has been given to say. Dropping this withdraws it, unless it has begun.
#[derive(Debug)]
#[must_use = "dropping it withdraws the announcement"]
pub struct Announcement(oneshot::Receiver<Delivery>);

impl Future for Announcement {
    type Output = Delivery;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Delivery> {
        Pin::new(&mut self.0).poll(cx).map(|done| done.unwrap_or(Delivery::Dropped))
    }
}

impl Handle {
    /// Gives typed text straight to the agent, whole. The voice sees it too, and says the result.
    pub fn text(&self, text: impl Into<String>) -> Result<(), Undelivered> {
        let text = text.into();
        self.commands.try_send(Command::Text(text.clone())).map_err(|_| Undelivered(text))
    }

    /// Has the voice say something at the next pause. Await the result to learn when it has.
    pub fn announce(&self, text: impl Into<String>, wording: Wording) -> Announcement {
        let (done, delivery) = oneshot::channel();
        let id = self.shared.announcements.fetch_add(1, Relaxed);
        // A refused command drops `done`, which is how the announcement learns of it.
        let _ = self.commands.try_send(Command::Announce { id, text: text.into(), wording, done });
        Announcement(delivery)
    }

    /// Mutes or unmutes the microphone, also before the engine runs. Playback goes on.
    pub fn set_muted(&self, muted: bool) {
        self.shared.muted.store(muted, Relaxed);
    }

    /// Whether the engine has ended or is ending, and so takes no more text or announcements.
    pub fn has_ended(&self) -> bool {
        self.commands.is_closed()
    }

    /// The microphone's level now, as an RMS from 0 to 1; 0 while muted.
    pub fn level(&self) -> f32 {
        f32::from_bits(self.shared.level.load(Relaxed))
    }

    /// Ends the engine within 20 ms, before it asks for another response. The agent's turn goes on.
    pub fn stop(&self) {
        self.shared.stopped.store(true, Relaxed);
    }
}
