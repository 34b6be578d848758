//! The Java autoscaler's documents, and the way between them and the state.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use drey_api::Time;
use serde::{Deserialize, Serialize};

use crate::delay::{Delay, LowerWish};
use crate::history::{History, Restart, Scaling};
use crate::number::{Double, bytes, narrow, real};
use crate::window::{Sample, VertexSample, Window};
use crate::{Cluster, VertexId};

pub(super) type Samples = BTreeMap<Time, StoredSample>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredSample {
    vertex_metrics: BTreeMap<VertexId, VertexMetrics>,
    global_metrics: Option<GlobalMetrics>,
}

/// Declares a map of metrics in which an unknown one has no entry.
macro_rules! metrics {
    ($name:ident { $($field:ident),+ }) => {
        #[derive(Clone, Copy, Default, Serialize, Deserialize)]
        #[serde(default, rename_all = "SCREAMING_SNAKE_CASE")]
        struct $name {
            $(#[serde(skip_serializing_if = "Double::is_unknown")] $field: Double,)+
        }
    };
}

// Release 1.15 does not know `NUM_RECORDS_IN_PER_SECOND`, and later ones can do without it.
metrics!(VertexMetrics { load, accumulated_busy_time, num_records_in, num_records_out, lag, observed_tpr });
metrics!(GlobalMetrics {
    heap_memory_used,
    heap_max_usage_ratio,
    managed_memory_used,
    metaspace_memory_used,
    gc_pressure,
    num_task_slots_used
});

pub(super) fn of_window(window: &Window) -> Samples {
    let short = |value: f32| Double(crate::number::rounded(value.into()));
    let vertex = |sample: &VertexSample| VertexMetrics {
        load: short(sample.load),
        accumulated_busy_time: Double(sample.busy_millis),
        num_records_in: Double(sample.records_in),
        num_records_out: Double(sample.records_out),
        lag: Double(sample.lag),
        observed_tpr: short(sample.observed),
    };
    let stored = |Sample { at, cluster, vertices }: &Sample| {
        let global = GlobalMetrics {
            heap_memory_used: Double(cluster.heap),
            heap_max_usage_ratio: Double(cluster.heap_usage),
            managed_memory_used: Double(cluster.managed),
            metaspace_memory_used: Double(cluster.metaspace),
            gc_pressure: Double(cluster.gc_pressure),
            num_task_slots_used: Double(cluster.slots_used),
        };
        let vertex_metrics = window.vertices.iter().copied().zip(vertices.iter().map(vertex)).collect();
        (*at, StoredSample { vertex_metrics, global_metrics: Some(global) })
    };
    window.samples.iter().map(stored).collect()
}

pub(super) fn window(mut samples: Samples) -> Window {
    let newest = samples.values().next_back().into_iter();
    let ids: BTreeSet<_> = newest.flat_map(|sample| sample.vertex_metrics.keys().copied()).collect();
    samples.retain(|_, sample| sample.vertex_metrics.keys().eq(&ids));
    let vertex = |stored: VertexMetrics| VertexSample {
        records_in: stored.num_records_in.0,
        records_out: stored.num_records_out.0,
        busy_millis: stored.accumulated_busy_time.0,
        lag: stored.lag.0,
        load: narrow(stored.load.0),
        spread: f32::NAN,
        rate_in: f32::NAN,
        observed: narrow(stored.observed_tpr.0),
    };
    let sample = |(at, stored): (Time, StoredSample)| {
        let global = stored.global_metrics.unwrap_or_default();
        let cluster = Cluster {
            heap: global.heap_memory_used.0,
            heap_usage: global.heap_max_usage_ratio.0,
            managed: global.managed_memory_used.0,
            metaspace: global.metaspace_memory_used.0,
            gc_pressure: global.gc_pressure.0,
            slots_used: global.num_task_slots_used.0,
        };
        Sample { at, cluster, vertices: stored.vertex_metrics.into_values().map(vertex).collect() }
    };
    Window { vertices: ids.into_iter().collect(), samples: samples.into_iter().map(sample).collect() }
}

pub(super) type Scalings = BTreeMap<VertexId, BTreeMap<Time, StoredScaling>>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredScaling {
    current_parallelism: u32,
    new_parallelism: u32,
    metrics: ScalingMetrics,
}

/// The two of Java's twelve that it ever reads back.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "SCREAMING_SNAKE_CASE")]
struct ScalingMetrics {
    true_processing_rate: Evaluated,
    expected_processing_rate: Evaluated,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Evaluated {
    current: Double,
    average: Double,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Restarts {
    scaling_records: BTreeMap<Time, StoredRestart>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StoredRestart {
    /// In seconds.
    restart_duration: Option<f64>,
}

pub(super) fn of_scalings(history: &History) -> Scalings {
    let mut stored = Scalings::new();
    for scaling in &history.scalings {
        let metrics = ScalingMetrics {
            true_processing_rate: Evaluated { average: Double(scaling.capacity), ..Evaluated::default() },
            expected_processing_rate: Evaluated { current: Double(scaling.expected), ..Evaluated::default() },
        };
        let summary = StoredScaling { current_parallelism: scaling.from, new_parallelism: scaling.to, metrics };
        stored.entry(scaling.vertex).or_default().insert(scaling.at, summary);
    }
    stored
}

pub(super) fn of_restarts(history: &History) -> Restarts {
    let record = |restart: &Restart| {
        (restart.decided, StoredRestart { restart_duration: restart.took.map(|took| took.as_secs_f64()) })
    };
    Restarts { scaling_records: history.restarts.iter().map(record).collect() }
}

pub(super) fn history(scalings: Scalings, restarts: Restarts) -> History {
    let of_vertex = |(vertex, stored): (VertexId, BTreeMap<Time, StoredScaling>)| {
        stored.into_iter().map(move |(at, stored)| Scaling {
            vertex,
            at,
            from: stored.current_parallelism,
            to: stored.new_parallelism,
            capacity: stored.metrics.true_processing_rate.average.0,
            expected: stored.metrics.expected_processing_rate.current.0,
        })
    };
    let mut scalings: Vec<_> = scalings.into_iter().flat_map(of_vertex).collect();
    scalings.sort_by_key(|scaling| scaling.at);
    let restart = |(decided, stored): (Time, StoredRestart)| Restart {
        decided,
        took: stored.restart_duration.map(|seconds| Duration::from_millis(millis(seconds))),
    };
    History { scalings, restarts: restarts.scaling_records.into_iter().map(restart).collect() }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Delays {
    delayed_vertices: BTreeMap<VertexId, StoredDelay>,
}

/// A time that is not a key is in seconds since the epoch.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredDelay {
    first_trigger_time: f64,
    recommended_parallelisms: Vec<StoredWish>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredWish {
    trigger_time: f64,
    parallelism: std::num::NonZeroU32,
    #[serde(default)]
    outside_utilization_bound: bool,
}

pub(super) fn of_delays(delays: &BTreeMap<VertexId, Delay>) -> Delays {
    let seconds = |time: Time| real(time.millis().unsigned_abs()) / 1000.0;
    let wish = |wish: &LowerWish| {
        Some(StoredWish {
            trigger_time: seconds(wish.at),
            parallelism: wish.parallelism.try_into().ok()?,
            outside_utilization_bound: wish.is_outside_band,
        })
    };
    let stored = |delay: &Delay| StoredDelay {
        first_trigger_time: seconds(delay.since),
        recommended_parallelisms: delay.wishes.iter().filter_map(wish).collect(),
    };
    Delays { delayed_vertices: delays.iter().map(|(vertex, delay)| (*vertex, stored(delay))).collect() }
}

pub(super) fn delays(stored: Delays) -> BTreeMap<VertexId, Delay> {
    let time = |seconds| Time::default() + Duration::from_millis(millis(seconds));
    let wish = |stored: &StoredWish| LowerWish {
        at: time(stored.trigger_time),
        parallelism: stored.parallelism.get(),
        is_outside_band: stored.outside_utilization_bound,
    };
    let delay = |stored: StoredDelay| Delay {
        since: time(stored.first_trigger_time),
        wishes: stored.recommended_parallelisms.iter().map(wish).collect(),
    };
    stored.delayed_vertices.into_iter().map(|(vertex, stored)| (vertex, delay(stored))).collect()
}

fn millis(seconds: f64) -> u64 {
    bytes((seconds * 1000.0).round())
}
