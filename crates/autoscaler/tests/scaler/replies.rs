//! What is read from Flink's replies.

use drey_autoscaler::rest::{JobDetails, Metrics, Selection};
use drey_autoscaler::{Collected, Readings, Shipping};
use serde_json::{Value, from_str, from_value, json};

/// What Flink 1.20.3 and 2.2.0 said about `lab/Counter.java`.
fn recorded() -> [Value; 2] {
    [include_str!("../data/job-1.20.json"), include_str!("../data/job-2.2.json")].map(|text| from_str(text).unwrap())
}

fn graph(details: Value) -> Option<Collected> {
    from_value::<JobDetails>(details).unwrap().graph().unwrap()
}

#[test]
fn a_graph_is_read_from_its_source_on_and_incomplete_totals_are_unknown() {
    for mut details in recorded() {
        details["vertices"][1]["metrics"]["read-records-complete"] = false.into();
        let job = graph(details.clone()).unwrap();
        let [source, sink] = &job.vertices[..] else { panic!("{job:?}") };
        assert!(source.is_source() && sink.inputs[0].shipping == Shipping::Pointwise);
        assert!(sink.readings.records_in.is_nan());

        details["vertices"][1]["status"] = "INITIALIZING".into();
        assert!(graph(details).is_none());
    }
}

/// The readings of a source with two subtasks, of which so many have reported.
fn source(names: &[&str], heard_from: u32) -> Readings {
    let metric = |id: &&str| json!({"id": id, "min": 100, "max": 100, "avg": 100, "sum": 100 * heard_from});
    let metrics: Metrics = from_value(names.iter().chain(&["busyTimeMsPerSecond"]).map(metric).collect()).unwrap();
    let [details, _] = recorded();
    let mut vertex = graph(details).unwrap().vertices.remove(0);
    (vertex.parallelism, vertex.readings.records_in) = (2, 0.0);
    Selection::of_source(&metrics).read(&metrics, &mut vertex);
    vertex.readings
}

#[test]
fn a_source_with_a_silent_subtask_is_unknown() {
    let names = ["Source__a.numRecordsIn", "Source__a.pendingRecords", "Source__b.pendingRecords"];
    let (whole, part) = (source(&names, 2), source(&names, 1));
    assert_eq!((whole.records_in, whole.lag, whole.busy_max), (200.0, 400.0, 0.1));
    assert!(part.records_in.is_nan() && part.lag.is_nan() && part.busy_max.is_nan());
}

#[test]
fn partitions_of_kafka_and_pulsar_are_counted_once_each() {
    let names = [
        "Source__a.KafkaSourceReader.topic.t.partition.0.currentOffset",
        "Source__a.KafkaSourceReader.topic.t.partition.0.committedOffset",
        "Source__a.kafkaCluster.east.KafkaSourceReader.topic.t.partition.0.currentOffset",
        "Source__a.PulsarConsumer.persistent_//a/b/t-partition-3.d842f.numMsgsReceived",
        "Source__a.PulsarConsumer.persistent_//a/b/t-partition-3.660d2.numMsgsReceived",
    ];
    assert_eq!((source(&names, 2).partitions, source(&[], 2).partitions), (Some(3), None));
}
