//! The copy of a status that [`crate::recall`] puts back.

use std::sync::Arc;

use drey_api::Kind;
use drey_api::status::{CommonStatus, DeploymentStatus};
use serde::Serialize;

use crate::AnyStatus;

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
    pub(crate) fn new(status: &impl Serialize, common: &CommonStatus) -> Option<Self> {
        let record = common.reconciliation_status.last_reconciled_spec.as_ref();
        if record.is_some_and(|record| record.len() > MAX_RECORD_BYTES) {
            return None;
        }
        let packed = lz4_flex::block::compress_prepend_size(&serde_json::to_vec(status).ok()?);
        Some(Self { outline: Outline::of(common), packed: packed.into() })
    }

    /// Whether `stored` is older than this status or lacks a part of it, and shows nothing that came later.
    pub(crate) fn is_lost_in(&self, stored: Option<&CommonStatus>) -> bool {
        let (had, has) = (self.outline, stored.map(Outline::of).unwrap_or_default());
        let lacks_a_part = had.has_record && !has.has_record || had.has_job_state && !has.has_job_state;
        (has.changed_at < had.changed_at || lacks_a_part && has.changed_at == had.changed_at)
            && has.observed_generation <= had.observed_generation
    }

    pub(crate) fn unpack(&self, kind: Kind) -> Option<AnyStatus> {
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
}
