//! When a subscription's allowance comes back.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use papercup_backend::BackendError;

/// Gives a rate limit that names no wait the time until `reset`, in seconds since 1970.
pub(crate) fn with_reset(mut error: BackendError, reset: Option<u64>) -> BackendError {
    if let BackendError::RateLimited { retry_after: wait @ None, .. } = &mut error {
        let reset = reset.and_then(|seconds| UNIX_EPOCH.checked_add(Duration::from_secs(seconds)));
        *wait = reset.and_then(|reset| reset.duration_since(SystemTime::now()).ok());
    }
    error
}
