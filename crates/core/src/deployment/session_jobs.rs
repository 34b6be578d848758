//! A session cluster's jobs stop before the cluster restarts for an edit, each by its own upgrade mode.
//!
//! The cluster's planner and the jobs' planners run apart, so they agree through their statuses:
//!
//! 1. The cluster stores a notice, `drey.stopJobs`, with the time as its token.
//! 2. A job that sees the notice stops, records its state, and stores the token in `drey.awaitsCluster`.
//! 3. The cluster restarts once a fresh list shows that every job has the token or is at rest.
//!
//! A job reads its cluster afresh before each submission, and its status is written only over the
//! version that it read. So no job is submitted between the list and the restart.

use std::time::Duration;

use drey_api::options;
use drey_api::spec::DeploymentSpec;
use drey_flink::ha;

use super::config_of;
use crate::Freshness;
use crate::facts::PodProblem;
use crate::job::Reach;
use crate::ledger::Ledger;
use crate::pass::{Flow, Pass};
use crate::progress::{Activity, Pace, Progress};

/// How long a JobManager may fail to answer before the cluster restarts without stopping its jobs.
const SILENCE_PATIENCE: Duration = Duration::from_mins(1);
const MAX_NAMES: usize = 10;

/// `None` once the cluster may restart from `running` to `next`.
pub(super) fn stop(
    pass: &mut Pass<'_>,
    ledger: &mut Ledger<DeploymentSpec>,
    (running, next): (&DeploymentSpec, &DeploymentSpec),
    reach: &Reach,
) -> Flow<Option<Progress>> {
    if !pass.options.get(&options::STOP_SESSION_JOBS) || has_no_jobs_to_stop(pass, (running, next), reach) {
        return Ok(None);
    }
    let Some(notice) = ledger.intents().and_then(|intents| intents.stop_jobs) else {
        ledger.amend(|record| record.intents.stop_jobs = Some(pass.now));
        return Ok(Some(Activity::new(Pace::GoOn, "StoppingJobs", "Telling the cluster's jobs to stop.").into()));
    };
    for freshness in [Freshness::Cached, Freshness::Fresh] {
        let jobs = pass.session_jobs(freshness)?.iter().filter(|job| job.holds_up_restart(notice));
        let names: Vec<_> = jobs.take(MAX_NAMES).map(|job| &*job.name).collect();
        if !names.is_empty() {
            let message = format!("Waiting for these FlinkSessionJobs to stop with their state: {}.", names.join(", "));
            let advice = "The status of each says what it waits for. To restart the cluster under them, set \
                          `drey.session.stop-jobs` to false; without HA, their state is then lost.";
            let deadline = notice + pass.options.get(&options::READINESS_TIMEOUT);
            return Ok(Some(Activity::new(Pace::Watch, "StoppingJobs", message).overdue_at(deadline, advice).into()));
        }
    }
    Ok(None)
}

/// For an edit that is undone or held. The jobs start again.
pub(super) fn withdraw_notice(ledger: &mut Ledger<DeploymentSpec>) {
    if ledger.intents().is_some_and(|intents| intents.stop_jobs.is_some()) {
        ledger.amend(|record| record.intents.stop_jobs = None);
    }
}

/// The edit may be the fix for a JobManager that is down. One that may still run jobs is given up only
/// if HA brings them back.
fn has_no_jobs_to_stop(
    pass: &mut Pass<'_>,
    (running, next): (&DeploymentSpec, &DeploymentSpec),
    reach: &Reach,
) -> bool {
    let is_overdue = pass.memory.silent_since.is_some_and(|since| pass.has_come(since + SILENCE_PATIENCE));
    let is_recovered_by_ha = running
        .flink_version
        .zip(next.flink_version)
        .is_some_and(|(old, new)| ha::carries_over((&config_of(pass, running), old), (&config_of(pass, next), new)));
    match reach {
        Reach::Gone | Reach::Halted { .. } => true,
        Reach::Broken(trouble) if trouble.reason != PodProblem::NOT_READY => true,
        Reach::Starting(_) => is_overdue,
        Reach::Up | Reach::Broken(_) => is_overdue && is_recovered_by_ha,
    }
}
