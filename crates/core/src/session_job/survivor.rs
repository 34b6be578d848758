//! Finds the job of a FlinkSessionJob whose status has lost track of it.

use drey_api::options;
use drey_api::spec::SessionJobSpec;
use drey_flink::rest::JobOverview;

use super::host::{SessionHost, is_of_this_resource, runs_under_this_name, submitted_id};
use crate::ledger::Ledger;
use crate::lost_status::{self, Survivor};
use crate::pass::{Flow, Interruption, Pass};
use crate::progress::Progress;

/// `None` if the lifecycle can go on from the status as it is now.
pub(super) fn recover(
    pass: &mut Pass<'_>,
    host: &SessionHost<'_>,
    ledger: &mut Ledger<SessionJobSpec>,
    desired: Option<&SessionJobSpec>,
) -> Flow<Option<Progress>> {
    if ledger.lifecycle().has_run() && ledger.job().job_id.is_none() {
        let jobs = host.jobs(pass)?.unwrap_or_default();
        let own = jobs.iter().filter(|job| is_of_this_resource(pass, job) || runs_under_this_name(pass, ledger, job));
        ledger.set_job_id(newest(own).map(|job| job.jid));
    }
    let (has_no_run, is_told_to_rebuild) =
        (lost_status::records_no_run(ledger), pass.options.get(&options::REBUILD_STATUS));
    if !(has_no_run || is_told_to_rebuild && ledger.lifecycle().is_between_runs()) {
        return Ok(None);
    }
    // A launch needs the same list, so none gets past this without it. A deletion needs none.
    let needs_list = pass.metadata.is_deleting() && lost_status::may_have_run(pass, ledger);
    if needs_list {
        lost_status::note_doubt(ledger);
    }
    let jobs = match host.jobs(pass) {
        Ok(Err(progress)) if needs_list => return Ok(Some(progress)),
        Err(Interruption::Unknown(_)) if !needs_list => Vec::new(),
        jobs => jobs?.unwrap_or_default(),
    };
    let is_own = |job: &JobOverview| {
        is_of_this_resource(pass, job) || ledger.lifecycle().is_new() && ledger.job().job_id == Some(job.jid)
    };
    let is_claimed = |job: &JobOverview| is_told_to_rebuild && runs_under_this_name(pass, ledger, job);
    let others = jobs.iter().filter(|job| Some(job.jid) != submitted_id(ledger));
    let survivor = newest(others.filter(|job| has_no_run && is_own(job) || is_claimed(job)))
        .map(|job| Survivor { job: Some(job.jid), runs_the_current_spec: pass.metadata.generation == 1 });
    Ok(lost_status::recover(pass, ledger, desired, survivor))
}

/// A job that has not ended comes first.
fn newest<'j>(jobs: impl Iterator<Item = &'j JobOverview>) -> Option<&'j JobOverview> {
    jobs.max_by_key(|job| (!job.state().is_terminal(), job.start_time))
}
