//! The log, on standard error. It is redacted and inert, like the rest that is printed there.

use std::io::{self, Write};

use anyhow::{Result, anyhow};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{
    settings::{LOG, Settings},
    terminal,
};

pub(crate) fn start(settings: &Settings) -> Result<()> {
    let mut filter = Targets::new().with_target("papercup", LevelFilter::WARN);
    for item in settings.list(&LOG) {
        let (target, level) = item.split_once('=').unwrap_or(("papercup", item));
        let invalid = |_| anyhow!("{} cannot hold `{item}`; set it to {}", LOG.name, LOG.about);
        let level: LevelFilter = level.trim().parse().map_err(invalid)?;
        filter = filter.with_target(target.trim(), level);
        // In detail, libraries log what no redactor knows, such as the keys of a voice connection.
        if !item.contains('=') {
            filter = filter.with_default(level.min(LevelFilter::WARN));
        }
    }
    let log = tracing_subscriber::fmt::layer().with_writer(|| Entry);
    // A custom binary may have set up its own.
    tracing_subscriber::registry().with(log).with(filter).try_init().ok();
    Ok(())
}

/// Is given each entry in one piece.
struct Entry;

impl Write for Entry {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        terminal::complain(&String::from_utf8_lossy(entry));
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
