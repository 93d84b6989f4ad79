//! The files that git tracks.

use std::{
    env, io,
    path::{Path, PathBuf},
    process::Command,
};

use super::ignores::is_repository;

/// What git needs to start and to find the user's `safe.directory`. It gets no key.
const INHERITED: [&str; 4] = ["HOME", "SYSTEMROOT", "USERPROFILE", "XDG_CONFIG_HOME"];

pub(super) struct Tracked {
    repository: PathBuf,
    /// Relative to the repository, and sorted.
    paths: Vec<String>,
}

impl Tracked {
    /// Those of `repository` that lie under `folder`.
    pub(super) fn list(repository: &Path, folder: &Path) -> io::Result<Self> {
        let listing = ls_files(repository, folder, &[])?;
        let mut paths: Vec<_> = listing.split_terminator('\0').map(String::from).collect();
        paths.sort_unstable();
        Ok(Self { repository: repository.into(), paths })
    }

    /// Whether `path` is one of them, or a folder that holds one.
    pub(super) fn has(&self, path: &Path) -> bool {
        let inner = path.strip_prefix(&self.repository).unwrap_or(path);
        let inner = inner.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let as_folder = format!("{inner}/");
        let next = self.paths.get(self.paths.partition_point(|path| *path < as_folder));
        next.is_some_and(|path| path.starts_with(&as_folder))
            || self.paths.binary_search(&inner).is_ok()
    }
}

/// The symbolic links that git tracks under `folder`. `None` if it tracks nothing there.
pub(super) fn links(folder: &Path) -> Option<Vec<PathBuf>> {
    let repository = folder.ancestors().find(|folder| is_repository(folder))?;
    let listing = ls_files(repository, folder, &["--stage", "--recurse-submodules"]).ok()?;
    let links = listing.split('\0').filter(|entry| entry.starts_with("120000 "));
    let links = links.filter_map(|entry| Some(repository.join(entry.split_once('\t')?.1)));
    (!listing.is_empty()).then(|| links.collect())
}

fn ls_files(repository: &Path, folder: &Path, options: &[&str]) -> io::Result<String> {
    let mut git = Command::new("git");
    git.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
    // A relative entry would let the project supply `git`.
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(env::split_paths(&path).filter(|folder| folder.is_absolute()));
    git.envs(path.ok().filter(|path| !path.is_empty()).map(|path| ("PATH", path)));
    // Neither the repository's config nor a partial clone may make it start another program.
    git.args(["-c", "core.fsmonitor=false", "-c", "safe.bareRepository=explicit"]);
    git.env("GIT_NO_LAZY_FETCH", "1").arg("-C").arg(repository);
    git.args(["--literal-pathspecs", "ls-files", "-z"]).args(options).arg("--");
    let inner = folder.strip_prefix(repository).unwrap_or(folder);
    let output = git.arg(Path::new(".").join(inner)).output()?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
