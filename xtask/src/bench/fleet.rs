//! Jobs against a real API server and the stand-in, whose pods and JobManagers answer at once.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kube::api::WatchParams;
use serde_json::Value;

use super::audit::{Audit, covered};
use super::contender::{Contender, Entrant, machine_cpu_time};
use super::jobs::{self, create, name};
use super::least_heap;
use super::table::{Readings, real};
use crate::harness::{DEPLOYMENT, Stage, eventually};
use crate::stand_in::{Manner, StandIn};

const ROUNDS: u32 = 5;
const WINDOW: Duration = Duration::from_mins(1);
/// Before an upgrade, so that no rate limit carries over, and the job has a checkpoint.
const REST: Duration = Duration::from_secs(5);
const SILENT_JOB_MANAGERS: usize = 200;

pub(super) async fn alone(stage: &Stage, entrant: &Entrant, readings: &mut Readings) -> Result<()> {
    let flink = StandIn::start(stage.cluster.client.clone()).await?;
    for _ in 0..ROUNDS {
        let (audit, began) = (Audit::from_now()?, Instant::now());
        let _operator = entrant.start(stage).await?;
        readings.add("From process start to a healthy probe, s", began.elapsed().as_secs_f64());
        readings.add("Of that, in the API server (start), s", covered(audit.spans()).as_secs_f64());
    }
    let operator = entrant.start(stage).await?;
    create(stage, 1).await?;
    upgrades(stage, &operator, 1..=ROUNDS, "Upgrade of one job", readings).await?;
    readings.add("Resident memory with one job, MiB", operator.resident_mebibytes()?);
    operator.check_it_understood_flink()?;
    drop(operator);
    least_heap::measure(stage, (entrant, &flink), 1, readings).await
}

pub(super) async fn crowd(stage: &Stage, entrant: &Entrant, jobs: usize, readings: &mut Readings) -> Result<()> {
    let flink = StandIn::start(stage.cluster.client.clone()).await?;
    let operator = entrant.start(stage).await?;
    fill(stage, &operator, jobs, readings).await?;
    steady(&flink, &operator, jobs, readings).await?;
    upgrades(stage, &operator, 1..=3, &format!("Upgrade among {jobs} jobs"), readings).await?;
    let silent = SILENT_JOB_MANAGERS.min(jobs - 1);
    let answer = |manner| {
        (1..=silent).for_each(|index| flink.site(&stage.cluster.namespace, &name(index), |site| site.manner = manner));
    };
    answer(Manner::Never);
    tokio::time::sleep(WINDOW / 3).await;
    let what = format!("Upgrade beside {silent} JobManagers that never answer");
    upgrades(stage, &operator, 4..=6, &what, readings).await?;
    answer(Manner::Proper);
    let is_running = |job: &Value| job["status"]["jobStatus"]["state"] == "RUNNING";
    // The operator puts the statuses right, so that the next one starts with a steady fleet.
    jobs::until_enough(stage, DEPLOYMENT, WatchParams::default(), jobs, is_running).await?;
    drop(operator);
    least_heap::measure(stage, (entrant, &flink), jobs, readings).await
}

pub(super) async fn large(stage: &Stage, jobs: usize, readings: &mut Readings) -> Result<()> {
    let flink = StandIn::start(stage.cluster.client.clone()).await?;
    let operator = Entrant::Drey.start(stage).await?;
    fill(stage, &operator, jobs, readings).await?;
    // A job that had no checkpoint when it was first seen gets one more status, five minutes later.
    let is_settled = |job: &Value| job["status"]["clusterInfo"]["state-size"].is_string();
    jobs::until_enough(stage, DEPLOYMENT, WatchParams::default(), jobs, is_settled).await?;
    steady(&flink, &operator, jobs, readings).await?;
    drop(operator);
    flink.take_looks();
    let (audit, began) = (Audit::from_now()?, Instant::now());
    let _operator = Entrant::Drey.start(stage).await?;
    eventually("all are looked at", stage.patience, async || Ok((flink.looked_at() == jobs).then_some(()))).await?;
    readings.add(&format!("{jobs} jobs: from a restart until all are observed, s"), began.elapsed().as_secs_f64());
    tokio::time::sleep(WINDOW / 2).await;
    readings.add(&format!("{jobs} jobs: writes to the API server after that restart"), real(audit.writes().count()));
    Ok(())
}

async fn fill(stage: &Stage, operator: &Contender, jobs: usize, readings: &mut Readings) -> Result<()> {
    let (audit, own_before, all_before) = (Audit::from_now()?, operator.cpu_time()?, machine_cpu_time()?);
    readings.add(&format!("{jobs} jobs created at once, until all show RUNNING, s"), create(stage, jobs).await?);
    let (own, all) = (operator.cpu_time()?.saturating_sub(own_before), machine_cpu_time()?.saturating_sub(all_before));
    let mut add = |what: &str, value| readings.add(&format!("{jobs} jobs created at once: {what}"), value);
    add("the operator's CPU time, s", own.as_secs_f64());
    add("the CPU time of all other processes, s", all.saturating_sub(own).as_secs_f64());
    add("the operator's requests for each job", real(audit.spans().len()) / real(jobs));
    Ok(())
}

/// The requests and the CPU time include what the operator does for other jobs meanwhile.
async fn upgrades(
    stage: &Stage,
    operator: &Contender,
    nonces: impl Iterator<Item = u32>,
    what: &str,
    readings: &mut Readings,
) -> Result<()> {
    for nonce in nonces {
        tokio::time::sleep(REST).await;
        let (audit, cpu_before) = (Audit::from_now()?, operator.cpu_time()?);
        let seconds = jobs::upgrade(stage, nonce).await?;
        let (spans, cpu) = (audit.spans(), operator.cpu_time()?.saturating_sub(cpu_before));
        let mut add = |measure: &str, value| readings.add(&format!("{what}: {measure}"), value);
        add("from the edit to RUNNING, s", seconds);
        add("requests to the API server", real(spans.len()));
        add("in the API server, s", covered(spans).as_secs_f64());
        add("the operator's CPU time, s", cpu.as_secs_f64());
    }
    Ok(())
}

async fn steady(flink: &StandIn, operator: &Contender, jobs: usize, readings: &mut Readings) -> Result<()> {
    tokio::time::sleep(WINDOW / 2).await;
    let audit = Audit::from_now()?;
    flink.take_looks();
    let cpu_before = operator.cpu_time()?;
    tokio::time::sleep(WINDOW).await;
    let (looks, cpu) = (flink.take_looks(), operator.cpu_time()?.saturating_sub(cpu_before).as_secs_f64());
    ensure!(looks > 0, "no job was looked at");

    let writes = audit.writes().count();
    let mut add = |what: &str, value| readings.add(&format!("{jobs} steady jobs: {what}"), value);
    add("resident memory, MiB", operator.resident_mebibytes()?);
    add("CPU, cores", cpu / WINDOW.as_secs_f64());
    add("CPU for each reconcile, ms", cpu * 1000.0 / real(looks));
    add("time between reconciles of a job, s", WINDOW.as_secs_f64() * real(jobs) / real(looks));
    add("writes to the API server in a minute", real(writes));
    Ok(())
}
