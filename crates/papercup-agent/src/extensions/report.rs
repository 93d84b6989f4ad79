//! What is said to an extension and about it.

use super::{Evidence, Extension, ExtensionState};
use crate::{
    AgentError, Asker, Bulletin, FollowUp, PendingApproval, Result, Switchboard, text::clip,
};

const BRIEFING: &str = "You are a background worker, and nobody is watching. Do the whole task \
without asking questions: decide for yourself, and say what you decided. Change files only inside \
your working directory. A shell command may have to wait a long time for the user's approval, so \
prefer your own tools for reading and editing. End with a short summary of what you did, what you \
verified and what is left.";

const LISTED: usize = 20;

impl Extension {
    /// The agent's system prompt.
    pub(super) fn briefing(&self) -> String {
        let mut text = BRIEFING.to_owned();
        match (&self.terms.origin, &self.terms.project) {
            (Some(_), _) => {
                text += " You are in a git worktree of your own. What you leave there is committed \
                         for you and reviewed by the user, and files that git ignores are kept aside; \
                         do not switch branches or push.";
            }
            (None, Some(project)) => {
                let project = project.display();
                text += &format!(" You are in a scratch folder. The user's project is {project}.");
            }
            (None, None) => text += " You are in a scratch folder.",
        }
        if let Some(check) = &self.terms.check {
            text += &format!(
                " Your work must pass `{check}`, which needs no approval exactly as written."
            );
        }
        text
    }

    /// Word of what a new extension does not have that the user may expect it to.
    pub(super) fn caveat(&self, has_uncommitted_edits: bool) -> Option<Bulletin> {
        let caveat = match (&self.terms.origin, &self.terms.project) {
            (Some(_), _) if has_uncommitted_edits => {
                "starts from the last commit, without your uncommitted edits"
            }
            (None, Some(_)) => {
                "starts in an empty folder, since the project is not committed to git"
            }
            _ => return None,
        };
        let headline = format!("The extension {} {caveat}.", self.name);
        Some(Bulletin { text: headline.clone(), headline, follow_ups: Vec::new() })
    }

    /// How it stands, with its evidence.
    pub(super) fn bulletin(&self) -> Bulletin {
        let Evidence { activity, summary, problem, changes, check, notices, spent, .. } =
            &self.evidence;
        let verb = match self.state {
            ExtensionState::Starting | ExtensionState::Running | ExtensionState::Done => "is ",
            ExtensionState::Failed => "",
            _ => "was ",
        };
        let headline = format!("The extension {} {verb}{}.", self.name, self.state);
        let mut lines = vec![headline.clone()];
        if !summary.is_empty() {
            lines.push(format!("\n{summary}\n"));
        }
        lines.extend(activity.iter().map(|activity| format!("Now: {activity}")));
        lines.extend(problem.iter().map(|problem| format!("Problem: {problem}")));
        match (&self.branch, changes) {
            (Some(_), Some(changes)) => lines.push(format!("Changes: {changes}")),
            (Some(_), None)
                if self.state == ExtensionState::Done && !self.has_work_off_branch() =>
            {
                lines.push("Changes: none".into());
            }
            (None, _) if self.has_folder() => {
                lines.push(format!("Files: {}", self.folder.display()));
            }
            _ => {}
        }
        lines.extend(self.work_off_branch());
        lines.extend(check.iter().map(|check| format!("Check: {check}")));
        lines.push(format!("Cost: {spent}"));
        lines.extend(notices.iter().map(|notice| format!("Note: {notice}")));
        Bulletin { headline, text: lines.join("\n"), follow_ups: self.follow_ups() }
    }

    pub(super) fn has_work_off_branch(&self) -> bool {
        self.evidence.ignored.is_some() || self.evidence.stray_commits.is_some()
    }

    /// A line for each kind of work that no diff shows.
    pub(super) fn work_off_branch(&self) -> Vec<String> {
        let Evidence { ignored, stray_commits, kept_in, .. } = &self.evidence;
        let folder = kept_in.as_ref().unwrap_or(&self.folder).display();
        let files = match ignored {
            Some(files) => Some(format!("Ignored by git, in {folder}: {files}")),
            None => kept_in.as_ref().map(|_| format!("Files: {folder}")),
        };
        let commits = stray_commits.iter().map(|it| format!("Commits not on its branch: {it}"));
        files.into_iter().chain(commits).collect()
    }

    /// Where the work that git's branch did not hold is, after a merge or discard.
    pub(super) fn whereabouts(&self) -> Option<String> {
        let Evidence { ignored, stray_commits, kept_in, .. } = &self.evidence;
        let files = kept_in.as_ref().map(|folder| match ignored {
            Some(files) if *folder != self.folder => {
                format!("Files that git ignores are kept in {}: {files}.", folder.display())
            }
            _ => format!("Its files stay in {}.", folder.display()),
        });
        let commits = stray_commits.iter().map(|commits| {
            format!("Git keeps the commits that were not on its branch: {commits}.")
        });
        files.into_iter().chain(commits).reduce(|files, commits| format!("{files} {commits}"))
    }

    pub(super) fn follow_ups(&self) -> Vec<FollowUp> {
        let (state, in_git) = (self.state, self.branch.is_some() && self.has_folder());
        let settled = !state.is_active() && !state.is_closed();
        // Those of a dead worker may not have been counted.
        let has_changes = self.evidence.changes.is_some() || state == ExtensionState::Interrupted;
        let offers = [
            ("Diff", in_git && (state.is_active() || (settled && has_changes))),
            ("Merge", in_git && settled && has_changes),
            ("Resume", settled && state != ExtensionState::Done),
            ("Discard", settled),
            ("Cancel", state.is_active()),
        ];
        let line = |label: &str| format!("/extensions {} {}", label.to_lowercase(), self.name);
        let offered = offers.into_iter().filter(|(_, offered)| *offered);
        offered.map(|(label, _)| FollowUp::new(label, line(label))).collect()
    }

    pub(super) fn already(&self) -> AgentError {
        AgentError::refused(format!(
            "`{}` is already {}",
            self.name,
            match self.state {
                ExtensionState::Failed => "over: it failed".into(),
                state => state.to_string(),
            }
        ))
    }

    pub(super) fn not_in_git(&self) -> AgentError {
        let (name, folder) = (&self.name, self.folder.display());
        AgentError::refused(format!("`{name}` worked outside git; its files are in {folder}"))
    }

    fn asks(&self, approval: &PendingApproval) -> bool {
        matches!(&approval.asker, Asker::Extension(name) if *name == self.name)
    }
}

impl Evidence {
    /// Drops what held only for the last run.
    pub(super) fn start_over(&mut self) {
        *self = Self { spent: self.spent, ..Self::default() };
    }
}

impl Switchboard {
    /// Like [`describe_extension`](Self::describe_extension), with a fresh look at its worktree.
    pub(crate) async fn show_extension(&self, name: &str) -> Result<(String, Vec<FollowUp>)> {
        let mut extension = self.extension_named(name).await?;
        self.refresh_evidence(&mut extension).await;
        self.describe_extension(&extension).await
    }

    /// All that is known about an extension, and what the user might do about it.
    pub(crate) async fn describe_extension(
        &self,
        extension: &Extension,
    ) -> Result<(String, Vec<FollowUp>)> {
        let Bulletin { mut text, mut follow_ups, .. } = extension.bulletin();
        text += &format!("\nTask: {}\nBackend: {}", clip(&extension.task, 400), extension.backend);
        if let Some(branch) = extension.branch.as_ref().filter(|_| extension.has_folder()) {
            text += &format!("\nBranch: {branch}, in {}", extension.folder.display());
        }
        let waiting = self.store().pending_approvals(Some(extension.session)).await?;
        if let Some(approval) = waiting.iter().find(|approval| extension.asks(approval)) {
            text += &format!("\nIt waits for the user's leave to {}", approval.action);
            follow_ups = approval.follow_ups().into_iter().chain(follow_ups).collect();
        }
        Ok((text, follow_ups))
    }

    /// A line for each of the latest extensions, of one session or of all.
    pub(crate) async fn list_extensions(
        &self,
        session: Option<crate::SessionId>,
    ) -> Result<String> {
        let extensions = self.extensions_as_stored(session).await?;
        let waiting = self.store().pending_approvals(session).await?;
        let line = |extension: &Extension| {
            let Extension { name, state, session_name, task, .. } = extension;
            let asks = waiting.iter().any(|approval| extension.asks(approval));
            let wait = if asks { Some("waiting for approval") } else { extension.evidence.wait() };
            let wait = wait.map(|wait| format!(" and {wait}")).unwrap_or_default();
            let task = clip(task.lines().next().unwrap_or_default(), 80);
            format!("- `{name}`: {state}{wait}, from `{session_name}`: {task}")
        };
        let mut lines: Vec<_> = extensions.iter().take(LISTED).map(line).collect();
        match extensions.len() {
            0 => lines.push("There are no extensions.".into()),
            1..=LISTED => {}
            all => lines.push(format!("`papercup extensions` lists all {all}.")),
        }
        Ok(lines.join("\n"))
    }
}

pub(super) fn unknown(name: &str) -> AgentError {
    AgentError::refused(format!("there is no extension `{}`", clip(name, 60)))
}
