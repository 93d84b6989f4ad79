//! What the hub's client and the speech servers' share.

use std::error::Error;
use std::iter;

pub(crate) fn client() -> reqwest::ClientBuilder {
    // Fails only when the program has chosen a provider already, which serves as well.
    #[allow(deprecated, reason = "ring lacks post-quantum keys, but builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().user_agent(concat!("papercup/", env!("CARGO_PKG_VERSION")))
}

/// The innermost error, which is the one that says what happened.
pub(crate) fn cause(error: &dyn Error) -> String {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
