//! Crush's database. It has the usage, and the end of a reply that `crush run` did not print.

use std::path::{Path, PathBuf};

use papercup_backend::{Cost, Usage};
use rusqlite::{Connection, OpenFlags};

use crate::{ledger::UsageRecord, totals};

const DATABASE: &str = "crush.db";

const REPLY: &str = "
    SELECT coalesce(group_concat(part.value ->> '$.data.text', '' ORDER BY messages.rowid, part.key), '')
    FROM messages JOIN sessions ON sessions.id = session_id, json_each(parts) AS part
    WHERE role = 'assistant' AND part.value ->> 'type' = 'text'
        AND coalesce(parent_session_id, '') = ''";

/// The cost is a running total. The tokens are only roughly those of the latest call.
const SPENT: &str = "
    SELECT max(provider || '/' || model), prompt_tokens, completion_tokens, cost
    FROM messages JOIN sessions ON sessions.id = session_id
    WHERE role = 'assistant' AND prompt_tokens > 0
        AND coalesce(parent_session_id, '') = ''";

/// The model calls of one run.
pub(super) struct Calls {
    path: PathBuf,
    database: Option<Connection>,
    /// The latest call's tokens, and the cost of all.
    reported: Usage,
}

impl Calls {
    pub(super) fn new(folder: &Path) -> Self {
        Self { path: folder.join(DATABASE), database: None, reported: Usage::default() }
    }

    fn read(&mut self) -> rusqlite::Result<Usage> {
        let database = match self.database.take() {
            Some(database) => database,
            None => Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?,
        };
        self.database.insert(database).query_row(SPENT, [], |row| {
            // A model without a price, or a subscription, costs zero.
            let usd = Some(row.get(3)?).filter(|usd| *usd > 0.0);
            Ok(Usage {
                model: row.get(0)?,
                input_tokens: row.get::<_, u32>(1)?.into(),
                output_tokens: row.get::<_, u32>(2)?.into(),
                cost: usd.map_or(Cost::Estimated, Cost::Usd),
                ..Usage::default()
            })
        })
    }
}

impl UsageRecord for Calls {
    fn read_new(&mut self) -> Vec<Usage> {
        // While the file is empty, a reader could keep Crush from switching to its write-ahead log.
        if !self.path.metadata().is_ok_and(|file| file.len() > 0) {
            return Vec::new();
        }
        let Some(now) = self.read().ok().filter(|now| *now != self.reported) else {
            return Vec::new();
        };
        let before = std::mem::replace(&mut self.reported, now.clone());
        let usage = totals::since(&Usage { cost: before.cost, ..Usage::default() }, &now);
        Vec::from_iter(Some(usage).filter(|usage| !totals::is_empty(usage)))
    }
}

/// All that the model said in the one run whose data is in `folder`. This blocks.
pub(super) fn reply(folder: &Path) -> rusqlite::Result<String> {
    Connection::open(folder.join(DATABASE))?.query_row(REPLY, [], |row| row.get(0))
}

/// What `whole` has after `printed`, which Crush has trimmed here and there.
pub(super) fn rest<'a>(whole: &'a str, printed: &str) -> Option<&'a str> {
    printed.split_whitespace().try_fold(whole, |rest, word| {
        word.chars().try_fold(rest, |rest, letter| rest.trim_start().strip_prefix(letter))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_what_was_not_printed() {
        assert_eq!(super::rest(" Look. Hello from afar.", "Look.Hello from"), Some(" afar."));
        assert_eq!(super::rest("Hello.", ""), Some("Hello."));
        assert_eq!(super::rest("Hello.", "Goodbye."), None);
    }
}
