//! Nothing is under way when the job changes hands.

use anyhow::{Result, ensure};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::fixtures::JOB;
use super::in_motion::savepoints_in_flight;
use super::relay::{BOTH_WAYS, Relay, Who, restart};
use crate::e2e::Restored::{Everything, LastCheckpoint};
use crate::e2e::warm::warm;
use crate::harness::{DEPLOYMENT, Stage, error_of, merge, without_ha};

/// With the parts of a spec whose form in the record could differ between the two.
pub(super) async fn running_job(stage: &mut Stage) -> Result<()> {
    let template = json!({
        "metadata": {"labels": {"team": "a", "app.example.com/tier": "b"}},
        "spec": {"containers": [{"name": "flink-main-container", "env": [{"name": "NOTE", "value": "é \"1\""}]}]},
    });
    let spec = json!({
        "flinkConfiguration": {"taskmanager": {"numberOfTaskSlots": 2}, "pipeline.object-reuse": true},
        "taskManager": {"podTemplate": template},
        "ingress": {"template": "{{name}}.example.com"},
    });
    let mut relay = Relay::with_javas_job(stage, "savepoint", spec).await?;
    for (who, mode, expected) in [(Who::Drey, "last-state", LastCheckpoint), (Who::Java, "savepoint", Everything)] {
        relay.hand_to(who, JOB).await?;
        relay.apply(restart(mode), expected).await?;
    }
    Ok(())
}

pub(super) async fn job_that_started_warm(stage: &mut Stage) -> Result<()> {
    let mut relay = Relay::with_javas_job(stage, "savepoint", warm(json!({}))).await?;
    relay.hand_to(Who::Drey, JOB).await?;
    relay.apply(restart("savepoint"), Everything).await?;
    relay.check_it_started_warm(JOB).await?;
    relay.hand_to(Who::Java, JOB).await?;
    relay.apply(restart("last-state"), LastCheckpoint).await
}

/// All that can happen to a job short of a restart, and then its end.
pub(super) async fn savepoints_silent_edit_and_deletion(stage: &mut Stage) -> Result<()> {
    let mut relay = Relay::with_javas_job(stage, "savepoint", json!({})).await?;
    savepoints_in_flight(&mut relay).await?;

    relay.hand_to(Who::Drey, JOB).await?;
    // The Java operator would restart the job for this, had Drey not recorded it.
    relay.edit(JOB, json!({"mode": "native", "flinkConfiguration": {"drey.metrics.job.interval": "2 min"}})).await?;
    relay.ready(JOB).await?;
    relay.hand_to(Who::Java, JOB).await?;

    relay.hand_to(Who::Drey, JOB).await?;
    relay.cluster.kubectl(&["delete", "flinkdeployment", JOB, "--timeout=5m"])?;
    let left = relay.cluster.kubectl(&["get", "deployments,pods,configmaps", "-l", "app=counter", "-o", "name"])?;
    ensure!(left.is_empty(), "left behind: {left}");
    Ok(())
}

fn suspension(mode: &str) -> Value {
    json!({"job": {"upgradeMode": mode, "state": "suspended"}})
}

fn resumption() -> Value {
    json!({"job": {"state": "running"}})
}

pub(super) async fn suspended_job_and_failed_job(stage: &mut Stage) -> Result<()> {
    let mut relay = Relay::with_javas_job(stage, "savepoint", json!({})).await?;
    for (who, mode, expected) in [(Who::Drey, "last-state", LastCheckpoint), (Who::Java, "savepoint", Everything)] {
        relay.edit(JOB, suspension(mode)).await?;
        relay.in_state(JOB, "SUSPENDED").await?;
        relay.hand_to(who, JOB).await?;
        relay.apply(resumption(), expected).await?;
    }
    for who in BOTH_WAYS {
        relay.delete_pods("taskmanager").await?;
        let failed = relay.in_state(JOB, "FAILED").await?;
        // The Java operator may first store the checkpoint before the last, from Flink's cache of 3 s, and
        // corrects that in a later reconcile. Drey would correct it too, which is not a hand-over at rest.
        tokio::time::sleep(std::time::Duration::from_secs(8)).await;
        relay.hand_to(who, JOB).await?;
        let error = error_of(&relay.cluster.get(DEPLOYMENT, JOB).await?);
        ensure!(!error.is_empty() && error.contains(&error_of(&failed)), "{who:?} lost the job's error: {error}");
        relay.apply(restart("last-state"), LastCheckpoint).await?;
    }
    Ok(())
}

/// Without HA, `last-state` cancels the job. The Java operator may leave that in `UPGRADING` for good.
pub(super) async fn suspended_by_cancel(stage: &mut Stage) -> Result<()> {
    let mut relay = Relay::with_javas_job(stage, "last-state", without_ha()).await?;
    relay.edit(JOB, suspension("last-state")).await?;
    relay.until(DEPLOYMENT, JOB, "is cancelled", |job| job["status"]["jobStatus"]["state"] == "CANCELED").await?;
    relay.stop(Who::Java, Signal::TERM).await?;
    relay.start(Who::Drey).await?;
    relay.looked_at_by(Who::Drey, JOB).await?;
    relay.in_state(JOB, "SUSPENDED").await?;
    relay.apply(resumption(), LastCheckpoint).await?;

    relay.edit(JOB, suspension("last-state")).await?;
    relay.in_state(JOB, "SUSPENDED").await?;
    relay.hand_to(Who::Java, JOB).await?;
    relay.apply(resumption(), LastCheckpoint).await
}

pub(super) async fn rolled_back_job(stage: &mut Stage) -> Result<()> {
    const PULL: &str = "drey.upgrade.image-pull.timeout";
    const ROLLBACK: &str = "kubernetes.operator.deployment.rollback.enabled";
    const TIMEOUT: &str = "kubernetes.operator.deployment.readiness.timeout";
    let mut relay = Relay::with_javas_job(stage, "last-state", json!({})).await?;
    let image = relay.cluster.get(DEPLOYMENT, JOB).await?["spec"]["image"].take();
    for who in BOTH_WAYS {
        let runs = relay.runs()?;
        relay
            .edit(JOB, json!({"image": "localhost/absent:1", "flinkConfiguration": {ROLLBACK: true, TIMEOUT: "15 s", PULL: "0 s"}}))
            .await?;
        relay.next_run_of(JOB, runs, LastCheckpoint).await?;
        let runs_again = |job: &Value| {
            job["status"]["lifecycleState"] == "ROLLED_BACK" && job["status"]["jobStatus"]["state"] == "RUNNING"
        };
        relay.until(DEPLOYMENT, JOB, "runs its stable spec", runs_again).await?;
        relay.hand_to(who, JOB).await?;

        let mut mended = json!({"image": image, "flinkConfiguration": {ROLLBACK: null, TIMEOUT: null, PULL: null}});
        merge(&mut mended, restart("last-state"));
        relay.apply(mended, LastCheckpoint).await?;
    }
    Ok(())
}
