//! The quick retries of one request, which even a call can afford. Longer waits are `Backend`'s.

use std::time::Duration;

use crate::failure::Failure;

const BACKOFF: [Duration; 2] = [Duration::from_millis(500), Duration::from_millis(1500)];
const MAX_TOTAL_WAIT: Duration = Duration::from_secs(5);

/// The retries of one request.
#[derive(Default)]
pub(crate) struct Retries {
    made: usize,
    waited: Duration,
}

impl Retries {
    /// How long to wait before another try, if there is to be one.
    pub(crate) fn after(&mut self, failure: &Failure) -> Option<Duration> {
        let backoff = BACKOFF.get(self.made).filter(|_| failure.transient)?;
        let wait = failure.retry_after.unwrap_or(*backoff);
        self.made += 1;
        self.waited = self.waited.saturating_add(wait);
        (self.waited <= MAX_TOTAL_WAIT).then_some(wait)
    }
}
