//! The transcription and speech servers that the settings name.

use anyhow::{Context as _, Result};
use papercup_backend::Setting;
use papercup_speech::{RemoteTranscriber, RemoteVoice, SpeechServer};

use crate::settings::{self, Settings};

const OPENAI: &str = "https://api.openai.com/v1";

#[derive(Clone)]
pub(crate) struct Served<T> {
    pub(crate) engine: T,
    pub(crate) server: SpeechServer,
    /// Its model or voice, to show.
    pub(crate) name: String,
}

pub(crate) fn transcriber(settings: &Settings) -> Result<Option<Served<RemoteTranscriber>>> {
    let address = &settings::TRANSCRIPTION_URL;
    let Some(server) = server(settings, address, &settings::TRANSCRIPTION_KEY)? else {
        return Ok(None);
    };
    let model = required(settings, &settings::TRANSCRIPTION_MODEL, address)?;
    let mut engine = RemoteTranscriber::new(server.clone(), model);
    if let Some(language) = settings.get(&settings::WHISPER_LANGUAGE) {
        engine = engine.with_language(language);
    }
    Ok(Some(Served { engine, server, name: model.into() }))
}

pub(crate) fn voice(settings: &Settings) -> Result<Option<Served<RemoteVoice>>> {
    let address = &settings::SPEECH_URL;
    let Some(server) = server(settings, address, &settings::SPEECH_KEY)? else { return Ok(None) };
    let model = required(settings, &settings::SPEECH_MODEL, address)?;
    let voice = required(settings, &settings::SPEECH_VOICE, address)?;
    let engine = RemoteVoice::new(server.clone(), model, voice);
    Ok(Some(Served { engine, server, name: voice.into() }))
}

/// OpenAI's key serves only where it would go anyway.
fn server(settings: &Settings, address: &Setting, key: &Setting) -> Result<Option<SpeechServer>> {
    let Some(url) = settings.get(address) else { return Ok(None) };
    let server = SpeechServer::new(url).context(address.name)?;
    let is_openai = server.is_at(settings.get(&settings::OPENAI_URL).unwrap_or(OPENAI));
    let key = settings.get(key).or(settings.get(&settings::OPENAI_KEY).filter(|_| is_openai));
    Ok(Some(match key {
        Some(key) => server.with_key(key.into()),
        None => server,
    }))
}

fn required<'a>(settings: &'a Settings, setting: &Setting, address: &Setting) -> Result<&'a str> {
    let Setting { name, about, .. } = setting;
    settings.get(setting).with_context(|| format!("{} needs {name}: {about}", address.name))
}
