use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{OsStr, OsString},
    fmt,
    path::PathBuf,
};

use secrecy::{ExposeSecret, SecretString};

use crate::{BackendError, Result};

/// A value that a backend needs from the user, such as a key or an address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// Its name as an environment variable.
    pub name: &'static str,
    /// What to set it to, as a phrase: "your Anthropic API key".
    pub about: &'static str,
    /// Whether its value must never be shown.
    pub secret: bool,
}

impl Setting {
    /// The fewest bytes of a value that is kept from being shown. A shorter one, such as the `none`
    /// that local servers take, would match ordinary words.
    pub const SHORTEST_SECRET: usize = 8;

    /// A setting whose value may be shown.
    pub const fn plain(name: &'static str, about: &'static str) -> Self {
        Self { name, about, secret: false }
    }

    /// A key or token.
    pub const fn secret(name: &'static str, about: &'static str) -> Self {
        Self { name, about, secret: true }
    }

    /// Reads its `value` as a switch, in any letter case. One that is not set is off.
    ///
    /// # Errors
    /// If the value is none of `true`, `yes`, `on`, `1` and their opposites.
    pub fn is_on(&self, value: Option<&str>) -> Result<bool> {
        match value.map(str::to_ascii_lowercase).as_deref() {
            Some("true" | "yes" | "on" | "1") => Ok(true),
            Some("false" | "no" | "off" | "0") | None => Ok(false),
            Some(_) => Err(self.invalid("it must be `true` or `false`")),
        }
    }

    /// Whether `value` gives access to something: it is a key, or an address with a login in it.
    pub fn is_credential(&self, value: &str) -> bool {
        self.secret || value.split_once("://").is_some_and(|(_, rest)| rest.contains('@'))
    }

    /// The error for a value that cannot be used.
    pub fn invalid(&self, problem: impl fmt::Display) -> BackendError {
        BackendError::InvalidSetting { name: self.name, problem: problem.to_string() }
    }
}

/// All that a backend learns about the machine. A backend never reads the environment itself.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct BackendConfig {
    settings: BTreeMap<String, SecretString>,
    /// The environment for the programs that it starts, and the `PATH` on which it finds them.
    pub environment: BTreeMap<OsString, OsString>,
    /// The variables of that environment that hold the application's own keys and passwords. A
    /// program gets one only if it belongs to a model provider that the program can use.
    pub private_variables: BTreeSet<OsString>,
    /// A private folder for what it must remember between runs. It may not exist yet.
    pub state_dir: Option<PathBuf>,
}

impl BackendConfig {
    /// Takes both the settings and the [`environment`](Self::environment) from these variables.
    ///
    /// ```
    /// let config = papercup_backend::BackendConfig::from_environment(std::env::vars_os());
    /// ```
    pub fn from_environment(
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let config = Self::default().with_environment(variables);
        let variables = config.environment.clone();
        let texts = variables.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
        texts.fold(config, |config, (name, value)| config.with_setting(name, value))
    }

    /// Sets a value. Spaces around it are dropped, and an empty one counts as not set.
    #[must_use]
    pub fn with_setting(mut self, name: impl Into<String>, value: impl AsRef<str>) -> Self {
        let name = name.into();
        match value.as_ref().trim() {
            "" => self.settings.remove(&name),
            value => self.settings.insert(name, value.into()),
        };
        self
    }

    /// Adds to [`environment`](Self::environment).
    #[must_use]
    pub fn with_environment(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        self.environment.extend(variables);
        self
    }

    /// Sets [`state_dir`](Self::state_dir).
    #[must_use]
    pub fn with_state_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.state_dir = Some(folder.into());
        self
    }

    /// The value of a setting, if it has one.
    pub fn get(&self, setting: &Setting) -> Option<&str> {
        self.settings.get(setting.name).map(ExposeSecret::expose_secret)
    }

    /// The value of a setting that the backend cannot do without.
    ///
    /// # Errors
    /// [`BackendError::MissingSetting`].
    pub fn require(&self, setting: &Setting) -> Result<&str> {
        self.get(setting).ok_or(BackendError::MissingSetting(*setting))
    }

    /// One variable of [`environment`](Self::environment).
    pub fn variable(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        self.environment.get(name.as_ref()).map(OsString::as_os_str)
    }
}

/// Names only, since both maps hold keys.
impl fmt::Debug for BackendConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BackendConfig")
            .field("settings", &self.settings.keys())
            .field("environment", &self.environment.keys())
            .field("private_variables", &self.private_variables)
            .field("state_dir", &self.state_dir)
            .finish()
    }
}
