//! Text to speech on this machine, with a voice for each language.

mod accent;
mod cast;
mod english;
mod espeak;
mod graph;
mod kana;
mod kokoro;
mod loader;
mod neural;
mod phrase;
mod piper;
mod program;
mod script;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Once};

use async_trait::async_trait;
use papercup_audio::Audio;
use tokio::sync::mpsc;

use self::cast::Cast;
use self::espeak::{Espeak, Reading};
use self::loader::{Loader, Source};
use self::phrase::Phrase;
use crate::job::Abandoned;
use crate::language::{ENGLISH, Language};
use crate::utterance::{Utterance, gain_for};
use crate::{ModelStore, ReplyLanguage, Result, Synthesizer, pieces};

/// Which voices to speak with.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct VoiceOptions {
    /// The voice that is loaded at once, and whose language is assumed where nothing tells.
    ///
    /// It is a name from `rhasspy/piper-voices`, the path of such an `.onnx` file with its
    /// `.onnx.json` beside it, a Kokoro voice such as `af_heart`, or the path of one's `.bin` file.
    /// `en_US-ljspeech-medium` by default.
    pub voice: String,
    /// Voices for other languages, in place of their defaults.
    pub others: Vec<String>,
    /// Whether to wait for another language's voice to download. By default espeak-ng speaks
    /// meanwhile, as suits a call.
    pub waits_for_downloads: bool,
    /// The espeak-ng program. By default the system looks for it on the `PATH`.
    pub espeak: PathBuf,
    /// The kakasi program, which only Japanese needs.
    pub kakasi: PathBuf,
}

impl Default for VoiceOptions {
    fn default() -> Self {
        Self {
            voice: ENGLISH.voice.unwrap_or_default().into(),
            others: Vec::new(),
            waits_for_downloads: false,
            espeak: "espeak-ng".into(),
            kakasi: "kakasi".into(),
        }
    }
}

/// The local [`Synthesizer`], for text of any length and language: Piper, Kokoro, and espeak-ng
/// where there is neither. A change to espeak-ng is logged once, as a warning.
///
/// Its speech starts at once and ends with the pause that the text's last punctuation calls for.
pub struct Voices {
    loader: Arc<Loader>,
    cast: Cast,
    language: &'static Language,
    kakasi: PathBuf,
    kakasi_missed: Once,
}

impl fmt::Debug for Voices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Voices").finish_non_exhaustive()
    }
}

impl Voices {
    /// Checks espeak-ng and loads the first voice, downloading it unless `store` has it.
    pub async fn load(store: &ModelStore, options: VoiceOptions) -> Result<Self> {
        let loader = Arc::new(Loader::new(Espeak::new(options.espeak)));
        loader.espeak.phonemes(&Reading::ipa("en"), "a").await?;
        let mut chosen = HashMap::new();
        for name in &options.others {
            let source = Source::parse(name)?;
            chosen.entry(source.language().await?.code).or_insert(source);
        }
        let source = Source::parse(&options.voice)?;
        let language = source.language().await?;
        let voice = loader.load(store, &source).await?;
        loader.espeak.stand_by(voice.reading());
        // This compiles the rules, so that the first reply does not wait for it.
        english::pronounceable("1");
        let cast = Cast::new(Arc::clone(&loader), store, chosen, options.waits_for_downloads);
        cast.add(language, voice);
        Ok(Self { loader, cast, language, kakasi: options.kakasi, kakasi_missed: Once::new() })
    }

    /// The code of the first voice's language.
    pub fn language(&self) -> &'static str {
        self.language.code
    }

    /// The phonemes that the first voice is given for `text`, which shows how it would be read.
    pub async fn phonemes(&self, text: &str) -> Result<String> {
        let mut phonemes = String::new();
        if let Some(voice) = self.cast.present(self.language) {
            for phrases in phrase::utterances(&self.respelt(text, self.language).await) {
                phonemes += &voice.phonemes(&self.loader.espeak, &phrases).await?;
            }
        }
        Ok(phonemes)
    }

    /// `text` as espeak-ng needs it written.
    async fn respelt(&self, text: &str, language: &Language) -> String {
        let text = script::legible(text);
        match language.code {
            "en" => english::pronounceable(&text),
            "ja" => kana::spelt(&self.kakasi, &text).await.unwrap_or_else(|problem| {
                self.kakasi_missed.call_once(|| {
                    tracing::warn!(
                        "kanji are left out, since kakasi cannot run: {problem}; install it with \
                         `sudo apt install kakasi` or `brew install kakasi`"
                    );
                });
                kana::without_kanji(&text)
            }),
            _ => text.into_owned(),
        }
    }

    async fn robotic(&self, phrases: &[Phrase<'_>], language: &Language) -> Result<Audio> {
        let text: String = phrases.iter().map(|phrase| phrase.text).collect();
        let audio = self.loader.espeak.speak(language.espeak, &text).await?;
        let mut utterance = Utterance::new(audio.rate, gain_for(&audio.samples).unwrap_or(0.0));
        utterance.push(&audio.samples);
        Ok(utterance.finish(phrases.last().and_then(|phrase| phrase.mark)))
    }
}

#[async_trait]
impl Synthesizer for Voices {
    async fn synthesize_in(&self, text: &str, language: Option<&str>) -> Result<Audio> {
        pieces::joined(self, text, language).await
    }

    async fn speak(
        &self,
        text: &str,
        language: Option<&str>,
        pieces: mpsc::Sender<Audio>,
    ) -> Result<()> {
        let main = ReplyLanguage::new(language.or(Some(self.language.code))).follow(text);
        let main = main.and_then(Language::named).unwrap_or(self.language);
        let (espeak, main_voice) = (&self.loader.espeak, self.cast.voice(main).await);
        for (run, language) in script::runs(text, main) {
            let voice =
                if language == main { main_voice.clone() } else { self.cast.present(language) };
            for phrases in phrase::utterances(&self.respelt(run, language).await) {
                match &voice {
                    Some(voice) => voice.say(espeak, &phrases, &pieces).await?,
                    None => {
                        let audio = self.robotic(&phrases, language).await?;
                        pieces.send(audio).await.map_err(|_| Abandoned)?;
                    }
                }
            }
        }
        if let Some(voice) = main_voice {
            espeak.stand_by(voice.reading());
        }
        Ok(())
    }
}
