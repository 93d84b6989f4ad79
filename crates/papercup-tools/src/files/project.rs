//! The confinement: every path and every read goes through here.

use std::{
    cell::RefCell,
    io::{self, Read},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, File, OpenOptions},
};
use papercup_backend::{DotenvTargets, holds_secrets};
use tokio_util::sync::CancellationToken;

use super::{HiddenFiles, Scope, hidden::HiddenMatcher};

/// How much of a file is read at once.
pub(super) const CHUNK_BYTES: usize = 64 << 10;
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// The project as one call sees it. All its paths are canonical.
pub(super) struct Project {
    roots: Vec<Root>,
    private: Vec<PathBuf>,
    hidden: Vec<HiddenMatcher>,
    dotenv_targets: RefCell<DotenvTargets>,
    deadline: Instant,
    abandoned: CancellationToken,
}

struct Root {
    path: PathBuf,
    dir: Dir,
}

/// A file or folder that the tools may reach.
pub(super) struct Entry {
    /// The path by which it was found.
    pub(super) named: PathBuf,
    /// That path with all links followed.
    pub(super) real: PathBuf,
}

impl Entry {
    pub(super) fn is_link(&self) -> bool {
        self.named.as_os_str() != self.real.as_os_str()
    }
}

pub(super) struct OpenFile {
    /// Its first [`CHUNK_BYTES`].
    pub(super) head: Vec<u8>,
    /// The rest.
    pub(super) file: File,
}

impl Project {
    pub(super) fn open(scope: &Scope, abandoned: CancellationToken) -> Result<Self, String> {
        let roots = scope.directories.iter().map(|path| {
            Root::open(path).map_err(|error| format!("cannot open {}: {error}", path.display()))
        });
        Ok(Self {
            roots: roots.collect::<Result<_, _>>()?,
            private: scope.private.iter().map(|p| p.canonicalize().unwrap_or(p.clone())).collect(),
            hidden: scope.hidden.iter().map(HiddenFiles::matcher).collect::<Result<_, _>>()?,
            dotenv_targets: RefCell::default(),
            deadline: Instant::now() + TIME_LIMIT,
            abandoned,
        })
    }

    /// The directories, less those that lie inside another.
    pub(super) fn outermost_roots(&self) -> Vec<PathBuf> {
        let mut roots: Vec<_> = self.roots.iter().map(|root| root.path.clone()).collect();
        roots.sort();
        roots.dedup_by(|inner, outer| inner.starts_with(outer));
        roots
    }

    pub(super) fn is_root(&self, folder: &Path) -> bool {
        self.roots.iter().any(|root| root.path == folder)
    }

    pub(super) fn has_root_under(&self, folder: &Path) -> bool {
        self.roots.iter().any(|root| root.path.starts_with(folder))
    }

    /// What is missing, private or outside gets the same answer, so that nothing can be probed for.
    pub(super) fn resolve(&self, path: &str) -> Result<Entry, String> {
        self.follow(self.roots[0].path.join(path))
            .ok_or_else(|| format!("{path} does not exist in the project, or may not be read"))
    }

    /// `None` unless the path leads to something that the tools may reach.
    pub(super) fn follow(&self, named: PathBuf) -> Option<Entry> {
        let real = named.canonicalize().ok().filter(|real| self.locate(real).is_ok())?;
        Some(Entry { named, real })
    }

    /// The directory that holds `path`, and the rest of the path.
    pub(super) fn locate<'a>(&self, path: &'a Path) -> io::Result<(&Dir, &'a Path)> {
        let private = self.private.iter().any(|private| path.starts_with(private))
            || self.hidden.iter().any(|hidden| hidden.hides(path));
        let mut roots = self.roots.iter().filter(|_| !private);
        roots
            .find_map(|root| Some((&root.dir, path.strip_prefix(&root.path).ok()?)))
            .ok_or(io::ErrorKind::PermissionDenied.into())
    }

    /// The path as the model can pass it back.
    pub(super) fn display<'a>(&self, path: &'a Path) -> std::path::Display<'a> {
        path.strip_prefix(&self.roots[0].path).unwrap_or(path).display()
    }

    /// Opens through the root's handle, so that a link swapped in meanwhile cannot lead out.
    pub(super) fn open_file(&self, path: &Path) -> io::Result<OpenFile> {
        let (dir, path) = self.locate(path)?;
        let metadata = dir.metadata(Path::new(".").join(path))?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut options = OpenOptions::new();
        // In case it has just become a FIFO.
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::custom_flags(&mut options, nix::libc::O_NONBLOCK);
        let file = dir.open_with(path, options.read(true))?;
        let mut head = Vec::with_capacity(CHUNK_BYTES);
        (&file).take(CHUNK_BYTES as u64).read_to_end(&mut head)?;
        Ok(OpenFile { head, file })
    }

    pub(super) fn holds_secrets(&self, file: &Entry, head: &[u8]) -> bool {
        holds_secrets(&file.real, head)
            || (file.is_link() && holds_secrets(&file.named, head))
            || self.dotenv_targets.borrow_mut().contains(&file.real)
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.abandoned.is_cancelled()
    }

    pub(super) fn out_of_time(&self) -> bool {
        self.is_abandoned() || Instant::now() > self.deadline
    }
}

impl Root {
    fn open(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        Ok(Self { dir: Dir::open_ambient_dir(&path, ambient_authority())?, path })
    }
}
