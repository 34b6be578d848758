//! The status as a record of what has been done: which spec, from which state, and what is owed.
//!
//! All transitions are here, in the Java operator's encoding, so that either operator can go on
//! from any status that the other left.

mod restore_path;

use std::sync::Arc;

use drey_api::record::{Intents, KnownCheckpoint, Recency, Record, Restart, Stop};
use drey_api::spec::{DesiredState, FlinkSpec, JobKind, UpgradeMode};
use drey_api::status::{CommonStatus, JobState, JobStatus, ReconciliationState};
use drey_api::{JobId, Problem, Time};

use crate::Situation;
use crate::diff::{Comparable, Diff};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Nothing was ever deployed.
    New,
    /// The recorded run may exist. Only it knows where its state is.
    Live,
    /// The last run is over and its state is recorded. What is left of it may be removed, and the
    /// next run has not been let loose.
    Stopped,
    Suspended,
}

/// Where a job's state is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Empty,
    At(String),
    /// There was state, and no path to it is known.
    Unlocated,
}

/// How state reaches the next run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Carry {
    Direct(State),
    /// Through the HA metadata of the same job id. If that holds no checkpoint, `otherwise` counts.
    HaMetadata {
        otherwise: State,
    },
}

impl Carry {
    pub(crate) const EMPTY: Self = Self::Direct(State::Empty);

    pub(crate) fn from_path(path: Option<&str>) -> Self {
        Self::Direct(path.map_or(State::Empty, |path| State::At(path.into())))
    }
}

/// Which spec the next run gets.
pub(crate) enum Next<Spec> {
    Spec(Spec),
    /// The last stable spec, while the record keeps the one that failed.
    Stable,
}

#[derive(Clone)]
pub(crate) struct Ledger<Spec> {
    pub(crate) status: CommonStatus,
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
        let recorded = self.recorded()?;
        let mut diff = recorded.diff(desired);
        let has_restored = self.state() != ReconciliationState::RolledBack
            && self.job().start_time.is_some()
            && self.job().state != Some(JobState::Failed);
        if self.phase() == Phase::Live && !has_restored {
            diff = diff.with_leave_to_drop_state(recorded.job(), desired.job());
        }
        Some(diff).filter(|diff| !diff.is_empty())
    }
}

impl<Spec: FlinkSpec> Ledger<Spec> {
    /// The ledger of the resource that the step is about.
    pub(crate) fn of_subject(
        situation: Situation<'_>,
        status: Result<Option<&CommonStatus>, &Problem>,
    ) -> Result<Self, Problem> {
        let open = || Self::open(status.map_err(Clone::clone)?.cloned().unwrap_or_default());
        (*situation.observation.once("ledger", open)).clone()
    }

    pub(crate) fn open(status: CommonStatus) -> Result<Self, Problem> {
        let stored = status.reconciliation_status.last_reconciled_spec.as_deref();
        let record = stored.map(|json| Record::parse(RECORD_FIELD, json).map(Arc::new)).transpose()?;
        let path_in_field = status.job_status.upgrade_savepoint_path.clone();
        let mut ledger = Self { status, record, path_in_field, had_path_copy: false };
        ledger.had_path_copy = ledger.path_copy().is_some();
        ledger.recover_restore_path();
        if ledger.has_lost_its_job_status() {
            ledger.store_state(&State::Unlocated);
        }
        if ledger.uses_stable_spec() && ledger.stable_spec().is_none() {
            return Err(Problem::new(STABLE_FIELD, "it is missing or damaged after a rollback", "restore it"));
        }
        Ok(ledger)
    }

    /// The record tells of a run with state, and `jobStatus` has no trace of it.
    fn has_lost_its_job_status(&self) -> bool {
        let has_run = self.phase() == Phase::Live || !self.is_first_deployment();
        has_run && self.recorded_mode() != UpgradeMode::Stateless && *self.job() == JobStatus::default()
    }

    pub(crate) fn phase(&self) -> Phase {
        let Some(record) = &self.record else { return Phase::New };
        let job_state = record.spec.job().map(|job| job.state);
        match (self.state(), job_state) {
            (ReconciliationState::Deployed | ReconciliationState::RolledBack, Some(DesiredState::Suspended)) => {
                Phase::Suspended
            }
            (ReconciliationState::Deployed | ReconciliationState::RolledBack, _) => Phase::Live,
            (_, Some(DesiredState::Suspended) | None) => Phase::Stopped,
            (ReconciliationState::RollingBack, _) if self.job().has_ended() => Phase::Stopped,
            // The Java operator is cancelling the job, or has yet to stop it for a rollback.
            _ => Phase::Live,
        }
    }

    pub(crate) fn state(&self) -> ReconciliationState {
        self.status.reconciliation_status.state
    }

    pub(crate) fn job(&self) -> &JobStatus {
        &self.status.job_status
    }

    /// The Java operator also leaves `FINISHED` on session clusters, where it means nothing.
    pub(crate) fn job_has_ended(&self) -> bool {
        self.job().has_ended() && self.recorded().and_then(Spec::job).is_some()
    }

    pub(crate) fn changed_at(&self) -> Time {
        Time::from_millis(self.status.reconciliation_status.reconciliation_timestamp)
    }

    pub(crate) fn recorded(&self) -> Option<&Spec> {
        self.record.as_ref().map(|record| &record.spec)
    }

    pub(crate) fn is_first_deployment(&self) -> bool {
        self.record.as_ref().is_none_or(|record| record.first_deployment)
    }

    pub(crate) fn intents(&self) -> Option<&Intents> {
        self.record.as_ref().map(|record| &record.intents)
    }

    pub(crate) fn stop_intent(&self) -> Option<Stop> {
        self.intents()?.stop
    }

    /// `None` also after a write-ahead of the Java operator's.
    pub(crate) fn restart_intent(&self) -> Option<Restart> {
        self.intents()?.restart
    }

    /// When the last submission of a session job began that may still succeed. The Java operator
    /// does not record that, and submits right after its write-ahead.
    pub(crate) fn last_submission(&self) -> Option<Time> {
        let is_javas = Spec::KIND == JobKind::SessionJob
            && self.restart_intent().is_none()
            && self.job().state == Some(JobState::Reconciling);
        self.intents()?
            .submitted
            .or_else(|| is_javas.then(|| self.changed_at()))
            .filter(|_| self.phase() == Phase::Stopped)
    }

    pub(crate) fn stable_spec(&self) -> Option<Spec> {
        let stored = self.status.reconciliation_status.last_stable_spec.as_deref()?;
        Record::parse(STABLE_FIELD, stored).ok().map(|record| record.spec)
    }

    /// Whether the current run's spec has been seen to work, in this run or an earlier one.
    pub(crate) fn has_run_its_spec(&self) -> bool
    where
        Spec: Comparable,
    {
        self.deployed().zip(self.stable_spec()).is_some_and(|(deployed, stable)| stable.diff(&deployed).is_empty())
    }

    /// Whether the run, current or next, has the stable spec and not the recorded one.
    pub(crate) fn uses_stable_spec(&self) -> bool {
        match self.state() {
            ReconciliationState::RolledBack => self.record.is_some(),
            ReconciliationState::RollingBack => self.phase() == Phase::Stopped,
            _ => false,
        }
    }

    /// The spec of the current run or, once that is stopped, of the next.
    pub(crate) fn deployed(&self) -> Option<Spec> {
        if self.uses_stable_spec() { self.stable_spec() } else { self.recorded().cloned() }
    }

    fn recorded_mode(&self) -> UpgradeMode {
        self.recorded().and_then(Spec::job).map(|job| job.upgrade_mode).unwrap_or_default()
    }

    /// The state at the stored path: the final state of a job that has ended.
    pub(crate) fn stored_state(&self) -> State {
        match self.job().restore_path() {
            None => State::Empty,
            Some(JobStatus::LAST_STATE_MARKER) => State::Unlocated,
            Some(path) => State::At(path.into()),
        }
    }

    /// What the current run started from. After a reset, the Java operator leaves a stale path.
    pub(crate) fn origin(&self) -> State {
        if self.recorded_mode() == UpgradeMode::Stateless { State::Empty } else { self.stored_state() }
    }

    /// The newest state of a run that is known to have completed no checkpoint. Flink may have
    /// deleted the HA metadata that such a run started from.
    pub(crate) fn initial_state(&self) -> State {
        match (self.origin(), self.known_checkpoint()) {
            (State::Unlocated, Some(KnownCheckpoint { path, recency: Recency::AtLaunch, .. })) => {
                State::At(path.clone())
            }
            (origin, _) => origin,
        }
    }

    pub(crate) fn known_checkpoint(&self) -> Option<&KnownCheckpoint> {
        self.intents()?.checkpoint.as_ref()
    }

    pub(crate) fn set_known_checkpoint(&mut self, checkpoint: Option<KnownCheckpoint>) {
        if self.known_checkpoint() != checkpoint.as_ref() {
            self.amend(|record| record.intents.checkpoint = checkpoint);
        }
    }

    /// For a job that is stopped or suspended.
    pub(crate) fn carry(&self) -> Carry {
        match self.recorded_mode() {
            // The Java operator marks a job that was cancelled from outside as suspended, and
            // leaves the mode of its start. The path is that of its last checkpoint.
            _ if self.phase() == Phase::Suspended && self.job().state == Some(JobState::Canceled) => {
                Carry::Direct(self.stored_state())
            }
            UpgradeMode::LastState => Carry::HaMetadata { otherwise: self.stored_state() },
            // A job that was stopped with a savepoint has a path, unless somebody has removed it.
            UpgradeMode::Savepoint if self.job().state == Some(JobState::Finished) && self.origin() == State::Empty => {
                Carry::Direct(State::Unlocated)
            }
            _ => Carry::Direct(self.origin()),
        }
    }

    pub(crate) fn store_state(&mut self, state: &State) {
        let job = &mut self.status.job_status;
        job.upgrade_savepoint_path = match state {
            State::Empty => None,
            State::At(path) => Some(path.clone()),
            State::Unlocated => Some(JobStatus::LAST_STATE_MARKER.into()),
        };
        if *state == State::Empty {
            // It would stand in for the missing path.
            job.savepoint_info.last_savepoint = None;
        }
    }

    /// Changes the record without making it another spec, so that it stays stable if it was.
    pub(crate) fn amend(&mut self, change: impl FnOnce(&mut Record<Spec>)) {
        let was_stable = self.status.reconciliation_status.is_stable();
        if let Some(record) = self.record_mut() {
            change(record);
            self.save();
        }
        if was_stable {
            self.status.reconciliation_status.mark_stable();
        }
    }

    /// Before a cancel. If the Java operator finds the job cancelled, it resumes by the recorded
    /// mode, which must then say "from the path".
    pub(crate) fn intend_cancel(&mut self, now: Time) {
        let origin = self.origin();
        self.store_state(&origin);
        self.amend(|record| {
            record.intents.stop = Some(Stop::Cancel { since: now });
            record.spec.job_mut().into_iter().for_each(|job| job.upgrade_mode = UpgradeMode::Savepoint);
        });
    }

    /// The write-ahead: the last run is over, its state is in `carry`, and `next` is what follows.
    pub(crate) fn write_ahead(&mut self, next: Next<Spec>, carry: &Carry, restart: Restart, now: Time) {
        let (was, submitted) = (self.phase(), self.last_submission());
        let first_deployment = self.is_first_deployment() && matches!(was, Phase::New | Phase::Stopped);
        // A run that is adopted later counts from this time, so it must not be past its submission.
        let now = submitted.unwrap_or(now);
        match next {
            Next::Spec(spec) => {
                self.replace_spec(spec, DesiredState::Suspended);
                self.enter(ReconciliationState::Upgrading, now);
            }
            Next::Stable => self.enter(ReconciliationState::RollingBack, now),
        }
        if let Some(record) = self.record_mut() {
            record.first_deployment = first_deployment;
            let snapshots = std::mem::take(&mut record.intents.snapshots);
            let checkpoint = record.intents.checkpoint.take().filter(|_| matches!(carry, Carry::HaMetadata { .. }));
            record.intents = Intents { restart: Some(restart), submitted, snapshots, checkpoint, ..Intents::default() };
        }
        let had_job = was == Phase::Live && self.recorded().and_then(Spec::job).is_some();
        let job = &mut self.status.job_status;
        if had_job && !job.has_ended() {
            job.state = Some(JobState::Finished);
        }
        self.store_carry(carry);
        self.save();
    }

    /// Before a session job is submitted.
    pub(crate) fn intend_submission(&mut self, id: JobId, now: Time) {
        self.status.job_status.job_id = Some(id);
        self.status.job_status.state = Some(JobState::Reconciling);
        self.amend(|record| record.intents.submitted = Some(now));
    }

    /// The next run is let loose.
    pub(crate) fn mark_deployed(&mut self, now: Time) {
        let state =
            if self.uses_stable_spec() { ReconciliationState::RolledBack } else { ReconciliationState::Deployed };
        self.enter(state, now);
        if let Some(record) = self.record.as_mut().map(Arc::make_mut) {
            record.intents.restart = None;
            record.intents.submitted = None;
            record.intents.awaits_cluster = None;
            if let Some(job) = record.spec.job_mut() {
                job.state = DesiredState::Running;
                self.status.job_status.state = Some(JobState::Reconciling);
                self.status.job_status.start_time = None;
            }
        }
        self.save();
    }

    /// Nothing runs, and `spec` is what a resume would start.
    pub(crate) fn mark_suspended(&mut self, spec: Spec, carry: &Carry, now: Time) {
        self.replace_spec(spec, DesiredState::Suspended);
        self.enter(ReconciliationState::Deployed, now);
        if !self.job().has_ended() {
            self.status.job_status.state = Some(JobState::Finished);
        }
        if let Some(record) = self.record_mut() {
            record.intents.restart = None;
            record.intents.submitted = None;
            record.intents.awaits_cluster = None;
        }
        // Or `carry` would take this for a cancel from outside.
        if self.job().state == Some(JobState::Canceled) && !matches!(carry, Carry::Direct(_)) {
            self.status.job_status.state = Some(JobState::Finished);
        }
        self.store_carry(carry);
        self.save();
        self.status.reconciliation_status.mark_stable();
    }

    /// The current run goes on under `spec`.
    pub(crate) fn record_in_place(&mut self, mut spec: Spec, now: Time) {
        let mode = self.recorded_mode();
        spec.job_mut().into_iter().for_each(|job| job.upgrade_mode = mode);
        self.replace_spec(spec, DesiredState::Running);
        self.enter(ReconciliationState::Deployed, now);
        self.save();
    }

    /// Records a run of `spec` that was found with no record. What it started from is not known.
    pub(crate) fn rebuild(&mut self, spec: Spec, job: Option<JobId>, now: Time) {
        let has_job = spec.job().is_some();
        self.record = None;
        self.replace_spec(spec, DesiredState::Running);
        self.enter(ReconciliationState::Deployed, now);
        if has_job {
            self.status.job_status.job_id = job;
            self.status.job_status.state = Some(JobState::Reconciling);
            self.store_carry(&Carry::Direct(State::Unlocated));
        }
        if let Some(record) = self.record_mut() {
            record.first_deployment = false;
        }
        self.save();
    }

    /// Whether the record was rebuilt, and its job has not been seen with tasks since.
    pub(crate) fn is_newly_rebuilt(&self) -> bool {
        self.job().start_time.is_none() && self.stored_state() == State::Unlocated && self.known_checkpoint().is_none()
    }

    /// Takes back a first deployment that never ran, or a record that is out of date.
    pub(crate) fn erase(&mut self) {
        self.record = None;
        self.status.reconciliation_status.last_reconciled_spec = None;
        self.status.reconciliation_status.state = ReconciliationState::Upgrading;
        self.status.job_status = JobStatus::default();
    }

    /// A spec that is seen to work is the one to roll back to.
    pub(crate) fn mark_stable(&mut self) {
        if self.state() == ReconciliationState::Deployed {
            self.status.reconciliation_status.mark_stable();
        }
    }

    /// Trigger nonces stay as they were consumed, so that a pending one fires afterwards.
    fn replace_spec(&mut self, mut spec: Spec, state: DesiredState) {
        if let Some(job) = spec.job_mut() {
            job.state = state;
            if let Some(old) = self.recorded().and_then(Spec::job) {
                job.savepoint_trigger_nonce = old.savepoint_trigger_nonce;
                job.checkpoint_trigger_nonce = old.checkpoint_trigger_nonce;
            }
        }
        match self.record_mut() {
            Some(record) => record.spec = spec,
            None => self.record = Some(Arc::new(Record { spec, first_deployment: true, intents: Intents::default() })),
        }
    }

    fn store_carry(&mut self, carry: &Carry) {
        let (mode, state) = match carry {
            Carry::Direct(state @ State::Empty) => (UpgradeMode::Stateless, state),
            Carry::Direct(state) => (UpgradeMode::Savepoint, state),
            Carry::HaMetadata { otherwise } => (UpgradeMode::LastState, otherwise),
        };
        self.store_state(state);
        if let Some(job) = self.record_mut().and_then(|record| record.spec.job_mut()) {
            job.upgrade_mode = mode;
        }
    }

    /// The timestamp always grows, even if the clock does not: job ids are derived from it.
    fn enter(&mut self, state: ReconciliationState, now: Time) {
        let reconciliation = &mut self.status.reconciliation_status;
        reconciliation.state = state;
        reconciliation.reconciliation_timestamp =
            now.millis().max(reconciliation.reconciliation_timestamp.saturating_add(1));
    }

    fn record_mut(&mut self) -> Option<&mut Record<Spec>> {
        self.record.as_mut().map(Arc::make_mut)
    }

    fn save(&mut self) {
        self.status.reconciliation_status.last_reconciled_spec = self.record.as_deref().map(Record::to_json);
    }
}
