//! Puts back a status that somebody empties, or replaces by an older one, while this process remembers it.
//!
//! The driver keeps a step's memory before any effect of that step starts. So no effect has followed
//! from a later status than the remembered one, and Drey can go on from there.
//!
//! A job that runs steadily needs no such copy: its cluster shows what runs, and [`crate::lost_status`]
//! rebuilds the record from that.

use std::sync::Arc;

use drey_api::status::CommonStatus;

use crate::pass::{Need, Pass};
use crate::progress::{Activity, Pace};
use crate::{AnyResource, AnyStatus, Component, Event, Reason, Situation, Step};

/// A larger record is not worth its memory.
const MAX_RECORD_BYTES: usize = 16 << 10;

fn record(status: &CommonStatus) -> Option<&String> {
    status.reconciliation_status.last_reconciled_spec.as_ref()
}

/// Whether `stored` is older than `remembered` or lacks a part of it, and shows nothing that came later. Every CRD
/// stores these fields.
fn is_damaged(stored: &CommonStatus, remembered: &CommonStatus) -> bool {
    let changed_at = |status: &CommonStatus| status.reconciliation_status.reconciliation_timestamp;
    let parts =
        |status: &CommonStatus| [changed_at(status) > 0, record(status).is_some(), status.job_status.state.is_some()];
    let lacks_a_part = parts(stored).into_iter().zip(parts(remembered)).any(|(has, had)| had && !has);
    (changed_at(stored) < changed_at(remembered) || lacks_a_part && changed_at(stored) == changed_at(remembered))
        && stored.observed_generation <= remembered.observed_generation
}

/// `None` unless the status has been emptied or replaced.
pub(crate) fn put_back(situation: Situation<'_>) -> Option<Result<Step, Need>> {
    let (resource, remembered) = (situation.resource, situation.memory.writes.last.as_deref()?);
    if !is_damaged(resource.common_status().unwrap_or(&CommonStatus::default()), remembered.common()?) {
        return None;
    }
    let mut pass = Pass::new(situation, situation.defaults.resolve(&resource.metadata().namespace, None));
    let message =
        "The status had been emptied, or replaced by an older one. Drey has put back the status that it last acted on.";
    pass.emit(Event::warning(Component::Operator, Reason::StatusLost, message));
    let progress = Activity::new(Pace::GoOn, Reason::StatusCorrected, message).into();
    Some(pass.into_first_step(Some(remembered.clone()), progress))
}

pub(crate) fn remember(resource: &AnyResource, step: &mut Step) {
    let is_steady = step.causes.first() == Some(&Reason::Running);
    let status = || step.status.clone().or_else(|| resource.status());
    let is_small =
        |status: &AnyStatus| status.common().is_some_and(|it| record(it).map_or(0, String::len) <= MAX_RECORD_BYTES);
    step.memory.writes.last = (!is_steady).then(status).flatten().filter(is_small).map(Arc::new);
}
