//! Finds the parts of a text that a voice cannot read.

use unicode_script::{Script, UnicodeScript};

use crate::{Result, SpeechError};

/// The espeak-ng languages that are written in each script. The first is the fallback.
const LANGUAGES: [(Script, &[&str]); 21] = [
    (Script::Arabic, &["ar", "fa", "ur", "sd", "ug"]),
    (Script::Armenian, &["hy"]),
    (Script::Bengali, &["bn", "as"]),
    (Script::Cyrillic, &["ru", "uk", "be", "bg", "kk", "ky", "mk", "sr", "tt"]),
    (Script::Devanagari, &["hi", "mr", "ne"]),
    (Script::Ethiopic, &["am"]),
    (Script::Georgian, &["ka"]),
    (Script::Greek, &["el"]),
    (Script::Gujarati, &["gu"]),
    (Script::Gurmukhi, &["pa"]),
    (Script::Han, &["cmn", "yue", "zh"]),
    (Script::Hangul, &["ko"]),
    (Script::Hebrew, &["he"]),
    (Script::Hiragana, &["ja"]),
    (Script::Kannada, &["kn"]),
    (Script::Malayalam, &["ml"]),
    (Script::Myanmar, &["my"]),
    (Script::Sinhala, &["si"]),
    (Script::Tamil, &["ta"]),
    (Script::Telugu, &["te"]),
    (Script::Thai, &["th"]),
];

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Run<'a> {
    pub(super) text: &'a str,
    /// The espeak-ng language to speak it in, if the voice cannot.
    pub(super) foreign: Option<&'static str>,
}

/// Splits `text` where it enters or leaves the scripts that the espeak-ng voice `voice` reads.
pub(super) fn runs<'a>(text: &'a str, voice: &str) -> Result<Vec<Run<'a>>> {
    let language = voice.split('-').next().unwrap_or(voice);
    let mut runs = Vec::new();
    let (mut start, mut current) = (0, None);
    for (at, symbol) in text.char_indices().filter(|(_, c)| c.is_alphabetic()) {
        let script = match symbol.script() {
            Script::Common | Script::Inherited => continue,
            Script::Greek if is_lone_letter(text, at, symbol) => continue,
            Script::Katakana => Script::Hiragana,
            script => script,
        };
        let foreign = match LANGUAGES.iter().find(|(known, _)| *known == script) {
            Some((_, languages)) if languages.contains(&language) => None,
            Some((_, languages)) => Some(languages[0]),
            // Every voice reads Latin letters, as English if need be.
            None if script == Script::Latin => None,
            None => return Err(SpeechError::UnknownScript(script.full_name())),
        };
        if let Some(previous) = current.replace(foreign).filter(|&previous| previous != foreign) {
            runs.push(Run { text: &text[start..at], foreign: previous });
            start = at;
        }
    }
    runs.push(Run { text: &text[start..], foreign: current.flatten() });
    Ok(runs)
}

/// A lone π or λ is a symbol, which any voice can name.
fn is_lone_letter(text: &str, at: usize, letter: char) -> bool {
    let is_greek = |c: char| c.script() == Script::Greek;
    !text[..at].ends_with(is_greek) && !text[at + letter.len_utf8()..].starts_with(is_greek)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split<'a>(text: &'a str, voice: &str) -> Vec<(&'a str, Option<&'static str>)> {
        let runs = runs(text, voice).expect("known scripts");
        runs.iter().map(|run| (run.text, run.foreign)).collect()
    }

    #[test]
    fn only_scripts_that_the_voice_lacks_are_foreign() {
        assert_eq!(
            split("Say 안녕 3번, café π", "en-us"),
            [("Say ", None), ("안녕 3번, ", Some("ko")), ("café π", None)]
        );
        assert_eq!(split("1 привет", "en"), [("1 привет", Some("ru"))]);
        assert_eq!(split("привіт git", "uk"), [("привіт git", None)]);
    }
}
