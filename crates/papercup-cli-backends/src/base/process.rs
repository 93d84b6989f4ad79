use std::{
    fmt, fs, io,
    process::{ExitStatus, Stdio},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStderr, ChildStdin, Command},
    sync::{broadcast, oneshot, watch},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Launch, Pipes, blocking,
    family::{Census, Family, Identity},
    registry::Record,
    watchdog,
};

/// How long a process has to act on the end of its input, and then on `SIGTERM`.
const EXIT_GRACE: Duration = Duration::from_secs(2);
const STDERR_TAIL_BYTES: usize = 4096;
const STDERR_QUEUE_LINES: usize = 256;

/// How a process ended.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Exit {
    /// Its status, unless the system would not tell.
    pub status: Option<ExitStatus>,
    /// The end of what it wrote to standard error.
    pub stderr: String,
}

impl Exit {
    /// Whether its status was zero.
    pub fn success(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "{status}")?,
            None => f.write_str("no exit status")?,
        }
        if self.stderr.is_empty() { Ok(()) } else { write!(f, "; {}", self.stderr) }
    }
}

/// Tells when a process and all its descendants are gone.
#[derive(Debug, Clone)]
pub(super) struct ExitWatch(watch::Receiver<Option<Exit>>);

impl ExitWatch {
    pub(super) async fn wait(&mut self) -> Exit {
        let exit = self.0.wait_for(Option::is_some).await;
        exit.ok().and_then(|exit| exit.clone()).unwrap_or_default()
    }
}

/// A running agent. Dropping it stops the agent and all its descendants.
#[derive(Debug)]
pub struct Process {
    family: SharedFamily,
    pub(super) exit: ExitWatch,
    keep_alive: oneshot::Sender<()>,
}

impl Process {
    pub(super) async fn spawn(launch: Launch) -> io::Result<(Self, Pipes)> {
        let mut owned = blocking(move || Owned::spawn(launch)).await??;
        let child = &mut owned.child;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("it has no pipes"));
        };
        let (keep_alive, released) = oneshot::channel();
        let (report, exit) = watch::channel(None);
        let process = Self { family: owned.family.clone(), exit: ExitWatch(exit), keep_alive };
        let (lines, stderr_lines) = broadcast::channel(STDERR_QUEUE_LINES);
        let tail = AbortOnDropHandle::new(tokio::spawn(read_stderr(stderr, lines)));
        let (hand_back, handed_back) = oneshot::channel();
        tokio::spawn(async move {
            report.send(Some(owned.supervise(tail, released, handed_back).await))
        });
        let pipes = Pipes::new(stdin, stdout, stderr_lines, process.exit.clone(), hand_back);
        Ok((process, pipes))
    }

    /// Stops it, and waits until it and all its descendants are gone.
    pub async fn stop(mut self) -> Exit {
        drop(self.keep_alive);
        self.exit.wait().await
    }

    /// Like [`stop`](Self::stop), but first drops `input` and lets it end by itself.
    pub(super) async fn close(mut self, input: impl Send) -> Exit {
        drop(input);
        timeout(EXIT_GRACE, self.exit.wait()).await.ok();
        self.stop().await
    }

    pub(super) fn is_running(&self) -> bool {
        !self.keep_alive.is_closed()
    }

    /// Notes its descendants, ahead of something that may orphan them.
    pub(super) async fn track(&self) {
        self.family.run(Family::track).await;
    }

    pub(super) async fn kill_newer_than(&self, census: Census) {
        self.family.run(move |family| family.kill_newer_than(&census)).await;
    }
}

#[derive(Debug, Clone)]
struct SharedFamily(Arc<Mutex<Family>>);

impl SharedFamily {
    fn lock(&self) -> MutexGuard<'_, Family> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn run(&self, work: impl FnOnce(&mut Family) + Send + 'static) {
        let family = self.clone();
        blocking(move || work(&mut family.lock())).await.ok();
    }
}

/// The supervising task's side of a process. Dropping it kills the family and then removes the
/// record, also when the runtime shuts down.
struct Owned {
    child: Child,
    family: SharedFamily,
    record: Record,
    watchdog: Option<Child>,
}

impl Owned {
    fn spawn(launch: Launch) -> io::Result<Self> {
        let marker = launch.slot.marker();
        let record = launch.slot.take()?;
        for (path, content) in launch.files {
            fs::write(path, content)?;
        }
        let folder = launch.current_dir.as_deref().unwrap_or(record.folder());
        let child = Command::new(launch.program)
            .args(launch.args)
            .env_clear()
            .envs(launch.environment)
            .env("PWD", folder)
            .env(&marker, "1")
            .current_dir(folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let leader = child.id().and_then(Identity::of);
        let family = SharedFamily(Arc::new(Mutex::new(Family::new(&marker, leader))));
        let mut owned = Self { child, family, record, watchdog: None };
        if let Some(leader) = leader {
            owned.record.write(leader)?;
            // This fails if the agent has ended already, which its exit status then explains.
            owned.watchdog = watchdog::spawn(leader.pid.cast_unsigned())
                .inspect_err(|error| tracing::debug!("the agent has no watchdog: {error}"))
                .ok();
        }
        Ok(owned)
    }

    async fn supervise(
        mut self,
        stderr: AbortOnDropHandle<String>,
        released: oneshot::Receiver<()>,
        stdin: oneshot::Receiver<Option<ChildStdin>>,
    ) -> Exit {
        let group = self.child.id().map(|pid| Pid::from_raw(pid.cast_signed()));
        let signal_group = |signal| group.map(|group| killpg(group, signal));
        // The end of its input makes an agent exit, so its children are noted first.
        let family = self.family.clone();
        let mut close_input = Box::pin(async move {
            let stdin = stdin.await;
            family.run(Family::track).await;
            drop(stdin);
            std::future::pending().await
        });
        let mut status = tokio::select! {
            never = &mut close_input => never,
            status = self.child.wait() => Some(status),
            _ = released => None,
        };
        if status.is_none() {
            self.family.run(Family::track).await;
            drop(close_input);
            signal_group(Signal::SIGTERM);
            status = timeout(EXIT_GRACE, self.child.wait()).await.ok();
        }
        // A group's id is not given out again while the group has members.
        signal_group(Signal::SIGKILL);
        let status = match status {
            Some(status) => status,
            None => self.child.wait().await,
        };
        blocking(move || drop(self)).await.ok();
        let stderr = timeout(EXIT_GRACE, stderr).await.ok().and_then(Result::ok);
        Exit { status: status.ok(), stderr: stderr.unwrap_or_default() }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.family.lock().kill_all();
    }
}

/// Passes each line on, and returns the last few.
async fn read_stderr(stderr: ChildStderr, lines: broadcast::Sender<String>) -> String {
    let mut stderr = BufReader::new(stderr);
    let mut tail = Vec::new();
    while let Ok(bytes @ 1..) =
        (&mut stderr).take(STDERR_TAIL_BYTES as u64).read_until(b'\n', &mut tail).await
    {
        lines.send(String::from_utf8_lossy(&tail[tail.len() - bytes..]).trim_end().into()).ok();
        tail.drain(..tail.len().saturating_sub(STDERR_TAIL_BYTES));
    }
    String::from_utf8_lossy(&tail).trim().to_owned()
}
