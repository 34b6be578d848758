//! What the operator knows of its own health.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use drey_flink::ObjectKind;

use crate::watch::{Trust, WatchId};

const STUCK_AFTER: Duration = Duration::from_mins(1);

/// The state of the watches and of the controller's loop, for the probes and for reads from the cache.
#[derive(Default)]
pub(crate) struct HealthState {
    pub(crate) watches: BTreeMap<WatchId, Trust>,
    /// When the controller's loop last ran. `None` on a standby.
    pub(crate) heartbeat: Option<Instant>,
    pub(crate) has_started: bool,
}

impl HealthState {
    /// Whether the watches of `kinds` in `namespace` are synced and healthy.
    pub(crate) fn trusts(&self, kinds: &[ObjectKind], namespace: &str) -> bool {
        kinds.iter().all(|kind| {
            let is_healthy = |namespace| self.watches.get(&WatchId { kind: *kind, namespace }) == Some(&Trust::Healthy);
            is_healthy(None) || is_healthy(Some(namespace.into()))
        })
    }

    pub(crate) fn dead_watches(&self, now: Instant, after: Duration) -> impl Iterator<Item = String> {
        self.watches.iter().filter_map(move |(id, trust)| {
            let (since, why) = trust.doubt().filter(|(since, _)| now - *since >= after)?;
            Some(format!("the watch of {id} has not worked for {} s: {why}", (now - since).as_secs()))
        })
    }

    pub(crate) fn stuck(&self, now: Instant) -> Option<String> {
        self.heartbeat.filter(|beat| now - *beat > STUCK_AFTER).map(|_| "the controller's loop is stuck".into())
    }
}
