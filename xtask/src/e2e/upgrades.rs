use std::time::Duration;

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::fixtures::Restored::{Count, Everything, LastCheckpoint, Nothing};
use super::fixtures::{JOB, Restored};
use crate::harness::{DEPLOYMENT, SNAPSHOT, Stage, condition, eventually, without_ha};

pub(super) const MODES: [(&str, Restored); 3] =
    [("savepoint", Everything), ("last-state", LastCheckpoint), ("stateless", Nothing)];

pub(super) async fn each_upgrade_mode(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", json!({})).await?;
    for (mode, expected) in MODES {
        let trace = stage
            .upgrade(json!({"job": {"upgradeMode": mode}, "flinkConfiguration": {"turn": mode}}), expected)
            .await?;
        println!("       {mode}: down for {:.1} s", trace.downtime().unwrap_or_default().as_secs_f64());
    }
    stage.upgrade(json!({"job": {"upgradeMode": "savepoint"}, "restartNonce": 1}), Everything).await?;
    let snapshots = stage.cluster.list(SNAPSHOT, "snapshot.trigger-type=UPGRADE,snapshot.state=COMPLETED").await?;
    ensure!(snapshots.len() == 2, "each savepoint upgrade should leave one snapshot: {snapshots:?}");
    for reason in ["Submit", "SpecChanged", "Suspended", "JobStatusChanged"] {
        stage.event(JOB, reason).await?;
    }
    Ok(())
}

pub(super) async fn suspend_and_resume_in_each_mode(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", json!({})).await?;
    for (mode, expected) in MODES {
        stage.edit(JOB, json!({"job": {"upgradeMode": mode, "state": "suspended"}})).await?;
        let suspended = stage.in_state(JOB, "SUSPENDED").await?;
        ensure!(
            ["Ready", "Reconciling", "Stalled"].iter().all(|name| condition(&suspended, name).is_null()),
            "looks unfinished: {suspended}"
        );
        ensure!(stage.pods(JOB).await?.is_empty(), "a suspended job has pods");
        stage.upgrade(json!({"job": {"state": "running"}}), expected).await?;
    }
    Ok(())
}

pub(super) async fn last_state_without_ha(stage: &mut Stage) -> Result<()> {
    stage.deploy("last-state", without_ha()).await?;
    stage.upgrade(json!({"restartNonce": 1}), LastCheckpoint).await?;
    let path = stage.restore_path().await?;
    ensure!(path.contains("/chk-"), "expected a checkpoint, not {path}");
    Ok(())
}

pub(super) async fn killed_and_deleted_job_manager(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", json!({})).await?;
    stage.delete_pods("jobmanager").await?;
    stage.next_run(1, LastCheckpoint).await?;
    stage.upgrade(json!({"restartNonce": 1}), Everything).await?;

    stage.cluster.delete(ObjectKind::Deployment, JOB).await?;
    stage.next_run(3, LastCheckpoint).await?;
    stage.event(JOB, "RecoverDeployment").await.map(drop)
}

pub(super) async fn operator_killed_in_mid_upgrade(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", json!({})).await?;
    let moments = [
        ("savepoint", "Savepointing", Everything),
        ("savepoint", "Terminating", Everything),
        ("last-state", "Terminating", LastCheckpoint),
        ("last-state", "JobManagerStarting", LastCheckpoint),
    ];
    for (nonce, (mode, reason, expected)) in (1..).zip(moments) {
        let runs = stage.trace(JOB)?.runs.len();
        stage.edit(JOB, json!({"job": {"upgradeMode": mode}, "restartNonce": nonce})).await?;
        stage
            .until(DEPLOYMENT, JOB, &format!("is {reason}"), |job| condition(job, "Reconciling")["reason"] == reason)
            .await?;
        stage.kill_operator();
        tokio::time::sleep(Duration::from_secs(2)).await;
        stage.start_operator(&[]).await?;
        stage.next_run(runs, expected).await?;
    }
    Ok(())
}

pub(super) async fn initial_savepoint_and_redeploy(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", json!({})).await?;
    let count = stage.upgrade(json!({"restartNonce": 1}), Everything).await?.runs[1].restored;
    let path = stage.restore_path().await?;
    stage.upgrade(json!({"job": {"initialSavepointPath": path, "savepointRedeployNonce": 1}}), Count(count)).await?;

    stage.cluster.delete(DEPLOYMENT, JOB).await?;
    stage.gone(DEPLOYMENT, JOB).await?;
    stage.cluster.apply(&stage.manifest(JOB, "stateless", json!({"job": {"initialSavepointPath": path}}))?)?;
    stage.next_run(3, Count(count)).await.map(drop)
}

pub(super) async fn bad_image_keeps_the_state(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", without_ha()).await?;
    let image = stage.cluster.get(DEPLOYMENT, JOB).await?["spec"]["image"].take();
    let pods = stage.pods(JOB).await?;
    stage.edit(JOB, json!({"image": "localhost/absent:1"})).await?;
    stage.with_error(JOB, "could not be pulled").await?;
    ensure!(stage.pods(JOB).await? == pods, "the job was stopped for an image that cannot be pulled");

    stage.edit(JOB, json!({"flinkConfiguration": {"drey.upgrade.image-pull.timeout": "0 s"}})).await?;
    let broken = stage.with_error(JOB, "The JobManager cannot start").await?;
    ensure!(
        broken["status"]["jobManagerDeploymentStatus"] == "ERROR" && condition(&broken, "Ready")["status"] == "False"
    );
    stage.upgrade(json!({ "image": image }), Everything).await.map(drop)
}

pub(super) async fn new_image_is_pulled_first(stage: &mut Stage) -> Result<()> {
    stage.deploy("last-state", json!({})).await?;
    let image = stage.cluster.get(DEPLOYMENT, JOB).await?["spec"]["image"].take();
    let same_by_another_name = format!("docker.io/library/{}", image.as_str().unwrap_or_default());
    stage.upgrade(json!({ "image": same_by_another_name }), LastCheckpoint).await?;
    let events = stage.cluster.kubectl(&["get", "events", "--field-selector=reason=Pulled", "--no-headers"])?;
    ensure!(events.contains(&format!("{JOB}-pull-")), "no pod pulled the image: {events}");
    let pods = stage.cluster.kubectl(&["get", "pods", "-o", "name"])?;
    ensure!(!pods.contains("-pull-"), "the placeholder is left: {pods}");
    Ok(())
}

pub(super) async fn task_managers_start_early(stage: &mut Stage) -> Result<()> {
    let task_managers =
        async |stage: &Stage| stage.cluster.kubectl(&["get", "pods", "-l", "component=taskmanager", "-o", "name"]);
    stage.deploy("last-state", json!({})).await?;
    stage.upgrade(json!({"restartNonce": 1}), LastCheckpoint).await?;
    let early = task_managers(stage).await?;
    ensure!(early.trim() == format!("pod/{JOB}-taskmanager-0-1"), "Flink did not make do with Drey's pod: {early}");

    stage.delete_pods("taskmanager").await?;
    stage.next_run(2, LastCheckpoint).await?;
    let replaced = task_managers(stage).await?;
    ensure!(replaced.trim() == format!("pod/{JOB}-taskmanager-1-1"), "Flink did not replace the pod: {replaced}");

    // This entrypoint runs Flink's own commands, and has none that is named `taskmanager`.
    stage.upgrade(json!({"flinkConfiguration": {"kubernetes.entry.path": "/usr/bin/env"}}), LastCheckpoint).await?;
    let own = task_managers(stage).await?;
    ensure!(own.trim() == format!("pod/{JOB}-taskmanager-1-1"), "Flink did not replace a pod that failed: {own}");
    Ok(())
}

pub(super) async fn rollback_keeps_the_state(stage: &mut Stage) -> Result<()> {
    let options = json!({"kubernetes.operator.deployment.rollback.enabled": true, "kubernetes.operator.deployment.readiness.timeout": "40 s"});
    stage.deploy("last-state", json!({ "flinkConfiguration": options })).await?;
    stage.edit(JOB, json!({"job": {"entryClass": "NoSuchClass"}})).await?;
    stage.next_run_of(JOB, 1, LastCheckpoint).await?;
    stage.in_state(JOB, "ROLLED_BACK").await?;

    let pods = stage.pods(JOB).await?;
    stage.edit(JOB, json!({"job": {"entryClass": null}})).await?;
    stage.ready(JOB).await?;
    ensure!(stage.pods(JOB).await? == pods, "undoing the edit restarted the job");
    Ok(())
}

pub(super) async fn failing_savepoint_leaves_the_job_running(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", json!({})).await?;
    let pods = stage.pods(JOB).await?;
    stage.edit(JOB, json!({"flinkConfiguration": {"state.savepoints.dir": "file:///proc/none"}})).await?;
    stage.with_error(JOB, "The savepoint failed").await?;
    ensure!(stage.pods(JOB).await? == pods, "the cluster was replaced");

    // A failed stop may restart the job's tasks.
    let is_steady = async || Ok(stage.trace(JOB)?.runs.last().filter(|run| run.snapshots.len() >= 2).map(drop));
    eventually("the job has run on", stage.patience, is_steady).await?;
    stage
        .upgrade(json!({"flinkConfiguration": {"state.savepoints.dir": "file:///data/other"}}), Everything)
        .await
        .map(drop)
}

/// The job's trace has a name that only arrives if each layer of quoting is right.
pub(super) async fn arguments_arrive_unchanged(stage: &mut Stage) -> Result<()> {
    let name = r#"a; 'b' "c", d: [e] {f} $HOME \g"#;
    let args: Value = json!(["", " x ", "[y", format!("/data/{name}.trace")]);
    stage.start_operator(&[]).await?;
    let annotations = json!({"kubernetes.jobmanager.annotations.note": "a: b, 'c'"});
    stage.cluster.apply(&stage.manifest(
        JOB,
        "stateless",
        json!({"job": {"args": args}, "flinkConfiguration": annotations}),
    )?)?;
    stage.next_run_of(name, 0, Nothing).await.map(drop)
}
