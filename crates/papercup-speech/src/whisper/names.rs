//! Picks, from a project's names, the few that a transcript may have misspelt.
//!
//! Whisper copies the spelling of words in its prompt, but a prompt costs time and can leak into
//! the transcript. So it holds only names that sound like something that was said.

/// The most words that one name is heard as, such as "speaker agent dot RS".
const MOST_WORDS: usize = 5;
const MOST_NAMES: usize = 6;
/// Shorter names sound like too many words.
const SHORTEST: usize = 4;
/// One sound in this many may differ.
const SOUNDS_PER_SLIP: usize = 4;
/// How a name's punctuation is said.
const SYMBOLS: [&str; 5] = ["dot", "slash", "underscore", "dash", "hyphen"];

/// The closest first. A name that is a `common` word needs no help, and a phrase of such words
/// was probably heard right, so it must sound just like the name.
pub(super) fn sounding_like<'a>(
    text: &str,
    names: &'a [String],
    common: impl Fn(&str) -> bool,
) -> Vec<&'a str> {
    if names.is_empty() {
        return Vec::new();
    }
    let is_symbol = |word: &str| SYMBOLS.iter().any(|symbol| symbol.eq_ignore_ascii_case(word));
    let words = text.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty() && !is_symbol(word));
    let (words, are_common): (Vec<&str>, Vec<bool>) =
        words.map(|word| (word, common(word))).unzip();
    let phrases: Vec<(Sounds, bool)> = (1..=MOST_WORDS)
        .flat_map(|len| words.windows(len).zip(are_common.windows(len)))
        .map(|(words, are_common)| (Sounds::of(&words.concat()), are_common.contains(&false)))
        .collect();

    let mut found = Vec::new();
    for name in names {
        let sounds = Sounds::of(name);
        let slips = |(phrase, is_rare): &(Sounds, bool)| {
            sounds.slips(phrase, if *is_rare { sounds.letters.len() / SOUNDS_PER_SLIP } else { 0 })
        };
        if sounds.letters.len() >= SHORTEST
            && let Some(slips) = phrases.iter().filter_map(slips).min()
            && !common(name)
        {
            found.push((slips * 100 / sounds.letters.len(), name.as_str()));
        }
    }
    found.sort_by_key(|&(share, _)| share);
    found.into_iter().map(|(_, name)| name).take(MOST_NAMES).collect()
}

/// A rough pronunciation: one letter for those that sound alike, and none twice in a row.
struct Sounds {
    letters: Vec<u8>,
    /// A bit for each letter that occurs, which rules out most pairs at once.
    used: u64,
}

impl Sounds {
    fn of(text: &str) -> Self {
        let sound = |letter: u8| match letter.to_ascii_lowercase() {
            b'c' | b'q' => b'k',
            b'y' => b'i',
            b'z' => b's',
            letter => letter,
        };
        let mut letters: Vec<u8> =
            text.bytes().filter(u8::is_ascii_alphanumeric).map(sound).collect();
        letters.dedup();
        let used = letters.iter().fold(0, |used, letter| used | 1 << (letter % 64));
        Self { letters, used }
    }

    /// By how many letters `heard` differs, if by no more than `most`.
    fn slips(&self, heard: &Self, most: usize) -> Option<usize> {
        let unshared =
            (self.used & !heard.used).count_ones().max((heard.used & !self.used).count_ones());
        if self.letters.len().abs_diff(heard.letters.len()).max(unshared as usize) > most {
            return None;
        }
        // On macOS, inferring these types goes round in objc2's `IntoIterator` for ever.
        Some(strsim::generic_levenshtein::<Vec<u8>, Vec<u8>, _, _>(&self.letters, &heard.letters))
            .filter(|&slips| slips <= most)
    }
}
