//! The caller's recent audio, by position.

use std::{collections::VecDeque, ops::Range};

use papercup_audio::{Audio, SampleRate};
use tokio::time::Instant;

pub(super) struct Tape {
    start: u64,
    samples: VecDeque<f32>,
    /// When the last of them came.
    written: Instant,
}

impl Tape {
    pub(super) fn new() -> Self {
        Self { start: 0, samples: VecDeque::new(), written: Instant::now() }
    }

    pub(super) fn write(&mut self, samples: &[f32]) {
        self.samples.extend(samples);
        self.written = Instant::now();
    }

    pub(super) fn end(&self) -> u64 {
        self.start + self.samples.len() as u64
    }

    pub(super) fn time_of(&self, position: u64) -> Instant {
        self.written - SampleRate::SPEECH.duration_of(self.end().saturating_sub(position) as usize)
    }

    pub(super) fn cut(&self, range: &Range<u64>) -> Audio {
        let samples = self.samples.range(self.index(range.start)..self.index(range.end));
        Audio { samples: samples.copied().collect(), rate: SampleRate::SPEECH }
    }

    pub(super) fn forget_before(&mut self, position: u64) {
        let count = self.index(position);
        self.samples.drain(..count);
        self.start += count as u64;
    }

    fn index(&self, position: u64) -> usize {
        (position.clamp(self.start, self.end()) - self.start) as usize
    }
}
