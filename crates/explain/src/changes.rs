//! How two specs differ, field by field, with their secrets masked.

use std::collections::{BTreeMap, BTreeSet};

use drey_api::config::Config;
use drey_core::AnyResource;
use drey_core::diff::{Comparable, Diff};
use drey_core::redact::Redactor;
use drey_flink::Program;
use serde::Serialize;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::resource::ResourceExt;

/// One field that differs. Secrets are masked in both values.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub path: String,
    pub old: Option<String>,
    pub new: Option<String>,
    /// Whether the job or its cluster has to be touched for it.
    pub is_disruptive: bool,
    /// For an edit of a SQL script: the lines that differ.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    pub is_added: bool,
    /// In the new script if the line is added, and otherwise in the old one.
    pub number: usize,
    pub text: String,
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
    let scripts = script_of(old).zip(script_of(new));
    let change = |path: &String| {
        let [old, new] = [&before, &after].map(|fields| fields.get(path).map(|text| redactor.clean(text).into_owned()));
        let lines = match scripts.filter(|_| path.strip_prefix(&prefix) == Some("job.args")) {
            Some((old, new)) => changed_lines(old, new, &redactor),
            None => Vec::new(),
        };
        Change { is_disruptive: is_disruptive(path), path: path.clone(), old, new, lines }
    };
    paths.into_iter().map(change).collect()
}

fn script_of(resource: &AnyResource) -> Option<&str> {
    Program::of(resource.job_spec()?).script()
}

/// The scripts are masked as a whole, since a secret may span lines.
fn changed_lines(old: &str, new: &str, redactor: &Redactor) -> Vec<Line> {
    let [old, new] = [old, new].map(|script| redactor.clean(script));
    let [old, new] = [&old, &new].map(|script| script.lines().collect::<Vec<_>>());
    let line = |change: similar::Change<&str>| {
        let is_added = change.tag() == ChangeTag::Insert;
        let index = if is_added { change.new_index() } else { change.old_index() };
        Some(Line { is_added, number: index? + 1, text: change.value().into() })
    };
    let diff = TextDiff::from_slices(&old, &new);
    diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal).filter_map(line).collect()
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
