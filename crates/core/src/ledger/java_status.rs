//! The lifecycle in the Java operator's encoding, so that either operator can go on from any status
//! that the other left. No other file interprets these fields:
//!
//! | Field | Meaning |
//! | --- | --- |
//! | `reconciliationStatus.state` | Whether a run is being replaced, and whether by the stable spec |
//! | The record's `job.state` | `suspended` whenever the job is stopped, also in an upgrade |
//! | The record's `job.upgradeMode` | How state reaches the current or next run, and not what the user chose |
//! | `jobStatus.upgradeSavepointPath` | What a run started from or, once it has ended, its final state |
//! | `jobStatus.state` | Whether the job has ended, and how |
//! | The record's `drey.stop`, `drey.restart` | What Drey has requested. The Java operator drops both. |

use drey_api::record::{Record, Restart, Stop};
use drey_api::spec::{DesiredState, FlinkSpec, UpgradeMode};
use drey_api::status::{CommonStatus, JobState, JobStatus, LifecycleState, ReconciliationState};

use super::state::{Ending, Lifecycle, Release, Restore, Rollout, SavedState};

/// In an error, the Java operator's mark of a job whose state only its user can find.
pub(crate) const MANUAL_RESTORE: &str = "Manual restore required.";

/// For an error of the Java operator, which names no reason.
pub(crate) fn asks_for_manual_restore(error: &str) -> bool {
    error.contains(MANUAL_RESTORE)
}

pub(super) fn decode<Spec: FlinkSpec>(status: &CommonStatus, record: Option<&Record<Spec>>) -> Lifecycle {
    let Some(record) = record else {
        return if shows_an_earlier_run(status) { Lifecycle::Lost } else { Lifecycle::New };
    };
    let (job, rollout) = (&status.job_status, rollout(status));
    let recorded_state = record.spec.job().map(|job| job.state);
    let stopped = |release| {
        let restore = restore(job, record);
        match record.intents.restart {
            Some(Restart { generation, then: DesiredState::Suspended }) => {
                Lifecycle::Suspending { release, restore, generation }
            }
            restart => Lifecycle::Starting { release, restore, generation: restart.map(|it| it.generation) },
        }
    };
    match (rollout, recorded_state) {
        // The Java operator marks a job that was cancelled from outside as suspended, and leaves the
        // mode of its start. The path is that of its last checkpoint.
        (Rollout::Settled(release), Some(DesiredState::Suspended)) if job.state == Some(JobState::Canceled) => {
            Lifecycle::Suspended { release, restore: Restore::Direct(stored_state(job)) }
        }
        (Rollout::Settled(release), Some(DesiredState::Suspended)) => {
            Lifecycle::Suspended { release, restore: restore(job, record) }
        }
        (Rollout::JavaUpgrade, Some(DesiredState::Suspended) | None) => stopped(Release::Recorded),
        (Rollout::JavaRollback, Some(DesiredState::Suspended) | None) => stopped(Release::Stable),
        (Rollout::JavaRollback, _) if has_lost_its_ha_metadata_in_rollback(job, record) => Lifecycle::Starting {
            release: Release::Stable,
            restore: Restore::Direct(stored_state(job)),
            generation: None,
        },
        // A rollback leaves the record of the spec that failed as it is, with `job.state: running`.
        (Rollout::JavaRollback, _) if job.has_ended() || record.intents.restart.is_some() => stopped(Release::Stable),
        // The Java operator also leaves `FINISHED` on session clusters, where it means nothing.
        _ => match ending(job.state, record.intents.stop).filter(|_| recorded_state.is_some()) {
            Some(ending) => Lifecycle::Ended { rollout, ending, state: stored_state(job) },
            None => Lifecycle::unfinished(rollout, origin(job, record), record.intents.stop),
        },
    }
}

/// For a status with no record.
fn shows_an_earlier_run(status: &CommonStatus) -> bool {
    let (stored, job, summary) = (&status.reconciliation_status, &status.job_status, status.lifecycle_state);
    // The Java operator removes the record of a first deployment that has failed, and leaves the job's state.
    let was_cleared_by_java = stored.reconciliation_timestamp > 0
        && matches!(summary, LifecycleState::Created | LifecycleState::Failed | LifecycleState::Suspended);
    // A job gets its name at the first write-ahead, and its state at the start. With neither, `jobStatus` may have been lost.
    let may_have_lost_job_status =
        job.job_name.is_none() && matches!(summary, LifecycleState::Upgrading | LifecycleState::Deleting);
    stored.last_stable_spec.is_some()
        || stored.state != ReconciliationState::Upgrading
        || may_have_lost_job_status
        || job.start_time.is_some()
        || job.state.is_some() && !was_cleared_by_java
}

/// Both parts of the status get a sign of the earlier run, since either may be lost again.
pub(super) fn encode_loss(status: &mut CommonStatus) {
    status.reconciliation_status.state = ReconciliationState::Deployed;
    status.job_status.state = Some(JobState::Reconciling);
}

/// Changes only the fields that `lifecycle` determines. `New` and `Lost` have no record to encode into.
pub(super) fn encode<Spec: FlinkSpec>(lifecycle: &Lifecycle, status: &mut CommonStatus, record: &mut Record<Spec>) {
    let job = &mut status.job_status;
    record.intents.stop = None;
    record.intents.restart = None;
    let rollout = match lifecycle {
        Lifecycle::New | Lifecycle::Lost => return,
        Lifecycle::Starting { release, restore, generation } => {
            record.intents.restart = generation.map(|generation| Restart { generation, then: DesiredState::Running });
            encode_stopped(*release, restore, job, record)
        }
        Lifecycle::Suspending { release, restore, generation } => {
            record.intents.restart = Some(Restart { generation: *generation, then: DesiredState::Suspended });
            encode_stopped(*release, restore, job, record)
        }
        Lifecycle::Running { release, origin } => {
            encode_unfinished(origin, job, record);
            Rollout::Settled(*release)
        }
        Lifecycle::Stopping { rollout, origin, request } => {
            encode_unfinished(origin, job, record);
            record.intents.stop = *request;
            // If the Java operator finds the job cancelled, it resumes by the recorded mode, which
            // must then say "from the path".
            if let Some(Stop::Cancel { .. }) = request {
                store_state(job, origin);
                set_mode(record, UpgradeMode::Savepoint);
            }
            *rollout
        }
        Lifecycle::Ended { rollout, ending, state } => {
            set_recorded_state(record, DesiredState::Running);
            store_state(job, state);
            record.intents.stop = ending.request();
            job.state = Some(match ending {
                Ending::Finished | Ending::Stopped(_) => JobState::Finished,
                Ending::Failed => JobState::Failed,
                Ending::Cancelled(_) => JobState::Canceled,
            });
            *rollout
        }
        Lifecycle::Suspended { release, restore } => {
            set_recorded_state(record, DesiredState::Suspended);
            store_restore(restore, job, record);
            // `CANCELED` would read as a cancel from outside, after which only the path counts.
            let would_hide_ha = job.state == Some(JobState::Canceled) && matches!(restore, Restore::HaMetadata { .. });
            if !job.has_ended() || would_hide_ha {
                job.state = Some(JobState::Finished);
            }
            Rollout::Settled(*release)
        }
    };
    status.reconciliation_status.state = match rollout {
        Rollout::Settled(Release::Recorded) => ReconciliationState::Deployed,
        Rollout::Settled(Release::Stable) => ReconciliationState::RolledBack,
        Rollout::JavaUpgrade => ReconciliationState::Upgrading,
        Rollout::JavaRollback => ReconciliationState::RollingBack,
    };
}

/// The job has failed or was cancelled, and the recorded mode is still that of its start. Flink has
/// deleted the HA metadata, and the path is that of the job's last checkpoint.
fn has_lost_its_ha_metadata_in_rollback(job: &JobStatus, record: &Record<impl FlinkSpec>) -> bool {
    record.intents.restart.is_none()
        && mode(record) == UpgradeMode::LastState
        && matches!(job.state, Some(JobState::Failed | JobState::Canceled))
        && matches!(stored_state(job), SavedState::At(_))
}

/// Between two runs, Drey writes what the Java operator writes at that point of an upgrade or a rollback.
fn encode_stopped(
    release: Release,
    restore: &Restore,
    job: &mut JobStatus,
    record: &mut Record<impl FlinkSpec>,
) -> Rollout {
    store_restore(restore, job, record);
    if release == Release::Recorded {
        set_recorded_state(record, DesiredState::Suspended);
        return Rollout::JavaUpgrade;
    }
    let would_be_misread = !job.has_ended() || has_lost_its_ha_metadata_in_rollback(job, record);
    if would_be_misread && record.spec.job().is_some_and(|job| job.state == DesiredState::Running) {
        job.state = Some(JobState::Finished);
    }
    Rollout::JavaRollback
}

fn encode_unfinished(started_from: &SavedState, job: &mut JobStatus, record: &mut Record<impl FlinkSpec>) {
    set_recorded_state(record, DesiredState::Running);
    if origin(job, record) != *started_from {
        store_restore(&Restore::Direct(started_from.clone()), job, record);
    }
    if job.has_ended() && record.spec.job().is_some() {
        job.state = Some(JobState::Reconciling);
    }
}

pub(super) fn rollout(status: &CommonStatus) -> Rollout {
    match status.reconciliation_status.state {
        ReconciliationState::Deployed => Rollout::Settled(Release::Recorded),
        ReconciliationState::RolledBack => Rollout::Settled(Release::Stable),
        ReconciliationState::Upgrading => Rollout::JavaUpgrade,
        ReconciliationState::RollingBack => Rollout::JavaRollback,
    }
}

fn ending(state: Option<JobState>, request: Option<Stop>) -> Option<Ending> {
    match state? {
        JobState::Failed => Some(Ending::Failed),
        JobState::Canceled => Some(Ending::Cancelled(request)),
        JobState::Finished => Some(request.map_or(Ending::Finished, Ending::Stopped)),
        _ => None,
    }
}

pub(super) fn stored_state(job: &JobStatus) -> SavedState {
    match job.restore_path() {
        None => SavedState::Empty,
        Some(JobStatus::LAST_STATE_MARKER) => SavedState::Unlocated,
        Some(path) => SavedState::At(path.into()),
    }
}

/// After a reset, the Java operator leaves a stale path.
pub(super) fn origin(job: &JobStatus, record: &Record<impl FlinkSpec>) -> SavedState {
    if mode(record) == UpgradeMode::Stateless { SavedState::Empty } else { stored_state(job) }
}

fn restore(job: &JobStatus, record: &Record<impl FlinkSpec>) -> Restore {
    match (mode(record), origin(job, record)) {
        (UpgradeMode::LastState, otherwise) => Restore::HaMetadata { otherwise },
        // A job that was stopped with a savepoint has a path, unless somebody has removed it.
        (UpgradeMode::Savepoint, SavedState::Empty) if job.state == Some(JobState::Finished) => {
            Restore::Direct(SavedState::Unlocated)
        }
        (_, state) => Restore::Direct(state),
    }
}

/// The path for the status and for Flink. The marker makes Flink fail, and not start empty, if the
/// HA metadata vanishes.
pub(crate) fn path_of(state: &SavedState) -> Option<String> {
    match state {
        SavedState::Empty => None,
        SavedState::At(path) => Some(path.clone()),
        SavedState::Unlocated => Some(JobStatus::LAST_STATE_MARKER.into()),
    }
}

pub(super) fn store_state(job: &mut JobStatus, state: &SavedState) {
    job.upgrade_savepoint_path = path_of(state);
    if *state == SavedState::Empty {
        // The last savepoint would stand in for the missing path.
        job.savepoint_info.last_savepoint = None;
    }
}

fn store_restore(restore: &Restore, job: &mut JobStatus, record: &mut Record<impl FlinkSpec>) {
    let (mode, state) = match restore {
        Restore::Direct(state @ SavedState::Empty) => (UpgradeMode::Stateless, state),
        Restore::Direct(state) => (UpgradeMode::Savepoint, state),
        Restore::HaMetadata { otherwise } => (UpgradeMode::LastState, otherwise),
    };
    store_state(job, state);
    set_mode(record, mode);
}

pub(super) fn mode(record: &Record<impl FlinkSpec>) -> UpgradeMode {
    record.spec.job().map(|job| job.upgrade_mode).unwrap_or_default()
}

pub(super) fn set_mode(record: &mut Record<impl FlinkSpec>, mode: UpgradeMode) {
    if let Some(job) = record.spec.job_mut() {
        job.upgrade_mode = mode;
    }
}

fn set_recorded_state(record: &mut Record<impl FlinkSpec>, state: DesiredState) {
    if let Some(job) = record.spec.job_mut() {
        job.state = state;
    }
}

#[cfg(test)]
mod tests;
