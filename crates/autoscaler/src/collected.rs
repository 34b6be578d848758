//! One observation of a running job.

use std::fmt;
use std::str::FromStr;

use drey_api::{JobId, Time};
use serde::{Deserialize, Serialize};

/// Names a vertex of a job's graph. It has the form of a job's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct VertexId(JobId);

impl fmt::Display for VertexId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for VertexId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

#[derive(Clone, Debug)]
pub struct Collected {
    /// Moves at every restart and rescale.
    pub running_since: Time,
    /// Each comes after its inputs.
    pub vertices: Vec<Vertex>,
    pub cluster: Cluster,
}

#[derive(Clone, Debug)]
pub struct Vertex {
    pub id: VertexId,
    /// At least 1.
    pub parallelism: u32,
    /// The number of key groups, and at least the parallelism.
    pub max_parallelism: u32,
    pub slot_sharing_group: Option<String>,
    pub is_finished: bool,
    pub inputs: Vec<Edge>,
    pub readings: Readings,
}

impl Vertex {
    pub fn is_source(&self) -> bool {
        self.inputs.is_empty()
    }

    /// How many partitions or key groups its subtasks share, if its work comes in such pieces.
    pub(crate) fn pieces(&self) -> Option<u32> {
        let is_keyed = self.inputs.iter().any(|edge| edge.shipping == Shipping::Hash);
        self.readings.partitions.or(is_keyed.then_some(self.max_parallelism))
    }

    /// The parallelism that, with equal shares, would load each subtask like the busiest of `parallelism`.
    pub(crate) fn effective(&self, parallelism: u32) -> f64 {
        let shared = |pieces: u32| f64::from(pieces) / f64::from(pieces.div_ceil(parallelism));
        self.pieces().map_or(parallelism.into(), shared)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The input's place in [`Collected::vertices`].
    pub from: usize,
    pub shipping: Shipping,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shipping {
    Hash,
    /// `FORWARD` and `RESCALE`: each subtask talks to its share of the other side.
    Pointwise,
    AllToAll,
}

/// A vertex's metrics. Totals count from the start of its tasks.
#[derive(Clone, Copy, Debug)]
pub struct Readings {
    pub records_in: f64,
    pub records_out: f64,
    pub busy_millis: f64,
    /// The share of time that its idlest subtask is busy.
    pub busy_min: f64,
    pub busy_avg: f64,
    pub busy_max: f64,
    /// Records a second.
    pub rate_in: f64,
    /// The share of time that a source's average subtask waits for the rest of the job.
    pub back_pressure: f64,
    /// Records that wait for a source.
    pub lag: f64,
    /// At least 1.
    pub partitions: Option<u32>,
}

impl Readings {
    pub const UNKNOWN: Self = Self {
        records_in: f64::NAN,
        records_out: f64::NAN,
        busy_millis: f64::NAN,
        busy_min: f64::NAN,
        busy_avg: f64::NAN,
        busy_max: f64::NAN,
        rate_in: f64::NAN,
        back_pressure: f64::NAN,
        lag: f64::NAN,
        partitions: None,
    };
}

/// The highest figures among the TaskManagers. Sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Cluster {
    pub heap: f64,
    /// The share of the heap that is in use.
    pub heap_usage: f64,
    pub managed: f64,
    pub metaspace: f64,
    /// The share of time spent collecting garbage.
    pub gc_pressure: f64,
    /// In the whole cluster.
    pub slots_used: f64,
}

impl Cluster {
    pub const UNKNOWN: Self = Self {
        heap: f64::NAN,
        heap_usage: f64::NAN,
        managed: f64::NAN,
        metaspace: f64::NAN,
        gc_pressure: f64::NAN,
        slots_used: f64::NAN,
    };
}
