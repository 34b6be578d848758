//! Metrics, aggregated over subtasks or TaskManagers.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::number::{Double, at_least};
use crate::{Cluster, Vertex};

const BUSY: &str = "busyTimeMsPerSecond";
const BACK_PRESSURE: &str = "backPressuredTimeMsPerSecond";
const RATE_IN: &str = "numRecordsInPerSecond";

#[derive(Debug, Default, Deserialize)]
pub struct Metrics(Vec<Metric>);

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Metric {
    id: String,
    min: Double,
    max: Double,
    avg: Double,
    sum: Double,
    value: Double,
}

impl Metrics {
    fn get(&self, name: &str, field: fn(&Metric) -> Double) -> f64 {
        let metric = self.0.iter().find(|metric| metric.id == name);
        metric.map(|metric| field(metric).0).filter(|value| value.is_finite()).unwrap_or(f64::NAN)
    }

    /// From the replies to [`super::CLUSTER_METRICS`].
    pub fn cluster([slots, memory, gc]: &[Self; 3]) -> Cluster {
        let used = |name| memory.get(name, |metric| metric.max);
        let slots = |name| slots.get(name, |metric| metric.value);
        Cluster {
            heap: used("Status.JVM.Memory.Heap.Used"),
            heap_usage: used("Status.JVM.Memory.Heap.Used") / used("Status.JVM.Memory.Heap.Max"),
            managed: used("Status.Flink.Memory.Managed.Used"),
            metaspace: used("Status.JVM.Memory.Metaspace.Used"),
            gc_pressure: gc.get("Status.JVM.GarbageCollector.All.TimeMsPerSecond", |metric| metric.max) / 1000.0,
            slots_used: slots("taskSlotsTotal") - slots("taskSlotsAvailable"),
        }
    }
}

/// The metrics to ask for about one vertex. The default is right for all but sources.
#[derive(Debug, Default)]
pub struct Selection(Option<SourceNames>);

#[derive(Debug)]
struct SourceNames {
    rate_in: Option<String>,
    records_in: Option<String>,
    records_out: Option<String>,
    pending: Vec<String>,
    partitions: usize,
}

impl Selection {
    /// `listed` has the names of all the source's metrics.
    pub fn of_source(listed: &Metrics) -> Self {
        let names = || listed.0.iter().map(|metric| metric.id.as_str());
        let own = |end| names().filter(|name| name.starts_with("Source__") && name.ends_with(end)).min();
        Self(Some(SourceNames {
            rate_in: own(".numRecordsInPerSecond").map(Into::into),
            records_in: own(".numRecordsIn").map(Into::into),
            records_out: own(".numRecordsOut").map(Into::into),
            pending: names().filter(|name| name.ends_with(".pendingRecords")).map(Into::into).collect(),
            partitions: names().filter_map(partition).collect::<BTreeSet<_>>().len(),
        }))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        let own = self.0.iter().flat_map(|source| {
            [&source.rate_in, &source.records_in, &source.records_out].into_iter().flatten().chain(&source.pending)
        });
        [BUSY, if self.0.is_some() { BACK_PRESSURE } else { RATE_IN }].into_iter().chain(own.map(String::as_str))
    }

    /// Adds the reply to [`super::vertex_metrics`] to what is known of `vertex`.
    pub fn read(&self, reply: &Metrics, vertex: &mut Vertex) {
        let sum = |name: &str| at_least(reply.get(name, |metric| metric.sum), 0.0);
        let share = |name, field| at_least(reply.get(name, field), 0.0) / 1000.0;
        // Flink aggregates the subtasks that it has heard from, and only this quotient says how many.
        let heard_from = (sum(BUSY) / reply.get(BUSY, |metric| metric.avg)).round();
        let readings = &mut vertex.readings;
        if heard_from < vertex.parallelism.into() {
            readings.records_in = f64::NAN;
            return;
        }
        readings.busy_min = share(BUSY, |metric| metric.min);
        readings.busy_avg = share(BUSY, |metric| metric.avg);
        readings.busy_max = share(BUSY, |metric| metric.max);
        let Some(source) = &self.0 else {
            readings.rate_in = sum(RATE_IN);
            return;
        };
        let own = |name: &Option<String>| name.as_deref().map_or(f64::NAN, sum);
        // Some sources count what they read only in their operator, or only as its output.
        if readings.records_in == 0.0 {
            readings.records_in = own(&source.records_in);
        }
        if readings.records_in == 0.0 && source.records_out.is_some() {
            readings.records_in = own(&source.records_out);
        }
        readings.rate_in = own(&source.rate_in);
        readings.back_pressure = share(BACK_PRESSURE, |metric| metric.avg);
        readings.lag = source.pending.iter().map(|name| sum(name)).reduce(|a, b| a + b).unwrap_or(f64::NAN);
        readings.partitions = source.partitions.try_into().ok().filter(|count| *count > 0);
    }
}

/// The cluster, topic and number of the Kafka or Pulsar partition that a metric is about.
fn partition(name: &str) -> Option<(&str, &str, u32)> {
    if let Some(rest) = name.strip_suffix(".currentOffset") {
        let (reader, rest) = rest.split_once(".KafkaSourceReader.topic.")?;
        let (topic, number) = rest.rsplit_once(".partition.")?;
        let cluster = reader.split_once(".kafkaCluster.").map_or("", |(_, cluster)| cluster);
        return Some((cluster, topic, number.parse().ok()?));
    }
    let (_, rest) = name.strip_suffix(".numMsgsReceived")?.split_once(".PulsarConsumer.")?;
    let (topic, rest) = rest.rsplit_once("-partition-")?;
    Some(("", topic, rest.split_once('.')?.0.parse().ok()?))
}
