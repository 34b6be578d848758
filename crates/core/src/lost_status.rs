//! `Lost`: a resource has run before, and its status no longer has the record.
//!
//! Such a resource looks new, and a first deployment would remove the running cluster and start the
//! job empty. So Drey rebuilds the record if it can tell which spec runs, and otherwise waits for the user.

use drey_api::spec::{DesiredState, FlinkSpec, JobSpec, UpgradeMode};
use drey_api::status::CommonStatus;
use drey_api::{JobId, options};

use crate::facts::wants_deletion_savepoint;
use crate::ledger::{Ledger, MANUAL_RESTORE, SavedState};
use crate::pass::Pass;
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{Component, Event, Reason};

/// A cluster or a session job of this resource that the status does not record.
pub(crate) struct Survivor {
    pub(crate) job: Option<JobId>,
    pub(crate) runs_the_current_spec: bool,
}

/// Whether the status records no run, past or present.
pub(crate) fn records_no_run(ledger: &Ledger<impl FlinkSpec>) -> bool {
    let lifecycle = ledger.lifecycle();
    ledger.is_first_deployment() && (lifecycle.is_unrecorded() || lifecycle.is_between_runs())
}

/// What is stored before the finalizer is added. So a resource with the finalizer and a blank status
/// has either lost its status, or was created from a manifest that has the finalizer.
pub(crate) fn first_status(pass: &Pass<'_>, ledger: &Ledger<impl FlinkSpec>) -> Option<CommonStatus> {
    let mut status = CommonStatus::default();
    let is_due = ledger.is_blank() && !pass.metadata.is_deleting();
    status.reconciliation_status.reconciliation_timestamp = pass.now.millis();
    is_due.then_some(status)
}

/// A deletion starts nothing, so an invalid spec will do for it.
pub(crate) fn spec_to_rebuild_from<'s, Spec>(
    pass: &Pass<'_>,
    valid: Option<&'s Spec>,
    any: Option<&'s Spec>,
) -> Option<&'s Spec> {
    valid.or(any.filter(|_| pass.metadata.is_deleting()))
}

/// `None` if the resource may be treated as a new one.
pub(crate) fn recover<Spec: FlinkSpec>(
    pass: &mut Pass<'_>,
    ledger: &mut Ledger<Spec>,
    desired: Option<&Spec>,
    survivor: Option<Survivor>,
) -> Option<Progress> {
    let is_deleting = pass.metadata.is_deleting();
    // The deletion of a job that may have run has HA metadata to clear, or a savepoint to account for.
    let unseen = (is_deleting && ledger.lifecycle().is_lost())
        .then(|| Survivor { job: ledger.job().job_id, runs_the_current_spec: false });
    let Some(survivor) = survivor.or(unseen) else { return with_nothing_running(pass, ledger, desired) };
    let is_confirmed = survivor.runs_the_current_spec || pass.options.get(&options::REBUILD_STATUS);
    match desired.filter(|_| is_confirmed || is_deleting) {
        Some(spec) => {
            ledger.rebuild(spec.clone(), survivor.job, pass.now);
            if !is_confirmed {
                ledger.mark_spec_unconfirmed();
            }
            let message = "The status had lost its record of what runs. Drey has rebuilt it from the current spec, \
                           and restarts nothing.";
            pass.emit(Event::warning(Component::Operator, Reason::StatusLost, message));
            Some(Activity::new(Pace::GoOn, Reason::Adopted, "The record is rebuilt.").into())
        }
        None if is_deleting && !wants_deletion_savepoint(&pass.options) => None,
        None => Some(stalled(
            ledger,
            Reason::StatusLost,
            format!(
                "The status has lost its record, so Drey cannot tell which spec runs, and leaves the job as it is. \
             Make the spec say what runs now, and set `{}` to true. Remove that option afterwards.",
                options::REBUILD_STATUS.key()
            ),
        )),
    }
}

/// Even a stateless job waits for the user before it starts:
/// it may have finished, or Flink may have left it out of a list.
fn with_nothing_running<Spec: FlinkSpec>(
    pass: &Pass<'_>,
    ledger: &mut Ledger<Spec>,
    desired: Option<&Spec>,
) -> Option<Progress> {
    let has_nothing_at_stake =
        |job: &JobSpec| job.state == DesiredState::Suspended && job.upgrade_mode == UpgradeMode::Stateless;
    let job = desired?.job().filter(|job| ledger.lifecycle().is_lost() && !has_nothing_at_stake(job))?;
    let has_a_start = job.initial_savepoint().is_some() || job.upgrade_mode == UpgradeMode::Stateless;
    if has_a_start && pass.options.get(&options::REBUILD_STATUS) {
        return None;
    }
    let hint = match ledger.stored_state() {
        SavedState::At(path) => format!(" The status names {path}, which may be out of date."),
        SavedState::Empty | SavedState::Unlocated => String::new(),
    };
    let message = format!(
        "The status has lost its record, and the job may have run before. {MANUAL_RESTORE} Stop the job if Flink \
         still runs it. Then set `{}` to true, with `job.initialSavepointPath` for its newest state, or with \
         `upgradeMode: stateless` to start empty.{hint}",
        options::REBUILD_STATUS.key()
    );
    Some(stalled(ledger, Reason::StateLost, message))
}

pub(crate) fn job_is_not_found() -> Trouble {
    let message = format!(
        "The status has lost track of the job, and no running job is found. It may have finished, or may still run. Stop \
         it if Flink still runs it. To go on, set `{}` to true.",
        options::REBUILD_STATUS.key()
    );
    Trouble::other(Reason::JobUntracked, message).of(Component::Operator)
}

fn stalled(ledger: &mut Ledger<impl FlinkSpec>, reason: Reason, message: String) -> Progress {
    // The cluster that shows the earlier run may be gone before the user acts.
    if ledger.lifecycle().is_unrecorded() {
        ledger.mark_lost();
    }
    Progress::Stalled(Trouble::other(reason, message).of(Component::Operator))
}
