//! Requests to the API server. Each has a deadline, and none is retried behind the caller's back.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use drey_core::{ActionError, Unknown};
use drey_metrics::{Reply, SystemMetrics};
use http::{Method, Request, Response, header, request};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Location;
use super::list::Splitter;
use crate::leader::Fence;
use crate::{Environment, describe};

const DEADLINE: Duration = Duration::from_secs(10);
/// A write passes admission webhooks, which may time out after up to 30 s and then let it through.
/// The API server itself gives up after 34 s.
const WRITE_DEADLINE: Duration = Duration::from_secs(35);
/// A page of large objects may take this long, if it keeps coming. It is the API server's own limit.
const PAGE_DEADLINE: Duration = Duration::from_mins(1);
/// The one budget that protects the API server from a whole fleet that wakes at once.
const MAX_IN_FLIGHT: usize = 32;
const JSON: &str = "application/json";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

#[derive(Clone)]
pub(crate) struct Api {
    client: kube::Client,
    /// `None` for the few requests that must never queue.
    budget: Option<Arc<Semaphore>>,
    fence: Fence,
    pub(crate) metrics: Arc<Mutex<SystemMetrics>>,
}

/// How much of each object a list has.
#[derive(Clone, Copy)]
pub(crate) enum Detail {
    Whole,
    Metadata,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Status { code: u16, reason: String, message: String },
    /// The request may or may not have been carried out.
    #[error("no answer from the API server: {0}")]
    Unanswered(String),
    #[error("this operator does not hold the Lease")]
    NotLeader,
    #[error(
        "what Drey reads of the objects with the cluster's labels comes to more than the limit of {limit_mib} MiB; remove those that are not Flink's"
    )]
    TooMuch { limit_mib: usize },
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        if let Self::Status { code, .. } = self { Some(*code) } else { None }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    pub fn is_already_exists(&self) -> bool {
        matches!(self, Self::Status { reason, .. } if reason == "AlreadyExists")
    }

    /// Reads a `Status` object.
    pub fn from_reply(code: u16, body: &[u8]) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            code: Option<u16>,
            reason: String,
            message: Option<String>,
        }

        let status: Status = serde_json::from_slice(body).unwrap_or_default();
        let message = status.message.unwrap_or_else(|| format!("the API server answered {code}"));
        Self::Status { code: status.code.unwrap_or(code), reason: status.reason, message }
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unanswered(format!("its reply could not be read ({:?})", error.classify()))
    }
}

impl From<ApiError> for Unknown {
    fn from(error: ApiError) -> Self {
        Self(error.to_string())
    }
}

impl From<ApiError> for ActionError {
    fn from(error: ApiError) -> Self {
        match error.code() {
            Some(409) => Self::Conflict,
            Some(400..=407 | 410..=428) => Self::Refused(error.to_string()),
            _ => Self::Unknown(error.to_string()),
        }
    }
}

#[derive(Deserialize)]
pub struct List<'a> {
    pub metadata: ListMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMetadata {
    pub(crate) resource_version: String,
    #[serde(rename = "continue")]
    pub next_page: String,
}

impl<'a> List<'a> {
    pub fn parse(reply: &'a [u8]) -> Result<Self, ApiError> {
        Ok(serde_json::from_slice(reply)?)
    }

    pub fn items(&self) -> impl Iterator<Item = &'a str> {
        self.items.iter().flatten().map(|item| item.get())
    }
}

impl Api {
    pub(crate) async fn connect(
        environment: &Environment,
        fence: Fence,
        metrics: SystemMetrics,
    ) -> Result<Self, String> {
        let mut config = environment.kube_config().await?;
        config.connect_timeout = Some(DEADLINE / 2);
        let client = kube::Client::try_from(config).map_err(|error| describe(&error))?;
        Ok(Self {
            client,
            budget: Some(Arc::new(Semaphore::new(MAX_IN_FLIGHT))),
            fence,
            metrics: Arc::new(Mutex::new(metrics)),
        })
    }

    /// For the Lease, whose renewal must not wait behind other work, and is what opens the fence.
    pub(crate) fn unrestricted(&self) -> Self {
        Self { budget: None, fence: Fence::open(), ..self.clone() }
    }

    pub(crate) fn own_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// With no `resourceVersion` in `location`, this is a consistent read.
    pub(crate) async fn get(&self, location: &Location) -> Result<Bytes, ApiError> {
        self.exchange(Method::GET, location, JSON, None).await
    }

    pub(crate) async fn get_if_present(&self, location: &Location) -> Result<Option<Bytes>, ApiError> {
        match self.get(location).await {
            Err(error) if error.is_not_found() => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// Leaves out the content, which for a Secret Drey has no business with.
    pub(crate) async fn get_metadata(&self, location: &Location) -> Result<Bytes, ApiError> {
        self.exchange(Method::GET, location, METADATA_ONLY, None).await
    }

    /// A consistent list, one object at a time. Returns the list's resource version.
    pub(crate) async fn list(
        &self,
        location: &Location,
        detail: Detail,
        mut take: impl FnMut(&str) -> Result<(), ApiError>,
    ) -> Result<String, ApiError> {
        let accept = match detail {
            Detail::Whole => JSON,
            Detail::Metadata => METADATA_LIST,
        };
        let mut page = String::new();
        loop {
            let _turn = self.turn().await;
            let (began, mut splitter) = (Instant::now(), Splitter::default());
            let mut body = within_deadline(self.start(Method::GET, &location.page(&page), accept, None)).await?;
            while let Some(frame) =
                within_deadline(async { body.frame().await.transpose().map_err(|error| unanswered(&error)) }).await?
            {
                if began.elapsed() > PAGE_DEADLINE {
                    return Err(ApiError::Unanswered(format!("timed out after {} s", PAGE_DEADLINE.as_secs())));
                }
                splitter.feed(&frame.into_data().unwrap_or_default(), &mut take)?;
            }
            let ListMetadata { resource_version, next_page } = List::parse(splitter.rest())?.metadata;
            if next_page.is_empty() {
                return Ok(resource_version);
            }
            page = next_page;
        }
    }

    pub(crate) async fn send(&self, method: Method, location: &Location, body: &Value) -> Result<Bytes, ApiError> {
        self.exchange(method, location, JSON, Some(body)).await
    }

    /// Any reply, for a request that the API server only passes on.
    pub(crate) async fn relay(
        &self,
        method: Method,
        location: &Location,
        content_type: &str,
        body: Vec<u8>,
    ) -> Result<Response<Body>, ApiError> {
        let request = Request::builder().method(method).header(header::CONTENT_TYPE, content_type);
        self.dispatch(request, location, body.into()).await
    }

    /// The deadline covers only the opening.
    pub(crate) async fn open_stream(&self, location: &Location) -> Result<Body, ApiError> {
        within_deadline(self.start(Method::GET, location, JSON, None)).await
    }

    async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        self.budget.as_ref()?.acquire().await.ok()
    }

    async fn exchange(
        &self,
        method: Method,
        location: &Location,
        accept: &str,
        body: Option<&Value>,
    ) -> Result<Bytes, ApiError> {
        let _turn = self.turn().await;
        // Checked after the wait for a turn, as late as can be.
        if method != Method::GET && !self.fence.is_open() {
            return Err(ApiError::NotLeader);
        }
        // The Lease, which has no budget, is of no use that late.
        let deadline = if method == Method::GET || self.budget.is_none() { DEADLINE } else { WRITE_DEADLINE };
        within(deadline, async { collect(self.start(method, location, accept, body).await?).await }).await
    }

    async fn start(
        &self,
        method: Method,
        location: &Location,
        accept: &str,
        body: Option<&Value>,
    ) -> Result<Body, ApiError> {
        let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { JSON };
        let request =
            Request::builder().method(method).header(header::ACCEPT, accept).header(header::CONTENT_TYPE, content_type);
        let body = body.map_or_else(Body::empty, |body| body.to_string().into_bytes().into());
        let (head, body) = self.dispatch(request, location, body).await?.into_parts();
        if head.status.is_success() {
            Ok(body)
        } else {
            Err(ApiError::from_reply(head.status.as_u16(), &collect(body).await?))
        }
    }

    async fn dispatch(
        &self,
        request: request::Builder,
        location: &Location,
        body: Body,
    ) -> Result<Response<Body>, ApiError> {
        let request = request
            .uri(location.uri())
            .header(header::USER_AGENT, concat!("drey/", env!("CARGO_PKG_VERSION")))
            .body(body)
            .map_err(|error| unanswered(&error))?;
        let mut tally =
            Tally { api: self, method: request.method().clone(), began: Instant::now(), reply: Reply::Missing };
        let response = self.client.send(request).await.map_err(|error| unanswered(&error))?;
        tally.reply = Reply::Status(response.status());
        Ok(response)
    }
}

/// Counts a request when it ends, also if its deadline cuts it off.
struct Tally<'a> {
    api: &'a Api,
    method: Method,
    began: Instant,
    reply: Reply,
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        crate::lock(&self.api.metrics).request_ended(&self.method, self.reply, self.began.elapsed(), crate::now());
    }
}

async fn collect(body: Body) -> Result<Bytes, ApiError> {
    Ok(body.collect().await.map_err(|error| unanswered(&error))?.to_bytes())
}

async fn within_deadline<T>(request: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    within(DEADLINE, request).await
}

async fn within<T>(deadline: Duration, request: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    let late = |_| ApiError::Unanswered(format!("timed out after {} s", deadline.as_secs()));
    tokio::time::timeout(deadline, request).await.map_err(late)?
}

fn unanswered(error: &dyn std::error::Error) -> ApiError {
    ApiError::Unanswered(describe(error))
}
