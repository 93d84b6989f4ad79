//! Speech models and audio devices, checked in silence.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use papercup_agent::Engine;
use papercup_audio::{Audio, Capture, Line, SampleRate, device};
use papercup_realtime::client::Connection;
use papercup_speech::{SpeechError, Synthesizer, Transcriber};

use super::report::{Finding, Report, patiently};
use crate::{
    call_choices::{CallChoices, name_of},
    calls::Calls,
    context::Context,
    settings,
    speech_models::SpeechModels,
};

/// Under the noise of any live microphone, in dBFS.
const SILENCE: f32 = -90.0;

pub(super) async fn check(context: &Context, report: &mut Report) -> Result<()> {
    report.check("speech", speech(context)).await?;
    if matches!(context.settings.parse(&settings::ENGINE), Ok(Some(Engine::Realtime))) {
        report.check("realtime", realtime(context)).await?;
    }
    match patiently("microphone", microphone(context)).await {
        Ok(finding) => {
            report.add("microphone", Ok(finding)).await?;
            report.check("echo", echo_control(context)).await
        }
        // A server that runs the bot needs none.
        Err(error) if context.settings.get(&settings::DISCORD_TOKEN).is_some() => {
            let note = format!("only Discord can carry a call: {error:#}");
            report.add("microphone", Ok(Finding::Note(note))).await
        }
        Err(error) => report.add("microphone", Err(error)).await,
    }
}

/// Has the voice say something, and Whisper hear it.
async fn speech(context: &Context) -> Result<Finding> {
    let models = models(context).await?.offline();
    let loaded = async { anyhow::Ok((models.voices().await?, models.whisper().await?)) };
    let (voice, whisper) = match loaded.await {
        Err(error) if matches!(error.downcast_ref(), Some(SpeechError::NotDownloaded(_))) => {
            let fix = "`papercup init sound` or the first call fetches it";
            return Ok(Finding::Note(format!("{error}; {fix}")));
        }
        loaded => loaded?,
    };
    let sound = voice.synthesize("Hello, can you hear me on this line?").await?;
    let started = Instant::now();
    let heard = whisper.transcribe(sound).await?.text;
    let SpeechModels { whisper_model, voice, .. } = models;
    ensure!(!heard.is_empty(), "Whisper {whisper_model} hears no words from {voice}; try others");
    let seconds = started.elapsed().as_secs_f32();
    Ok(Finding::Good(format!("Whisper {whisper_model} heard {voice} in {seconds:.1} s: {heard}")))
}

/// Opens a session and sends it no sound.
async fn realtime(context: &Context) -> Result<Finding> {
    let options = Calls::new(context)?.realtime;
    let options = options.context("VOICE_ENGINE is realtime, which needs OPENAI_API_KEY")?;
    Connection::open(&options.endpoint, &options.session).await?.close().await;
    Ok(Finding::Good(format!("the key opens a session with {}", options.session.model)))
}

async fn microphone(context: &Context) -> Result<Finding> {
    let options = picked(context).await?.devices(true).await?;
    let name = name_of(&device::list().await?.microphones, options.microphone.as_deref());
    let (mut line, _) = device::line(options, SampleRate::SPEECH).await?;
    let level = level(&record(&mut line.capture, Duration::from_secs(1)).await?);
    line.close().await?;
    Ok(match level > SILENCE {
        true => Finding::Good(format!("{name}, at {level:.0} dBFS")),
        false => Finding::Note(format!(
            "{name} gives pure silence, and may be muted; `papercup init sound` tries it"
        )),
    })
}

async fn echo_control(context: &Context) -> Result<Finding> {
    let (line, echo_control) = line(context).await?;
    line.close().await?;
    Ok(Finding::Good(echo_control.to_string()))
}

/// The models that a call would use.
pub(crate) async fn models(context: &Context) -> Result<SpeechModels> {
    Ok(picked(context).await?.voices(&Calls::new(context)?, &context.settings).models)
}

/// The line that a call would use.
pub(crate) async fn line(context: &Context) -> Result<(Line, device::EchoControl)> {
    Ok(device::line(picked(context).await?.devices(false).await?, SampleRate::SPEECH).await?)
}

async fn picked(context: &Context) -> Result<CallChoices> {
    CallChoices::load(&context.store().await?).await
}

pub(crate) async fn record(capture: &mut Capture, length: Duration) -> Result<Audio> {
    let mut sound = Audio { samples: Vec::new(), rate: capture.rate() };
    while sound.duration() < length {
        match capture.next().await.context("the microphone has stopped")? {
            Ok(frame) => sound.samples.extend(frame.samples),
            Err(error) if error.is_fatal() => return Err(error.into()),
            Err(_) => {}
        }
    }
    Ok(sound)
}

/// Of the loudest tenth of a second, in dBFS.
pub(crate) fn level(sound: &Audio) -> f32 {
    let length = sound.rate.samples_in(Duration::from_millis(100));
    let power = |part: &[f32]| part.iter().map(|sample| sample * sample).sum::<f32>();
    10.0 * (sound.samples.chunks(length).map(power).fold(0.0, f32::max) / length as f32).log10()
}
