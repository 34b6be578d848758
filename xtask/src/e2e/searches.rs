//! Jobs whose state only a search of their storage can find.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use drey_flink::ObjectKind;
use http::Method;
use serde_json::{Value, json};

use super::fixtures::JOB;
use super::fixtures::Restored::{Everything, LastCheckpoint, Nothing};
use crate::harness::{DEPLOYMENT, Stage, condition, error_of, eventually, merge, without_ha};

const SEARCHERS: &str = "component=state-search";

impl Stage {
    pub(super) async fn search_has_ended(&self) -> Result<()> {
        self.event(JOB, "StateFound").await?;
        eventually("nothing is left of the search", self.patience, async || {
            let left = self.cluster.kubectl(&["get", "pods,configmaps", "-l", SEARCHERS, "-o", "name"])?;
            Ok(left.is_empty().then_some(()))
        })
        .await
    }

    async fn job_id(&self) -> Result<String> {
        Ok(serde_json::from_value(self.cluster.get(DEPLOYMENT, JOB).await?["status"]["jobStatus"]["jobId"].take())?)
    }
}

pub(super) async fn deleted_cluster_without_ha_is_recovered(stage: &mut Stage) -> Result<()> {
    let mut spec = without_ha();
    merge(&mut spec, json!({"flinkConfiguration": {"state.checkpoints.num-retained": 12}}));
    stage.deploy("savepoint", spec).await?;
    stage.cluster.delete(ObjectKind::Deployment, JOB).await?;
    stage.next_run(1, LastCheckpoint).await?;
    stage.search_has_ended().await?;

    // A search that fails says why, and starts nothing.
    let directory = stage.volume().join("checkpoints").join(stage.job_id().await?);
    stage.kill_operator();
    stage.cluster.kubectl(&["delete", "deployment", JOB, "--cascade=foreground"])?;
    fs::set_permissions(&directory, fs::Permissions::from_mode(0o000))?;
    stage.start_operator(&[]).await?;
    let stalled = stage.with_error(JOB, "Cannot list").await?;
    ensure!(error_of(&stalled).contains("Manual restore required"), "{stalled}");
    fs::set_permissions(&directory, fs::Permissions::from_mode(0o777))?;
    stage.next_run(2, LastCheckpoint).await?;
    stage.search_has_ended().await
}

pub(super) async fn savepoint_of_a_lost_stop_is_found(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", json!({})).await?;
    let id = stage.job_id().await?;
    stage.edit(JOB, json!({"restartNonce": 1})).await?;
    stage
        .until(DEPLOYMENT, JOB, "is stopping", |job| condition(job, "Reconciling")["reason"] == "Savepointing")
        .await?;
    stage.kill_operator();
    let record =
        stage.cluster.get(DEPLOYMENT, JOB).await?["status"]["reconciliationStatus"]["lastReconciledSpec"].take();
    let record: Value = serde_json::from_str(record.as_str().context("there is no record")?)?;
    let trigger = &record["drey"]["stop"]["trigger"];
    ensure!(trigger.is_string(), "the operator got past the stop: {record}");
    // The operator may have died before it sent the request, and Flink takes each trigger id once.
    let stop = format!("{}/{JOB}-rest:8081/proxy/jobs/{id}/stop", stage.cluster.path(ObjectKind::Service));
    stage.cluster.request(Method::POST, &stop, &json!({ "triggerId": trigger })).await?;
    stage.gone(ObjectKind::ConfigMap, &format!("{JOB}-{id}-config-map")).await?;
    stage.cluster.kubectl(&["delete", "deployment", JOB, "--cascade=foreground"])?;

    stage.start_operator(&[]).await?;
    stage.next_run(1, Everything).await?;
    ensure!(stage.restore_path().await?.contains("/savepoint-"), "the job did not restore its savepoint");
    stage.search_has_ended().await
}

pub(super) async fn job_that_finished_unseen_is_not_run_again(stage: &mut Stage) -> Result<()> {
    let mut spec = without_ha();
    merge(&mut spec, json!({"job": {"args": ["1500", "/data/counter.trace"]}}));
    stage.deploy("savepoint", spec).await?;
    stage.kill_operator();
    let job = format!("/jobs/{}", stage.job_id().await?);
    let has_finished = async || Ok((stage.ask_flink(JOB, &job).await?["state"] == "FINISHED").then_some(()));
    eventually("the job has finished", stage.patience, has_finished).await?;
    tokio::time::sleep(Duration::from_secs(2)).await;
    stage.cluster.kubectl(&["delete", "deployment", JOB, "--cascade=foreground"])?;

    stage.start_operator(&[]).await?;
    stage.with_error(JOB, "found no checkpoint").await?;
    ensure!(stage.trace(JOB)?.runs.len() == 1, "the job was started again");
    stage.edit(JOB, json!({"job": {"upgradeMode": "stateless"}})).await?;
    stage.next_run_of(JOB, 1, Nothing).await?;
    ensure!(stage.cluster.list(ObjectKind::Pod, SEARCHERS).await?.is_empty(), "the search's pod is left");
    Ok(())
}

pub(super) async fn deleted_cluster_that_never_started_keeps_the_state(stage: &mut Stage) -> Result<()> {
    let mut spec = without_ha();
    merge(&mut spec, json!({"flinkConfiguration": {"drey.upgrade.image-pull.timeout": "0 s"}}));
    stage.deploy("savepoint", spec).await?;
    let image = stage.cluster.get(DEPLOYMENT, JOB).await?["spec"]["image"].take();
    stage.edit(JOB, json!({"image": "flink:absent", "imagePullPolicy": "Never"})).await?;
    stage.with_error(JOB, "The JobManager cannot start").await?;
    stage.cluster.delete(ObjectKind::Deployment, JOB).await?;
    stage.with_error(JOB, "for its state, and cannot start: ErrImageNeverPull").await?;
    stage.upgrade(json!({ "image": image }), Everything).await.map(drop)
}
