//! An extension's worktree and branch: making, reading, merging and removing them.

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use super::{
    Extension, ExtensionState, Origin, Stage,
    contents::{Committed, Contents},
    git::Git,
    strays,
};
use crate::{
    AgentError, Result, Switchboard,
    store::{Lock, off_thread, sync_file_system},
    text::clip,
};

pub(super) struct Worktree<'a> {
    extension: &'a Extension,
    origin: &'a Origin,
    branch: &'a str,
    /// Runs in the user's checkout.
    git: Git,
}

impl<'a> Worktree<'a> {
    /// `None` if the extension has a scratch folder.
    pub(super) fn of(extension: &'a Extension, board: &Switchboard) -> Option<Self> {
        let (origin, branch) = (extension.terms.origin.as_ref()?, extension.branch.as_deref()?);
        let git = Git::new(&origin.root, board.command_environment());
        Some(Self { extension, origin, branch, git })
    }

    /// Checks the base out into the extension's empty folder. Returns the worktree's git folder.
    /// The worker counts as `alive` while git writes, so nobody tidies up underneath it.
    pub(super) async fn add(&self, alive: &Lock) -> Result<String> {
        let (folder, base) = (self.extension.folder.to_string_lossy(), &self.origin.base);
        let add = ["worktree", "add", "--quiet", "-b", self.branch, &folder, base];
        self.git.run_holding(&add, alive).await?;
        self.git.at(&self.extension.folder).run(&["rev-parse", "--absolute-git-dir"]).await
    }

    /// Removes the branch and git's record of the worktree, once the folder is gone.
    /// After a crash either may be missing, so a failure is only logged.
    pub(super) async fn forget(&self) {
        let (folder, reference) = (self.extension.folder.to_string_lossy(), self.reference());
        let removed = self.git.run(&["worktree", "remove", "--force", "--force", &folder]).await;
        let deleted = match self.extension.stage {
            // Only while it holds no work, since it may be somebody else's.
            Stage::Making => {
                self.git.run(&["update-ref", "-d", &reference, &self.origin.base]).await
            }
            _ => self.git.run(&["branch", "-D", self.branch]).await,
        };
        for error in [removed.err(), deleted.err()].into_iter().flatten() {
            tracing::info!("{error}");
        }
    }

    /// A commit of all that is in the folder and not ignored. It moves no branch and touches no index.
    pub(super) async fn snapshot(&self) -> Result<String> {
        let tip = self.tip().await?;
        let (folder, git_dir) = (self.extension.folder.clone(), self.git_dir().to_owned());
        let scratch = off_thread(move || folder.is_dir().then(|| copy_index(&git_dir))).await;
        let Some(scratch) = scratch.transpose().map_err(cannot_use(self.git_dir()))? else {
            return Ok(tip);
        };
        let inside = self.inside().await?.with("GIT_INDEX_FILE", scratch.path().join("index"));
        clear_overlook_flags(&inside, &self.extension.folder).await?;
        // `add` would run `git status` in each nested repository, with that one's own settings.
        let nested = self.submodules(&tip, |folder| folder.join(".git").exists()).await?;
        let excluded: Vec<_> = nested.iter().map(|it| format!(":(exclude,literal){it}")).collect();
        let mut add = vec!["add", "--all", "--sparse", "--", "."];
        add.extend(excluded.iter().map(String::as_str));
        inside.run(&add).await?;
        for path in &nested {
            inside.run(&["update-index", "--add", "--", path]).await?;
        }
        let tree = inside.run(&["write-tree"]).await?;
        let merged = settled_merge(&inside, &tip, &tree).await?;
        let unchanged = self.git.resolve(&format!("{tip}^{{tree}}")).await?.as_ref() == Some(&tree);
        if unchanged && merged.is_none() {
            return Ok(tip);
        }
        let Extension { name, task, .. } = self.extension;
        let subject = clip(task.lines().next().unwrap_or_default(), 70);
        let message = format!("{subject}\n\nWritten by the extension {name}.").replace('\0', "");
        let parents: Vec<_> = std::iter::once(tip.as_str()).chain(merged.as_deref()).collect();
        self.git.commit(&tree, &parents, &message).await
    }

    /// Commits what was left uncommitted to the branch, and returns the branch's tip.
    pub(super) async fn save(&self) -> Result<String> {
        let commit = self.snapshot().await?;
        self.git.run(&["update-ref", &self.reference(), &commit]).await?;
        // Only `git status` in the worktree needs this, and a killed agent may have left a lock.
        if let Err(error) = async { self.inside().await?.run(&["reset", "--quiet"]).await }.await {
            tracing::info!("{error}");
        }
        Ok(commit)
    }

    /// What merging `commit` would bring, as `--patch` or `--shortstat`.
    pub(super) async fn diff(&self, commit: &str, form: &str) -> Result<String> {
        // The checkout may have been merged into the branch since, to settle a conflict.
        let from = match self.git.find(&["merge-base", "HEAD", commit]).await? {
            Some(shared) if self.git.is_ancestor(&self.origin.base, &shared).await? => shared,
            _ => self.origin.base.clone(),
        };
        let args = ["diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", form, &from, commit];
        self.git.run(&args).await
    }

    /// Merges `commit` into the checkout, wholly or not at all. Returns the branch that took it, or
    /// `None` if that had it already.
    pub(super) async fn merge(&self, commit: &str) -> Result<Option<String>> {
        let (git, branch, root) = (&self.git, self.branch, self.origin.root.display());
        let refuse = |why: String| Err(AgentError::refused(why));
        let Some(target) = git.find(&["symbolic-ref", "--quiet", "--short", "HEAD"]).await? else {
            return refuse(format!("{root} is not on a branch; switch to one"));
        };
        let head = git.run(&["rev-parse", "--verify", "HEAD"]).await?;
        if git.is_ancestor(commit, &head).await? {
            return Ok(None);
        }
        if !git.is_ancestor(&self.origin.base, &head).await? {
            return refuse(format!(
                "{target} lacks the commit that the extension started from; switch back to the \
                 branch that has it, or cherry-pick from {branch} yourself"
            ));
        }
        if !git.run(&["status", "--porcelain", "--untracked-files=no"]).await?.is_empty() {
            return refuse(format!("{root} has uncommitted edits; commit or stash them first"));
        }
        // The result is worked out apart from the checkout, which then only has to move forward.
        let mut result = commit.to_owned();
        if !git.is_ancestor(&head, commit).await? {
            let args =
                ["merge-tree", "--write-tree", "--name-only", "--no-messages", &head, commit];
            let merged = git.ask(&args).await?;
            let (tree, conflicts) = merged.text.split_once('\n').unwrap_or((&merged.text, ""));
            if !merged.yes {
                let files = clip(&conflicts.trim().replace('\n', ", "), 400);
                return refuse(format!(
                    "it conflicts with {target} in {files}; steer it to merge {target} and settle \
                     that, or run `git merge {branch}` yourself"
                ));
            }
            let message = format!("Merge the extension {}", self.extension.name);
            result = git.commit(tree, &[&head, commit], &message).await?;
        }
        let careful = ["--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore"];
        git.run(&[&["merge", "--quiet"][..], &careful[..], &[result.as_str()][..]].concat())
            .await?;
        Ok(Some(target))
    }

    /// Keeps `commit` from being collected, under a name that `git branch` does not list.
    pub(super) async fn shelve(&self, commit: &str) -> Result<String> {
        let shelf = self.shelf();
        self.git.run(&["update-ref", "--create-reflog", &shelf, commit]).await?;
        Ok(shelf)
    }

    /// The reference that holds the work of a merged or discarded extension.
    pub(super) fn saved_as(&self) -> String {
        match self.extension.state {
            ExtensionState::Discarded => self.shelf(),
            _ => self.reference(),
        }
    }

    /// The folder's files, compared with those of `commit`.
    pub(super) async fn contents(&self, commit: &str) -> Result<Contents> {
        let listing = self.git.run_raw(&["ls-tree", "-r", "-t", "-z", commit], Vec::new()).await?;
        let folder = self.extension.folder.clone();
        let sorted = off_thread(move || match fs::symlink_metadata(&folder) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Contents::default()),
            Ok(found) if found.is_symlink() => Err(io::Error::other("it is a link")),
            _ => Contents::of(&folder, &Committed::parse(&listing)),
        });
        sorted.await.map_err(cannot_use(&self.extension.folder))
    }

    /// The commits that the agent made off its branch, and that `commit` does not include.
    pub(super) async fn stray_commits(&self, commit: &str) -> Result<Vec<String>> {
        strays::find(&self.git, self.own_references().await.as_ref(), self.branch, commit).await
    }

    /// Keeps `commits` from being collected once the worktree's reflog is gone.
    pub(super) async fn pin(&self, commits: &[String]) -> Result<()> {
        for commit in commits {
            let reference = format!("refs/papercup-strays/{}/{commit}", self.extension.name);
            self.git.run(&["update-ref", &reference, commit]).await?;
        }
        Ok(())
    }

    /// Makes the repository, the checkout and the folder survive a power cut. That includes what
    /// git never syncs, such as the checkout's files, and what the agent wrote.
    pub(super) async fn sync(&self) -> Result<()> {
        for path in [self.git_dir(), &self.origin.root, &self.extension.folder] {
            let owned = path.to_owned();
            off_thread(move || sync_file_system(&owned)).await.map_err(cannot_use(path))?;
        }
        Ok(())
    }

    /// Whether there are files in the place of another repository, which no commit of this one holds.
    pub(super) async fn has_nested_repository(&self, commit: &str) -> Result<bool> {
        let has_files = |folder: &Path| folder.read_dir().is_ok_and(|mut it| it.next().is_some());
        Ok(!self.submodules(commit, has_files).await?.is_empty())
    }

    /// The paths at which `commit` has another repository, and whose folders are `wanted`.
    async fn submodules(&self, commit: &str, wanted: fn(&Path) -> bool) -> Result<Vec<String>> {
        let entries = self.git.run(&["ls-tree", "-r", "-d", "-z", commit]).await?;
        let folder = self.extension.folder.clone();
        let search = move || {
            let links = entries.split('\0').filter(|entry| entry.starts_with("160000 "));
            let paths = links.filter_map(|entry| Some(entry.split_once('\t')?.1));
            paths.filter(|path| wanted(&folder.join(path))).map(String::from).collect()
        };
        Ok(off_thread(search).await)
    }

    /// The branch's last commit, or the worktree's if the agent has gone on from there elsewhere.
    async fn tip(&self) -> Result<String> {
        let tip = self.git.resolve(&self.reference()).await?;
        let tip = tip.unwrap_or_else(|| self.origin.base.clone());
        let Some(worktree) = self.own_references().await else { return Ok(tip) };
        match worktree.resolve("HEAD").await? {
            Some(head) if head != tip && self.git.is_ancestor(&tip, &head).await? => Ok(head),
            _ => Ok(tip),
        }
    }

    /// Sees the worktree's own `HEAD`. `None` if git no longer knows the worktree.
    async fn own_references(&self) -> Option<Git> {
        let is_known = tokio::fs::try_exists(self.git_dir()).await.unwrap_or(true);
        is_known.then(|| self.git.clone().with("GIT_DIR", self.git_dir()))
    }

    fn shelf(&self) -> String {
        format!("refs/papercup/{}", self.extension.name)
    }

    fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    fn git_dir(&self) -> &Path {
        Path::new(self.extension.git_dir.as_deref().unwrap_or_default())
    }

    async fn inside(&self) -> Result<Git> {
        let folder = &self.extension.folder;
        let git = self.git.at(folder).with("GIT_DIR", self.git_dir()).with("GIT_WORK_TREE", folder);
        git.with_filters_run_in(&self.origin.root).await
    }
}

/// The commit that the agent has merged without committing, unless conflict markers are left.
async fn settled_merge(inside: &Git, tip: &str, tree: &str) -> Result<Option<String>> {
    let Some(merged) = inside.resolve("MERGE_HEAD").await? else { return Ok(None) };
    let marked = ["diff-tree", "-r", "--name-only", "--no-textconv", "-G^<<<<<<< ", &merged, tree];
    let is_due = !inside.is_ancestor(&merged, tip).await? && inside.run(&marked).await?.is_empty();
    Ok(is_due.then_some(merged))
}

/// `git add` passes over an edit to a file that is marked assume-unchanged or skip-worktree.
async fn clear_overlook_flags(inside: &Git, folder: &Path) -> Result<()> {
    let entries = inside.run_raw(&["ls-files", "-v", "-z"], Vec::new()).await?;
    let folder = folder.to_owned();
    let flagged = off_thread(move || {
        let mut flagged = Vec::new();
        for entry in entries.split(|byte| *byte == 0) {
            let [tag, b' ', path @ ..] = entry else { continue };
            // A sparse checkout marks the files that it leaves out, and those are not deleted.
            let is_there =
                || folder.join(&*String::from_utf8_lossy(path)).symlink_metadata().is_ok();
            if *tag == b'h' || (tag.eq_ignore_ascii_case(&b's') && is_there()) {
                flagged.extend(path.iter().chain(&[0]));
            }
        }
        flagged
    });
    let flagged = flagged.await;
    if !flagged.is_empty() {
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            inside.run_raw(&["update-index", flag, "-z", "--stdin"], flagged.clone()).await?;
        }
    }
    Ok(())
}

fn copy_index(git_dir: &Path) -> io::Result<tempfile::TempDir> {
    let (index, scratch) = (git_dir.join("index"), tempfile::tempdir()?);
    let copy = scratch.path().join("index");
    // By the index's age git knows which files may have changed within its clock's resolution.
    let written = fs::metadata(&index)?.modified()?;
    fs::copy(&index, &copy)?;
    File::options().write(true).open(&copy)?.set_modified(written)?;
    Ok(scratch)
}

pub(super) fn cannot_use(path: &Path) -> impl FnOnce(io::Error) -> AgentError {
    move |cause| AgentError::refused(format!("cannot use {}: {cause}", path.display()))
}
