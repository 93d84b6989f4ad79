//! Sorts the plain text of a reply into words, and things that cannot be read as they are.

use crate::language::Term;
use crate::text::is_unspaced;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    /// Punctuation that has no word.
    Marks(&'a str),
    /// A tick, a cross, a checkbox or the like.
    Status(Term),
    Arrow,
    /// A [`Term::Link`] or a [`Term::Id`].
    Unspeakable(Term),
}

pub(super) const ARROW: char = '→';
/// Bytes. A longer word is not read.
const MAX_WORD: usize = 100;

/// The tokens of `plain`, in which status symbols, arrows and cell borders stand by themselves.
pub(super) fn tokens(plain: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    for word in plain.split_whitespace().map(without_emphasis) {
        if let Some(status) = word.chars().next().and_then(status_of) {
            tokens.push(Token::Status(status));
        } else if let Some(kind) = unspeakable_kind(word) {
            if word.starts_with('(') {
                tokens.push(Token::Marks(","));
            }
            tokens.push(Token::Unspeakable(kind));
            tokens.push(Token::Marks(&word[word.trim_end_matches(is_mark).len()..]));
        } else if word == "|" {
            tokens.push(Token::Marks(","));
        } else if word.starts_with(ARROW) {
            tokens.push(Token::Arrow);
        } else if word.chars().all(is_mark) {
            tokens.push(Token::Marks(word));
        } else if !is_rule(word) {
            tokens.push(Token::Word(word));
        }
    }
    tokens.retain(|token| *token != Token::Marks(""));
    tokens
}

pub(super) fn status_of(symbol: char) -> Option<Term> {
    Some(match symbol {
        '✅' | '✔' | '✓' | '🗸' | '👍' | '🆗' => Term::Ok,
        '❌' | '❎' | '✖' | '✕' | '✗' | '✘' | '☒' | '⨯' | '⛔' | '🚫' | '🛑' | '👎' => {
            Term::Failed
        }
        '⚠' | '❗' | '🚨' | '🟡' | '🟠' | '🟨' | '🟧' => Term::Warning,
        '☑' | '🗹' => Term::Done,
        '☐' | '⬜' | '🔲' | '◻' => Term::ToDo,
        '⏳' | '⌛' | '🔄' | '🚧' | '⏸' => Term::Pending,
        '⏭' | '⏩' => Term::Skipped,
        '🟢' | '🟩' => Term::Green,
        '🔴' | '🟥' => Term::Red,
        _ => return None,
    })
}

pub(super) fn is_mark(symbol: char) -> bool {
    ".,;:!?。，、；：！？".contains(symbol)
}

fn without_emphasis(word: &str) -> &str {
    if word == "*" {
        return word;
    }
    word.trim_matches(['*', '_'])
}

/// A table's rule, or a line drawn with dashes or equals signs.
fn is_rule(word: &str) -> bool {
    !word.contains(char::is_alphanumeric)
        && (word.contains("--")
            || word.contains("====")
            || word.contains(":-")
            || word.len() > MAX_WORD)
}

pub(super) fn unspeakable_kind(word: &str) -> Option<Term> {
    let bare = word.trim_matches(|c: char| !c.is_alphanumeric());
    if word.contains("://") || bare.starts_with("www.") || is_address(bare) {
        return Some(Term::Link);
    }
    let is_id = bare.len() > MAX_WORD && !bare.contains(is_unspaced)
        || bare.split(|c: char| c != '-' && !c.is_ascii_hexdigit()).any(is_uuid)
        || bare.split(|c: char| c != '.' && !c.is_ascii_alphanumeric()).any(is_random);
    is_id.then_some(Term::Id)
}

/// `github.com/owner/name`, but neither `example.com` nor `src.old/lib.rs`.
fn is_address(word: &str) -> bool {
    let ending = word.split_once('/').and_then(|(host, _)| host.rsplit_once('.'));
    ending
        .is_some_and(|(_, ending)| ["com", "org", "net", "io", "dev", "co", "ai"].contains(&ending))
}

fn is_uuid(part: &str) -> bool {
    part.trim_matches('-').split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

/// A hash, a key or a long serial number, but not the decimals of a fraction.
fn is_random(name: &str) -> bool {
    const MIN_ID: usize = 16;
    let is_fraction = name.contains('.') && name.parse::<f64>().is_ok();
    let is_random = |part: &str| {
        let pairs = part.as_bytes().windows(2);
        let switches = pairs.filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        let capitals = part.matches(char::is_uppercase).count();
        let is_hex = part.trim_start_matches("0x").chars().all(|c| c.is_ascii_hexdigit());
        is_hex && part.contains(char::is_numeric)
            || switches.count() >= if 3 * capitals >= part.len() { 3 } else { 5 }
    };
    !is_fraction && name.split('.').filter(|part| part.len() >= MIN_ID).any(is_random)
}
