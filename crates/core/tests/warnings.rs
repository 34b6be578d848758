//! Each warning about a valid spec. A row is `merge patch => field | part of the cause`, or `patch => none`.
//! In a field, `[key]` is short for `spec.flinkConfiguration[key]`.
#![cfg(test)]

use drey_api::config::{Config, Defaults};
use drey_api::{FlinkDeployment, Kind, Problem, json, yaml};
use drey_core::{AnyResource, java_differences, risks};
use serde_json::{Value, json};

type Finder = fn(&AnyResource, Option<&FlinkDeployment>, &Defaults) -> Vec<Problem>;

const APPLICATION: &str = "
    {flinkVersion: v1_20, image: job, serviceAccount: flink, job: {jarURI: 'local:///job.jar', parallelism: 2},
     jobManager: {resource: {memory: 1g, cpu: 1}}, taskManager: {resource: {memory: 2g}}}";
const SESSION_JOB: &str = "{deploymentName: shared, job: {jarURI: 'https://example.com/job.jar', parallelism: 2}}";
const RISKS: Finder = |resource, cluster, defaults| risks::of(resource, None, cluster, defaults);

fn value(text: &str) -> Value {
    yaml::documents(text).expect(text).remove(0)
}

fn check_with(defaults: &Defaults, find: Finder, (kind, base): (Kind, &str), table: &str) {
    for row in table.lines().map(str::trim) {
        let (patch, expected) = row.split_once(" => ").expect(row);
        let mut spec = value(base);
        json::merge(&mut spec, value(patch));
        let resource = json!({"metadata": {"name": "orders", "namespace": "shop"}, "spec": spec});
        let found = find(&AnyResource::from_json(kind, &resource.to_string()).unwrap(), None, defaults);
        let is_met = match (&found[..], expected.split_once(" | ")) {
            ([], None) => true,
            ([found], Some((field, cause))) => {
                found.field.replace("spec.flinkConfiguration[", "[") == field && found.cause.contains(cause)
            }
            _ => false,
        };
        assert!(is_met, "{row}\ngot: {found:#?}");
    }
}

fn check(find: Finder, table: &str) {
    check_with(&Defaults::default(), find, (Kind::Deployment, APPLICATION), table);
}

#[test]
fn one_field_overrides_another() {
    check(
        RISKS,
        "taskManager: {replicas: 3} => spec.job.parallelism | the parallelism is 3
        taskManager: {replicas: 2} => none
        {taskManager: {replicas: 3}, job: {parallelism: null}} => none
        {taskManager: {replicas: 3}, job: null} => spec.taskManager.replicas | native session cluster
        {taskManager: {replicas: 3}, job: null, mode: standalone} => none
        taskManager: {resources: {requests: {memory: 2Gi}}} => spec.taskManager.resource | spec.taskManager.resources",
    );
}

#[test]
fn an_option_cannot_do_what_it_seems_to() {
    check(
        RISKS,
        "flinkConfiguration: {db.password: '${DB_PASSWORD}'} => [db.password] | replaces a variable
        flinkConfiguration: {env.java.opts.all: '${OPTIONS}', metrics.scope.jm: '${host}'} => none
        flinkConfiguration: {kubernetes.operator.job.savepoint-on-deletion: true} => [kubernetes.operator.job.savepoint-on-deletion] | no savepoint directory
        flinkConfiguration: {kubernetes.operator.job.savepoint-on-deletion: true, state.savepoints.dir: 's3://b'} => none",
    );
}

#[test]
fn a_field_or_the_operator_overrides_an_option() {
    check(
        RISKS,
        "flinkConfiguration: {parallelism.default: 4} => [parallelism.default] | spec.job.parallelism
        flinkConfiguration: {parallelism.default: 2, kubernetes.jobmanager.cpu.amount: 1, taskmanager.memory.process.size: 2048m} => none
        flinkConfiguration: {taskmanager.memory.process.size: 3g} => [taskmanager.memory.process.size] | spec.taskManager.resource
        flinkConfiguration: {kubernetes.jobmanager.cpu: 2} => [kubernetes.jobmanager.cpu] | spec.jobManager.resource
        flinkConfiguration: {kubernetes.container.image: other} => [kubernetes.container.image] | spec.image
        flinkConfiguration: {kubernetes.container.image: job} => none
        flinkConfiguration: {kubernetes.jobmanager.replicas: 2} => [kubernetes.jobmanager.replicas] | spec.jobManager.replicas
        flinkConfiguration: {pipeline.jars: 'local:///b.jar'} => [pipeline.jars] | spec.job.jarURI
        flinkConfiguration: {execution.shutdown-on-application-finish: true} => [execution.shutdown-on-application-finish] | own value
        flinkConfiguration: {execution.savepoint.path: /a} => [execution.savepoint.path] | initialSavepointPath
        {flinkConfiguration: {execution.state-recovery.path: /a}, job: {initialSavepointPath: /b}} => [execution.state-recovery.path] | overrides
        {flinkConfiguration: {execution.state-recovery.path: /a}, flinkVersion: v1_19} => [execution.state-recovery.path] | from Flink 1.20
        {flinkConfiguration: {high-availability.storageDir: /a, application-result-store.storage-path: /b}, flinkVersion: v2_3} => [application-result-store.storage-path] | anew
        flinkConfiguration: {rest.bind-address: 0.0.0.0} => [rest.bind-address] | leaves it out
        flinkConfiguration: {execution.state-recovery.claim-mode: CLAIM, kubernetes.secrets: '{a: /b}'} => none
        {flinkConfiguration: {execution.state-recovery.claim-mode: CLAIM}, mode: standalone} => [execution.state-recovery.claim-mode] | NO_CLAIM",
    );
}

#[test]
fn one_option_overrides_another() {
    check(
        RISKS,
        "flinkConfiguration: {state.savepoints.dir: /a, execution.checkpointing.savepoint-dir: /b} => [state.savepoints.dir] | same option
        flinkConfiguration: {state.savepoints.dir: /a, execution.checkpointing.savepoint-dir: /a} => none
        flinkConfiguration: {rest.port: 1, rest.bind-port: 2} => none
        flinkConfiguration: {a.b: 1, a: {b: 2}} => [a.b] | twice
        flinkConfiguration: {a: [{key: b}]} => [a] | dropped
        flinkConfiguration: {kubernetes.secrets: 'a:/a', kubernetes.secrets.b: /b} => [kubernetes.secrets.b] | whole map",
    );
    let defaults = Defaults::new(Config::from_iter([("execution.checkpointing.savepoint-dir", "/b")]));
    let row = "flinkConfiguration: {state.savepoints.dir: /a} => [state.savepoints.dir] | in the defaults";
    check_with(&defaults, RISKS, (Kind::Deployment, APPLICATION), row);
}

#[test]
fn parts_of_a_pod_template_are_overridden() {
    check(
        RISKS,
        "podTemplate: {spec: {serviceAccountName: other}} => spec.podTemplate.spec.serviceAccountName | spec.serviceAccount
        podTemplate: {spec: {serviceAccountName: flink, containers: [{name: side, image: a, command: [b]}]}} => none
        podTemplate: {spec: {hostNetwork: true}} => spec.podTemplate.spec.hostNetwork | hostnetwork.enabled
        podTemplate: {spec: {containers: [{name: flink-main-container, image: a}]}} => spec.podTemplate.spec.containers[0].image | spec.image
        podTemplate: {spec: {containers: [{name: flink-main-container, resources: {limits: {cpu: 1}}}]}} => spec.podTemplate.spec.containers[0].resources | CPU
        {podTemplate: {spec: {volumes: [{name: a}]}}, jobManager: {podTemplate: {spec: {volumes: [{name: b}]}}}} => spec.jobManager.podTemplate.spec.volumes[0] | by position
        {podTemplate: {spec: {volumes: [{name: a}]}}, jobManager: {podTemplate: {spec: {volumes: [{name: b}]}}}, flinkConfiguration: {kubernetes.operator.pod-template.merge-arrays-by-name: true}} => none",
    );
}

#[test]
fn flink_may_refuse_the_job_or_is_deprecated() {
    check(
        RISKS,
        "flinkConfiguration: {pipeline.max-parallelism: 1} => [pipeline.max-parallelism] | below the parallelism of 2
        flinkConfiguration: {pipeline.max-parallelism: 2} => none
        flinkConfiguration: {execution.checkpointing: {unaligned.enabled: true, max-concurrent-checkpoints: 2}} => [execution.checkpointing.max-concurrent-checkpoints] | unaligned
        flinkVersion: v1_15 => spec.flinkVersion | deprecated
        flinkVersion: v1_18 => spec.flinkVersion | deprecated
        flinkVersion: v1_19 => none",
    );
}

#[test]
fn an_option_means_nothing_for_this_kind() {
    let defaults = Defaults::default();
    let table =
        "flinkConfiguration: {taskmanager.numberOfTaskSlots: 2} => [taskmanager.numberOfTaskSlots] | runs already
        flinkConfiguration: {parallelism.default: 3} => [parallelism.default] | spec.job.parallelism
        flinkConfiguration: {scheduler-mode: reactive} => [scheduler-mode] | runs already
        flinkConfiguration: {jobmanager.scheduler: adaptive} => [jobmanager.scheduler] | runs already
        flinkConfiguration: {execution.state-recovery.path: /a} => none
        {flinkConfiguration: {execution.state-recovery.path: /a}, job: {initialSavepointPath: /b}} => [execution.state-recovery.path] | overrides
        flinkConfiguration: {execution.savepoint-restore-mode: CLAIM} => [execution.savepoint-restore-mode] | NO_CLAIM
        flinkConfiguration: {pipeline.name: a, kubernetes.operator.job.restart.failed: true} => none";
    check_with(&defaults, RISKS, (Kind::SessionJob, SESSION_JOB), table);
    let table = "configuration: {kubernetes.operator.bluegreen.abort.grace-period: 1 min} => none
        configuration: {pipeline.name: a} => spec.configuration[pipeline.name] | no effect
        template: {spec: {flinkConfiguration: {kubernetes.operator.bluegreen.abort.grace-period: 1 min}}} => spec.template.[kubernetes.operator.bluegreen.abort.grace-period] | no effect
        template: {spec: {taskManager: {replicas: 3}}} => spec.template.spec.job.parallelism | overrides
        template: {spec: {job: {upgradeMode: stateless, initialSavepointPath: /a}}} => spec.template.spec.job.initialSavepointPath | every new side";
    check_with(&defaults, RISKS, (Kind::BlueGreen, &format!("{{template: {{spec: {APPLICATION}}}}}")), table);
}

#[test]
fn the_next_restart_differs_from_the_java_operators() {
    check(
        java_differences::of,
        r#"job: {upgradeMode: savepoint, args: [--host, a, "b\n"]} => none
        flinkConfiguration: {execution.state-recovery.path: /a} => [execution.state-recovery.path] | every restart
        {flinkConfiguration: {execution.state-recovery.ignore-unclaimed-state: true}, job: {allowNonRestoredState: false}} => [execution.state-recovery.ignore-unclaimed-state] | field wins
        {flinkConfiguration: {execution.state-recovery.ignore-unclaimed-state: true}, job: {allowNonRestoredState: true}} => none
        {flinkConfiguration: {execution.checkpointing.dir: /a}, flinkVersion: v1_19} => [state.checkpoints.dir] | translates
        {flinkConfiguration: {state.checkpoints.dir: /a}, flinkVersion: v1_16} => none
        flinkConfiguration: {kubernetes.secrets: '{a: /b}'} => [kubernetes.secrets] | translates
        {job: {args: [--host, a]}, mode: standalone} => spec.job.args[0] | its own option
        {job: {args: [-Da=b]}, mode: standalone} => spec.job.args[0] | its own option
        {job: {args: [--input, --host]}, mode: standalone} => none
        job: {args: [--separator, ', ']} => spec.job.args[1] | white space
        job: {args: [--prefix, '']} => spec.job.args[1] | empty
        {job: {args: [--separator, ', ']}, flinkVersion: v2_0} => none
        {flinkConfiguration: {kubernetes.operator.job.drain-on-savepoint-deletion: true}, job: {upgradeMode: savepoint}} => [kubernetes.operator.job.drain-on-savepoint-deletion] | drains
        {flinkConfiguration: {kubernetes.operator.cluster.health-check.enabled: true}, job: {upgradeMode: savepoint}} => [kubernetes.operator.cluster.health-check.enabled] | only reports
        flinkConfiguration: {kubernetes.operator.cluster.health-check.enabled: true} => none
        flinkConfiguration: {kubernetes.operator.job.savepoint-on-deletion: true} => [kubernetes.operator.job.savepoint-on-deletion] | no owner
        {flinkConfiguration: {execution.checkpointing.externalized-checkpoint-retention: DELETE_ON_CANCELLATION}, job: {upgradeMode: last-state}} => [execution.checkpointing.externalized-checkpoint-retention] | takes a savepoint"#,
    );
    let row =
        "flinkConfiguration: {execution.state-recovery.path: /a} => [execution.state-recovery.path] | every restart";
    check_with(&Defaults::default(), java_differences::of, (Kind::SessionJob, SESSION_JOB), row);
    for (option, expected) in
        [("a", "spec.job.jarURI | node's"), ("s3.access-key", "none"), ("drey.artifacts.instance-credentials", "none")]
    {
        let (defaults, row) = (
            Defaults::new(Config::from_iter([(option, "false")])),
            format!("job: {{jarURI: 's3://a/b.jar'}} => {expected}"),
        );
        check_with(&defaults, java_differences::of, (Kind::SessionJob, SESSION_JOB), &row);
    }
}
