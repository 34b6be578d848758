//! A spec as the history keeps it.

use drey_api::config::is_operator_key;
use drey_api::spec::FlinkSpec;
use serde_json::{Map, Value, json};

use crate::AnyResource;
use crate::redact::Redactor;

/// The fields that tell Drey what to do, and do not describe a release. Each is a parent, or `""`, and a key.
const CONTROL_FIELDS: [(&str, &str); 8] = [
    ("", "restartNonce"),
    ("/job", "state"),
    ("/job", "upgradeMode"),
    ("/job", "initialSavepointPath"),
    ("/job", "savepointRedeployNonce"),
    ("/job", "savepointTriggerNonce"),
    ("/job", "checkpointTriggerNonce"),
    ("/job", "autoscalerResetNonce"),
];

/// A spec with its defaults filled in and without nulls, so that two spellings of it are equal.
pub struct WrittenSpec {
    pub plain: Value,
    /// The same, with its secrets masked.
    pub masked: Value,
}

impl WrittenSpec {
    /// The spec of a resource, or the template of a blue/green deployment. `None` if it cannot be decoded.
    pub fn of(resource: &AnyResource) -> Option<Self> {
        match resource {
            AnyResource::SessionJob(job) => job.spec.as_ref().ok().map(Self::new),
            _ => resource.cluster_spec().map(Self::new),
        }
    }

    pub(super) fn new(spec: &impl FlinkSpec) -> Self {
        let mut redactor = Redactor::default();
        redactor.learn_spec(spec);
        let mut plain = Value::Null;
        drey_api::json::merge(&mut plain, json!(spec));
        let mut masked = plain.clone();
        mask(&mut masked, &redactor);
        Self { plain, masked }
    }
}

/// A password may be written as a number.
fn mask(value: &mut Value, redactor: &Redactor) {
    let text = match value {
        Value::Array(items) => return items.iter_mut().for_each(|item| mask(item, redactor)),
        Value::Object(fields) => return fields.values_mut().for_each(|field| mask(field, redactor)),
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        Value::Null | Value::Bool(_) => return,
    };
    let cleaned = redactor.clean(&text);
    if cleaned != text {
        *value = cleaned.into();
    }
}

/// What describes the release: the spec without its control fields, and without the options that are the operator's.
pub fn release_of(mut spec: Value) -> Value {
    if let Some(options) = spec.get_mut("flinkConfiguration").and_then(Value::as_object_mut) {
        drop_operator_options(options, "");
    }
    for (parent, key) in CONTROL_FIELDS {
        spec.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(key));
    }
    spec
}

fn drop_operator_options(options: &mut Map<String, Value>, prefix: &str) {
    options.retain(|key, value| match value {
        Value::Object(inner) => {
            drop_operator_options(inner, &format!("{prefix}{key}."));
            !inner.is_empty()
        }
        _ => !is_operator_key(&format!("{prefix}{key}")),
    });
}
