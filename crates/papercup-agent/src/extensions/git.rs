//! Running the `git` program so that no hook runs.

use std::{
    ffi::OsString,
    io::{self, Seek, Write},
    path::{Path, PathBuf},
    process::Stdio,
};

use tokio::{io::AsyncReadExt, process::Command};

use super::config::Environment;
use crate::{
    AgentError, Result,
    store::{Lock, off_thread},
    text::clip,
};

/// Output past this is dropped.
pub(super) const MAX_OUTPUT_BYTES: usize = 8 << 20;

/// Hooks may be files of the project, which an extension can edit.
const NO_HOOKS: [&str; 4] = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];
/// The project's files may also make up a whole repository, with a config that names commands.
const NO_PLANTED_REPOSITORY: [&str; 2] = ["-c", "safe.bareRepository=explicit"];
/// By default git syncs neither loose objects nor references, so a power cut could empty them.
const DURABLE: [&str; 4] = ["-c", "core.fsync=all", "-c", "core.fsyncMethod=batch"];

#[derive(Clone)]
pub(super) struct Git {
    folder: PathBuf,
    environment: Environment,
    /// Each is `key=value`, and overrides the config files.
    settings: Vec<String>,
}

/// What a command printed, and whether it said yes (status 0) or no (status 1).
pub(super) struct Answer {
    pub(super) yes: bool,
    pub(super) text: String,
    complaint: String,
}

impl Answer {
    fn required(self, args: &[&str]) -> Result<String> {
        if self.yes { Ok(self.text) } else { Err(failure(args, &self.complaint)) }
    }
}

impl Git {
    pub(super) fn new(folder: &Path, environment: Environment) -> Self {
        Self { folder: folder.into(), environment, settings: Vec::new() }
            .with("LC_ALL", "C")
            .with("GIT_OPTIONAL_LOCKS", "0")
            .with("GIT_TERMINAL_PROMPT", "0")
    }

    pub(super) fn with(mut self, variable: &str, value: impl Into<OsString>) -> Self {
        self.environment.insert(variable.into(), value.into());
        self
    }

    pub(super) fn at(&self, folder: &Path) -> Self {
        Self { folder: folder.into(), ..self.clone() }
    }

    /// Git starts the user's filters in the worktree, where one such as `./clean.sh` or
    /// `python -m clean` would run what the extension wrote. This starts them in `checkout`.
    pub(super) async fn with_filters_run_in(mut self, checkout: &Path) -> Result<Self> {
        let query = ["config", "-z", "--get-regexp", r"^filter\..*\.(clean|smudge|process)$"];
        let filters = self.find(&query).await?.unwrap_or_default();
        for (key, line) in filters.split('\0').filter_map(|entry| entry.split_once('\n')) {
            // Git's add-ons, such as LFS, come from `PATH` and look at the worktree's files.
            let stays = line.is_empty() || line.starts_with("git-") || line.starts_with("git ");
            self.settings.push(match stays {
                true => format!("{key}={line}"),
                false => {
                    let line = line.replace("%f", r#""$GIT_WORK_TREE"/%f"#);
                    format!(r#"{key}=cd "$PAPERCUP_CHECKOUT" || exit; {line}"#)
                }
            });
        }
        Ok(self.with("PAPERCUP_CHECKOUT", checkout))
    }

    /// The output of a command that must succeed, without its last line break.
    pub(super) async fn run(&self, args: &[&str]) -> Result<String> {
        self.ask(args).await?.required(args)
    }

    /// The output of a command that may find nothing.
    pub(super) async fn find(&self, args: &[&str]) -> Result<Option<String>> {
        self.ask(args).await.map(|answer| answer.yes.then_some(answer.text))
    }

    pub(super) async fn resolve(&self, revision: &str) -> Result<Option<String>> {
        self.find(&["rev-parse", "--quiet", "--verify", revision]).await
    }

    pub(super) async fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        Ok(self.ask(&["merge-base", "--is-ancestor", older, newer]).await?.yes)
    }

    /// Makes a commit that no branch has yet: as the user, or as papercup if git knows no user.
    pub(super) async fn commit(&self, tree: &str, parents: &[&str], text: &str) -> Result<String> {
        let mut git = self.clone();
        for role in ["AUTHOR", "COMMITTER"] {
            let identity = format!("GIT_{role}_IDENT");
            if self.run(&["-c", "user.useConfigOnly=true", "var", &identity]).await.is_err() {
                git = git
                    .with(&format!("GIT_{role}_NAME"), "papercup")
                    .with(&format!("GIT_{role}_EMAIL"), "papercup@localhost");
            }
        }
        let mut args = vec!["commit-tree", tree, "-m", text];
        for parent in parents {
            args.extend(["-p", *parent]);
        }
        git.run(&args).await
    }

    /// Like [`run`](Self::run). Git outlives a process that is killed, and keeps `lock` until it ends.
    pub(super) async fn run_holding(&self, args: &[&str], lock: &Lock) -> Result<String> {
        self.start(args, lock.for_child().map_err(cannot_run)?.into()).await?.required(args)
    }

    /// The whole output of a command that must succeed, for paths, which need not be UTF-8.
    pub(super) async fn run_raw(&self, args: &[&str], input: Vec<u8>) -> Result<Vec<u8>> {
        let input = off_thread(move || {
            let mut file = tempfile::tempfile()?;
            file.write_all(&input)?;
            file.rewind().map(|()| file)
        });
        let input = input.await.map_err(cannot_run)?;
        let exit = self.command(args, input.into()).output().await.map_err(cannot_run)?;
        match exit.status.success() {
            true => Ok(exit.stdout),
            false => Err(failure(args, &String::from_utf8_lossy(&exit.stderr))),
        }
    }

    pub(super) async fn ask(&self, args: &[&str]) -> Result<Answer> {
        self.start(args, Stdio::null()).await
    }

    fn command(&self, args: &[&str], input: Stdio) -> Command {
        let mut command = Command::new("git");
        command
            .arg("-C")
            .arg(&self.folder)
            .args(NO_HOOKS)
            .args(NO_PLANTED_REPOSITORY)
            .args(DURABLE);
        command.args(self.settings.iter().flat_map(|setting| ["-c", setting])).args(args);
        command.env_clear().envs(&self.environment);
        command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Ctrl-C at the terminal must not stop a merge half-way.
        #[cfg(unix)]
        command.process_group(0);
        command
    }

    async fn start(&self, args: &[&str], input: Stdio) -> Result<Answer> {
        let mut child = self.command(args, input).spawn().map_err(cannot_run)?;
        let stdout = child.stdout.take();
        let read = async move {
            let mut bytes = Vec::new();
            if let Some(stdout) = stdout {
                stdout.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(&mut bytes).await?;
            }
            io::Result::Ok(bytes)
        };
        let (bytes, exit) = tokio::try_join!(read, child.wait_with_output()).map_err(cannot_run)?;
        let complaint = String::from_utf8_lossy(&exit.stderr).into_owned();
        let (yes, bytes) = match exit.status.code() {
            _ if bytes.len() > MAX_OUTPUT_BYTES => (true, &bytes[..]),
            Some(code @ (0 | 1)) => (code == 0, bytes.strip_suffix(b"\n").unwrap_or(&bytes[..])),
            _ => return Err(failure(args, &complaint)),
        };
        Ok(Answer { yes, text: String::from_utf8_lossy(bytes).into_owned(), complaint })
    }
}

fn cannot_run(cause: io::Error) -> AgentError {
    AgentError::refused(format!("cannot run git ({cause}); install git 2.38 or later"))
}

fn failure(args: &[&str], complaint: &str) -> AgentError {
    let complaint = complaint.split_whitespace().collect::<Vec<_>>().join(" ");
    let command = args.first().copied().unwrap_or_default();
    AgentError::refused(format!("git {command} failed: {}", clip(&complaint, 600)))
}
