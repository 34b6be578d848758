//! Kubernetes' own types, where a spec embeds them.
//!
//! The Java operator stores them without nulls and empty collections, and compares quantities by
//! value. Equality here does the same, or a take-over would look like an edit.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::Quantity;

/// Fields whose value is a map, where `{}` says nothing. An empty selector does say something.
const MAP_FIELDS: [&str; 9] = [
    "annotations",
    "labels",
    "limits",
    "matchLabels",
    "nodeSelector",
    "options",
    "overhead",
    "requests",
    "volumeAttributes",
];
const QUANTITY_MAPS: [&str; 3] = ["limits", "overhead", "requests"];
const QUANTITY_FIELDS: [&str; 2] = ["divisor", "sizeLimit"];

/// A pod's `metadata` and `spec` as plain JSON, so that fields newer than Drey survive. Copies share it.
#[derive(Clone, Debug, Default)]
pub struct PodTemplate(Arc<Map<String, Value>>);

impl PodTemplate {
    pub fn fields(&self) -> &Map<String, Value> {
        &self.0
    }
}

impl Serialize for PodTemplate {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.fields().serialize(to)
    }
}

impl<'de> Deserialize<'de> for PodTemplate {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut fields = Map::deserialize(from)?;
        fields.retain(|key, _| key == "metadata" || key == "spec");
        drop_empty(&mut fields);
        Ok(Self(Arc::new(fields)))
    }
}

impl PartialEq for PodTemplate {
    fn eq(&self, other: &Self) -> bool {
        same_fields(&self.0, &other.0, "")
    }
}

impl JsonSchema for PodTemplate {
    fn schema_name() -> Cow<'static, str> {
        "PodTemplate".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
    }
}

fn drop_empty(fields: &mut Map<String, Value>) {
    fields.retain(|key, value| match value {
        Value::Null => false,
        Value::Array(items) => {
            items.iter_mut().filter_map(Value::as_object_mut).for_each(drop_empty);
            !items.is_empty()
        }
        Value::Object(inner) => {
            drop_empty(inner);
            !(inner.is_empty() && MAP_FIELDS.contains(&key.as_str()))
        }
        _ => true,
    });
}

fn same_fields(a: &Map<String, Value>, b: &Map<String, Value>, parent: &str) -> bool {
    let same_entry = |(key, a): (&String, &Value)| {
        let is_quantity = QUANTITY_MAPS.contains(&parent) || QUANTITY_FIELDS.contains(&key.as_str());
        b.get(key).is_some_and(|b| same(a, b, key) || is_quantity && QuantityText::from(a) == QuantityText::from(b))
    };
    a.len() == b.len() && a.iter().all(same_entry)
}

fn same(a: &Value, b: &Value, key: &str) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => same_fields(a, b, key),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b, key)),
        _ => a == b,
    }
}

/// A quantity as the user wrote it, which may not be a valid one.
#[derive(Clone, Debug, Serialize)]
pub struct QuantityText(String);

impl QuantityText {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&Value> for QuantityText {
    fn from(value: &Value) -> Self {
        Self(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }
}

impl<'de> Deserialize<'de> for QuantityText {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self::from(&Value::deserialize(from)?))
    }
}

impl PartialEq for QuantityText {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.0.parse::<Quantity>().is_ok_and(|a| other.0.parse() == Ok(a))
    }
}

impl JsonSchema for QuantityText {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "x-kubernetes-int-or-string": true })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ResourceRequirements {
    /// The pod's resource claims that the container uses.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<ResourceClaim>,
    /// The most that the container may use.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub limits: BTreeMap<String, QuantityText>,
    /// What the container is sure to get. Flink sizes its memory from this.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, QuantityText>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ResourceClaim {
    /// The name of an entry in the pod's `resourceClaims`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// One request of that claim. Defaults to all of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IngressTls {
    /// The hosts that the certificate covers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    /// The Secret that holds the certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn template(value: Value) -> PodTemplate {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn a_template_equals_the_form_in_which_java_stores_it() {
        let written = json!({"kind": "Pod", "metadata": {"labels": {}}, "spec": {"tolerations": [],
            "containers": [{"resources": {"limits": {"cpu": 1, "memory": "1024Mi"}}}]}});
        let stored = json!({"metadata": {}, "spec": {
            "containers": [{"resources": {"limits": {"cpu": "1", "memory": "1Gi"}}}]}});
        assert_eq!(template(written), template(stored));
    }

    #[test]
    fn differences_that_kubernetes_sees_are_differences() {
        let spec = |spec: Value| template(json!({ "spec": spec }));
        assert_ne!(spec(json!({"namespaceSelector": {}})), spec(json!({})));
        assert_ne!(spec(json!({"value": "1k"})), spec(json!({"value": "1000"})));
        assert_ne!(spec(json!({"fieldOfTheFuture": 1})), spec(json!({"fieldOfTheFuture": 2})));
    }
}
