//! Collects one job's metrics for the autoscaler. A collection keeps no state, and ends within a few
//! deadlines whatever Flink does.

use std::time::Duration;

use drey_api::JobId;
use drey_autoscaler::rest::{self, JobDetails, Metrics, Selection};
use drey_autoscaler::{Seen, Settings, Vertex};
use drey_flink::rest::{Reply, RestError};
use futures_util::future::join;
use futures_util::{StreamExt, stream};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout_at};

/// Few reads run at once, because the JobManager serves all REST clients from a few threads.
const VERTICES_AT_ONCE: usize = 8;

/// A client of one cluster's REST API.
pub trait Flink: Sync {
    /// `path` has its query, already percent-encoded. The caller sets the deadline. An error says why
    /// there was no reply.
    fn get(&self, path: &str) -> impl Future<Output = Result<Reply, String>> + Send;
}

/// One GET, decoded. It fails at the deadline `by`.
pub async fn read<T: DeserializeOwned>(flink: &impl Flink, path: &str, by: Instant) -> Result<T, RestError> {
    let reply = timeout_at(by, flink.get(path)).await.unwrap_or_else(|_| Err("timed out".into()));
    reply.map_err(RestError::Unanswered)?.parse()
}

/// A vertex whose reads fail stays unknown. The collection fails only if the reads of every vertex fail.
pub async fn collect(flink: &impl Flink, job: JobId, settings: &Settings) -> Seen {
    try_collect(flink, job, settings).await.unwrap_or_else(|error| Seen::Failed(error.to_string()))
}

async fn try_collect(flink: &impl Flink, job: JobId, settings: &Settings) -> Result<Seen, RestError> {
    let after = |deadlines: u32| Instant::now() + settings.deadline() * deadlines;
    // Flink fetches new metrics only when it is asked for some, and answers with the values of the previous fetch.
    let [slots, memory, gc] = rest::CLUSTER_METRICS;
    if let Err(error @ RestError::Unanswered(_)) = read::<Metrics>(flink, slots, after(1)).await {
        return Err(error);
    }
    sleep(Duration::from_secs(1).min(settings.pause() / 10)).await;

    let details: JobDetails = read(flink, &rest::details(job), after(1)).await?;
    let Some(mut collected) = details.graph()? else { return Ok(Seen::NotRunning) };

    // A source takes two reads.
    let by = after(2);
    let running = collected.vertices.iter_mut().filter(|vertex| !vertex.is_finished);
    let reads: Vec<_> = running.map(|vertex| read_vertex(flink, job, vertex, by)).collect();
    let vertices = stream::iter(reads).buffer_unordered(VERTICES_AT_ONCE).collect::<Vec<_>>();
    let optional = |path| async move { read(flink, path, by).await.unwrap_or_default() };
    let cluster = async { tokio::join!(optional(slots), optional(memory), optional(gc)) };
    let (mut outcomes, cluster) = join(vertices, cluster).await;
    if outcomes.iter().all(Result::is_err) {
        outcomes.pop().transpose()?;
    }
    collected.cluster = Metrics::cluster(&cluster.into());
    Ok(Seen::Running(collected))
}

async fn read_vertex(flink: &impl Flink, job: JobId, vertex: &mut Vertex, by: Instant) -> Result<(), RestError> {
    let (id, is_source) = (vertex.id, vertex.is_source());
    let replies = async {
        let selection = if is_source {
            Selection::of_source(&read(flink, &rest::metric_names(job, id), by).await?)
        } else {
            Selection::default()
        };
        Ok((read(flink, &rest::vertex_metrics(job, id, &selection), by).await?, selection))
    };
    let (metrics, selection) = replies.await.inspect_err(|_| vertex.readings = drey_autoscaler::Readings::UNKNOWN)?;
    selection.read(&metrics, vertex);
    Ok(())
}
