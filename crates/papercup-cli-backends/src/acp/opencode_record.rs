//! OpenCode's database, which has a conversation's running totals and its failures.

use std::path::{Path, PathBuf};

use papercup_backend::{Cost, Usage};
use rusqlite::{Connection, OpenFlags};

use crate::{Cli, ledger::UsageRecord, totals};

/// Sub-agents have sessions of their own.
const TOTALS: &str = "
    SELECT total(tokens_input), total(tokens_cache_read), total(tokens_cache_write),
        total(tokens_output + tokens_reasoning), total(cost),
        (SELECT model ->> 'providerID' || '/' || (model ->> 'id') FROM session WHERE id = ?1)
    FROM session WHERE id = ?1 OR parent_id = ?1";

const FAILURE_STATUS: &str = "
    SELECT data ->> '$.error.data.statusCode'
    FROM (SELECT data FROM message WHERE session_id = ?1 ORDER BY time_created DESC, id DESC LIMIT 1)
    WHERE instr(?2, data ->> '$.error.data.message')";

pub(super) fn database_path(cli: &Cli) -> Option<PathBuf> {
    let variable = |name| cli.variable(name).filter(|value| !value.is_empty()).map(Path::new);
    let in_home = || Some(variable("HOME")?.join(".local/share"));
    let data = variable("XDG_DATA_HOME").map(PathBuf::from).or_else(in_home)?;
    Some(data.join("opencode").join(variable("OPENCODE_DB").unwrap_or(Path::new("opencode.db"))))
}

pub(super) struct SessionTotals {
    path: PathBuf,
    session: String,
    database: Option<Connection>,
    /// `None` until the first reading, which is of earlier processes and has been reported.
    reported: Option<Usage>,
}

impl SessionTotals {
    pub(super) fn new(path: &Path, session: &str) -> Self {
        Self { path: path.into(), session: session.into(), database: None, reported: None }
    }

    fn read(&mut self) -> rusqlite::Result<Usage> {
        let database = match self.database.take() {
            Some(database) => database,
            None => Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?,
        };
        self.database.insert(database).prepare_cached(TOTALS)?.query_row([&self.session], |row| {
            let tokens = |column| row.get(column).map(|sum: f64| sum as u64);
            Ok(Usage {
                input_tokens: tokens(0)?,
                cache_read_tokens: tokens(1)?,
                cache_write_tokens: tokens(2)?,
                output_tokens: tokens(3)?,
                cost: Cost::Usd(row.get(4)?),
                model: row.get(5)?,
            })
        })
    }
}

impl UsageRecord for SessionTotals {
    fn read_new(&mut self) -> Vec<Usage> {
        let Ok(now) = self.read() else { return Vec::new() };
        let Some(before) = self.reported.replace(now.clone()) else { return Vec::new() };
        let mut usage = totals::since(&before, &now);
        // A model with no known price, or a subscription, shows as nothing spent.
        if usage.cost == Cost::Usd(0.0) {
            usage.cost = Cost::Unknown;
        }
        Vec::from_iter(Some(usage).filter(|usage| !totals::is_empty(usage)))
    }

    fn failure_status(&mut self, report: &str) -> Option<u16> {
        let database = self.database.as_ref()?;
        database.query_row(FAILURE_STATUS, [&self.session, report], |row| row.get(0)).ok()
    }
}
