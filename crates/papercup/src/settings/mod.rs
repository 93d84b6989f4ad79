//! Settings: the environment, then the file named with `--env-file`, then `config.toml`.

mod files;
mod names;
mod value;

use std::{
    collections::BTreeMap,
    env,
    fmt::Display,
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Result, anyhow, bail};
use papercup_backend::{Secrecy, Setting, password_in_url};

pub(crate) use self::names::HOME;
use self::value::Written;

macro_rules! settings {
    ($($constant:ident = $setting:expr;)*) => {
        $(pub(crate) const $constant: Setting = $setting;)*
        /// papercup's own settings. Backends declare theirs.
        pub(crate) const OWN: &[Setting] = &[$($constant),*];
    };
}

settings! {
    BACKEND = Setting::plain("AGENT_BACKEND", "the id of the backend to use; by default the first that is present");
    MODEL = Setting::plain("AGENT_MODEL", "that backend's model; by default its own choice");
    TEXT_PERMISSION_MODE = Setting::plain("TEXT_PERMISSION_MODE", "plan, default, acceptEdits (the default) or bypassPermissions, for text sessions");
    CALL_EFFORT = Setting::plain("CALL_EFFORT", "how hard the model thinks in a call: none (the default, or the least that it allows), minimal, low, medium, high, xhigh or max");
    PROJECT_DIRS = Setting::plain("PROJECT_DIRS", "the project's folders, separated by commas; by default the working directory");
    TRUSTED_BACKENDS = Setting::plain("TRUSTED_BACKENDS", "the backends that may run without the limits that they cannot enforce");
    SHARE_KEYS_WITH = Setting::plain("SHARE_KEYS_WITH", "the coding agents that get the API keys from papercup's own settings files");
    EXTENSION_BACKEND = Setting::plain("EXTENSION_BACKEND", "the id of a backend that can edit files");
    EXTENSION_MODEL = Setting::plain("EXTENSION_MODEL", "a model of the extensions' backend");
    EXTENSION_LIMIT = Setting::plain("EXTENSION_LIMIT", "how many extensions may run at once");
    EXTENSION_SETUP = Setting::plain("EXTENSION_SETUP", "a shell command to run in each new worktree");
    EXTENSION_CHECK = Setting::plain("EXTENSION_CHECK", "a shell command that checks an extension's work");
    TURN_TIMEOUT = Setting::plain("PAPERCUP_TURN_TIMEOUT_S", "the whole seconds that a turn may take; 1800 by default");
    DAILY_BUDGET = Setting::plain("BOT_DAILY_BUDGET_USD", "the most to spend in a day, in US dollars; no cap by default");
    AUDIT_LOG = Setting::plain("PAPERCUP_AUDIT_LOG", "a file in which to record tool calls");
    LOG = Setting::plain("PAPERCUP_LOG", "a level such as `debug` for papercup's own crates, and `crate=level` pairs for others");
    WHISPER_MODEL = Setting::plain("WHISPER_MODEL", "a Whisper size such as tiny, base or small (the default), or a folder");
    WHISPER_LANGUAGE = Setting::plain("WHISPER_LANGUAGE", "a language code such as `en`; by default it is detected, starting from your locale");
    TURN_MODEL = Setting::plain("TURN_MODEL", "a Smart Turn v3 .onnx file, to judge the end of a turn by its sound as well");
    LOCAL_VOICE = Setting::plain("LOCAL_VOICE", "Piper or Kokoro voices, each a name or a file, separated by commas; each speaks its own language");
    TRANSCRIPTION_URL = Setting::plain("TRANSCRIPTION_BASE_URL", "the address of a server with OpenAI's transcription endpoint");
    TRANSCRIPTION_KEY = Setting::secret("TRANSCRIPTION_API_KEY", "the transcription server's key");
    TRANSCRIPTION_MODEL = Setting::plain("TRANSCRIPTION_MODEL", "a model of the transcription server");
    SPEECH_URL = Setting::plain("SPEECH_BASE_URL", "the address of a server with OpenAI's speech endpoint");
    SPEECH_KEY = Setting::secret("SPEECH_API_KEY", "the speech server's key");
    SPEECH_MODEL = Setting::plain("SPEECH_MODEL", "a model of the speech server");
    SPEECH_VOICE = Setting::plain("SPEECH_VOICE", "a voice of the speech server");
    ENGINE = Setting::plain("VOICE_ENGINE", "local (the default) or realtime");
    REALTIME_MODEL = Setting::plain("REALTIME_MODEL", "an OpenAI Realtime model");
    REALTIME_VOICE = Setting::plain("REALTIME_VOICE", "an OpenAI Realtime voice, such as marin or cedar");
    MUTE_ON_START = Setting::plain("MUTE_ON_START", "true to begin calls with the microphone muted, or false");
    CLOSING_WORD = Setting::plain("CLOSING_WORD", "a word or phrase that ends your turn in a call, such as over");
    SPOKEN_COMMAND_APPROVAL = Setting::plain("APPROVE_COMMANDS_BY_VOICE", "true to let a spoken yes allow a shell command, or false");
    OPENAI_KEY = Setting::secret("OPENAI_API_KEY", "your OpenAI API key");
    OPENAI_URL = Setting::plain("OPENAI_BASE_URL", "the address of OpenAI's API");
    DISCORD_TOKEN = Setting::secret("DISCORD_TOKEN", "your Discord bot's token");
    DISCORD_GUILD = Setting::plain("DISCORD_GUILD_ID", "the id of the one server to answer in");
    DISCORD_API_URL = Setting::plain("DISCORD_API_URL", "the address of a proxy for Discord's API");
    ALLOWED_USERS = Setting::plain("BOT_ALLOWED_USERS", "Discord user ids, separated by commas");
    HUB_ENDPOINT = Setting::plain("HF_ENDPOINT", "the address of a Hugging Face mirror");
    HUB_TOKEN = Setting::secret("HF_TOKEN", "a Hugging Face token");
}

struct Value {
    text: String,
    /// The same as a list.
    items: Vec<String>,
    #[cfg_attr(not(feature = "voice"), expect(dead_code, reason = "only calls ask for it"))]
    origin: &'static str,
}

/// The values of the known settings. One that is empty counts as not set.
pub(crate) struct Settings {
    values: BTreeMap<&'static str, Value>,
    /// Every key in the three sources, also those that are overridden or another program's.
    pub(crate) secrets: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

impl Settings {
    pub(crate) fn load(known: &[Setting], config: &Path, env_file: Option<&Path>) -> Result<Self> {
        let (mut values, mut secrets, mut warnings) = (BTreeMap::new(), Vec::new(), Vec::new());
        let env_file = env_file.map(|path| files::env_file(path, known, &mut warnings));
        // Later sources win.
        for (origin, entries) in [
            ("config.toml", files::config(config, known)?),
            ("the --env-file", env_file.transpose()?.unwrap_or_default()),
            ("the environment", environment(known)?),
        ] {
            for (name, written) in entries {
                let (setting, text) = (names::find(&name, known), written.text());
                secrets.extend(secret_in(&name, &text, setting).map(Into::into));
                if let Some(setting) = setting.filter(|_| !text.is_empty()) {
                    values.insert(
                        setting.name,
                        Value { text, items: written.items(setting), origin },
                    );
                }
            }
        }
        Ok(Self { values, secrets, warnings })
    }

    pub(crate) fn get(&self, setting: &Setting) -> Option<&str> {
        self.values.get(setting.name).map(|value| value.text.as_str())
    }

    /// Where its value came from, if it has one.
    #[cfg(feature = "voice")]
    pub(crate) fn origin(&self, setting: &Setting) -> Option<&'static str> {
        self.values.get(setting.name).map(|value| value.origin)
    }

    pub(crate) fn parse<T: FromStr<Err: Display>>(&self, setting: &Setting) -> Result<Option<T>> {
        let Some(value) = self.get(setting) else { return Ok(None) };
        let invalid =
            |_| anyhow!("{} cannot be `{value}`; set it to {}", setting.name, setting.about);
        value.parse().map(Some).map_err(invalid)
    }

    /// False unless it is set.
    #[cfg(feature = "voice")]
    pub(crate) fn flag(&self, setting: &Setting) -> Result<bool> {
        Ok(setting.is_on(self.get(setting))?)
    }

    pub(crate) fn list(&self, setting: &Setting) -> impl Iterator<Item = &str> {
        self.values.get(setting.name).into_iter().flat_map(|value| &value.items).map(String::as_str)
    }
}

/// There, unlike in a file, a name in another letter case is another program's.
fn environment(known: &[Setting]) -> Result<Vec<(String, Written)>> {
    let mut entries = Vec::new();
    for (name, value) in env::vars_os() {
        let name = name.to_string_lossy().into_owned();
        match (names::find(&name, known), value.into_string()) {
            (Some(setting), _) if setting.name != name => {}
            (Some(_), Err(_)) => bail!("{name} is not valid UTF-8"),
            (_, value) => entries.extend(value.ok().map(|value| (name, Written::Text(value)))),
        }
    }
    Ok(entries)
}

/// The part of a value that must never be shown.
fn secret_in<'a>(name: &str, value: &'a str, setting: Option<&Setting>) -> Option<&'a str> {
    match setting {
        // It may have been pasted with `Bot ` in front.
        Some(setting) if *setting == DISCORD_TOKEN => value.rsplit(' ').next(),
        Some(setting) if setting.secret => Some(value),
        Some(_) => password_in_url(value),
        None => Secrecy::of_name(name).secret_in(value),
    }
}

/// Expands a leading `~`, which no shell does in a file, after a comma or in `--flag=~/x`.
pub(crate) fn expand_home(path: impl AsRef<Path>) -> PathBuf {
    match (path.as_ref().strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.as_ref().into(),
    }
}
