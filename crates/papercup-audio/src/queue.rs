//! The sound waiting to be played, and how it starts and stops without clicks.

use std::{collections::VecDeque, time::Duration};

use crate::{Audio, Resampler, SampleRate};

/// Long enough not to click, short enough to count as at once.
const FADE: Duration = Duration::from_millis(5);
/// Samples resampled at a time.
const BITE: usize = 128;

/// Sound is resampled as it leaves, so queueing costs nothing and consecutive pieces join seamlessly.
#[derive(Debug)]
pub(crate) struct Queue {
    rate: SampleRate,
    pieces: VecDeque<Audio>,
    /// Samples of the first piece that have been resampled.
    offset: usize,
    /// One for each rate in `pieces`, made in advance so that `render` need not.
    resamplers: Vec<Resampler>,
    /// Index of the resampler that is in mid-stream.
    active: Option<usize>,
    /// At the output rate, and next to go.
    ready: Vec<f32>,
    /// The fade-out after a stop. It is a copy, so a pause loses nothing.
    fade_out: VecDeque<f32>,
    /// Samples left of the fade-in after a pause.
    fade_in: usize,
    paused: bool,
    sounding: bool,
}

impl Queue {
    pub(crate) fn new(rate: SampleRate) -> Self {
        Self {
            rate,
            pieces: VecDeque::new(),
            offset: 0,
            resamplers: Vec::new(),
            active: None,
            ready: Vec::new(),
            fade_out: VecDeque::new(),
            fade_in: 0,
            paused: false,
            sounding: false,
        }
    }

    pub(crate) fn resampler_for(&self, rate: SampleRate) -> Option<usize> {
        self.resamplers.iter().position(|r| r.input_rate() == rate)
    }

    /// `resampler` is needed for the first piece at each rate.
    pub(crate) fn push(&mut self, audio: Audio, resampler: Option<Resampler>) {
        self.resamplers.extend(resampler);
        self.pieces.push_back(audio);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pieces.is_empty() && self.ready.is_empty() && self.active.is_none()
    }

    pub(crate) fn pause(&mut self) {
        self.paused = true;
        if !self.sounding {
            return;
        }
        self.sounding = false;
        let length = self.rate.samples_in(FADE);
        self.prepare(length);
        self.fade_out.resize(length, 0.0);
        for (i, (faded, next)) in self.fade_out.iter_mut().zip(&self.ready).enumerate() {
            let gain = 1.0 - self.fade_in as f32 / length as f32;
            *faded += next * gain * (1.0 - i as f32 / length as f32);
        }
        self.fade_in = length;
    }

    pub(crate) fn resume(&mut self) {
        self.paused = false;
    }

    pub(crate) fn clear(&mut self) {
        self.pause();
        self.pieces.clear();
        self.ready.clear();
        if let Some(active) = self.active.take() {
            self.resamplers[active].reset();
        }
        (self.offset, self.fade_in, self.paused) = (0, 0, false);
    }

    /// Fills `out`, and returns how many samples at its start came off the queue.
    pub(crate) fn render(&mut self, out: &mut [f32]) -> usize {
        let wanted = if self.paused { 0 } else { out.len() };
        self.prepare(wanted);
        let taken = wanted.min(self.ready.len());
        let fade = self.rate.samples_in(FADE) as f32;
        out.fill(0.0);
        for (out, sample) in out.iter_mut().zip(self.ready.drain(..taken)) {
            *out = sample * (1.0 - self.fade_in as f32 / fade);
            self.fade_in = self.fade_in.saturating_sub(1);
        }
        for out in out.iter_mut() {
            *out += self.fade_out.pop_front().unwrap_or(0.0);
            *out = if out.is_nan() { 0.0 } else { out.clamp(-1.0, 1.0) };
        }
        self.sounding = taken > 0 && !self.is_empty();
        taken
    }

    /// Resamples until `wanted` samples are ready or nothing is left.
    fn prepare(&mut self, wanted: usize) {
        while self.ready.len() < wanted {
            let next = (self.pieces.front()).and_then(|piece| self.resampler_for(piece.rate));
            if let Some(ended) = self.active.filter(|&active| Some(active) != next) {
                self.resamplers[ended].finish(&mut self.ready);
            }
            self.active = next;
            let (Some(active), Some(piece)) = (next, self.pieces.front()) else {
                return;
            };
            let end = piece.samples.len().min(self.offset + BITE);
            self.resamplers[active].push(&piece.samples[self.offset..end], &mut self.ready);
            self.offset = end;
            if end == piece.samples.len() {
                self.pieces.pop_front();
                self.offset = 0;
            }
        }
    }
}
