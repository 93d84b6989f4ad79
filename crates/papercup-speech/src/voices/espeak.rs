//! espeak-ng, run as a program of its own.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use papercup_audio::Audio;
use tokio::process::Child;

use super::program;
use crate::wav::WavStream;
use crate::{Result, SpeechError};

/// How text is turned into phonemes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Reading {
    voice: String,
    notation: &'static str,
}

impl Reading {
    pub(super) fn ipa(voice: &str) -> Self {
        // In 1.51, `cmn` spells Chinese in pinyin and then reads that as English.
        let voice = if voice == "cmn" { "cmn-latn-pinyin" } else { voice };
        Self { voice: voice.into(), notation: "--ipa" }
    }

    /// espeak-ng's own names for phonemes. Unlike its IPA, they keep the tones apart.
    pub(super) fn mnemonic(voice: &str) -> Self {
        Self { voice: voice.into(), notation: "-x" }
    }

    fn arguments(&self) -> [&str; 4] {
        ["-q", self.notation, "-v", &self.voice]
    }
}

pub(super) struct Espeak {
    program: PathBuf,
    /// A process that has loaded its voice and waits for text. Starting is most of its work.
    spare: Mutex<Option<(Reading, Child)>>,
}

impl Espeak {
    pub(super) fn new(program: PathBuf) -> Self {
        Self { program, spare: Mutex::default() }
    }

    /// Starts the process for the next [`phonemes`](Self::phonemes).
    pub(super) fn stand_by(&self, reading: &Reading) {
        let mut spare = self.spare.lock().unwrap_or_else(PoisonError::into_inner);
        if spare.as_ref().is_none_or(|(ready, _)| ready != reading) {
            // A failure is met again, and reported, when the phonemes are wanted.
            *spare = self.start(&reading.arguments()).ok().map(|child| (reading.clone(), child));
        }
    }

    /// The phonemes of `text`, without punctuation.
    pub(super) async fn phonemes(&self, reading: &Reading, text: &str) -> Result<String> {
        // Unless asked, it takes these for brackets and says nothing.
        let output = if text.split_whitespace().any(is_comparison) {
            self.run(&[&reading.arguments()[..], &["--punct=<>"]].concat(), text).await?
        } else if let Some(output) = self.ask_spare(reading, text).await {
            output
        } else {
            self.run(&reading.arguments(), text).await?
        };
        let output = String::from_utf8_lossy(&output);
        // A switch of language is marked as in `(en)`.
        let unmarked: String = output.split(['(', ')']).step_by(2).collect();
        Ok(unmarked.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// `text` in espeak-ng's own, robotic voice.
    pub(super) async fn speak(&self, voice: &str, text: &str) -> Result<Audio> {
        let wav = self.run(&["--stdout", "-v", voice], text).await?;
        let audio = WavStream::default().push(&wav).map_err(|problem| self.failure(problem))?;
        audio.ok_or_else(|| self.failure("it wrote no sound"))
    }

    /// `None` also if it has been killed while it waited.
    async fn ask_spare(&self, reading: &Reading, text: &str) -> Option<Vec<u8>> {
        let (_, child) = self.spare.lock().ok()?.take_if(|(ready, _)| ready == reading)?;
        self.ask(child, text).await.ok()
    }

    async fn run(&self, arguments: &[&str], text: &str) -> Result<Vec<u8>> {
        self.ask(self.start(arguments)?, text).await
    }

    fn start(&self, arguments: &[&str]) -> Result<Child> {
        program::start(&self.program, &[&["-b", "1", "--stdin"], arguments].concat())
            .map_err(|problem| self.failure(problem))
    }

    async fn ask(&self, child: Child, text: &str) -> Result<Vec<u8>> {
        // `[[` would begin phoneme codes, and a control character a command. SSML is off by default.
        let text = text.replace(|c: char| c.is_control() || c == '[' || c == ']', " ");
        program::ask(child, &text).await.map_err(|problem| self.failure(problem))
    }

    fn failure(&self, problem: impl ToString) -> SpeechError {
        SpeechError::Espeak { program: self.program.clone(), problem: problem.to_string() }
    }
}

/// `<`, `>=` or `>5`, but not `<String>`.
fn is_comparison(word: &str) -> bool {
    word.starts_with(['<', '>']) && !word.contains(char::is_alphabetic)
}
