//! Chooses the language of an utterance from its sound and from what the speaker has spoken before.

use std::sync::Arc;

use papercup_audio::SampleRate;

use super::search::best;
use super::vocabulary::Token;

/// The odds against a speaker turning to a language that they have never used. A strong accent can
/// make Whisper prefer another language a few times over, and a sentence in one does so about a
/// hundred times over or more.
const ODDS_AGAINST_NEW: f32 = 20.0;
/// Shorter speech says too little about its language, so the last one counts for more.
const TELLING_SECONDS: f32 = 2.0;
/// Whisper is at least this sure of the language of a clear sentence.
const CLEAR: f32 = 0.8;

pub(super) struct Detection {
    pub(super) language: Token,
    /// The probability of the language that sounds likeliest, chosen or not. It is low for noise.
    pub(super) clarity: f32,
}

#[derive(Clone)]
struct Language {
    code: String,
    token: Token,
    /// How much it is used, from 0 for never to 1 for the speaker's main language.
    usage: f32,
}

/// The languages to choose from.
#[derive(Clone)]
pub(super) struct Languages {
    /// Never empty.
    all: Arc<[Language]>,
    /// With less [clarity](Detection::clarity) than this, no new language is chosen.
    least_clarity: f32,
}

impl Languages {
    pub(super) fn new(all: &[(String, Token)]) -> Self {
        let unused = |(code, token): (String, Token)| Language { code, token, usage: 0.0 };
        Self { all: all.iter().cloned().map(unused).collect(), least_clarity: 0.0 }
    }

    /// The same languages, used as often as their codes occur in `spoken`.
    pub(super) fn used_as_in(&self, spoken: &[String]) -> Self {
        let count = |it: &Language| spoken.iter().filter(|code| **code == it.code).count();
        let most = self.all.iter().map(count).fold(1, usize::max) as f32;
        let used = |it: &Language| Language { usage: count(it) as f32 / most, ..it.clone() };
        Self { all: self.all.iter().map(used).collect(), ..*self }
    }

    /// The same, for a piece cut from an utterance, in which an accent weighs more.
    pub(super) fn for_fragment(&self) -> Self {
        Self { least_clarity: CLEAR, ..self.clone() }
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.all.len() == 1
    }

    /// The language to assume until it is detected. `last` is the code of the one spoken last.
    pub(super) fn likeliest(&self, last: Option<&str>) -> Token {
        self.all[best(self.leads(last, 0.0))].token
    }

    /// Picks the language of `samples` from the log probabilities of all tokens.
    pub(super) fn chooser(
        &self,
        last: Option<&str>,
        samples: &[f32],
    ) -> impl Fn(&[f32]) -> Detection + Sync {
        let seconds = SampleRate::SPEECH.duration_of(samples.len()).as_secs_f32();
        move |tokens| {
            let clarity = self.scores(tokens).fold(f32::MIN, f32::max).exp();
            let with_lead = |(score, lead): (f32, f32)| {
                if lead == 0.0 && clarity < self.least_clarity { f32::MIN } else { score + lead }
            };
            let scores = self.scores(tokens).zip(self.leads(last, seconds)).map(with_lead);
            Detection { language: self.all[best(scores)].token, clarity }
        }
    }

    /// Those of the languages, given the scores of all `tokens`.
    pub(super) fn scores(&self, tokens: &[f32]) -> impl Iterator<Item = f32> {
        self.all.iter().map(|language| tokens[language.token])
    }

    /// For each language, the log of its odds against a new one before anything is heard.
    fn leads(&self, last: Option<&str>, seconds: f32) -> impl Iterator<Item = f32> {
        let last = self.all.iter().position(|language| Some(language.code.as_str()) == last);
        let brevity = last.map_or(0.0, |_| (1.0 - seconds / TELLING_SECONDS).max(0.0));
        let lead = |usage: f32| (usage * (ODDS_AGAINST_NEW - 1.0)).ln_1p();
        self.all.iter().enumerate().map(move |(index, language)| {
            if Some(index) == last {
                lead(1.0) * (1.0 + brevity)
            } else {
                lead(language.usage) * (1.0 - brevity)
            }
        })
    }
}
