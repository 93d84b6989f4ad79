//! Code, and the words of programmers.

use super::rule::{Rule, is_in, spelt_out};

/// Words that espeak-ng would mispronounce, in any case.
const WORDS: [(&str, &str); 27] = [
    ("argv", "arg V"),
    ("async", "ay sink"),
    ("enum", "ee numb"),
    ("enums", "ee numbs"),
    ("eslint", "E S lint"),
    ("gitignore", "git ignore"),
    ("init", "in it"),
    ("k8s", "kubernetes"),
    ("kubectl", "cube control"),
    ("mypy", "my pie"),
    ("nginx", "engine X"),
    ("oauth", "oh auth"),
    ("postgres", "post gress"),
    ("postgresql", "post gress Q L"),
    ("pytest", "pie test"),
    ("regex", "redge ex"),
    ("rustc", "rust C"),
    ("rustfmt", "rust format"),
    ("sqlite", "S Q lite"),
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

/// And it takes these for words.
const INITIALS: &str = "AWS CI CLI EOF ETA IDE IO ORM UX";

pub(super) const RULES: &[Rule] = &[
    (r"\bvs\.", |_| Some("vs".into())),
    (r"\b[nN]/[aA]\b", |it| it.stands_alone().then(|| "not applicable".into())),
    (r"\b0x([0-9a-fA-F]+)\b", |it| Some(format!("hex {}", spelt_out(&it[1])))),
    // A commit's name goes digit by digit.
    (r"\b[0-9a-f]{7,15}\b", |it| {
        let is_hash = it[0].contains(char::is_numeric) && it[0].contains(char::is_alphabetic);
        is_hash.then(|| spelt_out(&it[0]))
    }),
    (r"(^|\s)(--?)([A-Za-z])", |it| {
        Some(format!("{}{}{}", &it[1], it[2].replace('-', "dash "), &it[3]))
    }),
    (r"\b([CF])#", |it| Some(format!("{} sharp", &it[1]))),
    (r"[-=]>|[=!]==?|&&|\|\||::", |it| Some(format!(" {} ", operator(&it[0])))),
    (r"\.\./", |_| Some(" dot dot /".into())),
    (r"([A-Za-z]{2})\.([A-Za-z])\b", |it| Some(format!("{} dot {}", &it[1], spelt_out(&it[2])))),
    (r"\bIDs\b", |_| Some("eye dees".into())),
    (r"\b([A-Z]{2,})s\b", |it| Some(format!("{}'s", &it[1]))),
    (r"_+", |_| Some(" ".into())),
    (r"\b[A-Z]{2,3}\b", |it| match &it[0] {
        word if is_in(SHORT_WORDS, word) => Some(word.to_lowercase()),
        word => is_in(INITIALS, word).then(|| spelt_out(word)),
    }),
    (r"\b[A-Za-z][A-Za-z8]+\b", |it| {
        let known = WORDS.iter().find(|(written, _)| written.eq_ignore_ascii_case(&it[0]));
        known.map(|(_, said)| (*said).into())
    }),
];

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
