//! The transcription and speech servers that the settings name.

use anyhow::{Context as _, Result};
use papercup_agent::SpeechPrice;
use papercup_backend::Setting;
use papercup_speech::{RemoteTranscriber, RemoteVoice, SpeechServer};

use crate::{
    settings::{self, Settings},
    speech_budget::{LazyBudget, Metered},
};

const OPENAI: &str = "https://api.openai.com/v1";

#[derive(Clone)]
pub(crate) struct Served<T> {
    pub(crate) engine: T,
    pub(crate) server: SpeechServer,
    /// Its model or voice, to show.
    pub(crate) name: String,
    /// Its model, if the server takes a key and so presumably charges.
    paid_model: Option<String>,
}

impl<T: Clone> Served<T> {
    pub(crate) fn metered(&self, budget: &LazyBudget) -> Metered<T> {
        let price = self.paid_model.as_deref().and_then(SpeechPrice::listed);
        Metered { engine: self.engine.clone(), price, budget: budget.clone() }
    }
}

/// The paid speech models in the settings whose price is not known. A setting that is not valid is
/// reported when it is used.
pub(crate) fn unpriced_models(settings: &Settings) -> Vec<String> {
    let models = [
        transcriber(settings).ok().flatten().and_then(|served| served.paid_model),
        voice(settings).ok().flatten().and_then(|served| served.paid_model),
        settings.get(&settings::REALTIME_MODEL).map(Into::into),
    ];
    models.into_iter().flatten().filter(|model| SpeechPrice::listed(model).is_none()).collect()
}

pub(crate) fn transcriber(settings: &Settings) -> Result<Option<Served<RemoteTranscriber>>> {
    let address = &settings::TRANSCRIPTION_URL;
    let Some((server, is_paid)) = server(settings, address, &settings::TRANSCRIPTION_KEY)? else {
        return Ok(None);
    };
    let model = required(settings, &settings::TRANSCRIPTION_MODEL, address)?;
    let mut engine = RemoteTranscriber::new(server.clone(), model);
    if let Some(language) = settings.get(&settings::WHISPER_LANGUAGE) {
        engine = engine.with_language(language);
    }
    Ok(Some(Served {
        engine,
        server,
        name: model.into(),
        paid_model: is_paid.then(|| model.into()),
    }))
}

pub(crate) fn voice(settings: &Settings) -> Result<Option<Served<RemoteVoice>>> {
    let address = &settings::SPEECH_URL;
    let Some((server, is_paid)) = server(settings, address, &settings::SPEECH_KEY)? else {
        return Ok(None);
    };
    let model = required(settings, &settings::SPEECH_MODEL, address)?;
    let voice = required(settings, &settings::SPEECH_VOICE, address)?;
    let engine = RemoteVoice::new(server.clone(), model, voice);
    Ok(Some(Served {
        engine,
        server,
        name: voice.into(),
        paid_model: is_paid.then(|| model.into()),
    }))
}

/// Also gives whether it gets a key. OpenAI's key serves only where it would go anyway.
fn server(
    settings: &Settings,
    address: &Setting,
    key: &Setting,
) -> Result<Option<(SpeechServer, bool)>> {
    let Some(url) = settings.get(address) else { return Ok(None) };
    let server = SpeechServer::new(url).context(address.name)?;
    let is_openai = server.is_at(settings.get(&settings::OPENAI_URL).unwrap_or(OPENAI));
    let key = settings.get(key).or(settings.get(&settings::OPENAI_KEY).filter(|_| is_openai));
    Ok(Some(match key {
        Some(key) => (server.with_key(key.into()), true),
        None => (server, false),
    }))
}

fn required<'a>(settings: &'a Settings, setting: &Setting, address: &Setting) -> Result<&'a str> {
    let Setting { name, about, .. } = setting;
    settings.get(setting).with_context(|| format!("{} needs {name}: {about}", address.name))
}
