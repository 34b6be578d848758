use std::time::Duration;

use anyhow::{Context, Result, ensure};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::fixtures::JOB;
use super::fixtures::Restored::{Everything, LastCheckpoint, Nothing};
use crate::harness::{DEPLOYMENT, SNAPSHOT, Stage, condition, error_of, eventually, merge, without_ha};

pub(super) async fn deletion_leaves_nothing_behind(stage: &mut Stage) -> Result<()> {
    stage.deploy("last-state", json!({})).await?;
    stage.cluster.kubectl(&["delete", "flinkdeployment", JOB, "--timeout=2m"])?;
    let left =
        stage.cluster.kubectl(&["get", "deployments,replicasets,pods,services,configmaps,secrets", "-o", "name"])?;
    ensure!(left.trim() == "configmap/kube-root-ca.crt", "left behind: {left}");
    Ok(())
}

pub(super) async fn deletion_with_a_savepoint(stage: &mut Stage) -> Result<()> {
    let mut spec = json!({"flinkConfiguration": {"kubernetes.operator.job.savepoint-on-deletion": true}});
    stage.deploy("stateless", spec.clone()).await?;
    for (runs, cascade) in [(1, "--cascade=background"), (2, "--cascade=foreground")] {
        stage.cluster.kubectl(&["delete", "flinkdeployment", JOB, cascade, "--timeout=3m"])?;
        let snapshots = stage.cluster.list(SNAPSHOT, "").await?;
        ensure!(snapshots.len() == runs, "expected one snapshot for each deletion: {snapshots:?}");
        let path = &snapshots.last().context("no snapshot")?["spec"]["savepoint"]["path"];

        // A foreground deletion takes the cluster first, and Drey brings it back for the savepoint.
        let earlier_runs = stage.trace(JOB)?.runs.len();
        merge(&mut spec, json!({"job": {"initialSavepointPath": path}}));
        stage.cluster.apply(&stage.manifest(JOB, "stateless", spec.clone())?)?;
        stage.next_run(earlier_runs, Everything).await?;
    }
    Ok(())
}

pub(super) async fn suspension_without_ha_leaves_nothing_that_could_rerun(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", without_ha()).await?;
    stage.edit(JOB, json!({"job": {"state": "suspended"}})).await?;
    stage.in_state(JOB, "SUSPENDED").await?;
    let left = stage.cluster.kubectl(&["get", "deployments,pods", "-o", "name"])?;
    ensure!(left.is_empty(), "left behind: {left}");
    stage.upgrade(json!({"job": {"state": "running"}}), Everything).await.map(drop)
}

pub(super) async fn stateless_job_survives_the_loss_of_its_ha_metadata(stage: &mut Stage) -> Result<()> {
    stage.deploy("stateless", json!({})).await?;
    stage.kill_operator();
    stage.cluster.kubectl(&["delete", "deployment", JOB, "--cascade=foreground"])?;
    stage.cluster.kubectl(&["delete", "configmaps", "-l", "app=counter"])?;
    stage.start_operator(&[]).await?;
    stage.next_run(1, Nothing).await.map(drop)
}

/// Flink's JobManager exits a moment after such a failure.
pub(super) async fn failed_restore_names_its_cause(stage: &mut Stage) -> Result<()> {
    let mut spec = without_ha();
    merge(&mut spec, json!({"job": {"initialSavepointPath": "file:///data/absent"}}));
    stage.start_operator(&[]).await?;
    stage.cluster.apply(&stage.manifest(JOB, "savepoint", spec)?)?;
    let failed =
        stage.until(DEPLOYMENT, JOB, "has failed", |job| job["status"]["jobStatus"]["state"] == "FAILED").await?;
    let error = &failed["status"]["error"];
    ensure!(error.as_str().is_some_and(|error| error.contains("/data/absent")), "{error}");
    Ok(())
}

/// A bounded job with a checkpoint interval and no checkpoint directory.
pub(super) async fn finished_job_stays_finished_and_takes_edits(stage: &mut Stage) -> Result<()> {
    let mut spec = without_ha();
    let args = ["700", "/data/counter.trace"];
    merge(&mut spec, json!({"job": {"args": args}, "flinkConfiguration": {"state.checkpoints.dir": null}}));
    stage.deploy("stateless", spec).await?;
    let is_finished = |job: &Value| job["status"]["jobStatus"]["state"] == "FINISHED";
    stage.until(DEPLOYMENT, JOB, "has finished", is_finished).await?;
    stage.no_pods(JOB).await?;
    stage.start_operator(&[]).await?;
    tokio::time::sleep(Duration::from_secs(2)).await;
    let finished = stage.cluster.get(DEPLOYMENT, JOB).await?;
    ensure!(
        is_finished(&finished) && error_of(&finished).is_empty() && condition(&finished, "Ready").is_null(),
        "{finished}"
    );

    stage.edit(JOB, json!({"flinkConfiguration": {"turn": "1"}})).await?;
    stage.next_run_of(JOB, 1, Nothing).await.map(drop)
}

pub(super) async fn failed_job_is_restored_from_its_last_checkpoint(stage: &mut Stage) -> Result<()> {
    stage.deploy("last-state", json!({"flinkConfiguration": {"restart-strategy.type": "none", "heartbeat.timeout": "10000", "heartbeat.interval": "2000"}})).await?;
    stage.delete_pods("taskmanager").await?;
    let failed = stage.in_state(JOB, "FAILED").await?;
    ensure!(
        error_of(&failed).contains("NoRestartBackoffTimeStrategy")
            && condition(&failed, "Stalled")["reason"] == "JobFailed",
        "{failed}"
    );
    stage.event(JOB, "JobException").await?;

    // The end and its error outlast the JobManager that saw them.
    let pods = stage.pods(JOB).await?;
    stage.delete_pods("jobmanager").await?;
    eventually("another JobManager is ready", stage.patience, async || {
        let job_managers = stage.cluster.list(ObjectKind::Pod, "component=jobmanager").await?;
        let is_new = |pod: &&Value| {
            !pods.contains(&pod["metadata"]["uid"]) && pod["status"]["containerStatuses"][0]["ready"] == true
        };
        Ok(job_managers.iter().find(is_new).map(drop))
    })
    .await?;
    stage.edit(JOB, json!({"flinkConfiguration": {"kubernetes.operator.jm-deployment.shutdown-ttl": "1 s"}})).await?;
    stage.no_pods(JOB).await?;
    let later = stage.in_state(JOB, "FAILED").await?;
    ensure!(later["status"]["error"] == failed["status"]["error"], "the error changed: {later}");
    stage.upgrade(json!({"restartNonce": 1}), LastCheckpoint).await.map(drop)
}
