//! The transcription and speech servers. Only a real request tries the key, model and voice.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use papercup_audio::{Audio, SampleRate};
use papercup_backend::Setting;
use papercup_speech::{SpeechError, Synthesizer, Transcriber};

use super::report::{Finding, Report};
use crate::{
    settings::{self, Settings},
    speech_servers::{self, Served},
};

/// Settings that are invalid have been reported already.
pub(super) async fn check(values: &Settings, report: &mut Report) -> Result<()> {
    if let Ok(Some(Served { engine, name, .. })) = speech_servers::transcriber(values) {
        let request = engine.transcribe(Audio::silence(Duration::from_secs(1), SampleRate::SPEECH));
        let others = [settings::TRANSCRIPTION_KEY, settings::TRANSCRIPTION_MODEL];
        report
            .check("server", answers(request, &name, settings::TRANSCRIPTION_URL, &others))
            .await?;
    }
    if let Ok(Some(Served { engine, name, .. })) = speech_servers::voice(values) {
        let request = engine.synthesize("Hello.");
        let others = [settings::SPEECH_KEY, settings::SPEECH_MODEL, settings::SPEECH_VOICE];
        report.check("server", answers(request, &name, settings::SPEECH_URL, &others)).await?;
    }
    Ok(())
}

async fn answers<T>(
    request: impl Future<Output = Result<T, SpeechError>>,
    name: &str,
    address: Setting,
    others: &[Setting],
) -> Result<Finding> {
    let (address, started) = (address.name, Instant::now());
    request.await.map_err(|error| {
        let others: Vec<_> = others.iter().map(|setting| setting.name).collect();
        anyhow!("{error}; check {address}, {}", others.join(", "))
    })?;
    let seconds = started.elapsed().as_secs_f32();
    Ok(Finding::Good(format!("{name} at {address} answered in {seconds:.1} s")))
}
