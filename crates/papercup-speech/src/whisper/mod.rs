//! Speech to text with Whisper, as a direct forward pass on 8-bit weights.

mod attention;
mod cache;
mod checkpoint;
mod decoder;
mod dense;
mod encoder;
mod hypothesis;
mod math;
mod model;
mod names;
mod narrow;
mod passage;
mod search;
mod utterance;
mod vocabulary;
mod weights;
mod window;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use papercup_audio::{Audio, SampleRate};

use self::model::Model;
use self::utterance::Utterance;
use self::vocabulary::Token;
use crate::job::Job;
use crate::recording::speech_samples;
use crate::{
    Hints, ModelStore, Result, SpeechError, Transcriber, Transcript, transcribe_recording,
};

/// Which Whisper to load.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct WhisperOptions {
    /// A size (`tiny`, `base`, `small`, `medium`, `large-v3-turbo`, …), or a folder with
    /// `config.json`, `tokenizer.json` and `model.safetensors`. `small` by default.
    pub model: String,
    /// The code of the language that is spoken. By default it is detected in each utterance.
    pub language: Option<String>,
}

impl Default for WhisperOptions {
    fn default() -> Self {
        Self { model: "small".into(), language: None }
    }
}

/// The local [`Transcriber`], for audio of any length. Clones share the model.
#[derive(Clone)]
pub struct Whisper {
    model: Arc<Model>,
    /// Those to choose from. Never empty.
    languages: Arc<[(String, Token)]>,
}

impl fmt::Debug for Whisper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Whisper").finish_non_exhaustive()
    }
}

impl Whisper {
    /// Loads the model, first downloading and converting it unless `store` has it.
    pub async fn load(store: &ModelStore, options: WhisperOptions) -> Result<Self> {
        let model = cache::load(store, &options.model).await?;
        let all = &model.vocabulary.languages;
        let languages = match options.language {
            None => all.as_slice().into(),
            Some(code) => match all.iter().find(|(known, _)| known.eq_ignore_ascii_case(&code)) {
                Some(language) => [language.clone()].into(),
                None => {
                    let mut known: Vec<&str> = all.iter().map(|(code, _)| code.as_str()).collect();
                    known.sort_unstable();
                    let known = known.join(", ");
                    return Err(SpeechError::UnknownLanguage { code, known });
                }
            },
        };
        Ok(Self { model: Arc::new(model), languages })
    }

    fn language_token(&self, code: Option<&str>) -> Option<Token> {
        self.languages.iter().find(|(known, _)| Some(known.as_str()) == code).map(|found| found.1)
    }

    /// The language to assume until it is detected.
    fn likely_language(&self, usual: Option<&str>) -> Token {
        self.language_token(usual).unwrap_or(self.languages[0].1)
    }

    /// Picks the language of `samples` from the scores of all tokens. The `usual` one has a lead.
    fn language_chooser(
        &self,
        usual: Option<&str>,
        samples: &[f32],
    ) -> impl Fn(&[f32]) -> Token + Sync {
        let (usual, lead) = (self.language_token(usual), lead_of_usual_language(samples));
        move |scores| {
            let lead = |token| if Some(token) == usual { lead } else { 0.0 };
            let scores = self.languages.iter().map(|&(_, token)| scores[token] + lead(token));
            self.languages[search::best(scores)].1
        }
    }
}

/// By how much, as a log of odds, another language must beat the one that was spoken last. A word
/// or two say little about their language, and a sentence says much.
fn lead_of_usual_language(samples: &[f32]) -> f32 {
    (6.0 - 1.5 * SampleRate::SPEECH.duration_of(samples.len()).as_secs_f32()).max(1.5)
}

#[async_trait]
impl Transcriber for Whisper {
    async fn transcribe_with(&self, audio: Audio, hints: &Hints) -> Result<Transcript> {
        if audio.duration() > SampleRate::SPEECH.duration_of(window::MAX_SAMPLES) {
            return transcribe_recording(self, audio).await;
        }
        let (whisper, hints) = (self.clone(), hints.clone());
        Job::run(move |job| {
            let samples = speech_samples(audio);
            if hints.is_recording {
                return passage::transcribe(&whisper, job, &samples, hints.language.as_deref());
            }
            hints.draft.clone().unwrap_or_default().with(|utterance: &mut Utterance| {
                utterance.transcribe(&whisper, job, &samples, &hints)
            })
        })
        .await
    }

    fn takes_drafts(&self) -> bool {
        true
    }
}
