//! Where an extension's worker runs.

use std::{
    ffi::OsString,
    io::{self, Read, Seek},
    path::PathBuf,
    process::Stdio,
    time::Duration,
};

use papercup_backend::async_trait;
use tokio::{
    process::Command,
    time::{Instant, timeout_at},
};

use super::{Extension, ExtensionId, ExtensionState, records};
use crate::{
    AgentError, Result, Switchboard,
    store::{Lock, off_thread},
};

const COMPLAINT_BYTES: u64 = 4 << 10;
/// After this long, a worker that has yet to report is left to start in its own time.
const LAUNCH_WAIT: Duration = Duration::from_secs(30);

/// Starts workers.
#[async_trait]
pub trait Launcher: Send + Sync {
    /// Has [`Switchboard::run_extension`] called with `id`, on a switchboard that shares this one's
    /// store, and waits until that worker has ended. If the future is dropped, the worker goes on.
    ///
    /// # Errors
    /// If the worker would not start, or ended badly.
    async fn launch(&self, board: &Switchboard, id: ExtensionId) -> io::Result<()>;
}

/// Runs workers as tasks. They are interrupted when the runtime ends.
#[derive(Debug, Clone, Copy, Default)]
pub struct InProcessLauncher;

#[async_trait]
impl Launcher for InProcessLauncher {
    async fn launch(&self, board: &Switchboard, id: ExtensionId) -> io::Result<()> {
        let board = board.clone();
        let worker = async move { board.run_extension(id, std::future::pending()).await };
        tokio::spawn(worker).await?.map_err(io::Error::other)
    }
}

/// Runs each worker as a process that outlives this one. It inherits the environment and the
/// working directory, and no pipe or terminal.
#[derive(Debug, Clone)]
pub struct ProcessLauncher {
    program: PathBuf,
    args: Vec<OsString>,
}

impl ProcessLauncher {
    /// `program` is run with `args` and then the extension's id. It must call
    /// [`detach`](Self::detach), and then [`Switchboard::run_extension`].
    pub fn new(
        program: impl Into<PathBuf>,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        Self { program: program.into(), args: args.into_iter().map(Into::into).collect() }
    }

    /// Moves the calling worker to a session of its own, out of reach of the terminal's signals.
    ///
    /// # Errors
    /// If it leads a process group, as one that was started from a shell does.
    pub fn detach() -> io::Result<()> {
        #[cfg(unix)]
        nix::unistd::setsid()?;
        Ok(())
    }
}

#[async_trait]
impl Launcher for ProcessLauncher {
    async fn launch(&self, _: &Switchboard, id: ExtensionId) -> io::Result<()> {
        // A file, since writing to a pipe would fail once this process is gone.
        let mut log = off_thread(tempfile::tempfile).await?;
        let mut command = Command::new(&self.program);
        command.args(&self.args).arg(id.to_string());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?);
        let exit = command.spawn()?.wait().await?;
        if exit.success() {
            return Ok(());
        }
        let complaint = off_thread(move || {
            let mut bytes = Vec::new();
            log.rewind()?;
            log.take(COMPLAINT_BYTES).read_to_end(&mut bytes).map(|_| bytes)
        });
        let complaint = complaint.await?;
        Err(io::Error::other(format!("{exit}; {}", String::from_utf8_lossy(&complaint).trim())))
    }
}

impl Switchboard {
    /// Returns once the worker has taken over, so that this process is then free to end.
    pub(super) async fn launch(&self, id: ExtensionId, alive: Lock) -> Result<Extension> {
        let mut changes = self.store().changes();
        let board = self.clone();
        tokio::spawn(async move {
            if let Err(error) = board.supervise(id, alive).await {
                tracing::warn!("{error}");
            }
        });
        let deadline = Instant::now() + LAUNCH_WAIT;
        loop {
            let extension = self.store().extension(id).await?;
            if let Some(problem) = &extension.evidence.problem {
                let name = &extension.name;
                return Err(AgentError::refused(format!("`{name}` failed at once: {problem}")));
            }
            if extension.state != ExtensionState::Starting
                || timeout_at(deadline, changes.next()).await.is_err()
            {
                return Ok(extension);
            }
        }
    }

    async fn supervise(&self, id: ExtensionId, alive: Lock) -> Result<()> {
        if let Err(error) = self.config().extensions.launcher.launch(self, id).await {
            tracing::info!("a worker ended badly: {}", self.redactor().redact(&error.to_string()));
            self.fail_to_start(id, &format!("its worker would not start: {error}")).await?;
        }
        drop(alive);
        self.reap_extensions().await
    }

    /// Does nothing once a worker has taken the extension over.
    pub(super) async fn fail_to_start(&self, id: ExtensionId, problem: &str) -> Result<()> {
        let problem = self.redactor().redact(problem);
        let failed = self.store().publish(move |db| {
            let mut extension = records::get(db, id)?;
            if extension.state != ExtensionState::Starting {
                return Ok(());
            }
            extension.evidence.problem = Some(problem);
            records::settle(db, &mut extension, ExtensionState::Failed)
        });
        Ok(failed.await?)
    }
}
