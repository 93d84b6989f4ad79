//! Whole sounds from a synthesizer that works in pieces.

use papercup_audio::{Audio, SampleRate};
use tokio::sync::mpsc;

use crate::{Result, Synthesizer};

/// All that [`Synthesizer::speak`] gives, at the rate of its first piece.
pub(crate) async fn joined(
    synthesizer: &impl Synthesizer,
    text: &str,
    language: Option<&str>,
) -> Result<Audio> {
    let (pieces, mut made) = mpsc::channel::<Audio>(1);
    let join = async {
        let nothing = Audio { samples: Vec::new(), rate: SampleRate::SPEECH };
        let mut whole = made.recv().await.unwrap_or(nothing);
        while let Some(piece) = made.recv().await {
            whole.samples.extend(piece.resampled(whole.rate).samples);
        }
        Ok(whole)
    };
    Ok(tokio::try_join!(synthesizer.speak(text, language, pieces), join)?.1)
}
