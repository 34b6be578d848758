//! A spec that is too large is refused, with the field and the limit named.
#![cfg(test)]

use drey_api::config::Defaults;
use drey_api::{FlinkDeployment, Kind};
use drey_core::{AnyResource, validate};
use drey_flink::cluster::Blueprint;
use serde_json::{Map, Value, json};

fn application(changes: Value) -> Value {
    let memory = json!({"resource": {"memory": "1g"}});
    let mut spec = json!({"flinkVersion": "v1_20", "serviceAccount": "flink", "jobManager": memory,
        "taskManager": memory, "job": {"jarURI": "local:///job.jar", "parallelism": 32}});
    drey_api::json::merge(&mut spec, changes);
    spec
}

fn with_options(options: Value) -> Value {
    application(Map::from_iter([("flinkConfiguration".to_owned(), options)]).into())
}

fn with_variables(count: usize) -> Value {
    let container = json!({"name": "flink-main-container", "env": vec![json!({"name": "a"}); count]});
    application(json!({"podTemplate": {"spec": {"containers": [container]}}}))
}

fn resource(spec: &Value) -> String {
    json!({"metadata": {"name": "orders", "namespace": "shop"}, "spec": spec}).to_string()
}

fn verdict(kind: Kind, spec: &Value) -> String {
    validate::resource(&AnyResource::from_json(kind, &resource(spec)).unwrap(), None, &Defaults::default()).to_string()
}

#[track_caller]
fn assert_refused(kind: Kind, spec: &Value, field: &str, limit: &str) {
    let verdict = verdict(kind, spec);
    assert!(verdict.starts_with(&format!("{field}: ")) && verdict.contains(limit), "{verdict}");
}

#[test]
fn every_kind_has_a_limit_in_bytes() {
    let (text, limit) = ("x".repeat(256 << 10), "the limit is 256 KiB");
    assert_refused(Kind::Deployment, &with_options(json!({"a.b": text})), "spec.flinkConfiguration[a.b]", limit);
    assert_refused(Kind::SessionJob, &json!({"job": {"args": [text]}}), "spec.job.args", limit);
    assert_refused(Kind::Snapshot, &json!({"savepoint": {"path": text}}), "spec.savepoint.path", limit);
    assert_eq!(verdict(Kind::Deployment, &with_options(json!({"a.b": text[..254 << 10]}))), "");
}

#[test]
fn a_blue_green_template_leaves_room_for_its_sides() {
    let pair = |size: usize| json!({"template": {"spec": with_options(json!({"a": "x".repeat(size)}))}});
    assert_refused(Kind::BlueGreen, &pair(254 << 10), "spec.template.spec.flinkConfiguration[a]", "252 KiB");
    assert_eq!(verdict(Kind::BlueGreen, &pair(250 << 10)), "");
}

#[test]
fn text_counts_as_the_api_server_stores_it() {
    for text in ["<", "\"", "\u{1}"] {
        let spec = application(json!({"logConfiguration": {"log": text.repeat(64 << 10)}}));
        assert_refused(Kind::Deployment, &spec, "spec.logConfiguration.log", "256 KiB");
    }
}

#[test]
fn values_maps_and_depth_have_limits() {
    let containers = "spec.podTemplate.spec.containers";
    assert_eq!(verdict(Kind::Deployment, &with_variables(3_900)), "");
    assert_refused(Kind::Deployment, &with_variables(4_000), containers, "maps, and the limit is 4000");
    assert_refused(Kind::Deployment, &with_variables(25_000), containers, "values, and the limit is 10000");
    let deep = (0..125).fold(json!(1), |inner, _| json!({"a": inner}));
    assert_refused(Kind::Deployment, &with_options(deep), "spec.flinkConfiguration[a]", "the limit is 32");
    let hidden = with_options(json!({"a": {"$serde_json::private::RawValue": "[{}]"}}));
    assert_refused(Kind::Deployment, &hidden, "spec.flinkConfiguration[a]", "reserves");
}

#[test]
fn lists_in_options_have_limits() {
    let (key, field) =
        ("kubernetes.taskmanager.tolerations", "spec.flinkConfiguration[kubernetes.taskmanager.tolerations]");
    let tolerations = |count| with_options(json!({key: "key:a;".repeat(count)}));
    assert_eq!(verdict(Kind::Deployment, &tolerations(2_000)), "");
    assert_refused(Kind::Deployment, &tolerations(2_001), field, "the limit is 2000");
    assert_refused(Kind::Deployment, &tolerations(10_001), field, "at most 10000 items");
}

#[test]
fn the_options_that_guard_a_deletion_outlast_a_spec_that_is_too_large() {
    let key = "kubernetes.operator.job.savepoint-on-deletion";
    let options = (0..20_000).map(|index| format!("a{index}")).chain([key.into()]).map(|key| (key, json!(true)));
    let resource = FlinkDeployment::from_json(&resource(&with_options(options.collect()))).unwrap();
    assert!(resource.spec.is_err());
    assert_eq!(resource.own_options().flatten().raw(key), Some("true"));
}

#[test]
fn fewer_of_a_very_large_pod_start_early() {
    let early_pods = |variables| {
        let mut spec = with_variables(variables);
        spec["flinkConfiguration"] =
            json!({"high-availability.type": "kubernetes", drey_api::options::EARLY_TASK_MANAGERS.key(): true});
        let FlinkDeployment { metadata, spec, .. } = FlinkDeployment::from_json(&resource(&spec)).unwrap();
        Blueprint::new(&metadata, &spec.unwrap(), &Defaults::default()).early_pods().len()
    };
    assert_eq!([100, 3_900].map(early_pods), [32, 2]);
}
