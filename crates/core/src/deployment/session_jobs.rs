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

use crate::Reason;
use std::time::Duration;

use drey_api::options;
use drey_api::spec::DeploymentSpec;
use drey_flink::ha;

use super::config::{config_at_launch, config_of};
use crate::Freshness;
use crate::facts::PodProblem;
use crate::ledger::Ledger;
use crate::lifecycle::Reachability;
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
    reachability: &Reachability,
) -> Flow<Option<Progress>> {
    if !pass.options.get(&options::STOP_SESSION_JOBS)
        || has_no_jobs_to_stop(pass, ledger, (running, next), reachability)
    {
        return Ok(None);
    }
    let Some(notice) = ledger.restart_notice() else {
        ledger.set_restart_notice(Some(pass.now));
        return Ok(Some(Activity::new(Pace::GoOn, Reason::StoppingJobs, "Telling the cluster's jobs to stop.").into()));
    };
    for freshness in [Freshness::Cached, Freshness::Fresh] {
        let jobs = pass.session_jobs(freshness)?.iter().filter(|job| job.holds_up_restart(notice));
        let names: Vec<_> = jobs.take(MAX_NAMES).map(|job| &*job.name).collect();
        if !names.is_empty() {
            let message = format!("Waiting for these FlinkSessionJobs to stop with their state: {}.", names.join(", "));
            let advice = "The status of each says what it waits for. To restart the cluster under them, set \
                          `drey.session.stop-jobs` to false; without HA, their state is then lost.";
            let deadline = notice + pass.options.get(&options::READINESS_TIMEOUT);
            return Ok(Some(
                Activity::new(Pace::Watch, Reason::StoppingJobs, message).overdue_at(deadline, advice).into(),
            ));
        }
    }
    Ok(None)
}

/// The edit may be the fix for a JobManager that is down. One that may still run jobs is given up only
/// if HA brings them back.
fn has_no_jobs_to_stop(
    pass: &mut Pass<'_>,
    ledger: &Ledger<DeploymentSpec>,
    (running, next): (&DeploymentSpec, &DeploymentSpec),
    reachability: &Reachability,
) -> bool {
    let is_overdue = pass.memory.run.silent_since.is_some_and(|since| pass.timer_expired(since + SILENCE_PATIENCE));
    let is_recovered_by_ha = running.flink_version.zip(next.flink_version).is_some_and(|(old, new)| {
        ha::carries_over((&config_at_launch(pass, ledger, running), old), (&config_of(pass, next), new))
    });
    match reachability {
        Reachability::Gone | Reachability::Halted { .. } => true,
        Reachability::Broken(trouble) if trouble.code() != PodProblem::NOT_READY => true,
        Reachability::Starting(_) => is_overdue,
        Reachability::Up | Reachability::Broken(_) => is_overdue && is_recovered_by_ha,
    }
}
