//! papercup in a sandbox, beside a scripted model server. The benchmarks use this too.
#![allow(dead_code, reason = "the tests and the benchmarks each use a part")]

use std::{
    ffi::OsStr,
    fs,
    io::{BufRead, BufReader, Read, Write},
    path::PathBuf,
    process::{Child, ChildStdin, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::{Duration, Instant},
};

use directories::ProjectDirs;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use papercup_testkit::{agents::Sandbox, model::ModelServer, pins::Pin};
use tokio::runtime::Runtime;

/// Long enough for a machine that is busy with other tests.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct App {
    pub(crate) binary: PathBuf,
    pub(crate) sandbox: Sandbox,
    pub(crate) model: ModelServer,
    pub(crate) runtime: Runtime,
}

pub(crate) struct Ran {
    pub(crate) status: ExitStatus,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    /// Standard output, of a run that must have succeeded.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert!(self.status.success(), "{}\n{}{}", self.status, self.stdout, self.stderr);
        self.stdout
    }

    /// Checks that the run failed cleanly, and that its last line says all of `words`.
    #[track_caller]
    pub(crate) fn fails_with(self, words: &[&str]) -> Self {
        let message = self.stderr.lines().last().unwrap_or_default();
        assert_eq!(self.status.code(), Some(1), "{}{}", self.stdout, self.stderr);
        assert!(words.iter().all(|word| message.contains(word)), "{words:?} in: {}", self.stderr);
        self
    }
}

impl App {
    /// With no agent and no key.
    pub(crate) fn bare() -> Self {
        let runtime = Runtime::new().unwrap();
        let model = runtime.block_on(ModelServer::start());
        let mut sandbox = Sandbox::new();
        sandbox.set("PAPERCUP_HOME", sandbox.home().join("papercup"));
        Self { binary: env!("CARGO_BIN_EXE_papercup").into(), sandbox, model, runtime }
    }

    /// With `openai-compat` pointed at the scripted server.
    pub(crate) fn with_api() -> Self {
        let mut app = Self::bare();
        app.sandbox.set("OPENAI_COMPAT_BASE_URL", app.model.url());
        app
    }

    /// With a real agent pointed at the scripted server.
    pub(crate) fn with_agent(agent: Pin) -> Self {
        let mut app = Self::bare();
        app.sandbox.add_agent(agent, app.model.url());
        app
    }

    /// Adds the cached speech models and the programs that speech needs.
    pub(crate) fn with_speech(self) -> Self {
        let dirs = ProjectDirs::from_path("papercup".into()).unwrap();
        let models = dirs.cache_dir().join("models");
        assert!(models.is_dir(), "the speech models are missing; run `cargo xtask setup`");
        let cache = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
        let cache = self
            .sandbox
            .variables()
            .get(OsStr::new("XDG_CACHE_HOME"))
            .map_or(self.sandbox.home().join(cache), Into::into);
        fs::create_dir_all(cache.join("papercup")).unwrap();
        std::os::unix::fs::symlink(models, cache.join("papercup/models")).unwrap();
        for program in ["espeak-ng", "pactl"] {
            self.sandbox.link(which::which(program).expect("run `cargo xtask setup`"));
        }
        self
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(&self.binary);
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        self.run_with_input(args, "")
    }

    pub(crate) fn run_with_input(&self, args: &[&str], input: &str) -> Ran {
        let mut child = self.command(args).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            child.wait_with_output().unwrap()
        });
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { status: output.status, stdout, stderr }
    }

    pub(crate) fn spawn(&self, args: &[&str]) -> Process {
        let mut child = self.command(args).spawn().unwrap();
        let (sender, lines) = mpsc::sync_channel(100_000);
        let outputs: [Box<dyn Read + Send>; 2] =
            [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
        for output in outputs {
            let sender = sender.clone();
            thread::spawn(move || {
                BufReader::new(output)
                    .lines()
                    .map_while(Result::ok)
                    .try_for_each(|line| sender.send(line))
            });
        }
        Process { stdin: child.stdin.take(), child, lines, printed: String::new() }
    }
}

/// A running papercup, killed when this is dropped.
pub(crate) struct Process {
    pub(crate) child: Child,
    stdin: Option<ChildStdin>,
    lines: Receiver<String>,
    /// The lines of both outputs that have been read.
    pub(crate) printed: String,
}

impl Process {
    pub(crate) fn type_line(&mut self, line: &str) {
        writeln!(self.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    /// Reads on to the next line that contains `text`, and returns it.
    #[track_caller]
    pub(crate) fn expect(&mut self, text: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        while let Ok(line) =
            self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            self.printed += &format!("{line}\n");
            if line.contains(text) {
                return line;
            }
        }
        panic!("papercup never printed `{text}`, only:\n{}", self.printed);
    }

    /// All that it printed, once it has ended.
    pub(crate) fn rest_of_output(&mut self) -> &str {
        self.printed.extend(self.lines.iter().map(|line| line + "\n"));
        &self.printed
    }

    pub(crate) fn stop(&mut self, signal: Signal) -> ExitStatus {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    #[expect(clippy::print_stderr, reason = "it is shown with the failure")]
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if thread::panicking() {
            self.printed.extend(self.lines.try_iter().map(|line| line + "\n"));
            eprintln!("papercup printed:\n{}", self.printed);
        }
    }
}
