//! Runs `pactl`, which both PulseAudio and PipeWire answer.

use std::{
    io::{self, ErrorKind},
    os::unix::process::CommandExt,
    process::Stdio,
    sync::mpsc,
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

const TIMEOUT: Duration = Duration::from_secs(5);

/// The output of `pactl args`, or why there is none. Blocks.
pub(super) fn pactl(args: &[&str]) -> Result<String, String> {
    let describe = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => "pactl is not installed; it comes with pulseaudio-utils".to_owned(),
        _ => format!("cannot run pactl: {error}"),
    };
    let child = crate::helper_command("pactl")
        .args(args)
        .env("LC_ALL", "C")
        // A second Ctrl-C at the terminal must not stop the clean-up.
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(describe)?;
    let pid = Pid::from_raw(child.id().cast_signed());
    let (done, output) = mpsc::sync_channel(1);
    thread::spawn(move || done.send(child.wait_with_output()));
    let Ok(output) = output.recv_timeout(TIMEOUT) else {
        let _ = kill(pid, Signal::SIGKILL);
        return Err("the sound server does not answer".into());
    };
    let output = output.map_err(describe)?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(format!("pactl {}: {}", args[0], text(&output.stderr).replace('\n', "; ")))
    }
}

/// The rows of `pactl list short KIND`, as their first two columns. The first is always an index.
pub(super) fn list(kind: &str) -> Result<Vec<(String, String)>, String> {
    let row = |line: &str| {
        let mut columns = line.split('\t').map(str::to_owned);
        columns.next().zip(columns.next())
    };
    Ok(pactl(&["list", "short", kind])?.lines().filter_map(row).collect())
}
