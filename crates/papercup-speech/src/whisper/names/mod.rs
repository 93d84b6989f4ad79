//! Gives a project's names their own spelling in a transcript, and changes no other word.
//!
//! Most names are made of ordinary words, so sounding like one is not enough: a phrase also needs
//! a [sign](Sign) of being a name. If it is not plainly that name, the model is asked. Whisper
//! copies the spelling of words in its prompt, where they fit the sound.

mod phrases;
mod sounds;

use std::cmp::Reverse;
use std::ops::Range;

pub(super) use self::phrases::{Familiarity, is_in_word};
use self::phrases::{Phrase, Sign};
use self::sounds::Sounds;
use crate::Result;

/// A prompt costs time.
const MOST_PROMPTED: usize = 6;
/// Shorter names sound like too many words.
const SHORTEST: usize = 4;

/// A name that a phrase may be.
struct Match<'a> {
    name: &'a str,
    span: Range<usize>,
    /// It is written as code, and sounds just like the name.
    is_certain: bool,
}

impl Match<'_> {
    fn overlaps(&self, others: &[Self]) -> bool {
        others.iter().any(|it| it.span.start < self.span.end && self.span.start < it.span.end)
    }
}

/// `hear_with` transcribes the same sound again with some names as its prompt. It is called only
/// if there is doubt, and at most once.
pub(super) fn respell(
    text: &str,
    names: &[String],
    familiarity: impl Fn(&str) -> Familiarity,
    hear_with: impl FnOnce(&[&str]) -> Result<String>,
) -> Result<String> {
    if names.is_empty() {
        return Ok(text.into());
    }
    let (certain, mut doubtful): (Vec<_>, Vec<_>) =
        matches(text, names, familiarity).into_iter().partition(|found| found.is_certain);
    let mut chosen = Vec::new();
    choose(certain, &mut chosen);
    doubtful.retain(|found| !found.overlaps(&chosen));

    let mut prompt = Vec::new();
    for found in &doubtful {
        if prompt.len() < MOST_PROMPTED && !prompt.contains(&found.name) {
            prompt.push(found.name);
        }
    }
    if !prompt.is_empty() {
        let heard = hear_with(&prompt)?;
        let is_new = |name| heard.matches(name).count() > text.matches(name).count();
        doubtful.retain(|found| prompt.contains(&found.name) && is_new(found.name));
        choose(doubtful, &mut chosen);
    }

    chosen.sort_by_key(|found| Reverse(found.span.start));
    let mut text = text.to_owned();
    for Match { name, span, .. } in chosen {
        let space = if text[..span.start].ends_with(is_in_word) { " " } else { "" };
        text.replace_range(span, &format!("{space}{name}"));
    }
    Ok(text)
}

fn choose<'a>(matches: Vec<Match<'a>>, chosen: &mut Vec<Match<'a>>) {
    for found in matches {
        if !found.overlaps(chosen) {
            chosen.push(found);
        }
    }
}

/// The closest first. Of those that are as close, the longest name, in the fewest words.
fn matches<'a>(
    text: &str,
    names: &'a [String],
    familiarity: impl Fn(&str) -> Familiarity,
) -> Vec<Match<'a>> {
    let phrases = phrases::find(text, &familiarity);
    let (mut found, mut right_already) = (Vec::new(), Vec::new());
    let (with_dot, without): (Vec<_>, Vec<_>) =
        phrases.iter().partition(|phrase| phrase.symbols.contains(&'.'));
    for name in names {
        let phrases = if name.contains('.') { &with_dot } else { &without };
        if phrases.is_empty() {
            continue;
        }
        let sounds = Sounds::of(name);
        for phrase in phrases.iter().filter(|_| sounds.len() >= SHORTEST) {
            let Some(slips) = sounds.slips(&phrase.sounds) else { continue };
            let (span, is_code) = (phrase.span.clone(), phrase.sign == Sign::Code);
            let written = &text[span.clone()];
            if phrase.sign < Sign::Kind && is_form_of(written, name) {
                right_already.push(span);
            } else if may_be(phrase, name) && familiarity(name) != Familiarity::Common {
                let closeness = slips * 100 / sounds.len();
                let rank = (closeness, Reverse(sounds.len()), written != name, span.len());
                found.push((
                    rank,
                    Match { name, span, is_certain: slips == 0 && (is_code || written == name) },
                ));
            }
        }
    }
    found.retain(|(_, found)| !right_already.contains(&found.span));
    found.sort_by_key(|&(rank, _)| rank);
    found.into_iter().map(|(_, found)| found).collect()
}

/// Whether `written` is `name` or its plural, in any case.
fn is_form_of(written: &str, name: &str) -> bool {
    let singular = written.strip_suffix('s').unwrap_or(written);
    written.eq_ignore_ascii_case(name) || singular.eq_ignore_ascii_case(name)
}

fn may_be(phrase: &Phrase, name: &str) -> bool {
    let is_one_word = name.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit());
    phrase.symbols.iter().all(|&symbol| name.contains(symbol))
        // A word that the model is sure of may be spelt otherwise, as "Tokyo" for `tokio`, but is
        // not run together with its neighbours.
        && (is_one_word || phrase.sign > Sign::RareWord)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With a model that takes up every name in its prompt.
    fn respelt(text: &str) -> String {
        let names = "routes.go session_routes.go v1.go ToolCall RunGoTest hostName Logger tokio";
        let names: Vec<String> = names.split(' ').map(Into::into).collect();
        let familiarity = |word: &str| match word {
            "Tokyo" => Familiarity::Rare,
            "loggers" | "openroutes" => Familiarity::Doubted,
            _ if word.len() > 4 && names.iter().any(|name| name == word) => Familiarity::Rare,
            _ => Familiarity::Common,
        };
        respell(text, &names, familiarity, |prompt| Ok(format!("{text} {}", prompt.join(" "))))
            .expect("words")
    }

    #[test]
    fn ordinary_words_stay_whatever_the_model_would_agree_to() {
        for text in [
            "The tool call failed on that host name.",
            "Run go test dash run Test Generate.",
            "Both routes go to the loggers.",
            "Check the routes. Go on.",
        ] {
            assert_eq!(respelt(text), text);
        }
    }

    #[test]
    fn only_the_words_of_a_name_are_replaced() {
        for (heard, wanted) in [
            ("Is it in roots dot go?", "Is it in routes.go?"),
            ("See session routes.go and src/roots.go.", "See session_routes.go and src/routes.go."),
            ("openroutes.go now", "open routes.go now"),
            ("The tool call struct uses Tokyo.", "The ToolCall struct uses tokio."),
            ("먼저 roots.go를 열어", "먼저 routes.go를 열어"),
            ("Ouvre déjà routes dot go", "Ouvre déjà routes.go"),
        ] {
            assert_eq!(respelt(heard), wanted);
        }
    }
}
