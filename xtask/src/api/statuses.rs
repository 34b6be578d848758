//! A status that is lost, forged or refused.

use std::time::Duration;

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::admission::runs_untouched;
use super::fixtures::{JOB, job, settings};
use super::parity::submit_session_job;
use crate::harness::{DEPLOYMENT, SESSION_JOB, Stage, error_of, eventually};

const REBUILD: &str = "drey.status.rebuild";
const STATUS: &str = "job/status";

fn damages() -> [Value; 4] {
    [
        json!({"status": null}),
        json!({"status": {"reconciliationStatus": {"lastReconciledSpec": null}}}),
        json!({"status": {"jobStatus": {"state": "CANCELED"}}}),
        json!({"status": {"jobStatus": {"state": "FINISHED"}}}),
    ]
}

fn is_whole(job: &Value) -> bool {
    let status = &job["status"];
    status["jobStatus"]["state"] == "RUNNING"
        && status["lifecycleState"] == "STABLE"
        && status["reconciliationStatus"]["lastReconciledSpec"].is_string()
}

pub(super) async fn lost_status_leaves_the_job_running(stage: &mut Stage) -> Result<()> {
    let flink = stage.begin(&[]).await?;
    stage.run_job(JOB, json!({})).await?;
    for damage in damages() {
        stage.cluster.patch(DEPLOYMENT, STATUS, &damage).await?;
        stage.until(DEPLOYMENT, JOB, "has its status back", is_whole).await?;
        runs_untouched(&flink, 1)?;
    }
    for reason in ["StatusLost", "StatusCorrected"] {
        ensure!(stage.event(JOB, reason).await?["type"] == "Warning");
    }

    // Now the cluster is from an earlier generation, and only the user knows that it runs this spec.
    stage.edit(JOB, settings(json!({"kubernetes.operator.job.restart.failed": "true"}))).await?;
    stage.ready(JOB).await?;
    stage.cluster.patch(DEPLOYMENT, STATUS, &json!({"status": null})).await?;
    stage.with_error(JOB, REBUILD).await?;
    stage.edit(JOB, settings(json!({REBUILD: "true"}))).await?;
    stage.ready(JOB).await?;
    runs_untouched(&flink, 1)?;
    stage.restart(JOB).await?;
    ensure!(matches!(flink.starts(JOB)[..], [None, Some(_)]), "the runs: {:?}", flink.starts(JOB));
    Ok(())
}

pub(super) async fn lost_status_of_a_suspended_job_starts_nothing(stage: &mut Stage) -> Result<()> {
    let flink = stage.begin(&[]).await?;
    stage.run_job(JOB, json!({})).await?;
    stage.edit(JOB, json!({"job": {"state": "suspended"}})).await?;
    let path = stage.in_state(JOB, "SUSPENDED").await?["status"]["jobStatus"]["upgradeSavepointPath"].take();
    stage.cluster.patch(DEPLOYMENT, STATUS, &json!({"status": null})).await?;
    stage
        .until(DEPLOYMENT, JOB, "has its path back", |job| job["status"]["jobStatus"]["upgradeSavepointPath"] == path)
        .await?;

    // Only the operator's memory had a copy.
    stage.kill_operator();
    stage.cluster.patch(DEPLOYMENT, STATUS, &json!({"status": null})).await?;
    stage.start_operator(&[]).await?;
    stage.with_error(JOB, "Manual restore required").await?;
    stage.edit(JOB, json!({"job": {"state": "running"}})).await?;
    ensure!(error_of(&stage.in_state(JOB, "FAILED").await?).contains(REBUILD), "no way out is named");

    stage.edit(JOB, json!({"job": {"initialSavepointPath": path}, "flinkConfiguration": {REBUILD: "true"}})).await?;
    stage.ready(JOB).await?;
    ensure!(json!(flink.starts(JOB)) == json!([null, path]), "the runs: {:?}", flink.starts(JOB));
    Ok(())
}

/// The job may have run on since the backup, so its storage says nothing of its newest state.
pub(super) async fn storage_is_not_searched_for_a_status_from_a_backup(stage: &mut Stage) -> Result<()> {
    let _flink = stage.begin(&[]).await?;
    let backup = stage.run_job(JOB, json!({})).await?;
    stage.cluster.delete(ObjectKind::Deployment, JOB).await?;
    let searchers = async |stage: &Stage| stage.cluster.list(ObjectKind::Pod, "component=state-search").await;
    eventually("a search has begun", stage.patience, async || Ok(searchers(stage).await?.pop())).await?;
    stage.cluster.delete(DEPLOYMENT, JOB).await?;
    let is_cleared = async || Ok(searchers(stage).await?.is_empty().then_some(()));
    eventually("the search has gone with its resource", stage.patience, is_cleared).await?;

    stage.kill_operator();
    // A creation time has whole seconds.
    tokio::time::sleep(Duration::from_secs(1)).await;
    stage.cluster.create(DEPLOYMENT, &job(JOB, json!({}))).await?;
    stage.cluster.patch(DEPLOYMENT, STATUS, &json!({"status": backup["status"]})).await?;
    stage.start_operator(&[]).await?;
    stage.with_error(JOB, "Manual restore required").await?;
    ensure!(searchers(stage).await?.is_empty(), "the storage is searched");
    Ok(())
}

pub(super) async fn lost_status_of_a_session_job_runs_it_once(stage: &mut Stage) -> Result<()> {
    let (flink, _jars) = submit_session_job(stage, json!({})).await?;
    stage.job_runs(JOB).await?;
    for damage in damages() {
        stage.cluster.patch(SESSION_JOB, STATUS, &damage).await?;
        stage.until(SESSION_JOB, JOB, "has its status back", is_whole).await?;
        let runs = flink.site("session", |site| (site.starts().len(), site.live_jobs()));
        ensure!(runs == (1, 1), "after {damage}, the starts and live runs are {runs:?}");
    }
    Ok(())
}

pub(super) async fn refused_status_is_reported_and_a_deletion_ends(stage: &mut Stage) -> Result<()> {
    let flink = stage.begin(&[]).await?;
    stage.run_job(JOB, json!({})).await?;
    let is_same = "object.status.reconciliationStatus == oldObject.status.reconciliationStatus \
                   && object.status.lifecycleState == oldObject.status.lifecycleState";
    let statuses = ("flinkdeployments/status", &["UPDATE"][..]);
    let policy = stage.require_of(statuses, is_same, "the status is frozen").await?;
    stage.edit(JOB, json!({"restartNonce": 1})).await?;
    stage.with_error(JOB, "the status is frozen").await?;
    ensure!(stage.event(JOB, "StatusRefused").await?["type"] == "Warning");
    tokio::time::sleep(Duration::from_secs(1)).await;
    runs_untouched(&flink, 1)?;
    drop(policy);
    ensure!(error_of(&stage.ready(JOB).await?).is_empty(), "the error stays");
    runs_untouched(&flink, 2)?;

    stage.edit(JOB, settings(json!({"kubernetes.operator.job.savepoint-on-deletion": "true"}))).await?;
    stage.ready(JOB).await?;
    let _policy = stage.require_of(statuses, "false", "no status at all").await?;
    stage.cluster.delete(DEPLOYMENT, JOB).await?;
    stage.gone(DEPLOYMENT, JOB).await?;
    let kept = stage.event(JOB, "StateKept").await?;
    ensure!(kept["message"].to_string().contains("SYNC_SAVEPOINT"), "the deletion took no savepoint: {kept}");
    stage.no_pods(JOB).await
}
