//! Whether a live job has to stop, and what for. This is worked out anew at each look, so an edit
//! can change it at any moment until the state is recorded.

use std::time::Duration;

use drey_api::spec::{DesiredState, FlinkSpec, UpgradeMode};
use drey_api::status::{JobState, ReconciliationState};
use drey_api::{Time, options};
use drey_flink::ha::HaMode;
use drey_flink::keys;

use super::observe::{Ending, Sight};
use super::{Host, Job, RestartNotice, Run, wanted_state};
use crate::diff::{Class, Comparable, Diff};
use crate::ledger::{Ledger, Next};
use crate::pass::{Flow, Pass};
use crate::progress::Trouble;
use crate::{Component, Event, backoff};

/// A job that ran this long before it failed is not in a loop of failures.
const GOOD_RUN: Duration = Duration::from_mins(10);

pub(super) struct Goal<Spec> {
    pub(super) cause: Cause,
    /// The spec of the next run.
    pub(super) spec: Spec,
    pub(super) keep: Keep,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Edit,
    /// The job's session cluster is about to restart.
    ClusterEdit,
    Rollback,
    /// The job was interrupted, or a stop is under way whose cause has since been taken back.
    Resume,
    Recovery,
    Unhealthy(String),
    Failure,
    Deletion,
}

/// What the next run must get of this one's state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Keep {
    /// Nothing: it starts empty, or from a path that the user gave.
    Reset(Option<String>),
    /// The HA metadata if there is any, for a stateless job that is restarted unasked.
    IfAtHand,
    LastState,
    Savepoint,
}

impl Keep {
    pub(super) fn of(mode: UpgradeMode) -> Self {
        match mode {
            UpgradeMode::Stateless => Self::Reset(None),
            UpgradeMode::Savepoint => Self::Savepoint,
            UpgradeMode::LastState => Self::LastState,
        }
    }
}

impl<H: Host> Job<'_, '_, H> {
    pub(super) fn deletion_goal(&self, run: &Run<H::Spec>) -> Goal<H::Spec> {
        let keep =
            if super::wants_deletion_savepoint(&self.pass.options) { Keep::Savepoint } else { Keep::Reset(None) };
        Goal { cause: Cause::Deletion, spec: run.spec.clone(), keep }
    }

    /// Why the job has to restart although its own spec does not ask for that.
    pub(super) fn restart_goal(&mut self, run: &Run<H::Spec>, sight: &Sight) -> Flow<Option<Goal<H::Spec>>> {
        let unasked = if self.may_drop_state() { Keep::IfAtHand } else { Keep::LastState };
        let afresh = if self.may_drop_state() { Keep::Reset(None) } else { Keep::LastState };
        if H::OWNS_CLUSTER
            && let Some(spec) = rollback_target(self.pass, self.ledger)
            && self.host.version(&spec) == run.version
        {
            return Ok(Some(Goal { cause: Cause::Rollback, spec, keep: afresh }));
        }
        let is_stopping = self.ledger.stop_intent().is_some() || !self.is_settled_record();
        let (cause, keep) = match sight {
            Sight::Ended(Ending::Interrupted) => (Cause::Resume, afresh),
            Sight::Halted { .. } => (Cause::Resume, unasked),
            Sight::Active(_) if let Some(notice) = self.host.restart_notice() => {
                (Cause::ClusterEdit, self.keep_for(notice))
            }
            _ if is_stopping => (Cause::Resume, unasked),
            // Its id has been lost, and no job starts under an id that is not stored.
            Sight::Silent(_) | Sight::Broken(_) if self.job_id().is_none() && self.host.never_started(self.pass)? => {
                (Cause::Resume, unasked)
            }
            Sight::Ended(Ending::Failed(_)) if self.failed_job_is_due() => (Cause::Failure, afresh),
            Sight::Gone if H::OWNS_CLUSTER && self.pass.options.get(&options::RECOVER_JOB_MANAGER) => {
                (Cause::Recovery, unasked)
            }
            Sight::Unlisted(_) if !H::OWNS_CLUSTER && (self.may_drop_state() || self.resumption_point().is_some()) => {
                (Cause::Recovery, afresh)
            }
            // A threshold that is mistyped reads as its default.
            Sight::Active(job) if self.desired.is_some() => match self.host.unhealthy(self.pass, run, job.jid)? {
                Some(verdict) if self.unhealthy_job_is_due(run, &verdict) => (Cause::Unhealthy(verdict), unasked),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(Some(Goal { cause, spec: run.spec.clone(), keep }))
    }

    /// A new Flink version gets a savepoint, as it does for an application.
    fn keep_for(&self, notice: RestartNotice) -> Keep {
        match self.desired_job().map_or(Keep::LastState, |job| Keep::of(job.upgrade_mode)) {
            Keep::LastState if notice.changes_version && self.pass.options.has(&keys::SAVEPOINT_DIR) => Keep::Savepoint,
            keep => keep,
        }
    }

    fn is_settled_record(&self) -> bool {
        matches!(self.ledger.state(), ReconciliationState::Deployed | ReconciliationState::RolledBack)
    }

    /// The goal that an edit sets, unless the running job can take the edit as it is.
    pub(super) fn edit_goal(&mut self, run: &Run<H::Spec>, sight: &Sight) -> Option<Goal<H::Spec>> {
        let desired = self.desired?;
        let diff = self.ledger.edit_to(desired)?;
        announce_change::<H::Spec>(self.pass, &diff);
        let job = desired.job()?;
        let keep = match diff.class() {
            Class::SavepointRedeploy => Keep::Reset(job.initial_savepoint().map(str::to_owned)),
            _ => Keep::of(job.upgrade_mode),
        };
        let is_back_to_stable = self.ledger.uses_stable_spec() && run.spec.diff(desired).is_empty();
        if is_back_to_stable {
            self.ledger.record_in_place(desired.clone(), self.pass.now);
            return None;
        }
        if diff.class() == Class::Scale && self.can_rescale(run, sight, desired) {
            self.ledger.record_in_place(desired.clone(), self.pass.now);
            self.ledger.amend(|record| record.intents.rescale = true);
            return None;
        }
        Some(Goal { cause: Cause::Edit, spec: desired.clone(), keep })
    }

    fn failed_job_is_due(&mut self) -> bool {
        if !self.pass.options.get(&options::RESTART_FAILED) {
            return false;
        }
        let failed_at = self.ledger.job().updated().unwrap_or_default();
        let pause = self.pause_before_restart(failed_at);
        self.pass.has_come(failed_at + pause)
    }

    fn unhealthy_job_is_due(&mut self, run: &Run<H::Spec>, verdict: &str) -> bool {
        // Without HA, a restart would have to cancel a job that may be unable to stop.
        let can_restart = self.may_drop_state() || HaMode::of(&run.config).is_on();
        let pause = self.pause_before_restart(self.pass.now);
        let is_due = can_restart && self.pass.has_come(self.ledger.changed_at() + pause);
        if !is_due {
            let sequel =
                if can_restart { "It is restarted after a pause" } else { "Drey restarts a stateful job only with HA" };
            self.pass.report_aside(Trouble::other("Unhealthy", format!("The job is unhealthy: {verdict}. {sequel}.")));
        }
        is_due
    }

    /// Why a job that others keep cancelling, or whose cluster they keep deleting, is not started again yet.
    pub(super) fn pause_before_rerun(&mut self, sight: &Sight, cause: &Cause) -> Option<Trouble> {
        let what = match (cause, sight) {
            (Cause::Resume, Sight::Ended(_)) if self.ledger.stop_intent().is_none() => {
                "The job was cancelled from outside"
            }
            (Cause::Recovery, Sight::Gone) => "The JobManager Deployment was deleted",
            _ => return None,
        };
        let pause = self.pause_before_restart(self.pass.now);
        if pause.is_zero() || self.pass.has_come(self.ledger.changed_at() + pause) {
            return None;
        }
        let message = format!(
            "{what} soon after a restart, so the next one comes after a pause. To restart the job now, change \
             `restartNonce`. To stop it, set `job.state: suspended`."
        );
        Some(Trouble::other("RestartPaused", message))
    }

    fn pause_before_restart(&mut self, ran_until: Time) -> Duration {
        if ran_until.since(self.ledger.changed_at()) > GOOD_RUN {
            self.pass.memory.restarts_in_a_row = 0;
        }
        backoff::pause(&self.pass.options, self.pass.memory.restarts_in_a_row)
    }

    /// What follows once the job has stopped for `goal`.
    pub(super) fn sequel(&self, goal: Goal<H::Spec>) -> (Next<H::Spec>, DesiredState) {
        match goal.cause {
            Cause::Edit => {
                let then = wanted_state(&goal.spec);
                (Next::Spec(goal.spec), then)
            }
            Cause::Rollback => (Next::Stable, DesiredState::Running),
            _ if self.ledger.uses_stable_spec() => (Next::Stable, DesiredState::Running),
            _ => (Next::Spec(goal.spec), DesiredState::Running),
        }
    }
}

/// The stable spec, if it is time to return to it.
pub(crate) fn rollback_target<Spec: Comparable>(pass: &mut Pass<'_>, ledger: &Ledger<Spec>) -> Option<Spec> {
    let is_due = match ledger.state() {
        ReconciliationState::RollingBack => true,
        ReconciliationState::Deployed => {
            !ledger.status.reconciliation_status.is_stable()
                && ledger.job().state != Some(JobState::Running)
                && pass.options.get(&options::ROLLBACK)
                && pass.has_come(
                    pass.memory.first_tried.unwrap_or(ledger.changed_at())
                        + pass.options.get(&options::READINESS_TIMEOUT),
                )
        }
        _ => false,
    };
    let stable = is_due.then(|| ledger.stable_spec())??;
    let is_another = !stable.diff(ledger.recorded()?).is_empty();
    (is_another && wanted_state(&stable) == DesiredState::Running).then_some(stable)
}

pub(crate) fn rollback_event() -> Event {
    Event::normal(Component::JobManager, "Rollback", "The upgrade did not become stable in time, so it is rolled back.")
}

/// The last stable spec runs, and so this generation does not.
pub(crate) fn rolled_back() -> Trouble {
    Trouble::upgrade(
        "RolledBack",
        "This spec did not become stable, so the last stable one runs. Mend the spec, or undo the edit.",
    )
}

pub(crate) fn announce_change<Spec: FlinkSpec>(pass: &mut Pass<'_>, diff: &Diff) {
    let key = format!("SpecChange: {}", pass.metadata.generation);
    pass.emit_once(&key, || {
        let message =
            format!("{} change(s) detected (Diff: {}Spec[{diff}]), starting reconciliation.", diff.class(), Spec::KIND);
        Event { key: Some(key.clone()), ..Event::normal(Component::JobManager, crate::SPEC_CHANGED, message) }
    });
}
