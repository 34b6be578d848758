//! What the API server would refuse, or silently drop, before the operator sees a resource.

use drey_api::{API_VERSION, Kind, Metadata, Problem, crd};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::manifest::Manifest;

pub(super) fn problems(manifest: &Manifest) -> Vec<Problem> {
    let json = &manifest.json;
    let Some(kind) = manifest.kind else {
        let written = json["kind"].as_str().unwrap_or_default();
        let kinds = || Kind::ALL.iter().map(|kind| kind.as_str());
        let fix = suggest(written, kinds())
            .unwrap_or_else(|| format!("use one of {}", kinds().collect::<Vec<_>>().join(", ")));
        return vec![Problem::new("kind", "it is not one of Flink's kinds", fix)];
    };
    let mut problems = Vec::new();
    if json["apiVersion"] != API_VERSION {
        problems.push(Problem::new("apiVersion", "it is missing or unknown", format!("set it to `{API_VERSION}`")));
    }
    let is_named = |field| json["metadata"][field].as_str().is_some_and(|name| !name.is_empty());
    if !is_named("name") && !is_named("generateName") {
        problems.push(Problem::new("metadata.name", "it is missing, or is not text", "name the resource"));
    }
    for map in ["labels", "annotations"] {
        let entries = json["metadata"][map].as_object().into_iter().flatten();
        for (key, _) in entries.filter(|(_, value)| !value.is_string() && !value.is_null()) {
            problems.push(Problem::new(format!("metadata.{map}[{key}]"), "it is not text", "put it in quotes"));
        }
    }
    if problems.is_empty() && Metadata::deserialize(identity(json)).is_err() {
        problems.push(Problem::new("metadata", "a field of it has the wrong type", "correct the value"));
    }
    let spec = crd::definition(kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].take();
    let schema = json!({"properties": {"apiVersion": {}, "kind": {}, "metadata": {}, "spec": spec, "status": {}}});
    unknown_fields(json, &schema, "", &mut problems);
    problems
}

fn unknown_fields(value: &Value, schema: &Value, path: &str, problems: &mut Vec<Problem>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        unknown_fields(item, &schema["items"], &format!("{path}[{index}]"), problems);
    }
    let Some(known) = schema["properties"].as_object() else { return };
    for (name, inner) in value.as_object().into_iter().flatten() {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        if let Some(schema) = known.get(name) {
            unknown_fields(inner, schema, &path, problems);
        } else {
            let fix = suggest(name, known.keys().map(String::as_str));
            let fix = fix.unwrap_or("check its indentation, or remove it".into());
            problems.push(Problem::new(path, "there is no such field", fix));
        }
    }
}

fn suggest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    super::spelling::nearest(word, known).map(|name| format!("the nearest is `{name}`"))
}

/// The metadata that counts. An export has more, which belongs to the object that it was taken from.
pub(super) fn identity(json: &Value) -> Value {
    let fields = json["metadata"].as_object().into_iter().flatten();
    let is_kept = |key: &str| ["name", "namespace", "labels"].contains(&key);
    let mut kept = serde_json::json!({});
    drey_api::json::merge(
        &mut kept,
        fields.filter(|(key, _)| is_kept(key)).map(|(key, value)| (key, value.clone())).collect(),
    );
    kept
}
