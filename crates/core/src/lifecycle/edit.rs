//! Edits of a job or a session cluster that has been started. An edit is taken in place, restarts it,
//! or is held.
//!
//! While an edit is held, Drey looks after the job as if there were no edit: it takes snapshots, checks
//! the job's health, and recovers the job with its old spec.

use drey_api::options;
use drey_api::record::MoveStep;
use drey_api::spec::{DesiredState, FlinkSpec};

use super::goal::{Cause, Goal, Keep};
use super::moving::{Moving, Upgrade};
use super::observed::{JobEnd, Observed};
use super::placement::{HaState, Inheritance, Preflight, Run, Stake};
use super::reconciler::{Reconciler, wanted_state};
use crate::diff::{Class, Comparable, Diff};
use crate::pass::{Flow, Pass};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{Component, Event, Reason};

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// The goal that an edit sets. `None` if there is no edit, or the running job has taken it in place.
    pub(super) fn edit_goal(&mut self, run: &Run<Spec>, observed: &Observed) -> Option<Goal<Spec>> {
        let desired = self.desired.filter(|_| !self.move_comes_before_an_edit(observed))?;
        let diff = self.ledger.edit_to(desired)?;
        announce_change::<Spec>(self.pass, &diff);
        let is_back_to_stable = self.ledger.uses_stable_spec() && run.spec.diff(desired).is_empty();
        if is_back_to_stable {
            self.ledger.record_in_place(desired.clone(), self.pass.now);
            return None;
        }
        if diff.class() == Class::Scale && self.can_rescale(run, observed, desired) {
            self.ledger.record_in_place(desired.clone(), self.pass.now);
            self.ledger.set_rescaling(true);
            return None;
        }
        let keep = match (desired.job(), diff.class()) {
            (None, _) => Keep::Reset(None),
            (Some(job), Class::SavepointRedeploy) => Keep::Reset(job.initial_savepoint().map(str::to_owned)),
            (Some(job), _) => Keep::of(job.upgrade_mode),
        };
        Some(Goal { cause: Cause::Edit, spec: desired.clone(), keep })
    }

    pub(super) fn apply_edit(&mut self, run: &Run<Spec>, observed: Observed, edit: Goal<Spec>) -> Flow<Progress> {
        let reason = if self.ledger.has_job() {
            self.reason_to_hold(run, &observed, &edit)?
        } else {
            self.reason_to_hold_session_cluster(run, &observed, &edit.spec)?
        };
        let held = match reason {
            None => return self.stop(run, &observed, edit),
            // The wait is short, and the stop would cut short a snapshot that began now.
            Some(waiting)
                if waiting.trouble().is_none()
                    && ![Reason::WarmingUp, Reason::TryingEdit].contains(&waiting.reason()) =>
            {
                // A session cluster's jobs may be waiting for a cluster that is still paused.
                self.resume_start();
                return Ok(if let Moving::Acts(moving) = self.move_job(run, &observed, Upgrade::Coming)? {
                    moving
                } else {
                    waiting
                });
            }
            Some(held) => held,
        };
        let upgrade = if held.trouble().is_some() { Upgrade::NotInSight } else { Upgrade::Coming };
        let own = self.reconcile_without_edit(run, observed, upgrade)?;
        let needs_restore = own.reason().needs_restore();
        if needs_restore {
            // The old cluster will not recover, so Drey stops holding the edit.
            (self.pass.memory.spec.failed_pull, self.pass.memory.spec.refused) = (None, None);
        }
        // The steps of a recovery keep their own pace, and a job that needs a restore will not run again.
        let move_is_queued = self.ledger.moving().is_some_and(|it| it.step == MoveStep::Queued);
        let own_comes_first = matches!(own, Progress::Working(_)) && !move_is_queued || needs_restore;
        let (first, second) = if own_comes_first { (own, held) } else { (held, own) };
        // A rollback was that of an earlier edit.
        if let Some(trouble) = second.trouble().filter(|it| it.reason != Reason::RolledBack) {
            self.pass.report_also(trouble.clone());
        }
        Ok(first)
    }

    fn reason_to_hold(&mut self, run: &Run<Spec>, observed: &Observed, edit: &Goal<Spec>) -> Flow<Option<Progress>> {
        let scope = if observed.running().is_some() {
            if self.ledger.stop_request().is_some() {
                return Ok(None);
            }
            if self.has_pending_savepoint() && !self.pass.options.get(&options::IGNORE_PENDING_SAVEPOINT) {
                let message = "Waiting for the savepoint that is under way.";
                return Ok(Some(Activity::new(Pace::Poll, Reason::SavepointPending, message).into()));
            }
            Preflight::Full
        } else if !self.will_run_again(observed) {
            return self.try_edit_of_run(run, edit, Stake::State);
        } else if let Some(message) = self.reason_to_run_first(run, observed, edit)? {
            return Ok(Some(Progress::Troubled(Trouble::upgrade(Reason::UpgradeWaiting, message))));
        } else {
            Preflight::FaultsOnly
        };
        let Some(cluster) = self.placement.own().filter(|_| wanted_state(&edit.spec) == DesiredState::Running) else {
            return self.try_edit_of_run(run, edit, Stake::State);
        };
        if let Some(objection) = cluster.preflight(self.pass, &run.spec, &edit.spec, scope)? {
            return Ok(Some(objection));
        }
        match self.try_edit_of_run(run, edit, Stake::Job)? {
            None => self.warm_up(run, edit, scope),
            objection => Ok(objection),
        }
    }

    fn reason_to_hold_session_cluster(
        &mut self,
        run: &Run<Spec>,
        observed: &Observed,
        next: &Spec,
    ) -> Flow<Option<Progress>> {
        let Some(cluster) = self.placement.own_mut() else { return Ok(None) };
        if matches!(observed, Observed::Serving) {
            let objection = match cluster.preflight(self.pass, &run.spec, next, Preflight::Full)? {
                None => cluster.try_edit(self.pass, next, &Inheritance::Nothing, Stake::Job)?,
                objection => objection,
            };
            if objection.is_some() {
                self.ledger.set_restart_notice(None);
                return Ok(objection);
            }
        }
        cluster.stop_session_jobs(self.pass, self.ledger, (run, observed), next)
    }

    pub(super) fn has_pending_savepoint(&self) -> bool {
        self.ledger.job().savepoint_info.pending.trigger_id.as_ref().is_some_and(|id| !id.is_empty())
    }

    /// Whether the old spec is known to work, and Flink or Drey would bring its job back. Otherwise the
    /// edit may be the fix.
    fn will_run_again(&self, observed: &Observed) -> bool {
        self.ledger.has_run_its_spec()
            && match observed {
                Observed::Active(_)
                | Observed::Silent(_)
                | Observed::Unlisted(_)
                | Observed::Broken(_)
                | Observed::Ending(_) => self.ledger.stop_request().is_none() || self.is_stopping_to_move(),
                Observed::Serving | Observed::Halted { .. } | Observed::Ended(JobEnd::Interrupted) => true,
                Observed::Gone => self.pass.options.get(&options::RECOVER_JOB_MANAGER),
                Observed::Ended(JobEnd::Failed(_)) => self.pass.options.get(&options::RESTART_FAILED),
                Observed::Ended(JobEnd::Finished) => false,
            }
    }

    /// For a job whose state is only in its HA metadata: why the edit cannot go on from there.
    fn reason_to_run_first(&self, run: &Run<Spec>, observed: &Observed, edit: &Goal<Spec>) -> Flow<Option<String>> {
        if !matches!(observed, Observed::Gone | Observed::Halted { .. }) || matches!(edit.keep, Keep::Reset(_)) {
            return Ok(None);
        }
        let why = if !self.ha_carries_over(run, &edit.spec) {
            "the new Flink version, HA type or job id cannot read the HA metadata".to_owned()
        } else if !self.may_use_checkpoint(run, edit) {
            format!("`{}` is false", options::LAST_STATE_FALLBACK.key())
        } else {
            return Ok(None);
        };
        let has_checkpoint = self.ha_state(&run.config)? == HaState::Checkpointed;
        Ok(has_checkpoint.then(|| format!("The job first has to run again with its old spec, because {why}.")))
    }
}

pub(super) fn announce_change<Spec: FlinkSpec>(pass: &mut Pass<'_>, diff: &Diff) {
    let key = format!("SpecChange: {}", pass.metadata.generation);
    pass.emit_once(&key, || {
        let message =
            format!("{} change(s) detected (Diff: {}Spec[{diff}]), starting reconciliation.", diff.class(), Spec::KIND);
        Event { key: Some(key.clone()), ..Event::normal(Component::JobManager, Reason::SpecChanged, message) }
    });
}
