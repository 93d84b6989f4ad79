//! Usage from the running totals that some agents keep.

use papercup_backend::{Cost, Usage};

/// What was used between two readings. Without a price in `now`, the cost is unknown.
pub(crate) fn since(before: &Usage, now: &Usage) -> Usage {
    let cost = match (before.cost, now.cost) {
        (Cost::Usd(before), Cost::Usd(now)) => Cost::Usd((now - before).max(0.0)),
        (_, cost) => cost,
    };
    Usage {
        model: now.model.clone(),
        input_tokens: now.input_tokens.saturating_sub(before.input_tokens),
        cache_read_tokens: now.cache_read_tokens.saturating_sub(before.cache_read_tokens),
        cache_write_tokens: now.cache_write_tokens.saturating_sub(before.cache_write_tokens),
        output_tokens: now.output_tokens.saturating_sub(before.output_tokens),
        cost,
    }
}

pub(crate) fn is_empty(usage: &Usage) -> bool {
    usage.total_tokens() == 0 && !matches!(usage.cost, Cost::Usd(usd) if usd > 0.0)
}
