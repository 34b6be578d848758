//! A stand-in for a Flink cluster with one job: a source of four partitions that is far behind, and a sink.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use drey_api::config::Config;
use drey_autoscaler_standalone::Standalone;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub(crate) const JOB: &str = "22a6bd92a66516c6de288699aab48b4d";
pub(crate) const SOURCE: &str = "e5a72f353fc1e6bbf3bd96a41384998c";
const SINK: &str = "b71731f1c0df9c3076c4a455334d0ad6";
/// An operator's name is the user's text.
const OPERATOR: &str = "Source__a&get=b;c#d+é%20";

pub(crate) struct Job {
    pub(crate) state: &'static str,
    pub(crate) options: BTreeMap<&'static str, &'static str>,
    pub(crate) parallelism: u32,
    /// How many more rescales are answered with an error.
    pub(crate) refusals: u32,
    pub(crate) rescales: u32,
    /// How often its options were read, which is once a turn.
    pub(crate) turns: u32,
    running_since: i64,
}

#[derive(Clone)]
pub(crate) struct Cluster {
    job: Arc<Mutex<Job>>,
    port: u16,
}

fn millis() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

impl Cluster {
    pub(crate) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let options = [
            ("jobmanager.scheduler", "adaptive"),
            ("job.autoscaler.enabled", "true"),
            ("job.autoscaler.stabilization.interval", "0 s"),
            ("job.autoscaler.metrics.window", "200 ms"),
            ("job.autoscaler.vertex.exclude.ids", SINK),
        ];
        let (state, running_since) = ("RUNNING", millis());
        let job =
            Job { state, options: options.into(), parallelism: 1, refusals: 0, rescales: 0, turns: 0, running_since };
        let cluster = Self { job: Arc::new(Mutex::new(job)), port: listener.local_addr().unwrap().port() };
        let routes = Router::new()
            .route("/v1/jobs/overview", get(overview))
            .route("/v1/jobs/{job}", get(details))
            .route("/v1/jobs/{job}/jobmanager/config", get(options_of_job))
            .route("/v1/jobs/{job}/vertices/{vertex}/subtasks/metrics", get(metrics))
            .route("/v1/jobs/{job}/resource-requirements", get(requirements).put(rescale));
        tokio::spawn(axum::serve(listener, routes.with_state(cluster.clone())).into_future());
        cluster
    }

    pub(crate) fn job(&self) -> MutexGuard<'_, Job> {
        self.job.lock().unwrap()
    }

    pub(crate) fn config(&self, more: &[(&str, &str)]) -> Config {
        let port = self.port.to_string();
        let own = [("flinkClusterHost", "127.0.0.1"), ("flinkClusterPort", &port), ("scalingInterval", "20 ms")];
        own.iter().chain(more).copied().collect()
    }

    pub(crate) async fn until(&self, what: &str, is_so: impl Fn(&Job) -> bool) {
        eventually(what, async || is_so(&self.job())).await;
    }

    /// Lets the autoscaler take turns for several windows.
    pub(crate) async fn idle(&self) {
        let turns = self.job().turns;
        self.until("more turns", |job| job.turns > turns + 30).await;
    }
}

/// The deadline only keeps a broken test from hanging.
pub(crate) async fn eventually(what: &str, is_so: impl AsyncFn() -> bool) {
    let wait = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_mins(3), wait).await.unwrap_or_else(|_| panic!("never came: {what}"));
}

pub(crate) struct Running(CancellationToken, JoinHandle<()>);

impl Running {
    pub(crate) fn start(autoscaler: Standalone) -> Self {
        let shutdown = CancellationToken::new();
        Self(shutdown.clone(), tokio::spawn(autoscaler.run(shutdown)))
    }

    pub(crate) async fn stop(self) {
        self.0.cancel();
        self.1.await.unwrap();
    }
}

async fn overview(State(cluster): State<Cluster>) -> Json<Value> {
    let tasks = json!({"total": 2, "running": 2, "finished": 0});
    Json(json!({"jobs": [{"jid": JOB, "name": "job", "state": cluster.job().state, "start-time": 1, "tasks": tasks}]}))
}

async fn options_of_job(State(cluster): State<Cluster>) -> Json<Value> {
    let mut job = cluster.job();
    job.turns += 1;
    Json(job.options.iter().map(|(key, value)| json!({"key": key, "value": value})).collect())
}

impl Job {
    /// Each subtask reads a record a millisecond.
    fn records(&self) -> i64 {
        (millis() - self.running_since + 1) * i64::from(self.parallelism)
    }
}

async fn details(State(cluster): State<Cluster>) -> Json<Value> {
    let job = cluster.job();
    let vertex = |id, parallelism, read, written| {
        json!({"id": id, "parallelism": parallelism, "maxParallelism": 128, "status": "RUNNING", "metrics":
            {"read-records": read, "read-records-complete": true, "write-records": written, "write-records-complete": true}})
    };
    Json(json!({
        "state": job.state,
        "timestamps": {"RUNNING": job.running_since},
        "vertices": [vertex(SOURCE, job.parallelism, 0, job.records()), vertex(SINK, 1, job.records(), 0)],
        "plan": {"nodes": [{"id": SINK, "inputs": [{"id": SOURCE, "ship_strategy": "HASH"}]}, {"id": SOURCE}]},
    }))
}

async fn metrics(
    State(cluster): State<Cluster>,
    Path((_, vertex)): Path<(String, String)>,
    Query(query): Query<BTreeMap<String, String>>,
) -> Json<Value> {
    let job = cluster.job();
    let subtasks = i64::from(if vertex == SOURCE { job.parallelism } else { 1 });
    let mut sums = BTreeMap::from([
        ("busyTimeMsPerSecond".to_owned(), 1000 * subtasks),
        ("backPressuredTimeMsPerSecond".into(), 0),
        ("numRecordsInPerSecond".into(), 1000 * subtasks),
        (format!("{OPERATOR}.numRecordsInPerSecond"), 1000 * subtasks),
        (format!("{OPERATOR}.numRecordsIn"), job.records()),
        (format!("{OPERATOR}.pendingRecords"), 1_000_000_000),
    ]);
    sums.extend((0..4).map(|n| (format!("{OPERATOR}.KafkaSourceReader.topic.t.partition.{n}.currentOffset"), 0)));
    let Some(names) = query.get("get") else { return Json(sums.keys().map(|name| json!({"id": name})).collect()) };
    let metric = |name| {
        let (sum, each) = sums.get(name).map(|sum| (sum, sum / subtasks))?;
        Some(json!({"id": name, "min": each, "max": each, "avg": each, "sum": sum}))
    };
    // Like Flink, it answers with nothing if it lacks one of the names.
    Json(names.split(',').map(metric).collect::<Option<Vec<_>>>().unwrap_or_default().into())
}

async fn requirements(State(cluster): State<Cluster>) -> Json<Value> {
    let bounds = |upper| json!({"parallelism": {"lowerBound": 1, "upperBound": upper}});
    Json(json!({SOURCE: bounds(cluster.job().parallelism), SINK: bounds(1)}))
}

async fn rescale(State(cluster): State<Cluster>, Json(body): Json<Value>) -> StatusCode {
    let mut job = cluster.job();
    if job.refusals > 0 {
        job.refusals -= 1;
        return StatusCode::SERVICE_UNAVAILABLE;
    }
    if body.get(SINK).is_none() {
        return StatusCode::BAD_REQUEST;
    }
    job.parallelism = serde_json::from_value(body[SOURCE]["parallelism"]["upperBound"].clone()).unwrap();
    (job.rescales, job.running_since) = (job.rescales + 1, millis());
    StatusCode::OK
}
