//! What a resource costs that cannot get on.

use std::time::Duration;

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use drey_sim::flink::SavepointLuck;
use serde_json::json;

use super::fixtures::{JOB, job, settings};
use crate::harness::{DEPLOYMENT, Stage, condition, error_of, eventually};
use crate::stand_in::{MISSING_IMAGE, Manner};

const MINUTE: Duration = Duration::from_mins(1);
const LIMIT: usize = 20;

pub(super) async fn limit_on_requests_holds_for_stuck_resources(stage: &mut Stage) -> Result<()> {
    let (flink, proxy, _operator) = stage.begin_counting(&[]).await?;
    let edited = ["lacks-secret", "fails-to-save", "garbles", "lacks-slots", "cannot-pull", "is-deleted"];
    let on_deletion = json!({"kubernetes.operator.job.savepoint-on-deletion": "true"});
    for name in edited {
        stage.run_job(name, json!({ "flinkConfiguration": on_deletion })).await?;
    }
    stage.cluster.create(DEPLOYMENT, &job("never-starts", json!({ "image": MISSING_IMAGE }))).await?;
    let service = json!({"metadata": {"name": "clashes-rest"}, "spec": {"ports": [{"port": 80}]}});
    stage.cluster.create(ObjectKind::Service, &service).await?;
    stage.cluster.create(DEPLOYMENT, &job("clashes", json!({}))).await?;
    let container = json!({"name": "flink-main-container", "envFrom": [{"secretRef": {"name": "lacks-secret"}}]});
    stage.edit("lacks-secret", json!({"podTemplate": {"spec": {"containers": [container]}}})).await?;
    stage.edit("cannot-pull", json!({ "image": MISSING_IMAGE })).await?;
    flink.site("garbles", |site| site.manner = Manner::Malformed);
    flink.site("lacks-slots", |site| site.lacks_slots = true);
    for name in ["fails-to-save", "is-deleted"] {
        flink.site(name, |site| site.savepoints = SavepointLuck::Fail);
    }
    for name in ["fails-to-save", "garbles", "lacks-slots"] {
        stage.edit(name, json!({"restartNonce": 1})).await?;
    }
    stage.cluster.delete(DEPLOYMENT, "is-deleted").await?;

    let names = || edited.into_iter().chain(["never-starts", "clashes"]);
    tokio::time::sleep(MINUTE).await;
    proxy.log().requests.clear();
    names().for_each(|name| flink.site(name, |site| site.requests = 0));
    tokio::time::sleep(MINUTE).await;
    let requests = std::mem::take(&mut proxy.log().requests);
    for name in names() {
        let to_kubernetes: Vec<_> = requests.iter().filter(|(_, path)| path.contains(name)).collect();
        let to_flink = flink.site(name, |site| site.requests);
        ensure!(to_kubernetes.len() + to_flink <= LIMIT, "{name}: {to_flink} to Flink, and {to_kubernetes:#?}");
        let job = stage.cluster.get(DEPLOYMENT, name).await?;
        let says_why = !error_of(&job).is_empty() || condition(&job, "Reconciling")["reason"] == "JobStarting";
        ensure!(says_why, "{name} is not stuck, or does not say why: {}", job["status"]);
    }
    // The path of a creation does not name its resource.
    let creations = requests.iter().filter(|(method, _)| method == http::Method::POST).count();
    ensure!(creations <= LIMIT, "{creations} creations: {requests:#?}");

    // A long wait does not slow the upgrade that follows it.
    stage.cluster.create(ObjectKind::Secret, &json!({"metadata": {"name": "lacks-secret"}})).await?;
    let goes_on = async || Ok(error_of(&stage.cluster.get(DEPLOYMENT, "lacks-secret").await?).is_empty().then_some(()));
    eventually("the check is repeated", 3 * MINUTE, goes_on).await?;
    stage.ready("lacks-secret").await.map(drop)
}

pub(super) async fn limit_on_restarts_in_a_row_is_a_pause(stage: &mut Stage) -> Result<()> {
    let options =
        [("kubernetes.operator.reconcile.interval", "200 ms"), ("kubernetes.operator.retry.initial.interval", "5 min")];
    let flink = stage.begin(&options).await?;
    let has_run = async |name: &str, count: usize| {
        let is_reached = async || Ok((flink.starts(name).len() == count).then_some(()));
        eventually(&format!("{name} has had {count} runs"), stage.patience, is_reached).await
    };
    stage.run_job(JOB, json!({"job": {"upgradeMode": "stateless"}})).await?;
    let cancel = || flink.stand_in.befall(&flink.namespace, JOB, |job, around| job.cancel(around.now));
    cancel();
    has_run(JOB, 2).await?;
    stage.ready(JOB).await?;
    cancel();
    stage.with_error(JOB, "cancelled from outside").await?;
    has_run(JOB, 2).await?;
    stage.restart(JOB).await?;
    has_run(JOB, 3).await?;

    let never_healthy = settings(json!({
        "high-availability.type": "kubernetes",
        "high-availability.storageDir": "file:///data/ha",
        "kubernetes.operator.cluster.health-check.enabled": "true",
        "kubernetes.operator.cluster.health-check.restarts.threshold": "-1",
    }));
    stage.cluster.create(DEPLOYMENT, &job("unhealthy", never_healthy)).await?;
    stage.with_error("unhealthy", "It is restarted after a pause").await?;
    has_run("unhealthy", 2).await
}
