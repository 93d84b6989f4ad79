use std::{
    collections::VecDeque,
    ops::{Add, Sub},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use crate::{Audio, AudioError, Resampler, SampleRate, queue::Queue};

/// [`Playback::enqueue`] waits while this much is queued.
const BACKLOG: Duration = Duration::from_secs(30);

/// A point on a line's timeline, which counts queued sound only: no pauses, no idle time, and
/// nothing that was cleared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(Duration);

impl Sub for Position {
    type Output = Duration;

    /// The sound between two positions; zero if `earlier` is in fact later.
    fn sub(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Position {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration)
    }
}

/// Where a piece of sound lies on the timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// Its first sample.
    pub start: Position,
    /// Just past its last sample.
    pub end: Position,
}

/// The outgoing half of a line. Clones share one queue.
#[derive(Clone, Debug)]
pub struct Playback(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    rate: SampleRate,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Debug)]
struct State {
    queue: Queue,
    /// The end of all that is queued.
    end: Position,
    /// The end of all that the transport has taken.
    taken: Position,
    /// The end of all that has been heard, not counting `in_flight`.
    heard: Position,
    /// Sound that the transport has taken, with the time at which it starts to be heard.
    in_flight: VecDeque<(Instant, Span)>,
    clears: u64,
    last_cut: Position,
    /// Set when the transport has gone; the text is why, if it failed.
    gone: Option<Option<String>>,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn played(&mut self) -> Position {
        let now = Instant::now();
        while let Some(&(at, span)) = self.in_flight.front() {
            self.heard = span.end.min(span.start + now.duration_since(at));
            if self.heard < span.end {
                break;
            }
            self.in_flight.pop_front();
        }
        self.heard
    }

    fn check_open(&self) -> Result<(), AudioError> {
        match &self.gone {
            None => Ok(()),
            Some(None) => Err(AudioError::Closed),
            Some(Some(reason)) => Err(AudioError::Lost(reason.clone())),
        }
    }
}

impl Playback {
    /// A playback, and the loudspeaker through which a transport takes its sound at `rate`.
    pub fn new(rate: SampleRate) -> (Self, Loudspeaker) {
        let state = Mutex::new(State {
            queue: Queue::new(rate),
            end: Position::default(),
            taken: Position::default(),
            heard: Position::default(),
            in_flight: VecDeque::new(),
            clears: 0,
            last_cut: Position::default(),
            gone: None,
        });
        let changed = Notify::new();
        let shared = Arc::new(Shared { rate, state, changed });
        (Self(shared.clone()), Loudspeaker(shared))
    }

    /// Queues sound at any rate, to follow what is already queued without a gap. Cancel safe.
    ///
    /// Waits while 30 s or more are queued. If the line is cleared during that wait, `audio` is
    /// dropped with the rest and the span is empty.
    pub async fn enqueue(&self, audio: Audio) -> Result<Span, AudioError> {
        let (clears, is_new_rate) = {
            let state = self.0.lock();
            (state.clears, state.queue.resampler_for(audio.rate).is_none())
        };
        let resampler = is_new_rate.then(|| Resampler::new(audio.rate, self.0.rate));
        loop {
            let changed = self.0.changed.notified();
            {
                let mut state = self.0.lock();
                state.check_open()?;
                let start = state.end;
                if state.clears != clears || audio.samples.is_empty() {
                    return Ok(Span { start, end: start });
                }
                if start - state.taken < BACKLOG {
                    let end = start + audio.duration();
                    state.end = end;
                    state.queue.push(audio, resampler);
                    return Ok(Span { start, end });
                }
            }
            changed.await;
        }
    }

    /// How far sound has really left the loudspeaker, with the device's latency counted.
    pub fn played(&self) -> Position {
        self.0.lock().played()
    }

    /// The end of all that is queued, where the next piece will start.
    pub fn end(&self) -> Position {
        self.0.lock().end
    }

    /// Drops all queued sound with a 5 ms fade, ends any pause, and returns where the sound stops.
    ///
    /// What the device already holds is still heard, so [`played`](Self::played) gets to the
    /// returned position within the device's latency. The timeline goes on from there: compare
    /// earlier spans with the returned position, and not with later ones.
    pub fn clear(&self) -> Position {
        let mut state = self.0.lock();
        let cut = state.taken;
        state.queue.clear();
        (state.end, state.last_cut) = (cut, cut);
        state.clears += 1;
        drop(state);
        self.0.changed.notify_waiters();
        cut
    }

    /// Falls silent with a 5 ms fade and keeps the queue, until `resume` or `clear`.
    pub fn pause(&self) {
        self.0.lock().queue.pause();
    }

    /// Goes on exactly where the pause began.
    pub fn resume(&self) {
        self.0.lock().queue.resume();
    }

    /// Waits until `position` has been played (true) or has been cleared away (false).
    pub fn reached(
        &self,
        position: Position,
    ) -> impl Future<Output = Result<bool, AudioError>> + Send + use<> {
        let shared = self.0.clone();
        let clears = shared.lock().clears;
        async move {
            loop {
                let changed = shared.changed.notified();
                let in_flight = {
                    let mut state = shared.lock();
                    let was_cut = state.clears != clears && position > state.last_cut;
                    if was_cut || position > state.end {
                        return Ok(false);
                    }
                    let played = state.played();
                    if played >= position {
                        return Ok(true);
                    }
                    state.check_open()?;
                    (position <= state.taken).then(|| position - played)
                };
                match in_flight {
                    Some(left) => sleep(left.max(Duration::from_millis(1))).await,
                    None => changed.await,
                }
            }
        }
    }

    /// Waits until all that is queued now has been played or cleared.
    pub async fn drained(&self) -> Result<(), AudioError> {
        self.reached(self.end()).await.map(drop)
    }
}

/// The transport's end of a [`Playback`]. Dropping it closes the playback.
#[derive(Debug)]
pub struct Loudspeaker(Arc<Shared>);

impl Loudspeaker {
    /// Fills `out` with the next sound, and silence after it; returns how many samples were sound.
    ///
    /// `latency` is the time from now until the first of these samples is heard.
    pub fn render(&mut self, out: &mut [f32], latency: Duration) -> usize {
        let mut state = self.0.lock();
        let count = state.queue.render(out);
        let start = state.taken;
        // Rounding to samples must not leave the end of the queue unreached.
        let end = if state.queue.is_empty() {
            state.end
        } else {
            state.end.min(start + self.0.rate.duration_of(count))
        };
        if end > start {
            state.taken = end;
            state.played();
            (state.in_flight).push_back((Instant::now() + latency, Span { start, end }));
            drop(state);
            self.0.changed.notify_waiters();
        }
        count
    }

    /// Closes the playback because the transport failed.
    pub fn fail(self, reason: impl Into<String>) {
        self.0.lock().gone = Some(Some(reason.into()));
    }
}

impl Drop for Loudspeaker {
    fn drop(&mut self) {
        self.0.lock().gone.get_or_insert(None);
        self.0.changed.notify_waiters();
    }
}
