use std::{env, ffi::OsStr, process::Command};

/// How the names begin of the variables by which a program finds its libraries, data and server.
const NEEDED: &[&str] = &[
    "DBUS_",
    "DISPLAY",
    "DYLD_",
    "ESPEAK_",
    "HOME",
    "LANG",
    "LC_",
    "LD_",
    "PATH",
    "PIPEWIRE_",
    "PULSE_",
    "SYSTEMROOT",
    "TMPDIR",
    "USER",
    "XAUTHORITY",
    "XDG_",
];

/// A command for a sound or speech program, which inherits what it needs and so none of this
/// process's keys.
pub fn helper_command(program: impl AsRef<OsStr>) -> Command {
    let is_needed = |name: &OsStr| {
        let name = name.to_string_lossy().to_ascii_uppercase();
        NEEDED.iter().any(|start| name.starts_with(start))
    };
    let mut command = Command::new(program);
    command.env_clear().envs(env::vars_os().filter(|(name, _)| is_needed(name)));
    command
}
