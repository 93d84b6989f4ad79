//! Makes calls as the settings describe them. All calls share one copy of the speech models.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use papercup_agent::{Engine, SpeakerAgent};
use papercup_call::{Call, RealtimeOptions};
use papercup_realtime::Endpoint;
use papercup_speech::SmartTurn;

use crate::{
    context::Context,
    settings::{self, Settings},
    speech_engines::{Ears, Speech},
    speech_models::SpeechModels,
};

#[derive(Clone)]
pub(crate) struct Calls {
    pub(crate) models: SpeechModels,
    pub(crate) ears: Ears,
    pub(crate) speech: Speech,
    /// `None` without a key.
    pub(crate) realtime: Option<RealtimeOptions>,
    mute_on_start: bool,
    closing_word: Option<String>,
    spoken_command_approval: bool,
}

impl Calls {
    /// Checks the settings, and loads nothing yet.
    pub(crate) fn new(context: &Context) -> Result<Self> {
        let settings = &context.settings;
        let models = SpeechModels::new(settings)?;
        let budget = context.lazy_budget()?;
        Ok(Self {
            ears: Ears::new(&models, &budget, context.spoken_languages())?,
            speech: Speech::new(&models, &budget)?,
            models,
            realtime: realtime(settings)?,
            mute_on_start: settings.flag(&settings::MUTE_ON_START)?,
            closing_word: closing_word(settings)?,
            spoken_command_approval: settings.flag(&settings::SPOKEN_COMMAND_APPROVAL)?,
        })
    }

    pub(crate) fn set_local_voice(&mut self, voice: &str) {
        if self.models.voice != voice {
            self.models.voice = voice.into();
            self.speech = self.speech.revoiced(&self.models);
        }
    }

    pub(crate) fn voice_and_model(&self, engine: Engine) -> (String, String) {
        let session =
            self.realtime.as_ref().map(|options| options.session.clone()).unwrap_or_default();
        match engine {
            Engine::Realtime => (session.voice.to_string(), session.model),
            _ => {
                let whisper = format!("Whisper {}", self.models.whisper_model);
                let voice = self.speech.served_by().unwrap_or(&self.models.voice);
                (voice.into(), self.ears.served_by().map_or(whisper, Into::into))
            }
        }
    }

    /// A call that can answer at once. One on Realtime loads the local models only if it falls back.
    pub(crate) async fn prepare(&self, agent: &SpeakerAgent) -> Result<Call> {
        if self.realtime.is_none() || agent.session().settings.engine != Some(Engine::Realtime) {
            tokio::try_join!(self.ears.prepare(), self.speech.prepare())?;
        }
        let (transcriber, synthesizer) = (&self.ears.transcriber, &self.speech.synthesizer);
        let mut call = Call::new(agent.clone(), transcriber.clone(), synthesizer.clone())
            .with_spoken_command_approval(self.spoken_command_approval);
        if let Some(phrase) = &self.closing_word {
            call = call.with_closing_word(phrase);
        }
        if let Some(options) = self.realtime.clone() {
            call = call.with_realtime(options);
        }
        if let Some(path) = self.models.settings.get(&settings::TURN_MODEL) {
            let detector = SmartTurn::load(settings::expand_home(path)).await;
            call = call.with_turn_detector(Arc::new(detector.context(settings::TURN_MODEL.name)?));
        }
        call.handle().set_muted(self.mute_on_start);
        Ok(call)
    }
}

fn closing_word(settings: &Settings) -> Result<Option<String>> {
    let Some(phrase) = settings.get(&settings::CLOSING_WORD) else { return Ok(None) };
    if !phrase.contains(char::is_alphanumeric) {
        return Err(settings::CLOSING_WORD
            .invalid(format!("`{phrase}` has no word to say"))
            .into());
    }
    Ok(Some(phrase.into()))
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
