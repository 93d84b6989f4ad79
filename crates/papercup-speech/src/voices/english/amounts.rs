//! Sums of money, and numbers with a unit.

use super::rule::{Found, Rule, is_in};

/// A currency's symbol, its code, its name, and its hundredth.
const CURRENCIES: [(&str, &str, &str, &str); 6] = [
    ("$", "USD", "dollar", "cent"),
    ("€", "EUR", "euro", "cent"),
    ("£", "GBP", "pound", "pence"),
    ("¥", "JPY", "yen", ""),
    ("₹", "INR", "rupee", ""),
    ("₩", "KRW", "won", ""),
];

/// The ways to write a unit, and its name. A `+` marks where the plural has its "s".
const UNITS: [(&str, &str); 35] = [
    ("ns", "nanosecond+"),
    ("µs μs us", "microsecond+"),
    ("ms msec", "millisecond+"),
    ("s sec secs", "second+"),
    ("m min mins", "minute+"),
    ("h hr hrs", "hour+"),
    ("d", "day+"),
    ("wk wks", "week+"),
    ("mo", "month+"),
    ("yr yrs", "year+"),
    ("B", "byte+"),
    ("kB KB kb KiB Ki", "kilobyte+"),
    ("MB mb MiB Mi", "megabyte+"),
    ("GB gb GiB Gi", "gigabyte+"),
    ("TB TiB", "terabyte+"),
    ("PB PiB", "petabyte+"),
    ("kbps Kbps", "kilobit+ per second"),
    ("Mbps", "megabit+ per second"),
    ("Gbps", "gigabit+ per second"),
    ("Hz", "hertz"),
    ("kHz", "kilohertz"),
    ("MHz", "megahertz"),
    ("GHz", "gigahertz"),
    ("dB", "decibel+"),
    ("px", "pixel+"),
    ("pp", "percentage point+"),
    ("fps FPS", "frame+ per second"),
    ("rps RPS", "request+ per second"),
    ("qps QPS", "queries per second"),
    ("req reqs", "request+"),
    ("LOC", "line+ of code"),
    ("°C", "degree+ Celsius"),
    ("°F", "degree+ Fahrenheit"),
    ("km", "kilometre+"),
    ("kg", "kilogram+"),
];

/// Words after a slash that make it "per", besides the units.
const RATES: &str =
    "call core day hour million minute month node op request run seat second token user week year";
/// Statuses whose plural, as in "404s", is no number of seconds.
const STATUSES: &str = "401 403 404 409 422 429 500 502 503 504";

pub(super) const RULES: &[Rule] = &[
    // `$2M to $3M` names its currency once.
    (r"[$€£](<number>)([kKMB]) to ([$€£]\d)", |it| {
        Some(format!("{} {} to {}", &it[1], scale(&it[2]), &it[3]))
    }),
    (
        r"([$€£¥₹₩])(<number>)(?: to [$€£¥₹₩]?(<number>))?(?:(k|K|mn|m|M|bn|B|T)\b| (thousand|million|billion|trillion)\b)?(?: (?:USD|EUR|GBP)\b)?",
        money,
    ),
    (r"\b(<number>(?:[kKM]| million| billion)?) ?([€£]|(?:USD|EUR|GBP|JPY|INR|KRW)\b)", |it| {
        let (.., name, _) = CURRENCIES.iter().find(|(a, b, ..)| [*a, *b].contains(&&it[2]))?;
        Some(counted(&it[1], &currency_unit(name), it))
    }),
    (r"/ ?1([kKM])\b", |it| Some(format!("/{}", &it[1]))),
    // `1h30m`
    (r"\b(?:\d+[dhm])+\d+(?:\.\d+)?[hms]\b", |it| {
        Some(it[0].split_inclusive(char::is_alphabetic).collect::<Vec<_>>().join(" "))
    }),
    (r"\b(<number>)(k|K|M|B|bn)\b", |it| {
        let is_billions =
            it[1].contains('.') || it.is_count() || is_in("model parameter", it.next_word());
        let is_other =
            &it[2] == "B" && !is_billions || matches!(&it[0], "4K" | "8K") && !it.is_count();
        (!is_other).then(|| format!("{} {}", &it[1], scale(&it[2])))
    }),
    (r"\b(<number>(?: thousand| million| billion)?)( ?)([µμ°]?[A-Za-z]{1,4})\b", |it| {
        let is_other = match (&it[2], &it[3]) {
            (" ", "us" | "m" | "d") => true,
            ("", "s") => is_in(STATUSES, &it[1]) && !is_in("timeout", it.next_word()),
            ("", "d") => it[1].len() > 3 || matches!(&it[1], "2" | "3") && it.next_word() != "ago",
            _ => false,
        };
        unit_named(&it[3]).filter(|_| !is_other).map(|unit| counted(&it[1], unit, it))
    }),
    (
        r"(\d(?: [a-z]+llion| thousand)?(?: [a-z]+s| dollar| cent| euro| pound| [a-z]+byte)?)((?: ?/ ?\w+)+)",
        |it| {
            let rates: Option<Vec<_>> =
                it[2].split('/').skip(1).map(|word| rate(word.trim())).collect();
            let is_path = it.before.ends_with(char::is_alphabetic)
                || it
                    .after
                    .strip_prefix('.')
                    .is_some_and(|rest| rest.starts_with(char::is_alphabetic));
            rates
                .filter(|_| !is_path)
                .map(|rates| format!("{} per {}", &it[1], rates.join(" per ")))
        },
    ),
];

fn money(it: &Found<'_>) -> Option<String> {
    let (.., name, hundredth) = CURRENCIES.iter().find(|(symbol, ..)| *symbol == &it[1])?;
    let (unit, scale) =
        (currency_unit(name), scale(if it[4].is_empty() { &it[5] } else { &it[4] }));
    let is_plain = it[3].is_empty() && scale.is_empty() && !hundredth.is_empty();
    let parts = it[2].split_once('.').filter(|(_, cents)| is_plain && cents.len() == 2);
    let Some((whole, cents)) = parts else {
        let to = if it[3].is_empty() { "" } else { "to" };
        let amount = [&it[2], to, &it[3], scale].join(" ");
        return Some(counted(amount.trim_end(), &unit, it));
    };
    let small_unit = currency_unit(hundredth);
    Some(match (whole, cents.trim_start_matches('0')) {
        (_, "") => counted(whole, &unit, it),
        ("0", cents) => counted(cents, &small_unit, it),
        (_, cents) if *hundredth == "pence" => format!("{} {cents}", counted(whole, &unit, it)),
        (_, cents) => format!("{} {}", counted(whole, &unit, it), counted(cents, &small_unit, it)),
    })
}

/// What `word` names after a slash that means "per".
fn rate(word: &str) -> Option<String> {
    match word {
        "M" | "k" | "K" => Some(scale(word).into()),
        "MTok" => Some("million tokens".into()),
        _ if is_in(RATES, word) => Some(word.into()),
        _ => unit_named(word).map(|unit| unit.replace('+', "")),
    }
}

fn currency_unit(name: &str) -> String {
    if is_in("yen won pence", name) { name.into() } else { format!("{name}+") }
}

/// "5 seconds", but "1 second" and "a 5 second wait".
fn counted(amount: &str, unit: &str, it: &Found<'_>) -> String {
    let is_adjective = is_in("a an", it.previous_word()) && !it.next_word().is_empty();
    format!("{amount} {}", unit.replace('+', if amount == "1" || is_adjective { "" } else { "s" }))
}

fn unit_named(symbol: &str) -> Option<&'static str> {
    let is_written = |ways: &str| ways.split(' ').any(|way| way == symbol);
    UNITS.iter().find(|(ways, _)| is_written(ways)).map(|(_, name)| *name)
}

fn scale(suffix: &str) -> &str {
    match suffix {
        "k" | "K" => "thousand",
        "m" | "M" | "mn" => "million",
        "B" | "bn" => "billion",
        "T" => "trillion",
        word => word,
    }
}
