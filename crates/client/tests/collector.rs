//! The collector against a Flink that hangs, on a paused clock.
#![cfg(test)]

use std::time::Duration;

use drey_api::config::Config;
use drey_autoscaler::{Seen, Settings};
use drey_client::collector::{Flink, collect};
use drey_flink::rest::Reply;
use serde_json::{Value, json};
use tokio::time::Instant;

const VERTICES: usize = 40;

/// A chain of vertices. Each answer takes a second, or for ever if the function picks its path.
struct Slow(fn(&str) -> bool);

fn id(index: usize) -> String {
    format!("{index:032x}")
}

impl Flink for Slow {
    async fn get(&self, path: &str) -> Result<Reply, String> {
        if self.0(path) {
            std::future::pending::<()>().await;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        let vertex = |index| json!({"id": id(index), "parallelism": 1, "maxParallelism": 8, "status": "RUNNING"});
        let node = |index: usize| {
            let inputs: Value = index.checked_sub(1).iter().map(|from| json!({"id": id(*from)})).collect();
            json!({"id": id(index), "inputs": inputs})
        };
        let body = if path.contains("metrics") {
            json!([{"id": "busyTimeMsPerSecond", "max": 500, "avg": 500, "sum": 500}])
        } else {
            let (vertices, nodes): (Vec<_>, Vec<_>) = (0..VERTICES).map(|index| (vertex(index), node(index))).unzip();
            json!({"state": "RUNNING", "timestamps": {"RUNNING": 1}, "vertices": vertices, "plan": {"nodes": nodes}})
        };
        Ok(Reply { status: 200, body: body.to_string() })
    }
}

async fn collect_from(hangs: fn(&str) -> bool) -> (Seen, u64) {
    let config = Config::from_iter([("job.autoscaler.enabled", "true")]);
    let settings = Settings::read(&config, Duration::from_mins(1), None).unwrap().unwrap();
    let start = Instant::now();
    // The operator runs it in a task of its own.
    let task = tokio::spawn(async move { collect(&Slow(hangs), id(7).parse().unwrap(), &settings).await });
    (task.await.unwrap(), start.elapsed().as_secs())
}

#[tokio::test(start_paused = true)]
async fn a_vertex_that_hangs_stays_unknown_and_the_rest_are_read() {
    let (seen, seconds) = collect_from(|path| path.contains(&id(3)) || path.contains("taskmanagers")).await;
    let Seen::Running(job) = seen else { panic!("{seen:?}") };
    let unknown: Vec<_> = (0..VERTICES).filter(|index| job.vertices[*index].readings.busy_max.is_nan()).collect();
    assert_eq!((unknown, seconds), (vec![3], 23));
    assert!(job.cluster.heap.is_nan());
}

#[tokio::test(start_paused = true)]
async fn a_collection_fails_within_its_deadlines_if_no_vertex_answers() {
    let (all, vertices) = (collect_from(|_| true).await, collect_from(|path| path.contains("vertices")).await);
    assert_eq!((all.1, vertices.1), (10, 23));
    for (seen, _) in [all, vertices] {
        assert!(matches!(&seen, Seen::Failed(cause) if cause.contains("timed out")), "{seen:?}");
    }
}
