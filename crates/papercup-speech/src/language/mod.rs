//! Which language a text is in.
//!
//! A clause is often too short to tell, so the language stays as it was until there is evidence.

mod phrasebook;
mod table;
mod words;

use unicode_script::{Script, UnicodeScript};
use whatlang::Detector;

pub(crate) use self::phrasebook::Term;
use self::table::LANGUAGES;
pub(crate) use self::table::{ENGLISH, Language};
use self::words::Words;
use crate::text::is_unspaced;

/// On fewer words the detector is too often wrong.
const MIN_WORDS: usize = 5;

/// Follows the language of one reply from clause to clause, so that it keeps one voice.
#[derive(Debug, Clone)]
pub struct ReplyLanguage {
    listener: Option<&'static Language>,
    present: Option<&'static Language>,
}

impl ReplyLanguage {
    /// For a reply to someone who last spoke the language with this code.
    pub fn new(listener: Option<&str>) -> Self {
        let listener = listener.and_then(Language::named);
        Self { listener, present: listener }
    }

    /// The code of the language that the next clause is in. `None` while nothing has told.
    pub fn follow(&mut self, clause: &str) -> Option<&'static str> {
        self.present = self.evident_in(clause).or(self.present);
        self.present()
    }

    pub(crate) fn present(&self) -> Option<&'static str> {
        self.present.map(|language| language.code)
    }

    fn evident_in(&self, text: &str) -> Option<&'static Language> {
        let latin = Words::of(text);
        let Some((script, words)) = other_script(text) else { return self.in_latin(&latin) };
        let known =
            self.present.into_iter().chain(self.listener).find(|it| it.is_written_in(script));
        // Other writing takes in English names freely, but not English grammar.
        if latin.speaking_for(ENGLISH) > words || known.is_none() && latin.len() > 2 * words {
            return self.in_latin(&latin);
        }
        let usual = known.or_else(|| Language::usual_for(script))?;
        let own: String = text.split(|c: char| c.is_ascii_alphabetic()).collect();
        let detected =
            detected(&own, script).filter(|it| words >= MIN_WORDS && beats(it, usual, &own));
        detected.or(Some(usual))
    }

    fn in_latin(&self, words: &Words) -> Option<&'static Language> {
        let (present, text) = (self.present.unwrap_or(ENGLISH), words.text());
        let (is_long, held) = (words.len() >= MIN_WORDS, words.speaking_for(present));
        // The detector alone takes a list of English nouns for French or Swedish, and is sure.
        let is_shown = |rival: &&Language| match present == ENGLISH
            || present.script != Script::Latin
        {
            true => words.speaking_for(rival) >= words.speaking_for(ENGLISH) + 2,
            false => {
                is_long && words.speaking_for(rival) >= held.max(2) && beats(rival, present, &text)
            }
        };
        let is_back = |listener: &&Language| {
            words.speaking_for(listener) > held
                || held == 0 && words.len() >= 2 * MIN_WORDS && beats(listener, present, &text)
        };
        if present != ENGLISH && words.english_against(present) > held {
            return Some(ENGLISH);
        }
        let listener = self.listener.filter(|&it| it != present && it.script == Script::Latin);
        let another = || {
            let detected = detected(&text, Script::Latin).filter(|_| is_long);
            let rivals = [detected.filter(|it| beats(it, ENGLISH, &text)), words.likeliest()];
            let rivals = rivals.into_iter().flatten().filter(is_shown);
            rivals.max_by_key(|rival| words.speaking_for(rival))
        };
        // Amid other writing, a few words in Latin letters are names, and many are a sentence.
        let is_sentence = is_long && present.script != Script::Latin;
        listener.filter(is_back).or_else(another).or(is_sentence.then_some(ENGLISH))
    }
}

fn detected(text: &str, script: Script) -> Option<&'static Language> {
    let candidates = || LANGUAGES.iter().filter(|language| language.script == script);
    let detector = Detector::with_allowlist(candidates().filter_map(|it| it.detected_as).collect());
    let found = detector.detect_lang(text)?;
    candidates().find(|language| language.detected_as == Some(found))
}

/// Whether the detector is sure that `text` is in `rival` and not in `other`.
fn beats(rival: &Language, other: &Language, text: &str) -> bool {
    let Some((rival, other)) = rival.detected_as.zip(other.detected_as) else { return false };
    let duel = Detector::with_allowlist(vec![rival, other]).detect(text);
    rival != other && duel.is_some_and(|duel| duel.lang() == rival && duel.confidence() >= 1.0)
}

/// The main script other than Latin, and about how many words are in it.
fn other_script(text: &str) -> Option<(Script, usize)> {
    let mut counts: Vec<(Script, usize)> = Vec::new();
    let mut previous = None;
    for (at, letter) in text.char_indices() {
        let script = script_at(text, at, letter);
        if let Some(script) = script.filter(|&script| script != Script::Latin) {
            // In halves of a word.
            let weight =
                if is_unspaced(letter) { 1 } else { 2 * usize::from(previous != Some(script)) };
            match counts.iter_mut().find(|(counted, _)| *counted == script) {
                Some((_, count)) => *count += weight,
                None => counts.push((script, weight)),
            }
        }
        previous = script.or(previous.filter(|_| !letter.is_whitespace()));
    }
    let has = |wanted| counts.iter().any(|(script, _)| *script == wanted);
    let main = match counts.iter().max_by_key(|(_, count)| *count)?.0 {
        Script::Han if has(Script::Hiragana) => Script::Hiragana,
        script => script,
    };
    Some((main, counts.iter().map(|(_, count)| count).sum::<usize>().div_ceil(2)))
}

/// The script of the `letter` at `at`, unless it is no letter or belongs to any.
pub(crate) fn script_at(text: &str, at: usize, letter: char) -> Option<Script> {
    let is_greek = |c: char| c.script() == Script::Greek;
    match letter.script() {
        _ if !letter.is_alphabetic() => None,
        Script::Common | Script::Inherited => None,
        // A lone π or λ is a symbol, which any voice can name.
        Script::Greek
            if !text[..at].ends_with(is_greek)
                && !text[at + letter.len_utf8()..].starts_with(is_greek) =>
        {
            None
        }
        Script::Katakana => Some(Script::Hiragana),
        script => Some(script),
    }
}
