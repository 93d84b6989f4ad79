//! Makes calls as the settings describe them. All calls share one copy of the speech models.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context as _, Result};
use futures_util::{
    FutureExt, TryFutureExt,
    future::{BoxFuture, Shared},
};
use papercup_agent::{Engine, SpeakerAgent};
use papercup_audio::Audio;
use papercup_backend::async_trait;
use papercup_call::{Call, RealtimeOptions};
use papercup_realtime::Endpoint;
use papercup_speech::{
    self as speech, Hints, Piper, SpeechError, Synthesizer, Transcriber, Transcript, Whisper,
};

use crate::{
    context::Context,
    settings::{self, Settings},
    speech_models::SpeechModels,
};

#[derive(Clone)]
pub(crate) struct Calls {
    pub(crate) models: SpeechModels,
    pub(crate) whisper: Arc<Lazy<Whisper>>,
    pub(crate) piper: Arc<Lazy<Piper>>,
    /// `None` without a key.
    pub(crate) realtime: Option<RealtimeOptions>,
    mute_on_start: bool,
    spoken_command_approval: bool,
}

impl Calls {
    /// Checks the settings, and loads nothing yet.
    pub(crate) fn new(context: &Context) -> Result<Self> {
        let settings = &context.settings;
        let models = SpeechModels::new(settings)?;
        Ok(Self {
            whisper: Lazy::new(&models, |models| async move { models.whisper().await }),
            piper: Lazy::new(&models, |models| async move { models.piper().await }),
            models,
            realtime: realtime(settings)?,
            mute_on_start: settings.flag(&settings::MUTE_ON_START)?,
            spoken_command_approval: settings.flag(&settings::SPOKEN_COMMAND_APPROVAL)?,
        })
    }

    pub(crate) fn set_local_voice(&mut self, voice: &str) {
        if self.models.voice != voice {
            self.models.voice = voice.into();
            self.piper = Lazy::new(&self.models, |models| async move { models.piper().await });
        }
    }

    pub(crate) fn voice_and_model(&self, engine: Engine) -> (String, String) {
        let session =
            self.realtime.as_ref().map(|options| options.session.clone()).unwrap_or_default();
        match engine {
            Engine::Local => {
                (self.models.voice.clone(), format!("Whisper {}", self.models.whisper_model))
            }
            Engine::Realtime => (session.voice.to_string(), session.model),
        }
    }

    /// A call that can answer at once. One on Realtime loads the local models only if it falls back.
    pub(crate) async fn prepare(&self, agent: &SpeakerAgent) -> Result<Call> {
        if self.realtime.is_none() || agent.session().settings.engine != Some(Engine::Realtime) {
            tokio::try_join!(self.whisper.load(), self.piper.load())?;
        }
        let mut call = Call::new(agent.clone(), self.whisper.clone(), self.piper.clone())
            .with_spoken_command_approval(self.spoken_command_approval);
        if let Some(options) = self.realtime.clone() {
            call = call.with_realtime(options);
        }
        call.handle().set_muted(self.mute_on_start);
        Ok(call)
    }
}

fn realtime(settings: &Settings) -> Result<Option<RealtimeOptions>> {
    let Some(key) = settings.get(&settings::OPENAI_KEY) else { return Ok(None) };
    let mut endpoint = Endpoint::new(key.into());
    if let Some(url) = settings.get(&settings::OPENAI_URL) {
        endpoint = endpoint.with_base_url(url).context(settings::OPENAI_URL.name)?;
    }
    let mut options = RealtimeOptions::new(endpoint);
    options.session.model =
        settings.parse(&settings::REALTIME_MODEL)?.unwrap_or(options.session.model);
    options.session.voice =
        settings.parse(&settings::REALTIME_VOICE)?.unwrap_or(options.session.voice);
    Ok(Some(options))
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

    async fn load(&self) -> Result<Arc<T>> {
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

#[async_trait]
impl Transcriber for Lazy<Whisper> {
    async fn transcribe_with(&self, audio: Audio, hints: &Hints) -> speech::Result<Transcript> {
        self.get().await?.transcribe_with(audio, hints).await
    }

    fn takes_drafts(&self) -> bool {
        true
    }
}

#[async_trait]
impl Synthesizer for Lazy<Piper> {
    async fn speak(
        &self,
        text: &str,
        language: Option<&str>,
        pieces: tokio::sync::mpsc::Sender<Audio>,
    ) -> speech::Result<()> {
        self.get().await?.speak(text, language, pieces).await
    }

    async fn synthesize_in(&self, text: &str, language: Option<&str>) -> speech::Result<Audio> {
        self.get().await?.synthesize_in(text, language).await
    }
}
