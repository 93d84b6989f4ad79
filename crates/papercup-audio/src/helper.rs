use std::{env, ffi::OsStr, process::Command};

/// The variables by which a program finds its libraries, data and server. A name that ends in `_`
/// stands for all that begin with it.
const NEEDED: &[&str] = &[
    "DBUS_",
    "DISPLAY",
    "DYLD_",
    "ESPEAK_",
    "HOME",
    "LANG",
    "LANGUAGE",
    "LC_",
    "LD_",
    "PATH",
    "PATHEXT",
    "PIPEWIRE_",
    "PULSE_",
    "SYSTEMROOT",
    "TMPDIR",
    "USER",
    "USERNAME",
    "USERPROFILE",
    "XAUTHORITY",
    "XDG_",
];

/// A command for a sound or speech program, which inherits what it needs and so none of this
/// process's keys.
pub fn helper_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(env::vars_os().filter(|(name, _)| is_needed(name)));
    command
}

fn is_needed(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    NEEDED.iter().any(|&needed| name == needed || needed.ends_with('_') && name.starts_with(needed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_whose_name_begins_like_a_needed_one_is_left_out() {
        for name in ["HOME", "LANG", "LC_ALL", "Path", "PULSE_SERVER"] {
            assert!(is_needed(OsStr::new(name)), "{name}");
        }
        for name in ["HOMEBREW_GITHUB_API_TOKEN", "LANGSMITH_API_KEY", "USER_TOKEN"] {
            assert!(!is_needed(OsStr::new(name)), "{name}");
        }
    }
}
