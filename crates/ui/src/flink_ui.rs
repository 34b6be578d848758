//! Passes Flink's own pages on. A tenant controls them, so they have an origin of their own.
//!
//! A ticket in the path stands for one visitor's rights at one cluster. Only a GET that reads is passed on, with none of the
//! browser's headers. Only the media type comes back, so Flink can set no cookie.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::Router;
use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use drey_cli::cluster::Cluster;
use drey_client::flink::{page_url, proxy_location};
use drey_flink::rest::Endpoint;
use http::{HeaderValue, Method, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use serde::Deserialize;
use url::Url;

use crate::ticket::Tickets;

const DEADLINE: Duration = Duration::from_secs(30);
const LARGEST_REPLY: usize = 32 << 20;
const HEADERS: [(&str, &str); 4] = [
    ("referrer-policy", "no-referrer"),
    ("content-security-policy", "frame-ancestors 'none'"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(crate) struct FlinkUi {
    root: Url,
    tickets: Tickets<(Cluster, Endpoint)>,
}

#[derive(Deserialize)]
struct Wanted {
    ticket: String,
    #[serde(default)]
    path: String,
}

impl FlinkUi {
    pub(crate) fn new(root: Url) -> Self {
        Self { root, tickets: Tickets::default() }
    }

    /// The address under which the pages of `endpoint` are read through `cluster`.
    pub(crate) fn admit(&self, cluster: Cluster, endpoint: Endpoint) -> String {
        format!("{}{}/", self.root, self.tickets.issue((cluster, endpoint)))
    }

    pub(crate) fn router(self: Arc<Self>) -> Router {
        let top = format!("{}{{ticket}}/", self.root.path());
        Router::new().route(&top, get(pass_on)).route(&format!("{top}{{*path}}"), get(pass_on)).with_state(self)
    }
}

async fn pass_on(State(ui): State<Arc<FlinkUi>>, Path(wanted): Path<Wanted>, request: Request) -> Response {
    let Some((cluster, endpoint)) = ui.tickets.get(&wanted.ticket) else {
        return (StatusCode::NOT_FOUND, "This address has expired. Open Flink from the job's page again.\n")
            .into_response();
    };
    // All clusters share this origin, so a service worker of one could read the others' tickets.
    if !only_reads(&wanted.path) || request.headers().contains_key("service-worker") {
        return (StatusCode::FORBIDDEN, "Drey only reads from Flink. Use the actions on the job's page.\n")
            .into_response();
    }
    let query = request.uri().query().map(String::from);
    let reply = tokio::time::timeout(DEADLINE, fetch(&cluster, &endpoint, &wanted.path, query.as_deref())).await;
    match reply.context("timed out").flatten() {
        Ok(response) => (HEADERS, response).into_response(),
        Err(error) => (StatusCode::BAD_GATEWAY, format!("Flink does not answer: {error:#}\n")).into_response(),
    }
}

/// A few of Flink's GETs cancel a job, or run a jar's `main`. Flink decodes a path twice, so no escape may be left in it.
fn only_reads(path: &str) -> bool {
    let has = |wanted: &str| path.split('/').any(|segment| segment == wanted);
    let acts = has("yarn-cancel") || has("yarn-stop") || has("jars") && has("plan");
    !acts && path.chars().all(|it| it.is_ascii_alphanumeric() || "/-_.:@".contains(it))
}

async fn fetch(cluster: &Cluster, endpoint: &Endpoint, path: &str, query: Option<&str>) -> Result<Response> {
    let location = proxy_location(endpoint, &page_url(endpoint, path, query).map_err(anyhow::Error::msg)?);
    let (head, body) = cluster.api().relay(Method::GET, &location, "text/plain", Vec::new()).await?.into_parts();
    let body = Limited::new(body, LARGEST_REPLY).collect().await.map_err(|error| anyhow!(error))?.to_bytes();
    let media_type = head.headers.get(header::CONTENT_TYPE).cloned().unwrap_or(HeaderValue::from_static("text/plain"));
    Ok((head.status, [(header::CONTENT_TYPE, media_type)], body).into_response())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_get_that_acts_is_not_passed_on() {
        for path in ["", "main.1a2b.js", "jobs/a/plan", "jars", "taskmanagers/10.0.0.1:6122-ab/log"] {
            assert!(only_reads(path), "{path}");
        }
        for path in [
            "jobs/a/yarn-cancel",
            "v1/jobs/a/yarn-stop/",
            "jobs/a/yarn%2Dcancel",
            "jobs/a/yarn-\tcancel",
            "jars/a/plan",
        ] {
            assert!(!only_reads(path), "{path}");
        }
    }
}
