//! Splits plain text at punctuation, which espeak-ng drops but the voice needs.

use crate::text::{ends_sentence, final_mark, is_unspaced};

/// Bytes of text for one run of the voice, which bounds its memory and its time.
const MAX_UTTERANCE: usize = 260;
/// espeak-ng drops what follows about 1,000 phonemes of a phrase, and a digit can take ten.
const MAX_DIGITS: usize = 48;

/// Words up to a pause.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Phrase<'a> {
    pub(super) text: &'a str,
    pub(super) mark: Option<char>,
}

/// The sentences of `text`, with overlong ones in parts.
pub(super) fn utterances(text: &str) -> Vec<Vec<Phrase<'_>>> {
    let mut utterances: Vec<Vec<Phrase<'_>>> = Vec::new();
    let mut room = 0;
    let mut rest = text.trim();
    while !rest.is_empty() {
        let phrase = first_phrase(rest);
        rest = rest[phrase.text.len()..].trim_start();
        if phrase.text.len() > room {
            utterances.push(Vec::new());
            room = MAX_UTTERANCE;
        }
        let is_last = phrase.mark.is_none_or(ends_sentence);
        room = if is_last { 0 } else { room - phrase.text.len() };
        if let Some(utterance) = utterances.last_mut() {
            utterance.push(phrase);
        }
    }
    utterances
}

fn first_phrase(text: &str) -> Phrase<'_> {
    let limit = text.floor_char_boundary(MAX_UTTERANCE);
    let surplus_digit = text[..limit].match_indices(char::is_numeric).nth(MAX_DIGITS);
    let limit = surplus_digit.map_or(limit, |(at, _)| at);
    let mut end = 0;
    for word in text[..limit].split_inclusive(|c: char| c.is_whitespace() || is_unspaced(c)) {
        let is_cut_short = limit < text.len() && end + word.len() == limit;
        if is_cut_short && end > 0 {
            break;
        }
        end += word.len();
        if let mark @ Some(_) = final_mark(word.trim_end()) {
            let text = &text[..end];
            return Phrase { text, mark };
        }
    }
    Phrase { text: &text[..end], mark: None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_keep_their_punctuation() {
        let marks: Vec<Vec<_>> = utterances("Well, Dr. Smith: is it 3.14? Yes. And")
            .iter()
            .map(|phrases| phrases.iter().map(|phrase| phrase.mark).collect())
            .collect();
        let expected = [vec![Some(','), Some(':'), Some('?')], vec![Some('.')], vec![None]];
        assert_eq!(marks, expected);
    }

    #[test]
    fn long_text_is_spoken_in_bounded_parts_and_whole() {
        for text in ["word ".repeat(500), "a, b ".repeat(500), "é".repeat(999), "字".repeat(999)]
        {
            let mut joined = String::new();
            for phrases in utterances(&text) {
                let part: String = phrases.iter().map(|phrase| phrase.text).collect();
                assert!(part.len() <= MAX_UTTERANCE);
                joined += &part;
            }
            assert_eq!(joined.replace(' ', ""), text.replace(' ', ""));
        }
    }
}
