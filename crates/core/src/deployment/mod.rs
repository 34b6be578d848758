//! The planner of a FlinkDeployment: an application or a session cluster.

mod cluster_info;
mod conditions;
mod config;
mod disruption_budget;
mod ha;
mod health;
mod host;
mod image_pull;
mod ingress;
mod job_launch;
mod lost_task_managers;
mod preflight;
mod probe;
mod repair;
mod sample;
mod session_jobs;
mod staging;
mod superseded;
mod survivor;
pub(crate) mod trial;
mod warm;
mod workload;

use crate::observation::Memo;
pub(crate) use config::{config_at_launch, config_of};
use drey_api::spec::DeploymentSpec;
use drey_api::status::{DeploymentStatus, JobManagerState, TaskManagerInfo};
use drey_api::{FlinkDeployment, Problems};
use drey_flink::cluster::Blueprint;
use drey_flink::rest::Endpoint;
use host::OwnHost;
use workload::Workload;

use crate::ledger::Ledger;
use crate::lifecycle::{Placement, Reconciler, keep_failure};
use crate::pass::{Flow, Interruption, Need, Pass};
use crate::progress::Progress;
use crate::{Situation, Step, autoscaling, hand_back, lost_status, summary, validate};

pub(crate) fn decide<'a>(situation: Situation<'a>, resource: &'a FlinkDeployment) -> Result<Step, Need> {
    let stored = resource.stored_status();
    let mut status = stored.map(DeploymentStatus::without_common).unwrap_or_default();
    let opened = situation.ledger(resource.status.as_ref().map(|_| stored.map(|status| &status.common)));
    let recorded = opened.as_ref().ok().and_then(Ledger::<DeploymentSpec>::recorded);

    let version = resource.spec.as_ref().ok().or(recorded).and_then(|spec| spec.flink_version);
    let options = || {
        drey_flink::layered(situation.defaults.resolve(&resource.metadata.namespace, version), resource.own_options())
    };
    let mut pass = Pass::new(situation, (*situation.observation.once(Memo::Options, options)).clone());
    let mut ledger = match opened {
        Ok(ledger) => ledger,
        Err(problem) => return summary::unreadable_status(pass, &problem),
    };
    if let Some(progress) = summary::before_any_work(&mut pass) {
        let first = lost_status::first_status(&pass, &ledger);
        return pass.into_first_step(first.map(|common| DeploymentStatus { common, ..status }.into()), progress);
    }
    // This comes before any read, since a step whose read fails also writes the status.
    ledger.recognise_loss(pass.metadata);
    conditions::recall(&mut pass, &status, &ledger);

    let problems = summary::verdict(&mut pass, ledger.changed_at(), |pass| match &resource.spec {
        Ok(spec) => validate::deployment(pass.metadata, spec, pass.defaults, stored),
        Err(undecodable) => undecodable.problem.clone().into(),
    });
    let desired = resource.spec.as_ref().ok().filter(|_| problems.is_empty());
    let run_of = |ledger: &Ledger<_>| (ledger.lifecycle().has_run(), ledger.changed_at());
    let before = run_of(&ledger);
    let scaled = autoscaling::scaled(&mut pass, &mut ledger, desired, config_of)?;
    let outcome = plan(&mut pass, resource, &mut ledger, &mut status, scaled.as_ref().or(desired));
    if outcome.is_err() {
        keep_failure(&mut pass, &ledger);
    }
    if let Some((desired, _)) = desired.zip(scaled.as_ref()) {
        autoscaling::take_turn(&mut pass, &ledger, |pass| {
            let running = config_at_launch(pass, &ledger, ledger.recorded().unwrap_or(desired));
            let wanted = Blueprint::new(pass.metadata, desired, pass.defaults).config().clone();
            (Endpoint::new(&pass.metadata.namespace, &pass.metadata.name, &running), wanted)
        });
    }
    let progress = pass.settle(outcome)?;
    let losses = lost_task_managers::report(&mut pass, &ledger, &progress)?;
    if run_of(&ledger) != before {
        status.task_manager = task_managers(&pass, &ledger);
    }
    let spec = scaled.as_ref().or(resource.spec.as_ref().ok());
    Ok(conclude(pass, (spec, stored), ledger, status, (progress, losses), &problems))
}

fn plan<'a>(
    pass: &mut Pass<'a>,
    resource: &FlinkDeployment,
    ledger: &mut Ledger<DeploymentSpec>,
    status: &mut DeploymentStatus,
    desired: Option<&'a DeploymentSpec>,
) -> Flow<Progress> {
    survivor::drop_outdated_record(pass, ledger)?;
    if lost_status::records_no_run(ledger) {
        let spec = lost_status::spec_to_rebuild_from(pass, desired, resource.spec.as_ref().ok());
        if let Some(progress) = survivor::reinstate_old_cluster(pass, ledger, spec)? {
            return Ok(progress);
        }
        let warm = survivor::find_warm_start(pass, ledger, spec)?;
        let survivor = match &warm {
            Some(warm) => Some(survivor::of_warm_start(pass, warm)),
            None => survivor::find(pass, ledger, spec)?,
        };
        if let Some(progress) = lost_status::recover(pass, ledger, spec, survivor) {
            if let Some(warm) = warm.filter(|_| ledger.lifecycle().has_run()) {
                warm::start::record(ledger, warm);
            }
            return Ok(progress);
        }
    }
    let Some(spec) = ledger.recorded().or(desired) else {
        return Ok(if pass.metadata.is_deleting() {
            pass.remove_finalizer()
        } else {
            Progress::Idle("Nothing is deployed.")
        });
    };
    let is_application = spec.job.is_some();
    let mut host = OwnHost { workload: Workload::new(spec.mode(), status) };
    ingress::converge(pass, ledger, desired)?;
    disruption_budget::converge(pass, ledger)?;
    image_pull::drop_outdated(pass);
    hand_back::record_silent_edit(ledger, desired);
    let held = if is_application { Ok(None) } else { session_jobs::hold_deletion(pass, &mut host.workload, ledger) };
    let outcome = held
        .transpose()
        .unwrap_or_else(|| Reconciler { pass, placement: Placement::Own(&mut host), ledger, desired }.decide());
    // The repair comes last, so that it starts no cluster which this step has given up.
    if !matches!(outcome, Err(Interruption::Need(_))) {
        repair::restore_dependents(pass, ledger, status.job_manager_deployment_status, desired)?;
        warm::drop_unwanted(pass, ledger, desired)?;
        trial::drop_outdated(pass, ledger, desired)?;
    }
    outcome
}

/// What the scale subresource shows. It is computed from the spec, and not observed.
fn task_managers(pass: &Pass<'_>, ledger: &Ledger<DeploymentSpec>) -> Option<TaskManagerInfo> {
    let spec = ledger.deployed().filter(|spec| spec.job.is_some())?;
    if !ledger.lifecycle().has_run() {
        return Some(TaskManagerInfo::default());
    }
    Some(TaskManagerInfo {
        label_selector: format!("component=taskmanager,app={}", pass.metadata.name),
        replicas: Blueprint::new(pass.metadata, &spec, pass.defaults).task_manager_count(),
    })
}

fn conclude(
    mut pass: Pass<'_>,
    (spec, stored): (Option<&DeploymentSpec>, Option<&DeploymentStatus>),
    mut ledger: Ledger<DeploymentSpec>,
    mut status: DeploymentStatus,
    (progress, losses): (Progress, Option<lost_task_managers::Report>),
    problems: &Problems,
) -> Step {
    let has_no_job_manager =
        matches!(status.job_manager_deployment_status, Some(JobManagerState::Missing | JobManagerState::Error));
    let progress = summary::summarize(&mut pass, &mut ledger, spec, progress, problems, has_no_job_manager);
    // kstatus reads no condition of a generation that the status does not claim to have seen.
    ledger.set_observed_generation(pass.metadata.generation);
    let is_application = ledger.recorded().map(|spec| spec.job.is_some());
    let concerns = conditions::concerns(&pass, &status, &ledger, losses);
    status.common = ledger.into_status();
    conditions::set(&mut status, &pass, (&progress, &concerns), is_application);
    let changed = (Some(&status) != stored).then(|| status.into());
    pass.into_step(changed, &progress)
}
