//! Each rule that a spec must meet. A case is a JSON merge patch, in YAML, of a valid resource.

use drey_api::config::{Config, Defaults};
use drey_api::spec::SnapshotSpec;
use drey_api::{Digest, FlinkDeployment, FlinkSessionJob, JobId, Kind, Problem, Problems, options, yaml};
use drey_core::validate;
use drey_flink::cluster::{Blueprint, JobLaunch, Launch};
use drey_flink::keys;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

const APPLICATION: &str = "
    {flinkVersion: v1_20, serviceAccount: flink, job: {jarURI: 'local:///job.jar', parallelism: 1},
     jobManager: {resource: {memory: 1g}}, taskManager: {resource: {memory: 1g}}}";
const SESSION_JOB: &str = "{deploymentName: shared, job: {jarURI: 'https://example.com/job.jar'}}";
const STATEFUL: &str = "
    {flinkConfiguration: {high-availability.type: kubernetes, high-availability.storageDir: /ha,
     state.checkpoints.dir: /checkpoints}, job: {upgradeMode: last-state}}";

fn merge(target: &mut Value, patch: Value) {
    match (target.as_object_mut(), patch) {
        (Some(fields), Value::Object(patch)) => {
            for (key, value) in patch {
                merge(fields.entry(key).or_insert(Value::Null), value);
            }
            fields.retain(|_, value| !value.is_null());
        }
        (_, patch) => *target = patch,
    }
}

fn spec(layers: &[&str]) -> Value {
    let mut spec = json!({});
    for layer in layers {
        yaml::documents(layer).expect(layer).into_iter().for_each(|patch| merge(&mut spec, patch));
    }
    spec
}

fn resource(name: &str, spec: &Value, status: &Value) -> String {
    json!({"metadata": {"name": name, "namespace": "shop"}, "spec": spec, "status": status}).to_string()
}

/// The status of a resource on which `recorded` has been carried out.
fn after(recorded: &Value) -> Value {
    let record = json!({"spec": recorded, "resource_metadata": {}}).to_string();
    json!({"reconciliationStatus": {"state": "DEPLOYED", "lastReconciledSpec": record}})
}

fn judge(json: &str, defaults: &Defaults) -> Problems {
    let resource = FlinkDeployment::from_json(json).expect("it is an object");
    match &resource.spec {
        Ok(spec) => validate::deployment(&resource.metadata, spec, defaults, resource.stored_status()),
        Err(undecodable) => undecodable.problem.clone().into(),
    }
}

fn deployment(spec: &Value, status: &Value) -> Problems {
    judge(&resource("orders", spec, status), &Defaults::default())
}

fn session_job(spec: &Value, cluster: Option<&Value>, status: &Value) -> Problems {
    let job = FlinkSessionJob::from_json(&resource("orders", spec, status)).expect("it is an object");
    let cluster = cluster.and_then(|spec| FlinkDeployment::from_json(&resource("shared", spec, &Value::Null)).ok());
    let spec = job.spec.as_ref().expect("the spec decodes");
    validate::session_job(&job.metadata, spec, cluster.as_ref(), &Defaults::default(), job.stored_status())
}

/// Each row is `patch => field | part of the cause | part of the fix`, or `patch => valid`. In a
/// field, `[key]` is short for `spec.flinkConfiguration[key]`.
fn check(table: &str, validate: impl Fn(&str) -> Problems) {
    for row in table.lines().map(str::trim).filter(|row| !row.is_empty()) {
        let (patch, expected) = row.split_once(" => ").expect(row);
        let problems = validate(patch);
        let is_met = match (problems.as_slice(), &expected.split(" | ").collect::<Vec<_>>()[..]) {
            ([], ["valid"]) => true,
            ([problem], [field, cause, fix]) => {
                let shown = problem.config_key().map_or_else(|| problem.field.clone(), |key| format!("[{key}]"));
                shown == *field && problem.cause.contains(cause) && problem.fix.contains(fix)
            }
            _ => false,
        };
        assert!(is_met, "{row}\ngot: {problems}");
    }
}

fn check_application(table: &str) {
    check(table, |patch| deployment(&spec(&[APPLICATION, patch]), &Value::Null));
}

/// The patches are entries of `flinkConfiguration`.
fn check_options(table: &str) {
    check(table, |entries| {
        deployment(&spec(&[APPLICATION, &format!("flinkConfiguration: {{{entries}}}")]), &Value::Null)
    });
}

#[test]
fn a_name_must_fit_flinks_objects() {
    let table = format!(
        "{} => valid
         {} => metadata.name | cannot name a cluster | at most 45
         1st => metadata.name | cannot name a cluster | starting with a letter
         a.b => metadata.name | cannot name a cluster | lower-case letters",
        "a".repeat(45),
        "a".repeat(46)
    );
    check(&table, |name| judge(&resource(name, &spec(&[APPLICATION]), &Value::Null), &Defaults::default()));
}

#[test]
fn the_fields_of_a_cluster() {
    check_application(
        "{} => valid
        job: null => valid
        flinkVersion: null => spec.flinkVersion | missing | v1_20
        flinkVersion: v1_14 => spec.flinkVersion | not supported | v1_15 or later
        flinkVersion: '1.20' => spec.flinkVersion | such as `v1_20` | correct
        serviceAccount: null => spec.serviceAccount | missing | name one
        serviceAccount: '' => valid
        imagePullPolicy: always => spec.imagePullPolicy | not a pull policy | `Always`
        ingress: {className: nginx} => spec.ingress.template | missing | {{name}}
        ingress: {template: 'a b/c'} => spec.ingress.template | host name | {{name}}
        logConfiguration: {log4j.properties: x} => spec.logConfiguration[log4j.properties] | no such file | log4j-console
        jobManager: {replicas: 0} => spec.jobManager.replicas | between 1 and | suspended
        jobManager: {replicas: 2} => spec.jobManager.replicas | high availability | high-availability.type
        taskManager: {replicas: 0} => spec.taskManager.replicas | between 1 and | suspended
        taskManager: {replicas: 9999999999} => spec.taskManager.replicas | between 1 and | 1 or more",
    );
}

#[test]
fn the_fields_of_a_job() {
    check_application(
        "job: {parallelism: 0} => spec.job.parallelism | missing or 0 | taskManager.replicas
        job: {parallelism: 40000} => spec.job.parallelism | between 1 and | taskManager.replicas
        {job: {parallelism: 0}, taskManager: {replicas: 2}} => valid
        {taskManager: {replicas: 20000}, flinkConfiguration: {taskmanager.numberOfTaskSlots: 2}} => spec.taskManager.replicas | above 32768 | lower
        job: {upgradeMode: last-state} => [execution.checkpointing.dir] | last-state | outlives
        {job: {upgradeMode: last-state}, flinkConfiguration: {state.checkpoints.dir: /c}} => valid
        {job: {upgradeMode: savepoint}, flinkConfiguration: {state.checkpoints.dir: /c}} => [execution.checkpointing.savepoint-dir] | upgradeMode: savepoint | outlives
        job: {savepointTriggerNonce: 0} => [execution.checkpointing.savepoint-dir] | savepointTriggerNonce | outlives
        {job: {savepointTriggerNonce: 0}, flinkConfiguration: {state.savepoints.dir: /s}} => valid
        job: {jarURI: null} => spec.job.jarURI | exactly one jar | local:///
        job: {jarURI: null, args: [-py, job.py]} => valid
        {job: {jarURI: null}, flinkVersion: v2_2} => valid
        job: {jarURI: 'local:///my job.jar'} => spec.job.jarURI | cannot hold | percent-encode
        {job: {jarURI: /job.jar}, mode: standalone} => spec.job.jarURI | scheme | local:///",
    );
}

#[test]
fn flink_must_be_able_to_start_with_the_options() {
    check_application(
        "flinkConfiguration: {scheduler-mode: reactive} => [scheduler-mode] | standalone application | adaptive
        {flinkConfiguration: {scheduler-mode: REACTIVE}, mode: standalone} => valid
        {flinkConfiguration: {scheduler-mode: reactive}, mode: standalone, job: null} => [scheduler-mode] | standalone application | adaptive
        {flinkConfiguration: {state.backend: filesystem}, flinkVersion: v2_0} => [state.backend] | Flink 2 | hashmap
        {flinkConfiguration: {execution.runtime-mode: stream}, job: null} => valid",
    );
    check_options(
        "scheduler-mode: adaptive => [scheduler-mode] | does not know | `reactive`
        jobmanager.scheduler: reactive => [jobmanager.scheduler] | does not know | `Adaptive`
        jobmanager.scheduler: adaptive, state.backend: filesystem, execution.checkpointing.mode: exactly_once => valid
        execution.checkpointing.mode: exactly-once => [execution.checkpointing.mode] | does not know | EXACTLY_ONCE
        execution.savepoint-restore-mode: claimed => [execution.savepoint-restore-mode] | does not know | NO_CLAIM
        high-availability: k8s => [high-availability] | no such kind | `kubernetes`
        execution.checkpointing.interval: 5 => [execution.checkpointing.interval] | milliseconds | add a unit",
    );
}

#[test]
fn memory_and_cpu() {
    check_application(
        "jobManager: null => spec.jobManager.resource.memory | no memory | set it
        taskManager: {resources: {requests: {cpu: 1}}} => spec.taskManager.resources.requests.memory | no memory | set it
        {taskManager: null, flinkConfiguration: {taskmanager.memory.flink.size: 1g}} => valid
        jobManager: {resource: {memory: plenty}} => spec.jobManager.resource.memory | not a size | 2Gi
        jobManager: {resource: {memory: 1.5Gi}} => valid
        jobManager: {resource: {cpu: -1}} => spec.jobManager.resource.cpu | negative | cores
        jobManager: {resource: {ephemeralStorage: 1 disk}} => spec.jobManager.resource.ephemeralStorage | not a quantity | 4Gi
        taskManager: {resource: {memory: 700m}} => spec.taskManager.resource.memory | needs 421 MiB | raise it
        taskManager: {resources: {limits: {memory: 700Mi}}} => spec.taskManager.resources.limits.memory | only 252 MiB | raise it
        {taskManager: null, flinkConfiguration: {taskmanager.memory.process.size: 700m}} => [taskmanager.memory.*] | needs 421 MiB | fit together
        {taskManager: null, flinkConfiguration: {taskmanager.memory.process.size: 2Gi}} => [taskmanager.memory.process.size] | not valid | `2g`
        flinkConfiguration: {taskmanager.memory.process.size: 2Gi} => valid
        flinkConfiguration: {jobmanager.memory.jvm-overhead.min: 2g} => [jobmanager.memory.*] | above its `max` | fit together
        jobManager: {resources: {requests: {memory: 2g}}} => valid
        jobManager: {resources: {requests: {memory: 0}}} => spec.jobManager.resources.requests.memory | above zero | 2Gi
        jobManager: {resources: {requests: {memory: 2Gi, cpu: 0}}} => spec.jobManager.resources.requests.cpu | zero | more
        jobManager: {resources: {limits: {memory: 2Gi, cpu: many}}} => spec.jobManager.resources.limits.cpu | not a quantity | 500m
        jobManager: {resources: {limits: {memory: 2Gi, gpu: -1}}} => spec.jobManager.resources.limits.gpu | negative | zero or more
        jobManager: {resources: {requests: {memory: 2Gi}, limits: {memory: 1Gi}}} => spec.jobManager.resources.requests.memory | above its limit | raise the limit
        jobManager: {resources: {requests: {memory: 1Gi, cpu: 2}, limits: {cpu: 1500m}}} => spec.jobManager.resources.requests.cpu | above its limit | raise the limit",
    );
}

#[test]
fn a_fault_in_a_pod_template_is_shown_in_the_template_that_has_it() {
    check_application(
        "podTemplate: {spec: {containers: [{name: flink}]}} => spec.podTemplate.spec.containers[0] | no image | flink-main-container
        {podTemplate: {spec: {containers: [{name: a}]}}, taskManager: {podTemplate: {spec: {hostname: b}}}} => spec.podTemplate.spec.containers[0] | no image | give it one
        taskManager: {podTemplate: {spec: {containers: [{name: a, image: b}, {name: c}]}}} => spec.taskManager.podTemplate.spec.containers[1] | no image | give it one
        {podTemplate: {spec: {containers: [{name: a, image: b}]}}, jobManager: {podTemplate: {spec: {containers: [{name: a}]}}}} => valid
        {podTemplate: {spec: {volumes: data}}, jobManager: {podTemplate: {spec: {hostname: b}}}} => spec.podTemplate.spec.volumes | not a list | as in a pod
        podTemplate: {spec: {containers: [{name: flink-main-container, env: {A: b}}]}} => spec.podTemplate.spec.containers[0].env | not a list | as in a pod",
    );
}

#[test]
fn options_that_cannot_work() {
    check_options(
        "kubernetes.namespace: other => [kubernetes.namespace] | comes from the resource | remove
        kubernetes.cluster-id: other => [kubernetes.cluster-id] | comes from the resource | remove
        high-availability.cluster-id: other => [high-availability.cluster-id] | comes from the resource | remove
        high-availability: kubernetes => [high-availability.storageDir] | cannot start | outlives
        kubernetes.jobmanager.replicas: none => valid
        kubernetes.operator.deployment.rollback.enabled: true => [kubernetes.operator.deployment.rollback.enabled] | needs high availability | high-availability.type
        kubernetes.operator: {cluster.health-check.enabled: true, jm-deployment-recovery.enabled: false} => [kubernetes.operator.cluster.health-check.enabled] | recovery | jm-deployment-recovery.enabled
        kubernetes.operator.periodic.savepoint.interval: 1h => [execution.checkpointing.savepoint-dir] | periodic | outlives
        kubernetes.operator.periodic.savepoint.interval: 0 => valid
        kubernetes.operator.periodic.checkpoint.interval: '*/5 * * * *' => [kubernetes.operator.periodic.checkpoint.interval] | not valid | Quartz
        kubernetes.operator.job.upgrade.last-state.max.allowed.checkpoint.age: 1h => [execution.checkpointing.savepoint-dir] | checkpoint age | outlives
        taskmanager.numberOfTaskSlots: 0 => [taskmanager.numberOfTaskSlots] | not valid | 1 or more
        blob.server.port: 6000-6100 => [blob.server.port] | not valid | not a range
        rest.port: 0 => [rest.port] | random port | fixed
        kubernetes.jobmanager.labels: 'a:http://b' => [kubernetes.jobmanager.labels] | not valid | quotes around
        kubernetes.jobmanager.cpu.limit-factor: 0.5 => [kubernetes.jobmanager.cpu.limit-factor] | below its request | 1 or more
        kubernetes.env.secretKeyRef: 'env:A,secret:b' => [kubernetes.env.secretKeyRef] | incomplete | key:key
        security.kerberos.login.principal: me => [security.kerberos.login.keytab] | need each other | or neither",
    );
}

#[test]
fn a_spec_cannot_name_the_operators_files() {
    check_options(
        "security.kerberos.login: {principal: me, keytab: /own.keytab} => [security.kerberos.login.keytab] | operator's side | drey.files.allowed
        security.kerberos.krb5-conf.path: /own.conf => [security.kerberos.krb5-conf.path] | operator's side | drey.files.allowed
        security.kerberos.krb5-conf.path: /own.conf, drey.files.allowed: /own.conf => [security.kerberos.krb5-conf.path] | operator's side | administrator
        kubernetes.pod-template-file.taskmanager: /own.yaml => [kubernetes.pod-template-file.taskmanager] | operator's side | drey.files.allowed
        kubernetes.artifacts.local-upload-enabled: true => [kubernetes.artifacts.local-upload-enabled] | operator's own disk | remove the key",
    );
}

#[test]
fn text_that_flink_1_would_cut_off_is_refused_only_where_flink_reads_it_from_its_file() {
    check_application(
        r#"flinkConfiguration: {a: 'b#c'} => [a] | cut it off | environment variable
        flinkConfiguration: {a: "b\nc"} => [a] | cut it off | environment variable
        flinkConfiguration: {a: "b\n"} => valid
        flinkConfiguration: {'kubernetes.namespace ': b} => [kubernetes.namespace ] | misread the key | white space
        flinkConfiguration: {containerized.master.env.A: 'b#c'} => valid
        flinkConfiguration: {containerized.taskmanager.env.A: 'b#c'} => [containerized.taskmanager.env.A] | cut it off | file
        job: {args: ['#1']} => spec.job.args | cut it off | environment variable
        job: {args: [--topics, "orders payments\n"]} => valid
        job: {args: ["orders payments\n", --topics]} => spec.job.args | cut it off | `>-`
        job: {args: ["orders\npayments\n"]} => spec.job.args | cut it off | `>-`
        job: {entryClass: 'Job#main'} => spec.job.entryClass | cut it off | only the class
        job: {jarURI: 'local:///a#b.jar'} => spec.job.jarURI | cut it off | percent-encode
        job: {initialSavepointPath: '/a#b'} => spec.job.initialSavepointPath | cut it off | move the savepoint
        image: 'flink # ours' => spec.image | cut it off | only the image
        {job: {args: ['#1'], initialSavepointPath: '/a#b'}, mode: standalone} => valid
        {job: {args: ['#1'], initialSavepointPath: '/a#b'}, flinkConfiguration: {a: 'b#c', a.b: c}, flinkVersion: v2_0} => valid"#,
    );
}

#[test]
fn some_things_cannot_change_once_a_cluster_is_deployed() {
    let status = after(&spec(&[APPLICATION]));
    let table = "flinkVersion: v2_0 => valid
        mode: native => valid
        mode: standalone => spec.mode | cannot switch | create it again
        job: null => spec.job | cannot switch | create it again
        job: {savepointRedeployNonce: 1} => spec.job.initialSavepointPath | savepointRedeployNonce | savepoint to restore
        job: {savepointRedeployNonce: 1, initialSavepointPath: /s} => valid";
    check(table, |patch| deployment(&spec(&[APPLICATION, patch]), &status));

    let status = after(&spec(&[APPLICATION, "{job: null, mode: standalone}"]));
    let table = "mode: standalone => spec.job | cannot switch | undo
        job: null => spec.mode | cannot switch | undo";
    check(table, |patch| deployment(&spec(&[APPLICATION, patch]), &status));
}

#[test]
fn a_suspended_job_keeps_what_can_read_its_ha_metadata() {
    let status = after(&spec(&[APPLICATION, STATEFUL, "job: {state: suspended}"]));
    let table = "image: newer => valid
        flinkVersion: v2_0 => spec.flinkVersion | HA metadata | run the job as it was
        flinkConfiguration: {high-availability.type: zookeeper, high-availability.zookeeper.quorum: z} => spec.flinkConfiguration | HA metadata | run the job as it was
        {flinkVersion: v2_0, job: {upgradeMode: stateless}} => valid
        {flinkVersion: v2_0, job: {savepointRedeployNonce: 1, initialSavepointPath: /s}} => valid";
    check(table, |patch| deployment(&spec(&[APPLICATION, STATEFUL, patch]), &status));
}

#[test]
fn the_rules_of_a_session_job_on_its_own() {
    let table = "{} => valid
        job: {jarURI: null, entryClass: Job} => valid
        job: {upgradeMode: savepoint} => valid
        deploymentName: null => spec.deploymentName | does not name a cluster | FlinkDeployment
        deploymentName: Shared => spec.deploymentName | does not name a cluster | FlinkDeployment
        job: null => spec.job | missing | describe
        job: {parallelism: -1} => spec.job.parallelism | between 1 and | leave it out
        job: {jarURI: job.jar} => spec.job.jarURI | scheme | https://
        job: {jarURI: 'http://example.com/job.jar'} => spec.job.jarURI | `http` is not allowed | allowed-schemes
        job: {jarURI: 'https://10.0.0.1/job.jar'} => spec.job.jarURI | restricted | disallow-restricted-hosts
        {job: {jarURI: 'file:///job.jar'}, flinkConfiguration: {kubernetes.operator.user.artifacts.allowed-schemes: file}} => spec.job.jarURI | not allowed | administrator
        flinkConfiguration: {kubernetes.operator.job.restart.failed: maybe} => [kubernetes.operator.job.restart.failed] | not valid | `true`";
    check(table, |patch| session_job(&spec(&[SESSION_JOB, patch]), None, &Value::Null));

    let status = after(&spec(&[SESSION_JOB]));
    let table = "deploymentName: other => spec.deploymentName | cannot move | create it again
        job: {savepointRedeployNonce: 1} => spec.job.initialSavepointPath | savepointRedeployNonce | savepoint to restore";
    check(table, |patch| session_job(&spec(&[SESSION_JOB, patch]), None, &status));
}

#[test]
fn a_session_job_is_judged_with_its_clusters_options() {
    let job = spec(&[SESSION_JOB, "job: {upgradeMode: last-state}"]);
    let table = "{job: null, flinkConfiguration: {state.checkpoints.dir: /c}} => valid
        job: null => [execution.checkpointing.dir] | last-state | outlives
        flinkConfiguration: {state.checkpoints.dir: /c} => spec.deploymentName | application cluster | no `job`
        {job: null, flinkConfiguration: {state.checkpoints.dir: /c, kubernetes.operator.job.restart.failed: 2}} => [kubernetes.operator.job.restart.failed] | set in the session cluster's | `true`";
    check(table, |patch| session_job(&job, Some(&spec(&[APPLICATION, patch])), &Value::Null));
}

#[test]
fn the_rules_of_a_snapshot() {
    let table = "savepoint: {} => valid
        checkpoint: {} => valid
        {} => spec | exactly one | keep one
        {savepoint: {}, checkpoint: {}} => spec | exactly one | keep one
        {savepoint: {}, jobReference: null} => spec.jobReference | does not name a job | `kind` and `name`
        {savepoint: {alreadyExists: true, path: /s}, jobReference: null} => valid
        savepoint: {alreadyExists: true} => spec.savepoint.path | alreadyExists | set it";
    check(table, |patch| {
        let spec = spec(&["jobReference: {kind: FlinkDeployment, name: orders}", patch]);
        validate::snapshot(&serde_json::from_value::<SnapshotSpec>(spec).unwrap())
    });
}

#[test]
fn a_fault_in_the_operators_defaults_says_where_it_is() {
    let defaults = Defaults::new(Config::from_iter([("blob.server.port", "1-2")]));
    let table = "{} => [blob.server.port] | set in the operator's options | not a range
        flinkConfiguration: {blob.server.port: 7000} => valid";
    check(table, |patch| judge(&resource("orders", &spec(&[APPLICATION, patch]), &Value::Null), &defaults));
}

#[test]
fn all_problems_come_at_once() {
    let patch = "{serviceAccount: null, flinkVersion: v1_13, job: {parallelism: 0}, ingress: {},
        jobManager: {resource: {memory: null, cpu: -1}}, flinkConfiguration: {kubernetes.namespace: a, rest.port: b}}";
    let problems = deployment(&spec(&[APPLICATION, patch]), &Value::Null);
    let mut fields: Vec<_> = problems.into_iter().map(|problem| problem.field).collect();
    fields.sort();
    let expected = [
        "spec.flinkConfiguration[kubernetes.namespace]",
        "spec.flinkConfiguration[rest.port]",
        "spec.flinkVersion",
        "spec.ingress.template",
        "spec.job.parallelism",
        "spec.jobManager.resource.cpu",
        "spec.jobManager.resource.memory",
        "spec.serviceAccount",
    ];
    assert_eq!(fields, expected);
}

#[test]
fn the_expiry_of_ended_jobs_is_valid_as_flink_types_it() {
    let mut spec = spec(&[APPLICATION]);
    spec["flinkConfiguration"]["jobstore.expiration-time"] = "7200".into();
    spec["flinkConfiguration"]["completed-application-store.expiration-time"] = "2 h".into();
    let problems: Vec<Problem> = deployment(&spec, &Value::Null).into_iter().collect();
    assert!(problems.is_empty(), "{problems:?}");
}

fn every_key() -> Vec<&'static str> {
    keys::FLINK_OPTIONS.iter().chain(options::all()).flat_map(|option| option.keys).copied().collect()
}

#[test]
fn no_message_repeats_a_value() {
    let (secret, uri) = ("'hunter2#", "https://me:hunter2@10.0.0.1/a b#hunter2");
    let mut problems: Vec<Problem> = Vec::new();
    for key in every_key() {
        let mut spec = spec(&[APPLICATION]);
        spec["flinkConfiguration"][key] = secret.into();
        problems.extend(deployment(&spec, &Value::Null));
    }
    for job in [json!({"args": [secret], "jarURI": uri}), json!({"args": secret}), json!({"args": [7_654_321]})] {
        let mut spec = spec(&[APPLICATION]);
        merge(&mut spec["job"], job);
        problems.extend(deployment(&spec, &Value::Null));
    }
    problems.extend(session_job(&json!({"job": {"jarURI": uri}}), None, &Value::Null));
    assert!(problems.len() > 100);
    for message in problems.iter().map(Problem::to_string) {
        assert!(!message.contains("hunter2") && !message.contains("7654321"), "{message}");
    }
}

/// Extremes of each type that an option or a field can have.
fn awkward_text() -> impl Strategy<Value = String> {
    const WORDS: [&str; 27] = [
        "",
        " ",
        "0",
        "1",
        "-1",
        "0.999",
        "1e308",
        "NaN",
        "true",
        "2147483647",
        "9223372036854775807",
        "8388607t",
        "7Ei",
        "1n",
        "1g",
        "99999999999999 d",
        "P1Y",
        "kubernetes",
        "a:9223372036854775807",
        "[{a: [1]}]",
        "{a: *b}",
        "'",
        "é{{NAME}}İ",
        "0 0 0 L-2 * ?",
        "0 0 0 ? * 9#9",
        "local:",
        "flink-main-container",
    ];
    prop_oneof![4 => select(&WORDS[..]).prop_map(String::from), 1 => "\\PC{0,6}"]
}

fn awkward_json() -> impl Strategy<Value = Value> {
    const FIELDS: [&str; 14] = [
        "metadata",
        "spec",
        "containers",
        "name",
        "env",
        "args",
        "labels",
        "resources",
        "requests",
        "limits",
        "memory",
        "cpu",
        "volumeMounts",
        "startupProbe",
    ];
    let numbers =
        select(vec![json!(0), json!(-1), json!(3), json!(1e308), json!(i64::MAX), json!(i64::MIN), json!({})]);
    prop_oneof![awkward_text().prop_map(Value::from), numbers].prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((select(&FIELDS[..]), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

const PLACES: [&str; 24] = [
    "image",
    "ingress/template",
    "job/args",
    "job/jarURI",
    "job/parallelism",
    "jobManager/replicas",
    "jobManager/resource/cpu",
    "jobManager/resource/memory",
    "jobManager/podTemplate/spec",
    "jobManager/podTemplate/spec/containers/0/resources",
    "podTemplate/metadata",
    "podTemplate/metadata/labels",
    "podTemplate/spec",
    "podTemplate/spec/containers",
    "podTemplate/spec/containers/0/args",
    "podTemplate/spec/containers/0/env",
    "podTemplate/spec/containers/0/resources/limits",
    "podTemplate/spec/containers/0/volumeMounts",
    "taskManager/replicas",
    "taskManager/resource/ephemeralStorage",
    "taskManager/resources/limits/cpu",
    "taskManager/resources/limits/memory",
    "taskManager/resources/requests/cpu",
    "taskManager/resources/requests/memory",
];

proptest! {
    /// A spec with problems is still rendered when it is one that another operator has deployed.
    #[test]
    fn any_spec_is_judged_and_rendered(
        base in select(&["{}", "mode: standalone", "flinkVersion: v2_2", "{job: null, mode: standalone}"][..]),
        fields in prop::collection::vec((select(&PLACES[..]), awkward_json()), 0..3),
        options in prop::collection::vec((select(every_key()), awkward_text()), 0..30),
    ) {
        let mut spec = spec(&[APPLICATION, base]);
        spec["flinkConfiguration"] = Value::from_iter(options);
        for (place, value) in fields {
            let wrap = |mut inner: Value, step| match step {
                "0" => {
                    inner["name"] = "flink-main-container".into();
                    json!([inner])
                }
                _ => json!({step: inner}),
            };
            merge(&mut spec, place.rsplit('/').fold(value, wrap));
        }
        for problem in deployment(&spec, &after(&spec)) {
            prop_assert!(problem.field.starts_with("spec") && !problem.cause.is_empty() && !problem.fix.is_empty());
        }

        let (resource, defaults) = (FlinkDeployment::from_json(&resource("a", &spec, &Value::Null))?, Defaults::default());
        if let Ok(spec) = &resource.spec {
            let blueprint = Blueprint::new(&resource.metadata, spec, &defaults);
            let job = spec.job.as_ref().map(|_| JobLaunch { id: JobId::derive(&[]), restore: None });
            let owner = resource.metadata.as_owner(Kind::Deployment);
            let objects = blueprint.objects(&Launch { generation: 1, owner, id: Digest::derive(&[]), job, start: <_>::default() });
            prop_assert_eq!(objects.deployments[0].1.name(), "a");
            prop_assert!(blueprint.totals(u32::MAX).memory >= blueprint.totals(0).memory);
        }
    }
}
