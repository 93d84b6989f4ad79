//! Speech to text with Whisper, as a direct forward pass on 8-bit weights.

mod attention;
mod cache;
mod checkpoint;
mod decoder;
mod dense;
mod encoder;
mod hypothesis;
mod language;
mod math;
mod model;
mod names;
mod narrow;
mod passage;
mod search;
mod timeline;
mod utterance;
mod vocabulary;
mod weights;
mod window;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use papercup_audio::{Audio, SampleRate};

use self::language::Languages;
use self::model::Model;
use self::utterance::Utterance;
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
    languages: Languages,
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
            None => Languages::new(all),
            Some(code) => match all.iter().find(|(known, _)| known.eq_ignore_ascii_case(&code)) {
                Some(language) => Languages::new(std::slice::from_ref(language)),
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

    /// The same model, for a speaker who uses each language as often as its code occurs in `spoken`.
    /// An accent then does not pass for another language, and clear speech in any is still detected.
    #[must_use]
    pub fn expecting(&self, spoken: &[String]) -> Self {
        Self { model: self.model.clone(), languages: self.languages.used_as_in(spoken) }
    }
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
