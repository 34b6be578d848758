//! The limits of the webhook's HTTP server, and its shutdown.

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderValue, header};
use axum::middleware::map_response_with_state;
use axum::response::Response;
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
    let router = router.layer(map_response_with_state(shutdown.clone(), close_if_stopping));
    Server { router, tls, limits: LIMITS }.serve(listener, stop, drain_deadline).await;
}

/// The API server would stay on its connection to this pod, and fail a review that it sends just as the pod closes that.
async fn close_if_stopping(State(shutdown): State<CancellationToken>, mut response: Response) -> Response {
    if shutdown.is_cancelled() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    #[tokio::test]
    async fn a_reply_after_the_signal_ends_its_connection() {
        let (listener, shutdown) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), CancellationToken::new());
        let mut stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let mut asks_to_close = async || {
            stream.write_all(b"GET / HTTP/1.1\r\nHost: drey\r\n\r\n").await.unwrap();
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                head.push(stream.read_u8().await.unwrap().into());
            }
            head.contains("connection: close")
        };
        let client = async {
            assert!(!asks_to_close().await);
            shutdown.cancel();
            assert!(asks_to_close().await);
        };
        tokio::join!(serve(listener, None, Router::new(), &shutdown, Duration::from_secs(1)), client);
    }
}
