//! The status as a record of what has been done: which spec, from which state, and what is owed.

mod intents;
mod java_status;
mod restore_path;
mod state;
mod transitions;

use std::sync::Arc;

use drey_api::record::{KnownCheckpoint, Recency, Record};
use drey_api::spec::{FlinkSpec, UpgradeMode};
use drey_api::status::{CheckpointInfo, CommonStatus, JobState, JobStatus, LifecycleState, SavepointInfo};
use drey_api::{JobId, Problem, Time};
pub(crate) use java_status::{MANUAL_RESTORE, asks_for_manual_restore, path_of};
pub(crate) use state::{Ending, Lifecycle, Next, Release, Restore, Rollout, SavedState};

use crate::diff::{Comparable, Diff};

/// The status of a FlinkDeployment or a FlinkSessionJob, with its record parsed.
///
/// A planner changes the status only through these methods, and each of them leaves a status that
/// either operator can go on from. Nothing here is stored until the driver commits the step.
#[derive(Clone)]
pub(crate) struct Ledger<Spec> {
    status: CommonStatus,
    record: Option<Arc<Record<Spec>>>,
    /// `jobStatus.upgradeSavepointPath`, as the API server has it.
    path_in_field: Option<String>,
    /// Whether the stored record has a copy of that path.
    had_path_copy: bool,
}

const RECORD_FIELD: &str = "status.reconciliationStatus.lastReconciledSpec";
const STABLE_FIELD: &str = "status.reconciliationStatus.lastStableSpec";

impl<Spec: Comparable> Ledger<Spec> {
    /// What `desired` asks for that has not been acted on.
    pub(crate) fn edit_to(&self, desired: &Spec) -> Option<Diff> {
        let (recorded, lifecycle) = (self.recorded()?, self.lifecycle());
        let mut diff = recorded.diff(desired);
        let has_restored = lifecycle.release() == Release::Recorded
            && self.job().start_time.is_some()
            && self.job().state != Some(JobState::Failed);
        // Without its id, nothing is known of the job.
        if lifecycle.has_run() && !has_restored && self.job().job_id.is_some() {
            diff = diff.with_leave_to_drop_state(recorded.job(), desired.job());
        }
        Some(diff).filter(|diff| !diff.is_empty())
    }

    /// Whether the current run's spec has been seen to work, in this run or an earlier one.
    pub(crate) fn has_run_its_spec(&self) -> bool {
        self.deployed().zip(self.stable_spec()).is_some_and(|(deployed, stable)| stable.diff(&deployed).is_empty())
    }
}

impl<Spec: FlinkSpec> Ledger<Spec> {
    pub(crate) fn open(status: CommonStatus) -> Result<Self, Problem> {
        let stored = status.reconciliation_status.last_reconciled_spec.as_deref();
        let record = stored.map(|json| Record::parse(RECORD_FIELD, json).map(Arc::new)).transpose()?;
        let path_in_field = status.job_status.upgrade_savepoint_path.clone();
        let mut ledger = Self { status, record, path_in_field, had_path_copy: false };
        ledger.had_path_copy = ledger.path_copy().is_some();
        ledger.recover_restore_path();
        if ledger.has_lost_its_job_status() {
            ledger.store_state(&SavedState::Unlocated);
            if ledger.record.as_deref().map(java_status::mode) == Some(UpgradeMode::Stateless) {
                ledger.amend(|record| java_status::set_mode(record, UpgradeMode::Savepoint));
            }
        }
        if ledger.uses_stable_spec() && ledger.stable_spec().is_none() {
            return Err(Problem::new(STABLE_FIELD, "it is missing or damaged after a rollback", "restore it"));
        }
        Ok(ledger)
    }

    /// For a status that the API server has refused. That shows nothing of which fields the CRD stores.
    pub(crate) fn open_unstored(status: CommonStatus) -> Result<Self, Problem> {
        Ok(Self { path_in_field: None, had_path_copy: false, ..Self::open(status)? })
    }

    /// The record tells of a run that may have had state, and `jobStatus` has no trace of that run.
    fn has_lost_its_job_status(&self) -> bool {
        let carries_state = self.record.as_deref().is_some_and(|it| java_status::mode(it) != UpgradeMode::Stateless);
        let may_have_state = self.lifecycle().has_run() || (carries_state && !self.is_first_deployment());
        self.has_job() && may_have_state && *self.job() == JobStatus::default()
    }

    /// An error may have been stored where the rest of a status was refused.
    pub(crate) fn is_blank(&self) -> bool {
        CommonStatus { error: None, ..self.status.clone() } == CommonStatus::default()
    }

    pub(crate) fn lifecycle(&self) -> Lifecycle {
        java_status::decode(&self.status, self.record.as_deref())
    }

    pub(crate) fn status(&self) -> &CommonStatus {
        &self.status
    }

    pub(crate) fn into_status(self) -> CommonStatus {
        self.status
    }

    pub(crate) fn job(&self) -> &JobStatus {
        &self.status.job_status
    }

    /// `false` for a session cluster.
    pub(crate) fn has_job(&self) -> bool {
        self.recorded().and_then(Spec::job).is_some()
    }

    /// Whether the last job that was started has ended. It stays so between runs.
    pub(crate) fn job_has_ended(&self) -> bool {
        self.job().has_ended() && self.has_job()
    }

    /// When the run was started or edited in place or, between runs, stopped.
    pub(crate) fn changed_at(&self) -> Time {
        Time::from_millis(self.status.reconciliation_status.reconciliation_timestamp)
    }

    /// When the run was started or, between runs, stopped.
    pub(crate) fn started_at(&self) -> Time {
        self.intents().and_then(|it| it.started_at).unwrap_or(self.changed_at())
    }

    pub(crate) fn recorded(&self) -> Option<&Spec> {
        self.record.as_ref().map(|record| &record.spec)
    }

    pub(crate) fn is_first_deployment(&self) -> bool {
        self.record.as_ref().is_none_or(|record| record.first_deployment)
    }

    /// Whether the recorded spec is the one to roll back to.
    pub(crate) fn is_stable(&self) -> bool {
        self.status.reconciliation_status.is_stable()
    }

    pub(crate) fn stable_spec(&self) -> Option<Spec> {
        let stored = self.status.reconciliation_status.last_stable_spec.as_deref()?;
        Record::parse(STABLE_FIELD, stored).ok().map(|record| record.spec)
    }

    /// Whether the run, current or next, has the stable spec and not the recorded one.
    pub(crate) fn uses_stable_spec(&self) -> bool {
        self.lifecycle().release() == Release::Stable
    }

    /// The spec of the current run or, between runs, of the next.
    pub(crate) fn deployed(&self) -> Option<Spec> {
        if self.uses_stable_spec() { self.stable_spec() } else { self.recorded().cloned() }
    }

    /// The spec for a restart that changes nothing. `spec` is that of the last run.
    pub(crate) fn same_release(&self, spec: Spec) -> Next<Spec> {
        if self.uses_stable_spec() { Next::Stable } else { Next::Spec(spec) }
    }

    /// The final state of a job that has ended, or the last known state of a session job.
    pub(crate) fn stored_state(&self) -> SavedState {
        java_status::stored_state(self.job())
    }

    pub(crate) fn store_state(&mut self, state: &SavedState) {
        java_status::store_state(&mut self.status.job_status, state);
    }

    /// What the current run started from.
    pub(crate) fn origin(&self) -> SavedState {
        self.record.as_deref().map_or(SavedState::Empty, |record| java_status::origin(self.job(), record))
    }

    /// The newest state of a run that is known to have completed no checkpoint. Flink may have
    /// deleted the HA metadata that such a run started from.
    pub(crate) fn initial_state(&self) -> SavedState {
        match (self.origin(), self.known_checkpoint()) {
            (SavedState::Unlocated, Some(KnownCheckpoint { path, recency: Recency::AtLaunch, .. })) => {
                SavedState::At(path.clone())
            }
            (origin, _) => origin,
        }
    }

    /// Whether the record was rebuilt, and its job has not been seen with tasks since.
    pub(crate) fn is_newly_rebuilt(&self) -> bool {
        self.job().start_time.is_none()
            && self.stored_state() == SavedState::Unlocated
            && self.known_checkpoint().is_none()
    }

    pub(crate) fn set_job_id(&mut self, id: Option<JobId>) {
        self.status.job_status.job_id = id;
    }

    /// Returns the state before. An end is stored with [`Self::mark_ended`].
    pub(crate) fn set_job_state(&mut self, state: JobState) -> Option<JobState> {
        self.status.job_status.state.replace(state)
    }

    pub(crate) fn set_job_name(&mut self, name: String) {
        self.status.job_status.job_name = Some(name);
    }

    /// Set only once the job is seen with tasks, so a run with no start time may never have had state.
    pub(crate) fn set_start_time(&mut self, millis: i64) {
        self.status.job_status.start_time = Some(millis.to_string());
    }

    pub(crate) fn set_update_time(&mut self, time: Time) {
        self.status.job_status.update_time = Some(time.millis().to_string());
    }

    pub(crate) fn savepoint_info_mut(&mut self) -> &mut SavepointInfo {
        &mut self.status.job_status.savepoint_info
    }

    pub(crate) fn checkpoint_info_mut(&mut self) -> &mut CheckpointInfo {
        &mut self.status.job_status.checkpoint_info
    }

    pub(crate) fn set_error(&mut self, error: Option<String>) {
        self.status.error = error;
    }

    pub(crate) fn set_summary(&mut self, state: LifecycleState) {
        self.status.lifecycle_state = state;
    }

    pub(crate) fn set_observed_generation(&mut self, generation: i64) {
        self.status.observed_generation = Some(generation);
    }

    /// For a part of the spec that needs no restart, such as a nonce or the Ingress.
    pub(crate) fn amend_spec(&mut self, change: impl FnOnce(&mut Spec)) {
        self.amend(|record| change(&mut record.spec));
    }

    fn amend(&mut self, change: impl FnOnce(&mut Record<Spec>)) {
        self.keeping_stability(|ledger| {
            if let Some(record) = ledger.record_mut() {
                change(record);
                ledger.save();
            }
        });
    }

    /// A spec is stable if both records have the same bytes, so a change goes into both.
    fn keeping_stability(&mut self, change: impl FnOnce(&mut Self)) {
        let was_stable = self.is_stable();
        change(self);
        if was_stable {
            self.status.reconciliation_status.mark_stable();
        }
    }

    fn record_mut(&mut self) -> Option<&mut Record<Spec>> {
        self.record.as_mut().map(Arc::make_mut)
    }

    fn save(&mut self) {
        self.status.reconciliation_status.last_reconciled_spec = self.record.as_deref().map(Record::to_json);
    }
}
