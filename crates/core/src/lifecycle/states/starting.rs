//! `Starting`: no job runs, and the next run has not been started. It leads to `Running`, or to
//! another write-ahead if an edit comes first, or if the job's state has to be searched for or given up.

use drey_api::spec::{DesiredState, FlinkSpec};

use crate::Reason;
use crate::diff::{Class, Comparable, Diff};
use crate::ledger::{Next, Restore};
use crate::lifecycle::edit::announce_change;
use crate::lifecycle::placement::{LastLaunch, Placement};
use crate::lifecycle::reconciler::{Reconciler, wanted_state};
use crate::lifecycle::search::Finding;
use crate::pass::Flow;
use crate::progress::{Activity, Pace, Progress};

impl<'a, Spec: Comparable> Reconciler<'_, 'a, Spec> {
    pub(super) fn reconcile_starting(&mut self, next: Spec, restore: &Restore) -> Flow<Progress> {
        if let Some(progress) = self.change_course(&next, restore, DesiredState::Running)? {
            return Ok(progress);
        }
        if self.allow_cluster_restart() {
            let message = "The job is stopped, and starts again when its session cluster has restarted.";
            let waiting = Activity::new(Pace::Watch, Reason::ClusterRestarting, message);
            let advice = "The cluster's status says why that takes so long.";
            return Ok(waiting.overdue_at(self.pass.readiness_deadline(), advice).into());
        }
        self.launch(next, restore)
    }

    /// Between two runs: handles a run that exists after all, a deletion, or an edit. `None` if there is
    /// none of these, and the job is still headed for `headed_for`.
    pub(super) fn change_course(
        &mut self,
        next: &Spec,
        restore: &Restore,
        headed_for: DesiredState,
    ) -> Flow<Option<Progress>> {
        if self.placement.finds_unrecorded_run(self.pass, self.ledger)? {
            return Ok(Some(self.adopt()));
        }
        let edit = self.pending_edit(headed_for);
        let gives_up_spec = self.is_deleting()
            || self.placement.restart_notice().is_some()
            || edit.as_ref().is_some_and(|(_, diff)| !diff.is_empty());
        if gives_up_spec && let Placement::Shared(cluster) = &mut self.placement {
            match cluster.last_launch(self.pass, self.ledger)? {
                LastLaunch::InDoubt(progress) => return Ok(Some(progress)),
                LastLaunch::MayHaveRun => return Ok(Some(self.adopt())),
                LastLaunch::CameToNothing => {}
            }
        }
        if self.is_deleting() {
            return self.finish_deletion(next.clone(), restore, headed_for).map(Some);
        }
        if let Some((desired, diff)) = &edit
            && let Some(objection) = self.try_edit_between_runs(desired, diff, restore)?
        {
            // The recorded spec goes on in place of an edit that is refused.
            let Some(trouble) = objection.trouble() else { return Ok(Some(objection)) };
            self.pass.report_also(trouble.clone());
            return Ok(None);
        }
        Ok(edit.map(|(desired, diff)| self.take_up_edit(desired, &diff, restore.clone(), headed_for)))
    }

    fn adopt(&mut self) -> Progress {
        // A JobManager that started after the submission is not the one that took it.
        self.ledger.mark_started(self.ledger.first_submission().unwrap_or(self.pass.now));
        let message =
            if self.ledger.has_job() { "The job was submitted already." } else { "The cluster was created already." };
        Activity::new(Pace::GoOn, Reason::Adopted, message).into()
    }

    fn launch(&mut self, next: Spec, restore: &Restore) -> Flow<Progress> {
        let spec = self.with_users_mode(next);
        if let Some(progress) = self.launch_run(&spec, restore)? {
            return Ok(progress);
        }
        if self.may_drop_state() {
            return Ok(self.write_ahead(self.ledger.same_release(spec), Restore::EMPTY, DesiredState::Running));
        }
        let (why, finding) = match restore {
            Restore::HaMetadata { .. } => {
                let (config, version) = (self.placement.config(self.pass, &spec), self.placement.version(&spec));
                (
                    "HA metadata is not available to restore from last state.",
                    self.search_storage(&config, version, &spec)?,
                )
            }
            Restore::Direct(_) => ("The status has no path to the job's state.", Finding::Nothing(None)),
        };
        Ok(match finding {
            Finding::Pending(progress) => progress,
            Finding::Found(state) => {
                self.write_ahead(self.ledger.same_release(spec), Restore::Direct(state), DesiredState::Running)
            }
            Finding::Nothing(search) => Progress::Stalled(self.manual_restore(Reason::RestoreFailed, why, search)),
        })
    }

    /// The spec of a generation that came after the write-ahead, and how it differs.
    fn pending_edit(&self, headed_for: DesiredState) -> Option<(&'a Spec, Diff)> {
        let is_taken_up = self.ledger.lifecycle().stopped_for() == Some(self.pass.metadata.generation);
        let desired = self.desired.filter(|_| !is_taken_up)?;
        let mut recorded = self.ledger.recorded()?.clone();
        if let Some(job) = recorded.job_mut() {
            job.state = headed_for;
        }
        Some((desired, recorded.diff(desired)))
    }

    /// No run of the older spec has been started.
    fn take_up_edit(&mut self, desired: &Spec, diff: &Diff, restore: Restore, headed_for: DesiredState) -> Progress {
        if self.ledger.is_first_deployment() {
            return self.write_ahead(Next::Spec(desired.clone()), self.first_restore(desired), wanted_state(desired));
        }
        if diff.is_empty() {
            return self.write_ahead(self.ledger.same_release(desired.clone()), restore, headed_for);
        }
        announce_change::<Spec>(self.pass, diff);
        self.restart_for_edit(desired, diff, restore)
    }

    pub(super) fn restart_for_edit(&mut self, desired: &Spec, diff: &Diff, restore: Restore) -> Progress {
        self.pass.memory.retries.first_tried = None;
        let restore = match redeploy_path(desired, diff) {
            Some(path) => Restore::from_path(Some(path)),
            None if self.may_drop_state() => Restore::EMPTY,
            None => restore,
        };
        let progress = self.write_ahead(Next::Spec(desired.clone()), restore, wanted_state(desired));
        if diff.class() == Class::SavepointRedeploy {
            self.ledger.forbid_rollback();
        }
        progress
    }
}

pub(in crate::lifecycle) fn redeploy_path<'s>(desired: &'s impl FlinkSpec, diff: &Diff) -> Option<&'s str> {
    desired.job()?.initial_savepoint().filter(|_| diff.class() == Class::SavepointRedeploy)
}
