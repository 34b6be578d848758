//! The reads that make up one observation of a job, and what Flink's replies to them mean.
//!
//! Whatever Flink leaves out or marks as incomplete stays unknown.

mod details;
mod metrics;

pub use details::JobDetails;
use drey_api::JobId;
pub use metrics::{Metrics, Selection};

use crate::VertexId;

/// The reply is a [`JobDetails`].
pub fn details(job: JobId) -> String {
    format!("/jobs/{job}")
}

/// The reply is a [`Metrics`] with names alone.
pub fn metric_names(job: JobId, vertex: VertexId) -> String {
    format!("/jobs/{job}/vertices/{vertex}/subtasks/metrics")
}

/// The reply is a [`Metrics`]. The names hold those of the user's operators.
pub fn vertex_metrics(job: JobId, vertex: VertexId, selection: &Selection) -> String {
    let encode = |name: &str| url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>();
    format!("{}?get={}", metric_names(job, vertex), selection.names().map(encode).collect::<Vec<_>>().join(","))
}

/// Each reply is a [`Metrics`]. Flink answers with nothing if it lacks one of the names, so the one
/// that older versions lack has a read to itself.
pub const CLUSTER_METRICS: [&str; 3] = [
    "/jobmanager/metrics?get=taskSlotsTotal,taskSlotsAvailable",
    "/taskmanagers/metrics?agg=max&get=Status.JVM.Memory.Heap.Max,Status.JVM.Memory.Heap.Used,\
     Status.Flink.Memory.Managed.Used,Status.JVM.Memory.Metaspace.Used",
    "/taskmanagers/metrics?agg=max&get=Status.JVM.GarbageCollector.All.TimeMsPerSecond",
];
