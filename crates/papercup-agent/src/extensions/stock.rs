//! Finding out what work an extension has done, in git and outside it.

use super::{Extension, listing, strays, worktree::Worktree};
use crate::{Result, Switchboard};

impl Switchboard {
    /// Notes in the evidence what `commit`, a snapshot of the worktree, holds and what it lacks.
    /// Returns the commits that were made off the extension's branch.
    pub(super) async fn take_stock(
        &self,
        extension: &mut Extension,
        commit: &str,
    ) -> Result<Vec<String>> {
        let Some(worktree) = Worktree::of(extension, self) else { return Ok(Vec::new()) };
        let stat = worktree.diff(commit, "--shortstat").await?;
        let ignored = listing::list_files(&worktree.contents(commit).await?.ignored);
        let stray_commits = worktree.stray_commits(commit).await?;
        let evidence = &mut extension.evidence;
        evidence.changes = Some(stat.trim().to_owned()).filter(|stat| !stat.is_empty());
        evidence.ignored = ignored.map(|files| self.redactor().redact(&files));
        evidence.stray_commits = strays::describe(&stray_commits);
        Ok(stray_commits)
    }

    /// Takes stock of the worktree as it is now. A failure becomes one of the evidence's notices.
    pub(super) async fn refresh_evidence(&self, extension: &mut Extension) {
        let refreshed = async {
            let worktree = Worktree::of(extension, self).filter(|_| extension.has_folder());
            let Some(worktree) = worktree else { return Ok(()) };
            let commit = worktree.snapshot().await?;
            self.take_stock(extension, &commit).await.map(drop)
        };
        if let Err(error) = refreshed.await {
            let notice = format!("its files could not be listed: {error}");
            extension.evidence.notices.push(self.redactor().redact(&notice));
        }
    }
}
