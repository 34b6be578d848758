//! Puts back a status that somebody empties, or replaces by an older one, while this process remembers it.
//!
//! The driver keeps a step's memory before any effect of that step starts. So no effect has followed
//! from a later status than the remembered one, and Drey can go on from there.
//!
//! A job that runs steadily needs no such copy: its cluster shows what runs, and [`crate::lost_status`]
//! rebuilds the record from that.

use std::sync::Arc;

use drey_api::Kind;
use drey_api::status::{CommonStatus, DeploymentStatus};
use serde::Serialize;

use crate::pass::{Need, Pass};
use crate::progress::{Activity, Pace};
use crate::{AnyResource, AnyStatus, Component, Event, Reason, Situation, Step};

/// A larger record is not worth its memory.
const MAX_RECORD_BYTES: usize = 16 << 10;

/// A job's status as compressed JSON. While a whole fleet starts, the process holds one for each job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Remembered {
    outline: Outline,
    packed: Arc<[u8]>,
}

impl Remembered {
    /// `None` if the status is too large.
    fn new(status: &impl Serialize, common: &CommonStatus) -> Option<Self> {
        let record = common.reconciliation_status.last_reconciled_spec.as_ref();
        if record.is_some_and(|record| record.len() > MAX_RECORD_BYTES) {
            return None;
        }
        let packed = lz4_flex::block::compress_prepend_size(&serde_json::to_vec(status).ok()?);
        Some(Self { outline: Outline::of(common), packed: packed.into() })
    }

    fn unpack(&self, kind: Kind) -> Option<AnyStatus> {
        let json = lz4_flex::block::decompress_size_prepended(&self.packed).ok()?;
        match kind {
            Kind::Deployment => serde_json::from_slice::<DeploymentStatus>(&json).ok().map(AnyStatus::from),
            Kind::SessionJob => serde_json::from_slice(&json).ok().map(AnyStatus::SessionJob),
            Kind::BlueGreen | Kind::Snapshot => None,
        }
    }
}

/// How old and how complete a status is. Every CRD stores the fields that this is made from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Outline {
    changed_at: i64,
    observed_generation: Option<i64>,
    has_record: bool,
    has_job_state: bool,
}

impl Outline {
    fn of(status: &CommonStatus) -> Self {
        Self {
            changed_at: status.reconciliation_status.reconciliation_timestamp,
            observed_generation: status.observed_generation,
            has_record: status.reconciliation_status.last_reconciled_spec.is_some(),
            has_job_state: status.job_status.state.is_some(),
        }
    }

    /// Whether this status is older than `remembered` or lacks a part of it, and shows nothing that came later.
    fn is_damaged(self, remembered: Self) -> bool {
        let lacks_a_part = remembered.has_record && !self.has_record || remembered.has_job_state && !self.has_job_state;
        (self.changed_at < remembered.changed_at || lacks_a_part && self.changed_at == remembered.changed_at)
            && self.observed_generation <= remembered.observed_generation
    }
}

/// `None` unless the status has been emptied or replaced.
pub(crate) fn put_back(situation: Situation<'_>) -> Option<Result<Step, Need>> {
    let (resource, remembered) = (situation.resource, situation.memory.writes.last.as_ref()?);
    if !resource.common_status().map(Outline::of).unwrap_or_default().is_damaged(remembered.outline) {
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
