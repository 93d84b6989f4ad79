//! Where sentences and phrases end.

/// Words whose full stop ends no sentence.
const ABBREVIATIONS: [&str; 29] = [
    "approx", "cf", "dept", "dr", "fig", "inc", "jr", "ltd", "mr", "mrs", "ms", "mt", "prof", "sr",
    "sra", "st", "vol", "vs", "bzw", "mme", "jan", "feb", "apr", "aug", "sep", "sept", "oct",
    "nov", "dec",
];

pub(crate) const MONTHS: &str =
    "January February March April May June July August September October November December";

/// The English month that `word` names, in full or in short.
pub(crate) fn month_named(word: &str) -> Option<&'static str> {
    let is_short = word.len() == 3 || word == "Sept";
    MONTHS.split(' ').find(|month| *month == word || is_short && month.starts_with(word))
}

/// Whether `symbol` belongs to writing that puts no spaces between words.
pub(crate) fn is_unspaced(symbol: char) -> bool {
    matches!(symbol, '\u{0e00}'..='\u{0eff}' | '\u{3000}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ff00}'..='\u{ff9f}')
}

pub(crate) fn is_hangul(symbol: char) -> bool {
    matches!(symbol, '가'..='힣')
}

/// Whether `symbol` is of writing in which a few symbols make a word and spaces are no sure guide
/// to where one ends: Chinese, Japanese, Korean, Thai or Lao.
pub fn is_dense(symbol: char) -> bool {
    is_unspaced(symbol) || is_hangul(symbol)
}

/// Whether `symbol` closes a quotation, an aside or emphasis, and so may follow punctuation.
pub(crate) fn is_closer(symbol: char) -> bool {
    "\"'’”»)]*_~」』）】》".contains(symbol)
}

/// The punctuation that ends `word` and calls for a pause, as one of `.?!,;:`.
pub(crate) fn final_mark(word: &str) -> Option<char> {
    let word = word.trim_end_matches(is_closer);
    match word.chars().next_back()? {
        '.' if is_abbreviation(word) => None,
        '.' | '。' | '।' | '۔' | '…' => Some('.'),
        '?' | '？' | '؟' => Some('?'),
        '!' | '！' => Some('!'),
        ',' | '，' | '、' | '،' | '—' | '–' => Some(','),
        // An entity, such as `&amp;`.
        ';' if word.contains('&') => None,
        ';' | '；' => Some(';'),
        // An emoji by its name, such as `:x:`.
        ':' if word.len() > 2 && word.starts_with(':') => None,
        ':' | '：' => Some(':'),
        _ => None,
    }
}

pub(crate) fn ends_sentence(mark: char) -> bool {
    matches!(mark, '.' | '?' | '!')
}

fn is_abbreviation(word: &str) -> bool {
    let word = word.trim_start_matches(|c: char| !c.is_alphanumeric());
    let stem = word.strip_suffix('.').unwrap_or(word);
    let is_letter = |part: &str| part.len() == 1 && part.starts_with(char::is_alphabetic);
    // `J.`, `e.g.`, `U.S.`
    let is_initials = stem.split('.').all(is_letter)
        && (stem.len() > 1 || stem != "I" && stem.starts_with(char::is_uppercase));
    // `5 ms.` is a unit.
    is_initials
        || stem != "ms" && ABBREVIATIONS.iter().any(|known| known.eq_ignore_ascii_case(stem))
}
