//! Notices sound that is too loud to be echo.
//!
//! AEC3 assumes a loud echo until it has heard several seconds of playback, and where there is
//! little or none (headphones, a quiet loudspeaker) it mutes a caller who talks over the first
//! replies. Levels alone settle that case within half a second.

use std::collections::VecDeque;

use crate::loudness;

/// The longest echo delay, in 10 ms frames as are all lengths here.
const DELAY: usize = 40;
/// How much playback the estimate looks back over, so that it follows a change of volume.
const MEMORY: usize = 300;
/// Playback quieter than this says too little about its echo.
const PLAYING: f32 = 0.03;
/// Playback quieter than this leaves the canceller nothing to mute.
const SILENT: f32 = 1e-4;
/// The caller must be 12 dB louder than the loudest possible echo, and audible.
const MARGIN: f32 = 4.0;
const AUDIBLE: f32 = 0.005;
/// Keeps the quiet parts of words.
const HOLD: usize = 20;

#[derive(Default)]
pub(super) struct TalkOver {
    /// The level played since the last captured frame.
    playing: f32,
    /// Recent levels, newest first.
    played: VecDeque<f32>,
    heard: VecDeque<f32>,
    /// Upper bounds on the echo's level as a share of the playback's.
    bounds: VecDeque<f32>,
    hold: usize,
}

impl TalkOver {
    pub(super) fn played(&mut self, frame: &[f32]) {
        self.playing = self.playing.max(loudness(frame));
    }

    /// Whether this captured frame is surely the caller, speaking during playback.
    pub(super) fn heard(&mut self, frame: &[f32]) -> bool {
        let heard = loudness(frame);
        remember(&mut self.played, std::mem::take(&mut self.playing), 2 * DELAY);
        remember(&mut self.heard, heard, 2 * DELAY);

        // All echo of the older half of what was played lies within what was heard.
        let echoed = peak(self.played.iter().skip(DELAY));
        if echoed > PLAYING {
            remember(&mut self.bounds, peak(self.heard.iter()) / echoed, MEMORY);
        }
        let played = peak(self.played.iter());
        let bound = self.bounds.iter().copied().reduce(f32::min);
        let is_caller = played > SILENT
            && bound.is_some_and(|bound| heard > AUDIBLE.max(MARGIN * bound * played));
        self.hold = if is_caller { HOLD } else { self.hold.saturating_sub(1) };
        self.hold > 0
    }
}

fn remember(history: &mut VecDeque<f32>, value: f32, length: usize) {
    history.truncate(length - 1);
    history.push_front(value);
}

fn peak<'a>(levels: impl Iterator<Item = &'a f32>) -> f32 {
    levels.copied().fold(0.0, f32::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays syllables with an echo of `gain`, `delay` frames late; the caller joins in at frame 70.
    fn first_detection(gain: f32, delay: usize, caller: f32) -> Option<usize> {
        let played = |i: usize| [0.2, 0.05, 0.0, 0.1, 0.01][i / 13 % 5];
        let mut detector = TalkOver::default();
        (0..1000_usize).find(|&i| {
            let echo = i.checked_sub(delay).map_or(0.0, played) * gain;
            detector.played(&[played(i)]);
            detector.heard(&[echo + if i >= 70 { caller } else { 0.0 }])
        })
    }

    #[test]
    fn echo_alone_is_never_the_caller() {
        for gain in [0.01, 0.1, 1.0, 4.0] {
            for delay in [0, 7, 25, 39] {
                assert_eq!(first_detection(gain, delay, 0.0), None, "{gain} {delay}");
            }
        }
    }

    #[test]
    fn a_caller_over_a_weak_echo_is_noticed_at_once() {
        assert_eq!(first_detection(0.0, 0, 0.05), Some(70));
        assert_eq!(first_detection(0.03, 10, 0.05), Some(70));
    }
}
