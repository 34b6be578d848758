//! Finds the job of a FlinkSessionJob whose status has lost track of it.

use drey_api::options;
use drey_api::spec::SessionJobSpec;
use drey_api::status::JobState;
use drey_flink::rest::JobOverview;

use super::host::{SessionHost, is_of_this_resource, runs_under_this_name, submitted_id};
use crate::Reason;
use crate::ledger::Ledger;
use crate::lifecycle::{SharedCluster, waiting_for_former_job_manager};
use crate::lost_status::{self, Survivor};
use crate::pass::{Flow, Interruption, Pass};
use crate::progress::{Activity, Pace, Progress};

/// `None` if the lifecycle can go on from the status as it is now.
pub(super) fn recover(
    pass: &mut Pass<'_>,
    host: &SessionHost<'_>,
    ledger: &mut Ledger<SessionJobSpec>,
    desired: Option<&SessionJobSpec>,
) -> Flow<Option<Progress>> {
    if let Some(progress) = find_lost_id(pass, host, ledger)? {
        return Ok(Some(progress));
    }
    let (has_no_run, is_told_to_rebuild) =
        (lost_status::records_no_run(ledger), pass.options.get(&options::REBUILD_STATUS));
    if !(has_no_run || is_told_to_rebuild && ledger.lifecycle().is_between_runs()) {
        return Ok(None);
    }
    // The launch of a new job needs the same list, so it can wait for it there.
    let needs_list = ledger.lifecycle().is_lost();
    let jobs = match host.jobs(pass) {
        Ok(Err(progress)) if needs_list => return Ok(Some(progress)),
        Err(Interruption::Unknown(_)) if !needs_list => Vec::new(),
        jobs => jobs?.unwrap_or_default(),
    };
    let is_own = |job: &JobOverview| {
        is_of_this_resource(pass, job) || ledger.lifecycle().is_unrecorded() && ledger.job().job_id == Some(job.jid)
    };
    let is_claimed = |job: &JobOverview| is_told_to_rebuild && runs_under_this_name(pass, ledger, job);
    let others = jobs.iter().filter(|job| Some(job.jid) != submitted_id(ledger));
    let found = newest(others.filter(|job| has_no_run && is_own(job) || is_claimed(job)));
    // A job that has ended may be an earlier run than the one that the status has lost.
    let is_the_last_run = found.is_some_and(|job| !job.state().is_terminal() || ledger.job().job_id == Some(job.jid));
    let runs_the_current_spec = is_the_last_run && pass.metadata.generation == 1;
    let survivor = found.map(|job| Survivor { job: Some(job.jid), runs_the_current_spec });
    if needs_list && !is_the_last_run && !host.is_gone(pass) {
        if host.has_former_job_manager(pass)? {
            return Ok(Some(waiting_for_former_job_manager(pass)));
        }
        // The job would outlive its resource if Flink has left it out of the list, or its `main` still runs.
        if pass.metadata.is_deleting() && !is_told_to_rebuild {
            return Ok(Some(Progress::Stalled(lost_status::job_is_not_found())));
        }
    }
    Ok(lost_status::recover(pass, ledger, desired, survivor))
}

/// For a status that has its record, and has lost the job's id. Flink may leave a job out of its list, and
/// only the id would settle that. So a job that is not listed is started again, or given up, only at the user's word.
fn find_lost_id(
    pass: &Pass<'_>,
    host: &SessionHost<'_>,
    ledger: &mut Ledger<SessionJobSpec>,
) -> Flow<Option<Progress>> {
    let has_run = ledger.lifecycle().has_run();
    if ledger.job().job_id.is_some() || !(has_run || ledger.last_submission().is_some()) {
        return Ok(None);
    }
    let jobs = match host.jobs(pass)? {
        Ok(jobs) => jobs,
        Err(waiting) => return Ok(Some(waiting)),
    };
    let own = jobs.iter().filter(|job| is_of_this_resource(pass, job) || runs_under_this_name(pass, ledger, job));
    let is_told_to_rebuild = pass.options.get(&options::REBUILD_STATUS);
    // A job that has ended may be an earlier run.
    let is_later = |job: &JobOverview| job.start_time >= ledger.started_at().millis();
    let lists_a_later_job = own.clone().any(is_later);
    // A record that was rebuilt for a deletion is newer than its job, and never stable.
    let may_be_this_run = |job: &JobOverview| ledger.is_stable() || ledger.spec_is_unconfirmed() || is_later(job);
    let is_accepted =
        |job: &&JobOverview| !job.state().is_terminal() || has_run && is_told_to_rebuild && may_be_this_run(job);
    if let Some(job) = newest(own).filter(is_accepted) {
        ledger.set_job_id(Some(job.jid));
        ledger.set_job_state(JobState::Reconciling);
        return Ok(None);
    }
    if host.is_gone(pass) {
        return Ok(None);
    }
    if is_told_to_rebuild {
        if !has_run && !lists_a_later_job && host.would_list_submission(pass, ledger)? {
            ledger.set_last_submission(None);
        }
        // The submission may have run, so it counts as a run that the cluster has forgotten.
        if let Some(submitted) = ledger.first_submission() {
            ledger.mark_started(submitted);
            return Ok(Some(Activity::new(Pace::GoOn, Reason::Adopted, "The job may have been submitted.").into()));
        }
        return Ok(None);
    }
    Ok(Some(Progress::Stalled(lost_status::job_is_not_found())))
}

/// A job that has not ended comes first.
fn newest<'j>(jobs: impl Iterator<Item = &'j JobOverview>) -> Option<&'j JobOverview> {
    jobs.max_by_key(|job| (!job.state().is_terminal(), job.start_time))
}
