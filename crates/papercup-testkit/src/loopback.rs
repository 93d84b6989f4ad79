//! How every stand-in listens.

use std::net::Ipv4Addr;

use axum::{Router, serve::ListenerExt};
use tokio::net::TcpListener;

/// A free port, and its address as `127.0.0.1:PORT`.
pub(crate) async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a loopback port");
    let address = listener.local_addr().expect("a bound address").to_string();
    (listener, address)
}

/// Serves HTTP until it is dropped.
pub(crate) async fn serve(listener: TcpListener, router: Router) {
    // Otherwise the small writes of a stream are held back, and show up in the timings.
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    axum::serve(listener, router).await.expect("the server never stops by itself");
}
