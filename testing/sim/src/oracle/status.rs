//! The rules for what the operator writes into a job's status.

use drey_api::record::Stop;
use drey_api::spec::{DesiredState, FlinkSpec, UpgradeMode};
use drey_api::status::{CommonStatus, JobState, JobStatus, ReconciliationState};

use super::request::essence_of;
use super::{Job, Rule, record};
use crate::user::{Essence, Flaw, IGNORE_UNKNOWN, RESUME_FORGOTTEN};

/// The generation and the spec that a write-ahead announces.
fn next_launch(status: &CommonStatus) -> Option<(i64, Essence)> {
    let stored = &status.reconciliation_status;
    let spec = match stored.state {
        ReconciliationState::Upgrading => &stored.last_reconciled_spec,
        ReconciliationState::RollingBack => &stored.last_stable_spec,
        ReconciliationState::Deployed | ReconciliationState::RolledBack => return None,
    };
    let restart = record(stored.last_reconciled_spec.as_ref())?.intents.restart?;
    Some((restart.generation, record(spec.as_ref()).and_then(|record| essence_of(&record.spec)).unwrap_or_default()))
}

impl Job<'_> {
    pub(crate) fn check_status(&mut self, old: &CommonStatus, new: &CommonStatus) {
        let (now, was) = (&new.reconciliation_status, &old.reconciliation_status);
        let advances = now.reconciliation_timestamp >= was.reconciliation_timestamp
            && new.observed_generation >= old.observed_generation;
        self.require(advances, Rule::StatusOnlyAdvances, || "a status replaced a newer one".into());
        if now.last_stable_spec != was.last_stable_spec {
            self.check_stable_spec(new);
        }
        self.check_failure_is_kept(old, new);
        self.history.stored_ids.extend(new.job_status.job_id);
        if new.job_status.has_ended() && !old.job_status.has_ended() {
            self.note_resumption(old, new);
            self.check_end(new);
        }
        if new.job_status.state != Some(JobState::Running) {
            self.note_reasons_to_restart(new);
        }
        // A cluster that has yet to get its files gets those of a rebuilt record.
        if was.last_reconciled_spec.is_none()
            && now.state == ReconciliationState::Deployed
            && self.site.config.is_none()
            && let Some(essence) = record(now.last_reconciled_spec.as_ref()).and_then(|it| essence_of(&it.spec))
        {
            self.history.next_launch.1 = essence;
        }
        if new.job_status.state == Some(JobState::Reconciling)
            && let Some(next) = next_launch(old)
        {
            self.history.next_launch = next;
        }
    }

    /// The job was not seen to run when this status was written, and may have begun to since.
    fn note_reasons_to_restart(&mut self, status: &CommonStatus) {
        let Some(record) = &status.reconciliation_status.last_reconciled_spec else { return };
        // A stored halt is seen through.
        let is_halting = record.contains(r#""method":"halt""#);
        self.history.needs_restart |= is_halting || self.history.asks_for_retry(status);
    }

    fn check_stable_spec(&mut self, status: &CommonStatus) {
        let Some(stable) = record(status.reconciliation_status.last_stable_spec.as_ref()) else { return };
        let Some(essence) = essence_of(&stable.spec) else { return };
        let is_suspended = stable.spec.job().is_some_and(|job| job.state == DesiredState::Suspended);
        let can_run = essence.flaw.is_none_or(|flaw| flaw == Flaw::LacksOperator);
        let was_seen = can_run && self.findings.has_run.contains(&essence.code.to_string());
        self.require(is_suspended || was_seen, Rule::StableMeansSeen, || {
            format!("{essence:?} never ran, and is called stable")
        });
    }

    fn check_failure_is_kept(&mut self, old: &CommonStatus, new: &CommonStatus) {
        let is_failed = |it: &CommonStatus| {
            it.job_status.state == Some(JobState::Failed)
                && it.reconciliation_status.state == ReconciliationState::Deployed
        };
        let stays_failed = is_failed(old)
            && is_failed(new)
            && new.reconciliation_status.reconciliation_timestamp == old.reconciliation_status.reconciliation_timestamp;
        let had_error = old.error.as_ref().is_some_and(|error| error.contains("JobException"));
        self.require(!(stays_failed && had_error && new.error.is_none()), Rule::Progress, || {
            "a failed job has lost its error".into()
        });
    }

    /// Two options let a job go on from a state that may not be its newest.
    fn note_resumption(&mut self, old: &CommonStatus, status: &CommonStatus) {
        let mut known = self.site.processes().flat_map(|process| &process.jobs);
        let is_forgotten = !known.any(|job| Some(job.program.id) == status.job_status.job_id);
        if self.traits.has(RESUME_FORGOTTEN) && is_forgotten {
            self.history.resumption.clone_from(&status.job_status.upgrade_savepoint_path);
        }
        let stop = record(old.reconciliation_status.last_reconciled_spec.as_ref()).and_then(|it| it.intents.stop);
        let rests_on_ha = status.job_status.upgrade_savepoint_path.as_deref() == Some(JobStatus::LAST_STATE_MARKER);
        if self.traits.has(IGNORE_UNKNOWN) && matches!(stop, Some(Stop::Savepoint { .. })) && rests_on_ha {
            let in_ha = status.job_status.job_id.and_then(|id| self.site.ha.jobs.get(&id)?.checkpoint.as_ref());
            self.history.resumption = in_ha.and_then(|checkpoint| checkpoint.path.clone());
        }
    }

    fn check_end(&mut self, status: &CommonStatus) {
        let (history, stored) = (&mut *self.history, &status.reconciliation_status);
        let is_finished = [history.last_end, status.job_status.state].contains(&Some(JobState::Finished));
        if history.has_finished_by_itself && is_finished && stored.state == ReconciliationState::Deployed {
            history.finished_at = self.resource.filter(|_| !history.is_edited()).map(|it| it.metadata().generation);
        }
        let Some(path) = status.job_status.upgrade_savepoint_path.as_deref() else { return };
        let Some(snapshot) = self.storage.ever_at(path) else { return };
        // Beside HA metadata, the path counts only if that holds no checkpoint.
        let mode =
            record(stored.last_reconciled_spec.as_ref()).and_then(|record| Some(record.spec.job()?.upgrade_mode));
        let is_fallback = mode == Some(UpgradeMode::LastState);
        let holds = history.lineage.is_continued_by(Some(snapshot))
            || history.user_named(path)
            || history.may_restore(Some(path))
            || is_fallback;
        self.require(holds, Rule::TrustedPath, || format!("{path} is recorded as the job's last state, and is not"));
    }
}
