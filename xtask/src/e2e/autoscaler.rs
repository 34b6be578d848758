//! The job of `lab/Throttled.java` falls behind, is scaled up in place and catches up, and is scaled
//! down when its rate drops. Parallelism, backlog and state are all judged by what the job writes.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use drey_api::Quantity;
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::fixtures::{JOB, Restored};
use crate::harness::{Stage, eventually, merge, session_job};
use crate::{lab, shell};

/// Records a second. One worker can take 50.
const QUIET: u64 = 10;
pub(crate) const BUSY: u64 = 100;
/// A decision takes a minute, and there may be two in a row.
const PATIENCE: Duration = Duration::from_mins(8);

pub(super) const OFTEN: (&str, &str) = ("kubernetes.operator.reconcile.interval", "5 s");
const ADAPTIVE: [(&str, &str); 3] = [
    ("jobmanager.scheduler", "adaptive"),
    ("taskmanager.numberOfTaskSlots", "4"),
    ("metrics.fetcher.update-interval", "1 s"),
];
const SCALING: [(&str, &str); 8] = [
    ("job.autoscaler.enabled", "true"),
    ("job.autoscaler.stabilization.interval", "30 s"),
    ("job.autoscaler.metrics.window", "30 s"),
    ("job.autoscaler.restart.time", "10 s"),
    ("job.autoscaler.catch-up.duration", "1 min"),
    ("job.autoscaler.scale-down.interval", "20 s"),
    ("job.autoscaler.scale-down.max-factor", "1"),
    ("job.autoscaler.vertex.max-parallelism", "4"),
];

pub(super) async fn autoscaler_follows_the_load(stage: &mut Stage) -> Result<()> {
    stage.start_operator(&[OFTEN]).await?;
    let mut load = stage.deploy_throttled(json!({})).await?;
    let pods = stage.pods(JOB).await?;
    stage.scaled_up_under(&mut load).await?;
    stage.event(JOB, "ScalingReport").await?;

    // Neither the loss of its state nor a new operator takes the job back to its spec.
    let (runs, map) = (stage.trace(JOB)?.runs.len(), format!("autoscaler-{JOB}"));
    stage.kill_operator();
    stage.cluster.delete(ObjectKind::ConfigMap, &map).await?;
    stage.start_operator(&[OFTEN]).await?;
    let has_overrides = |map: &Value| map["data"]["parallelismOverrides"].is_string();
    stage.until(ObjectKind::ConfigMap, &map, "has the overrides again", has_overrides).await?;
    stage.ready(JOB).await?;
    ensure!(stage.trace(JOB)?.runs.len() == runs, "the job was restarted when its autoscaler's state was lost");

    stage.scaled_down_under(&mut load).await?;
    ensure!(stage.pods(JOB).await? == pods, "the job was not rescaled in place");
    stage.ready(JOB).await.map(drop)
}

/// The operator scales it up. `drey autoscaler` finds it without being told of it, and scales it down.
pub(super) async fn session_job_under_either_autoscaler(stage: &mut Stage) -> Result<()> {
    const CLUSTER: &str = "session";
    stage.start_operator(&[OFTEN, ("kubernetes.operator.user.artifacts.allowed-schemes", "file")]).await?;
    let cluster = json!({"job": null, "flinkConfiguration": settings(&ADAPTIVE)});
    stage.cluster.apply(&stage.manifest(CLUSTER, "stateless", cluster)?)?;
    let mut job = session_job(JOB, CLUSTER, &format!("file://{}", stage.build_jar()?.display()));
    merge(&mut job["spec"], throttled());
    let mut load = Load::default();
    stage.set_rate(&mut load, BUSY)?;
    stage.cluster.apply(&job)?;
    stage.next_run_of(JOB, 0, Restored::Nothing).await?;
    while stage.rescaled().await? < 3 {}
    stage.job_runs(JOB).await?;
    let jobs = stage.ask_flink(CLUSTER, "/jobs/overview").await?;
    ensure!(jobs["jobs"].as_array().map(Vec::len) == Some(1), "the job was not rescaled in place: {jobs}");
    stage.kill_operator();

    let mut command = Command::new(shell::drey()?);
    command.env_remove("FLINK_CONF_DIR").args(["autoscaler", "--scalingInterval=3s", "--drey.autoscaler.policy=drey"]);
    command.args(["--flinkClusterHost", &format!("{CLUSTER}-rest.{}", stage.cluster.namespace)]);
    command.args(SCALING.iter().map(|(key, value)| format!("--{key}={value}")));
    let _autoscaler = Process(command.spawn()?);
    stage.scaled_down_under(&mut load).await
}

pub(super) async fn autoscaler_tunes_memory(stage: &mut Stage) -> Result<()> {
    stage.start_operator(&[OFTEN]).await?;
    let options = settings(&[
        ("job.autoscaler.enabled", "true"),
        ("job.autoscaler.memory.tuning.enabled", "true"),
        ("job.autoscaler.stabilization.interval", "10 s"),
        ("job.autoscaler.metrics.window", "20 s"),
        ("job.autoscaler.vertex.max-parallelism", "1"),
        ("drey.autoscaler.policy", "drey"),
    ]);
    stage.cluster.apply(&stage.manifest(JOB, "savepoint", json!({"flinkConfiguration": options}))?)?;
    stage.next_run(0, Restored::Nothing).await?;
    let before = stage.task_manager_bytes().await?;
    stage.next_run(1, Restored::Everything).await?;
    let after = stage.task_manager_bytes().await?;
    println!("The TaskManager went from {} to {} MiB.", before >> 20, after >> 20);
    ensure!(after < before / 5 * 4, "tuning saved too little for a redeployment");
    Ok(())
}

fn settings(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().copied().collect()
}

/// The part of a spec that an application and a session job have in common.
fn throttled() -> Value {
    let mut options = settings(&SCALING);
    options["pipeline.max-parallelism"] = json!("24");
    json!({"flinkConfiguration": options, "job": {"entryClass": "Throttled", "args": [format!("/data/{JOB}")]}})
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Each rate, with the time from which it holds.
#[derive(Default)]
pub(crate) struct Load(Vec<(u64, u64)>);

impl Load {
    fn arrived(&self) -> Result<u64> {
        let mut until = millis()?;
        let thousandths = self.0.iter().rev().map(|(from, rate)| (std::mem::replace(&mut until, *from) - from) * rate);
        Ok(thousandths.sum::<u64>() / 1000)
    }
}

fn millis() -> Result<u64> {
    Ok(SystemTime::UNIX_EPOCH.elapsed()?.as_millis().try_into()?)
}

impl Stage {
    fn build_jar(&self) -> Result<PathBuf> {
        let jar = self.volume().join("job.jar");
        shell::output(lab::script().args(["job", &self.flink]).arg(&jar), "")?;
        Ok(jar)
    }

    pub(crate) async fn deploy_throttled(&self, changes: Value) -> Result<Load> {
        let mut spec = json!({"flinkConfiguration": settings(&ADAPTIVE), "job": {"jarURI": "local:///data/job.jar"}});
        merge(&mut spec, throttled());
        merge(&mut spec, changes);
        let manifest = self.manifest(JOB, "last-state", spec)?;
        self.build_jar()?;
        let mut load = Load::default();
        self.set_rate(&mut load, QUIET)?;
        self.cluster.apply(&manifest)?;
        self.next_run_of(JOB, 0, Restored::Nothing).await?;
        self.in_state(JOB, "STABLE").await?;
        Ok(load)
    }

    /// What its container asks of the node.
    async fn task_manager_bytes(&self) -> Result<u64> {
        let pod = self.cluster.list(ObjectKind::Pod, "component=taskmanager").await?.pop().unwrap_or_default();
        let request = pod["spec"]["containers"][0]["resources"]["requests"]["memory"].as_str();
        request.and_then(|text| text.parse::<Quantity>().ok()?.whole()).context("no TaskManager asks for memory")
    }

    pub(crate) fn set_rate(&self, load: &mut Load, rate: u64) -> Result<()> {
        load.0.push((millis()?, rate));
        let lines: Vec<_> = load.0.iter().map(|(from, rate)| format!("{from} {rate}")).collect();
        let next = self.volume().join("next");
        fs::write(&next, lines.join("\n"))?;
        Ok(fs::rename(next, self.volume().join(format!("{JOB}.rates")))?)
    }

    pub(crate) fn lines(&self, ending: &str) -> Vec<String> {
        let text = fs::read_to_string(self.volume().join(format!("{JOB}.{ending}"))).unwrap_or_default();
        text.lines().map(Into::into).collect()
    }

    fn backlog(&self, load: &Load) -> Result<u64> {
        Ok(load.arrived()?.saturating_sub(self.trace(JOB)?.runs.last().context("the job has not run")?.last_count))
    }

    /// Waits for the next run, checks its state, and gives its number of workers.
    pub(crate) async fn rescaled(&self) -> Result<usize> {
        let (runs, workers) = (self.trace(JOB)?.runs.len(), self.lines("workers").len());
        let has_restarted = async || Ok((self.trace(JOB)?.runs.len() > runs).then_some(()));
        eventually("the job is rescaled", PATIENCE, has_restarted).await?;
        self.next_run_of(JOB, runs, Restored::LastCheckpoint).await?;
        let workers = self.lines("workers").len() - workers;
        println!("The job runs with {workers} workers.");
        Ok(workers)
    }

    async fn scaled_up_under(&self, load: &mut Load) -> Result<()> {
        self.set_rate(load, BUSY)?;
        while self.rescaled().await? < 3 {}
        let behind = self.backlog(load)?;
        ensure!(behind > 5 * BUSY, "the job never fell behind: {behind} records wait");
        println!("{behind} records wait.");
        // The trace shows the position only at each checkpoint.
        let has_caught_up = async || Ok((self.backlog(load)? < 2 * BUSY).then_some(()));
        eventually("the job has caught up", PATIENCE, has_caught_up).await
    }

    async fn scaled_down_under(&self, load: &mut Load) -> Result<()> {
        self.set_rate(load, QUIET)?;
        while self.rescaled().await? > 2 {}
        let lost = self.lines("lost");
        ensure!(lost.is_empty(), "the workers' state is wrong for {} records: {}", lost.len(), lost[0]);
        Ok(())
    }
}
