//! Creates a running cluster's Services, ConfigMaps and Secrets again if they have vanished.
//!
//! No watch covers them. They are looked for only while the cluster is unwell, with growing pauses.

use std::time::Duration;

use drey_api::spec::DeploymentSpec;
use drey_api::status::{JobManagerState, JobState};
use drey_api::{Digest, Time};
use drey_flink::cluster::{Blueprint, JobLaunch, Launch, Reference};
use drey_flink::{Object, ObjectKind};

use super::config::config_at_launch;
use super::workload;
use crate::facts::{Activity, Deployment, Presence};
use crate::ledger::{Ledger, path_of};
use crate::memory::Repair;
use crate::observation::Memo;
use crate::pass::{Flow, Interruption, Pass};
use crate::{Component, Effect, Event, Freshness, Reason};

/// A JobManager that is up answers at once, unless its Service is gone.
const SILENCE_PATIENCE: Duration = Duration::from_secs(3);
/// Pods and jobs take a while to start.
const START_PATIENCE: Duration = Duration::from_secs(30);
const LEAST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_mins(5);

/// A read that fails here holds up nothing else.
pub(super) fn restore_dependents(
    pass: &mut Pass<'_>,
    ledger: &Ledger<DeploymentSpec>,
    state: Option<JobManagerState>,
    desired: Option<&DeploymentSpec>,
) -> Flow<()> {
    match restore(pass, ledger, state, desired) {
        Err(Interruption::Unknown(_)) => Ok(()),
        outcome => outcome,
    }
}

fn restore(
    pass: &mut Pass<'_>,
    ledger: &Ledger<DeploymentSpec>,
    state: Option<JobManagerState>,
    desired: Option<&DeploymentSpec>,
) -> Flow<()> {
    let mut earlier = pass.memory.job.repair.take();
    // The cluster may be well already, because of these creations.
    if let Some(repair) = &mut earlier {
        report_creations(pass, repair);
    }
    let is_live = ledger.lifecycle().has_run()
        && ledger.warm_start().is_none()
        && !ledger.job_has_ended()
        && !pass.is_being_collected();
    let Some(spec) = ledger.recorded().filter(|_| is_live) else { return Ok(()) };
    let cluster = pass.cluster(&pass.metadata.name, spec.mode(), Freshness::Cached)?;
    let is_well = state == Some(JobManagerState::Ready)
        && (spec.job.is_none() || ledger.job().state == Some(JobState::Running))
        && cluster.pods.iter().all(|pod| pod.ready);
    let is_repairable = |it: &&Deployment| {
        let is_a_late_creation = workload::is_unrecorded(ledger, it) && workload::never_started(cluster);
        it.activity == Activity::Active && workload::is_ours(pass, ledger, it) && !is_a_late_creation
    };
    let Some(job_manager) = cluster.job_manager.as_ref().filter(|it| !is_well && is_repairable(it)) else {
        return Ok(());
    };

    let mut repair =
        earlier.unwrap_or(Box::new(Repair { unwell_since: pass.now, checked_at: None, missing: Vec::new() }));
    let due = match repair.checked_at {
        Some(last) => last + last.since(repair.unwell_since).clamp(LEAST_PAUSE, LONGEST_PAUSE),
        None if state == Some(JobManagerState::DeployedNotReady) => repair.unwell_since + SILENCE_PATIENCE,
        None => repair.unwell_since + START_PATIENCE,
    };
    let is_due = pass.timer_expired(due);
    if is_due || !repair.missing.is_empty() {
        let objects = pass.observation.once(Memo::Dependents, || dependents(pass, ledger, job_manager, desired));
        let reference = |object: &Object| Reference { kind: object.kind, name: object.name().into() };
        if is_due {
            (repair.checked_at, repair.missing) = (Some(pass.now), Vec::new());
            for wanted in objects.iter().map(reference) {
                match pass.exists(wanted.clone()) {
                    Ok(Presence::Absent) => repair.missing.push(wanted),
                    Err(need @ Interruption::Need(_)) => return Err(need),
                    _ => {}
                }
            }
        }
        repair.missing.retain(|missing| {
            let Some(object) = objects.iter().find(|it| reference(it) == *missing) else { return false };
            // Only a creation, so that one which arrives late replaces nothing of a later launch.
            pass.attempt(receipt(missing, repair.checked_at), || Effect::Create(object.clone()));
            true
        });
    }
    pass.memory.job.repair = Some(repair);
    Ok(())
}

fn receipt(missing: &Reference, checked_at: Option<Time>) -> Digest {
    Digest::derive(&[&missing.kind, &missing.name, &checked_at.unwrap_or_default()])
}

/// Warns of each object that has been created again, which then no longer counts as missing.
fn report_creations(pass: &mut Pass<'_>, repair: &mut Repair) {
    let is_created = |missing: &mut Reference| pass.has_receipt(receipt(missing, repair.checked_at));
    for Reference { kind, name } in repair.missing.extract_if(.., is_created).collect::<Vec<_>>() {
        let message = format!("{kind} {name} was missing, and has been created again.");
        pass.emit(Event::warning(Component::JobManager, Reason::Recreated, message));
    }
}

/// As the running launch had them. Of a cluster that the Java operator made, only the Services are
/// known, since its pods may mount other files.
fn dependents(
    pass: &Pass<'_>,
    ledger: &Ledger<DeploymentSpec>,
    job_manager: &Deployment,
    desired: Option<&DeploymentSpec>,
) -> Vec<Object> {
    let Some(mut spec) = ledger.deployed() else { return Vec::new() };
    // A default of the configuration depends on the user's mode, and the record holds another.
    if let (Some(job), Some(wanted)) = (&mut spec.job, desired.and_then(|it| it.job.as_ref())) {
        job.upgrade_mode = wanted.upgrade_mode;
    }
    let restore = path_of(&ledger.origin());
    let launch = Launch {
        generation: job_manager.made_from.unwrap_or(pass.metadata.generation),
        owner: pass.metadata.as_owner(pass.kind),
        id: job_manager.launch.unwrap_or_else(|| Digest::derive(&[])),
        job: spec.job.as_ref().and(ledger.job().job_id).map(|id| JobLaunch { id, restore }),
        start: ledger.launched().map(|it| it.start).unwrap_or_default(),
    };
    let config = config_at_launch(pass, ledger, &spec);
    let blueprint = Blueprint::with_config(pass.metadata, &spec, pass.defaults, config);
    let all = blueprint.dependents(&launch).into_iter().filter(|object| !blueprint.can_do_without(object));
    let known = all.filter(|object| object.kind == ObjectKind::Service || job_manager.launch.is_some());
    known.map(|object| object.owned_by(&job_manager.as_owner())).collect()
}
