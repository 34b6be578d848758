//! Puts back a status that somebody empties, or replaces by an older one, while this process remembers it.
//!
//! The driver keeps a step's memory before any effect of that step starts. So no effect has followed
//! from a later status than the remembered one, and Drey can go on from there.
//!
//! A job that runs steadily needs no such copy: its cluster shows what runs, and [`crate::lost_status`]
//! rebuilds the record from that.

use crate::memory::Remembered;
use crate::pass::{Need, Pass};
use crate::progress::{Activity, Pace};
use crate::{AnyResource, Component, Event, Reason, Situation, Step};

/// `None` unless the status has been emptied or replaced.
pub(crate) fn put_back(situation: Situation<'_>) -> Option<Result<Step, Need>> {
    let (resource, remembered) = (situation.resource, situation.memory.writes.last.as_ref()?);
    if !remembered.is_lost_in(resource.common_status()) {
        return None;
    }
    let status = remembered.unpack(resource.kind())?;
    let mut pass = Pass::new(situation, situation.defaults.resolve(&resource.metadata().namespace, None));
    let message =
        "The status had been emptied, or replaced by an older one. Drey has put back the status that it last acted on.";
    pass.emit(Event::warning(Component::Operator, Reason::StatusLost, message));
    let progress = Activity::new(Pace::GoOn, Reason::StatusCorrected, message).into();
    Some(pass.into_first_step(Some(status), progress))
}

pub(crate) fn remember(resource: &AnyResource, step: &mut Step) {
    let is_steady = step.causes.first() == Some(&Reason::Running);
    step.memory.writes.last = match (&step.status, resource) {
        _ if is_steady => None,
        (Some(status), _) => status.common().and_then(|common| Remembered::new(status, common)),
        (None, AnyResource::Deployment(it)) => it.stored_status().and_then(|it| Remembered::new(it, &it.common)),
        (None, AnyResource::SessionJob(it)) => it.stored_status().and_then(|it| Remembered::new(it, it)),
        (None, AnyResource::BlueGreen(_) | AnyResource::Snapshot(_)) => None,
    };
}
