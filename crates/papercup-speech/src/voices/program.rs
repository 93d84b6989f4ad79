//! A helper program that is given text and answers once.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn start(program: &Path, arguments: &[&str]) -> Result<Child, String> {
    Command::from(papercup_audio::helper_command(program))
        .args(arguments)
        // An empty list of servers. espeak-ng connects to PulseAudio even when it plays nothing.
        .env("PULSE_SERVER", " ")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(|problem| problem.to_string())
}

pub(super) async fn ask(mut child: Child, line: &str) -> Result<Vec<u8>, String> {
    let stdin = child.stdin.take();
    let write = async {
        if let Some(mut stdin) = stdin {
            // If it has exited already, its status says more than the broken pipe.
            let _ = stdin.write_all(format!("{line}\n").as_bytes()).await;
        }
    };
    let exchange = async { tokio::join!(write, child.wait_with_output()).1 };
    let output = tokio::time::timeout(TIMEOUT, exchange)
        .await
        .map_err(|_| "it did not answer")?
        .map_err(|problem| problem.to_string())?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{} ({})", said.trim(), output.status));
    }
    Ok(output.stdout)
}
