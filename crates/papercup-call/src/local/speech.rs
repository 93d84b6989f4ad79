//! Something that is being said, by a task of its own.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use papercup_audio::{AudioError, Position};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::spoken::Spoken;

/// What the task shares with its [`Speech`].
#[derive(Clone, Default)]
pub(super) struct Record {
    /// What has gone to the line so far.
    spoken: Arc<Mutex<Spoken>>,
    /// Used as a latch.
    go_ahead: CancellationToken,
}

impl Record {
    pub(super) fn lock(&self) -> MutexGuard<'_, Spoken> {
        self.spoken.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Nothing may be heard or shown before this resolves.
    pub(super) async fn allowed(&self) {
        self.go_ahead.cancelled().await;
    }
}

/// Dropping it ends the task, and so cancels an agent's turn that it is reading.
pub(super) struct Speech {
    task: AbortOnDropHandle<Result<(), AudioError>>,
    record: Record,
}

impl Speech {
    pub(super) fn start<F>(work: impl FnOnce(Record) -> F) -> Self
    where
        F: Future<Output = Result<(), AudioError>> + Send + 'static,
    {
        let record = Record::default();
        Self { task: AbortOnDropHandle::new(tokio::spawn(work(record.clone()))), record }
    }

    /// Lets it be heard. Until then it is only prepared.
    pub(super) fn go_ahead(self) -> Self {
        self.record.go_ahead.cancel();
        self
    }

    /// Resolves when all of it has been heard. Cancel safe.
    pub(super) async fn finished(&mut self) -> Result<(), AudioError> {
        (&mut self.task).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    /// Once this returns, it queues no more sound.
    pub(super) async fn stop(&mut self) {
        self.task.abort();
        (&mut self.task).await.ok();
    }

    /// What is being said at `now` and just before, if anything.
    pub(super) fn playing_at(&self, now: Position) -> Option<String> {
        self.record.lock().around(now, Duration::from_secs(1))
    }

    pub(super) fn has_begun(&self) -> bool {
        !self.record.lock().is_empty()
    }

    pub(super) fn heard_until(self, cut: Position) -> String {
        self.record.lock().heard_until(cut)
    }
}
