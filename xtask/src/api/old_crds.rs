//! The lifecycle on CRDs like those of the Java operator 1.6, which drop fields of the status.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::fixtures::{Flink, JOB, settings};
use crate::harness::{DEPLOYMENT, Stage, error_of, eventually, merge};

const CRD: &str = "flinkdeployments.flink.apache.org";
const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema/properties";
/// What those CRDs lack, by the path of its parent in the schema.
const NEWER_FIELDS: [(&str, &str); 5] = [
    ("status", "conditions"),
    ("status", "observedGeneration"),
    ("status/properties/jobStatus", "upgradeSavepointPath"),
    ("status/properties/jobStatus", "checkpointInfo"),
    ("spec/properties/job", "savepointRedeployNonce"),
];

/// On the newest Flink that those CRDs know.
fn job(name: &str, changes: Value) -> Value {
    let mut job = super::fixtures::job(name, changes);
    merge(&mut job["spec"], json!({"flinkVersion": "v1_18"}));
    job
}

fn aged(mut crd: Value) -> Result<Value> {
    for (parent, field) in NEWER_FIELDS {
        let fields = crd.pointer_mut(&format!("{SCHEMA}/{parent}/properties")).and_then(Value::as_object_mut);
        fields.context("the CRD has another shape")?.remove(field);
    }
    let states = crd.pointer_mut(&format!("{SCHEMA}/status/properties/lifecycleState/enum"));
    states.and_then(Value::as_array_mut).context("the CRD lists no states")?.retain(|state| state != "DELETING");
    Ok(crd)
}

impl Stage {
    /// Returns once the API server uses the new schema.
    async fn replace_crd(&self, crd: &Value) -> Result<()> {
        self.cluster.kubectl_with(&["replace", "-f", "-"], &crd.to_string())?;
        let is_known =
            crd.pointer(&format!("{SCHEMA}/spec/properties/job/properties/savepointRedeployNonce")).is_some();
        let probe = job("probe", json!({"job": {"savepointRedeployNonce": 1}}));
        let path = self.cluster.path(DEPLOYMENT) + "?dryRun=All";
        eventually("the schema is in force", self.patience, async || {
            let stored = self.cluster.request(http::Method::POST, &path, &probe).await?;
            Ok((stored["spec"]["job"]["savepointRedeployNonce"].is_number() == is_known).then_some(()))
        })
        .await
    }

    /// The path that the job's run with this number restored, once that run is stable.
    async fn stable_run(&self, flink: &Flink, name: &str, number: usize) -> Result<Option<String>> {
        let is_stable = |job: &Value| {
            flink.starts(name).len() >= number
                && job["status"]["lifecycleState"] == "STABLE"
                && error_of(job).is_empty()
        };
        self.until(DEPLOYMENT, name, "is stable", is_stable).await?;
        let mut starts = flink.starts(name);
        ensure!(starts.len() == number, "{name} was started too often: {starts:?}");
        Ok(starts.pop().flatten())
    }
}

pub(super) async fn lifecycle_on_the_oldest_crds(stage: &mut Stage) -> Result<()> {
    let mut crd: Value = serde_json::from_str(&stage.cluster.kubectl(&["get", "crd", CRD, "-o", "json"])?)?;
    crd["metadata"] = json!({"name": CRD});
    stage.replace_crd(&aged(crd.clone())?).await?;
    let cluster = stage.cluster.clone();
    let without_snapshots = cluster.without_crd("flinkstatesnapshots", lifecycle(stage));
    let outcome = cluster.without_crd("flinkbluegreendeployments", without_snapshots).await;
    stage.replace_crd(&crd).await?;
    outcome
}

async fn lifecycle(stage: &mut Stage) -> Result<()> {
    let options = [("kubernetes.operator.reconcile.interval", "500 ms")];
    let flink = stage.begin(&options).await?;
    stage.cluster.create(DEPLOYMENT, &job(JOB, json!({}))).await?;
    stage.stable_run(&flink, JOB, 1).await?;
    stage.edit(JOB, json!({"restartNonce": 1})).await?;
    let first = stage.stable_run(&flink, JOB, 2).await?.context("the upgrade started the job empty")?;

    stage.cluster.create(DEPLOYMENT, &job("copy", json!({"job": {"initialSavepointPath": first}}))).await?;
    let restored = stage.stable_run(&flink, "copy", 1).await?;
    ensure!(restored.as_ref() == Some(&first), "`initialSavepointPath` gave {restored:?}");

    stage.edit(JOB, json!({"job": {"state": "suspended"}})).await?;
    let suspended = stage.until(DEPLOYMENT, JOB, "is suspended", |it| it["status"]["lifecycleState"] == "SUSPENDED");
    let for_java = suspended.await?["status"]["jobStatus"]["savepointInfo"]["lastSavepoint"]["location"].take();
    stage.start_operator(&options).await?;
    stage.edit(JOB, json!({"job": {"state": "running"}})).await?;
    let second = stage.stable_run(&flink, JOB, 3).await?.context("the resume started the job empty")?;
    ensure!(second != first && for_java == second, "restored {second} after {first}; the status had {for_java}");

    stage.edit(JOB, json!({"job": {"upgradeMode": "last-state"}, "restartNonce": 2})).await?;
    stage.stable_run(&flink, JOB, 4).await?.context("the last-state upgrade started the job empty")?;

    stage.edit(JOB, settings(json!({"kubernetes.operator.job.savepoint-on-deletion": "true"}))).await?;
    for name in [JOB, "copy"] {
        stage.cluster.delete(DEPLOYMENT, name).await?;
        stage.gone(DEPLOYMENT, name).await?;
    }
    tokio::time::sleep(Duration::from_millis(500)).await;
    ensure!(!stage.log().contains("STATUSREFUSED"), "a write was refused");
    Ok(())
}
