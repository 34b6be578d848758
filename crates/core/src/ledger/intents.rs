//! What the record holds beside the lifecycle's state. None of it makes a stable spec unstable.

use drey_api::record::{Intents, KnownCheckpoint, Launched, Move, OwedSnapshot, Recency, Stop, WarmStart};
use drey_api::spec::{FlinkSpec, JobKind};
use drey_api::status::{JobState, JobStatus};
use drey_api::{JobId, Time};

use super::{Ledger, SavedState};

impl<Spec: FlinkSpec> Ledger<Spec> {
    pub(super) fn intents(&self) -> Option<&Intents> {
        self.record.as_ref().map(|record| &record.intents)
    }

    /// Sets one intent, and writes the record only if that changes it.
    fn set<T: PartialEq>(&mut self, field: impl Fn(&mut Intents) -> &mut T, value: T) {
        if self.intents().cloned().is_some_and(|mut intents| *field(&mut intents) != value) {
            self.amend(|record| *field(&mut record.intents) = value);
        }
    }

    pub(crate) fn stop_request(&self) -> Option<Stop> {
        self.intents()?.stop
    }

    /// When the last submission of a session job began that may still succeed. The Java operator
    /// does not record that, and submits right after its write-ahead.
    pub(crate) fn last_submission(&self) -> Option<Time> {
        let lifecycle = self.lifecycle();
        let is_javas = Spec::KIND == JobKind::SessionJob
            && lifecycle.stopped_for().is_none()
            && self.job().state == Some(JobState::Reconciling);
        let submitted = self.intents()?.submitted.or_else(|| is_javas.then(|| self.changed_at()));
        submitted.filter(|_| lifecycle.is_between_runs())
    }

    /// When the first submission began that may have succeeded. Only a JobManager that has been up since
    /// then can tell whether the job has run.
    pub(crate) fn first_submission(&self) -> Option<Time> {
        self.last_submission().map(|last| self.intents().and_then(|it| it.first_submitted).unwrap_or(last))
    }

    /// A session job may be submitted once this is stored.
    pub(crate) fn intend_submission(&mut self, id: JobId, now: Time) {
        let first = self.first_submission().filter(|_| self.job().job_id == Some(id));
        self.set(|intents| &mut intents.first_submitted, first);
        self.set_job_id(Some(id));
        self.set_job_state(JobState::Reconciling);
        self.set_last_submission(Some(now));
    }

    pub(crate) fn set_last_submission(&mut self, began: Option<Time>) {
        self.set(|intents| &mut intents.submitted, began);
        if began.is_none() {
            self.set(|intents| &mut intents.first_submitted, None);
            self.set(|intents| &mut intents.submitted_beside_old_leader, false);
        }
    }

    /// Whether the session job may have gone to a JobManager that was terminating. That pod leaves no trace.
    pub(crate) fn was_submitted_beside_old_leader(&self) -> bool {
        self.intents().is_some_and(|intents| intents.submitted_beside_old_leader)
    }

    pub(crate) fn mark_submitted_beside_old_leader(&mut self) {
        self.set(|intents| &mut intents.submitted_beside_old_leader, true);
    }

    /// Whether the recorded parallelism has yet to be seen in the running cluster.
    pub(crate) fn is_rescaling(&self) -> bool {
        self.intents().is_some_and(|intents| intents.rescale)
    }

    pub(crate) fn set_rescaling(&mut self, is_rescaling: bool) {
        self.set(|intents| &mut intents.rescale, is_rescaling);
    }

    pub(crate) fn known_checkpoint(&self) -> Option<&KnownCheckpoint> {
        self.intents()?.checkpoint.as_ref()
    }

    pub(crate) fn set_known_checkpoint(&mut self, checkpoint: Option<KnownCheckpoint>) {
        self.set(|intents| &mut intents.checkpoint, checkpoint);
    }

    /// The job runs, so the known checkpoint may no longer be its newest. Its path stays as a hint for a
    /// manual restore. A restored snapshot stays whole, since only its id tells it from a checkpoint in the HA metadata.
    pub(crate) fn demote_known_checkpoint(&mut self) {
        let Some(checkpoint) = self.known_checkpoint().cloned() else { return };
        if self.is_own_checkpoint(&checkpoint.path) {
            self.set(|intents| &mut intents.started_from, Some(checkpoint.path));
            self.set_known_checkpoint(None);
        } else {
            self.set_known_checkpoint(Some(KnownCheckpoint { recency: Recency::Unknown, ..checkpoint }));
        }
    }

    /// The savepoint or foreign checkpoint that the job was restored from, or will be. HA metadata goes on
    /// pointing to it, through any number of runs, until the job completes a checkpoint.
    pub(crate) fn restored_path(&self) -> Option<&str> {
        let in_ha = || Some(self.known_checkpoint()?.path.as_str()).filter(|path| !self.is_own_checkpoint(path));
        self.job().restore_path().filter(|path| *path != JobStatus::LAST_STATE_MARKER).or_else(in_ha)
    }

    /// Whether the run has restored from HA metadata, and nothing says what that pointed to. Until the job completes
    /// a checkpoint, any savepoint may be the one that it needs.
    pub(crate) fn has_unnamed_origin(&self) -> bool {
        self.origin() == SavedState::Unlocated && self.restored_path().is_none()
    }

    /// Whether the recorded job has completed that checkpoint itself.
    pub(crate) fn is_own_checkpoint(&self, path: &str) -> bool {
        self.job().job_id.is_some_and(|id| path.contains(&id.to_string()))
    }

    pub(crate) fn owed_snapshots(&self) -> &[OwedSnapshot] {
        self.intents().map_or(&[], |intents| &intents.snapshots)
    }

    pub(crate) fn amend_owed_snapshots(&mut self, change: impl FnOnce(&mut Vec<OwedSnapshot>)) {
        self.amend(|record| change(&mut record.intents.snapshots));
    }

    /// Of a session cluster: the token of its request that its jobs stop.
    pub(crate) fn restart_notice(&self) -> Option<Time> {
        self.intents()?.stop_jobs
    }

    pub(crate) fn set_restart_notice(&mut self, token: Option<Time>) {
        self.set(|intents| &mut intents.stop_jobs, token);
    }

    /// Of a session job: the token of the notice for which it has stopped.
    pub(crate) fn accepted_notice(&self) -> Option<Time> {
        self.intents()?.awaits_cluster
    }

    pub(crate) fn accept_notice(&mut self, token: Option<Time>) {
        self.set(|intents| &mut intents.awaits_cluster, token);
    }

    /// `None` between runs, and for a cluster that the Java operator or Drey's first release started.
    pub(crate) fn launched(&self) -> Option<&Launched> {
        self.intents()?.launch.as_ref()
    }

    pub(crate) fn set_launched(&mut self, launched: Launched) {
        self.set(|intents| &mut intents.launch, Some(launched));
    }

    /// Set from the write-ahead of a warm upgrade until its pods are an ordinary cluster.
    pub(crate) fn warm_start(&self) -> Option<&WarmStart> {
        self.intents()?.warm.as_deref()
    }

    pub(crate) fn set_warm_start(&mut self, start: Option<WarmStart>) {
        self.set(|intents| &mut intents.warm, start.map(Box::new));
    }

    pub(crate) fn moving(&self) -> Option<&Move> {
        self.intents()?.moving.as_deref()
    }

    pub(crate) fn set_moving(&mut self, intent: Option<Move>) {
        self.set(|intents| &mut intents.moving, intent.map(Box::new));
    }

    pub(crate) fn has_budget(&self) -> bool {
        self.intents().is_some_and(|intents| intents.has_budget)
    }

    pub(crate) fn set_has_budget(&mut self, has_budget: bool) {
        self.set(|intents| &mut intents.has_budget, has_budget);
    }

    /// No cluster may be started from such a spec: it could give the HA metadata to another Flink version.
    pub(crate) fn spec_is_unconfirmed(&self) -> bool {
        self.intents().is_some_and(|intents| intents.spec_is_unconfirmed)
    }

    pub(crate) fn mark_spec_unconfirmed(&mut self) {
        self.set(|intents| &mut intents.spec_is_unconfirmed, true);
    }

    /// Whether Flink has rewound this run's state, and the spec has not been edited since.
    pub(crate) fn is_rewound(&self, generation: i64) -> bool {
        self.intents().is_some_and(|intents| intents.rewound_in == Some(generation))
    }

    pub(crate) fn mark_rewound(&mut self, generation: i64) {
        self.set(|intents| &mut intents.rewound_in, Some(generation));
    }

    pub(crate) fn rollback_cause(&self) -> Option<&str> {
        self.intents()?.rolled_back_for.as_deref()
    }

    pub(crate) fn set_rollback_cause(&mut self, cause: Option<String>) {
        self.set(|intents| &mut intents.rolled_back_for, cause);
    }

    /// The path that the last run started from, also once its end has replaced that in the status.
    pub(crate) fn starting_path(&self) -> Option<String> {
        match (self.initial_state(), self.stored_state()) {
            (SavedState::At(path), _) => Some(path),
            // The last checkpoint that Drey saw of a session job.
            (_, SavedState::At(path)) if self.is_own_checkpoint(&path) => Some(path),
            _ => self.known_checkpoint().map(|it| it.path.clone()).or_else(|| self.intents()?.started_from.clone()),
        }
    }

    pub(super) fn keep_starting_path(&mut self) {
        self.set(|intents| &mut intents.started_from, self.starting_path());
    }
}

#[cfg(test)]
mod tests {
    use drey_api::spec::{DesiredState, JobSpec, SessionJobSpec};

    use super::*;
    use crate::ledger::{Next, Restore};

    #[test]
    fn edits_in_place_keep_the_time_of_the_start() {
        let spec = || SessionJobSpec { job: Some(JobSpec::default()), ..SessionJobSpec::default() };
        let (at, mut ledger) = (Time::from_millis, Ledger::open(<_>::default()).unwrap());
        for start in [100, 200] {
            ledger.write_ahead(Next::Spec(spec()), Restore::EMPTY, (1, DesiredState::Running), at(start - 1));
            ledger.mark_started(at(start));
            ledger.record_in_place(spec(), at(start + 10));
            ledger.record_in_place(spec(), at(start + 20));
            assert_eq!((ledger.started_at(), ledger.changed_at()), (at(start), at(start + 20)));
        }
    }

    #[test]
    fn retries_and_edits_keep_the_time_of_the_first_submission() {
        let (at, id) = (Time::from_millis, JobId::derive(&[]));
        let mut ledger = Ledger::open(<_>::default()).unwrap();
        let write_ahead = |ledger: &mut Ledger<SessionJobSpec>, now| {
            let spec = SessionJobSpec { job: Some(JobSpec::default()), ..SessionJobSpec::default() };
            ledger.write_ahead(Next::Spec(spec), Restore::EMPTY, (1, DesiredState::Running), now);
        };
        write_ahead(&mut ledger, at(1));
        for now in [10, 20, 30] {
            ledger.intend_submission(id, at(now));
        }
        write_ahead(&mut ledger, at(40));
        assert_eq!((ledger.first_submission(), ledger.last_submission()), (Some(at(10)), Some(at(30))));

        ledger.set_last_submission(None);
        ledger.intend_submission(id, at(50));
        assert_eq!(ledger.first_submission(), Some(at(50)));
    }
}
