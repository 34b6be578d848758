//! Converts resources and reconcile outcomes to the types of `drey-metrics`.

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
    JobFigures {
        state: job.and_then(|job| job.state),
        last_checkpoint: figures.last_checkpoint,
        restarts: figures.restarts,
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
