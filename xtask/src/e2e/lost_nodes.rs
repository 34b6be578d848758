//! A worker dies, or is cut off from the API server while its pods run on. Reading the trace fails if the job ran twice.

use std::time::Duration;

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::fixtures::JOB;
use super::fixtures::Restored::{self, Everything, LastCheckpoint, Nothing};
use super::warm::warm;
use crate::harness::workers::{FIRST, Workers};
use crate::harness::{DEPLOYMENT, SESSION_JOB, Stage, Trace, condition, eventually, merge, without_ha};

fn on_workers(mut spec: Value) -> Value {
    merge(&mut spec, Workers::placement());
    spec
}

impl Stage {
    /// Kubernetes takes about a minute to give a node up.
    async fn await_replacement(&self) -> Result<()> {
        eventually("another node has a JobManager that is ready", self.patience, async || {
            let pods = self.cluster.list(ObjectKind::Pod, "component=jobmanager").await?;
            let is_new = |pod: &Value| pod["spec"]["nodeName"] != FIRST && condition(pod, "Ready")["status"] == "True";
            Ok(pods.iter().any(is_new).then_some(()))
        })
        .await
    }

    async fn stays_at(&self, runs: usize) -> Result<()> {
        tokio::time::sleep(Duration::from_secs(15)).await;
        ensure!(self.trace(JOB)?.runs.len() == runs, "a run has started while the old pods may still run");
        Ok(())
    }

    async fn waits_for_old_pods(&self, runs: usize) -> Result<()> {
        self.until(DEPLOYMENT, JOB, "waits for its pods", |job| condition(job, "Ready")["reason"] == "Terminating")
            .await?;
        self.stays_at(runs).await
    }

    async fn upgrade_across_a_cut(&mut self, (mode, expected): (&str, Restored), spec: Value) -> Result<()> {
        let workers = Workers::start(self)?;
        self.deploy(mode, on_workers(spec)).await?;
        workers.open_second()?;
        self.cluster.kubectl(&["cordon", FIRST])?;
        Workers::steer("cut", FIRST)?;
        self.edit(JOB, json!({"restartNonce": 1})).await?;
        self.waits_for_old_pods(1).await?;
        Workers::steer("start", FIRST)?;
        self.next_run(1, expected).await.map(drop)
    }
}

/// The old job runs on all the while.
pub(super) async fn cut_off_node_holds_a_stateless_upgrade(stage: &mut Stage) -> Result<()> {
    stage.upgrade_across_a_cut(("stateless", Nothing), warm(without_ha())).await
}

pub(super) async fn cut_off_node_holds_a_savepoint_upgrade(stage: &mut Stage) -> Result<()> {
    stage.upgrade_across_a_cut(("savepoint", Everything), without_ha()).await
}

/// The JobManager can complete no checkpoint without the API server, and its job runs on.
pub(super) async fn cut_off_node_holds_a_last_state_upgrade(stage: &mut Stage) -> Result<()> {
    let at_once = json!({"flinkConfiguration": {"drey.upgrade.checkpoint.timeout": "0 s"}});
    stage.upgrade_across_a_cut(("last-state", LastCheckpoint), at_once).await
}

/// Flink's own recovery runs the job beside the one that is cut off. Drey must add no third run.
pub(super) async fn cut_off_node_of_a_session_job_with_ha(stage: &mut Stage) -> Result<()> {
    let workers = Workers::start(stage)?;
    let _jars = stage.deploy_session(Workers::placement()).await?;
    let job_id = async || anyhow::Ok(stage.job_runs(JOB).await?["status"]["jobStatus"]["jobId"].take());
    let before = job_id().await?;
    workers.open_second()?;
    Workers::steer("cut", FIRST)?;
    stage.await_replacement().await?;
    let runs = || anyhow::Ok(Trace::parse_overlapping(&stage.trace_text(JOB))?.runs);
    eventually("Flink has recovered the job", stage.patience, async || Ok((runs()?.len() > 1).then_some(()))).await?;
    ensure!(job_id().await? == before, "the job was submitted again");
    ensure!(matches!(&runs()?[..], [_, new] if new.restored > 0), "the runs are {:?}", runs()?);
    Ok(())
}

pub(super) async fn cut_off_node_of_a_session_job_without_ha(stage: &mut Stage) -> Result<()> {
    let workers = Workers::start(stage)?;
    let _jars = stage.deploy_session(on_workers(without_ha())).await?;
    workers.open_second()?;
    Workers::steer("cut", FIRST)?;
    stage.await_replacement().await?;
    stage.stays_at(1).await?;
    stage.cluster.patch(SESSION_JOB, JOB, &json!({"spec": {"restartNonce": 1}})).await?;
    stage.stays_at(1).await?;
    Workers::steer("start", FIRST)?;
    stage.next_run_of(JOB, 1, LastCheckpoint).await.map(drop)
}

pub(super) async fn dead_node_holds_an_upgrade_until_it_is_deleted(stage: &mut Stage) -> Result<()> {
    let workers = Workers::start(stage)?;
    stage.deploy("savepoint", Workers::placement()).await?;
    workers.open_second()?;
    Workers::steer("kill", FIRST)?;
    stage.next_run(1, LastCheckpoint).await?;
    stage.edit(JOB, json!({"restartNonce": 1})).await?;
    stage.waits_for_old_pods(2).await?;
    stage.cluster.kubectl(&["delete", "node", FIRST])?;
    stage.next_run(2, Everything).await.map(drop)
}
