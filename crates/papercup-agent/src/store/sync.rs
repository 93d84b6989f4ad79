//! Getting committed writes onto the disk.
//!
//! A commit only appends to SQLite's write-ahead log, so that it does not wait for the disk.
//! Syncing the log afterwards is what `PRAGMA synchronous = FULL` would add to each commit. Here it
//! is done outside the connection, which stays free for other calls.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
        mpsc::{self, SyncSender},
    },
    thread,
    time::{Duration, Instant},
};

use rusqlite::{Connection, ffi};

use super::{Store, StoreError, off_thread, open};

/// How long after a write the background sync begins. By then a turn has sent its prompt.
const BACKGROUND_DELAY: Duration = Duration::from_millis(100);

/// Syncs the log on request, and in the background after each write.
#[derive(Debug)]
pub(super) struct Syncer {
    log: Arc<Log>,
    written: SyncSender<()>,
}

#[derive(Debug)]
struct Log {
    /// Closing this drops none of SQLite's locks, which are on the database and its `-shm` file.
    /// SQLite does not replace the log while a connection is open.
    file: File,
    folder: PathBuf,
    requests: AtomicU64,
    progress: Mutex<Progress>,
}

#[derive(Debug, Default)]
struct Progress {
    /// The requests up to this number have been served.
    served: u64,
    /// After a failure the system may drop the unwritten data, and let the next sync succeed.
    has_failed: bool,
}

impl Syncer {
    /// To be called while a connection to the database in `folder` is open.
    pub(super) fn start(folder: &Path) -> Result<Self, StoreError> {
        // If the database is a link, its log is beside the real file.
        let database = folder.join(open::DATABASE).canonicalize();
        let mut path = database.map_err(open::io_error(folder))?;
        path.as_mut_os_string().push("-wal");
        let file = File::options().write(true).open(&path).map_err(open::io_error(&path))?;
        let log = Arc::new(Log {
            file,
            folder: path.parent().unwrap_or(folder).into(),
            requests: AtomicU64::new(0),
            progress: Mutex::default(),
        });
        let (written, writes) = mpsc::sync_channel(1);
        let background = log.clone();
        let sync_after_writes = move || {
            while writes.recv().is_ok() {
                thread::sleep(BACKGROUND_DELAY);
                writes.try_recv().ok();
                drop(background.sync());
            }
        };
        let thread = thread::Builder::new().name("store-sync".into());
        thread.spawn(sync_after_writes).map_err(open::io_error(&path))?;
        Ok(Self { log, written })
    }

    /// Has the log synced shortly, without waiting for it.
    pub(super) fn sync_soon(&self) {
        // If the channel is full, a sync is due already.
        self.written.try_send(()).ok();
    }
}

impl Log {
    /// Callers that wait at the same time share one sync.
    fn sync(&self) -> MutexGuard<'_, Progress> {
        let request = self.requests.fetch_add(1, Ordering::SeqCst) + 1;
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        if progress.served < request {
            let is_first = progress.served == 0;
            progress.served = self.requests.load(Ordering::SeqCst);
            // On macOS the standard library uses `F_FULLFSYNC`, which also empties the drive's cache.
            let synced = self.file.sync_data();
            // The log may be a new file.
            let synced =
                synced.and_then(|()| if is_first { sync_folder(&self.folder) } else { Ok(()) });
            if let Err(error) = synced {
                tracing::warn!("cannot sync the database in {}: {error}", self.folder.display());
                progress.has_failed = true;
            }
        }
        progress
    }
}

impl Store {
    /// Waits until every write committed so far would survive a power cut. Other calls on the store
    /// go on meanwhile.
    ///
    /// Writes reach the disk a moment later without this. Call it before telling the user that
    /// something has been received or saved.
    ///
    /// # Errors
    /// If the disk cannot be written.
    pub async fn sync(&self) -> Result<(), StoreError> {
        let shared = self.0.clone();
        off_thread(move || {
            let mut progress = shared.syncer.log.sync();
            if progress.has_failed {
                // The log cannot be trusted, so its contents are written again, to the database.
                empty_log(&shared.connection())?;
                progress.has_failed = false;
            }
            Ok(())
        })
        .await
        .map_err(|cause| open::database_error(self.folder(), cause))
    }
}

/// Moves the log's contents into the database, syncs that, and cuts the log to no bytes.
pub(super) fn empty_log(connection: &Connection) -> rusqlite::Result<()> {
    let deadline = Instant::now() + open::BUSY_TIMEOUT;
    // SQLite waits for readers and writers, but not for another process's checkpoint.
    while connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
        if Instant::now() > deadline {
            let busy = ffi::Error::new(ffi::SQLITE_BUSY);
            return Err(rusqlite::Error::SqliteFailure(busy, Some("it is in use".into())));
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

/// Makes the folder's entries, such as a new or renamed file, survive a power cut. This blocks.
///
/// # Errors
/// If the disk cannot be written.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, Unsupported};

    // Some file systems cannot sync a folder, and Windows cannot open one.
    let not_possible = [InvalidInput, PermissionDenied, ReadOnlyFilesystem, Unsupported];
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        Err(error) if not_possible.contains(&error.kind()) => Ok(()),
        synced => synced,
    }
}

/// Writes out all that any program has written to the file system that holds `path`, if it exists.
pub(crate) fn sync_file_system(path: &Path) -> io::Result<()> {
    if !path.exists() {
        return Ok(());
    }
    #[cfg(target_os = "linux")]
    nix::unistd::syncfs(File::open(path)?)?;
    #[cfg(all(unix, not(target_os = "linux")))]
    nix::unistd::sync();
    // On macOS only this empties the drive's cache.
    sync_folder(path)
}
