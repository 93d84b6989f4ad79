//! Running the user's set-up and check commands.

use std::{fmt, io, path::Path, process::Stdio, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
    time::timeout,
};

use crate::{AgentError, Result, Switchboard};

/// Runs `$1`. Once standard input closes, kills its process group and that group's descendants, as
/// `timeout` and test runners start groups of their own. The system closes standard input however
/// this process ends, so that also happens when the worker is killed.
const GUARDED: &str = r#"exec 3<&0 </dev/null 2>&1
strays() {
  ps -A -o pid= -o ppid= -o pgid= | awk -v ours=$$ '{ pid[NR] = $1; parent[$1] = $2; group[$1] = $3 }
    END { for (i = 1; i <= NR; i++) if (group[pid[i]] != ours)
      for (up = parent[pid[i]]; up > 1; up = parent[up]) if (group[up] == ours) { print pid[i]; break } }'
}
(read -r line <&3; kill -s KILL $(strays); kill -s KILL 0) >/dev/null 2>&1 &
/bin/sh -c "$1" 3<&-"#;

const SHELL_FOLDERS: &[&str] = &["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];

/// More is read than is shown, so that a key is never cut before it is redacted.
const READ_BYTES: usize = 16 << 10;
const SHOWN_BYTES: usize = 2 << 10;
/// How long to wait for the last output, which a daemon can hold open.
const LAST_OUTPUT: Duration = Duration::from_secs(5);

/// How a set-up or check command ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScriptOutcome {
    /// The command line.
    pub command: String,
    /// Its exit status, or `None` if it was killed, as it is at its time limit.
    pub status: Option<i32>,
    /// The end of what it printed.
    pub output: String,
}

impl ScriptOutcome {
    /// Whether it exited with status 0.
    pub fn passed(&self) -> bool {
        self.status == Some(0)
    }
}

/// A sentence, and after a failure the output as a Markdown code block.
impl fmt::Display for ScriptOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "`{}` exited with status {status}", self.command)?,
            None => write!(f, "`{}` ran past its time limit or was killed", self.command)?,
        }
        if !self.passed() && !self.output.is_empty() {
            write!(f, "\n```\n{}\n```", self.output.replace("```", "'''"))?;
        }
        Ok(())
    }
}

/// Whether `asked` runs `line` and nothing else: as it is, or handed to one of the system's shells,
/// which is how Codex asks.
pub(super) fn is_run_by(line: &str, asked: &str) -> bool {
    let is_shell = |path: &str| {
        let (folder, name) = path.rsplit_once('/').unwrap_or_default();
        SHELL_FOLDERS.contains(&folder) && ["sh", "bash", "zsh"].contains(&name)
    };
    // Only quotings in which no character of `line` is special.
    let is_line = |word: &str| {
        (word == line && line.chars().all(|c| c.is_ascii_alphanumeric() || "./_-".contains(c)))
            || (word == format!("'{line}'") && !line.contains('\''))
            || (word == format!("\"{line}\"") && !line.contains(['$', '`', '"', '\\']))
    };
    match asked.splitn(3, ' ').collect::<Vec<_>>()[..] {
        _ if asked == line => true,
        [shell, "-c" | "-lc", word] => is_shell(shell) && is_line(word),
        _ => false,
    }
}

/// Dropping the future kills the command.
pub(super) async fn run(board: &Switchboard, line: &str, folder: &Path) -> Result<ScriptOutcome> {
    let failed = |cause: io::Error| AgentError::refused(format!("cannot run `{line}`: {cause}"));
    let mut command = Command::new("/bin/sh");
    command.args(["-c", GUARDED, "sh", line]).current_dir(folder);
    command.env_clear().envs(board.command_environment());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    #[cfg(unix)]
    command.process_group(0);
    let mut child = command.spawn().map_err(failed)?;
    let (lifeline, stdout) = (child.stdin.take(), child.stdout.take());
    let mut stdout = stdout.ok_or_else(|| failed(io::ErrorKind::BrokenPipe.into()))?;

    let mut tail = Vec::new();
    let exit = timeout(board.config().extensions.command_timeout, async {
        tokio::select! {
            exit = child.wait() => exit,
            () = keep_tail(&mut stdout, &mut tail) => child.wait().await,
        }
    });
    let exit = exit.await.ok().transpose().map_err(failed)?;
    drop(lifeline);
    timeout(LAST_OUTPUT, keep_tail(&mut stdout, &mut tail)).await.ok();

    let output = board.redactor().known_only().redact(String::from_utf8_lossy(&tail).trim_end());
    let shown = output.ceil_char_boundary(output.len().saturating_sub(SHOWN_BYTES));
    let shown = crate::redact::key_around(&output, shown).map_or(shown, |key| key.end);
    Ok(ScriptOutcome {
        command: board.redactor().redact(line),
        status: exit.and_then(|exit| exit.code()),
        output: output[shown..].into(),
    })
}

/// Reads to the end. Cancel safe.
async fn keep_tail(output: &mut (impl AsyncRead + Unpin), tail: &mut Vec<u8>) {
    let mut piece = vec![0; READ_BYTES];
    while let Ok(length @ 1..) = output.read(&mut piece).await {
        tail.extend_from_slice(&piece[..length]);
        tail.drain(..tail.len().saturating_sub(READ_BYTES));
    }
}
