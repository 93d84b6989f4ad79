//! What the user does with an extension's work: read it, merge it or discard it.

use rusqlite::params;

use super::{Extension, ExtensionState, Stage, git::MAX_OUTPUT_BYTES, worktree::Worktree};
use crate::{
    AgentError, Output, Result, Role, Switchboard,
    store::{
        self, Lock,
        sql::{Json, Word},
    },
};

impl Switchboard {
    /// All that the extension has changed so far, committed or not.
    pub(crate) async fn diff_extension(&self, name: &str) -> Result<Output> {
        let mut extension = self.extension_named(name).await?;
        if extension.state.is_closed() {
            return Err(extension.already());
        }
        let mut patch = String::new();
        if extension.has_folder() {
            let worktree = self.worktree(&extension)?;
            let commit = worktree.snapshot().await?;
            patch = worktree.diff(&commit, "--patch").await?;
            self.take_stock(&mut extension, &commit).await?;
        }
        let name = &extension.name;
        let mut text = match &extension.evidence.changes {
            Some(changes) => format!("`{name}`: {changes}."),
            None if extension.has_work_off_branch() => format!("`{name}` has no diff to show."),
            None => format!("`{name}` has changed nothing."),
        };
        if patch.len() > MAX_OUTPUT_BYTES {
            let folder = extension.folder.display();
            text += &format!(" The diff is cut short; see the rest in {folder}.");
        }
        let mut output =
            Output::from([vec![text], extension.work_off_branch()].concat().join("\n"));
        output.diff = (!patch.is_empty()).then(|| patch + "\n");
        output.follow_ups = extension.follow_ups();
        output.follow_ups.retain(|follow_up| follow_up.label != "Diff");
        Ok(output)
    }

    pub(crate) async fn merge_extension(&self, name: &str) -> Result<String> {
        let (mut extension, folders) = self.settled_extension(name).await?;
        let name = extension.name.clone();
        if !extension.has_folder() {
            return Err(AgentError::refused(format!("`{name}` never began; resume or discard it")));
        }
        // On the branch, since after a conflict the user may merge that by hand.
        let commit = self.worktree(&extension)?.save().await?;
        let keep_folder = self.prepare_to_close(&mut extension, &commit).await?;
        let target = self.worktree(&extension)?.merge(&commit).await.map_err(|why| {
            AgentError::refused(format!("`{name}` was not merged, and nothing has changed: {why}"))
        })?;
        let text = match target {
            Some(target) => format!("Merged `{name}` into {target}."),
            None if keep_folder || extension.has_work_off_branch() => {
                format!("Closed `{name}`: its branch has nothing to merge.")
            }
            None => format!("Closed `{name}`: the checkout already has all of its work."),
        };
        self.close(extension, ExtensionState::Merged, keep_folder, text, &folders).await
    }

    pub(crate) async fn discard_extension(&self, name: &str) -> Result<String> {
        let (mut extension, folders) = self.settled_extension(name).await?;
        let name = extension.name.clone();
        let mut text = format!("Discarded `{name}`.");
        // What git does not hold is never removed.
        let mut keep_folder = extension.has_folder();
        if extension.has_folder() && extension.branch.is_some() {
            match self.shelve(&mut extension).await {
                Ok((shelf, must_stay)) => {
                    keep_folder = must_stay;
                    let is_whole = !keep_folder && !extension.has_work_off_branch();
                    let what = if is_whole { "it" } else { "its branch" };
                    text += &format!(" `git branch {name} {shelf}` brings {what} back.");
                }
                Err(error) => text += &format!(" It could not be committed ({error})."),
            }
        }
        self.close(extension, ExtensionState::Discarded, keep_folder, text, &folders).await
    }

    fn worktree<'a>(&self, extension: &'a Extension) -> Result<Worktree<'a>> {
        Worktree::of(extension, self).ok_or_else(|| extension.not_in_git())
    }

    /// Returns the reference that keeps the work, and whether the whole folder has to stay.
    async fn shelve(&self, extension: &mut Extension) -> Result<(String, bool)> {
        let worktree = self.worktree(extension)?;
        let commit = worktree.snapshot().await?;
        let shelf = worktree.shelve(&commit).await?;
        Ok((shelf, self.prepare_to_close(extension, &commit).await?))
    }

    /// Notes and protects the work that `commit` lacks. True if the whole folder has to stay.
    async fn prepare_to_close(&self, extension: &mut Extension, commit: &str) -> Result<bool> {
        let stray_commits = self.take_stock(extension, commit).await?;
        let worktree = self.worktree(extension)?;
        worktree.pin(&stray_commits).await?;
        worktree.has_nested_repository(commit).await
    }

    /// An extension that is neither active nor closed, and stays so while the lock is held.
    async fn settled_extension(&self, name: &str) -> Result<(Extension, Lock)> {
        let id = self.extension_named(name).await?.id;
        let folders = self.lock_folders().await?;
        let extension = self.store().extension(id).await?;
        if extension.state.is_active() {
            let name = extension.name;
            return Err(AgentError::refused(format!(
                "`{name}` is still running; wait for it, or cancel it first"
            )));
        }
        if extension.state.is_closed() {
            Err(extension.already())
        } else {
            Ok((extension, folders))
        }
    }

    /// Also tells the session's agent. Returns what to tell the user.
    async fn close(
        &self,
        mut extension: Extension,
        state: ExtensionState,
        keep_folder: bool,
        text: String,
        folders: &Lock,
    ) -> Result<String> {
        if let Some(worktree) = Worktree::of(&extension, self) {
            worktree.sync().await.map_err(|error| {
                let name = &extension.name;
                AgentError::refused(format!(
                    "`{name}` stays open, since git's copy of its work is not on the disk yet: {error}"
                ))
            })?;
        }
        extension.state = state;
        extension.evidence.kept_in = keep_folder.then(|| extension.folder.clone());
        extension.stage = match extension.stage {
            _ if keep_folder => Stage::Absent,
            Stage::Made | Stage::Ready => Stage::Leaving,
            unfinished => unfinished,
        };
        let Extension { id, session, stage, .. } = extension;
        let evidence = Json(extension.evidence.clone());
        let aside = format!("The user has {state} the extension {}.", extension.name);
        let closed = self.store().publish_durably(move |db| {
            db.execute(
                "UPDATE extensions SET state = ?, stage = ?, evidence = ?, history = '[]' WHERE id = ?",
                params![Word(state), Word(stage), evidence, id],
            )?;
            store::add_aside(db, session, Role::System, &aside)
        });
        closed.await?;
        self.remove_folder(&mut extension, folders).await?;
        let Some(whereabouts) = extension.whereabouts() else { return Ok(text) };
        self.store().add_aside(session, Role::System, whereabouts.clone()).await?;
        Ok(format!("{text} {whereabouts}"))
    }
}
