//! Which series there are, and their values, as a Prometheus page shows them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use drey_api::Kind::{BlueGreen, Deployment, SessionJob, Snapshot};
use drey_api::status::JobState;
use drey_metrics::{Blocked, JobFigures, Outcome, Reply, VertexFigures};
use http::{Method, StatusCode};
use serde_json::{Value, json};

use crate::assert_has_lines;
use crate::world::{PROMETHEUS, World, configure};

/// The page with short names and sorted labels, without the three labels that every series must have.
fn short(page: &str) -> String {
    let constants = ["host=\"localhost\"", "name=\"flink_kubernetes_operator\"", "namespace=\"default\""];
    let shorten = |line: &str| {
        let line = line.replacen("flink_k8soperator_", "", 1);
        let Some((name, rest)) = line.split_once('{') else { return line };
        let (labels, value) = rest.rsplit_once('}').unwrap();
        let mut labels: BTreeSet<_> = labels.split(',').collect();
        assert!(constants.iter().all(|label| labels.remove(label)), "{line}");
        format!("{name}{{{}}}{value}", Vec::from_iter(labels).join(","))
    };
    page.lines().filter(|line| !line.starts_with("# HELP")).map(|line| shorten(line) + "\n").collect()
}

/// The values of the series called `name`.
fn values(world: &World, name: &str) -> Vec<String> {
    let (page, start) = (short(&world.page(&[])), format!("{name}{{"));
    page.lines().filter(|line| line.starts_with(&start)).map(|line| line.rsplit(' ').next().unwrap().into()).collect()
}

fn in_state(state: &str) -> Value {
    json!({"status": {"lifecycleState": state}})
}

/// The state in which the Java operator's page was recorded.
fn recorded_world() -> World {
    let mut world = World::new();
    world.see(Deployment, "default/job", &json!({}));
    world.see(Deployment, "default/job", &json!({"status": {"clusterInfo": {"flink-version": "2.2.0"}}}));
    world.reconcile(Deployment, "default/job", Outcome::Failed);
    world.reconcile(Deployment, "default/job", Outcome::StatusWritten);
    for name in ["by-hand", "job-savepoint-upgrade-1798175384485", "job-savepoint-upgrade-1798175442395"] {
        let path = format!("default/{name}");
        world.see(Snapshot, &path, &json!({"spec": {"savepoint": {}}}));
        world.reconcile(Snapshot, &path, Outcome::StatusWritten);
        world.see(Snapshot, &path, &json!({"spec": {"savepoint": {}}, "status": {"state": "COMPLETED"}}));
    }
    let methods = [Method::GET, Method::PUT, Method::POST, Method::PATCH, Method::DELETE].into_iter().cycle();
    for (method, code) in methods.zip([101, 200, 201, 404, 409, 429]) {
        let reply = Reply::Status(StatusCode::from_u16(code).unwrap());
        world.system.request_ended(&method, reply, Duration::ZERO, world.now);
    }
    world
}

/// `java_series.txt` lists the series and types on the page of the Java operator 1.15.0, in the form
/// of [`short`] and without the JVM's.
#[test]
fn the_java_operators_series_come_out_of_the_same_state() {
    let page = short(&recorded_world().page(&[("kubernetes.operator.jvm.metrics.enabled", "false")]));
    let ours: BTreeSet<_> = page.lines().map(|line| line.rfind('}').map_or(line, |end| &line[..=end])).collect();
    let java: BTreeSet<_> = include_str!("java_series.txt").lines().collect();

    // Java keeps a version's series, at 0, after its last deployment has moved on.
    assert_eq!(
        java.difference(&ours).copied().collect::<Vec<_>>(),
        [
            r#"namespace_FlinkMinorVersion_Count{FlinkMinorVersion="MALFORMED",resourcens="default",resourcetype="FlinkDeployment"}"#,
            r#"namespace_FlinkVersion_Count{FlinkVersion="UNKNOWN",resourcens="default",resourcetype="FlinkDeployment"}"#,
        ]
    );
    let added: BTreeSet<_> = ours.difference(&java).filter_map(|line| Some(line.split_once('{')?.0)).collect();
    assert_eq!(
        Vec::from_iter(added),
        [
            "Events_Dropped_Count",
            "Leader",
            "Queue_Depth",
            "Watch_InDoubtSeconds",
            "Watch_Sound",
            // Java has this name too, but did not count the failed reconcile of the recording.
            "namespace_resource_JOSDK_Reconciliation_failed_Count",
        ]
    );
}

#[test]
fn a_family_has_flinks_help_and_comes_in_one_piece() {
    let page = World::small().page(&[]);
    let name = "flink_k8soperator_namespace_FlinkVersion_Count";
    assert_has_lines(&page, &[&format!("# HELP {name} Count (scope: k8soperator_namespace_FlinkVersion)")]);
    let (mut family, mut seen) = ("", BTreeSet::new());
    for line in page.lines().filter(|line| !line.starts_with("# HELP")) {
        if let Some(declared) = line.strip_prefix("# TYPE ") {
            family = declared.split(' ').next().unwrap();
            assert!(seen.insert(family), "{line}");
        } else {
            assert_eq!(line.split('{').next().unwrap().trim_end_matches("_count"), family);
        }
    }
}

#[test]
fn resources_and_namespaces_that_have_gone_leave_no_series() {
    let mut world = World::small();
    let series = |world: &World| world.page(&[]).lines().count();
    let before = series(&world);
    let paths: Vec<_> = (0..200).map(|n| format!("{}/snapshot-{n}", ["my-team", "other"][n % 2])).collect();
    for path in &paths {
        world.see(Snapshot, path, &json!({"status": {"state": "FAILED"}}));
        world.reconcile(Snapshot, path, Outcome::Failed);
    }
    assert!(series(&world) > before + 1000);
    for path in &paths {
        world.remove(Snapshot, path);
    }
    assert_eq!(series(&world), before);
}

#[test]
fn a_namespace_sums_its_deployments_and_distrusts_their_figures() {
    let mut world = World::new();
    let infos = [
        json!({"flink-version": "1.20.3", "total-cpu": "1.5", "total-memory": "100", "state-size": "7"}),
        json!({"flink-version": "1.20.1", "total-cpu": "2.0", "total-memory": "11", "state-size": "-1"}),
        json!({"flink-version": " ", "total-cpu": "NaN", "total-memory": "lots"}),
    ];
    for (n, info) in infos.iter().enumerate() {
        let status = json!({"clusterInfo": info, "jobManagerDeploymentStatus": "READY", "lifecycleState": "STABLE"});
        world.see(Deployment, &format!("a/{n}"), &json!({ "status": status }));
    }
    world.see(Deployment, "a/new", &json!({}));
    // A status that cannot be read changes nothing.
    world.see(Deployment, "a/0", &in_state("NO_SUCH_STATE"));
    for (name, expected) in [
        ("Count", &["4"][..]),
        ("JmDeploymentStatus_READY_Count", &["3"]),
        ("JmDeploymentStatus_MISSING_Count", &["1"]),
        ("Lifecycle_State_STABLE_Count", &["3"]),
        ("Lifecycle_State_CREATED_Count", &["1"]),
        ("FlinkVersion_Count", &["1", "1", "2"]),
        ("FlinkMinorVersion_Count", &["2", "2"]),
        ("ResourceUsage_Cpu", &["3.5"]),
        ("ResourceUsage_Memory", &["111"]),
        ("ResourceUsage_StateSize", &["7"]),
    ] {
        assert_eq!(values(&world, &format!("namespace_{name}")), expected, "{name}");
    }
}

#[test]
fn snapshots_are_counted_by_type_and_state() {
    let mut world = World::new();
    world.see(Snapshot, "a/1", &json!({"spec": {"checkpoint": {}}, "status": {"state": "FAILED"}}));
    world.see(Snapshot, "a/2", &json!({"spec": {"savepoint": {}}}));
    world.see(Snapshot, "a/3", &json!({"spec": {"savepoint": {}}, "status": {"state": "COMPLETED"}}));
    let names = ["Checkpoint", "Checkpoint_State_FAILED", "Savepoint", "Savepoint_State_FAILED"];
    assert_eq!(names.map(|name| values(&world, &format!("namespace_{name}_Count")).concat()), ["1", "1", "2", "0"]);
}

#[test]
fn an_upgrade_is_timed_from_the_reconcile_that_began_it() {
    let mut world = World::new();
    world.see(SessionJob, "a/job", &in_state("STABLE"));
    world.now = world.now + Duration::from_hours(24);
    world.reconcile(SessionJob, "a/job", Outcome::StatusWritten);
    for state in ["UPGRADING", "DEPLOYED", "STABLE"] {
        world.now = world.now + Duration::from_secs(4);
        world.see(SessionJob, "a/job", &in_state(state));
    }
    for scope in ["FlinkSessionJob", "namespace"] {
        assert_eq!(values(&world, &format!("{scope}_Lifecycle_Transition_Upgrade_TimeSeconds")), ["12.0"; 6]);
        assert_eq!(values(&world, &format!("{scope}_Lifecycle_Transition_Resume_TimeSeconds")), ["NaN"; 6]);
    }
}

#[test]
fn blue_green_counts_each_entry_into_failing_once() {
    let mut world = World::new();
    for (side, job) in [("BLUE", "FAILING"), ("BLUE", "FAILING"), ("GREEN", "RUNNING"), ("GREEN", "FAILING")] {
        let status = json!({"blueGreenState": format!("ACTIVE_{side}"), "jobStatus": {"state": job}});
        world.see(BlueGreen, "a/pair", &json!({ "status": status }));
    }
    for (name, expected) in [
        ("namespace_Failures", "2"),
        ("namespace_Count", "1"),
        ("namespace_BlueGreenState_ACTIVE_GREEN_Count", "1"),
        ("namespace_BlueGreenState_ACTIVE_BLUE_Count", "0"),
        ("namespace_JobStatus_FAILING_Count", "1"),
        ("FlinkBlueGreenDeployment_Lifecycle_Transition_BlueToGreen_TimeSeconds_count", "1"),
    ] {
        assert_eq!(values(&world, name), [expected], "{name}");
    }
}

#[test]
fn a_reconcile_after_a_failure_is_a_retry() {
    let mut world = World::new();
    world.see(Deployment, "a/job", &json!({}));
    for outcome in [Outcome::Failed, Outcome::Unchanged, Outcome::CleanupWaiting, Outcome::CleanupFailed] {
        world.reconcile(Deployment, "a/job", outcome);
    }
    let count = |name| values(&world, &format!("namespace_resource_JOSDK_Reconciliation{name}_Count")).concat();
    assert_eq!(["", "_finished", "_failed", "_retries", "_cleanup"].map(count), ["4", "4", "2", "1", ""]);
    assert_eq!(values(&world, "namespace_JOSDK_cleanup_finalizerNotRemoved_TimeSeconds_count"), ["1"]);
}

#[test]
fn a_request_fails_without_a_reply_or_with_a_bad_one() {
    let mut world = World::new();
    let replies = [Reply::Status(StatusCode::OK), Reply::Status(StatusCode::CONFLICT), Reply::Missing];
    for (reply, seconds) in replies.into_iter().zip([1, 4, 5]) {
        world.system.request_ended(&Method::PUT, reply, Duration::from_secs(seconds), world.now);
    }
    world.now = world.now + Duration::from_secs(5);
    let classes = ("kubernetes.operator.kubernetes.client.metrics.http.response.code.groups.enabled", "true");
    assert_has_lines(
        &short(&world.page(&[classes])),
        &[
            "KubeClient_HttpRequest_PUT_Count{} 3",
            "KubeClient_HttpRequest_NumPerSecond{} 0.05",
            "KubeClient_HttpRequest_Failed_Count{} 2",
            "KubeClient_HttpRequest_Slow_Count{} 1",
            "KubeClient_HttpResponse_Count{} 2",
            "KubeClient_HttpResponse_409_Count{} 1",
            "KubeClient_HttpResponse_4xx_Count{} 1",
            "KubeClient_HttpResponse_5xx_Count{} 0",
            "KubeClient_HttpResponse_TimeNanos{quantile=\"0.5\"} 4000000000.0",
        ],
    );
}

#[test]
fn a_jobs_ages_grow_between_reconciles_and_go_with_its_figures() {
    let mut world = World::new();
    let then = world.now;
    world.see(Deployment, "a/job", &json!({})).set_job(JobFigures {
        state: Some(JobState::Restarting),
        last_checkpoint: Some(then),
        restarts: Some(3),
        moves: 2,
        should_run: Some(true),
        is_rewound: true,
        failed_checkpoints_in_a_row: Some(4),
        blocked: Some(Blocked { reason: "DeletionBlocked".into(), since: then + Duration::from_secs(30) }),
        last_downtime: Some(Duration::from_millis(6500)),
    });
    world.now = then + Duration::from_secs(90);
    let job = r#"resourcename="job",resourcens="a",resourcetype="FlinkDeployment""#;
    assert_has_lines(
        &short(&world.page(&[])).replace(job, "JOB"),
        &[
            "namespace_resource_Job_State_Count{JOB,state=\"RESTARTING\"} 1",
            "namespace_resource_Job_Running{JOB} 0",
            "namespace_resource_Job_LastCheckpoint_AgeSeconds{JOB} 90",
            "namespace_resource_Job_Restarts{JOB} 3",
            "namespace_resource_Job_Moves{JOB} 2",
            "namespace_resource_Job_ShouldRun{JOB} 1",
            "namespace_resource_Job_Rewound{JOB} 1",
            "namespace_resource_Job_Checkpoints_FailedInARow{JOB} 4",
            "namespace_resource_Job_LastUpgrade_DowntimeSeconds{JOB} 6.5",
            "namespace_resource_Blocked_TimeSeconds{reason=\"DeletionBlocked\",JOB} 60",
            "Watch_Sound{kind=\"FlinkDeployment\",watchns=\"ALL\"} 1",
            "Watch_Sound{kind=\"Pod\",watchns=\"slow\"} 0",
            "Watch_InDoubtSeconds{kind=\"Pod\",watchns=\"slow\"} 95",
            "Leader{} 1",
            "Queue_Depth{} 7",
            "Events_Dropped_Count{} 2",
        ],
    );
    world.see(Deployment, "a/job", &json!({})).set_job(JobFigures::default());
    let page = world.page(&[]);
    assert!(!page.contains("resource_Job_") && !page.contains("Blocked"));
}

#[test]
fn each_vertex_has_the_autoscalers_fifteen_series() {
    let mut world = World::new();
    let autoscaler = world.see(Deployment, "a/job", &json!({})).autoscaler();
    autoscaler.scalings += 1;
    autoscaler.vertices =
        vec![VertexFigures { load: 0.5, scale_down_rate_threshold: f64::INFINITY, ..VertexFigures::unknown("ab12") }];
    assert_eq!(world.page(&[]).matches("jobVertexID=\"ab12\"").count(), 15);
    let value = |name| values(&world, &format!("namespace_resource_AutoScaler_{name}")).concat();
    let names = [
        "scalings",
        "jobVertexID_LOAD_Average",
        "jobVertexID_LAG_Current",
        "jobVertexID_SCALE_DOWN_RATE_THRESHOLD_Current",
    ];
    assert_eq!(names.map(value), ["1", "0.5", "NaN", "+Inf"]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_process_reports_its_own_use() {
    let value = |name| values(&World::new(), &format!("Status_{name}")).concat().parse::<f64>().unwrap();
    assert!(value("JVM_CPU_Time") > 0.0 && value("JVM_Threads_Count") >= 1.0);
    assert!((0.0..=1.0).contains(&value("JVM_CPU_Load")));
    assert!((1e6..1e10).contains(&value("Process_Memory_Resident")));
}

#[test]
fn each_switch_removes_its_own_series_alone() {
    let world = World::small();
    let marks = BTreeMap::from([
        ('c', "k8soperator_namespace_Count"),
        ('j', "JOSDK"),
        ('k', "KubeClient"),
        ('l', "Lifecycle_State_STABLE_Count"),
        ('n', "namespace_Lifecycle_Transition"),
        ('p', "Status_JVM"),
        ('s', "FlinkDeployment_Lifecycle_Transition"),
    ]);
    for (switch, removed) in [
        ("resource.metrics", "clns"),
        ("resource.lifecycle.metrics", "lns"),
        ("resource.lifecycle.namespace.histograms", "n"),
        ("josdk.metrics", "j"),
        ("kubernetes.client.metrics", "k"),
        ("jvm.metrics", "p"),
    ] {
        let page = world.page(&[(&format!("kubernetes.operator.{switch}.enabled"), "false")]);
        let gone: String = marks.iter().filter(|(_, mark)| !page.contains(**mark)).map(|(letter, _)| letter).collect();
        assert_eq!(gone, removed, "{switch}");
    }
}

#[test]
fn names_that_are_filtered_to_the_same_label_give_one_series() {
    let mut world = World::new();
    world.see(SessionJob, "a/b-c", &json!({}));
    world.see(SessionJob, "a/b.c", &json!({}));
    let count = |options| world.page(options).matches("AutoScaler_errors{").count();
    assert_eq!([count(&[]), count(&[("filterLabelValueCharacters", "false")])], [1, 2]);
}

#[test]
fn a_tenants_text_stays_within_its_label() {
    let mut world = World::new();
    world.see(Deployment, "a/b", &json!({"status": {"clusterInfo": {"flink-version": "1\"} 9\n\\é"}}}));
    assert!(world.page(&[]).contains(r#"{FlinkVersion="1___9___","#));
    assert!(world.page(&[("filterLabelValueCharacters", "false")]).contains(r#"{FlinkVersion="1\"} 9\n\\é","#));
}

#[test]
fn a_large_page_comes_in_small_pieces_of_whole_lines() {
    let mut world = World::new();
    (0..1000).for_each(|n| _ = world.see(SessionJob, &format!("a/job-{n}"), &json!({})));
    let pieces: Vec<_> = configure(PROMETHEUS, &[]).unwrap().scraped[0].page(&world).collect();
    assert!(pieces.len() > 10 && pieces.iter().all(|piece| piece.len() < 70_000 && piece.ends_with('\n')));
    assert_eq!(pieces.concat().matches("AutoScaler_errors{").count(), 1000);
}
