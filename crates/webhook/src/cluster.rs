//! The webhook's requests to the API server. It has no cache.

use std::time::Duration;

use drey_api::{API_VERSION, Kind, ResourceRef, describe};
use drey_client::Location;
use drey_client::decode::{Metadata, PodObject};
use drey_core::AnyResource;
use drey_core::history::{History, config_map_name};
use drey_flink::{ObjectKind, names};
use drey_process::Environment;
use serde::Deserialize;
use serde_json::json;

/// The API server gives the whole review 10 s.
const LOOKUP_DEADLINE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(crate) struct Cluster(pub(crate) kube::Client);

impl Cluster {
    pub(crate) async fn connect(environment: &Environment) -> Result<Self, String> {
        environment.kube_config().await?.try_into().map(Self).map_err(|error| describe(&error))
    }

    pub(crate) async fn find(&self, kind: Kind, namespace: &str, name: &str) -> Result<Option<AnyResource>, String> {
        let json = self.get(&format!("/apis/{API_VERSION}"), kind.plural(), namespace, name).await?;
        let resource = json.map(|json| AnyResource::from_json(kind, &json)).transpose();
        resource.map_err(|_| "the API server's reply is not an object".into())
    }

    pub(crate) async fn history(&self, job: &ResourceRef) -> Result<Option<History>, String> {
        let json = self.get("/api/v1", "configmaps", &job.namespace, &config_map_name(job)).await?;
        json.map(|json| Ok(History::from_config_map(json.as_bytes())?.0)).transpose()
    }

    /// `None` if there is no such pod in a Flink cluster. This is a list, since the operator's role cannot `get` a pod.
    pub(crate) async fn flink_pod(&self, namespace: &str, name: &str) -> Result<Option<PodObject>, String> {
        #[derive(Deserialize)]
        struct List {
            items: Vec<PodObject>,
        }

        if !is_object_name(name) {
            return Ok(None);
        }
        let pods = Location::collection(ObjectKind::Pod, Some(namespace))
            .with("fieldSelector", &format!("metadata.name={name}"))
            .with("labelSelector", names::ANY_CLUSTER);
        let Some(json) = self.send(http::Request::get(pods.uri()), Vec::new()).await? else { return Ok(None) };
        Ok(serde_json::from_str::<List>(&json).map_err(|error| describe(&error))?.items.pop())
    }

    pub(crate) async fn annotate(&self, pod: &Metadata, key: &str, value: &str) -> Result<(), String> {
        let request = http::Request::patch(Location::object(ObjectKind::Pod, &pod.namespace, &pod.name).uri())
            .header(http::header::CONTENT_TYPE, "application/merge-patch+json");
        let patch = json!({"metadata": {"uid": pod.uid, "annotations": {key: value}}});
        self.send(request, patch.to_string().into_bytes()).await?.map(drop).ok_or_else(|| "it has gone".into())
    }

    /// Returns `None` without a request if `name` is not a valid object name.
    async fn get(&self, root: &str, plural: &str, namespace: &str, name: &str) -> Result<Option<String>, String> {
        if !is_object_name(namespace) || !is_object_name(name) {
            return Ok(None);
        }
        self.send(http::Request::get(format!("{root}/namespaces/{namespace}/{plural}/{name}")), Vec::new()).await
    }

    async fn send(&self, request: http::request::Builder, body: Vec<u8>) -> Result<Option<String>, String> {
        let request = request.body(body).map_err(|error| describe(&error))?;
        match tokio::time::timeout(LOOKUP_DEADLINE, self.0.request_text(request)).await {
            Ok(Ok(json)) => Ok(Some(json)),
            Ok(Err(kube::Error::Api(status))) if status.code == 404 => Ok(None),
            Ok(Err(error)) => Err(explain(&error)),
            Err(_) => Err("the API server did not answer".into()),
        }
    }
}

pub(crate) fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => describe(other),
    }
}

fn is_object_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= 253 && name.starts_with(is_plain) && name.chars().all(|c| is_plain(c) || c == '-' || c == '.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_may_enter_a_url() {
        assert!(is_object_name("orders-2.eu"));
        assert!(!["", "..", "a/b", "a?watch=1", "a%2f"].into_iter().any(is_object_name));
    }
}
