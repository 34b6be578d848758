//! Deletion always ends, or says why.

use anyhow::{Result, ensure};
use drey_sim::flink::SavepointLuck;
use http::Method;
use serde_json::{Value, json};

use super::fixtures::{Flink, JOB, settings};
use crate::harness::{DEPLOYMENT, SNAPSHOT, Stage, condition, error_of, eventually};

async fn job_that_wants_a_savepoint(stage: &mut Stage) -> Result<Flink> {
    let flink = stage.begin(&[]).await?;
    stage.run_job(JOB, settings(json!({"kubernetes.operator.job.savepoint-on-deletion": "true"}))).await?;
    Ok(flink)
}

async fn is_blocked(stage: &Stage, why: &str) -> Result<()> {
    let resource = stage.with_error(JOB, why).await?;
    ensure!(condition(&resource, "DeletionBlocked")["status"] == "True", "no condition says so");
    ensure!(error_of(&resource).contains("drey.deletion.savepoint-timeout"), "the error gives no way out");
    ensure!(stage.event(JOB, "DeletionBlocked").await?["type"] == "Warning");
    Ok(())
}

async fn leaves_its_savepoint(stage: &Stage) -> Result<()> {
    stage.gone(DEPLOYMENT, JOB).await?;
    let snapshots = stage.cluster.list(SNAPSHOT, "").await?;
    let is_final = |snapshot: &Value| snapshot["spec"]["savepoint"]["path"].to_string().contains("SYNC_SAVEPOINT");
    ensure!(snapshots.iter().any(is_final), "no snapshot names the savepoint: {snapshots:?}");
    stage.no_pods(JOB).await
}

pub(super) async fn blocked_deletion_says_why_and_ends(stage: &mut Stage) -> Result<()> {
    let flink = job_that_wants_a_savepoint(stage).await?;
    flink.site(JOB, |site| site.lacks_slots = true);
    stage.cluster.delete(DEPLOYMENT, JOB).await?;
    is_blocked(stage, "the job is RESTARTING").await?;
    flink.site(JOB, |site| site.lacks_slots = false);
    leaves_its_savepoint(stage).await
}

pub(super) async fn savepoint_timeout_lets_it_go(stage: &mut Stage) -> Result<()> {
    let flink = job_that_wants_a_savepoint(stage).await?;
    flink.site(JOB, |site| site.savepoints = SavepointLuck::Fail);
    stage.cluster.delete(DEPLOYMENT, JOB).await?;
    is_blocked(stage, "IO-problem").await?;
    stage.edit(JOB, settings(json!({"drey.deletion.savepoint-timeout": "1 s"}))).await?;
    stage.gone(DEPLOYMENT, JOB).await?;
    let event = stage.event(JOB, "SavepointSkipped").await?;
    ensure!(event["message"].to_string().contains("/checkpoints"), "the Event names no state: {}", event["message"]);
    stage.no_pods(JOB).await
}

pub(super) async fn foreground_deletion(stage: &mut Stage) -> Result<()> {
    let flink = job_that_wants_a_savepoint(stage).await?;
    // Long enough for the garbage collector to take the cluster first, if it could.
    flink.site(JOB, |site| site.lacks_slots = true);
    stage.cluster.kubectl(&["delete", "flinkdeployment", JOB, "--cascade=foreground", "--wait=false"])?;
    stage.with_error(JOB, "The deletion waits").await?;
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    flink.site(JOB, |site| site.lacks_slots = false);
    leaves_its_savepoint(stage).await
}

pub(super) async fn terminating_namespace(stage: &mut Stage) -> Result<()> {
    let flink = job_that_wants_a_savepoint(stage).await?;
    flink.site(JOB, |site| site.savepoints = SavepointLuck::Fail);
    let path = format!("/api/v1/namespaces/{}", stage.cluster.namespace);
    stage.cluster.request(Method::DELETE, &path, &Value::Null).await?;
    let is_gone = async || Ok(stage.cluster.request(Method::GET, &path, &Value::Null).await?.is_null().then_some(()));
    eventually("the namespace is gone", stage.patience, is_gone).await?;
    ensure!(stage.log().lines().any(|line| line.contains("SAVEPOINTSKIPPED") && line.contains("/checkpoints")));
    Ok(())
}
