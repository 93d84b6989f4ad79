//! Text to speech with Piper's voices.

mod espeak;
mod phrase;
mod script;
mod voice;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use papercup_audio::{Audio, SampleRate};

use self::espeak::Espeak;
use self::phrase::Phrase;
use self::voice::Voice;
use crate::job::Job;
use crate::text::ends_sentence;
use crate::{ModelStore, Result, Synthesizer};

/// Each utterance is brought to this peak, which leaves room for resampling.
const PEAK: f32 = 0.8;
/// Below this share of the peak, the ends of an utterance count as silence.
const SILENCE: f32 = 0.01;
/// Kept before and after what is above [`SILENCE`], for soft consonants.
const LEAD_IN: Duration = Duration::from_millis(10);
const LEAD_OUT: Duration = Duration::from_millis(30);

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
    espeak: Espeak,
}

impl fmt::Debug for Piper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Piper").finish_non_exhaustive()
    }
}

impl Piper {
    /// Checks espeak-ng and loads the voice, first downloading it unless `store` has it.
    pub async fn load(store: &ModelStore, options: PiperOptions) -> Result<Self> {
        let espeak = Espeak(options.espeak);
        espeak.phonemes("en", "a").await?;
        let voice = Arc::new(Voice::load(store, &options.voice).await?);
        espeak.phonemes(voice.espeak_voice(), "a").await?;
        Ok(Self { voice, espeak })
    }

    async fn speak(&self, phrases: &[Phrase<'_>]) -> Result<Vec<f32>> {
        // With no word boundary before it, the voice slurs the first sound: "Yes" becomes "Ness".
        let mut phonemes = String::from(" ");
        for phrase in phrases {
            let words = self.espeak.phonemes(self.voice.espeak_voice(), phrase.text).await?;
            if !words.is_empty() {
                phonemes.push_str(&words);
                phonemes.extend(phrase.mark);
                phonemes.push(' ');
            }
        }
        if phonemes == " " {
            return Ok(Vec::new());
        }
        let voice = Arc::clone(&self.voice);
        Job::run(move |job| job.step(|| voice.speak(&phonemes))?).await
    }

    async fn speak_foreign(&self, language: &str, phrases: &[Phrase<'_>]) -> Result<Vec<f32>> {
        let text: String = phrases.iter().map(|phrase| phrase.text).collect();
        let audio = self.espeak.speak(language, &text).await?;
        Ok(audio.resampled(self.voice.rate).samples)
    }
}

#[async_trait]
impl Synthesizer for Piper {
    async fn synthesize_in(&self, text: &str, _: Option<&str>) -> Result<Audio> {
        let rate = self.voice.rate;
        let mut samples = Vec::new();
        for run in script::runs(text, self.voice.espeak_voice())? {
            for phrases in phrase::utterances(run.text) {
                let speech = match run.foreign {
                    None => self.speak(&phrases).await?,
                    Some(language) => self.speak_foreign(language, &phrases).await?,
                };
                let mark = phrases.last().and_then(|phrase| phrase.mark);
                samples.extend(finished(&speech, mark, rate));
            }
        }
        Ok(Audio { samples, rate })
    }
}

/// `speech` levelled and trimmed, then the pause for `mark`.
fn finished(speech: &[f32], mark: Option<char>, rate: SampleRate) -> Vec<f32> {
    let peak = speech.iter().fold(0.01_f32, |peak, sample| peak.max(sample.abs()));
    let is_sound = |sample: &f32| sample.abs() > peak * SILENCE;
    let (Some(first), Some(last)) =
        (speech.iter().position(is_sound), speech.iter().rposition(is_sound))
    else {
        return Vec::new();
    };
    let start = first.saturating_sub(rate.samples_in(LEAD_IN));
    let end = speech.len().min(last + rate.samples_in(LEAD_OUT));
    let pause = Duration::from_millis(match mark {
        Some(mark) if ends_sentence(mark) => 300,
        Some(_) => 160,
        None => 70,
    });
    let mut samples: Vec<f32> = speech[start..end].iter().map(|s| s * PEAK / peak).collect();
    samples.resize(samples.len() + rate.samples_in(pause), 0.0);
    samples
}
