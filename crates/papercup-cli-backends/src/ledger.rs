//! Usage from an agent's own files, for agents that report none until a turn has ended.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use papercup_backend::{TurnContext, TurnEvent, Usage};

const BETWEEN_READINGS: Duration = Duration::from_millis(100);

/// A file or database in which an agent records each model call.
pub(crate) trait UsageRecord: Send + 'static {
    /// What has been added since the last reading. Nothing if it cannot be read now. This blocks.
    fn read_new(&mut self) -> Vec<Usage>;

    /// The HTTP status with which the latest model call failed, if `report` is about that failure.
    /// This blocks.
    #[cfg(feature = "acp")]
    fn failure_status(&mut self, _report: &str) -> Option<u16> {
        None
    }
}

/// Follows a [`UsageRecord`].
#[derive(Clone)]
pub(crate) struct Ledger(Arc<Mutex<dyn UsageRecord>>);

impl Ledger {
    pub(crate) fn new(record: impl UsageRecord) -> Self {
        Self(Arc::new(Mutex::new(record)))
    }

    pub(crate) async fn read_new(&self) -> Vec<Usage> {
        self.read(|record| record.read_new()).await
    }

    #[cfg(feature = "acp")]
    pub(crate) async fn failure_status(&self, report: String) -> Option<u16> {
        self.read(move |record| record.failure_status(&report)).await
    }

    async fn read<T: Default + Send + 'static>(
        &self,
        read: impl FnOnce(&mut dyn UsageRecord) -> T + Send + 'static,
    ) -> T {
        let record = self.0.clone();
        let read = move || read(&mut *record.lock().unwrap_or_else(PoisonError::into_inner));
        tokio::task::spawn_blocking(read).await.unwrap_or_default()
    }

    /// Reports what is recorded while `work` runs, and when it has ended. Also gives whether there
    /// was anything.
    pub(crate) async fn report_during<T>(
        &self,
        turn: &TurnContext,
        work: impl Future<Output = T>,
    ) -> (T, bool) {
        let (working, mut ended) = tokio::sync::oneshot::channel::<()>();
        let work = async move {
            let _working = working;
            work.await
        };
        let report = async {
            let mut has_reported = false;
            loop {
                let is_last = tokio::time::timeout(BETWEEN_READINGS, &mut ended).await.is_ok();
                for usage in self.read_new().await {
                    has_reported = true;
                    turn.emit(TurnEvent::Usage(usage)).await;
                }
                if is_last {
                    return has_reported;
                }
            }
        };
        tokio::join!(work, report)
    }
}
