//! The HTTP server for probes, metrics and the webhook. Its connections end with the future of [`Server::serve`].
//!
//! It drives hyper itself, because `axum::serve` detaches its connections' tasks, so that none can be closed
//! to admit another, and has no setting for the size of headers.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::listener::{Activity, Connections};

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Server {
    pub router: Router,
    pub tls: Option<TlsAcceptor>,
    pub limits: ServerLimits,
}

#[derive(Clone, Copy, Debug)]
pub struct ServerLimits {
    /// Above this number, the server closes the connection that has been idle the longest.
    pub connections: usize,
    /// How long after its last request a connection is safe from that.
    pub grace: Duration,
    pub header_bytes: usize,
    pub keep_alive: KeepAlive,
}

#[derive(Clone, Copy, Debug)]
pub enum KeepAlive {
    /// A connection serves one request, and is closed at the deadline even in the middle of the reply.
    Off { deadline: Duration },
    /// A connection is closed when it has brought no request for `idle`.
    On { idle: Duration },
}

impl Server {
    /// Accepts connections until `stop` completes, and then gives the requests in flight `drain` to finish.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>, drain: Duration) {
        let mut connections = Connections::new(self.limits.connections, self.limits.grace);
        let closing = CancellationToken::new();
        let connect = |stream, activity| self.clone().connect(stream, activity, closing.clone());
        tokio::select! {
            () = stop => {}
            never = connections.accept(&listener, connect) => never,
        }
        drop(listener);
        closing.cancel();
        connections.close(drain).await;
    }

    async fn connect(mut self, stream: TcpStream, activity: Activity, closing: CancellationToken) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = self.tls.take() else { return self.answer(stream, activity, closing).await };
        match timeout(HANDSHAKE_DEADLINE, tls.accept(stream)).await {
            Ok(Ok(stream)) => self.answer(stream, activity, closing).await,
            Ok(Err(error)) => tracing::debug!("A TLS handshake failed: {error}"),
            Err(_) => tracing::debug!("A TLS handshake timed out"),
        }
    }

    async fn answer(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
        activity: Activity,
        closing: CancellationToken,
    ) {
        let service = TowerToHyperService::new(self.router);
        let service = service_fn(move |request| {
            activity.note();
            service.call(request)
        });
        let mut builder = http1::Builder::new();
        builder.max_buf_size(self.limits.header_bytes);
        let deadline = match self.limits.keep_alive {
            KeepAlive::Off { deadline } => {
                builder.keep_alive(false);
                deadline
            }
            KeepAlive::On { idle } => {
                builder.timer(TokioTimer::new()).header_read_timeout(idle);
                Duration::MAX
            }
        };
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        if closing.run_until_cancelled(timeout(deadline, connection.as_mut())).await.is_none() {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn without_keep_alive_a_connection_ends_after_one_reply_or_at_its_deadline() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let keep_alive = KeepAlive::Off { deadline: Duration::from_secs(1) };
        let limits = ServerLimits { connections: 2, grace: Duration::ZERO, header_bytes: 8 << 10, keep_alive };
        let server = Server { router: Router::new().fallback(async || "hello"), tls: None, limits };
        let client = async {
            for (requests, replies) in [(2, 1), (0, 0)] {
                let (mut stream, mut text) = (TcpStream::connect(address).await.unwrap(), String::new());
                stream.write_all("GET / HTTP/1.1\r\n\r\n".repeat(requests).as_bytes()).await.unwrap();
                timeout(Duration::from_secs(30), stream.read_to_string(&mut text)).await.unwrap().unwrap();
                assert_eq!(text.matches("hello").count(), replies, "{text}");
            }
        };
        server.serve(listener, client, Duration::ZERO).await;
    }
}
