//! A resource that has run before, and whose status no longer has the record.
//!
//! Such a resource looks new, and a first deployment would remove the running cluster and start the
//! job empty. So Drey rebuilds the record if it can tell which spec runs, and otherwise waits for the user.

use crate::Reason;
use drey_api::spec::{FlinkSpec, UpgradeMode};
use drey_api::status::{CommonStatus, JobState};
use drey_api::{JobId, options};

use crate::ledger::{Ledger, MANUAL_RESTORE, SavedState};
use crate::lifecycle::wants_deletion_savepoint;
use crate::pass::Pass;
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{Component, Event};

/// A cluster or a session job of this resource that the status does not record.
pub(crate) struct Survivor {
    pub(crate) job: Option<JobId>,
    pub(crate) runs_the_current_spec: bool,
}

/// Whether the status records no run, past or present.
pub(crate) fn records_no_run(ledger: &Ledger<impl FlinkSpec>) -> bool {
    let lifecycle = ledger.lifecycle();
    ledger.is_first_deployment() && (lifecycle.is_new() || lifecycle.is_between_runs())
}

/// An error may have been stored where the rest of a status was refused.
fn is_blank(status: &CommonStatus) -> bool {
    CommonStatus { error: None, ..status.clone() } == CommonStatus::default()
}

/// Whether a resource with no record shows signs of an earlier run. A suspension is an edit.
pub(crate) fn may_have_run(pass: &Pass<'_>, ledger: &Ledger<impl FlinkSpec>) -> bool {
    let is_past_its_creation = pass.metadata.generation > 1 || pass.metadata.is_deleting();
    ledger.lifecycle().is_new()
        && (is_past_its_creation && is_blank(ledger.status())
            || ledger.status().reconciliation_status.last_stable_spec.is_some()
            || ledger.job().start_time.is_some()
            || ledger.job().state == Some(JobState::Reconciling))
}

/// The job's state keeps the doubt once the status is no longer blank.
pub(crate) fn note_doubt(ledger: &mut Ledger<impl FlinkSpec>) {
    ledger.set_job_state(JobState::Reconciling);
}

/// What is stored before the finalizer is added. So a resource with the finalizer and a blank status
/// has either lost its status, or was created from a manifest that has the finalizer.
pub(crate) fn first_status(pass: &Pass<'_>, stored: &CommonStatus) -> Option<CommonStatus> {
    let mut status = CommonStatus::default();
    let is_due = is_blank(stored) && !pass.metadata.is_deleting();
    status.reconciliation_status.reconciliation_timestamp = pass.now.millis();
    is_due.then_some(status)
}

/// `None` if the resource may be treated as a new one.
pub(crate) fn recover<Spec: FlinkSpec>(
    pass: &mut Pass<'_>,
    ledger: &mut Ledger<Spec>,
    desired: Option<&Spec>,
    survivor: Option<Survivor>,
) -> Option<Progress> {
    let Some(survivor) = survivor else { return with_nothing_running(pass, ledger, desired) };
    let is_deleting = pass.metadata.is_deleting();
    let may_rebuild = survivor.runs_the_current_spec || is_deleting || pass.options.get(&options::REBUILD_STATUS);
    match desired.filter(|_| may_rebuild) {
        Some(spec) => {
            ledger.rebuild(spec.clone(), survivor.job, pass.now);
            let message = "The status had lost its record of what runs. Drey has rebuilt it from the current spec, \
                           and restarts nothing.";
            pass.emit(Event::warning(Component::Operator, Reason::StatusLost, message));
            Some(Activity::new(Pace::GoOn, Reason::Adopted, "The record is rebuilt.").into())
        }
        None if is_deleting && !wants_deletion_savepoint(&pass.options) => None,
        None => Some(stalled(
            Reason::StatusLost,
            format!(
                "The status has lost its record, so Drey cannot tell which spec runs, and leaves the job as it is. \
             Make the spec say what runs now, and set `{}` to true. Remove that option afterwards.",
                options::REBUILD_STATUS.key()
            ),
        )),
    }
}

fn with_nothing_running<Spec: FlinkSpec>(
    pass: &Pass<'_>,
    ledger: &mut Ledger<Spec>,
    desired: Option<&Spec>,
) -> Option<Progress> {
    if !may_have_run(pass, ledger) {
        return None;
    }
    note_doubt(ledger);
    let job = desired?.job().filter(|job| job.upgrade_mode != UpgradeMode::Stateless)?;
    let is_told_where = job.initial_savepoint().is_some() && pass.options.get(&options::REBUILD_STATUS);
    if is_told_where || pass.metadata.is_deleting() {
        return None;
    }
    let hint = match ledger.stored_state() {
        SavedState::At(path) => format!(" The status names {path}, which may be out of date."),
        SavedState::Empty | SavedState::Unlocated => String::new(),
    };
    Some(stalled(
        Reason::StateLost,
        format!(
            "The status has lost its record, and the job may have run before. {MANUAL_RESTORE} Stop the job if Flink \
         still runs it. Then set `job.initialSavepointPath` to its newest state and `{}` to true, or set \
         `upgradeMode: stateless` to start empty.{hint}",
            options::REBUILD_STATUS.key()
        ),
    ))
}

fn stalled(reason: Reason, message: String) -> Progress {
    Progress::Stalled(Trouble::other(reason, message).of(Component::Operator))
}
