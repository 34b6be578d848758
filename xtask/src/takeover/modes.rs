//! Standalone, blue/green and autoscaled resources.

use anyhow::{Result, ensure};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::fixtures::JOB;
use super::relay::{Relay, Who, restart};
use crate::e2e::Restored::{Everything, LastCheckpoint};
use crate::e2e::autoscaler::BUSY;
use crate::harness::{BLUE_GREEN, Stage};

pub(super) async fn standalone_job(stage: &mut Stage) -> Result<()> {
    let mut relay = Relay::with_javas_job(stage, "savepoint", json!({"mode": "standalone"})).await?;
    for (who, mode, expected) in [(Who::Drey, "last-state", LastCheckpoint), (Who::Java, "savepoint", Everything)] {
        relay.hand_to(who, JOB).await?;
        relay.apply(restart(mode), expected).await?;
    }
    Ok(())
}

/// Each operator takes the pair over at rest. Drey also finishes a transition that the Java operator began.
pub(super) async fn blue_green_deployment(stage: &mut Stage) -> Result<()> {
    let mut relay = Relay::new(stage, &[])?;
    relay.start(Who::Java).await?;
    relay.create_pair(json!({})).await?;

    relay.hand_to(Who::Drey, &format!("{JOB}-blue")).await?;
    relay.edit_pair(json!({"restartNonce": 1})).await?;
    continues_on(&relay, ("green", "blue"), 2).await?;

    relay.hand_to(Who::Java, &format!("{JOB}-green")).await?;
    relay.edit_pair(json!({"restartNonce": 2})).await?;
    let is_moving = |pair: &Value| pair["status"]["blueGreenState"] == "TRANSITIONING_TO_BLUE";
    relay.kill_when(Who::Java, (BLUE_GREEN, JOB), is_moving).await?;
    relay.start(Who::Drey).await?;
    continues_on(&relay, ("blue", "green"), 3).await
}

/// Waits until only the side `new` runs, from a savepoint of the side `old`.
async fn continues_on(relay: &Relay<'_>, (new, old): (&str, &str), runs: usize) -> Result<()> {
    relay.serves(new, old).await?;
    relay.until(BLUE_GREEN, JOB, "runs", |pair| pair["status"]["jobStatus"]["state"] == "RUNNING").await?;
    let trace = relay.trace_of_both()?;
    ensure!(trace.runs.len() == runs, "expected {runs} runs: {trace:?}");
    let (before, after) = (&trace.runs[runs - 2], &trace.runs[runs - 1]);
    let has_state = after.restored > before.restored && before.snapshots.contains(&after.restored);
    ensure!(has_state, "{after:?} does not continue {before:?}");
    relay.tell(&format!("{new} continues {old}"));
    Ok(())
}

/// The parallelism that the Java operator's autoscaler chose lasts through a take-over, an upgrade and a hand-back.
pub(super) async fn autoscaled_job(stage: &mut Stage) -> Result<()> {
    let mut relay = Relay::new(stage, &[])?;
    relay.start(Who::Java).await?;
    // With these limits the autoscaler makes one decision, and has no reason for a second.
    let limits = json!({"job.autoscaler.vertex.max-parallelism": "2", "job.autoscaler.scale-down.interval": "1 h"});
    let mut load = relay.deploy_throttled(json!({ "flinkConfiguration": limits })).await?;
    relay.set_rate(&mut load, BUSY)?;
    ensure!(relay.rescaled().await? == 2, "the Java operator did not scale the job to two workers");
    relay.in_state(JOB, "STABLE").await?;

    relay.hand_to(Who::Drey, JOB).await?;
    let workers = relay.lines("workers").len();
    relay.apply(restart("last-state"), LastCheckpoint).await?;
    let started = relay.lines("workers").len() - workers;
    ensure!(started == 2, "after Drey's upgrade the job has {started} workers, and not the autoscaler's two");

    relay.hand_to(Who::Java, JOB).await?;
    let lost = relay.lines("lost");
    ensure!(lost.is_empty(), "the workers' state is wrong for {} records", lost.len());
    relay.stop(Who::Java, Signal::TERM).await
}
