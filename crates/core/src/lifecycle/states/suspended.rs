//! `Suspended`: nothing runs. A resume leads to `Starting`, and any other edit is only recorded.

use drey_api::spec::DesiredState;
use drey_flink::ha;

use super::SUSPENDED;
use super::starting::redeploy_path;
use crate::diff::Comparable;
use crate::ledger::Restore;
use crate::lifecycle::edit::announce_change;
use crate::lifecycle::reconciler::{Reconciler, wanted_state};
use crate::pass::Flow;
use crate::progress::Progress;

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    pub(super) fn reconcile_suspended(&mut self, recorded: Spec, restore: Restore) -> Flow<Progress> {
        if self.is_deleting() {
            return self.finish_deletion(recorded, &restore, DesiredState::Suspended);
        }
        let edit = self.desired.map(|desired| (desired, recorded.diff(desired)));
        let Some((desired, diff)) = edit.filter(|(_, diff)| !diff.is_empty()) else {
            // The Java operator leaves the JobManager of a suspended job standing.
            self.placement.reachability(self.pass, self.ledger)?;
            self.retire_job_manager(&self.placement.config(self.pass, &recorded))?;
            return Ok(SUSPENDED);
        };
        announce_change::<Spec>(self.pass, &diff);
        if let Some(objection) = self.try_edit_between_runs(desired, &diff, &restore)? {
            return Ok(objection);
        }
        if wanted_state(desired) == DesiredState::Running {
            return Ok(self.restart_for_edit(desired, &diff, restore));
        }
        let restore = match (redeploy_path(desired, &diff), restore) {
            (Some(path), _) => Restore::from_path(Some(path)),
            (None, Restore::HaMetadata { .. }) if self.may_drop_state() && !self.reads_ha_of(desired, &recorded) => {
                Restore::EMPTY
            }
            (None, restore) => restore,
        };
        self.ledger.mark_suspended(desired.clone(), restore, self.pass.now);
        Ok(SUSPENDED)
    }

    /// Whether a run of `new` could read the HA metadata that a run of `old` has left.
    fn reads_ha_of(&self, new: &Spec, old: &Spec) -> bool {
        let (old_config, new_config) = (self.placement.config(self.pass, old), self.placement.config(self.pass, new));
        ha::carries_over((&old_config, self.placement.version(old)), (&new_config, self.placement.version(new)))
    }
}
