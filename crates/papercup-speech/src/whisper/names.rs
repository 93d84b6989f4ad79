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
/// Whisper is this sure of everyday words in a row, such as "young man". It hesitates over the
/// words of a name, such as "tool runner".
const PLAIN_SPEECH: f32 = 0.9;

/// A word of the transcript.
struct Word {
    text: String,
    /// The probability of its least sure token. Zero after a symbol, which marks a name.
    certainty: f32,
}

/// A few words in a row.
struct Phrase {
    sounds: Sounds,
    has_rare_word: bool,
    is_plain_speech: bool,
}

/// The closest first, given the transcript's `pieces` with their probabilities.
///
/// A name that is a `common` word needs no help, and a phrase of such words was probably heard
/// right, so it must sound just like the name. A name that only joins plain speech is left out.
pub(super) fn sounding_like<'a>(
    pieces: &[(String, f32)],
    names: &'a [String],
    common: impl Fn(&str) -> bool,
) -> Vec<&'a str> {
    if names.is_empty() {
        return Vec::new();
    }
    let words = words_of(pieces);
    let are_common: Vec<bool> = words.iter().map(|word| common(&word.text)).collect();
    let phrase = |(words, are_common): (&[Word], &[bool])| Phrase {
        sounds: Sounds::of(&words.iter().map(|word| word.text.as_str()).collect::<String>()),
        has_rare_word: are_common.contains(&false),
        is_plain_speech: words.len() > 1
            && words[1..].iter().all(|word| word.certainty >= PLAIN_SPEECH),
    };
    let phrases: Vec<Phrase> = (1..=MOST_WORDS)
        .flat_map(|len| words.windows(len).zip(are_common.windows(len)))
        .map(phrase)
        .collect();

    let mut found = Vec::new();
    for name in names {
        let sounds = Sounds::of(name);
        let slips = |phrase: &Phrase| {
            let most =
                if phrase.has_rare_word { sounds.letters.len() / SOUNDS_PER_SLIP } else { 0 };
            sounds.slips(&phrase.sounds, most)
        };
        let is_joined =
            |phrase: &Phrase| phrase.is_plain_speech && phrase.sounds.letters == sounds.letters;
        if sounds.letters.len() >= SHORTEST
            && let Some(slips) = phrases.iter().filter_map(slips).min()
            && !phrases.iter().any(is_joined)
            && !common(name)
        {
            found.push((slips * 100 / sounds.letters.len(), name.as_str()));
        }
    }
    found.sort_by_key(|&(share, _)| share);
    found.into_iter().map(|(_, name)| name).take(MOST_NAMES).collect()
}

/// The words, without those that say a symbol.
fn words_of(pieces: &[(String, f32)]) -> Vec<Word> {
    let letters: Vec<(char, f32)> = (pieces.iter())
        .flat_map(|(text, probability)| text.chars().map(|letter| (letter, *probability)))
        .collect();
    let (mut words, mut follows_symbol) = (Vec::new(), false);
    for run in letters.chunk_by(|a, b| a.0.is_alphanumeric() == b.0.is_alphanumeric()) {
        let text: String = run.iter().map(|&(letter, _)| letter).collect();
        if !text.starts_with(char::is_alphanumeric) {
            follows_symbol |= text.ends_with(['.', '/', '_']);
        } else if SYMBOLS.iter().any(|symbol| symbol.eq_ignore_ascii_case(&text)) {
            follows_symbol = true;
        } else {
            let least = run.iter().map(|&(_, probability)| probability).fold(1.0, f32::min);
            words.push(Word { text, certainty: if follows_symbol { 0.0 } else { least } });
            follows_symbol = false;
        }
    }
    words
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
