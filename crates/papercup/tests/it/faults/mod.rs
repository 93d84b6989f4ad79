//! What goes wrong on a real machine. Each time the user is told, and the next turn works.

mod agents;
#[cfg(feature = "discord")]
mod bot;
mod deleted;
#[cfg(all(feature = "discord", target_os = "linux"))]
mod disk;
#[cfg(all(feature = "discord", feature = "voice"))]
mod kills;
pub(crate) mod panics;
#[cfg(target_os = "linux")]
mod power;
#[cfg(feature = "voice")]
mod sound;
mod stored;

use std::path::PathBuf;

use crate::app::App;

impl App {
    /// With `stub_agent.sh` as the backend `acp`, and a project that is in git.
    fn with_stub(mut self) -> Self {
        self.sandbox.script("stub-agent", include_str!("stub_agent.sh"));
        self.sandbox.set("ACP_COMMAND", "stub-agent").set("TRUSTED_BACKENDS", "acp");
        self.sandbox.write("project/README.md", "A project.\n");
        for args in [&["init", "-b", "main"][..], &["add", "."], &["commit", "-m", "Begin"]] {
            self.sandbox.git(args);
        }
        self
    }

    /// With an HTTP speaker, whose extensions are done by the stub.
    fn with_api_and_stub() -> Self {
        let mut app = Self::with_api().with_stub();
        app.sandbox.set("AGENT_BACKEND", "openai-compat").set("EXTENSION_BACKEND", "acp");
        app
    }

    fn database(&self) -> PathBuf {
        self.sandbox.home().join("papercup/state/papercup.db")
    }

    fn worktrees(&self) -> PathBuf {
        self.sandbox.home().join("papercup/state-worktrees")
    }

    /// The ids of the sandbox's processes whose command line has `text` in it.
    fn running(&self, text: &str) -> Vec<u32> {
        let processes = self.sandbox.processes().into_iter();
        processes.filter(|process| process.command.contains(text)).map(|it| it.pid).collect()
    }
}

/// False if it had ended already.
fn sigkill(pid: u32) -> bool {
    use nix::{sys::signal, unistd::Pid};

    signal::kill(Pid::from_raw(pid as i32), signal::SIGKILL).is_ok()
}
