//! The HTTP under `object_store`. It follows no redirect, and notes why the last request failed.
//!
//! The library's errors quote URLs and replies, and a store's refusal can repeat the request's token.

use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
};
use url::Url;

use crate::download::{FetchError, Network};
use crate::transport::{self, Reach};

#[derive(Clone, Debug)]
pub(super) enum Failure {
    /// By the store, or by the service that gives its tokens.
    Refused {
        host: String,
        status: StatusCode,
        region: Option<String>,
    },
    Other(FetchError),
}

#[derive(Clone, Debug)]
pub(super) struct Wire {
    /// A host that the tenant chose, and that must be public. All others are the administrator's choice.
    guarded_host: Option<String>,
    network: Network,
    last: Arc<Mutex<Option<Failure>>>,
}

impl Wire {
    pub(super) fn new(network: &Network, guarded_host: Option<String>) -> Self {
        Self { guarded_host, network: network.clone(), last: Arc::default() }
    }

    pub(super) fn failure(&self) -> Option<Failure> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn note(&self, failure: Option<Failure>) {
        *self.last.lock().unwrap_or_else(PoisonError::into_inner) = failure;
    }

    async fn send(&self, request: HttpRequest) -> Result<reqwest::Response, FetchError> {
        let (head, body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string()).map_err(|error| FetchError::of(&error))?;
        let reach = if url.host_str() == self.guarded_host.as_deref() { Reach::Public } else { Reach::Anywhere };
        let request =
            transport::client_for(&url, reach, &self.network).await?.request(head.method, url).headers(head.headers);
        // Only a request for a token has a body.
        let request = if body.is_empty() { request } else { request.body(reqwest::Body::wrap(body)) };
        request.send().await.map_err(transport::failed)
    }
}

impl HttpConnector for Wire {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for Wire {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let host = request.uri().host().unwrap_or_default().to_owned();
        let response = self.send(request).await.map_err(|error| {
            self.note(Some(Failure::Other(error.clone())));
            HttpError::new(HttpErrorKind::Unknown, error)
        })?;
        let (head, body) = http::Response::<reqwest::Body>::from(response).into_parts();
        let body = if head.status.is_success() {
            self.note(None);
            HttpResponseBody::new(body.map_err(|error| HttpError::new(HttpErrorKind::Interrupted, error.without_url())))
        } else {
            let region = head.headers.get("x-amz-bucket-region").and_then(|region| region.to_str().ok());
            let region = region.filter(|region| region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'));
            self.note(Some(Failure::Refused { host, status: head.status, region: region.map(Into::into) }));
            Bytes::new().into()
        };
        Ok(HttpResponse::from_parts(head, body))
    }
}
