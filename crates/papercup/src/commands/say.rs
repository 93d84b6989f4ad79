use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use papercup_audio::{Audio, device, file};
use papercup_speech::{Clauses, ReplyLanguage, Synthesizer};
use tokio::sync::mpsc;

use crate::{context::Context, speech_engines::Speech, speech_models::SpeechModels, terminal};

const NOTHING_TO_SAY: &str = "there is nothing to say: the text has no words";

pub(super) async fn run(
    context: &Context,
    text: String,
    output: Option<PathBuf>,
) -> Result<ExitCode> {
    let clauses = Clauses::split(&terminal::text_or_stdin(text).await?);
    ensure!(!clauses.is_empty(), NOTHING_TO_SAY);

    let speech =
        Speech::new(&SpeechModels::new(&context.settings)?.patient(), &context.lazy_budget()?)?;
    speech.prepare().await?;
    let (pieces, made) = mpsc::channel(1);
    let deliver = async {
        match output {
            Some(path) => save(made, path).await,
            None => play(made).await,
        }
    };
    tokio::try_join!(speak(&*speech.synthesizer, &clauses, pieces), deliver)?;
    Ok(ExitCode::SUCCESS)
}

async fn speak(
    synthesizer: &dyn Synthesizer,
    clauses: &[String],
    pieces: mpsc::Sender<Audio>,
) -> Result<()> {
    // The first clause alone may be too short to tell.
    let opening = clauses[..clauses.len().min(5)].join(" ");
    let mut language = ReplyLanguage::new(ReplyLanguage::new(None).follow(&opening));
    for clause in clauses {
        synthesizer.speak(clause, language.follow(clause), pieces.clone()).await?;
    }
    Ok(())
}

async fn play(mut made: mpsc::Receiver<Audio>) -> Result<()> {
    let (playback, hangup) = device::loudspeaker(None).await?;
    while let Some(piece) = made.recv().await {
        playback.enqueue(piece).await?;
    }
    playback.drained().await?;
    Ok(hangup.close().await?)
}

async fn save(made: mpsc::Receiver<Audio>, path: PathBuf) -> Result<()> {
    let whole = papercup_speech::join_pieces(made).await;
    ensure!(!whole.samples.is_empty(), NOTHING_TO_SAY);
    Ok(tokio::task::spawn_blocking(move || file::write_wav(&path, &whole)).await??)
}
