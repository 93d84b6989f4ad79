//! Stops an agent when papercup is killed. Some agents would work on, and spend, with nobody to count.

use std::{io, process::Stdio};

use tokio::process::{Child, Command};

/// The system closes standard input however papercup ends. `TERM` comes first, so that the agent can
/// stop the commands that it has started in other groups.
const SCRIPT: &str = "trap '' TERM; read -r line; kill -s TERM 0; sleep 2; kill -s KILL 0";

/// A shell in the agent's process group, which therefore ends with that group. Hold it until then.
pub(super) fn spawn(group: u32) -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", SCRIPT])
        .env_clear()
        .current_dir("/")
        .process_group(group.cast_signed())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}
