//! `status.clusterInfo`. Its figures always drift, so they are refreshed only every few minutes.

use std::time::Duration;

use drey_api::JobId;
use drey_api::config::StringMap;
use drey_api::spec::DeploymentSpec;
use drey_flink::cluster::Blueprint;
use drey_flink::rest::{Endpoint, read};

use crate::pass::{Need, Pass};

pub(super) const REFRESH_INTERVAL: Duration = Duration::from_mins(5);

/// A read that fails changes nothing.
pub(super) fn refresh(
    pass: &mut Pass<'_>,
    info: &mut StringMap,
    spec: &DeploymentSpec,
    endpoint: &Endpoint,
    job: Option<JobId>,
) -> Result<(), Need> {
    if pass.memory.run.cluster_info_read.is_some_and(|read| pass.now < read + REFRESH_INTERVAL) {
        return Ok(());
    }
    let Ok(server) = pass.flink(endpoint, read::server_info())? else { return Ok(()) };
    let overview = pass.flink(endpoint, read::cluster_overview())?;
    let statistics = job.map(|job| pass.flink(endpoint, read::checkpoints(job))).transpose()?;
    pass.memory.run.cluster_info_read = Some(pass.now);

    let mut set = |key: &str, value: &str| info.insert(key.into(), value.chars().take(256).collect());
    set("flink-version", &server.flink_version);
    set("flink-revision", &server.flink_revision);
    if let Ok(overview) = overview {
        let totals = Blueprint::new(pass.metadata, spec, pass.defaults).totals(overview.taskmanagers);
        set("total-cpu", &format!("{:?}", totals.cpu));
        set("total-memory", &totals.memory.0.to_string());
    }
    let Some(Ok(statistics)) = statistics else { return Ok(()) };
    if let Some(size) = statistics.state_size() {
        set("state-size", &size.to_string());
    }
    if let Some(checkpoint) = crate::lifecycle::named_checkpoint(&statistics) {
        pass.memory.run.seen_checkpoint = Some(Box::new(checkpoint));
    }
    Ok(())
}
