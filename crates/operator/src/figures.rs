//! Converts resources and reconcile outcomes to the types of `drey-metrics`.

use drey_api::spec::DesiredState;
use drey_api::status::{JobState, LifecycleState};
use drey_core::driver::Outcome as Reconciled;
use drey_core::{AnyResource, Figures};
use drey_metrics::{Blocked, JobFigures, ObservedStatus, Outcome};

pub(crate) fn observed_status(resource: &AnyResource) -> ObservedStatus {
    match resource {
        AnyResource::Deployment(resource) => (&**resource).into(),
        AnyResource::SessionJob(resource) => (&**resource).into(),
        AnyResource::Snapshot(resource) => (&**resource).into(),
        AnyResource::BlueGreen(resource) => (&**resource).into(),
    }
}

pub(crate) fn job_figures(resource: &AnyResource, figures: &Figures) -> JobFigures {
    let job = match resource {
        AnyResource::Deployment(resource) => resource.stored_status().map(|status| &status.common.job_status),
        AnyResource::SessionJob(resource) => resource.stored_status().map(|status| &status.job_status),
        AnyResource::BlueGreen(resource) => resource.stored_status().map(|status| &status.job_status),
        AnyResource::Snapshot(_) => None,
    };
    let state = job.and_then(|job| job.state);
    // Between two runs, the status says `FINISHED` too.
    let is_in_motion = resource.common_status().is_some_and(|status| {
        matches!(status.lifecycle_state, LifecycleState::Upgrading | LifecycleState::RollingBack)
    });
    let is_over = resource.metadata().is_deleting() || state == Some(JobState::Finished) && !is_in_motion;
    JobFigures {
        state,
        should_run: resource.job_spec().map(|job| job.state == DesiredState::Running && !is_over),
        is_rewound: figures.is_rewound,
        failed_checkpoints_in_a_row: figures.failed_checkpoints_in_a_row(),
        last_checkpoint: figures.last_checkpoint,
        restarts: figures.restarts,
        moves: figures.moves,
        blocked: figures.blocked.clone().map(|(reason, since)| Blocked { reason, since }),
        last_downtime: figures.last_downtime,
    }
}

/// How a reconcile ended, in the Java operator's terms.
pub(crate) fn ending(resource: &AnyResource, outcome: &Reconciled, has_written: bool) -> Outcome {
    let (metadata, has_failed) = (resource.metadata(), matches!(outcome, Reconciled::Failed(_)));
    match (metadata.is_deleting(), has_failed) {
        (true, true) => Outcome::CleanupFailed,
        (true, false) if metadata.finalizers.contains(&resource.kind().finalizer()) => Outcome::CleanupWaiting,
        (true, false) => Outcome::CleanedUp,
        (false, true) => Outcome::Failed,
        (false, false) if has_written => Outcome::StatusWritten,
        (false, false) => Outcome::Unchanged,
    }
}
