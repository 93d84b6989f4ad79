//! How long a turn waits for a service that is rate limited or overloaded.

use std::time::Duration;

use tokio::time::Instant;

use crate::{BackendError, Notice};

const SHORTEST_WAIT: Duration = Duration::from_secs(1);
/// The first wait, when the service names none. Later ones double, up to the longest.
const FIRST_BACKOFF: Duration = Duration::from_secs(5);
const LONGEST_BACKOFF: Duration = Duration::from_secs(15 * 60);
/// What is allowed for a retry that an agent announces without saying when.
const UNKNOWN_DELAY: Duration = Duration::from_secs(60);

/// The waiting since the turn last got anywhere.
#[derive(Debug, Default)]
pub(crate) struct Patience {
    limit: Duration,
    since: Option<Instant>,
    /// The end of the latest wait.
    next_try: Option<Instant>,
    /// The waits that have yet to be added to the turn's time limit.
    excused: Duration,
}

impl Patience {
    pub(crate) fn new(limit: Duration) -> Self {
        Self { limit, ..Self::default() }
    }

    pub(crate) fn reset(&mut self) {
        self.since = None;
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.since.is_some()
    }

    /// How long to wait before the next try.
    pub(crate) fn backoff(&self, error: &BackendError) -> Duration {
        let asked = match error {
            BackendError::RateLimited { retry_after, .. } => *retry_after,
            _ => None,
        };
        asked.unwrap_or(FIRST_BACKOFF).max(self.waited().clamp(SHORTEST_WAIT, LONGEST_BACKOFF))
    }

    /// Whether `error` will pass, and there is time for `delay` more.
    pub(crate) fn allows(&self, error: &BackendError, delay: Option<Duration>) -> bool {
        error.is_temporary() && self.waited().saturating_add(delay.unwrap_or_default()) < self.limit
    }

    /// Begins or continues the waiting. An agent's quick retries get one notice between them.
    pub(crate) fn wait(&mut self, error: &BackendError, delay: Option<Duration>) -> Option<Notice> {
        let is_news = self.since.is_none() || delay.is_some_and(|delay| delay >= FIRST_BACKOFF);
        self.since.get_or_insert_with(Instant::now);
        self.excuse(delay.unwrap_or(UNKNOWN_DELAY));
        let mut cause = error.clone();
        if let BackendError::RateLimited { retry_after, .. } = &mut cause {
            *retry_after = None;
        }
        is_news.then(|| Notice::waiting(cause.to_string(), delay))
    }

    /// How long the waits are that have begun since this was last asked.
    pub(crate) fn take_excused(&mut self) -> Duration {
        std::mem::take(&mut self.excused)
    }

    /// A wait that begins before the last one is over counts only from the end of that.
    fn excuse(&mut self, delay: Duration) {
        let now = Instant::now();
        let Some(end) = now.checked_add(delay) else { return };
        let start = self.next_try.map_or(now, |earlier| earlier.max(now));
        self.excused += end.saturating_duration_since(start);
        self.next_try = Some(end.max(start));
    }

    fn waited(&self) -> Duration {
        self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

/// Such as `8 s`, `12 min` or `2 h 5 min`, rounded up.
pub(crate) fn in_words(wait: Duration) -> String {
    let seconds = wait.as_secs_f64().ceil() as u64;
    let minutes = seconds.div_ceil(60);
    match seconds {
        ..120 => format!("{seconds} s"),
        120..3600 => format!("{minutes} min"),
        _ => format!("{} h {} min", minutes / 60, minutes % 60),
    }
}
