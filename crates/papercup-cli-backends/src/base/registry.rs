//! The durable record of running agents.
//!
//! Each process has a folder with a random name, which is also the marker in its environment. The
//! owner holds a lock on the record inside. The system drops that lock however the owner ends, so
//! a record that can be locked is an orphan's.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use uuid::Uuid;

use super::{
    create_private_folder,
    family::{Family, Identity},
};

pub(super) const MARKER_PREFIX: &str = "PAPERCUP_PROCESS_";
const PROCESSES: &str = "processes";
const RECORD: &str = ".record";

/// A place in the registry, not yet taken.
#[derive(Debug)]
pub(super) struct Slot {
    id: Uuid,
    folder: PathBuf,
}

impl Slot {
    pub(super) fn new(state_dir: &Path) -> Self {
        let id = Uuid::new_v4();
        Self { id, folder: state_dir.join(PROCESSES).join(id.to_string()) }
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn marker(&self) -> String {
        marker(self.id)
    }

    pub(super) fn take(self) -> io::Result<Record> {
        create_private_folder(&self.folder)?;
        // It gets its name only once it is locked, or a reaper could take it for an orphan's.
        let draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        draft.as_file().lock()?;
        Ok(Record { file: draft.persist(self.folder.join(RECORD))?, folder: self.folder })
    }
}

/// A held record. Dropping it removes its folder.
#[derive(Debug)]
pub(super) struct Record {
    file: File,
    folder: PathBuf,
}

impl Record {
    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn write(&mut self, leader: Identity) -> io::Result<()> {
        self.file.write_all(format!("{} {}\n", leader.pid, leader.start_time).as_bytes())
    }

    fn read(&mut self) -> Option<Identity> {
        let mut text = String::new();
        self.file.read_to_string(&mut text).ok()?;
        let (pid, start_time) = text.strip_suffix('\n')?.split_once(' ')?;
        Some(Identity { pid: pid.parse().ok()?, start_time: start_time.parse().ok()? })
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.folder).ok();
    }
}

/// A private folder that is removed when this is dropped, or by [`reap_orphans`] after a crash.
#[derive(Debug)]
pub struct ScratchFolder(pub(super) Record);

impl ScratchFolder {
    /// Where it is.
    pub fn path(&self) -> &Path {
        self.0.folder()
    }
}

/// Kills what is left of agents whose papercup has died, and returns how many processes that was.
/// Those of a running papercup are safe, and so is a stranger that has come by an agent's old pid.
///
/// This blocks. Every backend of this crate calls it when it starts.
pub fn reap_orphans(state_dir: &Path) -> usize {
    let folders = fs::read_dir(state_dir.join(PROCESSES)).into_iter().flatten().flatten();
    let killed = folders.filter_map(|folder| reap(folder.path())).sum();
    if killed > 0 {
        tracing::info!(killed, "stopped agent processes that an earlier run left behind");
    }
    killed
}

fn reap(folder: PathBuf) -> Option<usize> {
    let id = Uuid::try_parse(folder.file_name()?.to_str()?).ok()?;
    let file = File::options().read(true).write(true).open(folder.join(RECORD)).ok()?;
    file.try_lock().ok()?;
    let mut record = Record { file, folder };
    Some(Family::new(&marker(id), record.read()).kill_all())
}

fn marker(id: Uuid) -> String {
    format!("{MARKER_PREFIX}{:X}", id.simple())
}
