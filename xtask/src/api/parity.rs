//! What users of the Java operator rely on after a switch.

use std::time::Duration;

use anyhow::{Result, ensure};
use axum::Router;
use axum::routing::get;
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::fixtures::{Flink, JOB, settings};
use crate::harness::{SESSION_JOB, SNAPSHOT, Server, Stage, error_of, eventually, merge, session_job};

const CLUSTER: &str = "session";
const INTERVAL: (&str, &str) = ("kubernetes.operator.reconcile.interval", "500 ms");

pub(super) async fn savepoint_redeploy_of_a_suspended_job(stage: &mut Stage) -> Result<()> {
    let flink = stage.begin(&[]).await?;
    stage.run_job(JOB, json!({})).await?;
    let older = stage.restart(JOB).await?["status"]["jobStatus"]["upgradeSavepointPath"].take();
    stage.edit(JOB, json!({"job": {"state": "suspended"}})).await?;
    let newer = stage.in_state(JOB, "SUSPENDED").await?["status"]["jobStatus"]["upgradeSavepointPath"].take();
    ensure!(older.is_string() && older != newer, "the job has only the savepoint {newer}");

    stage.edit(JOB, json!({"job": {"initialSavepointPath": older, "savepointRedeployNonce": 1}})).await?;
    stage.in_state(JOB, "SUSPENDED").await?;
    ensure!(flink.starts(JOB).len() == 2, "the redeploy started a suspended job");
    stage.edit(JOB, json!({"job": {"state": "running"}})).await?;
    stage.ready(JOB).await?;
    let starts = flink.starts(JOB);
    ensure!(starts.len() == 3 && starts[2].as_deref() == older.as_str(), "expected a run from {older}: {starts:?}");
    Ok(())
}

pub(super) async fn submit_session_job(stage: &mut Stage, changes: Value) -> Result<(Flink, Server)> {
    let jars = Server::start(Router::new().route("/job.jar", get("a jar"))).await?;
    let schemes = ("kubernetes.operator.user.artifacts.allowed-schemes", "http");
    let trusted = ("kubernetes.operator.user.artifacts.allowed-uri-prefixes", &*jars.url);
    let flink = stage.begin(&[schemes, trusted, INTERVAL]).await?;
    stage.run_job(CLUSTER, json!({"job": null})).await?;
    let mut job = session_job(JOB, CLUSTER, &format!("{}/job.jar", jars.url));
    merge(&mut job["spec"], changes);
    stage.cluster.create(SESSION_JOB, &job).await?;
    Ok((flink, jars))
}

pub(super) async fn session_job_that_ends_at_once_runs_once(stage: &mut Stage) -> Result<()> {
    let (flink, _jars) = submit_session_job(stage, json!({"job": {"upgradeMode": "stateless"}})).await?;
    eventually("the job has started and finished", stage.patience, async || {
        let has_started = !flink.starts(CLUSTER).is_empty();
        if has_started {
            flink.stand_in.befall(&flink.namespace, CLUSTER, drey_sim::flink::Job::finish);
        }
        Ok(has_started.then_some(()))
    })
    .await?;
    let has_finished = |job: &Value| job["status"]["jobStatus"]["state"] == "FINISHED";
    stage.until(SESSION_JOB, JOB, "has finished", has_finished).await?;
    // Several reconciliations, in which the job could be submitted again.
    tokio::time::sleep(Duration::from_secs(2)).await;
    let job = stage.cluster.get(SESSION_JOB, JOB).await?;
    let is_settled = has_finished(&job) && job["status"]["lifecycleState"] == "STABLE" && error_of(&job).is_empty();
    ensure!(is_settled && flink.starts(CLUSTER).len() == 1, "runs: {:?}; {}", flink.starts(CLUSTER), job["status"]);
    Ok(())
}

pub(super) async fn snapshot_goes_to_the_session_jobs_own_directory(stage: &mut Stage) -> Result<()> {
    let _running = submit_session_job(stage, settings(json!({"state.savepoints.dir": "file:///data/own"}))).await?;
    stage.job_runs(JOB).await?;
    let spec = json!({"jobReference": {"kind": "FlinkSessionJob", "name": JOB}, "savepoint": {}});
    let snapshot = json!({"apiVersion": drey_api::API_VERSION, "kind": "FlinkStateSnapshot", "metadata": {"name": "one"}, "spec": spec});
    stage.cluster.create(SNAPSHOT, &snapshot).await?;
    let done =
        stage.until(SNAPSHOT, "one", "is completed", |snapshot| snapshot["status"]["state"] == "COMPLETED").await?;
    let path = done["status"]["path"].as_str().unwrap_or_default();
    ensure!(path.contains("/data/own/"), "the savepoint is at {path}");
    Ok(())
}

pub(super) async fn difference_is_announced_for_the_java_operators_job(stage: &mut Stage) -> Result<()> {
    const REASON: &str = "DiffersFromJavaOperator";
    const LAUNCH_ANNOTATION: &str = "drey.flink.apache.org/launch";
    const DRAIN: &str = "kubernetes.operator.job.drain-on-savepoint-deletion";
    let _flink = stage.begin(&[INTERVAL]).await?;
    for name in ["dreys", "javas"] {
        stage.run_job(name, settings(json!({DRAIN: true}))).await?;
    }
    stage.kill_operator();
    let as_javas = json!({"metadata": {"annotations": {LAUNCH_ANNOTATION: null}}});
    stage.cluster.patch(ObjectKind::Deployment, "javas", &as_javas).await?;
    stage.start_operator(&[INTERVAL]).await?;
    let event = stage.event("javas", REASON).await?;
    ensure!(event["message"].to_string().contains(DRAIN), "{event}");
    tokio::time::sleep(Duration::from_secs(2)).await;
    let mut events = stage.events().await?;
    events.retain(|event| event["reason"] == REASON);
    ensure!(events.len() == 1 && events[0]["count"] == 1, "expected one Event, once: {events:?}");
    Ok(())
}
