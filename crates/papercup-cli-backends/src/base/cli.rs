use std::{
    ffi::{OsStr, OsString},
    fmt,
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use papercup_backend::{BackendConfig, BackendError, Result};
use tempfile::TempDir;

use super::{
    Exit, Launch, MAX_LINE_BYTES, Pipes, Process, Program,
    environment::{self, Environment},
    registry::Slot,
};

/// How long a program may take over a handshake or a question about itself.
const ANSWER_LIMIT: Duration = Duration::from_secs(60);

/// An installed program, with the environment that it is to run in.
pub struct Cli {
    pub(super) program: Program,
    path: PathBuf,
    environment: Environment,
    pub(super) state_dir: PathBuf,
    _temporary_state: Option<TempDir>,
}

impl Cli {
    pub(super) fn find(program: Program, config: &BackendConfig) -> Result<Self> {
        let environment = environment::for_agent(config, program.keys);
        let search_path = environment.get(OsStr::new("PATH"));
        // A relative name with a slash is taken from the root, and so never from a project.
        let path = which::which_in(program.name.as_ref(), search_path, "/").map_err(|_| {
            let (program, install) = (program.name.to_string(), program.install.into());
            BackendError::NotInstalled { program, install }
        })?;
        let unusable = |error| BackendError::Failed(format!("there is no state folder: {error}"));
        let (state_dir, temporary) = match &config.state_dir {
            Some(folder) => (std::path::absolute(folder).map_err(unusable)?, None),
            None => {
                let mut builder = tempfile::Builder::new();
                builder.prefix("papercup-").permissions(Permissions::from_mode(0o700));
                let folder = builder.tempdir().map_err(unusable)?;
                (folder.path().to_owned(), Some(folder))
            }
        };
        Ok(Self { program, path, environment, state_dir, _temporary_state: temporary })
    }

    /// A variable as the program gets it.
    pub fn variable(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        self.environment.get(name.as_ref()).map(OsString::as_os_str)
    }

    /// A launch with no arguments yet.
    pub fn launch(&self) -> Launch {
        Launch {
            program: self.path.clone(),
            args: Vec::new(),
            environment: self.environment.clone(),
            current_dir: None,
            files: Vec::new(),
            slot: Slot::new(&self.state_dir),
        }
    }

    /// Starts a process in a group of its own.
    ///
    /// # Errors
    /// If it cannot be started or recorded.
    pub async fn spawn(&self, launch: Launch) -> Result<(Process, Pipes)> {
        Process::spawn(launch).await.map_err(|error| {
            BackendError::Failed(format!("cannot start {}: {error}", self.path.display()))
        })
    }

    /// Runs the program with no input, outside any project, and gives what it printed.
    ///
    /// # Errors
    /// If it cannot be started, or does not stop. A failing status is no error.
    pub async fn output(
        &self,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<(String, Exit)> {
        let mut launch = self.launch();
        launch.args(args);
        let (_process, mut pipes) = self.spawn(launch).await?;
        pipes.close_input();
        self.in_time(async {
            let mut output = String::new();
            while let Some(text) = pipes.next_text().await? {
                output.push_str(&text);
                if output.len() > MAX_LINE_BYTES {
                    return Err(self.program.error(None, "it printed without end"));
                }
            }
            Ok((output, pipes.finish().await))
        })
        .await
    }

    /// The first line of what `--version` prints.
    ///
    /// # Errors
    /// If the program does not run.
    pub async fn version(&self) -> Result<String> {
        match self.output(["--version"]).await? {
            (output, exit) if exit.success() => {
                Ok(output.trim().lines().next().unwrap_or_default().to_owned())
            }
            (_, exit) => Err(self.program.error(None, &exit.to_string())),
        }
    }

    pub(super) async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout(ANSWER_LIMIT, work).await.unwrap_or_else(|_| {
            let name = &self.program.name;
            Err(BackendError::Failed(format!(
                "{name} did not answer within {ANSWER_LIMIT:?}; run it by hand to see what it waits for"
            )))
        })
    }

    pub(super) fn state_folder(&self) -> PathBuf {
        let name = Path::new(self.program.name.as_ref()).file_name().unwrap_or_default();
        self.state_dir.join(super::conversations::AGENTS).join(name)
    }

    /// Agents and services quote keys in their complaints.
    pub(super) fn redact(&self, mut error: BackendError) -> BackendError {
        if let Some(message) = error.quoted_text_mut() {
            environment::redact(&self.environment, message);
        }
        error
    }
}

impl fmt::Debug for Cli {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cli").field("path", &self.path).finish_non_exhaustive()
    }
}
