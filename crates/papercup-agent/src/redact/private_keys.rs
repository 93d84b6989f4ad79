//! Private keys in PEM or OpenPGP armor.

use std::{ops::Range, sync::LazyLock};

use papercup_backend::looks_generated;
use regex_automata::{Anchored, Input, meta::Regex};

use super::MARK;

pub(super) const BEGIN: &str = "-----BEGIN ";
const LABEL: &str = "[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----";
/// What lies between a key's lines, also in JSON, a string literal, a comment or a diff.
const GAP: &str = r"(?:[ \t\r\n-]|\\[nr\r\n]|//[/!]? |# )";
const BASE64: &str = "[A-Za-z0-9+/=]";

/// Only the lines of base64, so that a header cannot hide the command or text that follows it.
static KEY: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!("{BEGIN}{LABEL}((?:{GAP}+{BASE64}{{16,}})+)")));
/// Text that ends where a key's header or body may still go on.
static UNFINISHED: LazyLock<Regex> = LazyLock::new(|| {
    let body = format!(r"(?:{GAP}+{BASE64}{{16,}})*{GAP}*{BASE64}*[\\!#]?");
    regex(&format!("{BEGIN}(?:[A-Z0-9 ]{{0,40}}-{{0,4}}|{LABEL}{body})$"))
});

pub(super) fn redact(text: String) -> String {
    if !text.contains(BEGIN) {
        return text;
    }
    let (mut redacted, mut copied) = (String::new(), 0);
    let bodies = KEY.captures_iter(&text).filter_map(|found| found.get_group(1));
    for body in bodies.filter(|body| looks_generated(&text[body.range()])) {
        redacted.extend([&text[copied..body.start], "\n", MARK]);
        copied = body.end;
    }
    redacted + &text[copied..]
}

/// The key that has a part on either side of `at`, from its header on.
pub(super) fn around(text: &str, at: usize) -> Option<Range<usize>> {
    let first = text.find(BEGIN)?;
    let mut keys = KEY.find_iter(Input::new(text).range(first..)).map(|key| key.range());
    keys.find(|key| key.start < at && at < key.end)
}

/// Where a key begins that more text may continue.
pub(super) fn unfinished(text: &str) -> Option<usize> {
    let start = text.rfind(BEGIN)?;
    UNFINISHED.is_match(Input::new(&text[start..]).anchored(Anchored::Yes)).then_some(start)
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}
