//! One file for each state of the lifecycle, and the dispatch to them. `Lost` is in [`crate::lost_status`].

mod ended;
mod new;
mod running;
mod starting;
mod stopping;
mod suspended;
mod suspending;

use drey_api::options;
pub(super) use starting::redeploy_path;

use super::goal::Cause;
use super::moving::{Moving, Upgrade};
use super::observe::end::keep_failure;
use super::observed::Observed;
use super::placement::Run;
use super::reconciler::Reconciler;
use super::rollback;
use crate::Reason;
use crate::autoscaling::may_have_finished;
use crate::diff::Comparable;
use crate::ledger::Lifecycle;
use crate::observation::Memo;
use crate::pass::Flow;
use crate::progress::{Activity, Pace, Progress};

const SUSPENDED: Progress = Progress::Idle("The job is suspended.");

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    pub(crate) fn decide(&mut self) -> Flow<Progress> {
        let had_ended = self.ledger.job_has_ended();
        let progress = self.dispatch();
        self.drop_outdated_searcher();
        // An end that this step has recorded needs no check against Flink.
        let memory = &mut self.pass.memory.job;
        memory.trusts_stored_end = self.ledger.job_has_ended() && (memory.trusts_stored_end || !had_ended);
        progress
    }

    fn dispatch(&mut self) -> Flow<Progress> {
        self.create_owed_snapshots();
        let Some(spec) = self.ledger.deployed() else { return Ok(self.reconcile_new()) };
        if let Some(progress) = self.check_stored_end(&spec)? {
            return Ok(progress);
        }
        match self.ledger.lifecycle() {
            // `lost_status` lets a lost resource get this far only if nothing runs, and nothing is at stake.
            Lifecycle::New | Lifecycle::Lost => Ok(self.reconcile_new()),
            Lifecycle::Starting { restore, .. } => self.reconcile_starting(spec, &restore),
            Lifecycle::Running { .. } | Lifecycle::Stopping { .. } | Lifecycle::Ended { .. } => {
                self.reconcile_run(spec)
            }
            Lifecycle::Suspending { restore, .. } => self.reconcile_suspending(spec, restore),
            Lifecycle::Suspended { restore, .. } => self.reconcile_suspended(spec, restore),
        }
    }

    /// What `Running`, `Stopping` and `Ended` have in common. The observation may change the state.
    fn reconcile_run(&mut self, spec: Spec) -> Flow<Progress> {
        let config = || self.placement.config_at_launch(self.pass, self.ledger, &spec);
        let config = (*self.pass.observation.once(Memo::RunConfig, config)).clone();
        let endpoint = self.placement.endpoint(self.pass, &config);
        let run = Run { version: self.placement.version(&spec), spec, config, endpoint };

        if let Some(progress) = self.finish_warm_start(&run)? {
            return Ok(progress);
        }
        let took_overrides = self.pass.options.get(&options::AUTOSCALER) && !may_have_finished(self.pass, self.ledger);
        keep_failure(self.pass, self.ledger);
        self.recall_unstored_stop(&run);
        let reachability = self.placement.reachability(self.pass, self.ledger)?;
        self.collect_savepoint(&run, &reachability)?;
        let observed = self.observe(&run, reachability)?;

        self.follow_pending_snapshots(&run, &observed)?;
        if matches!(observed, Observed::Unlisted(_)) {
            self.allow_cluster_restart();
        }
        if self.is_deleting() {
            return self.stop(&run, &observed, self.deletion_goal(&run));
        }
        // The next step's spec will be without the autoscaler's new overrides.
        if took_overrides && may_have_finished(self.pass, self.ledger) {
            return Ok(Activity::new(Pace::GoOn, Reason::JobEnding, "The job has ended.").into());
        }
        if let Some(edit) = self.edit_goal(&run, &observed) {
            self.apply_edit(&run, observed, edit)
        } else {
            // An edit that was undone lets a session cluster's jobs start again.
            self.ledger.set_restart_notice(None);
            self.reconcile_without_edit(&run, observed, Upgrade::NotInSight)
        }
    }

    pub(super) fn reconcile_without_edit(
        &mut self,
        run: &Run<Spec>,
        observed: Observed,
        upgrade: Upgrade,
    ) -> Flow<Progress> {
        if self.placement.is_own()
            && let Some(stable) = rollback::target(self.pass, self.ledger)
            && self.placement.version(&stable) == run.version
            && !self.may_serve_unseen(run, &observed)?
        {
            self.note_rollback_cause(run, &observed);
            return self.stop(run, &observed, self.rerun(stable, Cause::Rollback));
        }
        let move_waits = match self.move_job(run, &observed, upgrade)? {
            Moving::Acts(progress) => return Ok(progress),
            Moving::Waits(progress) => Some(progress),
            Moving::No => None,
        };
        let progress = match (observed, self.ledger.lifecycle()) {
            (Observed::Ended(end), _) => self.reconcile_ended(run, end)?,
            (observed, Lifecycle::Running { .. }) => self.reconcile_running(run, observed)?,
            (observed, _) => self.reconcile_stopping(run, &observed)?,
        };
        Ok(match progress {
            Progress::Ready if let Some(waiting) = move_waits => waiting,
            Progress::Ready | Progress::Idle(_) if self.ledger.uses_stable_spec() => {
                Progress::Stalled(rollback::trouble(self.ledger))
            }
            other => other,
        })
    }
}
