//! One operator is killed in the middle of something, and the other has to finish it.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use drey_flink::ObjectKind;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::fixtures::JOB;
use super::relay::{BOTH_WAYS, Relay, TIME_TO_DO_HARM, Who, restart};
use crate::e2e::Restored::{self, Everything, LastCheckpoint};
use crate::harness::{DEPLOYMENT, SNAPSHOT, Stage, condition, eventually};

const JOB_MANAGER: (ObjectKind, &str) = (ObjectKind::Deployment, JOB);

pub(super) async fn mid_savepoint_stop(stage: &mut Stage) -> Result<()> {
    let mut relay = Relay::with_javas_job(stage, "savepoint", json!({})).await?;
    // The Java operator stores nothing before it stops a job, so only the job shows that moment.
    let has_begun = next_savepoint(&relay);
    relay.edit(JOB, restart("savepoint")).await?;
    eventually("a savepoint has begun", relay.patience, async || Ok(has_begun().then_some(()))).await?;
    relay.stop(Who::Java, Signal::KILL).await?;
    relay.check_says("restart")?;
    finish(&mut relay, Who::Drey, "the stop is sent", 1, Everything).await?;

    relay.edit(JOB, restart("savepoint")).await?;
    let is_stopping = |job: &Value| condition(job, "Reconciling")["reason"] == "Savepointing";
    relay.kill_when(Who::Drey, (DEPLOYMENT, JOB), is_stopping).await?;
    finish(&mut relay, Who::Java, "the stop is stored", 2, Everything).await
}

pub(super) async fn mid_last_state_stop(stage: &mut Stage) -> Result<()> {
    let mut relay = Relay::with_javas_job(stage, "last-state", json!({})).await?;
    for next in BOTH_WAYS {
        let runs = relay.runs()?;
        relay.edit(JOB, restart("last-state")).await?;
        relay.kill_when(next.other(), JOB_MANAGER, |now| now["spec"]["replicas"] == 0).await?;
        finish(&mut relay, next, "the JobManager is scaled to zero", runs, LastCheckpoint).await?;
    }
    Ok(())
}

pub(super) async fn mid_launch(stage: &mut Stage) -> Result<()> {
    let mut relay = Relay::with_javas_job(stage, "savepoint", json!({})).await?;
    let old = relay.cluster.get(ObjectKind::Deployment, JOB).await?;
    relay.edit(JOB, restart("savepoint")).await?;
    let is_new = |now: &Value| !now.is_null() && now["metadata"]["uid"] != old["metadata"]["uid"];
    relay.kill_when(Who::Java, JOB_MANAGER, is_new).await?;
    let has_settings = !relay.cluster.get(ObjectKind::ConfigMap, &format!("flink-config-{JOB}")).await?.is_null();
    let moment = if has_settings { "the new cluster exists" } else { "the new cluster is half made" };
    finish(&mut relay, Who::Drey, moment, 1, Everything).await?;

    // Drey's Deployment is paused until it has its Service, so the quota makes that moment last.
    relay.cluster.kubectl(&["create", "quota", "hold", "--hard=count/services=0"])?;
    relay.edit(JOB, restart("last-state")).await?;
    relay.kill_when(Who::Drey, JOB_MANAGER, |now| now["spec"]["paused"] == true).await?;
    relay.cluster.kubectl(&["delete", "quota", "hold"])?;
    finish(&mut relay, Who::Java, "the new Deployment is still paused", 2, LastCheckpoint).await
}

async fn finish(relay: &mut Relay<'_>, who: Who, moment: &str, runs: usize, expected: Restored) -> Result<()> {
    let left = relay.cluster.get(DEPLOYMENT, JOB).await?["status"].take();
    let (record, job) = (&left["reconciliationStatus"]["state"], &left["jobStatus"]["state"]);
    relay.tell(&format!("{who:?} goes on from where {moment} (record {record}, job {job})"));
    relay.start(who).await?;
    relay.runs_on(runs, expected).await
}

/// As a FlinkStateSnapshot and in the job's status, each way.
pub(super) async fn savepoints_in_flight(relay: &mut Relay<'_>) -> Result<()> {
    let (pods, runs) = (relay.pods(JOB).await?, relay.runs()?);
    for who in BOTH_WAYS {
        let name = leave_snapshot_in_flight(relay, who.other()).await?;
        relay.start(who).await?;
        let files = files_of(relay, &relay.savepoint_of(&name).await?)?;
        // The finalizer is the other's, and so is the duty to dispose of the files.
        relay.cluster.kubectl(&["delete", "flinkstatesnapshot", &name, "--timeout=3m"])?;
        eventually("the savepoint is erased", relay.patience, async || Ok((!files.exists()).then_some(()))).await?;
        relay.tell(&format!("{who:?} completed the snapshot {name}, and disposed of it"));
    }

    relay.edit(JOB, json!({"flinkConfiguration": {"kubernetes.operator.snapshot.resource.enabled": false}})).await?;
    for (nonce, who) in (1..).zip(BOTH_WAYS) {
        let has_begun = next_savepoint(relay);
        relay.edit(JOB, json!({"job": {"savepointTriggerNonce": nonce}})).await?;
        let info = |job: &Value| job["status"]["jobStatus"]["savepointInfo"].clone();
        let is_pending = |job: &Value| info(job)["triggerId"].as_str().is_some_and(|id| !id.is_empty());
        let left = relay.kill_when(who.other(), (DEPLOYMENT, JOB), |job| is_pending(job) && has_begun()).await?;
        ensure!(is_pending(&left), "the savepoint ended before the kill; run this again");
        relay.start(who).await?;
        let is_taken = |job: &Value| info(job)["lastSavepoint"]["triggerNonce"] == nonce;
        let taken = relay.until(DEPLOYMENT, JOB, "has its savepoint", is_taken).await?;
        files_of(relay, &info(&taken)["lastSavepoint"]["location"])?;
        relay.tell(&format!("{who:?} completed the savepoint of nonce {nonce}"));
    }
    tokio::time::sleep(TIME_TO_DO_HARM).await;
    let history =
        relay.cluster.get(DEPLOYMENT, JOB).await?["status"]["jobStatus"]["savepointInfo"]["savepointHistory"].take();
    ensure!(history.as_array().map(Vec::len) == Some(2), "each nonce should give one savepoint: {history}");
    ensure!(relay.pods(JOB).await? == pods && relay.runs()? == runs, "the job was restarted");
    Ok(())
}

/// Whether Flink has begun a savepoint since this call. A stored trigger may be unsent, or not stored yet.
fn next_savepoint(stage: &Stage) -> impl Fn() -> bool + use<> {
    let directory = stage.volume().join("savepoints");
    let count = move || directory.read_dir().map_or(0, Iterator::count);
    let before = count();
    move || count() > before
}

/// A savepoint of this job takes a moment only, so the kill may come too late.
async fn leave_snapshot_in_flight(relay: &mut Relay<'_>, who: Who) -> Result<String> {
    for attempt in 0..5 {
        let name = format!("by-{who:?}-{attempt}").to_lowercase();
        let spec = json!({"jobReference": {"kind": "FlinkDeployment", "name": JOB}, "savepoint": {}});
        let snapshot = json!({"apiVersion": drey_api::API_VERSION, "kind": "FlinkStateSnapshot", "metadata": {"name": name}, "spec": spec});
        let has_begun = next_savepoint(relay);
        relay.cluster.create(SNAPSHOT, &snapshot).await?;
        let left = relay
            .kill_when(who, (SNAPSHOT, &name), |snapshot| snapshot["status"]["triggerId"].is_string() && has_begun())
            .await?;
        if left["status"]["state"] == "IN_PROGRESS" {
            return Ok(name);
        }
        relay.start(who).await?;
    }
    bail!("no savepoint of {who:?}'s was caught in flight")
}

fn files_of(stage: &Stage, location: &Value) -> Result<PathBuf> {
    let path = location.as_str().and_then(|location| location.strip_prefix("file:/data/"));
    let files = stage.volume().join(path.with_context(|| format!("{location} is not on the volume"))?);
    ensure!(files.join("_metadata").exists(), "no savepoint is at {location}");
    Ok(files)
}
