//! A stand-in for the operator's cache.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use drey_api::config::Config;
use drey_api::{FlinkBlueGreenDeployment, FlinkDeployment, FlinkSessionJob, FlinkStateSnapshot, Kind, Problem, Time};
use drey_metrics::{
    Identity, NamespaceMetrics, ObservedStatus, OperatorFigures, Outcome, Reading, Reply, Reporters, ResourceMetrics,
    Source, SystemMetrics, WatchEvent,
};
use http::{Method, StatusCode};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

pub(crate) const PROMETHEUS: &str = "prometheus.PrometheusReporterFactory";
pub(crate) const PUSHGATEWAY: &str = "prometheus.PrometheusPushGatewayReporterFactory";
pub(crate) const STATSD: &str = "statsd.StatsDReporterFactory";
pub(crate) const GRAPHITE: &str = "graphite.GraphiteReporterFactory";
pub(crate) const INFLUXDB: &str = "influxdb.InfluxdbReporterFactory";

pub(crate) struct World {
    pub(crate) now: Time,
    pub(crate) system: SystemMetrics,
    pub(crate) namespaces: BTreeMap<String, Namespace>,
}

#[derive(Default)]
pub(crate) struct Namespace {
    metrics: NamespaceMetrics,
    resources: BTreeMap<(Kind, String), ResourceMetrics>,
}

impl World {
    pub(crate) fn new() -> Self {
        let options = Config::from_iter([("kubernetes.operator.metrics.histogram.sample.size", "4")]);
        Self { now: Time::from_millis(1_800_000_000_000), system: SystemMetrics::new(&options), namespaces: [].into() }
    }

    /// The deployment `my-team/job.a` after three reconciles, five requests, and a second namespace.
    pub(crate) fn small() -> Self {
        let mut world = Self::new();
        let info = json!({"flink-version": "1.20.3", "total-cpu": "2.5", "total-memory": "2147483648"});
        world.see(Kind::Deployment, "my-team/job.a", &json!({"status": {"clusterInfo": info}}));
        for _ in 0..3 {
            world.reconcile(Kind::Deployment, "my-team/job.a", Outcome::Unchanged);
        }
        world.see(Kind::SessionJob, "short-lived/doomed", &json!({}));
        for nanos in [9, 1, 2, 4, 8] {
            let took = Duration::from_nanos(nanos);
            world.system.request_ended(&Method::GET, Reply::Status(StatusCode::OK), took, world.now);
        }
        world
    }

    /// A new version of the resource at `path`, which is `namespace/name`.
    pub(crate) fn see(&mut self, kind: Kind, path: &str, object: &Value) -> &mut ResourceMetrics {
        let (namespace, name) = path.split_once('/').unwrap();
        let Namespace { metrics, resources } = self.namespaces.entry(namespace.into()).or_default();
        let is_known = resources.contains_key(&(kind, name.into()));
        let resource = resources.entry((kind, name.into())).or_insert_with(|| ResourceMetrics::new(kind));
        resource.event_arrived(if is_known { WatchEvent::Updated } else { WatchEvent::Added });
        let json = object.to_string();
        let observed = match kind {
            Kind::Deployment => ObservedStatus::from(&FlinkDeployment::from_json(&json).unwrap()),
            Kind::SessionJob => ObservedStatus::from(&FlinkSessionJob::from_json(&json).unwrap()),
            Kind::Snapshot => ObservedStatus::from(&FlinkStateSnapshot::from_json(&json).unwrap()),
            Kind::BlueGreen => ObservedStatus::from(&FlinkBlueGreenDeployment::from_json(&json).unwrap()),
        };
        resource.status_seen(observed, self.now, metrics, &mut self.system);
        resource
    }

    pub(crate) fn reconcile(&mut self, kind: Kind, path: &str, outcome: Outcome) {
        let (namespace, name) = path.split_once('/').unwrap();
        let Namespace { metrics, resources } = self.namespaces.get_mut(namespace).unwrap();
        let resource = resources.get_mut(&(kind, name.into())).unwrap();
        resource.reconcile_began(self.now);
        resource.reconcile_ended(outcome, Duration::from_millis(20), metrics, &self.system);
    }

    /// It leaves the namespace's entry, as a cache does that still holds pods there.
    pub(crate) fn remove(&mut self, kind: Kind, path: &str) {
        let (namespace, name) = path.split_once('/').unwrap();
        self.namespaces.get_mut(namespace).unwrap().resources.remove(&(kind, name.into())).unwrap();
    }

    pub(crate) fn page(&self, options: &[(&str, &str)]) -> String {
        configure(PROMETHEUS, options).unwrap().scraped[0].page(self).collect()
    }
}

impl Source for World {
    fn now(&self) -> Time {
        self.now
    }

    fn walk(&self, reading: &mut Reading) {
        reading.system(&self.system, OperatorFigures { is_leader: true, queue_depth: 7, dropped_events: 2 });
        reading.watch("FlinkDeployment", None, None);
        reading.watch("Pod", Some("slow"), Some(Duration::from_secs(95)));
        for (name, Namespace { metrics, resources }) in &self.namespaces {
            reading.namespace(name, metrics, resources.iter().map(|((_, name), metrics)| (name.as_str(), metrics)));
        }
    }
}

/// One reporter, named `r`. Keys that are not the operator's or Drey's are that reporter's.
pub(crate) fn configure(class: &str, options: &[(&str, &str)]) -> Result<Reporters, Problem> {
    let class = format!("org.apache.flink.metrics.{class}");
    let full = |key: &str| match key.split('.').next() {
        Some("kubernetes" | "drey") => key.to_owned(),
        _ => format!("kubernetes.operator.metrics.reporter.r.{key}"),
    };
    let entries = [("factory.class", class.as_str())].into_iter().chain(options.iter().copied());
    Reporters::configure(&entries.map(|(key, value)| (full(key), value)).collect(), &Identity::default())
}

/// Runs a reporter that is told to stop at once, so that it sends only its last report.
pub(crate) async fn flush(class: &str, options: &[(&str, &str)], world: World) {
    let stop = CancellationToken::new();
    stop.cancel();
    configure(class, options).unwrap().pushing.remove(0).run(Arc::new(world), stop).await;
}

/// Runs a reporter for one report of [`World::small`] on its interval. Then `short-lived/doomed`
/// goes, `my-team/job.a` gets two more reconciles, and the reporter is told to stop.
pub(crate) async fn report_twice(class: &str, options: &[(&str, &str)]) {
    struct Changing(Mutex<World>, CancellationToken);

    impl Source for Changing {
        fn now(&self) -> Time {
            self.0.lock().unwrap().now
        }

        fn walk(&self, reading: &mut Reading) {
            let mut world = self.0.lock().unwrap();
            world.walk(reading);
            if !self.1.is_cancelled() {
                world.remove(Kind::SessionJob, "short-lived/doomed");
                world.reconcile(Kind::Deployment, "my-team/job.a", Outcome::Unchanged);
                world.reconcile(Kind::Deployment, "my-team/job.a", Outcome::Unchanged);
                world.now = world.now + Duration::from_secs(10);
                self.1.cancel();
            }
        }
    }

    let (stop, options) = (CancellationToken::new(), [options, &[("interval", "1 ms")]].concat());
    let source = Arc::new(Changing(Mutex::new(World::small()), stop.clone()));
    tokio::spawn(configure(class, &options).unwrap().pushing.remove(0).run(source, stop)).await.unwrap();
}
