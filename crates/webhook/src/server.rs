//! The limits of the webhook's HTTP server, and its shutdown.

use std::time::Duration;

use axum::Router;
use drey_process::{KeepAlive, Server, ServerLimits};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

const LIMITS: ServerLimits = ServerLimits {
    connections: 512,
    grace: Duration::from_secs(1),
    header_bytes: 16 << 10,
    // Longer than the API server keeps an idle connection, so that it never reuses one that is being closed.
    keep_alive: KeepAlive::On { idle: Duration::from_mins(2) },
};
/// A pod gets SIGTERM before it is removed from its Service, so reviews still arrive for a moment.
const SHUTDOWN_DELAY: Duration = Duration::from_secs(3);

pub(crate) async fn serve(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    shutdown: &CancellationToken,
    drain_deadline: Duration,
) {
    let stop = async {
        shutdown.cancelled().await;
        tokio::time::sleep(SHUTDOWN_DELAY).await;
    };
    Server { router, tls, limits: LIMITS }.serve(listener, stop, drain_deadline).await;
}
