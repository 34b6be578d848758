//! The spec that applying a file would store. A field that the file lacks is removed only if the
//! tool that applies the file had set it, so a job that was suspended by hand stays suspended.

use drey_api::json::merge;
use serde_json::{Map, Value, json};

use crate::cluster::{BULK_FIELD_MANAGER, FIELD_MANAGER};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(super) fn applied(stored: &Value, wanted: &Value) -> Value {
    let mut spec = stored["spec"].clone();
    let earlier = last_applied(stored).or_else(|| main_managers_fields(stored)).unwrap_or_else(|| spec.clone());
    remove_dropped(&mut spec, &earlier, wanted);
    merge(&mut spec, if wanted.is_null() { json!({}) } else { wanted.clone() });
    spec
}

fn last_applied(stored: &Value) -> Option<Value> {
    let text = stored["metadata"]["annotations"][LAST_APPLIED].as_str()?;
    serde_json::from_str::<Value>(text).ok()?.get("spec").cloned()
}

/// Helm and server-side apply leave no annotation. Their manager is the one that owns most of the spec.
fn main_managers_fields(stored: &Value) -> Option<Value> {
    let managers = stored["metadata"]["managedFields"].as_array()?.iter();
    let managers = managers.filter(|it| it["manager"] != FIELD_MANAGER && it["manager"] != BULK_FIELD_MANAGER);
    let owned = managers.filter_map(|manager| manager["fieldsV1"].get("f:spec"));
    owned.max_by_key(|fields| fields.to_string().len()).map(without_prefixes)
}

fn without_prefixes(fields: &Value) -> Value {
    let named =
        fields.as_object().into_iter().flatten().filter_map(|(key, inner)| Some((key.strip_prefix("f:")?, inner)));
    named.map(|(key, inner)| (key, without_prefixes(inner))).collect()
}

fn remove_dropped(spec: &mut Value, earlier: &Value, wanted: &Value) {
    let Some(fields) = spec.as_object_mut() else { return };
    for (key, inner) in earlier.as_object().into_iter().flat_map(Map::iter) {
        match (wanted.get(key), fields.get_mut(key)) {
            (Some(wanted), Some(field)) => remove_dropped(field, inner, wanted),
            _ => drop(fields.remove(key)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_fields_that_the_file_once_had_are_removed() {
        let spec = json!({"image": "a", "restartNonce": 1, "job": {"args": ["x"], "state": "suspended"}});
        let wanted = json!({"image": "b", "job": {"parallelism": 2}});
        let by_kubectl = json!({"annotations": {LAST_APPLIED: r#"{"spec": {"image": "a", "job": {"args": ["x"]}}}"#}});
        let by_flux = json!({"managedFields": [
            {"manager": "kubectl-patch", "fieldsV1": {"f:spec": {"f:restartNonce": {}}}},
            {"manager": "flux", "fieldsV1": {"f:spec": {"f:image": {}, "f:job": {".": {}, "f:args": {}}}}},
        ]});
        for metadata in [by_kubectl, by_flux] {
            assert_eq!(
                applied(&json!({"metadata": metadata, "spec": spec}), &wanted),
                json!({"image": "b", "restartNonce": 1, "job": {"parallelism": 2, "state": "suspended"}})
            );
        }
        assert_eq!(applied(&json!({"spec": spec}), &wanted), wanted);
    }
}
