//! Whether two spellings may be said alike.

/// One sound in this many may differ.
const SOUNDS_PER_SLIP: usize = 4;

/// A rough pronunciation: one letter for those that sound alike, and none twice in a row. Of the
/// symbols only the dot is kept, since people leave the others unsaid.
pub(super) struct Sounds {
    letters: Vec<u8>,
    /// A bit for each letter that occurs, which rules out most pairs at once.
    used: u64,
    /// The letters without vowels, which English spells in many ways, as in "roots" and "routes".
    consonants: Vec<u8>,
}

impl Sounds {
    pub(super) fn of(text: &str) -> Self {
        let sound = |letter: u8| match letter.to_ascii_lowercase() {
            b'c' | b'q' => b'k',
            b'y' => b'i',
            b'z' => b's',
            letter => letter,
        };
        let is_said = |letter: &u8| letter.is_ascii_alphanumeric() || *letter == b'.';
        let mut letters: Vec<u8> = text.bytes().filter(is_said).map(sound).collect();
        letters.dedup_by(|a, b| a == b && !a.is_ascii_digit());
        let used = letters.iter().fold(0, |used, letter| used | 1 << (letter % 64));
        let consonants = letters.iter().copied().filter(|it| !b"aeiou".contains(it)).collect();
        Self { letters, used, consonants }
    }

    pub(super) fn len(&self) -> usize {
        self.letters.len()
    }

    /// By how many letters `heard` differs, if it is close enough to have been this.
    pub(super) fn slips(&self, heard: &Self) -> Option<usize> {
        let has_same_consonants = self.consonants == heard.consonants;
        let most = self.len() / SOUNDS_PER_SLIP + usize::from(has_same_consonants);
        let unshared =
            (self.used & !heard.used).count_ones().max((heard.used & !self.used).count_ones());
        if self.len().abs_diff(heard.len()).max(unshared as usize) > most {
            return None;
        }
        // On macOS, inferring these types goes round in objc2's `IntoIterator` for ever.
        Some(strsim::generic_levenshtein::<Vec<u8>, Vec<u8>, _, _>(&self.letters, &heard.letters))
            .filter(|&slips| slips <= most)
    }
}
