//! The listener and its connections, which all belong to the future of [`serve`].

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use drey_process::{Activity, Connections};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

const MAX_CONNECTIONS: usize = 512;
/// Among too many connections, one has this long for its handshake or its review.
const GRACE: Duration = Duration::from_secs(1);
const MAX_HEADER_BYTES: usize = 16 << 10;
const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
/// Longer than the API server keeps an idle connection, so that it never reuses one as it closes.
const IDLE_DEADLINE: Duration = Duration::from_mins(2);
/// A pod gets SIGTERM before it has left its Service, so reviews still arrive for a moment.
const LAST_CALL: Duration = Duration::from_secs(3);

pub(crate) async fn serve(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    shutdown: &CancellationToken,
    drain_deadline: Duration,
) {
    let (mut connections, closing) = (Connections::new(MAX_CONNECTIONS, GRACE), CancellationToken::new());
    let last_call = async {
        shutdown.cancelled().await;
        sleep(LAST_CALL).await;
    };
    let serve = |stream, activity| connect(stream, activity, tls.clone(), router.clone(), closing.clone());
    tokio::select! {
        () = last_call => {}
        never = connections.accept(&listener, serve) => never,
    }
    drop(listener);
    closing.cancel();
    connections.close(drain_deadline).await;
}

async fn connect(
    stream: TcpStream,
    activity: Activity,
    tls: Option<TlsAcceptor>,
    router: Router,
    closing: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return answer(stream, activity, router, &closing).await };
    match timeout(HANDSHAKE_DEADLINE, tls.accept(stream)).await {
        Ok(Ok(stream)) => answer(stream, activity, router, &closing).await,
        Ok(Err(error)) => tracing::debug!("A TLS handshake failed: {error}"),
        Err(_) => tracing::debug!("A TLS handshake timed out"),
    }
}

async fn answer(
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    activity: Activity,
    router: Router,
    closing: &CancellationToken,
) {
    let service = TowerToHyperService::new(router);
    let service = service_fn(move |request| {
        activity.note();
        service.call(request)
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_DEADLINE)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), service)
    );
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
