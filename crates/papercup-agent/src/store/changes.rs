//! Waiting for the database to change, here or in another process.

use std::{
    sync::{Arc, Once, Weak},
    time::Duration,
};

use rusqlite::Transaction;
use tokio::sync::watch;

use super::{Shared, Store, StoreError};

/// SQLite cannot signal other processes, but asking whether they wrote costs microseconds.
const POLL: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub(super) struct Watcher {
    changed: watch::Sender<()>,
    polling: Once,
}

impl Default for Watcher {
    fn default() -> Self {
        Self { changed: watch::Sender::new(()), polling: Once::new() }
    }
}

/// Subscribe, look, and then wait: no change in between is missed.
#[derive(Debug)]
pub(crate) struct Changes(watch::Receiver<()>);

impl Changes {
    /// Resolves after a [`Store::publish`] here, or any write by another process. Cancel safe.
    pub(crate) async fn next(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

impl Store {
    pub(crate) fn changes(&self) -> Changes {
        self.0.watcher.polling.call_once(|| drop(tokio::spawn(poll(Arc::downgrade(&self.0)))));
        Changes(self.0.watcher.changed.subscribe())
    }

    /// A write that somebody may be waiting for.
    pub(crate) async fn publish<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        // Also if this future is dropped while the write goes on.
        let store = self.clone();
        let written = tokio::spawn(async move {
            let value = store.write(work).await;
            store.0.watcher.changed.send_replace(());
            value
        });
        written.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    /// Like [`publish`](Self::publish), and returns once the write is on the disk.
    pub(crate) async fn publish_durably<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let value = self.publish(work).await?;
        self.sync().await.map(|()| value)
    }
}

async fn poll(shared: Weak<Shared>) {
    let mut seen = None;
    loop {
        tokio::time::sleep(POLL).await;
        let Some(store) = shared.upgrade().map(Store) else { return };
        if store.0.watcher.changed.receiver_count() == 0 {
            continue;
        }
        let version =
            store.read(|db| db.pragma_query_value(None, "data_version", |row| row.get(0)));
        // On an error the waiters look for themselves, and so get to report it.
        let version: Option<i64> = version.await.ok();
        if version.is_none() || version != seen {
            seen = version;
            store.0.watcher.changed.send_replace(());
        }
    }
}
