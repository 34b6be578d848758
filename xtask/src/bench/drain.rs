//! `kubectl drain` of a node that has a job's JobManager and two TaskManagers, timed by the job's own trace.
//!
//! Each drain meets a new job. The two operators' jobs take turns in a random order.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::contender::Entrant;
use super::table::{Comparison, Readings, real, variant};
use crate::e2e::drains::{WATCHES_NODES, guarded};
use crate::e2e::warm::warm;
use crate::harness::workers::{DrainGuard, Workers};
use crate::harness::{Stage, without_ha};

#[derive(Clone, Copy, Debug)]
enum Job {
    WithHa,
    Warm,
    WithoutHa,
}

impl Job {
    fn spec(self) -> Value {
        match self {
            Self::WithHa => json!({}),
            Self::Warm => warm(json!({})),
            Self::WithoutHa => without_ha(),
        }
    }

    fn label(self, measure: &str) -> String {
        match self {
            Self::WithHa => measure.into(),
            Self::Warm => variant(measure, "warm"),
            Self::WithoutHa => format!("{measure} (no HA)"),
        }
    }
}

pub(super) async fn measure(stage: &Stage, java: Option<(&Stage, &Entrant)>, rounds: usize) -> Result<Comparison> {
    stage.grant_rights_for_drains()?;
    let _drey = (Entrant::Drey.start_with(stage, &WATCHES_NODES).await?, DrainGuard::start(stage, &[]).await?);
    let mut turns = [Job::WithHa, Job::Warm, Job::WithoutHa].map(|job| (job, None)).to_vec();
    let mut java_operator = None;
    if let Some((stage, java)) = java {
        java_operator = Some(java.start(stage).await?);
        turns.extend([Job::WithHa, Job::WithoutHa].map(|job| (job, Some(stage))));
    }
    let mut readings = Comparison::default();
    for round in 0..rounds {
        fastrand::shuffle(&mut turns);
        for (index, &(job, of_java)) in turns.iter().enumerate() {
            println!("  {}, {job:?}:", if of_java.is_some() { "The Java operator" } else { "Drey" });
            let (spec, readings) = match of_java {
                Some(_) => (job.spec(), &mut readings.java),
                None => (guarded(job.spec()), &mut readings.drey),
            };
            drain(of_java.unwrap_or(stage), &format!("job-{round}-{index}"), (job, spec), readings).await?;
        }
    }
    drop(java_operator);
    Ok(readings)
}

async fn drain(stage: &Stage, name: &str, (job, spec): (Job, Value), readings: &mut Readings) -> Result<()> {
    let workers = Workers::start(stage)?;
    stage.deploy_on_workers(&workers, name, spec).await?;
    // A drain comes at any point between two checkpoints.
    tokio::time::sleep(Duration::from_millis(fastrand::u64(..9000))).await;
    let took = workers.drain(&[]).await?;
    let cost = stage.cost_of_drain(name).await?;
    readings.add(&job.label("Restarts in a drain"), real(cost.restarts));
    readings.add(&job.label("Downtime in a drain, s"), cost.downtime.as_secs_f64());
    readings.add(&job.label("Records that a drain replays, s"), cost.replay.as_secs_f64());
    readings.add(&job.label("The drain's duration, s"), took.as_secs_f64());
    stage.cluster.kubectl(&["delete", "flinkdeployment", name])?;
    stage.no_pods(name).await
}
