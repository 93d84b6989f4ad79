//! Rewrites text by patterns, with a look at the words around each match.

use std::ops::Index;

use regex_lite::{Captures, Regex};

/// A pattern, and what to say for a match. `None` leaves the match as it is.
///
/// In a pattern, `<number>` is a number such as `1,200.5`.
pub(super) type Rule = (&'static str, Rewrite);
type Rewrite = fn(&Found<'_>) -> Option<String>;

const NUMBER: &str = r"\d+(?:,\d{3})*(?:\.\d+)?";

pub(super) struct Rules(Vec<(Regex, Rewrite)>);

impl Rules {
    pub(super) fn new(groups: &[&[Rule]]) -> Self {
        let compiled = |&(pattern, rewrite): &Rule| {
            (Regex::new(&pattern.replace("<number>", NUMBER)).expect("a valid pattern"), rewrite)
        };
        Self(groups.iter().copied().flatten().map(compiled).collect())
    }

    pub(super) fn apply(&self, text: String) -> String {
        self.0.iter().fold(text, |text, (pattern, rewrite)| {
            let replacement = |groups: &Captures<'_>| {
                let span = groups.get(0).map_or(0..0, |whole| whole.range());
                let found = Found { groups, before: &text[..span.start], after: &text[span.end..] };
                rewrite(&found).unwrap_or_else(|| text[span].into())
            };
            pattern.replace_all(&text, replacement).into_owned()
        })
    }
}

/// A match. Indexing gives a group, which is empty if it took no part.
pub(super) struct Found<'a> {
    groups: &'a Captures<'a>,
    pub(super) before: &'a str,
    pub(super) after: &'a str,
}

impl Index<usize> for Found<'_> {
    type Output = str;

    fn index(&self, group: usize) -> &str {
        self.groups.get(group).map_or("", |group| group.as_str())
    }
}

impl Found<'_> {
    /// The word before, if only a space is between.
    pub(super) fn previous_word(&self) -> &str {
        let before = self.before.strip_suffix(' ').unwrap_or_default();
        before.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default()
    }

    /// The word after, if only a space is between.
    pub(super) fn next_word(&self) -> &str {
        let after = self.after.strip_prefix(' ').unwrap_or_default();
        after.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default()
    }

    /// Whether the match is no part of a longer name, path or number.
    pub(super) fn stands_alone(&self) -> bool {
        let is_joint = |c: char| "./-:_".contains(c);
        !self.before.ends_with(|c: char| c.is_alphanumeric() || is_joint(c))
            && !self.after.trim_start_matches(is_joint).starts_with(char::is_alphanumeric)
    }

    /// Whether the match seems to count something: "2000 files", "85%".
    pub(super) fn is_count(&self) -> bool {
        let next = self.next_word();
        self.after.starts_with('%')
            || next.ends_with('s') && !is_in("as has is its this was needs adds uses works", next)
    }
}

/// Whether `word` is among those of `list`, in any case.
pub(super) fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| entry.eq_ignore_ascii_case(word))
}

/// A number of three or four digits as a year, a port or a status is said: "20 27", "4 oh 4".
pub(super) fn in_pairs(digits: &str) -> String {
    match digits.split_at(digits.len() - 2) {
        (head, "00") if head.ends_with('0') => digits.into(),
        (head, "00") => format!("{head} hundred"),
        (head, tail) => format!("{head} {}", with_oh(tail)),
    }
}

/// Two digits, with "oh" for a leading zero.
pub(super) fn with_oh(digits: &str) -> String {
    digits.strip_prefix('0').map_or_else(|| digits.into(), |digit| format!("oh {digit}"))
}

/// Letter by letter, or digit by digit.
pub(super) fn spelt_out(word: &str) -> String {
    // A lone "A" would be read as the article.
    let name =
        |c: char| if matches!(c, 'a' | 'A') { "eigh".into() } else { c.to_uppercase().to_string() };
    word.chars().map(name).collect::<Vec<_>>().join(" ")
}

/// "21st" for 21.
pub(super) fn ordinal(number: u32) -> String {
    let ending = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{ending}")
}
