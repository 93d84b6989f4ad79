//! Discord's ids count time, so a message id can also mark a moment in a channel.

use std::time::{SystemTime, UNIX_EPOCH};

use twilight_model::util::Timestamp;

use crate::MessageId;

/// The start of 2015, in Unix time.
const EPOCH_MS: u64 = 1_420_070_400_000;
const BITS_BELOW_TIME: u32 = 22;

pub(crate) fn just_before(id: MessageId) -> MessageId {
    MessageId::new_checked(id.get() - 1).unwrap_or(id)
}

/// Comes before every message of that millisecond.
pub(crate) fn at(time: Timestamp) -> MessageId {
    at_unix_ms(time.as_micros().unsigned_abs() / 1000)
}

pub(crate) fn now() -> MessageId {
    at_unix_ms(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64)
}

pub(crate) fn seconds_between(earlier: MessageId, later: MessageId) -> u64 {
    (later.get().saturating_sub(earlier.get()) >> BITS_BELOW_TIME) / 1000
}

fn at_unix_ms(ms: u64) -> MessageId {
    just_before(MessageId::new((ms.saturating_sub(EPOCH_MS) << BITS_BELOW_TIME).max(1)))
}
