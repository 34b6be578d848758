//! Kubernetes objects as plain JSON.

use drey_api::{Kind, OwnerReference};
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ObjectKind {
    ConfigMap,
    Deployment,
    Event,
    Ingress,
    Lease,
    Pod,
    PodDisruptionBudget,
    ReplicaSet,
    Secret,
    Service,
    Flink(Kind),
}

impl ObjectKind {
    pub const fn api_version(self) -> &'static str {
        self.names().0
    }

    pub const fn as_str(self) -> &'static str {
        self.names().1
    }

    pub const fn plural(self) -> &'static str {
        self.names().2
    }

    const fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::ConfigMap => ("v1", "ConfigMap", "configmaps"),
            Self::Deployment => ("apps/v1", "Deployment", "deployments"),
            Self::Event => ("v1", "Event", "events"),
            Self::Ingress => ("networking.k8s.io/v1", "Ingress", "ingresses"),
            Self::Lease => ("coordination.k8s.io/v1", "Lease", "leases"),
            Self::Pod => ("v1", "Pod", "pods"),
            Self::PodDisruptionBudget => ("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"),
            Self::ReplicaSet => ("apps/v1", "ReplicaSet", "replicasets"),
            Self::Secret => ("v1", "Secret", "secrets"),
            Self::Service => ("v1", "Service", "services"),
            Self::Flink(kind) => (drey_api::API_VERSION, kind.as_str(), kind.plural()),
        }
    }
}

impl std::fmt::Display for ObjectKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.as_str())
    }
}

/// An object to create. It has no namespace: it always goes into its resource's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub kind: ObjectKind,
    pub body: Value,
}

impl Object {
    /// `body` holds everything but the type and the name.
    pub fn new(kind: ObjectKind, name: &str, mut body: Value) -> Self {
        body["apiVersion"] = kind.api_version().into();
        body["kind"] = kind.as_str().into();
        fields(&mut body, "metadata").insert("name".into(), name.into());
        Self { kind, body }
    }

    pub fn name(&self) -> &str {
        self.body["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        fields(&mut self.body["metadata"], "annotations").insert(key.into(), value.into());
    }

    /// For a dry run, which gives its result only under a name that is free. A generated name would
    /// not do: mutating policies then see none, and may fail.
    pub fn with_free_name(mut self) -> Self {
        self.body["metadata"]["name"] = format!("{}-dry-run", self.name()).into();
        self
    }

    pub fn owned_by(mut self, owner: &OwnerReference) -> Self {
        self.body["metadata"]["ownerReferences"] = json!([owner]);
        self
    }
}

/// The object under `key`. Anything else in its place is replaced: validation has reported it.
pub(crate) fn fields<'a>(parent: &'a mut Value, key: &str) -> &'a mut Map<String, Value> {
    match child(parent, key, Value::is_object, Value::Object(Map::new())) {
        Value::Object(fields) => fields,
        _ => unreachable!("`child` leaves an object there"),
    }
}

/// The array under `key`, likewise.
pub(crate) fn items<'a>(parent: &'a mut Value, key: &str) -> &'a mut Vec<Value> {
    match child(parent, key, Value::is_array, Value::Array(Vec::new())) {
        Value::Array(items) => items,
        _ => unreachable!("`child` leaves an array there"),
    }
}

/// The object under `key`, as a value that can be indexed further.
pub(crate) fn object<'a>(parent: &'a mut Value, key: &str) -> &'a mut Value {
    child(parent, key, Value::is_object, Value::Object(Map::new()))
}

fn child<'a>(parent: &'a mut Value, key: &str, fits: fn(&Value) -> bool, empty: Value) -> &'a mut Value {
    if !parent.is_object() {
        *parent = Value::Object(Map::new());
    }
    let child = &mut parent[key];
    if !fits(child) {
        *child = empty;
    }
    child
}

/// Appends to the array under `key`, and adds no empty one.
pub(crate) fn append(parent: &mut Value, key: &str, more: impl IntoIterator<Item = Value>) {
    for item in more {
        items(parent, key).push(item);
    }
}

/// Lays entries over the map under `key`, and adds no empty one.
pub(crate) fn overlay(parent: &mut Value, key: &str, entries: impl IntoIterator<Item = (String, String)>) {
    for (name, value) in entries {
        fields(parent, key).insert(name, value.into());
    }
}
