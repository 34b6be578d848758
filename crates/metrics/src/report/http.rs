//! HTTP for the reporters. It follows no redirect, which could carry a credential elsewhere.
//!
//! The reporters use hyper's client, because reqwest spawns connection tasks that a report cannot end,
//! and shows a plain HTTP request, with its API key, to a proxy instead of tunnelling it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use drey_api::Problem;
use http::header::{AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::{Client, ResponseFuture};
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use url::Url;

use super::failure::Failure;
use super::section::{Section, reporter_value};
use super::tls;

const MAX_REPLY_BYTES: usize = 1 << 20;

pub(super) type Body = UnsyncBoxBody<Bytes, Infallible>;

pub(super) fn whole(body: impl Into<Bytes>) -> Body {
    Full::new(body.into()).boxed_unsync()
}

pub(super) struct WebUrl(pub(super) Url);

reporter_value!(WebUrl, "a URL that starts with `http://` or `https://`", |text| {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
    url.as_str().parse::<Uri>().is_ok().then_some(WebUrl(url))
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    Http1,
    /// Without an upgrade, as gRPC has it.
    Http2,
}

/// Where a reporter sends, and how.
pub(super) struct Endpoint {
    uri: Uri,
    version: Version,
    tls: Arc<ClientConfig>,
    pub(super) headers: HeaderMap,
    pub(super) proxy: Option<Uri>,
    /// For each request, with its reply.
    pub(super) timeout: Duration,
}

impl Endpoint {
    /// A user and password in `url` become a header.
    pub(super) fn new(
        section: &Section<'_>,
        mut url: Url,
        version: Version,
        content_type: &'static str,
    ) -> Result<Self, Problem> {
        let mut tls = tls::client_config(section, &url)?;
        tls.alpn_protocols = vec![if version == Version::Http2 { "h2" } else { "http/1.1" }.into()];
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = (decode(url.username()), decode(url.password().unwrap_or_default()));
        let _ = (url.set_username(""), url.set_password(None));
        let too_long = |_| Problem::new(section.key("*"), "the reporter's URL is not valid", "shorten its parts");
        let mut endpoint = Self {
            uri: url.as_str().parse().map_err(too_long)?,
            version,
            tls: Arc::new(tls),
            headers: HeaderMap::from_iter([
                (CONTENT_TYPE, HeaderValue::from_static(content_type)),
                (USER_AGENT, HeaderValue::from_static(concat!("drey/", env!("CARGO_PKG_VERSION")))),
            ]),
            proxy: None,
            timeout: Duration::from_secs(10),
        };
        if !login.0.is_empty() {
            endpoint.log_in(&login.0, &login.1);
        }
        Ok(endpoint)
    }

    pub(super) fn log_in(&mut self, user: &str, password: &str) {
        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
        self.set_secret(AUTHORIZATION, &login).expect("Base64 fits into a header");
    }

    /// `None` if a header cannot hold `value`.
    pub(super) fn set_secret(&mut self, name: HeaderName, value: &str) -> Option<()> {
        let mut value = HeaderValue::from_str(value).ok()?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Some(())
    }

    /// The requests of one session share a connection.
    pub(super) fn session(&self, connections: &Connections) -> Session<'_> {
        let mut builder = Client::builder(connections.spawner.clone());
        builder.http2_only(self.version == Version::Http2);
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls = self.tls.clone();
        let request: Box<dyn Fn(_) -> _ + Send + Sync> = if let Some(proxy) = &self.proxy {
            let client = builder.build(HttpsConnector::from((Tunnel::new(proxy.clone(), tcp), tls)));
            Box::new(move |request| client.request(request))
        } else {
            let client = builder.build(HttpsConnector::from((tcp, tls)));
            Box::new(move |request| client.request(request))
        };
        Session { endpoint: self, request }
    }
}

pub(super) struct Session<'a> {
    endpoint: &'a Endpoint,
    request: Box<dyn Fn(Request<Body>) -> ResponseFuture + Send + Sync>,
}

/// A reply whose status was a success.
pub(super) struct Reply {
    /// With the trailers.
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
}

impl Session<'_> {
    pub(super) async fn send(&self, method: Method, body: Body) -> Result<Reply, Failure> {
        let Endpoint { uri, headers, timeout, .. } = self.endpoint;
        let mut request = Request::new(body);
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (method, uri.clone(), headers.clone());
        let exchange = async {
            let (mut head, body) = (self.request)(request).await.map_err(|error| Failure::of(&error))?.into_parts();
            if !head.status.is_success() {
                return Err(Failure::Status(head.status));
            }
            let body = Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(|error| Failure::of(&*error))?;
            head.headers.extend(body.trailers().cloned().unwrap_or_default());
            Ok(Reply { headers: head.headers, body: body.to_bytes() })
        };
        tokio::time::timeout(*timeout, exchange).await.unwrap_or(Err(Failure::Timeout(*timeout)))
    }
}

/// Owns the tasks that hyper starts for one report. Dropping it ends them too.
pub(super) struct Connections {
    spawner: Spawner,
    on_drop: DropGuard,
}

impl Default for Connections {
    fn default() -> Self {
        let spawner = Spawner::default();
        Self { on_drop: spawner.stop.clone().drop_guard(), spawner }
    }
}

impl Connections {
    /// Returns when every task has ended, and so every socket is closed.
    pub(super) async fn close(self) {
        drop(self.on_drop);
        self.spawner.tasks.close();
        self.spawner.tasks.wait().await;
    }
}

#[derive(Clone, Default)]
struct Spawner {
    tasks: TaskTracker,
    stop: CancellationToken,
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Spawner {
    fn execute(&self, task: F) {
        self.tasks.spawn(self.stop.clone().run_until_cancelled_owned(task));
    }
}
