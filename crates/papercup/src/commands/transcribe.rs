use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use papercup_audio::{Audio, SampleRate, file};
use papercup_speech::transcribe_recording;

use crate::{context::Context, speech_engines::Ears, speech_models::SpeechModels, terminal};

/// A file that cannot be read gets an empty line, so that the lines still match the files.
pub(super) async fn run(context: &Context, files: Vec<PathBuf>) -> Result<ExitCode> {
    let models = SpeechModels::new(&context.settings)?;
    let ears = Ears::new(&models, &context.lazy_budget()?, context.spoken_languages().read_only())?;
    let mut all_read = true;
    for path in &files {
        match read(path).await {
            Ok(audio) => {
                // Only now: a wrong name should not cost a download.
                ears.prepare().await?;
                let transcript = transcribe_recording(&*ears.transcriber, audio).await?;
                if transcript.text.is_empty() {
                    terminal::note(format!("no speech was heard in {}", path.display())).await;
                }
                terminal::print(format!("{}\n", transcript.text.replace('\n', " "))).await?;
            }
            Err(error) => {
                all_read = false;
                terminal::note(error).await;
                if files.len() > 1 {
                    terminal::print("\n").await?;
                }
            }
        }
    }
    Ok(super::exit_code(all_read))
}

async fn read(path: &Path) -> Result<Audio> {
    let path = path.to_owned();
    Ok(tokio::task::spawn_blocking(move || file::read_speech(&path, SampleRate::SPEECH)).await??)
}
