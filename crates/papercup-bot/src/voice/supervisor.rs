//! Keeping a working connection under a line.

use std::{
    future,
    time::{Duration, Instant},
};

use papercup_audio::{AudioError, Loudspeaker, Microphone};
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{MissedTickBehavior, interval},
};

use super::{
    Ending, Fault, Status,
    assignment::Assignment,
    connection::{Connection, Report},
    mixer::Mixer,
};
use crate::ChannelId;

const TICK: Duration = Duration::from_millis(10);
/// For credentials, which never come when the channel is full.
const ANSWER_TIME: Duration = Duration::from_secs(15);
/// Beyond songbird's own two attempts.
const CONNECT_TIME: Duration = Duration::from_secs(30);
const LONGEST_STALL: Duration = Duration::from_secs(5);
/// Listeners drop what is sent before the keys are agreed, and songbird does not say when that is.
/// So playback waits this long on a new connection, or until somebody is heard.
const KEY_EXCHANGE: Duration = Duration::from_millis(1500);
const MOST_REJOINS: u32 = 5;
/// A connection that has lasted this long makes up for the rejoins before it.
const PROVEN: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
enum Phase {
    /// For the first credentials.
    Joining,
    /// For credentials after [`Status::NeedsRejoin`], so leaving the channel is expected.
    Rejoining,
    /// For credentials after a move or the loss of the server.
    Moving,
    /// Discord has ended the connection with this code, and only it may start another.
    Dismissed(u16),
    Connecting,
    Connected {
        ssrc: u32,
        last_tick: Instant,
    },
}

pub(super) struct Supervisor {
    microphone: Microphone,
    /// Here whenever it is not in the connection's outlet.
    loudspeaker: Option<Loudspeaker>,
    mixer: Mixer,
    statuses: mpsc::Sender<Status>,
    connection: Option<Connection>,
    channel: Option<ChannelId>,
    phase: Phase,
    phase_start: Instant,
    rejoins: u32,
}

impl Supervisor {
    pub(super) fn new(
        microphone: Microphone,
        loudspeaker: Loudspeaker,
        mixer: Mixer,
        statuses: mpsc::Sender<Status>,
    ) -> Self {
        Self {
            microphone,
            loudspeaker: Some(loudspeaker),
            mixer,
            statuses,
            connection: None,
            channel: None,
            phase: Phase::Joining,
            phase_start: Instant::now(),
            rejoins: 0,
        }
    }

    pub(super) async fn run(
        mut self,
        mut assignments: watch::Receiver<Assignment>,
        mut stop: oneshot::Receiver<()>,
    ) {
        let mut clock = interval(TICK);
        clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let ending = loop {
            // Reports come before the clock, so that being late here is not taken for silence.
            let step = tokio::select! {
                biased;
                _ = &mut stop => break None,
                Ok(()) = assignments.changed() => {
                    let assignment = assignments.borrow_and_update().clone();
                    self.follow(&assignment)
                }
                report = next_report(&mut self.connection) => self.handle(report),
                _ = clock.tick() => self.tick(),
            };
            if let Err(ending) = step {
                break Some(ending);
            }
        };
        self.disconnect(Phase::Moving);
        if let Some(ending) = &ending {
            self.tell(Status::Gone(ending.clone()));
        }
        if let (Some(Ending::Failed(fault)), Some(loudspeaker)) = (ending, self.loudspeaker) {
            loudspeaker.fail(fault.to_string());
            self.microphone.fail(AudioError::Lost(fault.to_string()));
        } else {
            self.microphone.finish();
        }
    }

    fn follow(&mut self, assignment: &Assignment) -> Result<(), Ending> {
        self.channel = assignment.channel;
        match (assignment.connection_info(), self.phase) {
            (Some(info), _) => {
                self.disconnect(Phase::Connecting);
                match Connection::open(info) {
                    Ok(connection) => self.connection = Some(connection),
                    Err(error) => return self.recover(Fault::Unreachable(error.to_string())),
                }
            }
            (None, Phase::Joining | Phase::Rejoining) => {}
            (None, _) if self.channel.is_none() => return Err(Ending::Removed),
            (None, _) => self.disconnect(Phase::Moving),
        }
        Ok(())
    }

    fn handle(&mut self, report: Report) -> Result<(), Ending> {
        let now = Instant::now();
        match report {
            Report::Connected { ssrc } => {
                if !matches!(self.phase, Phase::Connected { ssrc: old, .. } if old == ssrc) {
                    self.hold_playback();
                    (self.phase, self.phase_start) =
                        (Phase::Connected { ssrc, last_tick: now }, now);
                    self.channel.inspect(|&channel| self.tell(Status::Connected(channel)));
                }
            }
            Report::Tick => {
                if let Phase::Connected { last_tick, .. } = &mut self.phase {
                    *last_tick = now;
                }
            }
            Report::Speaking { user, ssrc, is_speaking } => {
                self.mixer.announce(user, ssrc, is_speaking, now)
            }
            Report::Left(user) => self.mixer.remove(user),
            Report::Packet(packet) => {
                if packet.is_sound() {
                    self.release_playback();
                }
                self.mixer.push(packet, now);
                self.microphone.push(&self.mixer.mix(now));
            }
            Report::Failed(fault) => return self.recover(fault),
        }
        Ok(())
    }

    fn tick(&mut self) -> Result<(), Ending> {
        let now = Instant::now();
        self.microphone.push(&self.mixer.mix(now));
        let age = now - self.phase_start;
        match self.phase {
            Phase::Connected { last_tick, .. } if now - last_tick > LONGEST_STALL => {
                self.recover(Fault::Stalled)
            }
            Phase::Connected { .. } if self.mixer.is_deaf(now) => self.recover(Fault::Deaf),
            Phase::Connected { .. } => {
                if age > KEY_EXCHANGE {
                    self.release_playback();
                }
                if age > PROVEN {
                    self.rejoins = 0;
                }
                Ok(())
            }
            Phase::Connecting if age > CONNECT_TIME => self.recover(Fault::Stalled),
            Phase::Connecting => Ok(()),
            _ if age < ANSWER_TIME => Ok(()),
            Phase::Joining => Err(Ending::Failed(Fault::NoAnswer)),
            Phase::Dismissed(code) => Err(Ending::Failed(Fault::Closed(code))),
            Phase::Rejoining | Phase::Moving => self.recover(Fault::NoAnswer),
        }
    }

    fn recover(&mut self, fault: Fault) -> Result<(), Ending> {
        let most_rejoins = match fault {
            Fault::Closed(code @ (4014 | 4022)) => {
                self.disconnect(Phase::Dismissed(code));
                return Ok(());
            }
            // The session is no longer valid, has timed out, or its server has crashed.
            Fault::Closed(4006 | 4009 | 4015) => MOST_REJOINS,
            // The credentials were refused.
            Fault::Closed(4004 | 4011) => 1,
            // A rate limit, or a request that would be just as wrong the next time.
            Fault::Closed(_) => 0,
            _ => MOST_REJOINS,
        };
        if self.rejoins >= most_rejoins {
            return Err(Ending::Failed(fault));
        }
        self.rejoins += 1;
        self.disconnect(Phase::Rejoining);
        self.tell(Status::NeedsRejoin(fault));
        Ok(())
    }

    fn disconnect(&mut self, next: Phase) {
        self.hold_playback();
        self.connection = None;
        self.mixer.remove_all();
        (self.phase, self.phase_start) = (next, Instant::now());
    }

    fn hold_playback(&mut self) {
        if let (None, Some(connection)) = (&self.loudspeaker, &self.connection) {
            self.loudspeaker = connection.outlet.loudspeaker().take();
        }
    }

    fn release_playback(&mut self) {
        if let (Some(_), Some(connection)) = (&self.loudspeaker, &self.connection) {
            *connection.outlet.loudspeaker() = self.loudspeaker.take();
        }
    }

    fn tell(&self, status: Status) {
        tracing::info!(?status, "voice");
        if let Err(mpsc::error::TrySendError::Full(status)) = self.statuses.try_send(status) {
            tracing::warn!(?status, "a voice status was dropped because nothing reads them");
        }
    }
}

async fn next_report(connection: &mut Option<Connection>) -> Report {
    match connection {
        Some(connection) => {
            connection.reports.recv().await.unwrap_or(Report::Failed(Fault::Stalled))
        }
        None => future::pending().await,
    }
}
