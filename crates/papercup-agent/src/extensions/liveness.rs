//! Noticing dead workers, and tidying up after them.
//!
//! An active extension's launcher and worker each hold a shared lock on one file, which the system
//! releases however they end. It is taken in the transaction that makes the extension active, so
//! nobody sees the one without the other.

use std::{collections::HashMap, time::Duration};

use rusqlite::Transaction;
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use super::{
    Extension, ExtensionId, ExtensionState,
    records::{self, ACTIVE},
    removal::UNTIDY,
};
use crate::{
    Result, Store, Switchboard,
    store::{Lock, off_thread},
};

const PATROL: Duration = Duration::from_secs(2);

/// Shows that the extension has a worker, for as long as it is held.
pub(super) fn sign_of_life(store: &Store, id: ExtensionId) -> rusqlite::Result<Lock> {
    Lock::shared(store.folder(), &lock_name(id)).map_err(in_transaction)
}

fn is_dead(store: &Store, id: ExtensionId) -> rusqlite::Result<bool> {
    Ok(Lock::if_free(store.folder(), &lock_name(id)).map_err(in_transaction)?.is_some())
}

fn lock_name(id: ExtensionId) -> String {
    format!("extension-{id}")
}

fn in_transaction(cause: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::ToSqlConversionFailure(cause.into())
}

fn dead(db: &Transaction, store: &Store) -> rusqlite::Result<Vec<Extension>> {
    let mut found = Vec::new();
    for extension in records::select(db, ACTIVE, [])? {
        if is_dead(store, extension.id)? {
            found.push(extension);
        }
    }
    Ok(found)
}

impl Switchboard {
    /// Marks the extensions whose worker has died as interrupted, and removes half-made folders.
    pub(crate) async fn reap_extensions(&self) -> Result<()> {
        let store = self.store().clone();
        // Only a first look, which keeps the usual case from writing and from waking anybody.
        let found = self.store().read(move |db| dead(db, &store)).await?;
        if !found.is_empty() {
            let reap_agents = self.config().extensions.reap_agents.clone();
            off_thread(move || reap_agents()).await;
            let mut evidence = HashMap::new();
            for mut extension in found {
                self.refresh_evidence(&mut extension).await;
                evidence.insert(extension.id, extension.evidence);
            }
            let store = self.store().clone();
            let mark = move |db: &Transaction| {
                dead(db, &store)?.into_iter().try_for_each(|mut extension| {
                    extension.evidence =
                        evidence.remove(&extension.id).unwrap_or(extension.evidence);
                    records::settle(db, &mut extension, ExtensionState::Interrupted)
                })
            };
            self.store().publish(mark).await?;
        }
        if !self.store().read(|db| records::select(db, UNTIDY, [])).await?.is_empty() {
            self.tidy(&self.lock_folders().await?).await?;
        }
        Ok(())
    }

    /// Until `stop`, reports the extensions whose worker has died, and tidies up after them. Every
    /// open session does this; it is for a front end that also tells the news of closed ones.
    pub async fn patrol_extensions(self, stop: CancellationToken) {
        let Some(_turn) = stop.run_until_cancelled(self.turn_to_patrol()).await else { return };
        let mut rounds = tokio::time::interval(PATROL);
        rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while stop.run_until_cancelled(rounds.tick()).await.is_some() {
            if let Err(error) = self.reap_extensions().await {
                tracing::debug!("{error}");
            }
        }
    }

    /// Held while a settled extension is merged, discarded, resumed or tidied, in any process.
    pub(super) async fn lock_folders(&self) -> Result<Lock> {
        let folder = self.store().folder().to_owned();
        Ok(off_thread(move || Lock::exclusive(&folder, "extensions")).await?)
    }
}
