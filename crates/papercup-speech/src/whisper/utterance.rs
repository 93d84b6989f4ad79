//! One utterance, which may be transcribed again and again as it grows.

use std::time::Duration;

use papercup_audio::SampleRate;

use super::hypothesis::Hypothesis;
use super::model::Heard;
use super::vocabulary::Token;
use super::{Whisper, names, search};
use crate::job::Job;
use crate::{Earshot, GateOptions, Hints, Result, SpeechGate, Transcript};

/// What one try leaves to the next.
#[derive(Default)]
pub(super) struct Utterance {
    has_voice: bool,
    heard: Heard,
    hypothesis: Option<Hypothesis>,
}

impl Utterance {
    pub(super) fn transcribe(
        &mut self,
        whisper: &Whisper,
        job: &Job,
        samples: &[f32],
        hints: &Hints,
    ) -> Result<Transcript> {
        let Whisper { model, languages } = whisper;
        let vocabulary = &model.vocabulary;
        self.has_voice = !samples.is_empty() && (self.has_voice || has_voice(samples));
        if !self.has_voice {
            return Ok(Transcript::default());
        }
        model.listen(job, samples, hints.is_early, &mut self.heard)?;

        let usual = languages.iter().find(|(code, _)| Some(code) == hints.language.as_ref());
        let usual = usual.map(|&(_, token)| token);
        let lead = |token| if Some(token) == usual { lead_of_usual_language(samples) } else { 0.0 };
        let likeliest = |scores: &[f32]| {
            let score = |&(_, token): &(_, Token)| scores[token] + lead(token);
            languages[search::best(languages.iter().map(score))].1
        };
        let language = usual.unwrap_or(languages[0].1);
        let plain = self.hypothesis.get_or_insert(Hypothesis { language, ..Hypothesis::default() });
        *plain = model.decode(job, &self.heard, &[], plain, likeliest)?;
        let transcript = plain.transcript(vocabulary);
        if hints.is_early {
            return Ok(transcript);
        }

        let names = names::sounding_like(&transcript.text, &hints.names, |word| {
            vocabulary.is_one_token(word)
        });
        let spelt_right =
            |heard: &Transcript| names.iter().filter(|name| heard.text.contains(*name)).count();
        if spelt_right(&transcript) == names.len() {
            return Ok(transcript);
        }
        let prompted = model
            .decode(job, &self.heard, &vocabulary.prompt(&names), plain, |_| plain.language)?;
        let prompted = prompted.transcript(vocabulary);
        // A prompt that brings in no name can only have done harm.
        Ok(if spelt_right(&prompted) > spelt_right(&transcript) { prompted } else { transcript })
    }
}

/// By how much, as a log of odds, another language must beat the one that was spoken last. A word
/// or two say little about their language, and a sentence says much.
fn lead_of_usual_language(samples: &[f32]) -> f32 {
    (6.0 - 1.5 * SampleRate::SPEECH.duration_of(samples.len()).as_secs_f32()).max(1.5)
}

/// Laxer than a call's gate, so that it never overrules one that has heard more of the line.
fn has_voice(samples: &[f32]) -> bool {
    let options = GateOptions { min_speech: Duration::from_millis(60), ..GateOptions::default() };
    let mut gate = SpeechGate::new(Earshot::default(), options);
    samples.chunks(4096).any(|chunk| !gate.push(chunk).is_empty())
}
