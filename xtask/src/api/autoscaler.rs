//! The autoscaler's ConfigMap.

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::fixtures::{JOB, settings};
use crate::harness::{DEPLOYMENT, Stage};

const OVERRIDE: &str = "e5a72f353fc1e6bbf3bd96a41384998c:3";

pub(super) async fn stored_overrides_hold_until_a_reset(stage: &mut Stage) -> Result<()> {
    let (nonce, off) =
        (json!({"job": {"autoscalerResetNonce": 1}}), settings(json!({"job.autoscaler.enabled": false})));
    let _flink = stage.begin(&[("kubernetes.operator.reconcile.interval", "1 s")]).await?;
    for (job, reset) in [(JOB, nonce), ("other", off)] {
        // It has no owner, as after the restore of a backup.
        let name = format!("autoscaler-{job}");
        let stored = json!({"metadata": {"name": name, "labels": {"component": "autoscaler"}}, "data": {"parallelismOverrides": OVERRIDE}});
        stage.cluster.create(ObjectKind::ConfigMap, &stored).await?;
        stage.run_job(job, settings(json!({"job.autoscaler.enabled": true}))).await?;
        stage.until(DEPLOYMENT, job, "has the override", has_override).await?;
        stage.ready(job).await?;

        stage.edit(job, reset).await?;
        stage.until(DEPLOYMENT, job, "is back at its spec", |resource| !has_override(resource)).await?;
        stage.ready(job).await?;
        let stored = stage.cluster.get(ObjectKind::ConfigMap, &name).await?;
        ensure!(stored["data"]["parallelismOverrides"].is_null(), "the override is still stored: {stored}");
    }
    Ok(())
}

fn has_override(resource: &Value) -> bool {
    resource["status"]["reconciliationStatus"]["lastReconciledSpec"]
        .as_str()
        .is_some_and(|spec| spec.contains(OVERRIDE))
}
