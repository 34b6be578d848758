//! Each role's pod template: `spec.podTemplate` merged with the role's own, as plain JSON.

use std::collections::BTreeMap;

use drey_api::config::{Config, OperatorFiles};
use drey_api::spec::{DeploymentSpec, PodTemplate};
use drey_api::{Problem, Problems, options, yaml};
use serde_json::{Value, json};

use super::mounts::allowed_file;
use super::resources::RoleSpec;
use crate::names::MAIN_CONTAINER;
use crate::object::{append, fields, items, object};
use crate::{Role, keys};

pub(super) fn of(
    spec: &DeploymentSpec,
    role: Role,
    config: &Config,
    files: &OperatorFiles,
    problems: &mut Problems,
) -> Option<Value> {
    let role_spec = RoleSpec::of(spec, role);
    let in_spec = [("spec", spec.pod_template.as_ref()), (role.field(), role_spec.template)];
    let (mut template, mut origins) = (None, Origins::new());
    for (parent, layer) in in_spec {
        let Some(layer) = layer else { continue };
        let layer = Value::Object(layer.fields().clone());
        check_shapes(&layer, &format!("{parent}.podTemplate"), problems);
        origins.extend(containers(&layer).map(|(index, container)| (name_of(container), (parent, index))));
        merge(template.get_or_insert(Value::Null), layer, config.get(&options::MERGE_ARRAYS_BY_NAME));
    }
    if let Some(merged) = &template {
        check_images(merged, &origins, problems);
    }

    for (list, name, amount) in other_resources(&role_spec) {
        let resources = object(main_container(template.get_or_insert_default()), "resources");
        fields(resources, list).insert(name.into(), amount.into());
    }
    if let Some(claims) = role_spec.resources.map(|r| &r.claims).filter(|claims| !claims.is_empty()) {
        let resources = object(main_container(template.get_or_insert_default()), "resources");
        append(resources, "claims", claims.iter().map(|claim| json!(claim)));
    }
    // On the host's network no port is named `rest`, so the probe could never pass.
    if role == Role::JobManager && config.get(&options::STARTUP_PROBE) && !config.get(&keys::HOST_NETWORK) {
        let probe = &mut main_container(template.get_or_insert_default())["startupProbe"];
        if probe.is_null() {
            *probe = json!({"periodSeconds": 1, "failureThreshold": i32::MAX});
            // The kubelet has no certificate to show.
            if config.get(&keys::REST_TLS) && config.get(&keys::REST_MUTUAL_TLS) {
                probe["tcpSocket"] = json!({"port": "rest"});
            } else {
                probe["httpGet"] = json!({"path": "/config", "port": "rest"});
            }
        }
    }
    // Last, as in the Java operator: even the startup probe is enough to hide the file.
    template.or_else(|| problems.check(from_file(role, config, files))?)
}

/// Everything but CPU and memory, which come from Flink's configuration.
fn other_resources<'a>(spec: &RoleSpec<'a>) -> Vec<(&'static str, &'a str, &'a str)> {
    let storage = spec.resource.and_then(|resource| resource.ephemeral_storage.as_deref());
    let older =
        storage.into_iter().flat_map(|amount| ["requests", "limits"].map(|list| (list, "ephemeral-storage", amount)));
    let lists = spec.resources.into_iter().flat_map(|r| [("requests", &r.requests), ("limits", &r.limits)]);
    let newer =
        lists.flat_map(|(list, entries)| entries.iter().map(move |(name, amount)| (list, &**name, amount.as_str())));
    older.chain(newer).filter(|(_, name, _)| !["cpu", "memory"].contains(name)).collect()
}

fn from_file(role: Role, config: &Config, files: &OperatorFiles) -> Result<Option<Value>, Problem> {
    let option = &role.keys().template_file;
    let Some((_, bytes)) = allowed_file(option, config, files)? else { return Ok(None) };
    let document = yaml::documents(&String::from_utf8_lossy(bytes)).ok().and_then(|mut all| all.pop());
    let template = document.and_then(|document| serde_json::from_value::<PodTemplate>(document).ok());
    let not_a_pod = || Problem::in_config(option.key(), "the file is not a pod in YAML", "correct the file");
    Ok(Some(Value::Object(template.ok_or_else(not_a_pod)?.fields().clone())))
}

/// Flink's container, which is appended if the template has none.
pub(super) fn main_container(template: &mut Value) -> &mut Value {
    let containers = items(object(template, "spec"), "containers");
    let index = containers.iter().position(|c| c["name"] == MAIN_CONTAINER).unwrap_or_else(|| {
        containers.push(json!({"name": MAIN_CONTAINER}));
        containers.len() - 1
    });
    &mut containers[index]
}

/// Has the kubelet copy the end of the log into the status of a container that fails. The log itself goes with the pod.
pub(super) fn keep_last_log_lines(container: &mut Value) {
    if container["terminationMessagePolicy"].is_null() {
        container["terminationMessagePolicy"] = "FallbackToLogsOnError".into();
    }
}

/// Nothing can be deleted, and in an array of scalars the base keeps its positions.
fn merge(base: &mut Value, overlay: Value, by_name: bool) {
    match (base, overlay) {
        (Value::Object(base), Value::Object(overlay)) => {
            for (key, value) in overlay {
                merge(base.entry(key).or_insert(Value::Null), value, by_name);
            }
        }
        (Value::Array(base), Value::Array(overlay)) => {
            if by_name && base.iter().chain(&overlay).all(|item| item["name"].is_string()) {
                let (mut merged, known) = last_of_each_name(std::mem::take(base));
                for item in last_of_each_name(overlay).0 {
                    match known.get(&item["name"].to_string()) {
                        Some(index) => merge(&mut merged[*index], item, by_name),
                        None => merged.push(item),
                    }
                }
                *base = merged;
                return;
            }
            for (index, item) in overlay.into_iter().enumerate() {
                match base.get_mut(index) {
                    Some(known) if known.is_object() => merge(known, item, by_name),
                    Some(_) => {}
                    None => base.push(item),
                }
            }
        }
        (base, overlay) => *base = overlay,
    }
}

/// Also gives each name's position.
fn last_of_each_name(items: Vec<Value>) -> (Vec<Value>, BTreeMap<String, usize>) {
    let (mut unique, mut positions) = (Vec::new(), BTreeMap::new());
    for item in items {
        let index = *positions.entry(item["name"].to_string()).or_insert(unique.len());
        match unique.get_mut(index) {
            Some(known) => *known = item,
            None => unique.push(item),
        }
    }
    (unique, positions)
}

fn containers(template: &Value) -> impl Iterator<Item = (usize, &Value)> {
    template["spec"]["containers"].as_array().into_iter().flatten().enumerate()
}

/// Checks the parts that Drey edits. The API server judges the rest.
fn check_shapes(template: &Value, field: &str, problems: &mut Problems) {
    let mut expect = |value: &Value, path: &str, fits: fn(&Value) -> bool, shape: &str| {
        if !value.is_null() && !fits(value) {
            problems.add(
                format!("{field}{}", path.replace('/', ".")),
                format!("it is not {shape}"),
                "write it as in a pod",
            );
        }
    };
    let is_list = |value: &Value| value.as_array().is_some_and(|items| items.iter().all(Value::is_object));
    let at = |path: &str| template.pointer(path).unwrap_or(&Value::Null);
    for path in ["/metadata", "/metadata/labels", "/metadata/annotations", "/spec", "/spec/nodeSelector"] {
        expect(at(path), path, Value::is_object, "a map");
    }
    for path in ["/spec/containers", "/spec/volumes", "/spec/tolerations", "/spec/imagePullSecrets"] {
        expect(at(path), path, is_list, "a list of objects");
    }
    for (index, container) in containers(template) {
        for list in ["env", "ports", "volumeMounts"] {
            expect(&container[list], &format!("/spec/containers[{index}]/{list}"), is_list, "a list of objects");
        }
    }
}

/// By each container's name: the field whose template names it last, and its index there.
type Origins = BTreeMap<Option<String>, (&'static str, usize)>;

fn name_of(container: &Value) -> Option<String> {
    container["name"].as_str().map(str::to_owned)
}

/// A container may get its image from either layer. The fault is shown where its name came from.
fn check_images(merged: &Value, origins: &Origins, problems: &mut Problems) {
    for (_, container) in containers(merged).filter(|(_, container)| container.is_object()) {
        if container["name"] != MAIN_CONTAINER
            && container["image"].is_null()
            && let Some((parent, index)) = origins.get(&name_of(container))
        {
            problems.add(
                format!("{parent}.podTemplate.spec.containers[{index}]"),
                "the container has no image",
                format!("give it one, or name it `{MAIN_CONTAINER}` if it is meant to be Flink's"),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(mut base: Value, overlay: Value, by_name: bool) -> Value {
        merge(&mut base, overlay, by_name);
        base
    }

    #[test]
    fn arrays_merge_by_position_and_base_scalars_win() {
        let base = json!({"args": ["a", "b"], "env": [{"name": "A", "value": "1"}], "x": 1});
        let overlay = json!({"args": ["x", "y", "z"], "env": [{"name": "B"}], "x": 2});
        let expected = json!({"args": ["a", "b", "z"], "env": [{"name": "B", "value": "1"}], "x": 2});
        assert_eq!(merged(base, overlay, false), expected);
    }

    #[test]
    fn arrays_merge_by_name_when_asked_and_every_item_has_one() {
        let base = json!([{"name": "a", "v": 0}, {"name": "b", "v": 1}, {"name": "a", "v": 2}]);
        let overlay = json!([{"name": "c"}, {"name": "b", "w": 3}]);
        let expected = json!([{"name": "a", "v": 2}, {"name": "b", "v": 1, "w": 3}, {"name": "c"}]);
        assert_eq!(merged(base, overlay, true), expected);
        assert_eq!(merged(json!([{"name": "a"}]), json!([{"v": 1}]), true), json!([{"name": "a", "v": 1}]));
    }
}
