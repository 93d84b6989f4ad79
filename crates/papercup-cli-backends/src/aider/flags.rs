use papercup_backend::{Effort, SessionOptions};
use tokio::fs::try_exists;

use crate::{Launch, Session};

const ALWAYS: &[&str] = &[
    "--message-file=/dev/stdin",
    "--encoding=utf-8",
    "--yes-always",
    "--no-pretty",
    "--no-fancy-input",
    // When it streams, it guesses the tokens and leaves out the reasoning.
    "--no-stream",
    // It would say yes to each of these by itself.
    "--no-analytics",
    "--no-check-update",
    "--no-detect-urls",
    "--no-show-model-warnings",
    "--no-show-release-notes",
    // The project is to change only where the model edits it.
    "--input-history-file=/dev/null",
    "--map-tokens=0",
    "--no-auto-commits",
    "--no-dirty-commits",
    "--no-gitignore",
    // It cannot ask, so it runs no commands.
    "--load=",
    "--no-auto-lint",
    "--no-auto-test",
    "--no-suggest-shell-commands",
    // Its summary of a long history would be paid for and thrown away in every turn.
    "--max-chat-history-tokens=1000000",
];

/// The command line, less the history.
#[derive(Default)]
pub(super) struct Flags {
    in_repository: bool,
}

impl Flags {
    /// Tells the user what Aider will not do.
    pub(super) async fn new(session: &mut Session) -> Self {
        let mut in_repository = false;
        for folder in session.options.directories.first().iter().flat_map(|path| path.ancestors()) {
            in_repository |= try_exists(folder.join(".git")).await.unwrap_or(false);
        }
        if in_repository {
            session.notify("Aider sees a file once you or the model name it");
        } else if !session.options.directories.is_empty() {
            session.notify("the project is no git repository, so Aider cannot read its files");
        }
        if session.options.directories.len() > 1 {
            session.notify("Aider works in the first project directory only");
        }
        if session.options.effort > Some(Effort::High) {
            session.notify("Aider's highest effort is high");
        }
        Self { in_repository }
    }

    pub(super) fn apply(&self, options: &SessionOptions, launch: &mut Launch) {
        launch.args(ALWAYS);
        // Outside a repository it would make one.
        launch.arg(if self.in_repository { "--subtree-only" } else { "--no-git" });
        if options.read_only() {
            launch.args(["--chat-mode=ask", "--dry-run"]);
        }
        launch.args(options.model.iter().map(|model| format!("--model={model}")));
        if let Some(effort) = options.effort {
            launch.arg(format!("--reasoning-effort={}", effort.clamp(Effort::Low, Effort::High)));
        }
        if let Some(prompt) = &options.system_prompt {
            let text = format!("Follow these instructions in every reply.\n\n{prompt}\n");
            let path = launch.private_file("instructions.md", text);
            launch.arg("--read").arg(path);
        }
        // It would open every address in an error message, and wrap its lines.
        launch.env("BROWSER", "true").env("COLUMNS", "10000").env("PYTHONUNBUFFERED", "1");
        lend_git_identity(launch);
    }
}

/// Where git has no author, Aider writes a made-up one into the repository's settings. Nothing is
/// committed under this one.
fn lend_git_identity(launch: &mut Launch) {
    let count = launch.variable("GIT_CONFIG_COUNT").and_then(|count| count.to_str()?.parse().ok());
    let mut count: usize = count.unwrap_or(0);
    for key in ["user.name", "user.email"] {
        launch.env(format!("GIT_CONFIG_KEY_{count}"), key);
        launch.env(format!("GIT_CONFIG_VALUE_{count}"), "papercup");
        count = count.saturating_add(1);
    }
    launch.env("GIT_CONFIG_COUNT", count.to_string());
}
