//! Finds the stretches of a transcript that show a sign of being a name.

use std::ops::Range;

use super::sounds::Sounds;
use crate::text::is_dense;

/// The most words that one name is heard as, such as "speaker agent test dot R S".
const MOST_WORDS: usize = 6;
const SPOKEN_SYMBOLS: [(&str, char); 5] =
    [("dot", '.'), ("slash", '/'), ("underscore", '_'), ("dash", '-'), ("hyphen", '-')];
/// Words that mark their neighbours as a name. "File" and "type" are too often ordinary.
const KINDS: [&str; 10] = [
    "branch", "class", "crate", "enum", "function", "method", "module", "struct", "trait",
    "variable",
];
/// The shortest word that is split from a file's name, to which Whisper tends to join it.
const SHORTEST_JOINED: usize = 3;

/// How well the model knows a word.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::whisper) enum Familiarity {
    Common,
    Rare,
    /// Rare, and the model hesitated over it.
    Doubted,
}

/// Why a phrase may be a name, from the weakest reason to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sign {
    RareWord,
    DoubtedWord,
    /// It stands next to a word such as "function".
    Kind,
    /// It has a symbol, or capitals within a word.
    Code,
}

pub(super) struct Phrase {
    /// In bytes of the transcript.
    pub(super) span: Range<usize>,
    pub(super) sounds: Sounds,
    /// Those that were said or written within it.
    pub(super) symbols: Vec<char>,
    pub(super) sign: Sign,
}

/// What lies between a word and the one before.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Gap {
    Space,
    Symbol(char),
    /// Punctuation or another script, which no name runs across.
    Break,
}

struct Word<'a> {
    text: &'a str,
    start: usize,
    gap: Gap,
    familiarity: Familiarity,
}

impl Word<'_> {
    fn end(&self) -> usize {
        self.start + self.text.len()
    }

    fn continues_name(&self) -> bool {
        matches!(self.gap, Gap::Symbol('.' | '_'))
    }

    fn is_kind(&self) -> bool {
        KINDS.iter().any(|kind| kind.eq_ignore_ascii_case(self.text))
    }

    fn has_inner_capital(&self) -> bool {
        let letters = self.text.as_bytes();
        letters.array_windows().any(|[a, b]| a.is_ascii_lowercase() && b.is_ascii_uppercase())
    }
}

pub(super) fn find(text: &str, familiarity: impl Fn(&str) -> Familiarity) -> Vec<Phrase> {
    let words = words_of(text, &familiarity);
    let mut phrases = Vec::new();
    for (start, first) in words.iter().enumerate().filter(|(_, word)| !word.continues_name()) {
        let rest = words[start + 1..].iter().take_while(|word| word.gap != Gap::Break);
        for end in start + 1..=start + 1 + rest.take(MOST_WORDS - 1).count() {
            let Some(sign) = sign_of(&words, start..end) else { continue };
            let whole = phrase(&words[start..end], 0, sign);
            if whole.symbols.contains(&'.') && first.familiarity != Familiarity::Common {
                let is_word = |&len: &usize| familiarity(&first.text[..len]) == Familiarity::Common;
                let joined = (SHORTEST_JOINED..first.text.len() - 1).filter(is_word);
                phrases.extend(joined.map(|len| phrase(&words[start..end], len, sign)));
            }
            phrases.push(whole);
        }
    }
    phrases
}

fn sign_of(words: &[Word<'_>], range: Range<usize>) -> Option<Sign> {
    let (before, after) = (words[..range.start].last(), words.get(range.end));
    let words = &words[range];
    if after.is_some_and(Word::continues_name) {
        return None;
    }
    if words[1..].iter().any(|word| word.gap != Gap::Space)
        || matches!(words, [word] if word.has_inner_capital())
    {
        return Some(Sign::Code);
    }
    if before.is_some_and(|word| word.is_kind() && words[0].gap == Gap::Space)
        || after.is_some_and(|word| word.is_kind() && word.gap == Gap::Space)
    {
        return Some(Sign::Kind);
    }
    match words.iter().map(|word| word.familiarity).max()? {
        Familiarity::Common => None,
        Familiarity::Rare => Some(Sign::RareWord),
        Familiarity::Doubted => Some(Sign::DoubtedWord),
    }
}

/// All of `words` but the first `skipped` letters.
fn phrase(words: &[Word<'_>], skipped: usize, sign: Sign) -> Phrase {
    let (mut spelling, mut symbols) = (words[0].text[skipped..].to_owned(), Vec::new());
    for word in &words[1..] {
        if let Gap::Symbol(symbol) = word.gap {
            spelling.push(symbol);
            symbols.push(symbol);
        }
        spelling.push_str(word.text);
    }
    let span = words[0].start + skipped..words[words.len() - 1].end();
    Phrase { span, sounds: Sounds::of(&spelling), symbols, sign }
}

/// The words in ASCII, without those that say a symbol.
fn words_of<'a>(text: &'a str, familiarity: impl Fn(&str) -> Familiarity) -> Vec<Word<'a>> {
    let mut words: Vec<Word<'_>> = Vec::new();
    let mut next = 0;
    for piece in text.split_inclusive(|letter| !is_in_word(letter)) {
        let (word, start) = (piece.trim_end_matches(|letter| !is_in_word(letter)), next);
        next += piece.len();
        if !word.is_empty() && word.is_ascii() && spoken_symbol(word).is_none() {
            let gap = words.last().map_or(Gap::Break, |last| gap_of(&text[last.end()..start]));
            words.push(Word { text: word, start, gap, familiarity: familiarity(word) });
        }
    }
    words
}

/// Korean and Japanese put their endings right after a name.
pub(in crate::whisper) fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() && !is_dense(letter)
}

fn spoken_symbol(word: &str) -> Option<char> {
    SPOKEN_SYMBOLS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|found| found.1)
}

fn gap_of(between: &str) -> Gap {
    match between {
        // Ordinary words have hyphens too.
        " " | "-" => Gap::Space,
        "." => Gap::Symbol('.'),
        "_" => Gap::Symbol('_'),
        "/" => Gap::Symbol('/'),
        _ => spoken_symbol(between.trim_matches([' ', '-', ','])).map_or(Gap::Break, Gap::Symbol),
    }
}
