//! Requests to the API server.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use drey_api::describe;
use http::{Method, Request, Response, StatusCode, header, request};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use serde_json::Value;
use tokio::sync::SemaphorePermit;

use crate::error::ApiError;
use crate::list::{ListMetadata, Splitter};
use crate::location::Location;
use crate::policy::{Failure, Policy};
use crate::transport;

const JSON: &str = "application/json";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/// The Kubernetes API client.
///
/// - It never retries a request, so the caller sees every failure.
/// - Each request waits for a permit and has a deadline, both from the [`Policy`]. The exceptions are
///   [`Self::relay`] and [`Self::open_stream`], whose callers read the body themselves.
/// - [`Self::send`] sends nothing while the policy forbids writes.
/// - A list keeps one object in memory at a time.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    policy: Arc<dyn Policy>,
}

/// How much of each object a list has.
#[derive(Clone, Copy)]
pub enum Detail {
    Whole,
    Metadata,
}

impl Api {
    pub fn new(config: kube::Config, policy: impl Policy + 'static) -> Result<Self, String> {
        let client = transport::client(config).map_err(|error| describe(&error))?;
        Ok(Self { client, policy: Arc::new(policy) })
    }

    /// A client with the same connections and another policy.
    pub fn with_policy(&self, policy: impl Policy + 'static) -> Self {
        Self { client: self.client.clone(), policy: Arc::new(policy) }
    }

    /// The namespace of the kubeconfig's context, or of the pod.
    pub fn own_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// With no `resourceVersion` in `location`, this is a consistent read.
    pub async fn get(&self, location: &Location) -> Result<Bytes, ApiError> {
        self.request(Method::GET, location, JSON, None).await
    }

    pub async fn get_if_present(&self, location: &Location) -> Result<Option<Bytes>, ApiError> {
        match self.get(location).await {
            Err(error) if error.is_not_found() => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// Reads only an object's metadata, so that Drey never receives a Secret's content.
    pub async fn get_metadata(&self, location: &Location) -> Result<Bytes, ApiError> {
        self.request(Method::GET, location, METADATA_ONLY, None).await
    }

    /// Accepts a reply of any media type, such as a log.
    pub async fn get_text(&self, location: &Location) -> Result<String, ApiError> {
        Ok(String::from_utf8_lossy(&self.request(Method::GET, location, "*/*", None).await?).into_owned())
    }

    /// Returns the reply whatever its status is.
    pub async fn get_reply(&self, location: &Location) -> Result<(StatusCode, Bytes), ApiError> {
        self.exchange(Method::GET, location, JSON, None).await
    }

    /// A consistent list, one object at a time. Returns the list's resource version.
    pub async fn list(
        &self,
        location: &Location,
        detail: Detail,
        mut take: impl FnMut(&str) -> Result<(), ApiError>,
    ) -> Result<String, ApiError> {
        let accept = match detail {
            Detail::Whole => JSON,
            Detail::Metadata => METADATA_LIST,
        };
        let (limits, mut token) = (self.policy.limits(), String::new());
        loop {
            let _permit = self.permit().await;
            let page = location.page(limits.page_size, &token);
            let ListMetadata { resource_version, next_page } =
                self.within(limits.page, self.read_page(&page, accept, &mut take)).await?;
            if next_page.is_empty() {
                return Ok(resource_version);
            }
            token = next_page;
        }
    }

    /// A write. The body of a `PATCH` is a JSON merge patch.
    pub async fn send(&self, method: Method, location: &Location, body: &Value) -> Result<Bytes, ApiError> {
        self.request(method, location, JSON, Some(body)).await
    }

    /// A request that the API server only passes on. The caller sets the deadline and the size limit.
    pub async fn relay(
        &self,
        method: Method,
        location: &Location,
        content_type: &str,
        body: Vec<u8>,
    ) -> Result<Response<Body>, ApiError> {
        let request = Request::builder().method(method).header(header::CONTENT_TYPE, content_type);
        self.dispatch(request, location, body.into()).await
    }

    /// Starts a watch, or the stream of a log. The deadline covers only the reply's headers.
    pub async fn open_stream(&self, location: &Location) -> Result<Body, ApiError> {
        self.within(self.policy.limits().read, self.open(location, JSON)).await
    }

    async fn permit(&self) -> Option<SemaphorePermit<'_>> {
        self.policy.permits()?.acquire().await.ok()
    }

    async fn read_page(
        &self,
        page: &Location,
        accept: &str,
        take: &mut impl FnMut(&str) -> Result<(), ApiError>,
    ) -> Result<ListMetadata, ApiError> {
        let (limits, mut splitter) = (self.policy.limits(), Splitter::default());
        let mut body = Limited::new(self.within(limits.read, self.open(page, accept)).await?, limits.reply_bytes);
        loop {
            let next = async { body.frame().await.transpose().map_err(|error| self.transport_error(&*error)) };
            let Some(frame) = self.within(limits.read, next).await? else { return splitter.metadata() };
            splitter.feed(&frame.into_data().unwrap_or_default(), take)?;
        }
    }

    /// The body of a successful GET, not yet read.
    async fn open(&self, location: &Location, accept: &str) -> Result<Body, ApiError> {
        let (head, body) = self.start(Method::GET, location, accept, None).await?.into_parts();
        if head.status.is_success() {
            Ok(body)
        } else {
            Err(ApiError::from_reply(head.status.as_u16(), &self.collect(body).await?))
        }
    }

    async fn request(
        &self,
        method: Method,
        location: &Location,
        accept: &str,
        body: Option<&Value>,
    ) -> Result<Bytes, ApiError> {
        let (status, reply) = self.exchange(method, location, accept, body).await?;
        if status.is_success() { Ok(reply) } else { Err(ApiError::from_reply(status.as_u16(), &reply)) }
    }

    async fn exchange(
        &self,
        method: Method,
        location: &Location,
        accept: &str,
        body: Option<&Value>,
    ) -> Result<(StatusCode, Bytes), ApiError> {
        let _permit = self.permit().await;
        // Leadership can be lost during the wait for a permit, so this check comes after it.
        if method != Method::GET && !self.policy.may_write() {
            return Err(ApiError::NotLeader);
        }
        let limits = self.policy.limits();
        let deadline = if method == Method::GET { limits.read } else { limits.write };
        let exchange = async {
            let (head, body) = self.start(method, location, accept, body).await?.into_parts();
            Ok((head.status, self.collect(body).await?))
        };
        self.within(deadline, exchange).await
    }

    async fn start(
        &self,
        method: Method,
        location: &Location,
        accept: &str,
        body: Option<&Value>,
    ) -> Result<Response<Body>, ApiError> {
        let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { JSON };
        let request =
            Request::builder().method(method).header(header::ACCEPT, accept).header(header::CONTENT_TYPE, content_type);
        let body = body.map_or_else(Body::empty, |body| body.to_string().into_bytes().into());
        self.dispatch(request, location, body).await
    }

    async fn dispatch(
        &self,
        request: request::Builder,
        location: &Location,
        body: Body,
    ) -> Result<Response<Body>, ApiError> {
        let request = request
            .uri(location.uri())
            .header(header::USER_AGENT, self.policy.user_agent())
            .body(body)
            .map_err(|error| self.transport_error(&error))?;
        let mut tally = Tally { api: self, method: request.method().clone(), began: Instant::now(), status: None };
        let response = self.client.send(request).await.map_err(|error| self.transport_error(&error))?;
        tally.status = Some(response.status());
        Ok(response)
    }

    async fn collect(&self, body: Body) -> Result<Bytes, ApiError> {
        let body = Limited::new(body, self.policy.limits().reply_bytes);
        Ok(body.collect().await.map_err(|error| self.transport_error(&*error))?.to_bytes())
    }

    async fn within<T>(
        &self,
        deadline: Duration,
        request: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        let late = |_| ApiError::Unanswered(self.policy.describe(Failure::TimedOut(deadline)));
        tokio::time::timeout(deadline, request).await.map_err(late)?
    }

    fn transport_error(&self, error: &dyn Error) -> ApiError {
        ApiError::Unanswered(self.policy.describe(Failure::Transport(describe(error))))
    }
}

/// Reports a request to the policy when it ends, also if its deadline cuts it off.
struct Tally<'a> {
    api: &'a Api,
    method: Method,
    began: Instant,
    status: Option<StatusCode>,
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        self.api.policy.request_ended(&self.method, self.status, self.began.elapsed());
    }
}
