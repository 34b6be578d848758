//! Creates an object, or updates the one that is there and keeps what others have set on it.
//!
//! The API server's `managedFields` say which fields Drey wrote. Only those are removed when the
//! spec no longer asks for them. What admission or a controller added has another manager, or none.

use drey_api::options::Propagation;
use drey_api::{Kind, json};
use drey_client::{ApiError, Location, Refusal, decode};
use drey_core::facts::belongs_to;
use drey_core::{ActionError, AnyResource, Target};
use drey_flink::{Object, ObjectKind};
use http::Method;
use serde_json::{Value, json};

use super::world::LiveWorld;

/// Drey, the Java operator and Flink's client, as the API server names them after their user agents.
const OWN_MANAGERS: [&str; 3] = ["drey", "fabric8-kubernetes-client", "flink"];
const MAPS: [&[&str]; 4] = [&["metadata", "labels"], &["metadata", "annotations"], &["spec"], &["data"]];
const CLASS: &str = "ingressClassName";

impl LiveWorld<'_> {
    /// An update carries the version that was read, so one that arrives late changes nothing.
    pub(super) async fn apply(&self, resource: &AnyResource, object: &Object) -> Result<(), ActionError> {
        let namespace = &*resource.metadata().namespace;
        // An Ingress outlives launches, so it is usually there, and a cluster's other objects are not.
        if object.kind != ObjectKind::Ingress && self.create(namespace, object).await? {
            return Ok(());
        }
        let location = Location::object(object.kind, namespace, object.name());
        let create = async || if self.create(namespace, object).await? { Ok(()) } else { Err(ActionError::Conflict) };
        let Some(reply) = self.shared.api.get_if_present(&location).await? else { return create().await };
        let current: Value = serde_json::from_slice(&reply).map_err(ApiError::from)?;
        let metadata = serde_json::from_slice::<decode::Object>(&reply).map_err(ApiError::from)?.metadata;
        if !belongs_to(&metadata.labels, &metadata.owner_references, resource) {
            return Err(ActionError::Refused(
                "an object of that name belongs to another application; remove that object, or rename this resource"
                    .into(),
            ));
        }
        if !current["metadata"]["deletionTimestamp"].is_null() {
            let finalizers = &current["metadata"]["finalizers"];
            return Err(ActionError::Unknown(format!(
                "the earlier object of that name is still being deleted, and waits for its finalizers {finalizers}"
            )));
        }
        let mut body = updated(&current, &object.body);
        if current["spec"][CLASS].is_string() && body["spec"][CLASS].is_null() {
            body["spec"][CLASS] = self.default_class(namespace, object).await;
        }
        if body == current {
            return Ok(());
        }
        match self.shared.api.send(Method::PUT, &location, &body).await {
            // The role lacks `delete`. The object works without an owner, but outlives the cluster.
            Err(error) if error.is(Refusal::OwnerReferenceForbidden) && metadata.owner_references.is_empty() => {
                tracing::warn!("{} {} stays without an owner: {error}", object.kind, object.name());
                body["metadata"]["ownerReferences"] = Value::Null;
                Ok(self.shared.api.send(Method::PUT, &location, &body).await.map(drop)?)
            }
            // For example, a leftover Service has a cluster IP, and the new Service is headless.
            Err(error) if error.is(Refusal::ImmutableField) && object.kind != ObjectKind::Ingress => {
                let resource_version = Some(metadata.resource_version);
                let target = Target { kind: object.kind, name: metadata.name, uid: metadata.uid, resource_version };
                self.delete(namespace, &target, Propagation::Background).await?;
                create().await
            }
            reply => Ok(reply.map(drop)?),
        }
    }

    /// Kubernetes gives an Ingress the default class only at its creation, so a dry run finds out which class that is.
    async fn default_class(&self, namespace: &str, ingress: &Object) -> Value {
        let mut sample = ingress.clone().with_free_name();
        // A controller's webhook would refuse a second Ingress with the same rules.
        sample.body["spec"] =
            json!({"defaultBackend": ingress.body["spec"]["rules"][0]["http"]["paths"][0]["backend"]});
        let location = Location::collection(ingress.kind, Some(namespace)).with("dryRun", "All");
        let reply = self.shared.api.send(Method::POST, &location, &sample.body).await.unwrap_or_default();
        serde_json::from_slice::<Value>(&reply).unwrap_or_default()["spec"][CLASS].clone()
    }
}

/// `current` with all that `wanted` has, and without what Drey set earlier and no longer wants.
fn updated(current: &Value, wanted: &Value) -> Value {
    let mut own = json!({});
    for entry in items(&current["metadata"]["managedFields"]) {
        if OWN_MANAGERS.iter().any(|name| entry["manager"] == *name) && entry["fieldsV1"].is_object() {
            json::merge(&mut own, entry["fieldsV1"].clone());
        }
    }
    let mut body = current.clone();
    for path in MAPS {
        let own = path.iter().fold(&own, |value, key| &value[format!("f:{key}")]);
        let entries = |object: &Value| path.iter().fold(object, |value, key| &value[key]).as_object().cloned();
        let mut map = entries(current).unwrap_or_default();
        map.retain(|key, _| own.get(format!("f:{key}")).is_none());
        map.extend(entries(wanted).unwrap_or_default());
        if !map.is_empty() || entries(current).is_some() {
            *path.iter().fold(&mut body, |value, key| &mut value[key]) = map.into();
        }
    }
    if wanted["spec"]["ports"].is_array() {
        body["spec"]["ports"] = ports(&current["spec"], &wanted["spec"], &own["f:spec"]["f:ports"]);
    }
    let is_of_flink = |owner: &&Value| {
        [ObjectKind::Deployment.as_str(), Kind::Deployment.as_str(), Kind::BlueGreen.as_str()]
            .iter()
            .any(|kind| owner["kind"] == *kind)
    };
    // An object has at most one controller.
    let others =
        items(&current["metadata"]["ownerReferences"]).filter(|it| !is_of_flink(it) && it["controller"] != true);
    body["metadata"]["ownerReferences"] =
        items(&wanted["metadata"]["ownerReferences"]).chain(others).cloned().collect();
    body
}

/// The wanted ports, and those that others have added. The API server keeps a node port that an update leaves out.
fn ports(current: &Value, wanted: &Value, own: &Value) -> Value {
    let is_foreign = |port: &&Value| {
        own.get(format!(r#"k:{{"port":{},"protocol":{}}}"#, port["port"], port["protocol"])).is_none()
            && items(&wanted["ports"]).all(|ours| ours["name"] != port["name"] && ours["port"] != port["port"])
    };
    items(&wanted["ports"]).chain(items(&current["ports"]).filter(is_foreign)).cloned().collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_removes_only_what_drey_or_the_java_operator_set() {
        let port = |name: &str, port: u16| json!({"name": name, "port": port, "protocol": "TCP"});
        let current = json!({
            "metadata": {
                "labels": {"old": "1", "cost": "a"},
                "annotations": {"javas": "1", "cloud": "b"},
                "ownerReferences": [{"kind": "Deployment", "uid": "1"}, {"kind": "Backup", "uid": "2"}],
                "managedFields": [
                    {"manager": "drey", "fieldsV1": {
                        "f:metadata": {"f:labels": {"f:old": {}}},
                        "f:spec": {"f:type": {}, "f:ports": {r#"k:{"port":1,"protocol":"TCP"}"#: {}}},
                    }},
                    {"manager": "fabric8-kubernetes-client", "fieldsV1": {"f:metadata": {"f:annotations": {"f:javas": {}}}}},
                    {"manager": "cloud", "fieldsV1": {"f:metadata": {"f:annotations": {"f:cloud": {}}}}},
                ],
            },
            "spec": {"type": "NodePort", "loadBalancerClass": "x", "ports": [port("old", 1), port("metrics", 2)]},
        });
        let owner = json!({"kind": "Deployment", "uid": "3"});
        let metadata = json!({"labels": {"new": "1"}, "ownerReferences": [owner]});
        let body = updated(&current, &json!({"metadata": metadata, "spec": {"ports": [port("rest", 3)]}}));
        assert_eq!(body["metadata"]["labels"], json!({"new": "1", "cost": "a"}));
        assert_eq!(body["metadata"]["annotations"], json!({"cloud": "b"}));
        assert_eq!(body["metadata"]["ownerReferences"], json!([owner, {"kind": "Backup", "uid": "2"}]));
        assert_eq!(body["spec"], json!({"loadBalancerClass": "x", "ports": [port("rest", 3), port("metrics", 2)]}));
        assert_eq!(body.get("data"), None);
    }
}
