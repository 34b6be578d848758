//! Where a job runs: on a cluster of its own, or on a session cluster that it shares.
//!
//! What it runs is a [`drey_flink::Program`], which the lifecycle never looks at. A session cluster is
//! a cluster of its own with no job.

use std::ops::{Deref, DerefMut};

use drey_api::config::Config;
use drey_api::record::WarmStart;
use drey_api::spec::DeploymentSpec;
use drey_api::{FlinkVersion, JobId, Metadata, Time, options};
use drey_flink::cluster::StateSource;
use drey_flink::cluster::warm::gate::StateToFit;
use drey_flink::rest::{Command, Endpoint};

use super::observed::Observed;
use crate::facts::{Cluster, Halt};
use crate::ledger::{Ledger, Restore};
use crate::pass::{Flow, Pass};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{Effect, Freshness, Reason};

/// Dereferences to the [`Host`] that both kinds of cluster are.
pub(crate) enum Placement<'p, Spec> {
    /// Removing the cluster ends the job.
    Own(&'p mut dyn OwnCluster<Spec>),
    Shared(&'p mut dyn SharedCluster<Spec>),
}

/// The run that has been started.
pub(crate) struct Run<Spec> {
    pub(crate) spec: Spec,
    /// What the run was launched with.
    pub(crate) config: Config,
    pub(crate) version: FlinkVersion,
    pub(crate) endpoint: Endpoint,
}

/// Whether the job's JobManager can be asked.
#[derive(Clone, Debug)]
pub(crate) enum Reachability {
    Up,
    Starting(Activity),
    /// Its pod cannot start, or keeps dying.
    Broken(Trouble),
    /// Drey has scaled it to zero. `is_down` once none of its pods is left.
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
    /// By the number of TaskManagers: in reactive mode, or of a standalone session cluster.
    TaskManagers,
    RedeployOnly,
}

/// How much the check before an upgrade may hold the upgrade up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preflight {
    /// The job runs, so the upgrade may also wait for an image or over a doubt.
    Full,
    /// The job is down, so only a certain fault holds the upgrade.
    FaultsOnly,
}

/// What an edit could harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stake {
    /// A job or a cluster that runs, or that would come back with its old spec.
    Job,
    /// Only the state of a job that is down.
    State,
}

/// The state that an edited job would get.
pub(crate) enum Inheritance<Spec> {
    Nothing,
    /// The snapshot at a path that the user has given.
    Chosen(String),
    /// The job's own, and the spec that has made it.
    Own(Box<Spec>, StateSource),
}

/// How long Drey goes on with turning held pods into an ordinary cluster, before it removes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Patience {
    Full,
    /// Only while they may run the job, since an edit waits that may be the fix.
    WhileItRuns,
    None,
}

/// A session cluster has told its jobs to stop, so that it can restart for an edit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RestartNotice {
    pub(crate) token: Time,
    pub(crate) changes_version: bool,
}

/// What became of a submission, which cannot be taken back.
pub(crate) enum LastLaunch {
    /// The submission may yet start a run.
    InDoubt(Progress),
    /// The JobManager that could have told is gone.
    MayHaveRun,
    CameToNothing,
}

/// What both kinds of cluster do for a job.
pub(crate) trait Host<Spec> {
    /// The configuration that a run of `spec` would get now.
    fn config(&self, pass: &Pass<'_>, spec: &Spec) -> Config;
    /// The configuration that the recorded run of `spec` was launched with.
    fn config_at_launch(&self, pass: &Pass<'_>, ledger: &Ledger<Spec>, spec: &Spec) -> Config;
    fn version(&self, spec: &Spec) -> FlinkVersion;
    fn endpoint(&self, pass: &Pass<'_>, config: &Config) -> Endpoint;
    /// The FlinkDeployment whose pods a run of `spec` gets.
    fn deployment<'s>(&'s self, own: &'s Metadata, spec: &'s Spec) -> Option<(&'s Metadata, &'s DeploymentSpec)>;
    fn scaling(&self, run: &Run<Spec>) -> Scaling;

    fn reachability(&mut self, pass: &mut Pass<'_>, ledger: &Ledger<Spec>) -> Flow<Reachability>;

    /// Whether anything may be left of the cluster, as of the last call of `reachability`.
    fn may_exist(&self) -> bool;

    /// Whether the JobManager is the only one that the current run has ever had.
    fn has_first_job_manager(&self, pass: &Pass<'_>, ledger: &Ledger<Spec>) -> Flow<bool>;

    /// Whether a run has started, or may have come and gone, although the status does not say so.
    fn finds_unrecorded_run(&mut self, pass: &mut Pass<'_>, ledger: &Ledger<Spec>) -> Flow<bool>;

    /// Takes the next step toward a run of `spec`, which is no newer than `generation`. `None`
    /// if `restore` leads to no state.
    fn launch(
        &mut self,
        pass: &mut Pass<'_>,
        ledger: &mut Ledger<Spec>,
        spec: &Spec,
        restore: &Restore,
        generation: i64,
    ) -> Flow<Option<Progress>>;
}

pub(crate) trait SharedCluster<Spec>: Host<Spec> {
    fn restart_notice(&self) -> Option<RestartNotice>;

    /// Whether a JobManager's pod is terminating. It may run on, with jobs that its successor does not list.
    fn has_former_job_manager(&self, pass: &Pass<'_>) -> Flow<bool>;

    /// A job of this resource that was started after the recorded one, which shows that the status is out of date.
    fn later_job(&self, pass: &Pass<'_>, ledger: &Ledger<Spec>) -> Flow<Option<JobId>>;

    /// Asked before the recorded spec is given up, if no run of that spec has been found.
    fn last_launch(&mut self, pass: &mut Pass<'_>, ledger: &mut Ledger<Spec>) -> Flow<LastLaunch>;
}

pub(crate) trait OwnCluster<Spec>: Host<Spec> {
    fn read<'a>(&self, pass: &Pass<'a>, freshness: Freshness) -> Flow<&'a Cluster>;

    fn never_started(&self, pass: &Pass<'_>) -> Flow<bool>;

    /// Notes in the status whether a JobManager that is up has answered.
    fn note_reply(&mut self, has_answered: bool);

    fn ha_state(&self, pass: &Pass<'_>, config: &Config, job: Option<JobId>) -> Flow<HaState>;

    /// The id of the job's newest checkpoint in the HA metadata.
    fn ha_checkpoint(&self, pass: &Pass<'_>, config: &Config, job: JobId) -> Flow<Option<u64>>;

    /// Whether the job's HA metadata is marked as kept on purpose.
    fn has_retained(&self, pass: &Pass<'_>, job: JobId) -> Flow<bool>;

    /// Why the run of one spec should not be stopped for the next, or not yet.
    fn preflight(&self, pass: &mut Pass<'_>, running: &Spec, next: &Spec, scope: Preflight) -> Flow<Option<Progress>>;

    /// Tries the next spec out in a pod, if it has secrets or a script. `None` once nothing speaks against it.
    fn try_edit(
        &self,
        pass: &mut Pass<'_>,
        next: &Spec,
        inheritance: &Inheritance<Spec>,
        stake: Stake,
    ) -> Flow<Option<Progress>>;

    /// Boots the pods of the next spec beside the run. `None` once they are ready, or cannot be used.
    fn hold_pods(
        &self,
        pass: &mut Pass<'_>,
        ledger: &Ledger<Spec>,
        next: (&Spec, &StateToFit),
        scope: Preflight,
    ) -> Flow<Option<Progress>>;

    /// The launch whose pods are held for `next`.
    fn held_launch(&self, pass: &Pass<'_>, ledger: &Ledger<Spec>, next: &Spec) -> Flow<Option<WarmStart>>;

    /// Takes the next step that turns the pods of a warm start into an ordinary cluster.
    fn adopt_pods(
        &mut self,
        pass: &mut Pass<'_>,
        ledger: &mut Ledger<Spec>,
        run: (&Spec, &WarmStart),
        patience: Patience,
    ) -> Flow<Progress>;

    /// Whether the HA metadata has an entry of this job, or of one that the status does not know.
    fn has_any_job_in_ha(&self, pass: &Pass<'_>, config: &Config) -> Flow<bool>;

    /// Whether the HA metadata has a job that a JobManager would recover.
    fn has_plan_in_ha(&self, pass: &Pass<'_>, config: &Config) -> Flow<bool>;

    /// Has a session cluster's jobs stop. `None` once the cluster may restart with the spec `next`.
    fn stop_session_jobs(
        &mut self,
        pass: &mut Pass<'_>,
        ledger: &mut Ledger<Spec>,
        current: (&Run<Spec>, &Observed),
        next: &Spec,
    ) -> Flow<Option<Progress>>;

    /// Unpauses the Deployments that the last call of `reachability` found paused.
    fn resume_start(&mut self, pass: &mut Pass<'_>);

    /// Stops the JobManager and not the job, so that the HA metadata stays.
    fn halt(&mut self, pass: &mut Pass<'_>, reason: Halt) -> Flow<Progress>;

    /// Removes what is left of a run that is over. `None` once nothing is left.
    fn retire(&mut self, pass: &mut Pass<'_>, ledger: &Ledger<Spec>, fate: HaFate) -> Flow<Option<Progress>>;

    /// What to report if a Deployment that is not this resource's has the cluster's name.
    fn name_conflict(&self, pass: &Pass<'_>, ledger: &Ledger<Spec>) -> Flow<Option<Progress>>;

    /// Sets the number of TaskManagers. `true` once it is as the run's spec says.
    fn scale_task_managers(&mut self, pass: &mut Pass<'_>, run: &Run<Spec>) -> Flow<bool>;

    /// Why the job counts as unhealthy, if it does.
    fn check_health(&mut self, pass: &mut Pass<'_>, run: &Run<Spec>, job: JobId) -> Flow<Option<String>>;

    /// Why the job's tasks do not start, if Kubernetes says.
    fn task_trouble(&self, pass: &mut Pass<'_>, ledger: &Ledger<Spec>) -> Flow<Option<Trouble>>;

    fn refresh_cluster_info(&mut self, pass: &mut Pass<'_>, run: &Run<Spec>, job: Option<JobId>) -> Flow<()>;
}

impl<Spec> Run<Spec> {
    pub(super) fn send(&self, command: Command) -> Effect {
        Effect::Flink { endpoint: self.endpoint.clone(), command }
    }
}

impl<'p, Spec> Placement<'p, Spec> {
    pub(super) fn is_own(&self) -> bool {
        matches!(self, Self::Own(_))
    }

    pub(super) fn own(&self) -> Option<&(dyn OwnCluster<Spec> + 'p)> {
        match self {
            Self::Own(cluster) => Some(*cluster),
            Self::Shared(_) => None,
        }
    }

    pub(super) fn own_mut(&mut self) -> Option<&mut (dyn OwnCluster<Spec> + 'p)> {
        match self {
            Self::Own(cluster) => Some(*cluster),
            Self::Shared(_) => None,
        }
    }

    pub(super) fn restart_notice(&self) -> Option<RestartNotice> {
        match self {
            Self::Own(_) => None,
            Self::Shared(cluster) => cluster.restart_notice(),
        }
    }
}

impl<'p, Spec> Deref for Placement<'p, Spec> {
    type Target = dyn Host<Spec> + 'p;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Own(cluster) => *cluster,
            Self::Shared(cluster) => *cluster,
        }
    }
}

impl<Spec> DerefMut for Placement<'_, Spec> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Self::Own(cluster) => *cluster,
            Self::Shared(cluster) => *cluster,
        }
    }
}

/// There is no timeout after which pods count as gone: a pod on a lost node may still run the job.
pub(crate) fn waiting_for_pods(pass: &Pass<'_>, message: &'static str) -> Progress {
    let deadline = pass.waiting_since(Reason::Terminating) + pass.options.get(&options::CLEANUP_TIMEOUT);
    let advice = "If their node is lost for good, delete the node, or force-delete the pods.";
    Activity::new(Pace::Watch, Reason::Terminating, message).overdue_at(deadline, advice).into()
}
