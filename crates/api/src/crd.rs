//! The CRDs, made from the Rust types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::spec::{BlueGreenSpec, DeploymentSpec, SessionJobSpec, SnapshotSpec};
use crate::status::{BlueGreenStatus, CommonStatus, DeploymentStatus, SnapshotStatus};
use crate::{GROUP, Kind};

const JOB_STATUS: (&str, &str) = ("Job Status", ".status.jobStatus.state");
const LIFECYCLE_STATE: (&str, &str) = ("Lifecycle State", ".status.lifecycleState");
const READY: (&str, &str) = ("Ready", r#".status.conditions[?(@.type=="Ready")].status"#);
const REASON: (&str, &str) = ("Reason", r#".status.conditions[?(@.type=="Ready")].reason"#);

pub fn definition(kind: Kind) -> Value {
    let (short_name, schema, columns): (_, _, &[_]) = match kind {
        Kind::Deployment => (
            "flinkdep",
            schema::<DeploymentSpec, DeploymentStatus>(
                "A Flink cluster: an application with its job, or a session cluster.",
            ),
            &[JOB_STATUS, LIFECYCLE_STATE, READY, REASON],
        ),
        Kind::SessionJob => (
            "sessionjob",
            schema::<SessionJobSpec, CommonStatus>("A job on a Flink session cluster."),
            &[JOB_STATUS, LIFECYCLE_STATE],
        ),
        Kind::Snapshot => (
            "flinksnp",
            schema::<SnapshotSpec, SnapshotStatus>("A savepoint or checkpoint of a Flink job."),
            &[
                ("Path", ".status.path"),
                ("Result Timestamp", ".status.resultTimestamp"),
                ("Snapshot State", ".status.state"),
            ],
        ),
        Kind::BlueGreen => (
            "flinkbgdep",
            schema::<BlueGreenSpec, BlueGreenStatus>(
                "A Flink application that is upgraded by starting a second one beside it.",
            ),
            &[JOB_STATUS],
        ),
    };
    let mut columns: Vec<_> =
        columns.iter().map(|(name, path)| json!({"name": name, "jsonPath": path, "type": "string"})).collect();
    columns.push(json!({"name": "Age", "jsonPath": ".metadata.creationTimestamp", "type": "date"}));
    let mut subresources = json!({"status": {}});
    if kind == Kind::Deployment {
        subresources["scale"] = json!({
            "specReplicasPath": ".spec.taskManager.replicas",
            "statusReplicasPath": ".status.taskManager.replicas",
            "labelSelectorPath": ".status.taskManager.labelSelector",
        });
    }
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{GROUP}", kind.plural())},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "plural": kind.plural(),
                "singular": kind.as_str().to_lowercase(),
                "shortNames": [short_name],
            },
            "versions": [{
                "name": "v1beta1",
                "served": true,
                "storage": true,
                "additionalPrinterColumns": columns,
                "subresources": subresources,
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}

fn schema<Spec: JsonSchema, Status: JsonSchema>(description: &str) -> Value {
    json!({
        "type": "object",
        "description": description,
        "properties": {
            "spec": part::<Spec>("What should run."),
            "status": part::<Status>("What the operator has done and seen."),
        },
    })
}

fn part<T: JsonSchema>(description: &str) -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    make_structural(&mut schema);
    schema["description"] = description.into();
    schema
}

/// Keeps what Kubernetes needs. Defaults go, since the API server would write them into users'
/// objects, and so do bounds that the Java operator's CRDs do not have.
fn make_structural(schema: &mut Value) {
    const KEPT: [&str; 6] = ["type", "description", "enum", "properties", "items", "additionalProperties"];
    let Value::Object(fields) = schema else { return };
    fields.retain(|key, value| key.starts_with("x-kubernetes-") || KEPT.contains(&key.as_str()) && !value.is_boolean());
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            ("enum", Value::Array(words)) => words.retain(|word| !word.is_null()),
            ("properties", properties) => {
                let properties = properties.as_object_mut().into_iter().flat_map(Map::values_mut);
                properties.for_each(make_structural);
            }
            ("items" | "additionalProperties", inner) => make_structural(inner),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undescribed(schema: &Value, path: &str, found: &mut Vec<String>) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}.{name}");
            if field["description"].as_str().is_none_or(str::is_empty) {
                found.push(path.clone());
            }
            undescribed(field, &path, found);
            undescribed(&field["items"], &path, found);
        }
    }

    #[test]
    fn every_field_has_a_description() {
        let mut found = Vec::new();
        for kind in Kind::ALL {
            let schema = &definition(*kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
            assert!(schema["properties"]["spec"]["properties"].is_object());
            undescribed(schema, kind.as_str(), &mut found);
        }
        assert_eq!(found, [""; 0]);
    }
}
