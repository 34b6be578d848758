//! The limits of the HTTP server for probes and metrics.

use std::time::Duration;

use axum::Router;
use drey_process::{KeepAlive, Server, ServerLimits};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

const LIMITS: ServerLimits = ServerLimits {
    // Each scrape in progress holds a reading of all metrics.
    connections: 32,
    grace: Duration::from_millis(100),
    header_bytes: 32 << 10,
    keep_alive: KeepAlive::Off { deadline: Duration::from_secs(30) },
};

pub(crate) async fn serve(listener: TcpListener, router: Router, stop: CancellationToken) {
    Server { router, tls: None, limits: LIMITS }.serve(listener, stop.cancelled(), Duration::ZERO).await;
}
