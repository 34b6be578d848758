//! The states of the lifecycle. [`crate::lifecycle`] has the transitions between them.

use drey_api::record::Stop;

/// Where a resource is in its lifecycle, according to its status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Lifecycle {
    /// Nothing was ever deployed.
    New,
    /// The status has lost its record, and shows signs of an earlier run. That run may still be going on.
    Lost,
    /// No job runs, and the next run has not been started. What is left of the last run may be removed.
    Starting {
        release: Release,
        restore: Restore,
        /// The generation of the resource that this start is for. The Java operator records none.
        generation: Option<i64>,
    },
    /// The run has been started. Only Flink knows where its newest state is.
    Running { release: Release, origin: SavedState },
    /// A request to stop the run may have been sent, and cannot be taken back.
    Stopping {
        rollout: Rollout,
        origin: SavedState,
        /// `None` if only the Java operator has begun the stop.
        request: Option<Stop>,
    },
    /// The job is over, and its final state is recorded. Its cluster may still exist.
    Ended { rollout: Rollout, ending: Ending, state: SavedState },
    /// The job is stopped for a suspension, and its cluster is being removed.
    Suspending { release: Release, restore: Restore, generation: i64 },
    /// Nothing runs until the user resumes the job.
    Suspended { release: Release, restore: Restore },
}

/// Which spec a run has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Release {
    /// `lastReconciledSpec`.
    Recorded,
    /// `lastStableSpec`, after a rollback. The record keeps the spec that failed.
    Stable,
}

/// Which spec the next run gets.
pub(crate) enum Next<Spec> {
    Spec(Spec),
    /// The last stable spec, while the record keeps the one that failed.
    Stable,
}

/// Whether the Java operator had begun to replace a run when Drey took the resource over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rollout {
    Settled(Release),
    JavaUpgrade,
    JavaRollback,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// The job has processed all of its input.
    Finished,
    Failed,
    /// Somebody else cancelled the job, unless Drey had requested a stop.
    Cancelled(Option<Stop>),
    /// The job finished because Drey requested a stop.
    Stopped(Stop),
}

/// Where a job's state is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SavedState {
    Empty,
    At(String),
    /// The job has state, and no path to it is known.
    Unlocated,
}

/// What the next run restores.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Restore {
    Direct(SavedState),
    /// The checkpoint in the HA metadata of the same job id or, if that holds none, `otherwise`.
    HaMetadata {
        otherwise: SavedState,
    },
}

impl Restore {
    pub(crate) const EMPTY: Self = Self::Direct(SavedState::Empty);

    pub(crate) fn from_path(path: Option<&str>) -> Self {
        Self::Direct(path.map_or(SavedState::Empty, |path| SavedState::At(path.into())))
    }
}

impl Ending {
    pub(crate) fn request(self) -> Option<Stop> {
        match self {
            Self::Finished | Self::Failed => None,
            Self::Cancelled(request) => request,
            Self::Stopped(request) => Some(request),
        }
    }
}

impl Lifecycle {
    /// A run that has not ended.
    pub(super) fn unfinished(rollout: Rollout, origin: SavedState, request: Option<Stop>) -> Self {
        match (rollout, request) {
            (Rollout::Settled(release), None) => Self::Running { release, origin },
            _ => Self::Stopping { rollout, origin, request },
        }
    }

    /// Whether the status names no spec, of a past run or of the next.
    pub(crate) fn is_unrecorded(&self) -> bool {
        matches!(self, Self::New | Self::Lost)
    }

    pub(crate) fn is_lost(&self) -> bool {
        matches!(self, Self::Lost)
    }

    /// Whether the recorded run has been started, and not been replaced or suspended since.
    pub(crate) fn has_run(&self) -> bool {
        matches!(self, Self::Running { .. } | Self::Stopping { .. } | Self::Ended { .. })
    }

    pub(crate) fn is_between_runs(&self) -> bool {
        matches!(self, Self::Starting { .. } | Self::Suspending { .. })
    }

    pub(crate) fn is_suspended(&self) -> bool {
        matches!(self, Self::Suspended { .. })
    }

    /// The spec of the current run or, between runs, of the next.
    pub(crate) fn release(&self) -> Release {
        match self {
            Self::Starting { release, .. }
            | Self::Running { release, .. }
            | Self::Suspending { release, .. }
            | Self::Suspended { release, .. }
            | Self::Stopping { rollout: Rollout::Settled(release), .. }
            | Self::Ended { rollout: Rollout::Settled(release), .. } => *release,
            Self::New | Self::Lost | Self::Stopping { .. } | Self::Ended { .. } => Release::Recorded,
        }
    }

    /// What the next run would restore. `None` while the last run is still the one that counts.
    pub(crate) fn restore(&self) -> Option<&Restore> {
        match self {
            Self::Starting { restore, .. } | Self::Suspending { restore, .. } | Self::Suspended { restore, .. } => {
                Some(restore)
            }
            Self::New | Self::Lost | Self::Running { .. } | Self::Stopping { .. } | Self::Ended { .. } => None,
        }
    }

    /// The generation that Drey stopped the job for. `None` also if the Java operator stopped it.
    pub(crate) fn stopped_for(&self) -> Option<i64> {
        match self {
            Self::Starting { generation, .. } => *generation,
            Self::Suspending { generation, .. } => Some(*generation),
            _ => None,
        }
    }
}
