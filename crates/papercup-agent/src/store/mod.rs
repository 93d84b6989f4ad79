//! What papercup remembers between runs, in one SQLite file.

mod changes;
mod consents;
mod deletion;
mod directory;
mod fix;
mod listed_models;
mod lock;
mod memos;
mod messages;
mod name;
mod open;
mod session;
pub(crate) mod sql;
mod steps;
mod sync;

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use rusqlite::{Connection, Transaction, TransactionBehavior};

pub(crate) use self::{
    changes::Changes,
    deletion::{Deletion, retired_name},
    lock::Lock,
    messages::{Backlog, MessageId, add_aside},
    open::private_folder,
    session::{Session, StoredHistory},
    sync::sync_file_system,
};
pub use self::{
    directory::{SessionId, SessionSummary},
    messages::{Message, Role},
    name::{InvalidName, SessionName},
    sync::sync_folder,
};

/// Why the store could not do something.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// A file or folder could not be made or opened.
    #[error("cannot use {}: {cause}{}", .path.display(), fix::for_file(cause))]
    Io {
        /// Which.
        path: PathBuf,
        /// Why.
        cause: io::Error,
    },
    /// SQLite failed, or a stored value makes no sense.
    #[error("cannot use the session database {}: {cause}{}", .path.display(), fix::for_database(&**cause))]
    Database {
        /// The database.
        path: PathBuf,
        /// Why.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    /// A later version wrote the database. It is left untouched.
    #[error("{} was written by a newer papercup (format {format}); upgrade to open it", .path.display())]
    NewerFormat {
        /// The database.
        path: PathBuf,
        /// Its format.
        format: u32,
    },
    /// Another process has the session open.
    #[error("the session `{0}` is open elsewhere; hang up there first, or choose another name")]
    InUse(SessionName),
    /// Another session has that name.
    #[error("there is already a session `{0}`")]
    NameTaken(SessionName),
    /// No session has that name.
    #[error("there is no session `{0}`")]
    NoSuchSession(SessionName),
    /// The session cannot be deleted, for the extensions named.
    #[error("the session `{0}` still has extensions ({1}); merge or discard them first")]
    HasExtensions(SessionName, String),
    /// A session was deleted, but the database could not be rewritten. Each opening tries again.
    #[error(
        "a deleted session's text is still in the database's files, and the next start tries again: {0}"
    )]
    NotScrubbed(Box<Self>),
}

/// The database. Several processes can have it open at once; clones share one connection.
#[derive(Debug, Clone)]
pub struct Store(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    folder: PathBuf,
    connection: Mutex<Connection>,
    watcher: changes::Watcher,
    syncer: sync::Syncer,
}

impl Shared {
    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store {
    /// Opens the store in `folder`, making both if need be, readable by their owner only.
    ///
    /// # Errors
    /// If the folder cannot be written, or the database is damaged or too new.
    pub async fn open(folder: impl Into<PathBuf>) -> Result<Self, StoreError> {
        let folder = folder.into();
        off_thread(move || {
            let connection = Mutex::new(open::connect(&folder)?);
            let syncer = sync::Syncer::start(&folder)?;
            let watcher = changes::Watcher::default();
            let store = Self(Arc::new(Shared { folder, connection, watcher, syncer }));
            if let Err(error) = store.scrub() {
                tracing::warn!("{error}");
            }
            Ok(store)
        })
        .await
    }

    /// The folder that holds it.
    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.transact(TransactionBehavior::Deferred, work).await
    }

    /// Does not wait for the disk, which the write reaches a moment later.
    ///
    /// Takes the write lock first: SQLite does not wait when a reader tries to become a writer.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.transact(TransactionBehavior::Immediate, work).await
    }

    async fn transact<T: Send + 'static>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let shared = self.0.clone();
        off_thread(move || {
            let mut connection = shared.connection();
            let transaction = connection.transaction_with_behavior(behavior)?;
            let value = work(&transaction)?;
            transaction.commit()?;
            if !matches!(behavior, TransactionBehavior::Deferred) {
                shared.syncer.sync_soon();
            }
            Ok(value)
        })
        .await
        .map_err(|cause| open::database_error(self.folder(), cause))
    }
}

/// Runs blocking work, and passes on its panic.
pub(crate) async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}
