//! A proxy in front of the API server, which keeps connections open and spoils their frames.

use std::future::pending;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http::{Method, StatusCode, header};
use http_body_util::BodyExt;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::harness::{Cluster, Server};

const STALE_BOOKMARK: &str = "{\"type\":\"BOOKMARK\",\"object\":{\"metadata\":{\"resourceVersion\":\"1\"}}}\n";
const TICK: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// Watches stay open for ever, and deliver nothing.
    Silence,
    /// Watches deliver only bookmarks from long ago, and end on time.
    StaleBookmarks,
    /// The watches that were open at this time never hear anything again. New ones work.
    HalfOpen(Instant),
    Forbidden,
    /// No request gets any answer.
    Unreachable,
}

#[derive(Default)]
pub(super) struct Log {
    /// With the text that a request's path must hold to meet it.
    fault: Option<(Fault, String)>,
    pub(super) requests: Vec<(Method, String)>,
}

#[derive(Clone)]
struct Relay {
    client: kube::Client,
    log: Arc<Mutex<Log>>,
}

pub(crate) struct Proxy {
    pub(crate) kubeconfig: NamedTempFile,
    relay: Relay,
    _server: Server,
}

impl Proxy {
    /// Requests go on with the credentials of `account`.
    pub(crate) async fn start(account: &Path) -> Result<Self> {
        let relay = Relay { client: Cluster::connect(Some(account.into()), "").await?.client, log: Arc::default() };
        let server = Server::start(axum::Router::new().fallback(pass_on).with_state(relay.clone())).await?;
        let file = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "proxy",
            "clusters": [{"name": "proxy", "cluster": {"server": server.url}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
            "users": [{"name": "proxy", "user": {}}],
        });
        let kubeconfig = NamedTempFile::new()?;
        std::fs::write(&kubeconfig, file.to_string())?;
        Ok(Self { kubeconfig, relay, _server: server })
    }

    pub(super) fn spoil(&self, fault: Fault, path_part: &str) {
        self.log().fault = Some((fault, path_part.into()));
    }

    pub(super) fn mend(&self) {
        self.log().fault = None;
    }

    pub(super) fn log(&self) -> MutexGuard<'_, Log> {
        self.relay.log()
    }
}

impl Relay {
    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn fault(&self, path: &str) -> Option<Fault> {
        self.log().fault.as_ref().filter(|(_, part)| path.contains(part)).map(|(fault, _)| *fault)
    }
}

async fn pass_on(State(relay): State<Relay>, request: Request) -> Result<Response, StatusCode> {
    let (mut head, body) = request.into_parts();
    let path = head.uri.to_string();
    relay.log().requests.push((head.method.clone(), path.clone()));
    match relay.fault(&path) {
        Some(Fault::Forbidden) => return Ok((StatusCode::FORBIDDEN, r#"{"message":"forbidden"}"#).into_response()),
        Some(Fault::Unreachable) => return pending().await,
        _ => {}
    }
    head.headers.remove(header::HOST);
    let body = to_bytes(body, usize::MAX).await.map_err(|_| StatusCode::BAD_REQUEST)?;
    let reply = relay.client.send(http::Request::from_parts(head, body.into())).await;
    let (head, body) = reply.map_err(|_| StatusCode::BAD_GATEWAY)?.into_parts();
    let body = if path.contains("watch=true") { watched(relay, path, body) } else { Body::new(body) };
    Ok(Response::from_parts(head, body))
}

/// A stream that has lost a frame never delivers another.
fn watched(relay: Relay, path: String, body: kube::client::Body) -> Body {
    let opened = Instant::now();
    let next = move |(mut frames, mut has_lost): (http_body_util::BodyDataStream<_>, bool)| {
        let (relay, path) = (relay.clone(), path.clone());
        async move {
            loop {
                let frame = tokio::time::timeout(TICK, frames.next()).await;
                let fault = relay.fault(&path).filter(|fault| !matches!(fault, Fault::HalfOpen(at) if *at < opened));
                let frame = match (fault, frame) {
                    (Some(Fault::Forbidden), _) | (None | Some(Fault::StaleBookmarks), Ok(None)) => return None,
                    (Some(Fault::StaleBookmarks), frame) => {
                        has_lost |= frame.is_ok();
                        Ok(Bytes::from(STALE_BOOKMARK))
                    }
                    (Some(_), _) => pending().await,
                    (None, Ok(Some(frame))) if !has_lost => frame,
                    (None, _) => continue,
                };
                return Some((frame, (frames, has_lost)));
            }
        }
    };
    Body::from_stream(stream::unfold((body.into_data_stream(), false), next))
}
