//! Cuts a reply into clauses to speak while it still streams.
//!
//! Text is taken character by character, so how it is chunked cannot matter, and little is held
//! at a time, so the cost is linear.

mod fence;
mod markdown;
mod narrator;
mod phrasing;
mod token;

use std::mem;

use self::fence::Fence;
use self::narrator::Narrator;
use crate::ReplyLanguage;
use crate::text::{ends_sentence, final_mark, is_closer, is_dense, is_unspaced};

/// Until this many words are out, the listener is waiting and any natural break will do.
const OPENING_WORDS: usize = 4;
/// An opening with no natural break is cut after this many words.
const MAX_OPENING_WORDS: usize = 10;
/// Bytes after which a sentence is cut at its next natural break.
const LONG: usize = 140;
/// Bytes after which it is cut at the next word.
const TOO_LONG: usize = 240;
/// Bytes that are kept of one word, or of one line of code. Neither is spoken at this length.
const MAX_WORD: usize = 2048;

/// Turns one streamed Markdown reply into plain clauses for a [`Synthesizer`](crate::Synthesizer).
///
/// The opening is released at its first natural break, and the rest by the sentence. Ticks,
/// crosses and checkboxes become words, and other emoji are left out. For a code block, an address
/// or a long id, a few words say that it is on the screen. The clauses do not depend on how the
/// text is chunked.
#[derive(Debug, Default)]
pub struct Clauses {
    /// Markdown that is not yet released, all from the current line.
    pending: String,
    /// Where the last word of `pending` begins.
    word_start: usize,
    /// Whether some of the current line has been released.
    mid_line: bool,
    fence: Option<Fence>,
    words_released: usize,
    narrator: Narrator,
}

impl Clauses {
    /// For a reply that starts in `language`, which decides the words that are added to it.
    /// By default they are English until the reply shows another language.
    pub fn new(language: ReplyLanguage) -> Self {
        Self { narrator: Narrator::new(language), ..Self::default() }
    }

    /// The clauses of a whole text.
    pub fn split(markdown: &str) -> Vec<String> {
        let mut splitter = Self::default();
        [splitter.push(markdown), splitter.flush()].concat()
    }

    /// Takes more of the reply, and returns the clauses that it completes.
    pub fn push(&mut self, delta: &str) -> Vec<String> {
        let mut clauses = Vec::new();
        for symbol in delta.chars() {
            match symbol {
                '\n' => clauses.extend(self.end_line()),
                _ if self.fence.is_some() => self.keep(symbol),
                _ if symbol.is_whitespace() => clauses.extend(self.end_word()),
                _ => {
                    if self.breaks_before(symbol) {
                        clauses.extend(self.release(self.pending.len(), false));
                    }
                    self.keep(symbol);
                }
            }
        }
        clauses
    }

    /// Returns what is left, at the end of the reply or when it pauses for a tool.
    ///
    /// Any further text is treated as a new opening.
    pub fn flush(&mut self) -> Vec<String> {
        let rest = self.end_line();
        *self = Self { narrator: mem::take(&mut self.narrator), ..Self::default() };
        rest.into_iter().collect()
    }

    fn keep(&mut self, symbol: char) {
        if self.pending.len() - self.word_start < MAX_WORD {
            self.pending.push(symbol);
        }
    }

    fn is_opening(&self) -> bool {
        self.words_released < OPENING_WORDS
    }

    fn opens_fence(&self) -> Option<Fence> {
        Fence::opened_by(&self.pending).filter(|_| !self.mid_line)
    }

    fn end_line(&mut self) -> Option<String> {
        let mut clause = None;
        match self.fence {
            Some(fence) if fence.is_closed_by(&self.pending) => self.fence = None,
            Some(_) => {}
            None => {
                self.fence = self.opens_fence();
                clause = match self.fence {
                    Some(_) => self.narrator.code_block(),
                    None => self.release(self.pending.len(), true),
                };
            }
        }
        self.pending.clear();
        self.word_start = 0;
        self.mid_line = false;
        clause
    }

    fn end_word(&mut self) -> Option<String> {
        if self.word_start == self.pending.len() {
            return None;
        }
        let clause = self.cut_at_word().and_then(|cut| self.release(cut, false));
        if !self.pending.is_empty() {
            self.pending.push(' ');
        }
        self.word_start = self.pending.len();
        clause
    }

    /// Where to cut, if anywhere, now that the last word is whole.
    fn cut_at_word(&self) -> Option<usize> {
        let end = self.pending.len();
        let (before, word) = self.pending.split_at(self.word_start);
        if self.opens_fence().is_some() && end < MAX_WORD {
            return None;
        }
        if markdown::is_inside_span(&self.pending) {
            return (end >= 2 * TOO_LONG).then_some(end);
        }
        if !self.mid_line && markdown::is_only_markers(&self.pending) && end < TOO_LONG {
            return None;
        }
        // A cut for length alone can wait a few words.
        let slack = if phrasing::may_need_next(word) { 3 } else { 0 };
        let is_stop = self.stops_at(word) && !phrasing::is_mid_date(before, word);
        if is_stop || end >= TOO_LONG + 10 * slack {
            return Some(end);
        }
        if !self.is_opening() && end < LONG {
            return None;
        }
        let words = phrasing::count_words(before);
        let previous = before.split_whitespace().next_back()?;
        if words >= OPENING_WORDS
            && phrasing::is_break(previous, word)
            && !markdown::is_inside_span(before)
        {
            return Some(self.word_start);
        }
        let overdue = self.is_opening() && words + 1 >= MAX_OPENING_WORDS + slack;
        (overdue && phrasing::can_end_phrase(word)).then_some(end)
    }

    /// Whether the punctuation at the end of `word` is reason enough to cut.
    fn stops_at(&self, word: &str) -> bool {
        final_mark(word).is_some_and(|mark| {
            ends_sentence(mark) || self.is_opening() || self.pending.len() >= LONG
        })
    }

    /// Writing without spaces is cut between characters.
    fn breaks_before(&self, next: char) -> bool {
        let word = &self.pending[self.word_start..];
        if is_closer(next) || final_mark(next.encode_utf8(&mut [0; 4])).is_some() {
            return false;
        }
        let mut ending = word.trim_end_matches(is_closer).chars().rev();
        let Some(last) = ending.next() else { return false };
        // Not the dot of `main.rs`, or of `설정.파일`, which only a Korean sentence's ending tells.
        let is_tight_stop = is_dense(next)
            && ("!?".contains(last)
                || ".,".contains(last)
                    && ending.next().is_some_and(|c| is_unspaced(c) || "다요".contains(c)));
        let is_early = phrasing::is_unspaced_break(last, next)
            && self.is_opening()
            && phrasing::count_words(&self.pending) > OPENING_WORDS;
        (is_unspaced(last) || is_tight_stop)
            && (self.pending.len() >= TOO_LONG
                || (is_early || self.stops_at(word)) && !markdown::is_inside_span(&self.pending))
    }

    fn release(&mut self, end: usize, ends_line: bool) -> Option<String> {
        let plain = markdown::plain_text(&self.pending[..end], !self.mid_line);
        let clause = self.narrator.clause(&token::tokens(&plain), ends_line);
        self.pending.drain(..end);
        self.word_start = 0;
        self.mid_line = true;
        self.words_released += clause.as_deref().map_or(0, phrasing::count_words);
        clause
    }
}
