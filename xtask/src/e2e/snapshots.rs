use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::fixtures::JOB;
use crate::harness::{SNAPSHOT, Stage, eventually};

impl Stage {
    /// The directories of the completed snapshots with these labels, once there are `count`.
    pub(super) async fn completed(&self, labels: &str, count: usize) -> Result<Vec<(String, PathBuf)>> {
        let found = eventually(&format!("{count} snapshots with {labels} are completed"), self.patience, async || {
            let found = self.cluster.list(SNAPSHOT, &format!("snapshot.state=COMPLETED,{labels}")).await?;
            Ok((found.len() >= count).then_some(found))
        })
        .await?;
        let located = |snapshot: Value| {
            let path = snapshot["status"]["path"].as_str()?.strip_prefix("file:/data/")?;
            Some((snapshot["metadata"]["name"].as_str()?.to_owned(), self.volume().join(path)))
        };
        found.into_iter().map(|snapshot| located(snapshot).context("a snapshot has no path")).collect()
    }
}

pub(super) async fn savepoints_checkpoints_and_disposal(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", json!({})).await?;
    let pods = stage.pods(JOB).await?;
    stage.cluster.apply(&json!({
        "apiVersion": drey_api::API_VERSION,
        "kind": "FlinkStateSnapshot",
        "metadata": {"name": "by-hand", "labels": {"by": "hand"}},
        "spec": {"jobReference": {"kind": "FlinkDeployment", "name": JOB}, "savepoint": {}},
    }))?;
    let (_, by_hand) = stage.completed("by=hand", 1).await?.remove(0);
    ensure!(by_hand.join("_metadata").exists(), "no savepoint is at {}", by_hand.display());
    stage.cluster.kubectl(&["delete", "flinkstatesnapshot", "by-hand", "--timeout=1m"])?;
    eventually("the savepoint is erased", stage.patience, async || Ok((!by_hand.exists()).then_some(()))).await?;

    stage.edit(JOB, json!({"job": {"savepointTriggerNonce": 1, "checkpointTriggerNonce": 1}})).await?;
    let manual = stage.completed("snapshot.trigger-type=MANUAL", 2).await?;
    ensure!(manual.len() == 2 && manual[0].1.to_string_lossy().contains("/chk-") && manual[1].1.exists(), "{manual:?}");

    let periodic = json!({
        "kubernetes.operator.periodic.savepoint.interval": "0/3 * * * * ?",
        "kubernetes.operator.savepoint.history.max.count": 2,
        "kubernetes.operator.savepoint.dispose-on-delete": true,
    });
    stage.edit(JOB, json!({ "flinkConfiguration": periodic })).await?;
    let (oldest, files) = stage.completed("snapshot.trigger-type=PERIODIC", 1).await?.remove(0);
    stage.gone(SNAPSHOT, &oldest).await?;
    eventually("the oldest savepoint is erased", stage.patience, async || Ok((!files.exists()).then_some(()))).await?;

    let in_status = json!({"kubernetes.operator.periodic.savepoint.interval": null, "kubernetes.operator.snapshot.resource.enabled": false});
    stage.edit(JOB, json!({"flinkConfiguration": in_status, "job": {"savepointTriggerNonce": 2}})).await?;
    let is_recorded = |job: &Value| job["status"]["jobStatus"]["savepointInfo"]["lastSavepoint"]["triggerNonce"] == 2;
    stage.until(crate::harness::DEPLOYMENT, JOB, "has a savepoint in its status", is_recorded).await?;
    ensure!(stage.pods(JOB).await? == pods, "a snapshot restarted the job");
    Ok(())
}
