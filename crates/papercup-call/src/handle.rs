use std::sync::{
    Arc,
    atomic::{AtomicU8, AtomicU32, Ordering::Relaxed},
};

use papercup_agent::{AgentError, Placement, Reply, SpeakerAgent, Submission};
use tokio::sync::mpsc;

const WAITING_REQUESTS: usize = 64;

/// Reaches into a [`Call`](crate::Call) from a keyboard or a text channel.
#[derive(Debug, Clone)]
pub struct CallHandle {
    agent: SpeakerAgent,
    requests: mpsc::Sender<Request>,
    microphone: Arc<Microphone>,
}

#[derive(Debug)]
pub(crate) enum Request {
    /// A typed message, already on its way to the agent.
    Typed {
        text: String,
        reply: Reply,
    },
    Say(String),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub(crate) enum Switch {
    /// Voice detection tells when the caller speaks.
    #[default]
    On,
    Muted,
    /// The talk key is pushed.
    Pushed,
}

#[derive(Debug, Default)]
pub(crate) struct Microphone {
    /// A [`Switch`].
    switch: AtomicU8,
    /// The bits of an `f32`.
    level: AtomicU32,
}

impl Microphone {
    pub(crate) fn switch(&self) -> Switch {
        Switch::from_repr(self.switch.load(Relaxed)).unwrap_or_default()
    }

    fn set_switch(&self, switch: Switch) {
        self.switch.store(switch as u8, Relaxed);
    }

    pub(crate) fn is_muted(&self) -> bool {
        self.switch() == Switch::Muted
    }

    pub(crate) fn set_level(&self, level: f32) {
        self.level.store(level.to_bits(), Relaxed);
    }
}

impl CallHandle {
    pub(crate) fn new(agent: SpeakerAgent) -> (Self, mpsc::Receiver<Request>) {
        let (requests, received) = mpsc::channel(WAITING_REQUESTS);
        (Self { agent, requests, microphone: Arc::default() }, received)
    }

    pub(crate) fn microphone(&self) -> Arc<Microphone> {
        self.microphone.clone()
    }

    /// Sends a typed message to the agent. The reply is spoken, and comes as the call's events.
    ///
    /// # Errors
    /// As [`SpeakerAgent::turn`]; [`AgentError::Stopped`] if the call has ended.
    pub async fn send(&self, message: impl Into<Submission>) -> Result<Placement, AgentError> {
        let (message, place) = (message.into(), self.reserve()?);
        let text = self.agent.switchboard().redactor().redact(&message.prompt.text);
        let reply = self.agent.turn(message).await?;
        let placement = reply.placement();
        place.send(Request::Typed { text, reply });
        Ok(placement)
    }

    /// Has some text spoken at the next lull.
    ///
    /// # Errors
    /// If too much is waiting, or the call has ended.
    pub fn say(&self, text: impl Into<String>) -> Result<(), AgentError> {
        self.reserve().map(|place| place.send(Request::Say(text.into())))
    }

    /// Mutes or unmutes the microphone, also before the call runs. Playback goes on.
    pub fn set_muted(&self, muted: bool) {
        self.microphone.set_switch(if muted { Switch::Muted } else { Switch::On });
    }

    /// Push-to-talk. While the key is pushed, all that the microphone hears is the caller's turn,
    /// whatever its level and pauses. Letting go ends the turn at once, and mutes the microphone.
    /// On Realtime the key only unmutes and mutes.
    pub fn set_talking(&self, pushed: bool) {
        self.microphone.set_switch(if pushed { Switch::Pushed } else { Switch::Muted });
    }

    /// Whether the [talk key](Self::set_talking) is pushed.
    pub fn is_talking(&self) -> bool {
        self.microphone.switch() == Switch::Pushed
    }

    /// Whether the microphone is muted.
    pub fn is_muted(&self) -> bool {
        self.microphone.is_muted()
    }

    /// The microphone's level now, as an RMS from 0 to 1; 0 while muted.
    pub fn level(&self) -> f32 {
        f32::from_bits(self.microphone.level.load(Relaxed))
    }

    fn reserve(&self) -> Result<mpsc::Permit<'_, Request>, AgentError> {
        self.requests.try_reserve().map_err(|error| match error {
            mpsc::error::TrySendError::Full(()) => AgentError::Busy,
            mpsc::error::TrySendError::Closed(()) => AgentError::Stopped,
        })
    }
}
