//! espeak-ng, run as a program of its own.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use papercup_audio::{Audio, SampleRate};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::{Result, SpeechError};

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Espeak {
    program: PathBuf,
    /// A process that has loaded this voice and waits for text. Starting is most of its work.
    spare: Mutex<Option<(String, Child)>>,
}

impl Espeak {
    pub(super) fn new(program: PathBuf) -> Self {
        Self { program, spare: Mutex::default() }
    }

    /// Starts the process for the next [`phonemes`](Self::phonemes) in `voice`.
    pub(super) fn stand_by(&self, voice: &str) {
        let mut spare = self.spare.lock().unwrap_or_else(PoisonError::into_inner);
        if spare.as_ref().is_none_or(|(ready, _)| ready != voice) {
            // A failure is met again, and reported, when the phonemes are wanted.
            *spare = self.start(&for_phonemes(voice)).ok().map(|child| (voice.into(), child));
        }
    }

    /// The IPA of `text`, without punctuation.
    pub(super) async fn phonemes(&self, voice: &str, text: &str) -> Result<String> {
        // Unless asked, it takes these for brackets and says nothing.
        let output = if text.split_whitespace().any(is_comparison) {
            self.run(&[&for_phonemes(voice)[..], &["--punct=<>"]].concat(), text).await?
        } else if let Some(output) = self.ask_spare(voice, text).await {
            output
        } else {
            self.run(&for_phonemes(voice), text).await?
        };
        let output = String::from_utf8_lossy(&output);
        // A switch of language is marked as in `(en)`.
        let unmarked: String = output.split(['(', ')']).step_by(2).collect();
        Ok(unmarked.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// `text` in espeak-ng's own, robotic voice.
    pub(super) async fn speak(&self, voice: &str, text: &str) -> Result<Audio> {
        let wav = self.run(&["--stdout", "-v", voice], text).await?;
        // Always 16-bit mono behind the plain 44-byte header, whose lengths are not filled in.
        let decode = || {
            let (header, data) = wav.split_at_checked(44)?;
            let samples = data.as_chunks().0.iter();
            Some(Audio {
                rate: SampleRate::new(u32::from_le_bytes(*header[24..].first_chunk()?))?,
                samples: samples.map(|&pcm| f32::from(i16::from_le_bytes(pcm)) / 32768.0).collect(),
            })
        };
        decode().ok_or_else(|| self.failure("it wrote no sound"))
    }

    /// `None` also if it has been killed while it waited.
    async fn ask_spare(&self, voice: &str, text: &str) -> Option<Vec<u8>> {
        let (_, child) = self.spare.lock().ok()?.take_if(|(ready, _)| ready == voice)?;
        self.ask(child, text).await.ok()
    }

    async fn run(&self, arguments: &[&str], text: &str) -> Result<Vec<u8>> {
        self.ask(self.start(arguments)?, text).await
    }

    fn start(&self, arguments: &[&str]) -> Result<Child> {
        Command::new(&self.program)
            .args(["-b", "1", "--stdin"])
            .args(arguments)
            // An empty list of servers. It would connect to PulseAudio though it plays nothing.
            .env("PULSE_SERVER", " ")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|problem| self.failure(problem))
    }

    async fn ask(&self, mut child: Child, text: &str) -> Result<Vec<u8>> {
        // `[[` would begin phoneme codes, and a control character a command. SSML is off by default.
        let text = text.replace(|c: char| c.is_control() || c == '[' || c == ']', " ") + "\n";
        let stdin = child.stdin.take();
        let write = async {
            if let Some(mut stdin) = stdin {
                // If it has exited already, its status says more than the broken pipe.
                let _ = stdin.write_all(text.as_bytes()).await;
            }
        };
        let exchange = async { tokio::join!(write, child.wait_with_output()).1 };
        let output = tokio::time::timeout(TIMEOUT, exchange)
            .await
            .map_err(|_| self.failure("it did not answer"))?
            .map_err(|problem| self.failure(problem))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(self.failure(format!("{} ({})", said.trim(), output.status)));
        }
        Ok(output.stdout)
    }

    fn failure(&self, problem: impl ToString) -> SpeechError {
        SpeechError::Espeak { program: self.program.clone(), problem: problem.to_string() }
    }
}

fn for_phonemes(voice: &str) -> [&str; 4] {
    ["-q", "--ipa", "-v", voice]
}

/// `<`, `>=` or `>5`, but not `<String>`.
fn is_comparison(word: &str) -> bool {
    word.starts_with(['<', '>']) && !word.contains(char::is_alphabetic)
}
