//! Which of the encoder's positions are computed.
//!
//! Whisper was trained on 30 s windows filled up with silence, and computing all that silence is
//! most of its cost. Cutting it off makes the decoder repeat itself. Here a few positions spread
//! over the silence stand for all of it, each with the attention of those that it replaces.
//!
//! When the sound has grown since an earlier pass, only its new end need be computed. But what was
//! computed from the first second or two alone is a poor guess, in noise above all, so the whole
//! is computed again each time it has grown by a good share.

use std::ops::Range;

use crate::mel::HOP;

/// Positions in 30 s.
pub(super) const POSITIONS: usize = 1500;
pub(super) const MAX_SAMPLES: usize = POSITIONS * 2 * HOP;

/// Positions of silence that are computed in full after the sound: in a whole pass, and with a
/// new end alone.
const TAIL: usize = 48;
const SHORT_TAIL: usize = 10;
/// Positions that stand for the rest of the silence.
const STAND_INS: usize = 80;
/// With fewer positions before the stand-ins, the smallest model hears a lone word twice.
const MIN_DENSE: usize = 208;
/// A position is kept only if it was computed with this many of sound after it.
const LOOK_AHEAD: usize = 20;
/// The growth, in percent, at which a draft computes the whole again, and at which a try that
/// somebody is waiting for does.
const REDO_DRAFT: usize = 140;
const REDO_AWAITED: usize = 250;
/// A whole pass over this much sound is never done again.
const WELL_HEARD: usize = 250;
/// The bias of a stand-in whose place the sound has taken.
const UNSEEN: f32 = -1e4;

/// Each computed position has a slot: first the stand-ins, then the sound and its tail.
#[derive(Default)]
pub(super) struct Window {
    stand_ins: Vec<Range<usize>>,
    /// How many positions hold sound, and how many did in the last whole pass.
    sound: usize,
    heard_whole: usize,
    /// How many positions from the start have slots of their own.
    dense: usize,
    /// Those of them to compute. Unless they end the window, the last are silent.
    pub(super) span: Range<usize>,
    /// The slots to compute, in order.
    pub(super) fresh: Vec<usize>,
    /// Per slot, what is added to its attention scores: the log of how many it stands for.
    pub(super) bias: Vec<f32>,
}

impl Window {
    /// The window for the same sound, now `samples` long. A default window has had no pass.
    pub(super) fn grown_to(&self, samples: usize, is_draft: bool) -> Self {
        let sound = samples.div_ceil(2 * HOP);
        let is_first = self.sound == 0 || sound < self.sound;
        let growth = if is_draft { REDO_DRAFT } else { REDO_AWAITED };
        let is_whole =
            is_first || self.heard_whole < WELL_HEARD && sound * 100 >= self.heard_whole * growth;
        let (start, end, heard_whole) = if is_first {
            (0, MIN_DENSE.max(sound + TAIL), sound)
        } else if is_whole {
            (0, sound + TAIL, sound)
        } else {
            (self.sound.saturating_sub(LOOK_AHEAD), sound + SHORT_TAIL, self.heard_whole)
        };
        let span = start..end.min(POSITIONS);
        let dense = if is_first { span.end } else { span.end.max(self.dense) };

        let stand_ins = if is_first { spread(dense) } else { self.stand_ins.clone() };
        let stood_for = |silence: &Range<usize>| (silence.start.max(dense)..silence.end).len();
        let share = |silence| (stood_for(silence) as f32).ln().max(UNSEEN);
        let bias = stand_ins.iter().map(share).chain(std::iter::repeat_n(0.0, dense)).collect();
        let fresh =
            (0..stand_ins.len()).filter(|&slot| is_whole && stood_for(&stand_ins[slot]) > 0);
        let fresh = fresh.chain(span.clone().map(|position| stand_ins.len() + position)).collect();
        Self { stand_ins, sound, heard_whole, dense, span, fresh, bias }
    }

    /// The bias that hides all sound but that of `samples`.
    pub(super) fn bias_within(&self, samples: Range<usize>) -> Vec<f32> {
        let mut bias = self.bias.clone();
        let sound = &mut bias[self.stand_ins.len()..][..self.sound];
        sound[..samples.start / (2 * HOP)].fill(UNSEEN);
        sound[samples.end.div_ceil(2 * HOP)..].fill(UNSEEN);
        bias
    }

    pub(super) fn position(&self, slot: usize) -> usize {
        match self.stand_ins.get(slot) {
            Some(silence) => silence.start.max(self.dense).midpoint(silence.end),
            None => slot - self.stand_ins.len(),
        }
    }
}

/// Divides the silence after `dense` positions among stand-ins.
fn spread(dense: usize) -> Vec<Range<usize>> {
    let rest = POSITIONS - dense;
    let count = STAND_INS.min(rest);
    let edge = |index: usize| dense + index * rest / count;
    (0..count).map(|index| edge(index)..edge(index + 1)).collect()
}
