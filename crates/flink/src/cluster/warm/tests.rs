use drey_api::config::Defaults;
use drey_api::json::merge;
use drey_api::{JobId, Kind, Metadata};

use super::gate::{Lead, Phase, StateToFit};
use super::*;
use crate::cluster::JobLaunch;
use crate::{ObjectKind, names};

fn with_blueprint<T>(changes: Value, work: impl FnOnce(Blueprint<'_>, &Launch) -> T) -> T {
    let mut spec = json!({
        "image": "flink:1.20",
        "flinkVersion": "v1_20",
        "serviceAccount": "flink",
        "job": {"jarURI": "local:///job.jar", "parallelism": 2, "args": ["--input", "a"]},
    });
    merge(&mut spec, changes);
    let metadata = Metadata { name: "orders".into(), namespace: "team".into(), ..Metadata::default() };
    let launch = Launch {
        generation: 2,
        owner: metadata.as_owner(Kind::Deployment),
        id: "ab".repeat(16).parse().unwrap(),
        job: Some(JobLaunch { id: JobId::derive(&[]), restore: None }),
        start: Start::Warm,
    };
    work(Blueprint::new(&metadata, &serde_json::from_value(spec).unwrap(), &Defaults::default()), &launch)
}

fn held(changes: Value) -> HeldObjects {
    with_blueprint(changes, |blueprint, launch| blueprint.held_objects(launch, &StateToFit::Nothing))
}

fn selects(selector: &Value, pod: &Value) -> bool {
    selector.as_object().unwrap().iter().all(|(key, value)| pod["metadata"]["labels"][key] == *value)
}

#[test]
fn the_old_cluster_neither_selects_the_held_pods_nor_shares_a_file_with_them() {
    for (mode, name) in [(Mode::Native, "native"), (Mode::Standalone, "standalone")] {
        let held = held(json!({"mode": name}));
        assert_eq!(held.task_managers.len(), 2);
        for pod in held.task_managers.iter().chain([&held.job_manager]) {
            assert!(Role::ALL.iter().all(|role| !selects(&json!(names::selector("orders", mode, *role)), &pod.body)));
            for volume in pod.body["spec"]["volumes"].as_array().unwrap() {
                let file = volume["configMap"]["name"].as_str();
                assert!(file.is_none_or(|file| held.dependents.iter().any(|it| it.name() == file)), "{volume}");
            }
        }
        assert!(held.dependents.iter().all(|it| it.name().ends_with("orders-abababab")));
    }
}

#[test]
fn a_held_job_never_has_a_path_that_would_start_it() {
    let held = held(json!({"mode": "standalone"}));
    let arguments = held.job_manager.body["spec"]["containers"][0]["args"].as_array().unwrap();
    assert_eq!(arguments[1], "-Dhigh-availability.type=drey.HeldJobManager");
    assert_eq!(arguments[3..], ["--fromSavepoint", "DREY_GATE_IS_CLOSED", "--", "--input", "a"]);
}

#[test]
fn each_replica_set_selects_the_held_pods_of_its_role_and_its_own_template() {
    let held = held(json!({"mode": "standalone"}));
    with_blueprint(json!({"mode": "standalone"}), |blueprint, launch| {
        for (role, deployment) in blueprint.objects(launch).deployments {
            let spec = replica_set(&deployment.body, &launch.owner, launch.id, role).body["spec"].take();
            let selector = &spec["selector"]["matchLabels"];
            assert!(selects(selector, &spec["template"]));
            assert_eq!(selects(selector, &held.job_manager.body), role == Role::JobManager);
            assert_eq!(selects(selector, &held.task_managers[0].body), role == Role::TaskManager);
        }
    });
}

#[test]
fn without_ha_one_service_leads_to_the_held_job_manager_and_to_its_successors() {
    let held = held(json!({}));
    let service = held.dependents.iter().find(|it| it.kind == ObjectKind::Service).unwrap();
    let objects = with_blueprint(json!({}), |blueprint, launch| blueprint.objects(launch));
    let selector = &service.body["spec"]["selector"];
    assert!(objects.dependents.contains(service));
    assert!(selects(selector, &held.job_manager.body) && !selects(selector, &held.task_managers[0].body));
    assert!(selects(selector, &objects.deployments[0].1.body["spec"]["template"]));
}

#[test]
fn a_rule_that_spreads_task_managers_spreads_the_held_ones() {
    let rule = json!({"labelSelector": {"matchLabels": {"app": "orders", "component": "taskmanager"}}});
    let held = held(json!({"podTemplate": {"spec": {"topologySpreadConstraints": [rule]}}}));
    let either = json!({"key": "component", "operator": "In", "values": ["taskmanager", "held-taskmanager"]});
    assert_eq!(
        held.task_managers[0].body["spec"]["topologySpreadConstraints"][0]["labelSelector"],
        json!({"matchLabels": {"app": "orders"}, "matchExpressions": [either]})
    );
}

#[test]
fn what_two_clusters_cannot_share_is_a_reason_to_start_cold() {
    let reason = |changes| with_blueprint(changes, |blueprint, _| blueprint.reason_to_start_cold());
    let option = |key: &str, value: &str| json!({"flinkConfiguration": {key: value}});
    let ports = json!([{"containerPort": 1, "hostPort": 1}]);
    assert_eq!(reason(json!({})), None);
    for (changes, words) in [
        (json!({"flinkVersion": "v1_17"}), "from 1.18 to 2.3"),
        (option("high-availability.type", "com.example.Factory"), "high-availability.type"),
        (option("$internal.pipeline.job-id", &"0".repeat(32)), "the same id"),
        (option("kubernetes.hostnetwork.enabled", "true"), "ports of their node"),
        (json!({"podTemplate": {"spec": {"containers": [{"name": "a", "ports": ports}]}}}), "ports of their node"),
        (json!({"podTemplate": {"spec": {"readinessGates": [{"conditionType": "a"}]}}}), "readiness gates"),
        (option("external-resources", "gpu"), "external-resources"),
        (option("kubernetes.jobmanager.entrypoint.args", "-Ds3.secret-key=$KEY"), "jobmanager.entrypoint.args"),
        (option("pipeline.jobvertex-parallelism-overrides", "a:1000000000"), "1000000000 TaskManagers"),
    ] {
        assert!(reason(changes.clone()).is_some_and(|reason| reason.contains(words)), "{changes}");
    }
}

#[test]
fn an_open_gate_outranks_any_verdict() {
    let phase = |data| Phase::of(&serde_json::from_value(data).unwrap());
    assert_eq!(phase(json!({"address": "a:1"})), Phase::Booting);
    assert_eq!(phase(json!({"ready": "", "refusal": "no"})), Phase::Refused("no".into()));
    assert_eq!(phase(json!({"refusal": "no", "open": ""})), Phase::Open(None, Lead::Withheld));
    assert_eq!(phase(json!({"open": "/s", "lead": "", "leading": ""})), Phase::Open(Some("/s".into()), Lead::Taken));
}

#[test]
fn the_helper_has_the_same_words() {
    use gate::{CHECKPOINTS, LEAD, LEADING, OPEN, READY, REFUSAL, SNAPSHOT, TASK_MANAGERS};
    let source = [
        include_str!("../../../../../helper/src/drey/Gate.java"),
        include_str!("../../../../../helper/src/drey/Container.java"),
        include_str!("../../../../../helper/src/drey/RestorePath.java"),
    ]
    .concat();
    for word in [CHECKPOINTS, LEAD, LEADING, OPEN, READY, REFUSAL, SNAPSHOT, TASK_MANAGERS, "DREY_GATE_IS_CLOSED"] {
        assert!(source.contains(&format!("= \"{word}\";")), "{word}");
    }
    assert!(source.contains(&format!("HELPER_FAILED = {HELPER_FAILED};")));
}
