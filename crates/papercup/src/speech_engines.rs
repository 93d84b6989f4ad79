//! What hears and what speaks: a server where one is set, and the local models, loaded on first use.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::Result;
use futures_util::{
    FutureExt, TryFutureExt,
    future::{BoxFuture, Shared},
};
use papercup_audio::Audio;
use papercup_backend::async_trait;
use papercup_speech::{
    self as speech, Fallback, Hints, RemoteTranscriber, RemoteVoice, SpeechError, SpeechServer,
    Synthesizer, Transcriber, Transcript, Voices, Whisper,
};
use tokio::sync::mpsc;

use crate::{
    languages::SpokenLanguages,
    speech_budget::LazyBudget,
    speech_models::SpeechModels,
    speech_servers::{self, Served},
};

/// The language of a shorter utterance is too unsure to be remembered.
const SHORTEST_REMEMBERED: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Ears {
    whisper: Arc<Lazy<Whisper>>,
    served: Option<Served<RemoteTranscriber>>,
    pub(crate) transcriber: Arc<dyn Transcriber>,
}

impl Ears {
    /// Checks the settings, and loads nothing yet.
    pub(crate) fn new(
        models: &SpeechModels,
        budget: &LazyBudget,
        languages: SpokenLanguages,
    ) -> Result<Self> {
        let whisper = Lazy::new(models, |models| async move { models.whisper().await });
        let local = Arc::new(LocalEars { whisper: whisper.clone(), languages: languages.into() });
        let served = speech_servers::transcriber(&models.settings)?;
        let transcriber: Arc<dyn Transcriber> = match &served {
            Some(served) => Arc::new(Fallback::new(served.metered(budget), local)),
            None => local,
        };
        Ok(Self { whisper, served, transcriber })
    }

    pub(crate) fn served_by(&self) -> Option<&str> {
        Some(&self.served.as_ref()?.name)
    }

    pub(crate) async fn prepare(&self) -> Result<()> {
        prepare(self.served.as_ref().map(|served| &served.server), &self.whisper).await
    }
}

#[derive(Clone)]
pub(crate) struct Speech {
    pub(crate) voices: Arc<Lazy<Voices>>,
    served: Option<Served<RemoteVoice>>,
    budget: LazyBudget,
    pub(crate) synthesizer: Arc<dyn Synthesizer>,
}

impl Speech {
    /// Checks the settings, and loads nothing yet.
    pub(crate) fn new(models: &SpeechModels, budget: &LazyBudget) -> Result<Self> {
        Ok(Self::with(models, speech_servers::voice(&models.settings)?, budget))
    }

    /// The same server, with other local voices.
    pub(crate) fn revoiced(&self, models: &SpeechModels) -> Self {
        Self::with(models, self.served.clone(), &self.budget)
    }

    fn with(
        models: &SpeechModels,
        served: Option<Served<RemoteVoice>>,
        budget: &LazyBudget,
    ) -> Self {
        let voices = Lazy::new(models, |models| async move { models.voices().await });
        let synthesizer: Arc<dyn Synthesizer> = match &served {
            Some(served) => Arc::new(Fallback::new(served.metered(budget), voices.clone())),
            None => voices.clone(),
        };
        Self { voices, served, budget: budget.clone(), synthesizer }
    }

    pub(crate) fn served_by(&self) -> Option<&str> {
        Some(&self.served.as_ref()?.name)
    }

    pub(crate) async fn prepare(&self) -> Result<()> {
        prepare(self.served.as_ref().map(|served| &served.server), &self.voices).await
    }
}

/// Connects to the server without waiting for it, or else loads the model.
async fn prepare<T>(server: Option<&SpeechServer>, local: &Lazy<T>) -> Result<()>
where
    T: Send + Sync + 'static,
{
    match server.cloned() {
        Some(server) => drop(tokio::spawn(async move { server.warm_up().await })),
        None => drop(local.load().await?),
    }
    Ok(())
}

/// A model that is loaded on first use. The loading outlives a caller who gives up on it, and one
/// that has failed is begun again by the next.
pub(crate) struct Lazy<T> {
    begin: Box<dyn Fn() -> BoxFuture<'static, Result<T>> + Send + Sync>,
    latest: Mutex<Option<Loading<T>>>,
}

type Loading<T> = Shared<BoxFuture<'static, Result<Arc<T>, String>>>;

impl<T: Send + Sync + 'static> Lazy<T> {
    fn new<F>(models: &SpeechModels, load: fn(SpeechModels) -> F) -> Arc<Self>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let models = models.clone();
        let begin = Box::new(move || load(models.clone()).boxed());
        Arc::new(Self { begin, latest: Mutex::default() })
    }

    pub(crate) async fn load(&self) -> Result<Arc<T>> {
        self.loading().await.map_err(anyhow::Error::msg)
    }

    fn loading(&self) -> Loading<T> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        latest.take_if(|loading| matches!(loading.clone().now_or_never(), Some(Err(_))));
        let begin = || {
            let load = (self.begin)().map_ok(Arc::new).map_err(|error| format!("{error:#}"));
            tokio::spawn(load).map(|done| done.map_err(|error| error.to_string())?).boxed().shared()
        };
        latest.get_or_insert_with(begin).clone()
    }

    async fn get(&self) -> speech::Result<Arc<T>> {
        self.load().await.map_err(|error| SpeechError::Engine(error.into()))
    }
}

/// Whisper, with the languages that the user speaks.
struct LocalEars {
    whisper: Arc<Lazy<Whisper>>,
    languages: Arc<SpokenLanguages>,
}

#[async_trait]
impl Transcriber for LocalEars {
    async fn transcribe_with(&self, audio: Audio, hints: &Hints) -> speech::Result<Transcript> {
        let whisper = self.whisper.get().await?.expecting(&self.languages.expected().await);
        let is_telling = !hints.is_early && audio.duration() >= SHORTEST_REMEMBERED;
        let transcript = whisper.transcribe_with(audio, hints).await?;
        if is_telling
            && !transcript.may_be_cut_off
            && let Some(code) = &transcript.language
        {
            self.languages.heard(code).await;
        }
        Ok(transcript)
    }

    fn takes_drafts(&self) -> bool {
        true
    }
}

#[async_trait]
impl Synthesizer for Lazy<Voices> {
    async fn speak(
        &self,
        text: &str,
        language: Option<&str>,
        pieces: mpsc::Sender<Audio>,
    ) -> speech::Result<()> {
        self.get().await?.speak(text, language, pieces).await
    }

    async fn synthesize_in(&self, text: &str, language: Option<&str>) -> speech::Result<Audio> {
        self.get().await?.synthesize_in(text, language).await
    }
}
