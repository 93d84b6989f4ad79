//! One trait per stage of a call, so that each can be replaced alone.

use std::sync::Arc;

use async_trait::async_trait;
use papercup_audio::Audio;
use tokio::sync::mpsc;

use crate::Result;

/// Scores short frames of one 16 kHz stream. It may keep state from frame to frame.
pub trait VoiceDetector: Send {
    /// How many samples make a frame. It is above zero and never changes.
    fn frame_len(&self) -> usize;

    /// The probability, from 0 to 1, that the next frame holds speech.
    fn probability(&mut self, frame: &[f32]) -> f32;
}

/// What was said.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Transcript {
    /// The words, trimmed. Empty when the audio held no speech.
    pub text: String,
    /// The language's code, such as `en` or `ko`, where there are words and it is known.
    pub language: Option<String>,
}

/// What is known about an utterance before it is transcribed. A transcriber may ignore any of it.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Hints {
    /// Names that may come up, spelt as they should be written, the likeliest first.
    pub names: Arc<[String]>,
    /// The language that the speaker used last.
    pub language: Option<String>,
    /// An earlier transcript of the same audio's beginning. It changes the speed, not the result.
    pub draft: Option<Transcript>,
}

/// Speech to text. One value serves any number of calls.
#[async_trait]
pub trait Transcriber: Send + Sync {
    /// Transcribes an utterance at any sample rate. Audio without speech gives empty text.
    ///
    /// Dropping the future abandons the work.
    async fn transcribe_with(&self, audio: Audio, hints: &Hints) -> Result<Transcript>;

    /// The same, with nothing known beforehand.
    async fn transcribe(&self, audio: Audio) -> Result<Transcript> {
        self.transcribe_with(audio, &Hints::default()).await
    }

    /// Whether it gains from a [`Hints::draft`], so that it is worth transcribing an utterance
    /// that is still under way. A service that charges by the second says no, as is the default.
    fn takes_drafts(&self) -> bool {
        false
    }
}

/// Text to speech. One value serves any number of calls.
#[async_trait]
pub trait Synthesizer: Send + Sync {
    /// Speaks plain text, at a sample rate of the synthesizer's choosing, which may differ from
    /// text to text. Text with nothing to pronounce gives no samples. `language` is the code of
    /// the one that the listener spoke last, and so likely that of the text.
    ///
    /// Dropping the future abandons the work.
    async fn synthesize_in(&self, text: &str, language: Option<&str>) -> Result<Audio>;

    /// The same, with only the text to tell its language.
    async fn synthesize(&self, text: &str) -> Result<Audio> {
        self.synthesize_in(text, None).await
    }

    /// The same speech in pieces, each sent as soon as it is made, to be played with no gap.
    /// Dropping the receiver abandons the work too.
    async fn speak(
        &self,
        text: &str,
        language: Option<&str>,
        pieces: mpsc::Sender<Audio>,
    ) -> Result<()> {
        let whole = self.synthesize_in(text, language).await?;
        Ok(pieces.send(whole).await.map_err(|_| crate::job::Abandoned)?)
    }
}
