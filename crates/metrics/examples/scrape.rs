//! Measures the memory and the time that 10,000 running jobs cost: held, and in one scrape.
//! It needs Linux, for the memory.

use std::error::Error;
use std::time::{Duration, Instant};

use drey_api::config::Config;
use drey_api::status::JobState;
use drey_api::{FlinkDeployment, Kind, Time};
use drey_metrics::{
    Identity, JobFigures, NamespaceMetrics, OperatorFigures, Outcome, Reading, Reporters, ResourceMetrics, Source,
    SystemMetrics, WatchEvent,
};
use serde_json::json;

const NAMESPACES: usize = 100;
const JOBS_EACH: usize = 100;

type Resources = Vec<(String, ResourceMetrics)>;

struct Fleet {
    system: SystemMetrics,
    namespaces: Vec<(String, NamespaceMetrics, Resources)>,
}

impl Source for Fleet {
    fn now(&self) -> Time {
        Time::default()
    }

    fn walk(&self, reading: &mut Reading) {
        reading.system(&self.system, OperatorFigures::default());
        for (name, metrics, jobs) in &self.namespaces {
            reading.namespace(name, metrics, jobs.iter().map(|(name, job)| (name.as_str(), job)));
        }
    }
}

fn running_job(namespace: &mut NamespaceMetrics, system: &mut SystemMetrics) -> serde_json::Result<ResourceMetrics> {
    let (mut job, now) = (ResourceMetrics::new(Kind::Deployment), Time::default());
    job.event_arrived(WatchEvent::Added);
    for state in ["CREATED", "UPGRADING", "DEPLOYED", "STABLE"] {
        let object = json!({"status": {"lifecycleState": state, "clusterInfo": {"flink-version": "2.2.0"}}});
        job.reconcile_began(now);
        job.event_arrived(WatchEvent::Updated);
        job.status_seen((&FlinkDeployment::from_json(&object.to_string())?).into(), now, namespace, system);
        job.reconcile_ended(Outcome::StatusWritten, Duration::ZERO, namespace, system);
    }
    job.set_job(JobFigures {
        moves: 0,
        state: Some(JobState::Running),
        last_checkpoint: Some(now),
        restarts: Some(0),
        should_run: Some(true),
        is_rewound: false,
        failed_checkpoints_in_a_row: Some(0),
        blocked: None,
        last_downtime: Some(Duration::from_secs(9)),
    });
    Ok(job)
}

fn peak_kibibytes() -> Result<usize, Box<dyn Error>> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    Ok(peak.ok_or("the kernel reports no peak")?.parse()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let options = Config::from_iter([(
        "kubernetes.operator.metrics.reporter.prom.factory.class",
        "org.apache.flink.metrics.prometheus.PrometheusReporterFactory",
    )]);
    let prometheus = Reporters::configure(&options, &Identity::default())?.scraped.remove(0);
    let mut fleet = Fleet { system: SystemMetrics::new(&options), namespaces: Vec::new() };
    // The program's own code is paged in by its first use.
    running_job(&mut NamespaceMetrics::default(), &mut fleet.system)?;
    prometheus.page(&fleet).for_each(drop);

    let empty = peak_kibibytes()?;
    for team in 0..NAMESPACES {
        let (mut metrics, mut jobs) = (NamespaceMetrics::default(), Vec::with_capacity(JOBS_EACH));
        for job in 0..JOBS_EACH {
            jobs.push((format!("streaming-job-{job}"), running_job(&mut metrics, &mut fleet.system)?));
        }
        fleet.namespaces.push((format!("team-{team}"), metrics, jobs));
    }
    let held = peak_kibibytes()?;
    println!("held: {} bytes a job", (held - empty) * 1024 / (NAMESPACES * JOBS_EACH));

    let start = Instant::now();
    let page = prometheus.page(&fleet);
    let walked = start.elapsed();
    let bytes: usize = page.map(|piece| piece.len()).sum();
    println!("walk: {walked:.1?}; with writing the page: {:.1?}", start.elapsed());
    println!("page: {} KiB; peak memory of the scrape: {} KiB", bytes / 1024, peak_kibibytes()? - held);
    println!("series: {}", prometheus.page(&fleet).map(|piece| piece.matches("} ").count()).sum::<usize>());
    Ok(())
}
