//! A throwaway home, project and environment in which to run a real coding agent.
//!
//! ```no_run
//! use papercup_testkit::{agents::Sandbox, pins};
//!
//! let sandbox = Sandbox::with_agent(pins::CLAUDE, "http://127.0.0.1:8080");
//! let config = sandbox.config(); // for `BackendInfo::create`
//! let version = sandbox.command("claude").arg("--version").output();
//! ```
//!
//! Everything here panics when it fails, since it is for tests.

mod setup;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use papercup_backend::BackendConfig;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tempfile::TempDir;

use crate::pins::{self, Package, Pin};

/// Linked one by one, where the machine has them, because their folders may hold coding agents too.
const SYSTEM_TOOLS: &str = "awk basename bash cat chmod cp cut date dirname echo env false find git \
    grep head id kill ln ls mkdir mktemp mv perl pgrep printf ps pwd readlink rm sed setsid sh sleep \
    sort tail tee touch tr true uname wc which xargs";

/// Temporary folders, and an environment that leads to nothing else.
#[derive(Debug)]
pub struct Sandbox {
    root: PathBuf,
    variables: BTreeMap<OsString, OsString>,
    _folder: TempDir,
}

/// A process that runs in a [`Sandbox`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Running {
    /// Its id.
    pub pid: u32,
    /// Its arguments, joined by spaces.
    pub command: String,
}

impl Sandbox {
    /// A sandbox whose `PATH` has only basic system tools.
    pub fn new() -> Self {
        let folder = TempDir::with_prefix("sandbox-").expect("a temporary folder");
        let root = folder.path().canonicalize().expect("a real path");
        let mut sandbox = Self { root, variables: BTreeMap::new(), _folder: folder };
        for name in ["bin", "home", "outside", "project", "tmp"] {
            fs::create_dir(sandbox.root.join(name)).expect("a new folder");
        }
        for tool in SYSTEM_TOOLS.split(' ') {
            if let Ok(path) = which::which_in(tool, Some("/usr/bin:/bin"), "/") {
                sandbox.link(path);
            }
        }
        let root = sandbox.root.clone();
        sandbox.set("HOME", root.join("home")).set("PATH", root.join("bin"));
        sandbox.set("TMPDIR", root.join("tmp")).set("SHELL", root.join("bin/bash"));
        sandbox.set("LANG", "C.UTF-8").set("DO_NOT_TRACK", "1");
        sandbox.write("home/.gitconfig", "[user]\nname = test\nemail = test@example.invalid\n");
        sandbox
    }

    /// A sandbox with one of [`pins::AGENTS`], set up as by [`add_agent`](Self::add_agent).
    pub fn with_agent(agent: Pin, model_url: &str) -> Self {
        let mut sandbox = Self::new();
        sandbox.add_agent(agent, model_url);
        sandbox
    }

    /// Puts one of [`pins::AGENTS`] on the `PATH`, points it at the model server, and turns its
    /// other traffic off. OpenCode, pi and Crush get the models `mock/m1` (the default) and `mock/m2`.
    pub fn add_agent(&mut self, agent: Pin, model_url: &str) -> &mut Self {
        self.link(agent.path());
        if matches!(agent.package, Package::Npm(_)) && !self.root.join("bin/node").exists() {
            self.link(pins::NODE.path());
        }
        setup::configure(self, agent, model_url);
        self
    }

    /// The folder that holds all the others.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// `home`, which is `HOME`.
    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// `project`, which starts empty.
    pub fn project(&self) -> PathBuf {
        self.root.join("project")
    }

    /// `outside`, beside the project, for what an agent must not reach.
    pub fn outside(&self) -> PathBuf {
        self.root.join("outside")
    }

    /// Sets a variable.
    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> &mut Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Writes a file under the [`root`](Self::root), such as `project/src/main.rs`, and gives its path.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().expect("a file's path")).expect("a new folder");
        fs::write(&path, content).expect("a writable file");
        path
    }

    /// Puts a program on the `PATH`.
    pub fn link(&self, program: impl AsRef<Path>) {
        let name = program.as_ref().file_name().expect("a program's path");
        symlink(&program, self.root.join("bin").join(name)).expect("a new link");
    }

    /// Puts a script, which begins with `#!`, on the `PATH`.
    pub fn script(&self, name: &str, source: &str) {
        let path = self.root.join("bin").join(name);
        // Writing through a link would overwrite the real program.
        assert!(!path.is_symlink(), "{name} is on the sandbox's PATH already");
        self.write(&path, source);
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).expect("an own file");
    }

    /// The whole environment for a child process.
    pub fn variables(&self) -> &BTreeMap<OsString, OsString> {
        &self.variables
    }

    /// The environment for a backend, and its state folder, `state`, which does not exist at first.
    pub fn config(&self) -> BackendConfig {
        let config = BackendConfig::default().with_environment(&self.variables);
        config.with_state_dir(self.root.join("state"))
    }

    /// A command that runs in the project, with this environment alone.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(self.project());
        command
    }

    /// Runs `git` in the project, and gives what it printed.
    pub fn git(&self, args: &[&str]) -> String {
        let output = self.command("git").args(args).output();
        let output = output.expect("git is not installed; run `cargo xtask setup`");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// The live processes that work in the sandbox or have its `HOME`.
    pub fn processes(&self) -> Vec<Running> {
        let mut home = OsString::from("HOME=");
        home.push(self.home());
        let wanted = ProcessRefreshKind::nothing()
            .without_tasks()
            .with_cmd(UpdateKind::Always)
            .with_cwd(UpdateKind::Always)
            .with_environ(UpdateKind::Always);
        let mut system = System::new().expect("the process table");
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let ours = system.processes().values().filter(|process| {
            let works_here = process.cwd().is_some_and(|cwd| cwd.starts_with(&self.root));
            process.status() != ProcessStatus::Zombie
                && (works_here || process.environ().contains(&home))
        });
        ours.map(|process| Running {
            pid: process.pid().as_u32(),
            command: process.cmd().join(OsStr::new(" ")).to_string_lossy().into_owned(),
        })
        .collect()
    }
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}
