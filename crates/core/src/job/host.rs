//! What the job lifecycle needs from the place where a job runs.

use drey_api::config::Config;
use drey_api::{FlinkVersion, JobId, Time};
use drey_flink::rest::Endpoint;

use super::Run;
use crate::Freshness;
use crate::diff::Comparable;
use crate::facts::{Cluster, Halt};
use crate::ledger::{Carry, Ledger};
use crate::pass::{Flow, Pass};
use crate::progress::{Activity, Progress, Trouble};

/// Whether the job's JobManager can be asked.
#[derive(Clone, Debug)]
pub(crate) enum Reach {
    Up,
    Starting(Activity),
    /// Its pod cannot start, or keeps dying.
    Broken(Trouble),
    /// Drey has told it to stop. `is_down` once no pod of it is left.
    Halted {
        reason: Halt,
        is_down: bool,
    },
    Gone,
}

/// What the HA metadata holds of one job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum HaState {
    Absent,
    NoCheckpoint,
    Checkpointed,
}

/// What becomes of the HA metadata when a job's cluster is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HaFate {
    Drop,
    Keep,
    /// Keep it, marked so that no later resource of this name uses or deletes it.
    Retain,
}

/// How a change of parallelism can reach a running job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scaling {
    AdaptiveScheduler,
    /// By the number of TaskManagers.
    Reactive,
    RedeployOnly,
}

/// How much the check before an upgrade may hold it up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preflight {
    /// The job runs, so the upgrade may also wait for an image or over a doubt.
    Full,
    /// The job is down, so only a certain fault holds the upgrade.
    FaultsOnly,
}

/// A session cluster has told its jobs to stop, so that it can restart for an edit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RestartNotice {
    pub(crate) token: Time,
    pub(crate) changes_version: bool,
}

/// What became of a launch that cannot be taken back.
pub(crate) enum LastLaunch {
    /// It may yet start a run.
    InDoubt(Progress),
    /// The JobManager that could have told is gone.
    MayHaveRun,
    CameToNothing,
}

pub(crate) trait Host {
    type Spec: Comparable;

    /// Whether the cluster is the job's own, so that removing it ends the job.
    const OWNS_CLUSTER: bool;

    fn config(&self, pass: &Pass<'_>, spec: &Self::Spec) -> Config;
    fn version(&self, spec: &Self::Spec) -> FlinkVersion;
    fn endpoint(&self, pass: &Pass<'_>, config: &Config) -> Endpoint;
    fn scaling(&self, run: &Run<Self::Spec>) -> Scaling;

    fn reach(&mut self, pass: &mut Pass<'_>, ledger: &Ledger<Self::Spec>) -> Flow<Reach>;

    /// Whether the JobManager is the only one that the current run has ever had.
    fn is_original(&self, pass: &Pass<'_>, ledger: &Ledger<Self::Spec>) -> Flow<bool>;

    fn ha_state(&self, pass: &Pass<'_>, config: &Config, job: Option<JobId>) -> Flow<HaState>;

    /// Removes what is left of a run that is over. `None` once nothing is left.
    fn vacate(&mut self, pass: &mut Pass<'_>, ledger: &Ledger<Self::Spec>, fate: HaFate) -> Flow<Option<Progress>>;

    /// Whether a run was let loose, or may have come and gone, although the status does not say so.
    fn finds_unrecorded_run(&mut self, pass: &mut Pass<'_>, ledger: &Ledger<Self::Spec>) -> Flow<bool>;

    /// Asked before the recorded spec is given up, with no run of it found.
    fn last_launch(&mut self, _: &mut Pass<'_>, _: &mut Ledger<Self::Spec>) -> Flow<LastLaunch> {
        Ok(LastLaunch::CameToNothing)
    }

    /// Takes the next step toward a run of `spec`. `None` if `carry` leads to no state.
    fn launch(
        &mut self,
        pass: &mut Pass<'_>,
        ledger: &mut Ledger<Self::Spec>,
        spec: &Self::Spec,
        carry: &Carry,
    ) -> Flow<Option<Progress>>;

    /// Whether anything may be left of the cluster, as of the last `reach`.
    fn has_remains(&self) -> bool;

    // These matter only to a job on a session cluster.

    fn restart_notice(&self) -> Option<RestartNotice> {
        None
    }

    /// Whether a JobManager's pod is terminating. It may run on, with jobs that its successor does not list.
    fn has_former_job_manager(&self, _: &Pass<'_>) -> Flow<bool> {
        Ok(false)
    }

    // The rest matters only to a job that owns its cluster.

    /// Lets the run loose, if the last `reach` found that this is still to do.
    fn release(&mut self, _: &mut Pass<'_>) {}

    /// Notes whether a JobManager that is up has answered.
    fn heard(&mut self, _has_answered: bool) {}

    fn own_cluster<'a>(&self, _: &Pass<'a>, _: Freshness) -> Flow<Option<&'a Cluster>> {
        Ok(None)
    }

    /// The id of the job's newest checkpoint in the HA metadata.
    fn ha_checkpoint(&self, _: &Pass<'_>, _: &Config, _: JobId) -> Flow<Option<u64>> {
        Ok(None)
    }

    /// Whether the job's HA metadata is marked as kept on purpose.
    fn has_retained(&self, _: &Pass<'_>, _: JobId) -> Flow<bool> {
        Ok(false)
    }

    fn never_started(&self, _: &Pass<'_>) -> Flow<bool> {
        Ok(false)
    }

    /// Why the run of one spec should not be stopped for the next, or not yet.
    fn preflight(
        &self,
        _: &mut Pass<'_>,
        _running: &Self::Spec,
        _next: &Self::Spec,
        _: Preflight,
    ) -> Flow<Option<Progress>> {
        Ok(None)
    }

    /// Stops the JobManager and not the job, so that the HA metadata stays.
    fn halt(&mut self, _: &mut Pass<'_>, _: Halt) -> Flow<Progress> {
        unreachable!("only HA metadata or a JobManager that never started leads to a halt")
    }

    /// Sets the number of TaskManagers. `true` once it is as the run's spec says.
    fn scale_task_managers(&mut self, _: &mut Pass<'_>, _: &Run<Self::Spec>) -> Flow<bool> {
        Ok(true)
    }

    /// Why the job counts as unhealthy, if it does.
    fn unhealthy(&mut self, _: &mut Pass<'_>, _: &Run<Self::Spec>, _: JobId) -> Flow<Option<String>> {
        Ok(None)
    }

    /// Why the job's tasks do not start, if Kubernetes says.
    fn task_trouble(&self, _: &mut Pass<'_>) -> Flow<Option<Trouble>> {
        Ok(None)
    }

    /// Routine work beside a running job.
    fn tend(&mut self, _: &mut Pass<'_>, _: &Run<Self::Spec>, _: JobId) -> Flow<()> {
        Ok(())
    }
}
