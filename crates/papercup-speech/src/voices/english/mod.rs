//! English text, respelt so that espeak-ng reads it as a programmer would.
//!
//! It gets plain numbers, `main.rs`, `snake_case` and `CamelCase` right. These rules are for what
//! it does not.

mod amounts;
mod calendar;
mod jargon;
mod numbers;
mod numerals;
mod rule;

use std::sync::LazyLock;

use self::rule::Rules;

pub(super) fn pronounceable(text: &str) -> String {
    // In this order, since each takes the digits that it knows away from the later ones.
    static FIGURES: LazyLock<Rules> = LazyLock::new(|| {
        Rules::new(&[
            numbers::NAMES,
            calendar::DATES,
            numbers::SIGNS,
            calendar::TIMES,
            amounts::RULES,
            calendar::YEARS,
            numbers::BARE,
        ])
    });
    static WORDS: LazyLock<Rules> =
        LazyLock::new(|| Rules::new(&[calendar::WEEKDAYS, numerals::RULES, jargon::RULES]));

    let has_figures = text.contains(|c: char| c.is_ascii_digit());
    WORDS.apply(if has_figures { FIGURES.apply(text.into()) } else { text.into() })
}
