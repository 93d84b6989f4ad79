use std::{collections::VecDeque, time::Duration};

use papercup_audio::loudness;
use tokio::time::Instant;

use crate::{RATE, client::pcm::FRAME};

/// Frames kept from before a sound, for its soft start and the server's own padding: 500 ms.
const PRE_ROLL: usize = 25;
/// Frames sent after a sound, in which the server can report speech and so hold the gate open: 2 s.
const HANGOVER: usize = 100;
/// Frames in which the quietest is taken for the room's noise: 5 s.
const NOISE_WINDOW: usize = 250;
/// A sound is this many times louder than the noise (6 dB), and above -60 dBFS. That is generous
/// on purpose: the server decides what is speech.
const ABOVE_NOISE: f32 = 2.0;
const FAINTEST: f32 = 0.001;
/// Frames kept for a connection that is not there yet, or turns out to be dead: 30 s.
const KEPT: usize = 1500;

struct Frame {
    samples: Vec<f32>,
    began: Instant,
    is_sound: bool,
}

/// Cuts the microphone's sound into frames, and leaves out long silences.
#[derive(Default)]
pub(super) struct Uplink {
    partial: Vec<f32>,
    levels: VecDeque<f32>,
    pre_roll: VecDeque<Frame>,
    hangover: usize,
    /// Frames that passed the gate and are not yet part of a finished utterance.
    kept: VecDeque<Frame>,
    /// How many of `kept` this session has had.
    sent: usize,
    /// How many frames this session had before those.
    before: usize,
}

impl Uplink {
    /// While `in_speech`, silence goes up too, however long the server takes to end the turn.
    pub(super) fn push(&mut self, samples: &[f32], in_speech: bool, now: Instant) {
        self.partial.extend(samples);
        let length = RATE.samples_in(FRAME);
        while self.partial.len() >= length {
            let began = now - RATE.duration_of(self.partial.len());
            let samples: Vec<f32> = self.partial.drain(..length).collect();
            let is_sound = self.is_sound(loudness(&samples));
            self.hangover = if is_sound { HANGOVER } else { self.hangover.saturating_sub(1) };
            self.pre_roll.push_back(Frame { samples, began, is_sound });
            if self.hangover > 0 || in_speech {
                self.kept.append(&mut self.pre_roll);
            } else if self.pre_roll.len() > PRE_ROLL {
                self.pre_roll.pop_front();
            }
        }
        self.forget(self.kept.len().saturating_sub(KEPT));
    }

    pub(super) fn next_frame(&mut self) -> Option<Vec<f32>> {
        let frame = self.kept.get(self.sent)?;
        self.sent += 1;
        Some(frame.samples.clone())
    }

    pub(super) fn is_quiet(&self) -> bool {
        self.hangover == 0 && self.sent == self.kept.len()
    }

    /// When the sound at `offset` into this session's upload was made. A dead reckoning would be
    /// wrong by every silence left out.
    pub(super) fn time_of(&self, offset: Duration) -> Option<Instant> {
        self.kept.get(self.index_of(offset)).or(self.kept.back()).map(|frame| frame.began)
    }

    /// The server has taken all up to `offset` as an utterance. Gives the time of its last sound.
    pub(super) fn commit(&mut self, offset: Duration) -> Option<Instant> {
        let count = self.index_of(offset).min(self.sent);
        let last = self.kept.range(..count).rfind(|frame| frame.is_sound);
        let ended = last.map(|frame| frame.began + FRAME);
        self.forget(count);
        ended
    }

    /// Begins a session, which gets again any recent sound that the last one made nothing of.
    pub(super) fn restart(&mut self, now: Instant) {
        self.kept.retain(|frame| now - frame.began < FRAME * KEPT as u32);
        (self.sent, self.before) = (0, 0);
    }

    fn index_of(&self, offset: Duration) -> usize {
        (offset.div_duration_f64(FRAME).round() as usize).saturating_sub(self.before)
    }

    fn forget(&mut self, count: usize) {
        self.kept.drain(..count);
        let sent = count.min(self.sent);
        self.sent -= sent;
        self.before += sent;
    }

    fn is_sound(&mut self, level: f32) -> bool {
        // Until the window is full, what looks like noise may be the user's first sentence.
        let is_known = self.levels.len() == NOISE_WINDOW;
        if is_known {
            self.levels.pop_front();
        }
        self.levels.push_back(level);
        let noise = self.levels.iter().copied().fold(if is_known { level } else { 0.0 }, f32::min);
        level > FAINTEST.max(noise * ABOVE_NOISE)
    }
}
