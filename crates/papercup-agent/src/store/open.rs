//! Opening the database: private files and migrations.

use std::{
    fs::{DirBuilder, File},
    io,
    path::Path,
    time::Duration,
};

use rusqlite::{Connection, config::DbConfig};

use super::{Lock, StoreError, sync::sync_folder};

pub(super) const DATABASE: &str = "papercup.db";
/// How long to wait for another process's lock.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// The format is the number of these that have run. Never change one that has been released.
const MIGRATIONS: &[&str] = &[include_str!("schema_1.sql"), include_str!("schema_2.sql")];

pub(super) fn connect(folder: &Path) -> Result<Connection, StoreError> {
    // SQLite does not wait for another process that is switching the same file to WAL.
    let _lock = Lock::exclusive(folder, "open")?;

    let path = folder.join(DATABASE);
    // Made here for its mode, which SQLite copies to its other files. Never opened if it exists:
    // closing any descriptor of a file drops this process's SQLite locks on it.
    if !path.exists() {
        private_file(&path).map_err(io_error(&path))?;
        sync_new_folder(folder).map_err(io_error(folder))?;
    }
    let failed = |cause| database_error(folder, cause);
    let mut connection = Connection::open(&path).map_err(failed)?;
    connection.busy_timeout(BUSY_TIMEOUT).map_err(failed)?;
    let format: u32 =
        connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failed)?;
    let Some(pending) = MIGRATIONS.get(format as usize..) else {
        // Closing would otherwise fold a log that the newer version left into the file.
        connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
            .map_err(failed)?;
        return Err(StoreError::NewerFormat { path, format });
    };
    prepare(&mut connection, format, pending).map_err(failed)?;
    Ok(connection)
}

fn prepare(connection: &mut Connection, format: u32, pending: &[&str]) -> rusqlite::Result<()> {
    // Without `checkpoint_fullfsync`, macOS could lose in a checkpoint what the log had made safe.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA checkpoint_fullfsync = ON;
         PRAGMA foreign_keys = ON",
    )?;
    for (next, migration) in (format + 1..).zip(pending) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", next)?;
        transaction.commit()?;
    }
    // The first read opens the log, which the syncer needs.
    connection.pragma_query_value(None, "user_version", |_| Ok(()))
}

/// Any of its parents may be new too.
fn sync_new_folder(folder: &Path) -> io::Result<()> {
    folder.canonicalize()?.ancestors().try_for_each(sync_folder)
}

/// Makes a folder and its parents, readable by their owner only.
pub(crate) fn private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

pub(super) fn private_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}

pub(super) fn io_error(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::Io { path: path.into(), cause }
}

pub(super) fn database_error(folder: &Path, cause: rusqlite::Error) -> StoreError {
    StoreError::Database { path: folder.join(DATABASE), cause: cause.into() }
}
