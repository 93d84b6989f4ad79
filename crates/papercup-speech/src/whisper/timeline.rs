//! Finds where a speaker changes language.
//!
//! Whisper decodes in one language, and drops or translates what was said in another. So the
//! language of each second is scored alone, which costs as much as one token.

use std::ops::Range;

use papercup_audio::loudness;

use super::Whisper;
use super::model::Heard;
use super::search::best;
use crate::Result;
use crate::job::Job;
use crate::recording::{CUT_STEP, SECOND, quietest};

/// How many seconds on each side of a change are compared.
const COMPARED: usize = 2;
/// How far, as a log, the odds between two languages must swing. An accent makes them waver less.
const SWING: f32 = 5.0;
/// A second that has less than this share of the whole's loudness is a pause.
const PAUSE_LOUDNESS: f32 = 0.4;

/// The languages of an utterance, second by second.
#[derive(Default)]
pub(super) struct Timeline {
    /// How many samples have been looked at.
    len: usize,
    seconds: Vec<Second>,
}

struct Second {
    start: usize,
    /// The log probability of each language.
    scores: Vec<f32>,
}

/// A change of language.
#[derive(Clone, Copy)]
pub(super) struct Change {
    /// In samples.
    pub(super) at: usize,
    /// The indices of the languages before and after.
    languages: [usize; 2],
}

/// Scores the language of any part of what was heard.
pub(super) struct Scorer<'a> {
    pub(super) whisper: &'a Whisper,
    pub(super) job: &'a Job,
    pub(super) heard: &'a Heard,
}

impl Scorer<'_> {
    fn scores(&self, samples: Range<usize>) -> Result<Vec<f32>> {
        let tokens = self.whisper.model.opening_scores(self.job, self.heard, samples)?;
        Ok(self.whisper.languages.scores(&tokens).collect())
    }
}

impl Timeline {
    /// Of `samples` that are complete, all of which were heard.
    pub(super) fn of(scorer: &Scorer<'_>, samples: &[f32]) -> Result<Self> {
        let mut timeline = Self::default();
        timeline.extend(scorer, samples)?;
        if timeline.len > 0 && samples.len() - timeline.len >= SECOND / 2 {
            timeline.len = samples.len() - SECOND;
            timeline.extend(scorer, samples)?;
        }
        Ok(timeline)
    }

    /// Scores the whole seconds that are new in `samples`, all of which were heard.
    pub(super) fn extend(&mut self, scorer: &Scorer<'_>, samples: &[f32]) -> Result<()> {
        if scorer.whisper.languages.is_fixed() || samples.len() < 2 * SECOND {
            return Ok(());
        }
        let pause = loudness(samples) * PAUSE_LOUDNESS;
        while let Some(second) = samples.get(self.len..self.len + SECOND) {
            if loudness(second) > pause {
                let scores = scorer.scores(self.len..self.len + SECOND)?;
                self.seconds.push(Second { start: self.len, scores });
            }
            self.len += SECOND;
        }
        Ok(())
    }

    /// Where the language changes most clearly, if it does. Otherwise nothing is computed.
    ///
    /// If `samples` were cut off at an `earlier` change, that cut may have missed by a few words,
    /// so the same change is believed more readily.
    pub(super) fn change(
        &self,
        scorer: &Scorer<'_>,
        samples: &[f32],
        earlier: Option<Change>,
    ) -> Result<Option<Change>> {
        let at_each_second = (1..self.seconds.len()).map(|index| {
            let (before, after) = self.seconds.split_at(index);
            let before = mean(&before[index.saturating_sub(COMPARED)..]);
            let after = mean(&after[..after.len().min(COMPARED)]);
            let languages = [&before, &after].map(|scores| best(scores.iter().copied()));
            (swing(languages, &before, &after), index, languages)
        });
        let changes = at_each_second.filter(|&(swing, _, languages)| {
            let is_known = earlier.is_some_and(|earlier| earlier.languages == languages);
            swing >= if is_known { SWING / 3.0 } else { SWING }
        });
        let Some((_, index, languages)) = changes.max_by(|a, b| a.0.total_cmp(&b.0)) else {
            return Ok(None);
        };

        // The longest pause nearby may lie within a sentence, so each is asked what it divides.
        let len = self.len.min(samples.len());
        let start = self.seconds[index - 1].start.max(SECOND / 2);
        let end = (self.seconds[index].start + SECOND).min(len.saturating_sub(SECOND / 2));
        let mut pauses = Vec::new();
        for from in (start..end).step_by(SECOND / 2) {
            let Some(cut) = quietest(samples, (from..end.min(from + SECOND / 2)).step_by(CUT_STEP))
            else {
                continue;
            };
            let before = scorer.scores(cut.saturating_sub(SECOND)..cut)?;
            let after = scorer.scores(cut..len.min(cut + SECOND))?;
            pauses.push((cut, swing(languages, &before, &after)));
        }
        let widest = pauses.iter().map(|&(_, swing)| swing).fold(0.0, f32::max);
        let dividing = pauses.iter().filter(|&&(_, swing)| swing >= widest / 2.0);
        Ok(quietest(samples, dividing.map(|&(cut, _)| cut)).map(|at| Change { at, languages }))
    }
}

fn mean(seconds: &[Second]) -> Vec<f32> {
    let sum = |language| seconds.iter().map(|it| -> f32 { it.scores[language] }).sum::<f32>();
    (0..seconds[0].scores.len()).map(|language| sum(language) / seconds.len() as f32).collect()
}

/// By how much each side prefers its own language to the other's, added up.
fn swing([old, new]: [usize; 2], before: &[f32], after: &[f32]) -> f32 {
    before[old] - before[new] + after[new] - after[old]
}
