//! The transitions of the lifecycle, as changes of the status. `lifecycle/mod.rs` lists them, along with the
//! few repairs of a damaged status that do not pass through here.

use std::sync::Arc;

use drey_api::record::{Intents, Move, MoveStep, Record, Stop};
use drey_api::spec::{DesiredState, FlinkSpec};
use drey_api::status::{JobState, JobStatus, LifecycleState, ReconciliationState};
use drey_api::{JobId, Metadata, Time};

use super::state::{Ending, Lifecycle, Next, Release, Restore, Rollout, SavedState};
use super::{Ledger, java_status};

impl<Spec: FlinkSpec> Ledger<Spec> {
    /// To `Starting` or `Suspending`, as `then` says. This is the write-ahead: once it is stored, the
    /// last run's cluster may be removed.
    pub(crate) fn write_ahead(
        &mut self,
        next: Next<Spec>,
        restore: Restore,
        (generation, then): (i64, DesiredState),
        now: Time,
    ) {
        let (before, submitted, first) = (self.lifecycle(), self.last_submission(), self.first_submission());
        let started_from = match &restore {
            Restore::Direct(SavedState::Unlocated) => self.starting_path(),
            // The HA metadata of a run whose record was lost may hold no checkpoint.
            Restore::HaMetadata { otherwise: SavedState::Unlocated } => {
                self.intents().and_then(|it| it.started_from.clone())
            }
            _ => None,
        };
        let first_deployment = self.is_first_deployment() && (before.is_unrecorded() || before.is_between_runs());
        let release = match next {
            Next::Spec(spec) => {
                self.replace_spec(spec);
                Release::Recorded
            }
            Next::Stable => Release::Stable,
        };
        if let Some(record) = self.record_mut() {
            record.first_deployment = first_deployment;
            let old = std::mem::take(&mut record.intents);
            record.intents = Intents {
                submitted,
                first_submitted: first.filter(|_| first != submitted),
                submitted_beside_old_leader: old.submitted_beside_old_leader && submitted.is_some(),
                checkpoint: old.checkpoint.filter(|_| matches!(restore, Restore::HaMetadata { .. })),
                started_from,
                snapshots: old.snapshots,
                rolled_back_for: old.rolled_back_for.filter(|_| release == Release::Stable),
                spec_is_unconfirmed: old.spec_is_unconfirmed,
                moving: old
                    .moving
                    .filter(|it| it.step == MoveStep::Stopping && then == DesiredState::Running)
                    .map(|it| Box::new(Move { step: MoveStep::Restarting, step_since: now, ..*it })),
                has_budget: old.has_budget,
                ..Intents::default()
            };
        }
        if before.is_unrecorded() {
            // An id that has outlived its record is not that of a submission.
            self.status.job_status.job_id = None;
        }
        if before.has_run() && self.has_job() && !self.job().has_ended() {
            self.status.job_status.state = Some(JobState::Finished);
        }
        let after = match then {
            DesiredState::Running => Lifecycle::Starting { release, restore, generation: Some(generation) },
            DesiredState::Suspended => Lifecycle::Suspending { release, restore, generation },
        };
        // A run that is adopted later counts from this time, so it must not be past the submission.
        self.enter(&after, first.unwrap_or(now));
    }

    /// From `Starting` or `Suspending` to `Running`. The run may start once this is stored.
    pub(crate) fn mark_started(&mut self, now: Time) {
        let running = Lifecycle::Running { release: self.lifecycle().release(), origin: self.origin() };
        if self.has_job() {
            self.status.job_status.state = Some(JobState::Reconciling);
            self.status.job_status.start_time = None;
        }
        self.forget_submission();
        self.enter(&running, now);
    }

    /// From `Running` to `Stopping`, or back with `None` if the request has failed for certain.
    pub(crate) fn set_stop_request(&mut self, request: Option<Stop>) {
        self.update(&Lifecycle::unfinished(java_status::rollout(&self.status), self.origin(), request));
    }

    /// To `Ended`. An end is stored only together with the job's final state.
    pub(crate) fn mark_ended(&mut self, ending: Ending, state: SavedState) {
        if state == SavedState::Unlocated {
            self.keep_starting_path();
        }
        self.update(&Lifecycle::Ended { rollout: java_status::rollout(&self.status), ending, state });
    }

    /// From `Ended` back to `Running` or `Stopping`, for an end that was not true. Returns the state that was stored.
    pub(crate) fn take_back_end(&mut self) -> Option<JobState> {
        self.set_job_state(JobState::Reconciling)
    }

    /// To `Suspended`. `spec` is what a resume would start.
    pub(crate) fn mark_suspended(&mut self, spec: Spec, restore: Restore, now: Time) {
        self.replace_spec(spec);
        self.forget_submission();
        self.enter(&Lifecycle::Suspended { release: Release::Recorded, restore }, now);
        self.status.reconciliation_status.mark_stable();
    }

    /// The current run goes on under `spec`, with no restart.
    pub(crate) fn record_in_place(&mut self, spec: Spec, now: Time) {
        let rollout = Rollout::Settled(Release::Recorded);
        let after = match self.lifecycle() {
            Lifecycle::Ended { ending, state, .. } => Lifecycle::Ended { rollout, ending, state },
            _ => Lifecycle::unfinished(rollout, self.origin(), self.stop_request()),
        };
        let mode = self.record.as_deref().map(java_status::mode).unwrap_or_default();
        let started_at = self.started_at();
        self.replace_spec(spec);
        if let Some(record) = self.record_mut() {
            java_status::set_mode(record, mode);
            record.intents.started_at = Some(started_at);
            record.intents.rolled_back_for = None;
        }
        self.enter(&after, now);
    }

    /// To `Running`, for a run of `spec` that was found with no record. What it started from is not known.
    pub(crate) fn rebuild(&mut self, spec: Spec, job: Option<JobId>, now: Time) {
        // A path that has outlived the record is still a hint. One from an outdated status has no job id beside it.
        let started_from = match self.stored_state() {
            SavedState::At(path) if self.job().job_id.is_some() => Some(path),
            _ => None,
        };
        let intents = Intents { started_from, ..Intents::default() };
        self.record = Some(Arc::new(Record { spec, first_deployment: false, intents }));
        let mut origin = SavedState::Empty;
        if self.has_job() {
            self.status.job_status.job_id = job;
            self.status.job_status.state = Some(JobState::Reconciling);
            self.status.job_status.start_time = None;
            origin = SavedState::Unlocated;
        }
        self.enter(&Lifecycle::Running { release: Release::Recorded, origin }, now);
    }

    /// To `Lost`, if the status is that already, or is blank although the resource has been edited or deleted.
    pub(crate) fn recognise_loss(&mut self, metadata: &Metadata) {
        let is_past_its_creation = metadata.generation > 1 || metadata.is_deleting();
        if self.lifecycle().is_lost() || is_past_its_creation && self.is_blank() {
            self.mark_lost();
        }
    }

    /// From `New` to `Lost`.
    pub(crate) fn mark_lost(&mut self) {
        java_status::encode_loss(&mut self.status);
    }

    /// Back to `New`, for a first deployment that never ran, or a record that is out of date.
    pub(crate) fn erase(&mut self) {
        self.record = None;
        self.status.reconciliation_status.last_reconciled_spec = None;
        self.status.reconciliation_status.state = ReconciliationState::default();
        // With the old timestamp, `recall` would take the status for one that somebody else has emptied.
        self.advance_timestamp(self.changed_at());
        self.status.job_status = JobStatus::default();
        self.status.lifecycle_state = LifecycleState::Created;
    }

    /// The recorded spec has been seen to work, and so is the one to roll back to.
    pub(crate) fn mark_stable(&mut self) {
        if java_status::rollout(&self.status) == Rollout::Settled(Release::Recorded) && !self.spec_is_unconfirmed() {
            self.status.reconciliation_status.mark_stable();
        }
    }

    /// After a savepoint redeploy. The state that it dropped cannot come back, so there is no rollback.
    pub(crate) fn forbid_rollback(&mut self) {
        self.status.reconciliation_status.mark_stable();
    }

    /// Trigger nonces stay as they were consumed, so that a pending one fires afterwards.
    fn replace_spec(&mut self, mut spec: Spec) {
        if let (Some(new), Some(old)) = (spec.job_mut(), self.recorded().and_then(Spec::job)) {
            new.savepoint_trigger_nonce = old.savepoint_trigger_nonce;
            new.checkpoint_trigger_nonce = old.checkpoint_trigger_nonce;
        }
        match self.record_mut() {
            Some(record) => record.spec = spec,
            None => self.record = Some(Arc::new(Record { spec, first_deployment: true, intents: Intents::default() })),
        }
    }

    fn forget_submission(&mut self) {
        if let Some(record) = self.record_mut() {
            record.intents.submitted = None;
            record.intents.first_submitted = None;
            record.intents.awaits_cluster = None;
        }
    }

    /// A transition with a new timestamp.
    fn enter(&mut self, lifecycle: &Lifecycle, now: Time) {
        self.advance_timestamp(now);
        self.encode(lifecycle);
    }

    /// The timestamp always grows, even if the clock does not, because job ids are derived from it.
    fn advance_timestamp(&mut self, now: Time) {
        let timestamp = &mut self.status.reconciliation_status.reconciliation_timestamp;
        *timestamp = now.millis().max(timestamp.saturating_add(1));
    }

    /// A transition within one run. The timestamp stays, and a stable spec stays stable.
    fn update(&mut self, lifecycle: &Lifecycle) {
        self.keeping_stability(|ledger| ledger.encode(lifecycle));
    }

    fn encode(&mut self, lifecycle: &Lifecycle) {
        if let Some(record) = self.record.as_mut().map(Arc::make_mut) {
            java_status::encode(lifecycle, &mut self.status, record);
            self.save();
        }
    }
}
