//! A status that the API server does not store: it is too large, a policy forbids it, or the CRD
//! drops a field that safety needs.
//!
//! The step's effects do not start, and the resource says why. A deletion is the one exception: it
//! goes on with the status in memory, since the resource could otherwise never be removed.

use drey_api::status::LifecycleState;

use crate::memory::Failures;
use crate::pass::Pass;
use crate::progress::{Progress, Trouble};
use crate::{ActionError, AnyStatus, Component, Memory, Reason, Situation, Step, Wake, backoff, lifecycle};

/// etcd's "request is too large" and a broken admission webhook look like passing faults of the
/// server, so this many failures in a row count as a refusal.
const FAILURES_BEFORE_REFUSAL: u32 = 6;
/// A refusal may quote the whole status.
const MAX_CAUSE_LENGTH: usize = 400;

/// What follows a write that failed.
pub(crate) enum AfterFailure {
    /// Plan again at once: the next status is one that the CRD may accept.
    Replan,
    RetryLater,
    Report,
}

pub(crate) fn note_failure(
    memory: &mut Memory,
    status: &AnyStatus,
    error: ActionError,
    now: drey_api::Time,
) -> AfterFailure {
    let is_refused = matches!(error, ActionError::Refused(_));
    let says_deleting = status.common().is_some_and(|status| status.lifecycle_state == LifecycleState::Deleting);
    if is_refused && says_deleting && !memory.writes.schema.refuses_deleting {
        memory.writes.schema.refuses_deleting = true;
        return AfterFailure::Replan;
    }
    let failures = Failures::after(memory.writes.failures.as_deref(), error, now);
    let is_lasting = is_refused || failures.count >= FAILURES_BEFORE_REFUSAL;
    memory.writes.failures = Some(Box::new(failures));
    // The write may have been stored, and an older status from memory must not replace it.
    if let Some(unstored) = memory.writes.unstored.as_deref_mut().filter(|_| !is_refused) {
        unstored.clone_from(status);
    }
    if is_lasting { AfterFailure::Report } else { AfterFailure::RetryLater }
}

/// The step that takes the place of `refused`. Its status holds only a short error.
pub(crate) fn replace(situation: Situation<'_>, mut refused: Step) -> Step {
    let mut report = report(situation);
    if !situation.resource.metadata().is_deleting() {
        return report;
    }
    // The refused step counted on its status being stored, so the deletion is planned again without that.
    if situation.memory.writes.unstored.is_none() {
        report.memory.writes.unstored = situation.resource.status().or(refused.status).map(Box::new);
        report.wake = Wake::Now;
        return report;
    }
    refused.memory.writes.failures = report.memory.writes.failures.take();
    refused.memory.writes.unstored = std::mem::replace(&mut refused.status, report.status).map(Box::new);
    refused.events.append(&mut report.events);
    refused
}

fn report(situation: Situation<'_>) -> Step {
    let Situation { resource, defaults, memory, .. } = situation;
    let mut pass = Pass::new(situation, defaults.resolve(&resource.metadata().namespace, None));
    pass.redactor.learn_resource(resource);
    let (cause, failures) = memory
        .writes
        .failures
        .as_ref()
        .map(|failures| (failures.error.to_string(), failures.count))
        .unwrap_or_default();
    let cause: String = pass.redactor.clean(&cause).chars().take(MAX_CAUSE_LENGTH).collect();
    let consequence = if pass.metadata.is_deleting() {
        "The deletion goes on without it, and the resource's Events show how."
    } else {
        "Drey starts and stops nothing until it is stored. Undo the last edit, or fix that cause."
    };
    let message = format!("The API server does not store the status: {cause}. {consequence}");

    let stored_error = resource.status().and_then(|status| status.error().map(str::to_owned));
    if let Some(failure) = stored_error.as_deref().and_then(lifecycle::stored_failure) {
        pass.report_also(failure);
    }
    let trouble = Trouble::other(Reason::StatusRefused, message).of(Component::Operator);
    let report = pass.report(Progress::Troubled(trouble), stored_error.as_deref());
    pass.wake_at(pass.now + backoff::pause(&pass.options, failures));
    let news = report.error.filter(|error| Some(error) != stored_error.as_ref());
    pass.into_step(news.map(|error| AnyStatus::ErrorOnly { error }), &report.progress)
}
