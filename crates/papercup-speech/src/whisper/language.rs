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
/// A language that would have won with this many times its lead lost only narrowly.
const NARROW: f32 = 1.6;
/// The language spoken last has at least this usage. More would make one mistake breed the next.
const USAGE_OF_LAST: f32 = 1.0 / 3.0;

/// A language that was not chosen, and may yet be right.
#[derive(Debug, Clone, Copy)]
pub(super) enum Rival {
    /// One of the speaker's, which lost only narrowly.
    Familiar(Token),
    /// The one that sounds likeliest, which lost to one of the speaker's.
    Overruled(Token),
}

pub(super) struct Detection {
    pub(super) language: Token,
    pub(super) rival: Option<Rival>,
    /// The probability of the language that sounds likeliest, chosen or not. It is low for noise.
    pub(super) clarity: f32,
}

impl Detection {
    /// For decoding again in `language`.
    pub(super) fn settled(language: Token, clarity: f32) -> impl Fn(&[f32]) -> Self + Sync {
        move |_| Self { language, rival: None, clarity }
    }
}

#[derive(Clone)]
struct Language {
    code: String,
    token: Token,
    /// How much it is used, from 0 for never to 1 for the speaker's main language.
    usage: f32,
}

/// The languages to choose from. Never empty.
#[derive(Clone)]
pub(super) struct Languages(Arc<[Language]>);

impl Languages {
    pub(super) fn new(all: &[(String, Token)]) -> Self {
        let unused = |(code, token): (String, Token)| Language { code, token, usage: 0.0 };
        Self(all.iter().cloned().map(unused).collect())
    }

    /// The same languages, used as often as their codes occur in `spoken`.
    pub(super) fn used_as_in(&self, spoken: &[String]) -> Self {
        let count = |it: &Language| spoken.iter().filter(|code| **code == it.code).count();
        let most = self.0.iter().map(count).fold(1, usize::max) as f32;
        let used = |it: &Language| Language { usage: count(it) as f32 / most, ..it.clone() };
        Self(self.0.iter().map(used).collect())
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.0.len() == 1
    }

    /// The language to assume until it is detected. `last` is the code of the one spoken last.
    pub(super) fn likeliest(&self, last: Option<&str>) -> Token {
        self.0[best(self.leads(last, 0.0))].token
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
            let choice = |weight: f32| {
                let scores = self.scores(tokens).zip(self.leads(last, seconds));
                self.0[best(scores.map(|(score, lead)| score + weight * lead))].token
            };
            let language = choice(1.0);
            let rival = match (choice(0.0), choice(NARROW)) {
                (by_sound, _) if by_sound != language => Some(Rival::Overruled(by_sound)),
                (_, familiar) if familiar != language => Some(Rival::Familiar(familiar)),
                _ => None,
            };
            Detection { language, rival, clarity }
        }
    }

    /// Those of the languages, given the scores of all `tokens`.
    pub(super) fn scores(&self, tokens: &[f32]) -> impl Iterator<Item = f32> {
        self.0.iter().map(|language| tokens[language.token])
    }

    /// For each language, the log of its odds against a new one before anything is heard.
    fn leads(&self, last: Option<&str>, seconds: f32) -> impl Iterator<Item = f32> {
        let last = self.0.iter().position(|language| Some(language.code.as_str()) == last);
        let brevity = last.map_or(0.0, |_| (1.0 - seconds / TELLING_SECONDS).max(0.0));
        let lead = |usage: f32| (usage * (ODDS_AGAINST_NEW - 1.0)).ln_1p();
        self.0.iter().enumerate().map(move |(index, language)| {
            if Some(index) == last {
                lead(language.usage.max(USAGE_OF_LAST)) * (1.0 - brevity)
                    + 2.0 * lead(1.0) * brevity
            } else {
                lead(language.usage) * (1.0 - brevity)
            }
        })
    }
}
