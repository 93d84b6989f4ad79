//! A line for each finding.

use std::{pin::pin, time::Duration};

use anyhow::Result;

use crate::terminal;

const LONG_WAIT: Duration = Duration::from_secs(2);

/// What a check that did not fail has found. One that fails gives an error, which names the fix.
pub(crate) enum Finding {
    Good(String),
    /// Worth knowing, but papercup can be used.
    Note(String),
}

#[derive(Default)]
pub(crate) struct Report {
    failures: usize,
}

impl Report {
    pub(crate) fn is_well(&self) -> bool {
        self.failures == 0
    }

    pub(crate) async fn check(
        &mut self,
        topic: &str,
        check: impl Future<Output = Result<Finding>>,
    ) -> Result<()> {
        self.add(topic, patiently(topic, check).await).await
    }

    pub(crate) async fn add(&mut self, topic: &str, finding: Result<Finding>) -> Result<()> {
        self.failures += usize::from(finding.is_err());
        let (verdict, detail) = match finding {
            Ok(Finding::Good(detail)) => ("ok", detail),
            Ok(Finding::Note(detail)) => ("note", detail),
            Err(error) => ("FAIL", format!("{error:#}")),
        };
        let detail = terminal::redacted(detail.trim()).replace('\n', " ");
        Ok(terminal::print(format!("{verdict:4}  {topic:10}  {detail}\n")).await?)
    }
}

/// Says what is being waited for, if it takes long.
pub(crate) async fn patiently<T>(topic: &str, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if let Ok(done) = tokio::time::timeout(LONG_WAIT, &mut work).await {
        return done;
    }
    terminal::prompt(format!("…     {topic}\n")).await.ok();
    work.await
}
