use std::io;
use std::path::{Path, PathBuf};

/// The result of anything that this crate does.
pub type Result<T, E = SpeechError> = std::result::Result<T, E>;

/// Why speech could not be loaded, heard or made. Each message is complete, and fit to show.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SpeechError {
    /// The name is neither a Whisper model nor a folder.
    #[error("`{name}` is neither a Whisper model nor a folder; use one of {known}")]
    UnknownModel {
        /// What was asked for.
        name: String,
        /// The names that are known.
        known: String,
    },
    /// The name is neither a voice nor a voice's file.
    #[error(
        "`{0}` is neither a voice nor a voice's file; use a Piper voice such as \
         `en_US-ljspeech-medium` from huggingface.co/rhasspy/piper-voices, or a Kokoro voice such \
         as `af_heart`"
    )]
    UnknownVoice(String),
    /// A Piper voice needs a phonemizer other than espeak-ng.
    #[error("cannot use {}: it does not take espeak-ng's phonemes; choose another voice", .0.display())]
    OtherPhonemes(PathBuf),
    /// The model cannot transcribe that language.
    #[error("the Whisper model has no language `{code}`; use one of {known}")]
    UnknownLanguage {
        /// What was asked for.
        code: String,
        /// The model's language codes.
        known: String,
    },
    /// A model's file is absent, damaged or of another kind.
    #[error("cannot use {}: {problem}; {fix}", .path.display())]
    BadModel {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
        /// What the user should do.
        fix: &'static str,
    },
    /// A model could not be fetched.
    #[error("cannot download {url}: {problem}; {fix}")]
    Download {
        /// The file's address.
        url: String,
        /// What went wrong.
        problem: String,
        /// What the user should do.
        fix: &'static str,
    },
    /// A model is not in an [offline](crate::ModelStore::offline) store.
    #[error("a model from {0} has not been downloaded")]
    NotDownloaded(String),
    /// The model cache could not be written.
    #[error(
        "cannot write {}: {problem}; check the folder's permissions and the free space",
        .path.display()
    )]
    Cache {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        problem: io::Error,
    },
    /// espeak-ng is missing or failed.
    #[error(
        "cannot run {}: {problem}; install it with `sudo apt install espeak-ng` or \
         `brew install espeak-ng`",
        .program.display()
    )]
    Espeak {
        /// The program as it was given.
        program: PathBuf,
        /// What went wrong.
        problem: String,
    },
    /// A speech server's address is unusable. It is not repeated, as it may hold a password.
    #[error("give an address such as http://localhost:8000/v1, with no name or password in it")]
    BadAddress,
    /// A speech server could not be reached, or refused.
    #[error("the server at {server} failed: {problem}")]
    Server {
        /// Its scheme, host and port.
        server: String,
        /// What went wrong.
        problem: String,
    },
    /// An engine failed while it worked. Other implementations of the traits report this too.
    #[error("the speech engine failed: {0}")]
    Engine(Box<dyn std::error::Error + Send + Sync>),
}

impl SpeechError {
    pub(crate) fn engine(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Engine(error.into())
    }

    pub(crate) fn cache(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |problem| Self::Cache { path: path.to_owned(), problem }
    }
}
