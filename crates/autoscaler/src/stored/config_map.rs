//! The ConfigMap that holds a resource's state.

use drey_api::config::StringMap;
use drey_api::{Kind, Metadata, OwnerReference};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Encoding, State};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ConfigMap {
    pub metadata: Metadata,
    pub data: StringMap,
}

impl ConfigMap {
    /// The Java operator's name, and the one to use if that ConfigMap belongs to a resource of the
    /// other kind.
    pub fn names(kind: Kind, resource: &str) -> [String; 2] {
        // Flink allows no dot in a cluster's name, so the second cannot be a FlinkDeployment's first.
        [format!("autoscaler-{resource}"), format!("autoscaler-{resource}.{}", kind.plural())]
    }

    /// One with the autoscaler's label and no owner counts, as a restored backup has none. One of an earlier resource of the same
    /// name does not.
    pub fn belongs_to(&self, resource: &Metadata) -> bool {
        let owners = &self.metadata.owner_references;
        owners.is_empty() && self.metadata.label("component") == Some("autoscaler")
            || owners.iter().any(|owner| owner.uid == resource.uid)
    }

    /// The object to create, or to put in place of the one that has `resource_version`.
    pub fn object(name: &str, kind: Kind, resource: &Metadata, state: &State, resource_version: Option<&str>) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "name": name,
                "namespace": resource.namespace,
                "resourceVersion": resource_version,
                "labels": {"app": resource.name, "component": "autoscaler"},
                "ownerReferences": [OwnerReference { block_owner_deletion: false, ..resource.as_owner(kind) }],
            },
            "data": state.encode(Encoding::ConfigMap),
        })
    }
}
