//! Finds the parts of a text that its language's voice cannot read.

use std::borrow::Cow;

use unicode_script::{Script, UnicodeScript};

use crate::language::{Language, script_at};

/// Splits `text`, which is mostly in `main`, where it enters or leaves another script.
pub(super) fn runs<'a>(
    text: &'a str,
    main: &'static Language,
) -> Vec<(&'a str, &'static Language)> {
    let mut runs = Vec::new();
    let (mut start, mut current) = (0, None);
    for (at, letter) in text.char_indices() {
        let language = match script_at(text, at, letter) {
            None => continue,
            // Every voice reads Latin letters, as English if need be.
            Some(script) if script == Script::Latin || main.is_written_in(script) => main,
            Some(script) => Language::usual_for(script).unwrap_or(main),
        };
        if let Some(previous) = current.replace(language).filter(|&previous| previous != language) {
            runs.push((&text[start..at], previous));
            start = at;
        }
    }
    runs.push((&text[start..], current.unwrap_or(main)));
    runs
}

/// `text` with Latin letters for those that espeak-ng has no rules for.
pub(super) fn legible(text: &str) -> Cow<'_, str> {
    let is_illegible = |letter: char| match letter.script() {
        Script::Khmer | Script::Lao | Script::Tibetan => true,
        Script::Common | Script::Inherited | Script::Katakana | Script::Unknown => false,
        script => Language::usual_for(script).is_none(),
    };
    if !text.contains(is_illegible) {
        return text.into();
    }
    let mut legible = String::new();
    for letter in text.chars() {
        match is_illegible(letter) {
            true => legible.push_str(any_ascii::any_ascii_char(letter)),
            false => legible.push(letter),
        }
    }
    legible.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split<'a>(text: &'a str, code: &str) -> Vec<(&'a str, &'static str)> {
        let runs = runs(text, Language::named(code).expect("a language"));
        runs.into_iter().map(|(text, language)| (text, language.code)).collect()
    }

    #[test]
    fn only_scripts_that_the_voice_lacks_are_foreign() {
        assert_eq!(
            split("Say 안녕 3번, café π", "en"),
            [("Say ", "en"), ("안녕 3번, ", "ko"), ("café π", "en")]
        );
        assert_eq!(split("привіт git", "uk"), [("привіт git", "uk")]);
        assert_eq!(split("今日のテスト", "ja"), [("今日のテスト", "ja")]);
    }
}
