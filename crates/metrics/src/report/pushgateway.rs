//! Prometheus's Pushgateway. Each report is a PUT, which replaces all that the group held.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE;
use drey_api::Problem;
use futures_util::TryStreamExt;
use http::Method;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;

use super::failure::Failure;
use super::http::{Connections, Endpoint, Version, WebUrl, whole};
use super::prometheus::{LabelStyle, Page, is_label_name};
use super::section::{Section, reporter_value};
use super::view::Report;

pub(super) struct Pushgateway {
    endpoint: Endpoint,
    style: LabelStyle,
    deletes_on_shutdown: bool,
}

#[derive(Default)]
struct GroupingKey(Vec<(String, String)>);

reporter_value!(GroupingKey, "labels with values, such as `k1=v1;k2=v2`", |text| {
    let label = |entry: &str| {
        let (name, value) = entry.split_once('=')?;
        let is_valid = is_label_name(name.trim()) && name.trim() != "job" && !value.trim().is_empty();
        is_valid.then(|| (name.trim().to_owned(), value.to_owned()))
    };
    text.split_terminator(';').map(label).collect::<Option<_>>().map(GroupingKey)
});

impl Pushgateway {
    pub(super) fn new(section: &Section<'_>) -> Result<Self, Problem> {
        let mut url = match section.optional("hostUrl")? {
            Some(WebUrl(url)) => url,
            None if section.optional::<String>("host")?.is_some() => section.address(None)?.url("http"),
            None => return Err(section.missing("hostUrl", "the Pushgateway's URL")),
        };
        let job = if section.or("randomJobNameSuffix", true)? {
            format!("{}{:032x}", section.or("jobName", String::new())?, fastrand::u128(..))
        } else {
            section.required("jobName", "the name to push under")?
        };
        let labels = [("job".into(), job)].into_iter().chain(section.or("groupingKey", GroupingKey::default())?.0);
        let group: String = labels.map(|(name, value)| path_of(&name, &value)).collect();
        url.set_path(&format!("{}/metrics{group}", url.path().trim_end_matches('/')));
        Ok(Self {
            endpoint: Endpoint::new(section, url, Version::Http1, Page::CONTENT_TYPE)?,
            style: LabelStyle::of(section)?,
            deletes_on_shutdown: section.or("deleteOnShutdown", true)?,
        })
    }

    pub(super) async fn send(&self, report: Report, connections: &Connections) -> Result<(), Failure> {
        let body = StreamBody::new(Page::new(report, self.style).into_stream().map_ok(Frame::data));
        self.endpoint.session(connections).send(Method::PUT, body.boxed_unsync()).await.map(drop)
    }

    /// The last word: the group is deleted, or it gets the final figures.
    pub(super) async fn leave(&self, report: Report, connections: &Connections) -> Result<(), Failure> {
        if !self.deletes_on_shutdown {
            return self.send(report, connections).await;
        }
        self.endpoint.session(connections).send(Method::DELETE, whole("")).await.map(drop)
    }
}

/// The Pushgateway decodes a path before it splits it, so only Base64 can carry every value.
fn path_of(name: &str, value: &str) -> String {
    if value.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) {
        format!("/{name}/{value}")
    } else {
        format!("/{name}@base64/{}", BASE64_URL_SAFE.encode(value))
    }
}
