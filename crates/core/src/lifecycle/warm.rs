//! The lifecycle's part in a warm upgrade. `deployment/warm` has the steps, and all that concerns the pods.

use std::time::Duration;

use drey_api::options;
use drey_api::record::{OldPods, WarmStart};
use drey_api::spec::DesiredState;
use drey_flink::cluster::warm::gate::StateToFit;

use super::goal::{Cause, Goal, Keep};
use super::observed::Observed;
use super::placement::{Patience, Preflight, Run};
use super::reconciler::{Reconciler, wanted_state};
use crate::diff::Comparable;
use crate::ledger::{Restore, SavedState, path_of};
use crate::pass::{Flow, Interruption};
use crate::progress::{Activity, Pace, Progress};
use crate::{Component, Event, Reason};

/// Flink stores a job's result within moments of its end. After this long, it is quicker to stop its JobManager.
const RESULT_PATIENCE: Duration = Duration::from_secs(2);
/// All of that wait is downtime.
const RESULT_POLL: Duration = Duration::from_millis(10);

/// What the write-ahead says of held pods.
pub(super) enum Warmth {
    Cold,
    Warm(WarmStart),
    /// The write-ahead waits for Flink to store the old job's result.
    Pending(Progress),
}

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// Why an edit or a move waits for its held pods, if it does.
    pub(super) fn warm_up(&mut self, run: &Run<Spec>, edit: &Goal<Spec>, scope: Preflight) -> Flow<Option<Progress>> {
        let Some(cluster) = self.placement.own().filter(|_| self.pass.options.get(&options::WARM)) else {
            return Ok(None);
        };
        let state = match (&edit.keep, self.checkpoints_of_job(&run.config)) {
            (Keep::Reset(Some(path)), _) => StateToFit::Snapshot(path.clone()),
            (Keep::Reset(None), _) | (_, None) => StateToFit::Nothing,
            (_, Some(directory)) => StateToFit::NewestCheckpointIn(directory),
        };
        cluster.hold_pods(self.pass, self.ledger, (&edit.spec, &state), scope)
    }

    /// The held launch that would follow a stop for `goal`.
    pub(super) fn held_launch(&self, goal: &Goal<Spec>) -> Flow<Option<WarmStart>> {
        let may_be_warm = goal.cause == Cause::Edit && wanted_state(&goal.spec) == DesiredState::Running
            || goal.cause == Cause::Move && goal.keep == Keep::Savepoint;
        match self.placement.own().filter(|_| may_be_warm && self.pass.options.get(&options::WARM)) {
            Some(cluster) => cluster.held_launch(self.pass, self.ledger, &goal.spec),
            None => Ok(None),
        }
    }

    /// Says why the restart of an unhealthy job is cold, if its upgrades are warm.
    pub(super) fn announce_cold_restart(&mut self) {
        if self.pass.options.get(&options::WARM) {
            let message = "The restart is cold, because a warm one would leave the unhealthy job running while new \
                           pods boot, and would then rely on that job to stop.";
            self.pass.emit(Event::warning(Component::Operator, Reason::ColdUpgrade, message));
        }
    }

    /// Says why an upgrade or a rollback is cold, unless that was said when its held pods were given up.
    fn announce_missing_pods(&mut self, goal: &Goal<Spec>) {
        let has_next_job = goal.spec.job().is_some_and(|job| job.state == DesiredState::Running);
        let is_meant_to_be_warm = self.placement.is_own() && has_next_job && self.pass.options.get(&options::WARM);
        if is_meant_to_be_warm
            && matches!(goal.cause, Cause::Edit | Cause::Rollback)
            && self.pass.memory.run.goes_cold.is_none()
        {
            let message =
                "The upgrade goes on cold, because no new pods are ready. Drey boots them only beside a job that runs.";
            self.pass.emit(Event::warning(Component::Operator, Reason::ColdUpgrade, message));
        }
    }

    /// For the write-ahead that is about to record `restore`. A gate opens only with a path, and never with HA metadata.
    pub(super) fn warmth(
        &mut self,
        run: &Run<Spec>,
        observed: &Observed,
        (goal, restore): (&Goal<Spec>, &Restore),
    ) -> Flow<Warmth> {
        let Some(held) = self.held_launch(goal)? else {
            self.announce_missing_pods(goal);
            return Ok(Warmth::Cold);
        };
        let Restore::Direct(state @ (SavedState::Empty | SavedState::At(_))) = restore else {
            let message = "The upgrade goes on cold, because only the HA metadata leads to the job's state.";
            self.pass.emit(Event::warning(Component::Operator, Reason::ColdUpgrade, message));
            return Ok(Warmth::Cold);
        };
        let awaits = match observed {
            Observed::Ended(_) if !self.end_is_remembered(&run.config)? => OldPods::JobManagers,
            Observed::Ended(_) if self.has_stored_its_result(run)? => OldPods::None,
            Observed::Ended(_) => {
                if !self.pass.timer_expired(self.pass.waiting_since(Reason::StoringResult) + RESULT_PATIENCE) {
                    self.pass.wake_at(self.pass.now + RESULT_POLL);
                    let message = "The job has ended. Waiting for Flink to store that.";
                    return Ok(Warmth::Pending(Activity::new(Pace::Poll, Reason::StoringResult, message).into()));
                }
                OldPods::JobManagers
            }
            _ => OldPods::All,
        };
        Ok(Warmth::Warm(WarmStart { restore: path_of(state), awaits, ..held }))
    }

    /// Flink drops a job's plan from the HA metadata only once it has stored the result. Until then, a
    /// JobManager that restarts runs the job again.
    fn has_stored_its_result(&self, run: &Run<Spec>) -> Flow<bool> {
        let Some(cluster) = self.placement.own() else { return Ok(false) };
        match cluster.has_plan_in_ha(self.pass, &run.config) {
            Err(Interruption::Unknown(_)) => Ok(false),
            has_plan => Ok(!has_plan?),
        }
    }

    /// Takes the next step of a run whose pods are not an ordinary cluster yet. Goals wait for that, but a
    /// deletion may abort it, and so may an edit once the readiness timeout has passed.
    pub(super) fn finish_warm_start(&mut self, run: &Run<Spec>) -> Flow<Option<Progress>> {
        let Some(warm) = self.ledger.warm_start().cloned() else { return Ok(None) };
        let is_overdue = self.pass.now >= self.ledger.started_at() + self.pass.options.get(&options::READINESS_TIMEOUT);
        let is_edited = self.desired.is_some_and(|desired| self.ledger.edit_to(desired).is_some());
        let patience = if self.is_deleting() && (!self.wants_savepoint() || self.gives_up_savepoint()?) {
            Patience::None
        } else if is_overdue && is_edited {
            Patience::WhileItRuns
        } else {
            Patience::Full
        };
        let spec = self.with_users_mode(run.spec.clone());
        let cluster = self.placement.own_mut();
        cluster.map(|cluster| cluster.adopt_pods(self.pass, self.ledger, (&spec, &warm), patience)).transpose()
    }
}
