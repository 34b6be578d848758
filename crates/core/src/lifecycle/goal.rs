//! Why a run has to be replaced, and what follows it. A goal is never stored: each reconcile works it
//! out anew, so an edit can change it at any moment until the write-ahead.

use drey_api::spec::UpgradeMode;

pub(crate) struct Goal<Spec> {
    pub(super) cause: Cause,
    /// The spec of the next run.
    pub(super) spec: Spec,
    pub(super) keep: Keep,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Edit,
    /// The job's session cluster is about to restart.
    ClusterEdit,
    Rollback,
    /// The job was interrupted, or a stop is under way whose cause has since been taken back.
    Resume,
    /// The job's cluster has gone, or has forgotten the job.
    Recovery,
    Unhealthy(String),
    Failure,
    /// A node of the job is being drained.
    Move,
    Deletion,
}

/// What the next run must get of this run's state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Keep {
    /// Nothing: the next run starts empty, or from a path that the user gave.
    Reset(Option<String>),
    /// The HA metadata if there is any. This is for a stateless job that Drey restarts by itself.
    BestEffort,
    LastState,
    Savepoint,
}

impl Keep {
    pub(super) fn of(mode: UpgradeMode) -> Self {
        match mode {
            UpgradeMode::Stateless => Self::Reset(None),
            UpgradeMode::Savepoint => Self::Savepoint,
            UpgradeMode::LastState => Self::LastState,
        }
    }
}
