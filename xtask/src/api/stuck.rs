//! What a resource costs that cannot get on.

use std::time::Duration;

use anyhow::{Result, ensure};
use drey_sim::flink::SavepointLuck;
use serde_json::json;

use super::job;
use crate::harness::{DEPLOYMENT, Stage};
use crate::stand_in::{MISSING_IMAGE, Manner};

const MINUTE: Duration = Duration::from_mins(1);
const LIMIT: usize = 20;

pub(super) async fn stuck_resources_cost_few_requests(stage: &mut Stage) -> Result<()> {
    let (flink, proxy, _operator) = stage.begin_counting(&[]).await?;
    let edited = ["lacks-secret", "fails-to-save", "garbles", "lacks-slots", "cannot-pull", "is-deleted"];
    let on_deletion = json!({"kubernetes.operator.job.savepoint-on-deletion": "true"});
    for name in edited {
        stage.run_job(name, json!({ "flinkConfiguration": on_deletion })).await?;
    }
    stage.cluster.create(DEPLOYMENT, &job("never-starts", json!({ "image": MISSING_IMAGE }))).await?;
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

    let names = || edited.into_iter().chain(["never-starts"]);
    tokio::time::sleep(MINUTE).await;
    proxy.log().requests.clear();
    names().for_each(|name| flink.site(name, |site| site.requests = 0));
    tokio::time::sleep(MINUTE).await;
    let requests = std::mem::take(&mut proxy.log().requests);
    for name in names() {
        let to_kubernetes: Vec<_> = requests.iter().filter(|(_, path)| path.contains(name)).collect();
        let to_flink = flink.site(name, |site| site.requests);
        ensure!(to_kubernetes.len() + to_flink <= LIMIT, "{name}: {to_flink} to Flink, and {to_kubernetes:#?}");
        stage.with_error(name, " ").await?;
    }
    // The path of a creation does not name its resource.
    let creations = requests.iter().filter(|(method, _)| method == http::Method::POST).count();
    ensure!(creations <= LIMIT, "{creations} creations: {requests:#?}");
    Ok(())
}
