//! The process of a stdio server.

use std::{io, process::Stdio, time::Duration};

use secrecy::{ExposeSecret, SecretString};
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    task::JoinHandle,
    time::timeout,
};

/// How long a server has to exit by itself.
const GRACE: Duration = Duration::from_secs(1);
const LAST_WORDS_BYTES: usize = 300;
/// Far more than is shown, so that a key is still whole when it is looked for.
const TAIL_BYTES: usize = 64 << 10;

/// Ends the process, and all that it started, when dropped.
pub(super) struct Process {
    child: Option<Child>,
    stderr: JoinHandle<Vec<u8>>,
}

impl Process {
    pub(super) fn spawn(command: &mut Command) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        #[cfg(unix)]
        command.process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn()?;
        let pipes = child.stdout.take().zip(child.stdin.take()).zip(child.stderr.take());
        let (pipes, stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((Self { child: Some(child), stderr: tokio::spawn(tail(stderr)) }, pipes))
    }

    /// The end of its standard error, on one line, if it has exited and wrote anything.
    pub(super) async fn last_words(mut self, secrets: &[SecretString]) -> Option<String> {
        let tail = timeout(GRACE, &mut self.stderr).await.ok()?.ok()?;
        let mut tail = String::from_utf8_lossy(&tail).into_owned();
        for secret in secrets {
            tail = tail.replace(secret.expose_secret(), "[redacted]");
        }
        let tail = tail.replace(char::is_control, " ");
        // Whole words only: the caller may know of other keys, but not of their halves.
        let start = match tail.len().saturating_sub(LAST_WORDS_BYTES) {
            0 => 0,
            excess => tail.match_indices(' ').find(|(at, _)| *at >= excess)?.0,
        };
        Some(tail[start..].trim().to_owned()).filter(|tail| !tail.is_empty())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(child) = self.child.take()
            && let Some(id) = child.id().and_then(|id| id.try_into().ok())
        {
            use nix::sys::signal::{Signal, killpg};

            let group = nix::unistd::Pid::from_raw(id);
            killpg(group, Signal::SIGTERM).ok();
            std::thread::spawn(move || {
                std::thread::sleep(GRACE);
                killpg(group, Signal::SIGKILL).ok();
                // Until it is reaped, its id cannot pass to another process.
                drop(child);
            });
        }
    }
}

async fn tail(mut stderr: ChildStderr) -> Vec<u8> {
    let (mut tail, mut chunk) = (Vec::new(), [0; 4096]);
    while let Ok(read @ 1..) = stderr.read(&mut chunk).await {
        tail.extend_from_slice(&chunk[..read]);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }
    tail
}
