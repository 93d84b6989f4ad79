//! Where a speaker of English, Korean or Japanese could draw breath in a sentence without punctuation.

use crate::text::{is_dense, is_hangul, month_named};

/// Conjunctions, prepositions and auxiliaries that begin a phrase. Those that often belong to the
/// word before ("of", "up", "on") are left out.
const OPENERS: &str = "about after although and are at because before between but by can could \
    during for from had has have if in inside into is or should since so that to under unless until \
    was were when where which while who will with without would";

/// Other words that lean on the next one.
const LEANERS: &str = "a an any as be been each every he her his i i'd i'll i'm i've its just me my \
    no not of on our she some the their there these they this those very we you your";

/// Korean endings that join one clause to the next.
const CONNECTIVES: &str = "고 며 면 면서 는데 은데 인데 지만 어서 아서 해서 니까 므로 도록 거나";
/// How the Korean auxiliaries and bound nouns begin, which belong to the word before.
const AUXILIARIES: &str =
    "있 싶 계 않 안 되 돼 됩 나서 하 합 해 했 할 것 거 겁 수 때 주 줘 드 보 봅";
/// Japanese particles and endings that close a phrase.
const PARTICLES: &str = "はがをにでてとらも";

pub(super) fn is_break(before: &str, after: &str) -> bool {
    if before.ends_with(is_hangul) {
        return CONNECTIVES.split(' ').any(|ending| before.ends_with(ending))
            && !AUXILIARIES.split(' ').any(|start| after.starts_with(start));
    }
    can_end_phrase(before) && is_in(OPENERS, after)
}

/// In Japanese, a particle before anything but hiragana, in which an ending would go on.
pub(super) fn is_unspaced_break(before: char, after: char) -> bool {
    PARTICLES.contains(before) && after.is_alphabetic() && !matches!(after, 'ぁ'..='ゖ' | 'ー')
}

pub(super) fn can_end_phrase(word: &str) -> bool {
    if word.ends_with(is_hangul) {
        // A case particle. Other endings often lean on the next word.
        return word.ends_with(['은', '이', '가', '을', '를', '에', '서', '로']);
    }
    // A full stop that has not ended the sentence belongs to an abbreviation.
    !(is_in(OPENERS, word) || is_in(LEANERS, word) || word.ends_with('.'))
}

/// Whether the next word may decide how `word` is read, as in "$2.5 million" or "Phase II".
pub(super) fn may_need_next(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit()) || word.starts_with(char::is_uppercase)
}

/// Whether `word` is the "5," of "January 5, 2027".
pub(super) fn is_mid_date(before: &str, word: &str) -> bool {
    let previous = before.split_whitespace().next_back().unwrap_or_default();
    word.starts_with(|c: char| c.is_ascii_digit())
        && word.ends_with(',')
        && month_named(previous.trim_end_matches('.')).is_some()
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry.eq_ignore_ascii_case(word))
}

/// Two characters of writing without spaces count as a word, and so do two Korean syllables.
pub(super) fn count_words(text: &str) -> usize {
    let spaced = text.split_whitespace().filter(|word| !word.starts_with(is_hangul));
    let spaced = spaced.filter(|word| word.contains(char::is_alphanumeric));
    spaced.count() + text.chars().filter(|&c| is_dense(c)).count() / 2
}
