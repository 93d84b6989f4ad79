//! Fetches the speech models, and tries the loudspeaker and the microphone with the user.

use std::time::Duration;

use anyhow::{Result, anyhow};
use papercup_audio::{Audio, Capture, Line};
use papercup_speech::{Synthesizer, Transcriber};

use crate::{
    commands::doctor::{
        report::{Finding, Report},
        sound::{self, level, record},
    },
    context::Context,
    terminal,
};

pub(super) const OFFER: &str =
    "Get the speech models (about 1 GB, once), and try the loudspeaker and the microphone?";
const GREETING: &str = "This is papercup. When I have finished, say a few words.";

/// How long the greeting may still be in the room after it has been played.
const ECHO_TAIL: Duration = Duration::from_millis(300);
const TIME_TO_BEGIN: Duration = Duration::from_secs(10);
const TIME_TO_SPEAK: Duration = Duration::from_secs(4);
/// In dBFS, from the least that voice detection needs to where peaks are clipped.
const AUDIBLE: f32 = -50.0;
const QUIET: f32 = -40.0;
const LOUD: f32 = -5.0;

pub(super) async fn try_out(context: &Context) -> Result<bool> {
    let models = sound::models(context).await?;
    let (voice, whisper) = tokio::try_join!(models.voices(), models.whisper())?;
    let greeting = voice.synthesize(GREETING).await?;
    let mut report = Report::default();
    let ready = format!("Whisper {} and the voice {}", models.whisper_model, models.voice);
    report.add("speech", Ok(Finding::Good(ready))).await?;

    let (mut line, echo_control) = sound::line(context).await?;
    terminal::prompt(format!("You should hear: {GREETING}\n")).await?;
    let echo = play(&mut line, greeting).await?;
    terminal::prompt("Speak now.\n").await?;
    let answer = listen(&mut line.capture).await?;
    line.close().await?;

    let finding = match whisper.transcribe(echo).await?.text.is_empty() {
        true => Finding::Good(format!("the greeting did not come back, with {echo_control}")),
        false => Finding::Note(format!(
            "words were heard during the greeting, despite {echo_control}; unless they were yours, \
             turn the loudspeaker down or use headphones"
        )),
    };
    report.add("echo", Ok(finding)).await?;
    let level = level(&answer);
    report.add("microphone", judge(level, &whisper.transcribe(answer).await?.text)).await?;
    Ok(report.is_well())
}

/// Gives what the microphone heard meanwhile.
async fn play(line: &mut Line, sound: Audio) -> Result<Audio> {
    let length = sound.duration() + ECHO_TAIL;
    let play = async {
        line.playback.enqueue(sound).await?;
        anyhow::Ok(line.playback.drained().await?)
    };
    Ok(tokio::try_join!(play, record(&mut line.capture, length))?.1)
}

/// Until a few seconds after the first sound.
async fn listen(capture: &mut Capture) -> Result<Audio> {
    let mut heard = Audio { samples: Vec::new(), rate: capture.rate() };
    while heard.duration() < TIME_TO_BEGIN {
        let part = record(capture, Duration::from_millis(100)).await?;
        heard.samples.extend(&part.samples);
        if level(&part) > AUDIBLE {
            heard.samples.extend(record(capture, TIME_TO_SPEAK).await?.samples);
            break;
        }
    }
    Ok(heard)
}

fn judge(level: f32, words: &str) -> Result<Finding> {
    let heard = format!("at {level:.0} dBFS, you said: {words}");
    match level {
        ..AUDIBLE => Err(anyhow!(
            "nothing was heard; in the system's sound settings, choose the microphone, unmute it, \
             turn it up and let this terminal use it"
        )),
        _ if words.is_empty() => Err(anyhow!(
            "there was sound at {level:.0} dBFS, but no words; speak sooner, or closer to the microphone"
        )),
        ..QUIET => Ok(Finding::Note(format!("it is quiet, so turn it up; {heard}"))),
        LOUD.. => Ok(Finding::Note(format!("it is too loud, so turn it down; {heard}"))),
        _ => Ok(Finding::Good(heard)),
    }
}
