//! What git would ignore. `ignore`'s own walker is no use here: it knows nothing of tracked files,
//! follows links to ignore files, and hangs on one that is a FIFO.

use std::{
    cell::OnceCell,
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::tracked::Tracked;

const MAX_FILE_BYTES: u64 = 16 << 20;

/// The ignore rules at one point of a walk, within one repository.
pub(super) struct Ignores {
    /// The rules of each folder on the way, the outermost first.
    levels: Vec<Gitignore>,
    start: PathBuf,
    repository: Option<PathBuf>,
    /// Git is asked only once a rule has matched. `None` if it failed.
    tracked: OnceCell<Option<Tracked>>,
}

impl Ignores {
    /// The rules that reach `start` from the folders above it, up to the root of its repository.
    pub(super) fn above(start: &Path) -> Self {
        let repository = start.ancestors().find(|folder| is_repository(folder));
        let levels = repository.iter().map(|root| rules(root, ".git/info/exclude")).collect();
        let mut this = Self {
            levels,
            start: start.into(),
            repository: repository.map(Into::into),
            tracked: OnceCell::new(),
        };
        let is_inside = |folder: &&Path| repository.is_none_or(|root| folder.starts_with(root));
        let way: Vec<_> = start.ancestors().take_while(is_inside).collect();
        for pair in way.windows(2).rev() {
            this.enter(pair[1]);
            // Whoever names an ignored folder wants to see inside it.
            if this.matches(pair[0], true) {
                this.levels.clear();
            }
        }
        this
    }

    pub(super) fn enter(&mut self, folder: &Path) {
        self.levels.push(rules(folder, ".gitignore"));
    }

    pub(super) fn leave(&mut self) {
        self.levels.pop();
    }

    /// Whether the rules name `path`. Git still shows it if it [is tracked](Self::is_tracked).
    pub(super) fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.levels.iter().rev().map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    /// Whether git tracks `path`, or anything under it.
    pub(super) fn is_tracked(&self, path: &Path) -> bool {
        let Some(repository) = &self.repository else { return false };
        let tracked = self.tracked.get_or_init(|| {
            let listed = Tracked::list(repository, &self.start);
            listed.inspect_err(|error| tracing::debug!(%error, "git ls-files failed")).ok()
        });
        tracked.as_ref().is_some_and(|tracked| tracked.has(path))
    }

    /// Whether git was needed and failed.
    pub(super) fn lacks_tracked_files(&self) -> bool {
        matches!(self.tracked.get(), Some(None))
    }
}

/// In a worktree or a submodule, `.git` is a file.
pub(super) fn is_repository(folder: &Path) -> bool {
    let git = folder.join(".git");
    git.is_file() || git.join("HEAD").is_file()
}

/// As in git, a link, or a line or file that cannot be used, ignores nothing.
fn rules(folder: &Path, name: &str) -> Gitignore {
    let (path, mut content) = (folder.join(name), Vec::new());
    if !fs::symlink_metadata(&path).is_ok_and(|file| file.is_file()) {
        return Gitignore::empty();
    }
    fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut content)).ok();
    let mut builder = GitignoreBuilder::new(folder);
    for line in String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').lines() {
        builder.add_line(None, line).ok();
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
