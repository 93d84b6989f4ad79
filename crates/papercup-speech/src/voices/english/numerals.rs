//! Roman numerals, before which espeak-ng says "roman".

use super::rule::{Found, Rule, is_in, ordinal, spelt_out};

/// After one of these, even a single letter is a numeral.
const LABELS: &str = "act appendix book bowl chapter class level part phase section stage step tier title type volume war";
const RULERS: &str = "Charles Edward Elizabeth George Henry James Louis Richard William";

pub(super) const RULES: &[Rule] = &[(r"\b(?:[IVXL]+|[ivx]{2,})\b", numeral)];

fn numeral(it: &Found<'_>) -> Option<String> {
    let (word, label) = (&it[0], it.previous_word());
    let value = value_of(&word.to_ascii_uppercase())?;
    let is_labelled = is_in(LABELS, label);
    let is_titled = label.starts_with(char::is_uppercase);
    let is_numeral = match word {
        _ if it.after.starts_with(['\'', '’', '/']) => false,
        // "In this phase I fixed it".
        "I" => is_labelled && (is_titled || it.next_word().is_empty()),
        "V" | "XL" | "XXX" | "vi" | "xi" | "xx" | "xxx" => is_labelled,
        "X" | "L" => false,
        // "The IV" of a cipher.
        _ if is_in("a an the", label) => return Some(spelt_out(word)),
        _ => true,
    };
    if is_titled && is_in(RULERS, label) && word != "I" {
        return Some(format!("the {}", ordinal(value)));
    }
    is_numeral.then(|| value.to_string())
}

/// `None` unless `numeral` is well formed.
fn value_of(numeral: &str) -> Option<u32> {
    const TENS: [&str; 9] = ["", "X", "XX", "XXX", "XL", "L", "LX", "LXX", "LXXX"];
    const ONES: [&str; 10] = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"];
    let all = TENS.iter().flat_map(|tens| ONES.iter().map(move |ones| (tens, ones)));
    let mut values = (0..).zip(all);
    values
        .find(|(_, (tens, ones))| numeral.strip_prefix(**tens) == Some(**ones))
        .map(|(value, _)| value)
}
