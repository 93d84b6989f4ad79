//! Redacting a reply as it arrives.

use std::mem;

use super::{Redactor, api_keys::is_key_char, private_keys};

/// Longer than any key, so that a huge word or an unclosed block is not held back for ever.
const MOST_HELD: usize = 16 << 10;
/// Of those that are one word.
const LONGEST_KEY: usize = 1 << 10;

/// Redacts text in pieces, with the same result wherever it was split. It holds back the last word.
#[derive(Debug)]
pub struct StreamRedactor {
    redactor: Redactor,
    held: String,
    /// A look reads all that is held, so the next waits until that has grown by a part of itself.
    next_look: usize,
}

impl StreamRedactor {
    pub(super) fn new(redactor: Redactor) -> Self {
        Self { redactor, held: String::new(), next_look: 0 }
    }

    /// Takes the next piece, and returns the text that is now known to be safe.
    pub fn push(&mut self, piece: &str) -> String {
        self.held += piece;
        let end = self.held.len();
        if end < self.next_look {
            return String::new();
        }
        let mut safe = end;
        while let Some(earlier) = self.unsafe_cut(safe) {
            safe = earlier;
            if end - safe > MOST_HELD {
                safe = self.cut_in_huge_word().unwrap_or(end);
                break;
            }
        }
        let rest = self.held.split_off(safe);
        self.next_look = rest.len() + rest.len() / 16;
        self.redactor.redact(&mem::replace(&mut self.held, rest))
    }

    /// Returns all that is held back.
    pub fn flush(&mut self) -> String {
        self.next_look = 0;
        self.redactor.redact(&mem::take(&mut self.held))
    }

    /// Keeps back what may be the start of a key. One that is complete can span only one of two cuts.
    fn cut_in_huge_word(&self) -> Option<usize> {
        let Self { redactor, held, .. } = self;
        let back = |keys: usize| held.floor_char_boundary(held.len() - keys * LONGEST_KEY);
        [1, 2].into_iter().find_map(|keys| {
            let (start, cut, end) = (back(keys + 1), back(keys), back(keys - 1));
            let apart = redactor.redact(&held[start..cut]) + &redactor.redact(&held[cut..end]);
            (apart == redactor.redact(&held[start..end])).then_some(cut)
        })
    }

    /// If a cut at `at` might split something to redact, where that begins.
    fn unsafe_cut(&self, at: usize) -> Option<usize> {
        let (before, after) = self.held.split_at(at);
        let word = after
            .chars()
            .next()
            .is_none_or(is_key_char)
            .then(|| before.trim_end_matches(is_key_char).len());
        let straddling = |needle: &str| {
            (at.saturating_sub(needle.len() - 1)..at).find(|&start| {
                let text = &self.held.as_bytes()[start..];
                text.iter().zip(needle.as_bytes()).all(|(a, b)| a == b)
            })
        };
        let known = self.redactor.secrets().chain([private_keys::BEGIN]).filter_map(straddling);
        [word, private_keys::unfinished(before)]
            .into_iter()
            .flatten()
            .chain(known)
            .filter(|&start| start < at)
            .min()
    }
}
