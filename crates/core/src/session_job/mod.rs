//! The planner of a FlinkSessionJob. Its CRD has no conditions, so `status.error` and Events carry
//! every reason.

mod cluster;
mod host;
mod survivor;

pub(crate) use cluster::SessionCluster;
use drey_api::spec::SessionJobSpec;
use drey_api::{FlinkSessionJob, JobId, Problems, options};
use drey_flink::layered;
use host::SessionHost;

use crate::ledger::Ledger;
use crate::lifecycle::{Placement, Reconciler, keep_failure};
use crate::observation::Memo;
use crate::pass::{Need, Pass};
use crate::progress::Progress;
use crate::{
    AnyResource, AnyStatus, Freshness, Situation, Step, autoscaling, hand_back, lost_status, summary, validate,
};

/// Whether the status still has a submission of `job` in progress. An attempt asks this after its upload, since an
/// earlier attempt may have started the job meanwhile, and a JobManager that has restarted would run it again.
pub fn is_being_submitted(resource: &AnyResource, job: JobId) -> bool {
    let ledger = resource.common_status().and_then(|status| Ledger::<SessionJobSpec>::open(status.clone()).ok());
    ledger.is_some_and(|ledger| ledger.job().job_id == Some(job) && ledger.last_submission().is_some())
}

pub(crate) fn decide<'a>(situation: Situation<'a>, resource: &'a FlinkSessionJob) -> Result<Step, Need> {
    let stored = resource.stored_status();
    let mut pass = Pass::new(situation, situation.defaults.resolve(&resource.metadata.namespace, None));
    let mut ledger = match situation.ledger::<SessionJobSpec>(resource.status.as_ref().map(Option::as_ref)) {
        Ok(ledger) => ledger,
        Err(problem) => return summary::unreadable_status(pass, &problem),
    };
    if let Some(progress) = summary::before_any_work(&mut pass) {
        let first = lost_status::first_status(&pass, &ledger);
        return pass.into_first_step(first.map(|status| AnyStatus::SessionJob(Box::new(status))), progress);
    }
    // This comes before any read, since a step whose read fails also writes the status.
    ledger.recognise_loss(pass.metadata);

    let spec = resource.spec.as_ref().ok();
    let name = ledger.recorded().or(spec).and_then(|spec| spec.deployment_name.clone()).unwrap_or_default();
    let freshness =
        if pass.metadata.is_deleting() || !ledger.lifecycle().has_run() { Freshness::Fresh } else { Freshness::Cached };
    let mut problems = Problems::default();
    let mut scaled = None;
    let outcome = match SessionCluster::find(&pass, &name, freshness) {
        Err(interruption) => Err(interruption),
        Ok(cluster) => {
            pass.options =
                (*pass.observation.once(Memo::Options, || cluster.current_options(&pass, resource.own_options())))
                    .clone();
            // The verdict depends on the cluster too, so it is not remembered.
            let verdict = pass.observation.once(Memo::Verdict, || match &resource.spec {
                Ok(spec) => validate::session_job(pass.metadata, spec, cluster.resource, pass.defaults, stored),
                Err(undecodable) => undecodable.problem.clone().into(),
            });
            problems = (*verdict).clone();
            let desired = spec.filter(|_| problems.is_empty());
            let config_of =
                |_: &Pass<'_>, spec: &SessionJobSpec| layered(cluster.config.clone(), &spec.flink_configuration);
            scaled = autoscaling::scaled(&mut pass, &mut ledger, desired, config_of)?;
            let (desired, mut host) = (scaled.as_ref().or(desired), SessionHost { cluster });
            hand_back::record_silent_edit(&mut ledger, desired);
            let to_rebuild_from = lost_status::spec_to_rebuild_from(&pass, desired, spec);
            let outcome = match survivor::recover(&mut pass, &host, &mut ledger, to_rebuild_from) {
                Ok(Some(progress)) => Ok(progress),
                Ok(None) => Reconciler {
                    pass: &mut pass,
                    placement: Placement::Shared(&mut host),
                    ledger: &mut ledger,
                    desired,
                }
                .decide(),
                Err(interruption) => Err(interruption),
            };
            if scaled.is_some() {
                autoscaling::take_turn(&mut pass, &ledger, |pass| {
                    let mut config = pass.options.clone();
                    config.put(&options::MEMORY_TUNING, "false");
                    (host.cluster.endpoint(pass), config)
                });
            }
            outcome
        }
    };
    if outcome.is_err() {
        keep_failure(&mut pass, &ledger);
    }
    let spec = scaled.as_ref().or(spec);
    let progress = pass.settle(outcome)?;
    let progress = summary::summarize(&mut pass, &mut ledger, spec, progress, &problems, false);

    // With no conditions to read, tools take this field alone to mean that an edit is applied.
    let is_recorded = ledger.lifecycle().is_between_runs() || matches!(progress, Progress::Ready | Progress::Idle(_));
    if problems.is_empty()
        && (is_recorded || !ledger.lifecycle().is_unrecorded() && !summary::has_pending_edit(&ledger, spec))
    {
        ledger.set_observed_generation(pass.metadata.generation);
    }
    let changed = (Some(ledger.status()) != stored).then(|| AnyStatus::SessionJob(Box::new(ledger.into_status())));
    Ok(pass.into_step(changed, &progress))
}
