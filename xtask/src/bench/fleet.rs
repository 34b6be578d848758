//! Jobs against a real API server and the stand-in, whose pods and JobManagers answer at once.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, WatchEvent, WatchParams};
use serde_json::json;

use super::audit::{Audit, covered};
use super::contender::{Contender, Entrant, runs};
use super::table::{Readings, real};
use crate::api::job;
use crate::harness::{DEPLOYMENT, Stage, eventually};
use crate::stand_in::{Manner, StandIn};

const ROUNDS: u32 = 5;
const WINDOW: Duration = Duration::from_mins(1);
const SILENT_JOB_MANAGERS: usize = 200;

pub(super) fn name(index: usize) -> String {
    format!("job-{index}")
}

pub(super) async fn alone(stage: &Stage, entrant: &Entrant, readings: &mut Readings) -> Result<()> {
    let _flink = StandIn::start(stage.cluster.client.clone()).await?;
    for _ in 0..ROUNDS {
        let (audit, began) = (Audit::from_now()?, Instant::now());
        let _operator = entrant.start(stage).await?;
        readings.add("From process start to a healthy probe, s", began.elapsed().as_secs_f64());
        readings.add("Of that, in the API server (start), s", covered(audit.spans()).as_secs_f64());
    }
    let operator = entrant.start(stage).await?;
    create(stage, 1).await?;
    for nonce in 1..=ROUNDS {
        let (seconds, audit) = upgrade(stage, nonce).await?;
        let spans = audit.spans();
        readings.add("Upgrade of one job, from the edit to RUNNING, s", seconds);
        readings.add("Requests to the API server in that upgrade", real(spans.len()));
        readings.add("Of that, in the API server (upgrade), s", covered(spans).as_secs_f64());
    }
    readings.add("Resident memory with one job, MiB", operator.resident_mebibytes()?);
    operator.check_it_understood_flink()
}

pub(super) async fn crowd(stage: &Stage, entrant: &Entrant, jobs: usize, readings: &mut Readings) -> Result<()> {
    let flink = StandIn::start(stage.cluster.client.clone()).await?;
    let operator = entrant.start(stage).await?;
    fill(stage, &operator, jobs, readings).await?;
    steady(&flink, &operator, jobs, readings).await?;
    upgrades(stage, 1..=3, &format!("Upgrade among {jobs} jobs, s"), readings).await?;
    let silent = SILENT_JOB_MANAGERS.min(jobs - 1);
    for index in 1..=silent {
        flink.site(&stage.cluster.namespace, &name(index), |site| site.manner = Manner::Never);
    }
    tokio::time::sleep(WINDOW / 3).await;
    upgrades(stage, 4..=6, &format!("Upgrade beside {silent} JobManagers that never answer, s"), readings).await?;
    readings.add(&format!("{jobs} jobs: memory without unused heap, MiB"), operator.least_mebibytes()?);
    Ok(())
}

pub(super) async fn large(stage: &Stage, jobs: usize, readings: &mut Readings) -> Result<()> {
    let flink = StandIn::start(stage.cluster.client.clone()).await?;
    let operator = Entrant::Drey.start(stage).await?;
    fill(stage, &operator, jobs, readings).await?;
    steady(&flink, &operator, jobs, readings).await?;
    drop(operator);
    flink.take_looks();
    let began = Instant::now();
    let _operator = Entrant::Drey.start(stage).await?;
    eventually("all are looked at", stage.patience, async || Ok((flink.looked_at() == jobs).then_some(()))).await?;
    readings.add(&format!("{jobs} jobs: from a restart until all are observed, s"), began.elapsed().as_secs_f64());
    Ok(())
}

async fn fill(stage: &Stage, operator: &Contender, jobs: usize, readings: &mut Readings) -> Result<()> {
    let cpu_before = operator.cpu_time()?;
    readings.add(&format!("{jobs} jobs created at once, until all show RUNNING, s"), create(stage, jobs).await?);
    readings.add(
        &format!("{jobs} jobs created at once: the operator's CPU time, s"),
        operator.cpu_time()?.saturating_sub(cpu_before).as_secs_f64(),
    );
    Ok(())
}

/// The seconds until all show RUNNING. It follows a watch, since lists would load the API server.
pub(super) async fn create(stage: &Stage, jobs: usize) -> Result<f64> {
    let kind = GroupVersionKind::gvk("flink.apache.org", "v1beta1", "FlinkDeployment");
    let (client, namespace) = (stage.cluster.client.clone(), &stage.cluster.namespace);
    let api = kube::Api::<DynamicObject>::namespaced_with(client, namespace, &ApiResource::from_gvk(&kind));
    let began = Instant::now();
    let create = async |index| stage.cluster.create(DEPLOYMENT, &job(&name(index), json!({"restartNonce": 0}))).await;
    let creation = stream::iter(0..jobs).map(create).buffer_unordered(16).try_for_each(async |_| Ok(()));
    let all_run = async {
        let mut running = BTreeSet::new();
        while running.len() < jobs {
            let mut events = api.watch(&WatchParams::default(), "0").await?.boxed();
            while running.len() < jobs
                && let Some(Ok(WatchEvent::Added(job) | WatchEvent::Modified(job))) = events.next().await
            {
                running.extend(job.metadata.name.filter(|_| runs(&job.data, 0)));
            }
        }
        anyhow::Ok(())
    };
    let limit = stage.patience + Duration::from_secs(jobs.try_into()?);
    tokio::time::timeout(limit, async { tokio::try_join!(creation, all_run) }).await??;
    Ok(began.elapsed().as_secs_f64())
}

async fn upgrades(stage: &Stage, nonces: impl Iterator<Item = u32>, what: &str, readings: &mut Readings) -> Result<()> {
    for nonce in nonces {
        readings.add(what, upgrade(stage, nonce).await?.0);
    }
    Ok(())
}

/// The seconds from the edit to RUNNING, and the API server's log from the edit on.
async fn upgrade(stage: &Stage, nonce: u32) -> Result<(f64, Audit)> {
    // So that no rate limit carries over, and the job has a checkpoint.
    tokio::time::sleep(Duration::from_secs(5)).await;
    let (audit, began) = (Audit::from_now()?, Instant::now());
    stage.edit(&name(0), json!({ "restartNonce": nonce })).await?;
    stage.until(DEPLOYMENT, &name(0), "runs", |job| runs(job, nonce)).await?;
    Ok((began.elapsed().as_secs_f64(), audit))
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
    add("CPU for each look, ms", cpu * 1000.0 / real(looks));
    add("time between looks at a job, s", WINDOW.as_secs_f64() * real(jobs) / real(looks));
    add("writes to the API server in a minute", real(writes));
    Ok(())
}
