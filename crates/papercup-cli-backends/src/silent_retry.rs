//! For agents that announce a retry without saying when. They may sleep for hours.

use std::time::Duration;

use papercup_backend::BackendError;
use tokio::time::{Instant, sleep_until};

const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// The failure that the agent is retrying, until there is a sign that it has got past it.
#[derive(Default)]
pub(crate) struct SilentRetry(Option<(Instant, BackendError)>);

impl SilentRetry {
    pub(crate) fn begin(&mut self, failure: BackendError) {
        self.0 = Some((Instant::now() + LONGEST_SILENCE, failure));
    }

    pub(crate) fn end(&mut self) {
        self.0 = None;
    }

    /// Gives the failure once the agent has been silent too long. Ending the turn with it leaves the
    /// waiting to `Backend`, which shows how long it is.
    pub(crate) async fn overdue(&self) -> BackendError {
        let Some((deadline, failure)) = &self.0 else { return std::future::pending().await };
        sleep_until(*deadline).await;
        failure.clone()
    }
}
