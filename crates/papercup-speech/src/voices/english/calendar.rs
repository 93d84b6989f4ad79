//! Dates, times of day and years.

use super::rule::{Found, Rule, in_pairs, is_in, ordinal, spelt_out, with_oh};
use crate::text::{MONTHS, month_named};

/// Words after which four digits are a year.
const BEFORE_YEARS: &str = "after before by copyright early edition from in late mid of q1 q2 q3 \
    q4 rust since until year";

pub(super) const WEEKDAYS: &[Rule] = &[(r"\b(?:Mon|Tues?|Wed|Thu|Thurs|Fri|Sat|Sun)\b", |it| {
    // "Sat" and "Sun" are words too.
    let is_day = !it[0].starts_with('S')
        || it.after.starts_with(',')
        || month_named(it.next_word()).is_some();
    let mut days = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split(' ');
    days.find(|day| is_day && day.starts_with(&it[0])).map(Into::into)
})];

pub(super) const DATES: &[Rule] = &[
    (r"\b(\d{4})[-/](\d\d)[-/](\d\d)(T|\b)", |it| {
        let is_timed = &it[4] == "T";
        let date = date(month_numbered(&it[2])?, &it[3], &it[1])?;
        Some(date + if is_timed { " at " } else { "" })
    }),
    (r"\b(\d\d?)/(\d\d?)/(\d{4})\b", |it| match (month_numbered(&it[1]), month_numbered(&it[2])) {
        (Some(month), None) => date(month, &it[2], &it[3]),
        (None, Some(month)) => date(month, &it[1], &it[3]),
        // Either could be the month.
        _ => Some(format!("{} {} {}", unpadded(&it[1]), unpadded(&it[2]), year(&it[3]))),
    }),
    (r"\b(\d\d?)(?:st|nd|rd|th)? ([A-Z][a-z]{2,8})\b(?:\.? ((?:19|20)\d\d)\b)?", |it| {
        let article = if is_in("the", it.previous_word()) { "" } else { "the " };
        let (day, month) = (day(&it[1])?, month_named(&it[2])?);
        it.stands_alone().then(|| format!("{article}{day} of {month}{}", then_year(&it[3])))
    }),
    (
        r"\b([A-Z][a-z]{2,8})\.? (\d\d?)(?:st|nd|rd|th)?(?:[-–](\d\d?))?\b(?:,? ((?:19|20)\d\d)\b)?",
        |it| {
            let (month, first) = (month_named(&it[1])?, day(&it[2])?);
            let last = day(&it[3]).map(|last| format!(" to {last}")).unwrap_or_default();
            it.stands_alone().then(|| format!("{month} {first}{last}{}", then_year(&it[4])))
        },
    ),
    (r"\b([A-Z][a-z]{2,8})\.? ((?:19|20)\d\d)\b", |it| {
        Some(format!("{} {}", month_named(&it[1])?, year(&it[2])))
    }),
    (r"\b(19\d\d|20[0-3]\d)[-–](19\d\d|20[0-3]\d)\b", |it| {
        (it.stands_alone() && !it.is_count())
            .then(|| format!("{} to {}", year(&it[1]), year(&it[2])))
    }),
    (r"\b(19|20)([1-9])0s\b", |it| Some(format!("{} {}", &it[1], decade(&it[2])?))),
    (r"\b([6-9])0s\b", |it| {
        let is_decade = is_in("the", it.previous_word()) && it.next_word().is_empty();
        decade(&it[1]).filter(|_| is_decade).map(Into::into)
    }),
];

pub(super) const TIMES: &[Rule] = &[
    (r"\b(\d\d?)(?::([0-5]\d))? ?([aApP])(?:[mM]\b|\.[mM]\b\.?)", |it| {
        let minutes = if matches!(&it[2], "" | "00") { String::new() } else { with_oh(&it[2]) };
        let stop = if it[0].ends_with('.') && it.after.is_empty() { "." } else { "" };
        Some(format!("{} {minutes} {} M{stop}", unpadded(&it[1]), spelt_out(&it[3])))
    }),
    (r"\b([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.\d+)?)?(Z|\b)", |it| {
        (!it.before.ends_with(':')).then(|| clock(it) + if &it[4] == "Z" { " UTC" } else { "" })
    }),
];

pub(super) const YEARS: &[Rule] = &[(r"\b(?:19\d\d|20[0-3]\d)\b", |it| {
    let is_year = is_in(BEFORE_YEARS, it.previous_word()) || is_in("edition", it.next_word());
    (is_year && it.stands_alone() && !it.is_count()).then(|| year(&it[0]))
})];

fn clock(it: &Found<'_>) -> String {
    let (hour, minutes, seconds) = (unpadded(&it[1]), &it[2], unpadded(&it[3]));
    // The units are written out by a later rule.
    let is_duration = is_in("took takes lasted elapsed", it.previous_word());
    match (hour, minutes, seconds) {
        (_, _, "") if is_duration => format!("{hour}min {}s", unpadded(minutes)),
        ("0", _, _) if is_duration => format!("{}min {seconds}s", unpadded(minutes)),
        _ if is_duration => format!("{hour}h {}min {seconds}s", unpadded(minutes)),
        (_, _, "" | "0") => time_of_day(hour, minutes),
        _ => format!("{} and {seconds}s", time_of_day(hour, minutes)),
    }
}

fn time_of_day(hour: &str, minutes: &str) -> String {
    match (hour.parse(), minutes) {
        (Ok(0), "00") => "midnight".into(),
        (Ok(1..=12), "00") => format!("{hour} o'clock"),
        (_, "00") => format!("{hour} hundred"),
        _ => format!("{hour} {}", with_oh(minutes)),
    }
}

fn date(month: &str, day_digits: &str, year_digits: &str) -> Option<String> {
    Some(format!("{month} {} {}", day(day_digits)?, year(year_digits)))
}

fn day(digits: &str) -> Option<String> {
    digits.parse().ok().filter(|day| (1..=31).contains(day)).map(ordinal)
}

fn year(digits: &str) -> String {
    // "Two thousand and five".
    if digits.starts_with("200") { digits.into() } else { in_pairs(digits) }
}

fn decade(digit: &str) -> Option<&'static str> {
    let names = "tens twenties thirties forties fifties sixties seventies eighties nineties";
    names.split(' ').nth(digit.parse::<usize>().ok()?.checked_sub(1)?)
}

fn then_year(digits: &str) -> String {
    if digits.is_empty() { String::new() } else { format!(", {}", year(digits)) }
}

fn month_numbered(digits: &str) -> Option<&'static str> {
    MONTHS.split(' ').nth(digits.parse::<usize>().ok()?.checked_sub(1)?)
}

fn unpadded(digits: &str) -> &str {
    digits.strip_prefix('0').filter(|rest| !rest.is_empty()).unwrap_or(digits)
}
