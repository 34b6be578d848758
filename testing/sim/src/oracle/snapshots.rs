//! The rules for taking and erasing snapshots.

use drey_api::status::TriggerType;
use drey_api::{FlinkStateSnapshot, Time};
use drey_core::facts::SnapshotSummary;

use super::{Job, Rule};

/// The time in a snapshot's name.
fn trigger_time(snapshot: &str) -> Time {
    Time::from_millis(snapshot.rsplit('-').next().and_then(|millis| millis.parse().ok()).unwrap_or_default())
}

impl Job<'_> {
    pub(crate) fn check_disposal(&mut self, path: &str) {
        let is_stored = self.stored_path().as_deref() == Some(path);
        let is_newest = self.storage.files.get(path).is_some_and(|it| self.history.lineage.newest() == Some(it.id));
        let ha_entry = self.history.launch.as_ref().and_then(|launch| self.site.ha.jobs.get(&launch.job));
        let is_in_ha = ha_entry.and_then(|it| it.checkpoint.as_ref()?.path.as_deref()) == Some(path);
        // A user who asks for a redeploy from a savepoint and for its deletion has a race of their own.
        let holds = !(is_stored && is_newest || is_in_ha) || self.history.user_named(path);
        self.require(holds, Rule::RestorePathIsKept, || format!("{path} is erased while the job needs it"));
    }

    pub(crate) fn check_new_snapshot(&mut self, snapshot: &FlinkStateSnapshot) {
        let (name, time) = (&snapshot.metadata.name, trigger_time(&snapshot.metadata.name));
        // A late request may come from a resource that has been deleted and made again.
        if self.resource.and_then(|it| it.metadata().creation_timestamp).is_none_or(|created| time <= created) {
            return;
        }
        match SnapshotSummary::of(snapshot).map(|summary| summary.trigger) {
            Some(TriggerType::Manual) => {
                self.history.manual_triggers.insert(name.clone());
                let (taken, asked) = (self.history.manual_triggers.len(), self.history.nonces);
                self.require(taken <= asked, Rule::OneSnapshotPerTrigger, || {
                    format!("{asked} nonces gave {taken} snapshots")
                });
            }
            Some(TriggerType::Periodic) => {
                // Only the status holds the time of the last one.
                let last = self.history.last_periodic.filter(|last| Some(*last) > self.history.status_lost_at);
                let is_crowded = last.is_some_and(|last| time > last && time.since(last).as_secs() < 50);
                self.require(!is_crowded, Rule::OneSnapshotPerTrigger, || {
                    format!("{name} is a second snapshot of one slot")
                });
                self.history.last_periodic = last.max(Some(time));
            }
            _ => {}
        }
    }
}
