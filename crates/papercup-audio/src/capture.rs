use std::{mem, time::Duration};

use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, timeout_at},
};

use crate::{Audio, AudioError, Resampler, SampleRate};

const LONGEST_FRAME: Duration = Duration::from_millis(20);
/// Unread frames that are kept: 40 s of the usual 10 ms ones.
const BACKLOG: usize = 4000;
/// A microphone delivers silence too, so this long without a frame means that it is broken.
const STALL: Duration = Duration::from_secs(5);
/// The last part of that counts from when the rest is noticed. If this whole process was held up,
/// the transport then has time to catch up.
const LAST_CHANCE: Duration = Duration::from_secs(1);

type Frame = Result<Audio, AudioError>;

/// The incoming half of a line.
#[derive(Debug)]
pub struct Capture {
    rate: SampleRate,
    frames: mpsc::Receiver<Frame>,
    /// Why the frames ended; `None` once that has been reported.
    ending: Option<oneshot::Receiver<Result<(), AudioError>>>,
    deadline: Instant,
    is_last_chance: bool,
}

impl Capture {
    /// A capture at `rate`, and the microphone through which a transport feeds it at `input`.
    pub fn new(input: SampleRate, rate: SampleRate) -> (Self, Microphone) {
        let (frames_tx, frames) = mpsc::channel(BACKLOG);
        let (ending_tx, ending) = oneshot::channel();
        let deadline = Instant::now() + STALL - LAST_CHANCE;
        let capture = Self { rate, frames, ending: Some(ending), deadline, is_last_chance: false };
        let microphone = Microphone {
            rate,
            resampler: Resampler::new(input, rate),
            resampled: Vec::new(),
            frames: frames_tx,
            ending: ending_tx,
            lost: 0,
        };
        (capture, microphone)
    }

    /// The rate of every frame.
    pub fn rate(&self) -> SampleRate {
        self.rate
    }

    /// The next frame (usually 10 ms, at most 20), or `None` at the end of the input. Cancel safe.
    ///
    /// A transport that fails, or delivers nothing for 5 s, gives an error and then `None`. Only
    /// after [`AudioError::Overrun`] do frames go on.
    pub async fn next(&mut self) -> Option<Result<Audio, AudioError>> {
        self.ending.as_ref()?;
        let mut received = timeout_at(self.deadline, self.frames.recv()).await;
        if received.is_err() && !self.is_last_chance {
            (self.deadline, self.is_last_chance) = (Instant::now() + LAST_CHANCE, true);
            received = timeout_at(self.deadline, self.frames.recv()).await;
        }
        match received {
            Ok(Some(frame)) => {
                (self.deadline, self.is_last_chance) =
                    (Instant::now() + STALL - LAST_CHANCE, false);
                Some(frame)
            }
            Ok(None) => match self.ending.take()?.try_recv() {
                Ok(ending) => ending.err().map(Err),
                Err(_) => Some(Err(AudioError::Lost("the microphone went away".into()))),
            },
            Err(_) => {
                self.ending = None;
                Some(Err(AudioError::Stalled(STALL)))
            }
        }
    }
}

/// The transport's end of a [`Capture`]. Dropping it counts as a failure: call [`finish`](Self::finish).
#[derive(Debug)]
pub struct Microphone {
    rate: SampleRate,
    resampler: Resampler,
    resampled: Vec<f32>,
    frames: mpsc::Sender<Frame>,
    ending: oneshot::Sender<Result<(), AudioError>>,
    lost: usize,
}

impl Microphone {
    /// Delivers samples at once, without blocking. Keep pushing silence while nobody speaks.
    pub fn push(&mut self, samples: &[f32]) {
        self.resampler.push(samples, &mut self.resampled);
        self.deliver();
    }

    /// Ends the input normally.
    pub fn finish(mut self) {
        self.resampler.finish(&mut self.resampled);
        self.deliver();
        let ending = self.take_overrun().map_or(Ok(()), Err);
        let _ = self.ending.send(ending);
    }

    /// Ends the input with an error, which follows the frames already pushed.
    pub fn fail(self, error: AudioError) {
        let _ = self.ending.send(Err(error));
    }

    fn deliver(&mut self) {
        let mut resampled = mem::take(&mut self.resampled);
        for frame in resampled.chunks(self.rate.samples_in(LONGEST_FRAME)) {
            // Room for two, so that the report stands exactly where the gap is.
            if self.frames.capacity() < 2 {
                self.lost += frame.len();
                continue;
            }
            if let Some(overrun) = self.take_overrun() {
                let _ = self.frames.try_send(Err(overrun));
            }
            let (samples, rate) = (frame.to_vec(), self.rate);
            let _ = self.frames.try_send(Ok(Audio { samples, rate }));
        }
        resampled.clear();
        self.resampled = resampled;
    }

    fn take_overrun(&mut self) -> Option<AudioError> {
        let lost = self.rate.duration_of(mem::take(&mut self.lost));
        (!lost.is_zero()).then_some(AudioError::Overrun { lost })
    }
}
