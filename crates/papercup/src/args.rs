//! The command line.

use std::{fmt::Debug, path::PathBuf, str::FromStr};

use clap::{
    Parser, Subcommand,
    builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser},
};
use papercup_agent::{SessionName, SessionSettings};
use papercup_backend::{Effort, Mode, PermissionMode};
use strum::VariantNames;

/// A phone line to the coding agents on your own machine.
#[derive(Debug, Parser)]
#[command(name = "papercup", version)]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// Read settings from this file of NAME=value lines
    #[arg(long, global = true, value_name = "FILE", value_parser = path())]
    pub(crate) env_file: Option<PathBuf>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Call the agent on the default microphone and loudspeaker
    #[cfg(feature = "voice")]
    Talk(Talk),
    /// Chat with the agent, with slash commands
    Chat(AgentChoice),
    /// Ask the agent one thing and print its reply
    Ask(Ask),
    /// Run the Discord bot
    #[cfg(feature = "discord")]
    Discord,
    /// Set up an agent, sound, the Discord bot and a daily budget
    Init {
        /// Only this step
        #[arg(ignore_case = true)]
        step: Option<Step>,
    },
    /// Check everything that papercup needs, and name the fix for each failure
    Doctor,
    /// Print what is said in audio files, a line for each
    #[cfg(feature = "voice")]
    Transcribe {
        /// WAV, FLAC, MP3, Ogg or M4A
        #[arg(required = true, value_name = "FILE", value_parser = path())]
        files: Vec<PathBuf>,
    },
    /// Speak some text
    #[cfg(feature = "voice")]
    Say {
        /// Plain text or Markdown, or - to read it from standard input
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Write a WAV file instead of playing it
        #[arg(long, value_name = "OUT.wav", value_parser = path())]
        output: Option<PathBuf>,
    },
    /// List the backends, and which of them can be used here
    Backends {
        /// Also check each one's login or key
        #[arg(long)]
        check: bool,
        #[command(flatten)]
        format: Format,
    },
    /// List models, with their backends and prices
    Models {
        /// First ask every backend that is set up for its current list
        #[arg(long)]
        refresh: bool,
        /// Only this backend's
        #[arg(long, value_name = "ID")]
        backend: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// List every setting, with its value unless that is a secret
    Settings(Format),
    /// List the stored sessions
    Sessions {
        /// Delete this session and all that was said in it
        #[arg(long, value_name = "NAME", conflicts_with = "json")]
        delete: Option<SessionName>,
        #[command(flatten)]
        format: Format,
    },
    /// List the background work of all sessions
    Extensions(Format),
    /// Print a script that completes papercup's arguments in a shell
    Completions {
        /// The shell to print it for
        shell: clap_complete::Shell,
    },
    /// Write a man page for each command
    Man {
        /// Where to write them, such as ~/.local/share/man/man1
        #[arg(value_parser = path())]
        folder: PathBuf,
    },
    /// Run an extension that another papercup has just started
    #[command(hide = true)]
    Worker { id: papercup_agent::ExtensionId },
}

/// The steps of `init`, in their order.
#[derive(Debug, Clone, Copy, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Step {
    /// Choose a coding agent, or give an API key
    Agent,
    /// Get the speech models, and try the loudspeaker and the microphone
    #[cfg(feature = "voice")]
    Sound,
    /// Check the bot's token, and get its invite link
    #[cfg(feature = "discord")]
    Discord,
    /// Cap a day's spending
    Budget,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Format {
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[cfg(feature = "voice")]
#[derive(Debug, clap::Args)]
pub(crate) struct Talk {
    #[command(flatten)]
    pub(crate) agent: AgentChoice,
    /// What hears and speaks [default: the session's, or local]
    #[arg(long, value_parser = one_of::<papercup_agent::Engine>(), ignore_case = true)]
    pub(crate) engine: Option<papercup_agent::Engine>,
    /// Turn echo cancellation off, since the microphone cannot hear the reply
    #[arg(long, conflicts_with = "input")]
    pub(crate) headset: bool,
    /// Take the caller's voice from this audio file, and end after the last reply
    #[arg(long, value_name = "IN.wav", requires = "output", value_parser = path())]
    pub(crate) input: Option<PathBuf>,
    /// Write the agent's voice to this WAV file
    #[arg(long, value_name = "OUT.wav", requires = "input", value_parser = path())]
    pub(crate) output: Option<PathBuf>,
    /// Print how long each stage of each reply took
    #[arg(long)]
    pub(crate) timings: bool,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Ask {
    /// What to ask, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    pub(crate) prompt: String,
    /// Answer as in a call, or as in a chat [default: the session's, or text]
    #[arg(long, value_parser = one_of::<Mode>(), ignore_case = true)]
    pub(crate) mode: Option<Mode>,
    #[command(flatten)]
    pub(crate) agent: AgentChoice,
    #[command(flatten)]
    pub(crate) format: Format,
}

#[derive(Debug, clap::Args)]
pub(crate) struct AgentChoice {
    /// Start a session of this name, or go on with it
    #[arg(long, value_name = "NAME")]
    pub(crate) session: Option<SessionName>,
    /// One of `papercup backends`
    #[arg(long, value_name = "ID")]
    pub(crate) backend: Option<String>,
    /// The model, as its backend names it
    #[arg(long)]
    pub(crate) model: Option<String>,
    /// How hard the model thinks
    #[arg(long, value_parser = one_of::<Effort>(), ignore_case = true)]
    pub(crate) effort: Option<Effort>,
    /// What the agent may do without asking
    #[arg(long, value_name = "MODE", value_parser = one_of::<PermissionMode>(), ignore_case = true)]
    pub(crate) permission_mode: Option<PermissionMode>,
}

impl AgentChoice {
    /// The session's name, and the choices for it.
    pub(crate) fn split(self, mode: Option<Mode>) -> (Option<SessionName>, SessionSettings) {
        let Self { session, backend, model, effort, permission_mode } = self;
        (
            session,
            SessionSettings { backend, model, effort, mode, permission_mode, ..Default::default() },
        )
    }
}

fn path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(crate::settings::expand_home)
}

fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Debug + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse())
}
