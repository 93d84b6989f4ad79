//! A word with which the caller ends their turn, as "over" does on a radio.

use std::ops::Range;

use papercup_speech::is_dense;

use super::{
    floor::{Words, ms},
    unfinished::Ending,
};

/// What sets a closing word off from the words before it, and from those after it.
const MARKS_BEFORE: [char; 8] = [',', '.', '!', '?', '、', '，', '。', '？'];
const MARKS_AFTER: [char; 3] = ['.', '!', '。'];
/// This much more sound would have brought the next word of a sentence.
const NEXT_WORD: u64 = ms(500);

pub(crate) struct ClosingWord {
    words: Vec<String>,
    /// If the last try ended with it: the words before it, and where the first such try ended.
    last_before: Option<(Vec<String>, u64)>,
}

impl ClosingWord {
    /// `None` if `phrase` has no letters.
    pub(crate) fn new(phrase: &str) -> Option<Self> {
        let words = lower_case_words(phrase);
        (!words.is_empty()).then_some(Self { words, last_before: None })
    }

    /// Takes the closing word, and whatever followed it, out of what was `heard` up to the position
    /// `end`. True if it surely ends the turn, and is no part of a sentence such as "go over the tests".
    pub(super) fn apply(&mut self, heard: &mut Words, end: u64, is_draft: bool) -> bool {
        let (text, last_before) = (&heard.text, self.last_before.take());
        let is_set_off = |place: &Range<usize>| {
            let before = text[..place.start].trim_end();
            before.is_empty() || before.ends_with(MARKS_BEFORE)
        };
        let is_last = |place: &Range<usize>| word_places(&text[place.end..]).is_empty();
        let closes = |place: &Range<usize>| {
            is_last(place) || is_set_off(place) && text[place.end..].starts_with(MARKS_AFTER)
        };
        let Some(place) = self.places_in(text).into_iter().find(closes) else {
            heard.ending = if text.is_empty() { Ending::Finished } else { Ending::Unclosed };
            return false;
        };
        let before = lower_case_words(&text[..place.start]);
        // A draft can break off at any word, but more sound that adds no word shows an end.
        let since = last_before.filter(|(words, _)| *words == before).map_or(end, |(_, end)| end);
        let is_sure =
            !is_last(&place) || is_set_off(&place) && !is_draft || end >= since + NEXT_WORD;
        self.last_before = Some((before, since));
        heard.text = text[..place.start].trim_end().trim_end_matches([',', '、', '，']).into();
        heard.ending = Ending::Finished;
        is_sure
    }

    fn places_in(&self, text: &str) -> Vec<Range<usize>> {
        let matches = |run: &&[Range<usize>]| {
            run.iter().zip(&self.words).all(|(it, word)| text[it.clone()].to_lowercase() == *word)
        };
        let places = word_places(text);
        let runs = places.windows(self.words.len()).filter(matches);
        runs.map(|run| run[0].start..run[run.len() - 1].end).collect()
    }
}

fn lower_case_words(text: &str) -> Vec<String> {
    word_places(text).into_iter().map(|place| text[place].to_lowercase()).collect()
}

/// In dense writing no space need part the words, so each character counts as one.
fn word_places(text: &str) -> Vec<Range<usize>> {
    let mut places: Vec<Range<usize>> = Vec::new();
    for (at, letter) in text.char_indices().filter(|(_, symbol)| symbol.is_alphanumeric()) {
        let end = at + letter.len_utf8();
        match places.last_mut() {
            Some(word) if word.end == at && !is_dense(letter) => word.end = end,
            _ => places.push(at..end),
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use super::{Ending::*, *};

    fn hear(
        closing: &mut ClosingWord,
        text: &str,
        end: u64,
        is_draft: bool,
    ) -> (String, Ending, bool) {
        let mut words = Words { text: text.into(), ..Words::default() };
        let is_sure = closing.apply(&mut words, ms(end), is_draft);
        (words.text, words.ending, is_sure)
    }

    #[test]
    fn only_a_word_that_closes_is_taken_out() {
        for (phrase, text, kept, ending, is_sure) in [
            ("over", "Run the tests, over.", "Run the tests", Finished, true),
            ("over", "Is it done? Over. Ten of clubs", "Is it done?", Finished, true),
            ("over", "Start over, over.", "Start over", Finished, true),
            ("over", "Run the tests over.", "Run the tests", Finished, false),
            ("over", "Go over the tests.", "Go over the tests.", Unclosed, false),
            ("over", "It is over. Close it.", "It is over. Close it.", Unclosed, false),
            ("over", "Check the failover.", "Check the failover.", Unclosed, false),
            ("over", "", "", Finished, false),
            ("Over and out!", "Merge it. Over, and out.", "Merge it.", Finished, true),
            ("どうぞ", "テストして、どうぞ。", "テストして", Finished, true),
        ] {
            let heard = hear(&mut ClosingWord::new(phrase).expect("a word"), text, 0, false);
            assert_eq!(heard, (kept.into(), ending, is_sure), "{text}");
        }
    }

    #[test]
    fn a_draft_that_ends_with_it_counts_once_more_sound_has_added_nothing() {
        let mut closing = ClosingWord::new("over").expect("a word");
        let drafts = [
            ("First, over", 1000),
            ("First, over there, start over", 2000),
            ("First, over there, start over", 2100),
            ("First, over there start over.", 2600),
        ];
        let verdicts = drafts.map(|(text, end)| hear(&mut closing, text, end, true).2);
        assert_eq!(verdicts, [false, false, false, true]);
    }
}
