//! Recorded people, from Debian's `pocketsphinx-testdata`. The benchmarks use this too.
#![allow(dead_code, reason = "the tests and the benchmarks each use a part")]

use std::path::PathBuf;

const FOLDER: &str = "/usr/share/pocketsphinx/test/data";

#[derive(Clone, Copy)]
pub(crate) struct Voice {
    file: &'static str,
    /// Some words that are said in it, as [`words`] gives them.
    pub(crate) says: &'static str,
}

pub(crate) const YOUNG_MAN: Voice = Voice { file: "0880", says: "young man" };
pub(crate) const AMIABLE: Voice = Voice { file: "0930", says: "might even have been made" };
pub(crate) const SELFISH: Voice = Voice { file: "0890", says: "rather selfish" };
pub(crate) const ALL: [Voice; 8] = [
    YOUNG_MAN,
    AMIABLE,
    SELFISH,
    Voice { file: "0870", says: "leisure to consider" },
    Voice { file: "0920", says: "still more respectable" },
    Voice { file: "cards/002", says: "queen of clubs" },
    Voice { file: "cards/003", says: "of clubs" },
    Voice { file: "cards/005", says: "of hearts" },
];

impl Voice {
    pub(crate) fn path(&self) -> PathBuf {
        let book = if self.file.contains('/') {
            ""
        } else {
            "librivox/sense_and_sensibility_01_austen_64kb-"
        };
        let path = PathBuf::from(format!("{FOLDER}/{book}{}.wav", self.file));
        assert!(path.exists(), "{} is missing; run `cargo xtask setup`", path.display());
        path
    }

    #[cfg(feature = "voice")]
    pub(crate) fn samples(&self) -> Vec<f32> {
        papercup_audio::file::read(self.path(), papercup_audio::SampleRate::SPEECH).unwrap().samples
    }
}

/// One reader's sentences with short breaths between, for at least `length`, ending in [`YOUNG_MAN`].
#[cfg(feature = "voice")]
pub(crate) fn monologue(length: std::time::Duration) -> Vec<f32> {
    let sentences: Vec<_> = ALL[..5].iter().map(Voice::samples).collect();
    let mut samples = Vec::new();
    for sentence in sentences[1..].iter().cycle() {
        if samples.len() + sentences[0].len()
            >= papercup_audio::SampleRate::SPEECH.samples_in(length)
        {
            break;
        }
        // The recordings have about 0.2 s of silence at each end.
        samples.extend(&sentence[1_600..sentence.len() - 2_400]);
    }
    samples.extend(&sentences[0][1_600..]);
    samples
}

/// Lower-case words with single spaces, for comparing transcripts.
pub(crate) fn words(text: &str) -> String {
    let words =
        text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Checks a transcript of papercup's own voice. The voice varies from run to run, and so may be
/// misheard in a few words; another sentence, or half of this one, is far more than that.
#[track_caller]
pub(crate) fn assert_says(transcript: &str, expected: &str) {
    let (heard, expected) = (words(transcript), words(expected));
    let [heard, expected] = [&heard, &expected].map(|text| text.split(' ').collect::<Vec<_>>());
    let wrong = strsim::generic_levenshtein::<Vec<_>, Vec<_>, _, _>(&heard, &expected);
    assert!(wrong * 3 <= expected.len(), "heard {heard:?} for {expected:?}");
}
