//! Creates a launch's Deployments paused, unless admission would make them unusable.

use std::sync::Arc;
use std::time::Duration;

use drey_api::Time;
use drey_api::status::ErrorType;
use drey_api::{Digest, options};
use drey_flink::cluster::Reference;
use drey_flink::{Object, ObjectKind, Role};

use crate::Effect;
use crate::Reason;
use crate::facts::{Admission, Alteration, Cluster, LAUNCH_ANNOTATION, Presence};
use crate::pass::{Flow, Interruption, Pass};
use crate::progress::{Progress, Trouble};

const EXEMPT: &str = "Exempt Flink's Deployments from that policy";

pub(super) fn staged(mut deployment: Object, launch: Digest) -> Object {
    deployment.body["spec"]["paused"] = true.into();
    deployment.annotate(LAUNCH_ANNOTATION, &launch.to_string());
    deployment
}

pub(super) fn is_harmful(alteration: &Alteration, role: Role, has_ha: bool) -> bool {
    match alteration {
        Alteration::Unpaused | Alteration::LostLaunchAnnotation | Alteration::LostLabel(_) => true,
        // Without HA, each JobManager would run the job.
        Alteration::Replicas(count) => *count == 0 || role == Role::JobManager && *count > 1 && !has_ha,
        Alteration::Image { .. } | Alteration::AddedPullSecret(_) => false,
    }
}

pub(super) fn describe(alteration: &Alteration, role: Role) -> String {
    let consequence = match alteration {
        Alteration::Unpaused => "the cluster would start before its launch is recorded",
        Alteration::Replicas(0) => "it would get no pod",
        Alteration::Replicas(_) => "the job would run more than once, since it has no high availability",
        _ => "Drey would not recognise it, with or without the preflight",
    };
    format!("an admission policy {alteration} in the {}'s Deployment, so {consequence}", role.title())
}

/// Creates those of the [`staged`] Deployments that `cluster` lacks, or says why it must not.
pub(super) fn create(
    pass: &mut Pass<'_>,
    cluster: &Cluster,
    deployments: &[(Role, Arc<Object>)],
    dependents: impl Fn() -> Arc<Vec<Object>>,
    has_ha: bool,
) -> Flow<Option<Progress>> {
    let mut creations = Vec::new();
    for (role, deployment) in deployments.iter().filter(|(role, _)| cluster.deployment(*role).is_none()) {
        if !cluster.held.is_empty()
            && let Some(message) = objection_beside_held_pods(pass.dry_run(deployment.clone())?, *role)
        {
            return Ok(Some(stall(pass, message)));
        }
        let creation = Effect::Create(Object::clone(deployment));
        // A creation that fails gives its own reason, and has its own pauses.
        let is_failing = matches!(pass.last_error(&creation), Some(crate::ActionError::Refused(_)));
        let alterations = match (!is_failing).then(|| pass.dry_run(deployment.clone())) {
            None | Some(Err(Interruption::Unknown(_))) => &[],
            Some(admission) => admission?.alterations(),
        };
        for alteration in alterations.iter().filter(|it| is_harmful(it, *role, has_ha)) {
            if let Some(advice) = advice_against(pass, alteration, &dependents())? {
                let message = format!("The cluster is not created, because {}. {advice}", describe(alteration, *role));
                return Ok(Some(stall(pass, message)));
            }
        }
        creations.push(creation);
    }
    for creation in creations {
        pass.perform(creation);
    }
    Ok(None)
}

/// Held pods already run the job, and a Deployment that is not paused would start a second set of pods.
/// So only a dry run that has succeeded, and has left the pause alone, allows the creation.
fn objection_beside_held_pods(admission: &Admission, role: Role) -> Option<String> {
    let cause = match admission.outcome() {
        Ok(alterations) if !alterations.contains(&Alteration::Unpaused) => return None,
        Ok(_) => format!("An admission policy would unpause it, which would run the job twice. {EXEMPT}."),
        Err(why) => format!("Its dry run has failed: {why}"),
    };
    Some(format!("The job has started in the new pods, but the {}'s Deployment is not created. {cause}", role.title()))
}

fn stall(pass: &mut Pass<'_>, message: String) -> Progress {
    pass.wake_at(pass.now + recheck_pause(pass, pass.unsettled_since()));
    Progress::Stalled(Trouble::new(ErrorType::DeploymentFailed, Reason::AdmissionAltered, message))
}

/// `None` if the launch can go on all the same.
fn advice_against(pass: &Pass<'_>, alteration: &Alteration, dependents: &[Object]) -> Flow<Option<String>> {
    if *alteration != Alteration::Unpaused {
        return Ok(Some(format!("{EXEMPT}.")));
    }
    if pass.options.get(&options::PREFLIGHT) {
        return Ok(Some(format!("{EXEMPT}, or set `{}` to false.", options::PREFLIGHT.key())));
    }
    // The pod waits for its configuration. With an earlier launch's, it would restore an old state.
    for map in dependents.iter().filter(|it| it.kind == ObjectKind::ConfigMap) {
        if pass.exists(Reference { kind: map.kind, name: map.name().into() })? != Presence::Absent {
            return Ok(Some(format!("{EXEMPT}, or delete the ConfigMap {}.", map.name())));
        }
    }
    Ok(None)
}

/// The pause before Drey checks again for a cause that no watch covers. It is as long as the whole wait
/// so far, and short at first, since a missing object is often applied a moment after the edit.
pub(super) fn recheck_pause(pass: &Pass<'_>, since: Time) -> Duration {
    pass.now.since(since).clamp(Duration::from_secs(2), Duration::from_mins(2))
}
