//! Speech to text with Whisper, as a direct forward pass on 8-bit weights.

mod cache;
mod checkpoint;
mod decoder;
mod dense;
mod encoder;
mod hypothesis;
mod math;
mod mel;
mod model;
mod narrow;
mod vocabulary;
mod weights;
mod window;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use papercup_audio::{Audio, SampleRate};

use self::model::Model;
use self::vocabulary::Token;
use crate::job::Job;
use crate::recording::speech_samples;
use crate::{
    Earshot, GateOptions, ModelStore, Result, SpeechError, SpeechGate, Transcriber, Transcript,
    transcribe_recording,
};

/// Which Whisper to load.
#[derive(Debug, Clone, PartialEq, Eq)]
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
}

#[async_trait]
impl Transcriber for Whisper {
    async fn transcribe_with(&self, audio: Audio, _: &crate::Hints) -> Result<Transcript> {
        if audio.duration() > SampleRate::SPEECH.duration_of(window::MAX_SAMPLES) {
            return transcribe_recording(self, audio).await;
        }
        let Self { model, languages } = self.clone();
        Job::run(move |job| {
            let samples = speech_samples(audio);
            if !has_voice(&samples) {
                return Ok(Transcript::default());
            }
            Ok(model.decode(job, &samples, &languages)?.into_transcript())
        })
        .await
    }
}

/// Laxer than a call's gate, so that it never overrules one that has heard more of the line.
fn has_voice(samples: &[f32]) -> bool {
    let options = GateOptions { min_speech: Duration::from_millis(60), ..GateOptions::default() };
    let mut gate = SpeechGate::new(Earshot::default(), options);
    samples.chunks(4096).any(|chunk| !gate.push(chunk).is_empty())
}
