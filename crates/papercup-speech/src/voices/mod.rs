//! Text to speech with Piper's voices.

mod espeak;
mod graph;
mod phrase;
mod piper;
mod script;
mod utterance;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use papercup_audio::Audio;
use tokio::sync::mpsc;

use self::espeak::Espeak;
use self::phrase::Phrase;
use self::piper::Voice;
use self::utterance::{Utterance, gain_for};
use crate::job::{Abandoned, Job};
use crate::pieces;
use crate::{ModelStore, Result, SpeechError, Synthesizer};

/// Frames in the first slice of a sentence. Each further one has twice as many, up to the most.
const FIRST_SLICE: usize = 32;
const MAX_SLICE: usize = 128;

/// Which Piper voice to load.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PiperOptions {
    /// A name from `rhasspy/piper-voices`, or the path of an `.onnx` file that has its
    /// `.onnx.json` beside it. `en_US-ljspeech-medium` by default.
    pub voice: String,
    /// The espeak-ng program. By default the system looks for it on the `PATH`.
    pub espeak: PathBuf,
}

impl Default for PiperOptions {
    fn default() -> Self {
        Self { voice: "en_US-ljspeech-medium".into(), espeak: "espeak-ng".into() }
    }
}

/// The local [`Synthesizer`], for text of any length. Clones share the voice.
///
/// Its speech starts at once and ends with the pause that the text's last punctuation calls for.
#[derive(Clone)]
pub struct Piper {
    voice: Arc<Voice>,
    gain: f32,
    espeak: Arc<Espeak>,
}

impl fmt::Debug for Piper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Piper").finish_non_exhaustive()
    }
}

impl Piper {
    /// Checks espeak-ng and loads the voice, first downloading it unless `store` has it.
    pub async fn load(store: &ModelStore, options: PiperOptions) -> Result<Self> {
        let espeak = Arc::new(Espeak::new(options.espeak));
        espeak.phonemes("en", "a").await?;
        let voice = Arc::new(Voice::load(store, &options.voice).await?);
        let (phonemes, same) = (espeak.phonemes(voice.espeak_voice(), "1 2").await?, voice.clone());
        let sample = Job::run(move |job| {
            let frames = job.step(|| same.frames(&phonemes))??;
            job.step(|| same.sound(&frames, 0..frames.len()))?
        });
        let gain = gain_for(&sample.await?).ok_or_else(|| SpeechError::engine("it is silent"))?;
        espeak.stand_by(voice.espeak_voice());
        Ok(Self { voice, gain, espeak })
    }

    async fn say(&self, phrases: &[Phrase<'_>], pieces: &mpsc::Sender<Audio>) -> Result<()> {
        let mut phonemes = String::new();
        for phrase in phrases {
            let words = self.espeak.phonemes(self.voice.espeak_voice(), phrase.text).await?;
            if !words.is_empty() {
                phonemes.push_str(&words);
                phonemes.extend(phrase.mark);
                phonemes.push(' ');
            }
        }
        if phonemes.is_empty() {
            return Ok(());
        }
        let mark = phrases.last().and_then(|phrase| phrase.mark);
        let mut utterance = Utterance::new(self.voice.rate, self.gain);
        let (voice, pieces) = (Arc::clone(&self.voice), pieces.clone());
        Job::run(move |job| {
            let send = |piece| pieces.blocking_send(piece).map_err(|_| Abandoned);
            let frames = job.step(|| voice.frames(&phonemes))??;
            let (mut start, mut len) = (0, FIRST_SLICE);
            while start < frames.len() {
                let (end, began) = (frames.len().min(start + len), Instant::now());
                utterance.push(&job.step(|| voice.sound(&frames, start..end))??);
                // On a slow machine a late start is better than a gap within a word.
                if end < frames.len() && utterance.ready() > began.elapsed() * 3 {
                    send(utterance.take())?;
                }
                (start, len) = (end, MAX_SLICE.min(len * 2));
            }
            Ok(send(utterance.finish(mark))?)
        })
        .await
    }

    async fn say_foreign(&self, language: &str, phrases: &[Phrase<'_>]) -> Result<Audio> {
        let text: String = phrases.iter().map(|phrase| phrase.text).collect();
        let audio = self.espeak.speak(language, &text).await?;
        let mut utterance = Utterance::new(audio.rate, gain_for(&audio.samples).unwrap_or(0.0));
        utterance.push(&audio.samples);
        Ok(utterance.finish(phrases.last().and_then(|phrase| phrase.mark)))
    }
}

#[async_trait]
impl Synthesizer for Piper {
    async fn synthesize_in(&self, text: &str, language: Option<&str>) -> Result<Audio> {
        pieces::joined(self, text, language).await
    }

    async fn speak(&self, text: &str, _: Option<&str>, pieces: mpsc::Sender<Audio>) -> Result<()> {
        for run in script::runs(text, self.voice.espeak_voice())? {
            for phrases in phrase::utterances(run.text) {
                match run.foreign {
                    None => self.say(&phrases, &pieces).await?,
                    Some(language) => {
                        let audio = self.say_foreign(language, &phrases).await?;
                        pieces.send(audio).await.map_err(|_| Abandoned)?;
                    }
                }
            }
        }
        self.espeak.stand_by(self.voice.espeak_voice());
        Ok(())
    }
}
