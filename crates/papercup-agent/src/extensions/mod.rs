//! Background agents, each in a git worktree of its own.
//!
//! An extension is a row. Its worker and the front ends share only the store, so any of them can
//! be restarted without the others.

mod branches;
mod config;
mod contents;
mod control;
mod conversation;
mod git;
mod launcher;
mod listing;
mod liveness;
mod name;
mod origin;
mod rebuildable;
mod records;
mod removal;
mod report;
mod review;
mod script;
mod stock;
mod strays;
mod tools;
mod waiting;
mod worker;
mod worktree;

use std::path::PathBuf;

use papercup_backend::Effort;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use self::origin::Origin;
pub use self::{
    config::ExtensionConfig,
    launcher::{InProcessLauncher, Launcher, ProcessLauncher},
    script::ScriptOutcome,
};
use crate::{SessionId, Spending, store::sql::row_id};

row_id! {
    /// Names an extension to its worker.
    pub struct ExtensionId
}

/// A task that was handed to a background agent, and what has come of it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Extension {
    /// Its id.
    pub id: ExtensionId,
    /// Lower-case letters, digits and hyphens. No other extension in the store has ever had it.
    pub name: String,
    /// The session that started it.
    pub session: SessionId,
    /// That session's name.
    pub session_name: String,
    /// How far it is.
    pub state: ExtensionState,
    /// What it was asked to do.
    pub task: String,
    /// The id of the backend that does it.
    pub backend: String,
    /// Its worktree or scratch folder.
    pub folder: PathBuf,
    /// Its branch, unless it has a scratch folder.
    pub branch: Option<String>,
    /// What it has to show.
    #[serde(flatten)]
    pub evidence: Evidence,
    #[serde(skip)]
    terms: Terms,
    #[serde(skip)]
    stage: Stage,
    /// Noted when the worktree is made, since the agent could redirect the `.git` file in it.
    #[serde(skip)]
    git_dir: Option<String>,
    #[serde(skip)]
    cancel_requested: bool,
}

/// How far an extension is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum ExtensionState {
    /// Its worker is being launched.
    Starting,
    /// It works, or waits for an approval.
    Running,
    /// The agent finished, and the check passed if there is one.
    Done,
    /// The agent, the set-up or the check failed, or the budget ran out.
    Failed,
    /// It was told to stop.
    Cancelled,
    /// Its worker died or was stopped.
    Interrupted,
    /// Its work is in the user's checkout.
    Merged,
    /// The user did not want its work.
    Discarded,
}

impl ExtensionState {
    /// Whether it has a worker.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Starting | Self::Running)
    }

    /// Whether it is over for good.
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Merged | Self::Discarded)
    }
}

/// What an extension has to show. All of it is redacted.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Evidence {
    /// What it is doing now.
    pub activity: Option<String>,
    /// The agent's last message.
    pub summary: String,
    /// Why it failed.
    pub problem: Option<String>,
    /// How many files and lines it changed, in git's words. `None` if it changed none.
    pub changes: Option<String>,
    /// A short list of the files in its worktree that git ignores and that no tool can rebuild.
    pub ignored: Option<String>,
    /// A short list of the commits and stashes that it made off its branch.
    pub stray_commits: Option<String>,
    /// The folder that holds what git does not, once it has been merged or discarded.
    pub kept_in: Option<PathBuf>,
    /// How the project's check command ended.
    pub check: Option<ScriptOutcome>,
    /// What its backend wanted the user to know.
    pub notices: Vec<String>,
    /// What it has used, over all its runs.
    pub spent: Spending,
}

/// What is fixed when an extension is spawned.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Terms {
    model: Option<String>,
    effort: Option<Effort>,
    project: Option<PathBuf>,
    /// `None` for a scratch folder.
    origin: Option<Origin>,
    setup: Option<String>,
    check: Option<String>,
}

/// What there is of an extension's folder. Stored ahead of each step, so a crash can be tidied up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
enum Stage {
    /// Nothing, or nothing that papercup may remove.
    Absent,
    Making,
    Made,
    /// The set-up command has succeeded too.
    Ready,
    /// It is to be removed.
    Leaving,
}

impl Extension {
    /// Where the agent works: the project's place in the worktree.
    fn directory(&self) -> PathBuf {
        let inside = self.terms.origin.iter().flat_map(|origin| origin.prefix.components());
        self.folder.components().chain(inside).collect()
    }

    fn has_folder(&self) -> bool {
        matches!(self.stage, Stage::Made | Stage::Ready)
    }
}
