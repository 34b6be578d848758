//! JSON merge patches (RFC 7386).

use serde_json::{Map, Value};

/// The patch from `old` to `new`. It leaves alone the fields that neither has.
pub fn merge_patch(old: &Value, new: Value) -> Value {
    let (old, new) = match (old, new) {
        (Value::Object(old), Value::Object(new)) => (old, new),
        (_, new) => return new,
    };
    let removed = old.keys().filter(|key| !new.contains_key(*key));
    let mut patch: Map<_, _> = removed.map(|key| (key.clone(), Value::Null)).collect();
    for (key, value) in new.into_iter().filter(|(key, value)| old.get(key) != Some(value)) {
        let change = merge_patch(old.get(&key).unwrap_or(&Value::Null), value);
        patch.insert(key, change);
    }
    Value::Object(patch)
}

pub fn merge(target: &mut Value, patch: Value) {
    let Value::Object(fields) = patch else { return *target = patch };
    if !target.is_object() {
        *target = Value::Object(Map::new());
    }
    for (key, value) in fields {
        match (target.as_object_mut(), value) {
            (Some(target), Value::Null) => drop(target.remove(&key)),
            (_, value) => merge(&mut target[&key], value),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_holds_only_what_changed_and_leads_there() {
        let mut old = json!({"same": 1, "gone": 1, "inner": {"same": 1, "list": [1]}});
        let new = json!({"same": 1, "added": {}, "inner": {"same": 1, "list": [2]}});
        let patch = merge_patch(&old, new.clone());
        assert_eq!(patch, json!({"gone": null, "added": {}, "inner": {"list": [2]}}));
        merge(&mut old, patch);
        assert_eq!(old, new);
    }
}
