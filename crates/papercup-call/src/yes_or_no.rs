//! Reads a yes or a no from the caller's words.

use papercup_backend::Decision;

const YES: &[&str] = &[
    "yes", "yeah", "yep", "sure", "allow", "allow it", "approve", "approved", "go ahead", "do it",
    "네", "예", "응", "sim", "sí", "ja", "oui",
];
const NO: &[&str] = &[
    "no",
    "nope",
    "deny",
    "deny it",
    "don t",
    "don t do it",
    "do not",
    "stop",
    "아니",
    "아니요",
    "아니오",
    "não",
    "nein",
    "non",
];
const COURTESIES: &[&str] = &["please", "thanks", "thank you", "okay", "ok", "uh", "um", "oh"];

/// A yes or a no, if the words are that and nothing else: "yes, but first…" is neither.
pub(crate) fn decision(words: &str) -> Option<Decision> {
    let words = plain(words);
    let (mut rest, mut found) = (words.as_str(), None);
    let phrases = [(YES, Some(Decision::Allow)), (NO, Some(Decision::Deny)), (COURTESIES, None)];
    while !rest.is_empty() {
        let all = phrases
            .iter()
            .flat_map(|(list, meaning)| list.iter().map(move |phrase| (*phrase, *meaning)));
        let starts = |phrase: &str| {
            rest.strip_prefix(phrase)
                .is_some_and(|after| after.is_empty() || after.starts_with(' '))
        };
        let (phrase, meaning) =
            all.filter(|(phrase, _)| starts(phrase)).max_by_key(|(phrase, _)| phrase.len())?;
        // "Yes. No." is a no.
        found = if found == Some(Decision::Deny) { found } else { meaning.or(found) };
        rest = rest[phrase.len()..].trim_start();
    }
    found
}

/// Lower-case words with single spaces.
pub(crate) fn plain(text: &str) -> String {
    let words =
        text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_yes_or_no_is_an_answer() {
        for yes in ["Yes.", "Yeah, go ahead, thanks!", "Okay, do it.", "네."] {
            assert_eq!(decision(yes), Some(Decision::Allow), "{yes}");
        }
        for no in ["No!", "Don't do it.", "Yes. No.", "No, yes"] {
            assert_eq!(decision(no), Some(Decision::Deny), "{no}");
        }
        for neither in
            ["", "Okay.", "Thank you.", "Yesterday", "Yes, but first run the tests.", "not sure"]
        {
            assert_eq!(decision(neither), None, "{neither}");
        }
    }
}
