//! How two specs differ, field by field, with their secrets masked.

use std::collections::{BTreeMap, BTreeSet};

use drey_api::config::Config;
use drey_core::AnyResource;
use drey_core::diff::{Comparable, Diff};
use drey_core::redact::Redactor;
use serde::Serialize;
use serde_json::Value;

use crate::resource::ResourceExt;

/// One field that differs. Secrets are masked in both values.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub path: String,
    pub old: Option<String>,
    pub new: Option<String>,
    /// Whether the job or its cluster has to be touched for it.
    pub is_disruptive: bool,
}

pub fn between(old: &AnyResource, new: &AnyResource, written: [&Value; 2]) -> Vec<Change> {
    let mut redactor = Redactor::default();
    redactor.learn_resource(old);
    redactor.learn_resource(new);
    let diff = match (old, new) {
        (AnyResource::SessionJob(old), AnyResource::SessionJob(new)) => {
            diff(old.spec.as_ref().ok(), new.spec.as_ref().ok())
        }
        _ => diff(old.cluster_spec(), new.cluster_spec()),
    };
    let prefix: String = new.job_prefix().iter().flat_map(|part| [part, "."]).collect();
    let is_disruptive = |path: &str| {
        let rests = diff.changes().iter().filter_map(|change| path.strip_prefix(&prefix)?.strip_prefix(&change.path));
        rests.into_iter().any(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };

    let [before, after] =
        [(old, written[0]), (new, written[1])].map(|(it, spec)| fields(spec, &prefix, &it.own_config()));
    let paths: BTreeSet<_> =
        before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)).collect();
    let change = |path: &String| {
        let [old, new] = [&before, &after].map(|fields| fields.get(path).map(|text| redactor.clean(text).into_owned()));
        Change { is_disruptive: is_disruptive(path), path: path.clone(), old, new }
    };
    paths.into_iter().map(change).collect()
}

fn diff<Spec: Comparable>(old: Option<&Spec>, new: Option<&Spec>) -> Diff {
    old.zip(new).map(|(old, new)| old.diff(new)).unwrap_or_default()
}

/// Options are taken as the operator reads them, so that `2` and `"2"` are the same.
fn fields(spec: &Value, prefix: &str, options: &Config) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    flatten("", spec, &mut found);
    let section = format!("{prefix}flinkConfiguration.");
    found.retain(|path, _| !path.starts_with(&section));
    found.extend(options.iter().map(|(key, value)| (format!("{section}{key}"), value.into())));
    found
}

fn flatten(path: &str, value: &Value, found: &mut BTreeMap<String, String>) {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match value {
        Value::Null => {}
        Value::Object(fields) if !fields.is_empty() => {
            for (key, inner) in fields {
                flatten(&if path.is_empty() { key.clone() } else { format!("{path}.{key}") }, inner, found);
            }
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            for (index, item) in items.iter().enumerate() {
                flatten(&format!("{path}[{index}]"), item, found);
            }
        }
        // Not as JSON, whose escapes would hide a secret from the mask.
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(text).collect();
            found.insert(path.into(), format!("[{}]", items.join(", ")));
        }
        Value::Object(_) if path.ends_with("flinkConfiguration") => {}
        scalar => drop(found.insert(path.into(), text(scalar))),
    }
}
