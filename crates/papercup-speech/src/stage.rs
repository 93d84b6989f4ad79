//! One trait per stage of a call, so that each can be replaced alone.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use papercup_audio::Audio;
use tokio::sync::mpsc;

use crate::Result;
use crate::text::is_unspaced;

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
    /// Whether the transcriber doubts that the words end where the speaker meant them to.
    pub may_be_cut_off: bool,
}

impl Transcript {
    /// Adds the words that were said next. The language stays that of the first words.
    pub(crate) fn append(&mut self, next: Self) {
        if self.text.ends_with(|c| !is_unspaced(c)) && !next.text.is_empty() {
            self.text.push(' ');
        }
        self.text.push_str(&next.text);
        self.language = self.language.take().or(next.language);
    }
}

/// What is known about an utterance before it is transcribed. A transcriber may ignore any of it.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Hints {
    /// Names that may come up, spelt as they should be written, the likeliest first.
    pub names: Arc<[String]>,
    /// The language that the speaker used last.
    pub language: Option<String>,
    /// The same value for each try at one utterance, where each try's audio begins with all of
    /// that of the try before.
    pub draft: Option<Draft>,
    /// The speaker is still talking, so this try only prepares the next, and nobody waits for it.
    pub is_early: bool,
    /// The audio is a passage of a recording, and may hold several sentences and speakers.
    pub is_recording: bool,
}

/// Where a transcriber keeps its work on an utterance that is still growing. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct Draft(Arc<Mutex<Option<Box<dyn Any + Send>>>>);

impl Draft {
    /// Gives `work` what the last call left, or a default. Blocks while another call has it.
    pub fn with<T: Default + Send + 'static, R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let mut slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut kept = slot.take().and_then(|kept| kept.downcast::<T>().ok()).unwrap_or_default();
        let result = work(&mut kept);
        *slot = Some(kept);
        result
    }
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

/// Tells a finished utterance from one that pauses in mid-thought, by its sound.
#[async_trait]
pub trait TurnDetector: Send + Sync {
    /// Whether the speaker of `audio`, which ends in a pause, has finished.
    async fn is_finished(&self, audio: Audio) -> Result<bool>;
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
