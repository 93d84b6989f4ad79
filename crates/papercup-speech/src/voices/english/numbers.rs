//! Numbers without a unit: versions, ports, ranges, fractions and arithmetic.

use super::rule::{Found, Rule, in_pairs, is_in, spelt_out};

/// After one of these, `3.12` is a version and no fraction.
const VERSIONED: &str = "alpine android bun debian django go ios java kotlin kubernetes linux macos \
    msrv node numpy pandas perl php python rails react release ruby rust swift tokio typescript \
    ubuntu version versions";
/// After one of these, a number is a name, and is not said as a count is.
const LABELS: &str = "a code error http id issue job pid port return returned returns run status";
const DOMAINS: &str = "com dev internal io local net org";

/// Digits that belong to a name.
pub(super) const NAMES: &[Rule] = &[
    (r"\b\d{1,3}(?:_\d{3})+\b", |it| Some(it[0].replace('_', ","))),
    (r"(localhost|\b\d+(?:\.\d+){3}):(\d{2,5})\b", |it| {
        Some(format!("{} port {}", &it[1], &it[2]))
    }),
    (r"\.([A-Za-z]\w*)(?::|#L)(\d+)(?::\d+|[-–]L?(\d+))?\b", |it| {
        Some(match &it[3] {
            _ if is_in(DOMAINS, &it[1]) => format!(".{} port {}", &it[1], &it[2]),
            "" => format!(".{}, line {}", &it[1], &it[2]),
            last => format!(".{}, lines {} to {last}", &it[1], &it[2]),
        })
    }),
    (r"\b([Ll]ine \d+):(\d+)\b", |it| Some(format!("{} column {}", &it[1], &it[2]))),
    (r"\b\d+(?:\.\d+){3}\b", |it| Some(it[0].replace('.', " dot "))),
];

/// Symbols between and before numbers.
pub(super) const SIGNS: &[Rule] = &[
    (r"\b(<number>)e(-?)\+?(\d{1,3})\b", |it| {
        let sign = if it[2].is_empty() { "" } else { "minus " };
        (it[0].len() < 7 || it[0].contains(['.', '-']))
            .then(|| format!("{} times 10 to the {sign}{}", &it[1], &it[3]))
    }),
    (r" ?[*×^÷] ?| [-/x] ", |it| {
        let is_sum = it.after.contains('=') || it.before.contains('=');
        let name = match it[0].trim() {
            "^" => "to the power of",
            "-" | "/" if !is_sum => return None,
            "-" => "minus",
            "/" | "÷" => "divided by",
            _ if &it[0] == "×" => "by",
            _ => "times",
        };
        (it.before.ends_with(char::is_numeric) && it.after.starts_with(char::is_numeric))
            .then(|| format!(" {name} "))
    }),
    (r"(\d[\w%]*) ?– ?([$€£]?\d)", |it| Some(format!("{} to {}", &it[1], &it[2]))),
    (
        r"([$€£]?<number>(?::\d\d)?[A-Za-z%]{0,3})-([$€£]?<number>(?::\d\d)?[A-Za-z%]{0,3})",
        |it| {
            let is_padded = it[2].starts_with('0') && !it[2].contains(['.', ':']);
            let is_alone = it.stands_alone() || it.after.starts_with('/');
            (is_alone && !is_padded).then(|| format!("{} to {}", &it[1], &it[2]))
        },
    ),
    (r"(\+\d[\d,]*) ?/ ?([-−]\d)", |it| Some(format!("{}, {}", &it[1], &it[2]))),
    (r"(^|[\s(])(?:([-−~#])|([<>]=?|[≤≥≈]) ?)([$€£]?\d)", |it| {
        let symbol = if it[2].is_empty() { &it[3] } else { &it[2] };
        Some(format!("{}{} {}", &it[1], sign(symbol), &it[4]))
    }),
    (r"(^|\s)\.(\d)", |it| Some(format!("{}0.{}", &it[1], &it[2]))),
];

/// What is left when dates and amounts have been read.
pub(super) const BARE: &[Rule] = &[
    (r"\b(?:v\d+(?:\.(?:\d+|x))+|\d+(?:\.\d+){2}|\d+(?:\.\d+)?\.x)\b", |it| Some(version(it))),
    (r"\b\d+\.\d\d+\b", |it| {
        let mut earlier = it.before.rsplit(|c: char| !c.is_alphanumeric()).take(8);
        (earlier.any(|word| is_in(VERSIONED, word)) && !it.is_count()).then(|| version(it))
    }),
    (r"\b([1-9]\d*)x(\d+)\b", |it| Some(format!("{} by {}", side(&it[1]), side(&it[2])))),
    (r"\b(<number>)(?:x\b|×)", |it| Some(format!("{} times", &it[1]))),
    (r"\b(\d+):(\d+)\b", |it| it.stands_alone().then(|| format!("{} to {}", &it[1], &it[2]))),
    (r"\b(\d+(?:,\d{3})*)(?:/| / )(\d+(?:,\d{3})*)\b", fraction),
    (r"\b(\d+)00th\b", |it| match it[1].strip_suffix('0') {
        Some(thousands) => Some(format!("{thousands} thousandth")),
        None => Some(format!("{} hundredth", &it[1])),
    }),
    (r"\b\d{3,}\b", |it| {
        let (digits, label) = (&it[0], it.previous_word());
        let is_name = match label {
            "a" => digits.len() == 3 && digits.starts_with(['4', '5']),
            _ => is_in(LABELS, label),
        };
        let is_grouped =
            it.after.strip_prefix(',').is_some_and(|rest| rest.starts_with(char::is_numeric));
        (is_name && it.stands_alone() && !it.is_count() && !is_grouped)
            .then(|| if digits.len() > 4 { spelt_out(digits) } else { in_pairs(digits) })
    }),
];

fn version(it: &Found<'_>) -> String {
    it[0].replace('.', " point ")
}

/// One of `1920x1080`.
fn side(digits: &str) -> String {
    if digits.len() == 4 { in_pairs(digits) } else { digits.into() }
}

fn fraction(it: &Found<'_>) -> Option<String> {
    let value = |group| it[group].replace(',', "").parse::<u64>().ok();
    let (part, whole) = (value(1)?, value(2)?);
    let is_share = it.next_word() == "of";
    let said = match (part, whole) {
        // A path, or a date.
        _ if !it.stands_alone() || is_in("on due until", it.previous_word()) => return None,
        (1, 2) if is_share => "half",
        (1, 3) if is_share => "a third",
        (2, 3) if is_share => "two thirds",
        (1, 4) if is_share => "a quarter",
        (3, 4) if is_share => "three quarters",
        (24, 7) => "24 7",
        // Two statuses.
        (401..=404 | 502..=504, 401..=404 | 502..=504) if part != whole => return None,
        _ => return (part <= whole).then(|| format!("{} out of {}", &it[1], &it[2])),
    };
    Some(said.into())
}

fn sign(symbol: &str) -> &'static str {
    match symbol {
        "-" | "−" => "minus",
        "~" | "≈" => "about",
        "<" => "less than",
        ">" => "greater than",
        "<=" | "≤" => "at most",
        ">=" | "≥" => "at least",
        _ => "number",
    }
}
