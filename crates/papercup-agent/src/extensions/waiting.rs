//! Showing that an extension waits for a rate limit, an overload or a subscription's reset.

use std::time::Duration;

use papercup_backend::Wait;

use super::{Evidence, worker::Run};
use crate::{Bulletin, Result, text::clip};

/// Nobody is kept waiting, and a subscription's longest window is a week.
pub(super) const PATIENCE: Duration = Duration::from_secs(8 * 24 * 3600);
/// A wait from this length on is announced. A shorter one only shows in the extension's state.
const LONG_WAIT: Duration = Duration::from_secs(5 * 60);
const WAITING: &str = "waiting";
const CAUSE_CHARS: usize = 300;

impl Evidence {
    /// Such as `waiting until 2026-03-05 17:00:00`, while it waits for its model's service.
    pub(super) fn wait(&self) -> Option<&str> {
        self.activity.as_deref().filter(|it| it.starts_with(WAITING))?.split(": ").next()
    }
}

impl Run<'_> {
    /// `is_announced` says whether the user has been told since the agent last got anywhere.
    pub(super) async fn report_wait(
        &mut self,
        wait: Wait<'_>,
        is_announced: &mut bool,
    ) -> Result<()> {
        let until = match wait.delay {
            Some(delay) => format!(" until {}", self.local_time_after(delay).await?),
            None => String::new(),
        };
        let cause = clip(&self.board.redactor().redact(wait.cause), CAUSE_CHARS);
        self.report_activity(&format!("{WAITING}{until}: {cause}")).await?;
        if wait.delay < Some(LONG_WAIT) || std::mem::replace(is_announced, true) {
            return Ok(());
        }
        let headline = format!(
            "The extension {} is waiting for its model's service, and will go on by itself.",
            self.extension.name
        );
        let text = format!("{headline}\nIt waits{until}: {cause}");
        self.announce(Bulletin { headline, text, follow_ups: self.extension.follow_ups() }).await
    }

    /// SQLite knows the machine's time zone, as it does for the budget's day.
    async fn local_time_after(&self, delay: Duration) -> Result<String> {
        let query = "SELECT datetime(unixepoch() + ?, 'unixepoch', 'localtime')";
        let seconds = delay.as_secs_f64().ceil();
        Ok(self
            .board
            .store()
            .read(move |db| db.query_row(query, [seconds], |row| row.get(0)))
            .await?)
    }
}
