//! The recent frames of a stream, and what their levels say.

use std::{collections::VecDeque, ops::Range};

const SAMPLES_PER_MS: usize = 16;

/// Lengths are in milliseconds.
const KEPT: usize = 40_000;
/// Sound this near the caller's may be their own soft start or end, so it is no background.
const GUARD: usize = 300;
/// There is a background if the latest sound apart from the caller's has this much voice in it, or
/// a longer stretch has more. So it outlasts a kitchen's lulls, and one stray word soon passes.
const RECENT: usize = 3_000;
const LEAST_RECENT_VOICE: usize = 400;
const REMEMBERED: usize = 30_000;
const LEAST_REMEMBERED_VOICE: usize = 800;

#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) level: f32,
    pub(super) is_voice: bool,
    pub(super) is_callers: bool,
}

/// The levels of the voices that are not the caller's.
#[derive(Clone, Copy)]
pub(super) struct Background {
    /// They are mostly below this.
    pub(super) usual: f32,
    pub(super) peak: f32,
}

/// Ranges are of positions in the history, and hold until the next frame comes.
pub(super) struct History {
    frame_len: usize,
    frames: VecDeque<Frame>,
    /// How many frames there have ever been.
    pub(super) count: usize,
}

impl History {
    pub(super) fn new(frame_len: usize) -> Self {
        Self { frame_len, frames: VecDeque::new(), count: 0 }
    }

    pub(super) fn push(&mut self, frame: Frame) {
        if self.frames.len() == self.frames_in(KEPT) {
            self.frames.pop_front();
        }
        self.frames.push_back(frame);
        self.count += 1;
    }

    pub(super) fn clear(&mut self) {
        self.frames.clear();
    }

    pub(super) fn frames_in(&self, milliseconds: usize) -> usize {
        (milliseconds * SAMPLES_PER_MS).div_ceil(self.frame_len)
    }

    /// The frames with these samples of the stream, as far as they are kept.
    pub(super) fn of_samples(&self, samples: &Range<u64>) -> Range<usize> {
        let forgotten = self.count - self.frames.len();
        let index = |sample: u64| {
            ((sample / self.frame_len as u64) as usize)
                .saturating_sub(forgotten)
                .min(self.frames.len())
        };
        index(samples.start.min(samples.end))..index(samples.end)
    }

    /// The frames from so many milliseconds ago until now.
    pub(super) fn latest(&self, milliseconds: usize) -> Range<usize> {
        self.frames.len().saturating_sub(self.frames_in(milliseconds))..self.frames.len()
    }

    /// The level of the loud syllables of the caller, if they spoke for at least so many milliseconds.
    pub(super) fn speech_level(&self, frames: Range<usize>, at_least: usize) -> Option<f32> {
        let spoken = self.frames.range(frames).filter(|frame| frame.is_callers);
        let mut levels: Vec<_> = spoken.map(|frame| frame.level).collect();
        percentile(&mut levels, 90).filter(|_| levels.len() >= self.frames_in(at_least))
    }

    /// The level of the deepest dips.
    pub(super) fn floor(&self, frames: Range<usize>) -> Option<f32> {
        percentile(&mut self.frames.range(frames).map(|frame| frame.level).collect::<Vec<_>>(), 2)
    }

    pub(super) fn has_voice(&self, frames: Range<usize>) -> bool {
        self.frames.range(frames).any(|frame| frame.is_voice)
    }

    pub(super) fn set_aside(&mut self, frames: Range<usize>) {
        self.frames.range_mut(frames).for_each(|frame| frame.is_callers = false);
    }

    pub(super) fn background(&mut self) -> Option<Background> {
        let [guard, recent, remembered] = [GUARD, RECENT, REMEMBERED].map(|it| self.frames_in(it));
        let least = [LEAST_RECENT_VOICE, LEAST_REMEMBERED_VOICE].map(|it| self.frames_in(it));
        let gaps = self.frames.make_contiguous().rsplit(|frame| frame.is_callers).enumerate();
        let newest_first = gaps.flat_map(|(age, gap)| {
            let end = if age == 0 { gap.len() } else { gap.len().saturating_sub(guard) };
            gap[guard.min(end)..end].iter().rev()
        });
        let voices = |within| newest_first.clone().take(within).filter(|frame| frame.is_voice);
        let mut levels: Vec<_> = voices(remembered).map(|frame| frame.level).collect();
        if voices(recent).count() < least[0] && levels.len() < least[1] {
            return None;
        }
        Some(Background { usual: percentile(&mut levels, 85)?, peak: percentile(&mut levels, 99)? })
    }
}

fn percentile(levels: &mut [f32], percent: usize) -> Option<f32> {
    let rank = levels.len().checked_sub(1)? * percent / 100;
    Some(*levels.select_nth_unstable_by(rank, f32::total_cmp).1)
}
