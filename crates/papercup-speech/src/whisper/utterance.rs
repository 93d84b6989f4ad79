//! One utterance, which may be transcribed again and again as it grows.

use std::time::Duration;

use super::hypothesis::Hypothesis;
use super::language::Detection;
use super::model::Heard;
use super::names::{self, Familiarity};
use super::timeline::{Scorer, Timeline};
use super::{Whisper, passage};
use crate::job::Job;
use crate::recording::SECOND;
use crate::{Earshot, GateOptions, Hints, Result, SpeechGate, Transcript};

/// How much less likely, as a log, a transcript with names may be than the plain one. A prompt can
/// force a name into ordinary words, but leaves the model less sure of them.
const LEEWAY_FOR_NAMES: f32 = 0.5;
/// So much more sound after a pause should bring more words.
const SHORTEST_SEQUEL: usize = SECOND / 2;

/// What one try leaves to the next.
#[derive(Default)]
pub(super) struct Utterance {
    has_voice: bool,
    heard: Heard,
    hypothesis: Option<Hypothesis>,
    /// The words and the number of samples at the last pause.
    at_pause: Option<(String, usize)>,
    has_lost_words: bool,
    timeline: Timeline,
}

impl Utterance {
    pub(super) fn transcribe(
        &mut self,
        whisper: &Whisper,
        job: &Job,
        samples: &[f32],
        hints: &Hints,
    ) -> Result<Transcript> {
        let usual = hints.language.as_deref();
        let scorer = Scorer { whisper, job, heard: &self.heard };
        if !hints.is_early
            && let Some(change) = self.timeline.change(&scorer, samples, None)?
        {
            return passage::in_two_languages(whisper, job, samples, usual, change);
        }
        let transcript = self.decode(whisper, job, samples, hints)?;
        if hints.is_early {
            // Only drafts score languages, since nobody waits for them.
            if self.has_voice {
                self.timeline.extend(&Scorer { whisper, job, heard: &self.heard }, samples)?;
            }
            return Ok(transcript);
        }
        // Looking for an omission delays the reply, so it takes a sign of one.
        let earlier = self.at_pause.replace((transcript.text.clone(), samples.len()));
        self.has_lost_words |= earlier.is_some_and(|(text, len)| {
            !text.is_empty()
                && samples.len() >= len + SHORTEST_SEQUEL
                && !passage::goes_on_from(&transcript.text, &text)
        });
        if !self.has_lost_words {
            return Ok(transcript);
        }
        let heard = &mut self.heard;
        let recovered =
            passage::recover_omission(whisper, job, samples, usual, heard, &transcript)?;
        self.has_lost_words = recovered.is_some();
        Ok(recovered.unwrap_or(transcript))
    }

    fn decode(
        &mut self,
        whisper: &Whisper,
        job: &Job,
        samples: &[f32],
        hints: &Hints,
    ) -> Result<Transcript> {
        let model = &whisper.model;
        let vocabulary = &model.vocabulary;
        self.has_voice = !samples.is_empty() && (self.has_voice || has_voice(samples));
        if !self.has_voice {
            return Ok(Transcript::default());
        }
        model.listen(job, samples, hints.is_early, &mut self.heard)?;

        let usual = hints.language.as_deref();
        let likeliest = whisper.languages.chooser(usual, samples);
        let language = whisper.languages.likeliest(usual);
        let plain = self.hypothesis.get_or_insert(Hypothesis { language, ..Hypothesis::default() });
        *plain = model.decode(job, &self.heard, &[], plain, likeliest)?;
        if !hints.is_early {
            *plain = model.reconsider(job, &self.heard, plain.clone())?;
        }
        let transcript = plain.transcript(vocabulary);
        if hints.is_early || transcript.text.is_empty() {
            return Ok(transcript);
        }

        let doubted = plain.doubted_words(vocabulary);
        let familiarity = |word: &str| match word {
            _ if vocabulary.is_common(word) => Familiarity::Common,
            _ if doubted.iter().any(|it| it == word) && !vocabulary.is_compound(word) => {
                Familiarity::Doubted
            }
            _ => Familiarity::Rare,
        };
        let hear_with = |names: &[&str]| {
            let prompt = vocabulary.prompt(names);
            let same_language = Detection::settled(plain.language, plain.language_probability);
            let prompted = model.decode(job, &self.heard, &prompt, plain, same_language)?;
            let fits = prompted.log_probability() >= plain.log_probability() - LEEWAY_FOR_NAMES;
            Ok(if fits { prompted.transcript(vocabulary).text } else { String::new() })
        };
        let text = names::respell(&transcript.text, &hints.names, familiarity, hear_with)?;
        Ok(Transcript { text, ..transcript })
    }
}

/// Laxer than a call's gate, so that it never overrules one that has heard more of the line.
pub(super) fn has_voice(samples: &[f32]) -> bool {
    let options = GateOptions { min_speech: Duration::from_millis(60), ..GateOptions::default() };
    let mut gate = SpeechGate::new(Earshot::default(), options);
    samples.chunks(4096).any(|chunk| !gate.push(chunk).is_empty())
}
