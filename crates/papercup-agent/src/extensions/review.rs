//! What the user does with an extension's work: read it, merge it or discard it.

use rusqlite::params;

use super::{Extension, ExtensionState, Stage, git::MAX_OUTPUT_BYTES, worktree::Worktree};
use crate::{
    AgentError, Output, Result, Role, Switchboard,
    store::{self, Lock, sql::Word},
};

impl Switchboard {
    /// All that the extension has changed so far, committed or not.
    pub(crate) async fn diff_extension(&self, name: &str) -> Result<Output> {
        let extension = self.extension_named(name).await?;
        if extension.state.is_closed() {
            return Err(extension.already());
        }
        let name = &extension.name;
        let mut output = Output::from(format!("`{name}` has changed nothing."));
        output.follow_ups = extension.follow_ups();
        output.follow_ups.retain(|follow_up| follow_up.label != "Diff");
        if extension.has_folder() {
            let worktree = Worktree::of(&extension, self).ok_or_else(|| extension.not_in_git())?;
            let commit = worktree.snapshot().await?;
            let patch = worktree.diff(&commit, "--patch").await?;
            if !patch.is_empty() {
                let stat = worktree.diff(&commit, "--shortstat").await?;
                output.text = format!("`{name}`: {}.", stat.trim());
                if patch.len() > MAX_OUTPUT_BYTES {
                    let folder = extension.folder.display();
                    output.text += &format!(" The diff is cut short; see the rest in {folder}.");
                }
                output.diff = Some(patch + "\n");
            }
        }
        Ok(output)
    }

    pub(crate) async fn merge_extension(&self, name: &str) -> Result<String> {
        let (extension, folders) = self.settled_extension(name).await?;
        let name = &extension.name;
        if !extension.has_folder() {
            return Err(AgentError::refused(format!("`{name}` never began; resume or discard it")));
        }
        let worktree = Worktree::of(&extension, self).ok_or_else(|| extension.not_in_git())?;
        // On the branch, since after a conflict the user may merge that by hand.
        let commit = worktree.save().await?;
        let keep_folder = worktree.has_nested_repository(&commit).await?;
        let target = worktree.merge(&commit).await.map_err(|why| {
            AgentError::refused(format!("`{name}` was not merged, and nothing has changed: {why}"))
        })?;
        let text = match target {
            Some(target) => format!("Merged `{name}` into {target}."),
            None => format!("Closed `{name}`: the checkout already has all of its work."),
        };
        self.close(&extension, ExtensionState::Merged, keep_folder, text, &folders).await
    }

    pub(crate) async fn discard_extension(&self, name: &str) -> Result<String> {
        let (extension, folders) = self.settled_extension(name).await?;
        let mut text = format!("Discarded `{}`.", extension.name);
        // What git does not hold is never removed.
        let mut keep_folder = extension.has_folder();
        if let Some(worktree) = Worktree::of(&extension, self).filter(|_| extension.has_folder()) {
            match shelve(&worktree).await {
                Ok((shelf, has_nested_repository)) => {
                    keep_folder = has_nested_repository;
                    text += &format!(" `git branch {} {shelf}` brings it back.", extension.name);
                }
                Err(error) => text += &format!(" It could not be committed ({error})."),
            }
        }
        self.close(&extension, ExtensionState::Discarded, keep_folder, text, &folders).await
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
        extension: &Extension,
        state: ExtensionState,
        keep_folder: bool,
        mut text: String,
        folders: &Lock,
    ) -> Result<String> {
        let stage = match extension.stage {
            _ if keep_folder => {
                text += &format!(" Its files stay in {}.", extension.folder.display());
                Stage::Absent
            }
            Stage::Made | Stage::Ready => Stage::Leaving,
            unfinished => unfinished,
        };
        let (id, session) = (extension.id, extension.session);
        let aside = format!("The user has {state} the extension {}.", extension.name);
        let closed = self.store().publish(move |db| {
            let update = "UPDATE extensions SET state = ?, stage = ?, history = '[]' WHERE id = ?";
            db.execute(update, params![Word(state), Word(stage), id])?;
            store::add_aside(db, session, Role::System, &aside)
        });
        closed.await?;
        self.tidy(folders).await?;
        if stage == Stage::Leaving && tokio::fs::try_exists(&extension.folder).await.unwrap_or(true)
        {
            text += &format!(" {} could not be removed.", extension.folder.display());
        }
        Ok(text)
    }
}

/// Where the work is kept, and whether the folder holds more than that.
async fn shelve(worktree: &Worktree<'_>) -> Result<(String, bool)> {
    let commit = worktree.snapshot().await?;
    Ok((worktree.shelve(&commit).await?, worktree.has_nested_repository(&commit).await?))
}
