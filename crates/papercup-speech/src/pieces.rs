//! Whole sounds from a synthesizer that works in pieces.

use papercup_audio::{Audio, SampleRate};
use tokio::sync::mpsc;

use crate::{Result, Synthesizer};

/// All the pieces from [`Synthesizer::speak`] as one sound, at the rate of the first.
pub async fn join_pieces(mut pieces: mpsc::Receiver<Audio>) -> Audio {
    // Pieces of one rate are resampled together, or their joins would click.
    let mut runs: Vec<Audio> = Vec::new();
    while let Some(piece) = pieces.recv().await {
        match runs.last_mut() {
            Some(run) if run.rate == piece.rate => run.samples.extend(piece.samples),
            _ => runs.push(piece),
        }
    }
    let join = |mut whole: Audio, run: Audio| {
        whole.samples.extend(run.resampled(whole.rate).samples);
        whole
    };
    runs.into_iter().reduce(join).unwrap_or(Audio { samples: Vec::new(), rate: SampleRate::SPEECH })
}

pub(crate) async fn joined(
    synthesizer: &impl Synthesizer,
    text: &str,
    language: Option<&str>,
) -> Result<Audio> {
    let (pieces, made) = mpsc::channel(1);
    let join = async { Ok(join_pieces(made).await) };
    Ok(tokio::try_join!(synthesizer.speak(text, language, pieces), join)?.1)
}
