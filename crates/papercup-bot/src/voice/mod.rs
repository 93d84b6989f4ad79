//! A Discord voice channel as a [`Line`].
//!
//! The bot asks the gateway to join a channel (opcode 4), and passes the gateway's events to a
//! [`Link`]. The line stays the same when the connection under it is replaced: it delivers silence
//! and holds its playback meanwhile.
//!
//! ```no_run
//! # use papercup_audio::SampleRate;
//! # use papercup_bot::voice::{self, Status};
//! # use twilight_model::id::Id;
//! # async fn example(event: twilight_gateway::Event) {
//! let (guild, bot, owner) = (Id::new(1), Id::new(2), Id::new(3));
//! let (line, link, mut statuses) =
//!     voice::line(guild, bot, SampleRate::SPEECH, move |user| user == owner);
//! link.update(&event); // For every gateway event.
//! while let Some(status) = statuses.recv().await {
//!     if let Status::NeedsRejoin(_) = status {
//!         // Leave the channel and join it again.
//!     }
//! }
//! # }
//! ```

mod assignment;
mod connection;
mod mixer;
mod outlet;
mod packet;
mod reorder;
mod status;
mod supervisor;

use std::time::Instant;

use assignment::Assignment;
use mixer::Mixer;
use papercup_audio::{AudioError, Capture, Hangup, Line, Playback, SampleRate};
pub use status::{Ending, Fault, Status};
use supervisor::Supervisor;
use tokio::sync::{mpsc, oneshot, watch};
use twilight_gateway::Event;

use crate::{GuildId, UserId};

const RATE: SampleRate = SampleRate::FULL;
/// The samples in 20 ms.
const FRAME: usize = 960;

/// Opens the line for a call in `guild`. Call it in a tokio runtime, just before asking to join.
///
/// The capture is the mix, at `capture_rate`, of the users for whom `is_heard` holds. That is asked
/// for every packet, and the audio of others is not decoded. Hanging up does not leave the channel:
/// that is a request to the gateway.
pub fn line(
    guild: GuildId,
    bot: UserId,
    capture_rate: SampleRate,
    is_heard: impl Fn(UserId) -> bool + Send + 'static,
) -> (Line, Link, mpsc::Receiver<Status>) {
    crate::install_tls();
    let (capture, microphone) = Capture::new(RATE, capture_rate);
    let (playback, loudspeaker) = Playback::new(RATE);
    let (assignment, assignments) = watch::channel(Assignment::new(guild, bot));
    let (status, statuses) = mpsc::channel(64);
    let (stop, stopped) = oneshot::channel();
    let mixer = Mixer::new(Box::new(is_heard), Instant::now());
    let supervisor = Supervisor::new(microphone, loudspeaker, mixer, status);
    let task = tokio::spawn(supervisor.run(assignments, stopped));
    let hangup = Hangup::new(async move {
        let _ = stop.send(());
        task.await.map_err(|error| AudioError::Lost(error.to_string()))
    });
    (Line { capture, playback, hangup }, Link(assignment), statuses)
}

/// Tells a line what the gateway says about its connection.
#[derive(Clone, Debug)]
pub struct Link(watch::Sender<Assignment>);

impl Link {
    /// Takes any gateway event, and acts on the bot's voice state and voice server in this guild.
    pub fn update(&self, event: &Event) {
        self.0.send_if_modified(|assignment| match event {
            Event::VoiceStateUpdate(state) => assignment.set_state(state),
            Event::VoiceServerUpdate(server) => assignment.set_server(server),
            _ => false,
        });
    }
}
