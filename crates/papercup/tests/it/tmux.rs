//! papercup on a real terminal of 80 by 24, in a tmux server of its own.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use crate::app::{App, PATIENCE};

pub(crate) struct Tmux<'a>(&'a App);

impl<'a> Tmux<'a> {
    /// When papercup ends, its status and the terminal's modes are printed.
    pub(crate) fn start(app: &'a App, args: &[&str]) -> Self {
        let stty = which::which("stty").unwrap();
        let script = format!(r#""$@"; echo "status=$?"; {} -a; read _"#, stty.display());
        let session = ["new-session", "-d", "-x80", "-y24", "/bin/sh", "-c", &script, "sh"];
        let tmux = Self(app);
        tmux.run(&[&session[..], &[app.binary.to_str().unwrap()], args].concat());
        tmux
    }

    pub(crate) fn run(&self, args: &[&str]) -> String {
        let output = self.command().args(args).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn press(&self, keys: &[&str]) {
        self.run(&[&["send-keys"], keys].concat());
    }

    pub(crate) fn type_line(&self, line: &str) {
        self.press(&["-l", line]);
        self.press(&["Enter"]);
    }

    /// Waits until `text` is on the screen, and returns the screen.
    #[track_caller]
    pub(crate) fn expect(&self, text: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let screen = self.run(&["capture-pane", "-p"]);
            if screen.contains(text) {
                return screen;
            }
            let waits =
                Instant::now() < deadline && (text == "icanon" || !screen.contains("icanon"));
            assert!(waits, "`{text}` never came, only:\n{screen}");
            sleep(Duration::from_millis(100));
        }
    }

    /// Waits until the terminal no longer shows what is typed.
    #[track_caller]
    pub(crate) fn expect_no_echo(&self) {
        let (tty, deadline) =
            (self.run(&["display", "-p", "#{pane_tty}"]), Instant::now() + PATIENCE);
        loop {
            let mut stty = std::process::Command::new("sh");
            let modes = stty.args(["-c", r#"stty -a <"$0""#, tty.trim()]).output().unwrap().stdout;
            if String::from_utf8_lossy(&modes).split_whitespace().any(|mode| mode == "-echo") {
                return;
            }
            assert!(Instant::now() < deadline, "what is typed is still shown");
            sleep(Duration::from_millis(100));
        }
    }

    #[track_caller]
    pub(crate) fn expect_clean_exit(&self) {
        let screen = self.expect("icanon");
        assert!(screen.contains("status=0") && !screen.contains("-icanon"), "{screen}");
        assert_eq!(self.run(&["display", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1\n");
    }

    fn command(&self) -> std::process::Command {
        let tmux = which::which("tmux").expect("tmux is missing; run `cargo xtask setup`");
        let mut command = self.0.sandbox.command(tmux);
        command.env("LC_ALL", "C.UTF-8").args(["-u", "-f", "/dev/null", "-S"]);
        command.arg(self.0.sandbox.root().join("tmux"));
        command
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.command().arg("kill-server").output().ok();
    }
}
