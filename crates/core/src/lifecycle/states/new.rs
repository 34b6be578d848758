//! `New`: nothing was ever deployed. It leads to `Starting`.

use drey_api::FlinkVersion;
use drey_api::spec::DesiredState;
use drey_flink::keys;

use super::SUSPENDED;
use crate::diff::Comparable;
use crate::ledger::{Next, Restore};
use crate::lifecycle::reconciler::{Reconciler, wanted_state};
use crate::progress::Progress;

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    pub(super) fn reconcile_new(&mut self) -> Progress {
        match self.desired {
            _ if self.is_deleting() => self.pass.remove_finalizer(),
            Some(spec) if wanted_state(spec) == DesiredState::Running => {
                if spec.job().is_some() {
                    // If the record is lost before the start, a name with no state shows that nothing has run.
                    self.ledger.set_job_name(self.pass.metadata.name.clone());
                }
                self.write_ahead(Next::Spec(spec.clone()), self.first_restore(spec), DesiredState::Running)
            }
            // Nothing is recorded, so that a resume is still a first deployment.
            _ => SUSPENDED,
        }
    }

    /// What a first deployment restores. Flink's own key counts as well, from the version on that
    /// reads it under that name.
    pub(crate) fn first_restore(&self, spec: &Spec) -> Restore {
        let reads_key = self.placement.version(spec) >= FlinkVersion::V1_20;
        let in_config = self.pass.options.raw(keys::RESTORE_PATH.key()).filter(|_| reads_key);
        Restore::from_path(spec.job().and_then(|job| job.initial_savepoint().or(in_config)))
    }
}
