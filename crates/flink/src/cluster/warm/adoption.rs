//! How a Deployment comes to own pods that run already.
//!
//! A ReplicaSet adopts each pod that its selector matches and that has no controller. A Deployment takes a
//! ReplicaSet for its current one if their templates are equal but for the label `pod-template-hash`.

use drey_api::{Digest, OwnerReference};
use serde_json::{Value, json};

use crate::{Object, ObjectKind, Role};

pub(super) const HASH_LABEL: &str = "pod-template-hash";

pub(super) fn hash(launch: Digest, role: Role) -> String {
    format!("{}{:.1}", super::short(launch), role.component())
}

/// `deployment` must be as the API server stores it, since admission may have changed its template.
pub fn replica_set(deployment: &Value, owner: &OwnerReference, launch: Digest, role: Role) -> Object {
    let (hash, mut template) = (hash(launch, role), deployment["spec"]["template"].clone());
    template["metadata"]["labels"][HASH_LABEL] = hash.clone().into();
    let labels = &template["metadata"]["labels"];
    // The pods have had these two from the start. With `component`, a controller that has not yet seen
    // that label change would start a second JobManager.
    let selector = json!({"matchLabels": {"app": labels["app"], HASH_LABEL: hash}});
    let spec = json!({"replicas": deployment["spec"]["replicas"], "selector": selector, "template": template});
    let body = json!({"metadata": {"labels": labels}, "spec": spec});
    Object::new(ObjectKind::ReplicaSet, &format!("{}-{hash}", owner.name), body).owned_by(owner)
}
