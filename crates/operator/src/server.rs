//! The HTTP server for probes and metrics. Its connections end with its task.

use std::time::Duration;

use axum::Router;
use drey_process::Connections;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// Each scrape in progress holds a reading of all metrics.
const MAX_CONNECTIONS: usize = 32;
const GRACE: Duration = Duration::from_millis(100);
const MAX_HEADER_BYTES: usize = 32 << 10;
const CONNECTION_DEADLINE: Duration = Duration::from_secs(30);

/// Answers one request on each connection, until `stop`.
pub(crate) async fn serve(listener: TcpListener, router: Router, stop: CancellationToken) {
    let answer = |stream, _| {
        let connection = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        async { drop(tokio::time::timeout(CONNECTION_DEADLINE, connection).await) }
    };
    let mut connections = Connections::new(MAX_CONNECTIONS, GRACE);
    stop.run_until_cancelled(connections.accept(&listener, answer)).await;
    connections.close(Duration::ZERO).await;
}
