//! Code and figures within English, spelt as a programmer says them.
//!
//! espeak-ng gets `main.rs`, `3.14`, `snake_case` and `CamelCase` right. These are what it does not.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// Words that it would mispronounce, in any case.
const WORDS: [(&str, &str); 22] = [
    ("argv", "arg V"),
    ("async", "ay sink"),
    ("enum", "ee numb"),
    ("enums", "ee numbs"),
    ("gitignore", "git ignore"),
    ("init", "in it"),
    ("k8s", "kubernetes"),
    ("kubectl", "cube control"),
    ("oauth", "oh auth"),
    ("postgres", "post gress"),
    ("postgresql", "post gress Q L"),
    ("regex", "redge ex"),
    ("rustc", "rust C"),
    ("rustfmt", "rust format"),
    ("src", "source"),
    ("stderr", "standard error"),
    ("stdin", "standard in"),
    ("stdout", "standard out"),
    ("todo", "to do"),
    ("tokio", "tokyo"),
    ("vs", "versus"),
    ("yml", "yaml"),
];

/// It spells out short words in capitals, which is right for most but these.
const SHORT_WORDS: &str =
    "ADD ALL AND BOT DIR END ENV GET KEY LEN LOG MAX MIN NET NEW NOT NUM OUT PUT RUN SET USE";

type Rewrite = fn(&Captures<'_>) -> String;

/// In order.
const RULES: [(&str, Rewrite); 20] = [
    (r"\bvs\.", |_| "vs".into()),
    (r"(\.[A-Za-z]\w*):(\d+)(?::\d+)?\b", |it| format!("{} line {}", &it[1], &it[2])),
    (r"\b\d+(?:\.\d+){3}\b", |it| it[0].replace('.', " dot ")),
    (r"\b(?:v\d+(?:\.\d+)+|\d+(?:\.\d+){2})\b", |it| it[0].replace('.', " point ")),
    (r"\b[0-9a-f]{7,15}\b", |it| hash(&it[0])),
    (r"\$(\d[\d,]*\d|\d)\.(\d\d)\b", |it| dollars_and_cents(&it[1], &it[2])),
    (r"\$(\d+(?:[,.]\d+)*)\b", |it| counted(&it[1], "dollar")),
    (r"\b(\d+(?:\.\d+)?) ?(ms|[kKMGT]i?B)\b", |it| counted(&it[1], unit(&it[2]))),
    // Not "the 1990s" or "404s".
    (r"\b(\d\d?|\d+\.\d+)s\b", |it| counted(&it[1], "second")),
    (r"(^|\s)(\d+)[-–](\d+)(\s|[.,]?$)", |it| {
        format!("{}{} to {}{}", &it[1], &it[2], &it[3], &it[4])
    }),
    (r"(^|[\s(])([-~#])(\d)", |it| format!("{}{} {}", &it[1], sign(&it[2]), &it[3])),
    (r"(^|\s)(--?)([A-Za-z])", |it| format!("{}{}{}", &it[1], it[2].replace('-', "dash "), &it[3])),
    (r"\b([CF])#", |it| format!("{} sharp", &it[1])),
    (r"[-=]>|[=!]==?|&&|\|\||::", |it| format!(" {} ", operator(&it[0]))),
    (r"\.\./", |_| " dot dot /".into()),
    (r"([A-Za-z]{2})\.([A-Za-z])\b", |it| format!("{} dot {}", &it[1], it[2].to_uppercase())),
    (r"\b([A-Z]{2,})s\b", |it| format!("{}'s", &it[1])),
    (r"_+", |_| " ".into()),
    (r"\b[A-Z]{3}\b", |it| short_word(&it[0])),
    (r"\b[A-Za-z][A-Za-z8]+\b", |it| respelt(&it[0])),
];

pub(super) fn pronounceable(text: &str) -> String {
    static COMPILED: LazyLock<[(Regex, Rewrite); RULES.len()]> = LazyLock::new(|| {
        RULES.map(|(pattern, rewrite)| (Regex::new(pattern).expect("a valid pattern"), rewrite))
    });
    let rewritten = |text: String, (pattern, rewrite): &(Regex, Rewrite)| {
        pattern.replace_all(&text, rewrite).into_owned()
    };
    COMPILED.iter().fold(text.into(), rewritten)
}

/// A commit's name goes digit by digit.
fn hash(word: &str) -> String {
    if !word.contains(char::is_numeric) || !word.contains(char::is_alphabetic) {
        return word.into();
    }
    word.chars()
        .flat_map(|digit| [digit.to_ascii_uppercase(), ' '])
        .collect::<String>()
        .trim_end()
        .into()
}

fn counted(number: &str, unit: &str) -> String {
    format!("{number} {unit}{}", if number == "1" { "" } else { "s" })
}

fn dollars_and_cents(dollars: &str, cents: &str) -> String {
    match (dollars, cents.trim_start_matches('0')) {
        (_, "") => counted(dollars, "dollar"),
        ("0", cents) => counted(cents, "cent"),
        (_, cents) => format!("{} {}", counted(dollars, "dollar"), counted(cents, "cent")),
    }
}

fn unit(symbol: &str) -> &'static str {
    match &symbol[..1] {
        "m" => "millisecond",
        "M" => "megabyte",
        "G" => "gigabyte",
        "T" => "terabyte",
        _ => "kilobyte",
    }
}

fn sign(symbol: &str) -> &'static str {
    match symbol {
        "-" => "minus",
        "~" => "about",
        _ => "number",
    }
}

fn operator(symbol: &str) -> &'static str {
    match symbol {
        "->" | "=>" => "to",
        "==" | "===" => "equals",
        "&&" => "and",
        "||" => "or",
        "::" => "",
        _ => "is not",
    }
}

fn short_word(word: &str) -> String {
    let is_word = SHORT_WORDS.split(' ').any(|known| known == word);
    if is_word { word.to_lowercase() } else { word.into() }
}

fn respelt(word: &str) -> String {
    let known = WORDS.iter().find(|(written, _)| written.eq_ignore_ascii_case(word));
    known.map_or(word, |(_, said)| said).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(text: &str) -> String {
        pronounceable(text).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn code_is_spelt_as_it_is_said() {
        for (written, expected) in [
            ("See src/lib.rs:42:7.", "See source/lib.rs line 42."),
            (
                "v1.10 and 1.2.30 on 127.0.0.1",
                "v1 point 10 and 1 point 2 point 30 on 127 dot 0 dot 0 dot 1",
            ),
            ("MAX_API_COUNT in main.c", "max API COUNT in main dot C"),
            ("std::fs, if a != b || c == d", "std fs, if a is not b or c equals d"),
            ("Run --dry-run -p in ../app", "Run dash dash dry-run dash p in dot dot /app"),
            ("Commit 11e581c, PRs #12", "Commit 1 1 E 5 8 1 C, PR's number 12"),
            ("1 ms vs. 1.5s, ~64MB", "1 millisecond versus 1.5 seconds, about 64 megabytes"),
            ("$0.05, $1,200 or $3.50", "5 cents, 1,200 dollars or 3 dollars 50 cents"),
            ("Lines 3-5 give -1 in C#", "Lines 3 to 5 give minus 1 in C sharp"),
        ] {
            assert_eq!(said(written), expected);
        }
    }

    #[test]
    fn what_is_read_well_is_left_alone() {
        for text in [
            "Dr. Smith put 3.14 in main.rs, e.g. for example.com.",
            "On 2027-01-06 the well-known CamelCase page defaced 1234567 404s - twice.",
        ] {
            assert_eq!(said(text), text);
        }
    }
}
