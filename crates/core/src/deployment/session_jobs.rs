//! What a session cluster owes its jobs. Its deletion waits until they are gone. Before it restarts for
//! an edit, they stop, each by its own upgrade mode.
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
use drey_api::status::JobManagerState;
use drey_flink::rest::{Endpoint, read};
use drey_flink::{Role, ha};

use super::config::{config_at_launch, config_of};
use super::workload::Workload;
use crate::facts::{Occupancy, PodProblem};
use crate::ledger::Ledger;
use crate::lifecycle::{HaState, Observed, Reachability, Run};
use crate::pass::{Flow, Pass};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{Component, Freshness, Reason};

/// How long a JobManager may fail to answer before the cluster restarts without stopping its jobs.
const SILENCE_PATIENCE: Duration = Duration::from_mins(1);
const MAX_NAMES: usize = 10;

/// `None` once the cluster may restart with the spec `next`.
pub(super) fn stop(
    pass: &mut Pass<'_>,
    ledger: &mut Ledger<DeploymentSpec>,
    workload: &Workload<'_>,
    (run, observed): (&Run<DeploymentSpec>, &Observed),
    next: &DeploymentSpec,
) -> Flow<Option<Progress>> {
    if !pass.options.get(&options::STOP_SESSION_JOBS) || has_no_jobs_to_stop(pass, workload, (run, observed), next)? {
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
                          `drey.session.stop-jobs` to false; without HA, they then go on only if a search of their \
                          storage finds a checkpoint.";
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
    workload: &Workload<'_>,
    (run, observed): (&Run<DeploymentSpec>, &Observed),
    next: &DeploymentSpec,
) -> Flow<bool> {
    let is_overdue = pass.memory.run.silent_since.is_some_and(|since| pass.timer_expired(since + SILENCE_PATIENCE));
    let is_down = match observed {
        Observed::Gone | Observed::Halted { .. } => return Ok(true),
        Observed::Broken(trouble) => trouble.code() != PodProblem::NOT_READY,
        Observed::Silent(_) => is_overdue && workload.state() == Some(JobManagerState::Deploying),
        _ => false,
    };
    // A terminating pod may run the jobs on, and the restart would have to wait for that pod anyway.
    if is_down && !workload.read(pass, Freshness::Fresh)?.pods_of(Role::JobManager).any(|pod| pod.terminating) {
        return Ok(true);
    }
    Ok(is_overdue && ha_brings_jobs_back(pass, run, next)?)
}

/// Flink deletes the HA metadata of a job that has ended. Only the silent JobManager knows where its state is.
fn ha_brings_jobs_back(pass: &Pass<'_>, run: &Run<DeploymentSpec>, next: &DeploymentSpec) -> Flow<bool> {
    let can_read = |version| ha::carries_over((&run.config, run.version), (&config_of(pass, next), version));
    if !next.flink_version.is_some_and(can_read) {
        return Ok(false);
    }
    for job in pass.session_jobs(Freshness::Fresh)? {
        let has_state_at_risk = job.occupancy == Occupancy::MayRun && !job.is_stateless;
        if has_state_at_risk && super::ha::state_of(pass, &run.config, job.job)? == HaState::Absent {
            return Ok(false);
        }
    }
    Ok(true)
}

/// `None` unless the cluster is being deleted, and still has jobs.
pub(super) fn hold_deletion(
    pass: &mut Pass<'_>,
    workload: &mut Workload<'_>,
    ledger: &Ledger<DeploymentSpec>,
) -> Flow<Option<Progress>> {
    let Some(spec) = ledger.deployed().filter(|_| pass.metadata.is_deleting()) else { return Ok(None) };
    // The cluster's jobs go by the JobManager's state, so it is kept up to date.
    let is_up = if ledger.lifecycle().has_run() {
        matches!(workload.reachability(pass, ledger)?, Reachability::Up)
    } else {
        workload.set_state(JobManagerState::Missing);
        false
    };
    if !pass.options.get(&options::BLOCK_ON_SESSION_JOBS) {
        return Ok(None);
    }
    let mut why = remaining_resources(pass)?;
    if why.is_none() && is_up && pass.options.get(&options::BLOCK_ON_UNMANAGED_JOBS) {
        let config = config_at_launch(pass, ledger, &spec);
        let endpoint = Endpoint::new(&pass.metadata.namespace, &pass.metadata.name, &config);
        why = remaining_jobs(pass, workload, &endpoint)?;
    }
    let Some(why) = why else { return Ok(None) };
    workload.unpause(pass);
    pass.poll_soon();
    Ok(Some(Progress::Stalled(Trouble::other(Reason::ClusterInUse, why).of(Component::Operator))))
}

fn remaining_resources(pass: &Pass<'_>) -> Flow<Option<String>> {
    // The cache may lag, and a label selector may hide jobs from it.
    for freshness in [Freshness::Cached, Freshness::Fresh] {
        let names: Vec<_> = pass.session_jobs(freshness)?.iter().map(|job| &*job.name).collect();
        if !names.is_empty() {
            let names = names.join(", ");
            return Ok(Some(format!("The deletion waits for the FlinkSessionJobs {names}. Delete them first.")));
        }
    }
    Ok(None)
}

/// The jobs that run with no FlinkSessionJob.
fn remaining_jobs(pass: &Pass<'_>, workload: &mut Workload<'_>, endpoint: &Endpoint) -> Flow<Option<String>> {
    let way_out = format!("or set `{}` to false", options::BLOCK_ON_UNMANAGED_JOBS.key());
    let listed = pass.flink(endpoint, read::jobs())?;
    workload.note_reply(listed.is_ok());
    Ok(match listed {
        Err(error) => Some(format!("The deletion waits to learn whether jobs run, but {error}. Fix that, {way_out}.")),
        Ok(listed) => {
            let running = listed.jobs.iter().filter(|job| !job.state().is_terminal());
            let ids: Vec<_> = running.map(|job| job.jid.to_string()).collect();
            (!ids.is_empty())
                .then(|| format!("The deletion waits for the jobs {}. Cancel them, {way_out}.", ids.join(", ")))
        }
    })
}
