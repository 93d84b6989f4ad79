//! Removing an extension's folder, less what exists nowhere else.
//!
//! Every step can be repeated, so the next process finishes what a crash cut short.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    Extension, Stage, listing, records,
    worktree::{Worktree, cannot_use},
};
use crate::{
    Bulletin, Result, Switchboard,
    store::{Lock, off_thread, sync_folder},
};

pub(super) const UNTIDY: &str =
    "stage IN ('making', 'leaving') AND state NOT IN ('starting', 'running')";

impl Switchboard {
    /// Removes the folders that a crash left half made or half removed.
    pub(super) async fn tidy(&self, folders: &Lock) -> Result<()> {
        for mut extension in self.store().read(|db| records::select(db, UNTIDY, [])).await? {
            self.remove_folder(&mut extension, folders).await?;
            if let Some(whereabouts) = extension.whereabouts() {
                let Bulletin { headline, .. } = extension.bulletin();
                let text = format!("{headline} {whereabouts}");
                let bulletin = Bulletin { headline, text, follow_ups: Vec::new() };
                self.store().publish(move |db| bulletin.post(db, extension.session)).await?;
            }
        }
        Ok(())
    }

    /// Removes the folder if it is half made or no longer wanted, and notes where any files stay.
    pub(super) async fn remove_folder(&self, extension: &mut Extension, _: &Lock) -> Result<()> {
        let removed = match extension.stage {
            Stage::Making => self.remove_half_made_folder(extension).await,
            Stage::Leaving => self.remove_worktree(extension).await,
            _ => return Ok(()),
        };
        if let Err(error) = removed {
            tracing::warn!("{error}; {} is left as it is", extension.folder.display());
            if tokio::fs::try_exists(&extension.folder).await.unwrap_or(true) {
                extension.evidence.kept_in = Some(extension.folder.clone());
                self.store().set_evidence(extension.id, extension.evidence.clone()).await?;
            }
        }
        Ok(self.store().set_stage(extension.id, Stage::Absent, None).await?)
    }

    /// No agent or command has run in it yet.
    pub(super) async fn remove_half_made_folder(&self, extension: &Extension) -> Result<()> {
        match tokio::fs::remove_dir_all(&extension.folder).await {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                return Err(cannot_use(&extension.folder)(cause));
            }
            _ => {}
        }
        if let Some(worktree) = Worktree::of(extension, self) {
            worktree.forget().await;
        }
        Ok(())
    }

    /// Deletes what is committed or rebuildable. The rest is moved as a whole, to a new folder.
    async fn remove_worktree(&self, extension: &mut Extension) -> Result<()> {
        let closed = extension.clone();
        let worktree = Worktree::of(&closed, self).ok_or_else(|| closed.not_in_git())?;
        let folder = &closed.folder;
        if is_there(folder).await? {
            let contents = worktree.contents(&worktree.saved_as()).await?;
            let ignored = listing::list_files(&contents.ignored);
            off_thread(move || contents.remove_disposable()).await;
            if is_there(folder).await? {
                let place = free_place(folder).await?;
                extension.evidence.ignored = ignored.map(|it| self.redactor().redact(&it));
                extension.evidence.kept_in = Some(place.clone());
                // Recorded first, so that a crash cannot move the files to where nobody looks.
                self.store().set_evidence(closed.id, extension.evidence.clone()).await?;
                self.store().sync().await?;
                let from = folder.clone();
                let moved = off_thread(move || {
                    fs::rename(from, &place)?;
                    place.parent().map_or(Ok(()), sync_folder)
                });
                moved.await.map_err(cannot_use(folder))?;
            }
        }
        worktree.forget().await;
        Ok(())
    }
}

/// `NAME.kept` beside the worktree, with a number if that is taken. No extension's name has a dot.
async fn free_place(worktree: &Path) -> Result<PathBuf> {
    let (mut place, mut number) = (worktree.with_extension("kept"), 1);
    while is_there(&place).await? {
        number += 1;
        place.set_extension(format!("kept-{number}"));
    }
    Ok(place)
}

async fn is_there(path: &Path) -> Result<bool> {
    match tokio::fs::symlink_metadata(path).await {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
        found => found.map(|_| true).map_err(cannot_use(path)),
    }
}
