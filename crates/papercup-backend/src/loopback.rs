//! Which servers are on this machine.

use std::net::IpAddr;

/// Whether `host`, as a parsed URL spells it, is this machine, which a proxy could not reach.
///
/// ```
/// use papercup_backend::is_loopback;
///
/// assert!(["localhost", "127.0.0.1", "127.0.0.2", "[::1]"].into_iter().all(is_loopback));
/// assert!(!["localhost.example", "127.0.0.1.example", "192.0.2.1"].into_iter().any(is_loopback));
/// ```
pub fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
