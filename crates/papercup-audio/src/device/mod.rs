//! A microphone and a loudspeaker, with echo cancellation.

mod canceller;
mod endpoint;
mod native;
#[cfg(target_os = "linux")]
mod pactl;
#[cfg(target_os = "linux")]
mod pulse;
#[cfg(target_os = "linux")]
mod pulse_link;
#[cfg(target_os = "linux")]
mod pulse_stream;
#[cfg(target_os = "linux")]
mod route;
mod session;
mod system;
mod talk_over;

use std::fmt;

use crate::{AudioError, Hangup, Line, Playback, SampleRate};

/// How to open the devices. The default cancels echo.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The microphone cannot hear the loudspeaker, so capture it raw.
    pub headset: bool,
    /// The [`Device::id`] of a microphone to use instead of the default.
    pub microphone: Option<String>,
    /// The [`Device::id`] of a loudspeaker to use instead of the default.
    pub loudspeaker: Option<String>,
}

/// A microphone or a loudspeaker.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Device {
    /// Chooses it in [`Options`], and stays the same from run to run.
    pub id: String,
    /// What people call it.
    pub name: String,
    /// Whether it is the system's default.
    pub is_default: bool,
}

/// The devices that are connected.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Devices {
    /// Those that can capture.
    pub microphones: Vec<Device>,
    /// Those that can play.
    pub loudspeakers: Vec<Device>,
}

/// What keeps the loudspeaker's sound out of the capture.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EchoControl {
    /// The WebRTC canceller of PulseAudio or PipeWire.
    SoundServer,
    /// The canceller in this process.
    InProcess {
        /// Why the sound server's is not in use.
        reason: String,
    },
    /// Nothing, as [`Options::headset`] asked.
    Headset,
}

impl fmt::Display for EchoControl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SoundServer => f.write_str("echo cancellation by the sound server"),
            Self::InProcess { reason } => write!(f, "built-in echo cancellation ({reason})"),
            Self::Headset => f.write_str("no echo cancellation (headset)"),
        }
    }
}

/// Lists the devices that can be chosen. Echo is cancelled on any of them as on the defaults.
pub async fn list() -> Result<Devices, AudioError> {
    let (devices, hangup) = session::start(|session| session.devices()).await?;
    hangup.close().await.map(|()| devices)
}

/// Opens a microphone, captured at `rate`, and a loudspeaker.
///
/// Close the line when done. Dropping it cleans up too, but blocks while it does.
pub async fn line(options: Options, rate: SampleRate) -> Result<(Line, EchoControl), AudioError> {
    let opening = session::start(move |session| session.open_line(&options, rate));
    let ((capture, playback, echo), hangup) = opening.await?;
    Ok((Line { capture, playback, hangup }, echo))
}

/// Opens a loudspeaker alone: the one with this [`Device::id`], or the default. Await
/// [`Playback::drained`] before hanging up.
pub async fn loudspeaker(id: Option<String>) -> Result<(Playback, Hangup), AudioError> {
    session::start(move |session| session.open_loudspeaker(id.as_deref())).await
}
