//! Pulls a cluster's next images with a placeholder pod, while the cluster still runs.
//!
//! The pod belongs to the JobManager Deployment, and so goes with the upgrade. Only a failed pull
//! holds an upgrade back for good, and only if the real pod would pull in the same way. The upgrade
//! goes on without a pod that is refused or finds no node.

use std::time::Duration;

use drey_api::options;
use drey_api::spec::DeploymentSpec;
use drey_api::{Digest, OwnerReference};
use drey_flink::cluster::ClusterObjects;
use drey_flink::{Object, ObjectKind};

use super::sample;
use crate::facts::{Activity as DeploymentState, Admission, Alteration, Deployment, Pull, Puller};
use crate::lifecycle::Preflight;
use crate::observation::Memo;
use crate::pass::{Flow, Interruption, Pass, Receipt};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{ActionError, Component, Effect, Event, Freshness, Reason, Target};

/// No watch covers the pod.
const POLL: Duration = Duration::from_millis(500);
const PULLING: Reason = Reason::PullingImage;

/// Why the cluster that runs `running` should not give way to `next` yet.
pub(super) fn objection(
    pass: &mut Pass<'_>,
    running: &DeploymentSpec,
    next: &ClusterObjects,
    scope: Preflight,
) -> Flow<Option<Progress>> {
    let objection = follow_pull(pass, running, next, scope)?;
    if objection.is_none() {
        pass.memory.spec.failed_pull = None;
    }
    Ok(objection)
}

fn follow_pull(
    pass: &mut Pass<'_>,
    running: &DeploymentSpec,
    next: &ClusterObjects,
    scope: Preflight,
) -> Flow<Option<Progress>> {
    let timeout = pass.options.get(&options::IMAGE_PULL_TIMEOUT);
    if timeout.is_zero() {
        return Ok(None);
    }
    let name = &pass.metadata.name;
    let pod = pass.observation.once(Memo::Puller, || next.puller(name, &sample::objects(pass, running)));
    let Some(pod) = &*pod else { return Ok(None) };
    // An image that has failed once is checked also for a job that is down.
    let has_failed = pass.memory.spec.failed_pull == Some(pass.metadata.generation);
    let may_wait = scope == Preflight::Full || has_failed;

    if let Some(puller) = pass.puller(pod.name())? {
        let target = Target::new(ObjectKind::Pod, pod.name(), &puller.uid);
        pass.memory.run.puller = Some(Box::new((pass.metadata.generation, target)));
        match &puller.pull {
            Pull::UnderWay if may_wait && !pass.timer_expired(puller.since + timeout) => {}
            Pull::UnderWay | Pull::Over => return Ok(None),
            Pull::Failed(_) if proves_nothing(pass, running, next, (pod, puller))? => return Ok(None),
            Pull::Failed(problem) => {
                let message = format!(
                    "The running cluster is left as it is, because a new image could not be pulled: {}: {}. \
                     Fix that, or undo the edit. To try again at once, delete the pod {}. To upgrade all the \
                     same, set `{}` to `0 s`.",
                    problem.reason,
                    problem.message,
                    pod.name(),
                    options::IMAGE_PULL_TIMEOUT.key()
                );
                pass.memory.spec.failed_pull = Some(pass.metadata.generation);
                // The kubelet keeps trying.
                return Ok(Some(Progress::Troubled(Trouble::upgrade(Reason::ImagePullFailed, message))));
            }
        }
    } else if may_wait {
        let job_manager = pass.cluster(name, running.mode(), Freshness::Cached)?.job_manager.as_ref();
        let Some(owner) = job_manager.filter(|it| it.activity != DeploymentState::Terminating) else {
            let message = "A new image could not be pulled, so the job first recovers with its old spec.";
            return Ok(has_failed.then(|| Progress::Troubled(Trouble::upgrade(Reason::ImagePullFailed, message))));
        };
        let creation = Effect::Create(owned(pod, owner));
        if matches!(pass.last_error(&creation), Some(ActionError::Refused(_))) || pass.keeps_failing(&creation) {
            return Ok(None);
        }
        pass.perform(creation);
    } else {
        return Ok(None);
    }
    pass.poll_at_first(PULLING, POLL);
    Ok(Some(Activity::new(Pace::Watch, PULLING, "Pulling the new image while the cluster runs.").into()))
}

/// The old cluster's removal must not wait for the pod.
fn owned(pod: &Object, owner: &Deployment) -> Object {
    pod.clone().owned_by(&OwnerReference { controller: false, block_owner_deletion: false, ..owner.as_owner() })
}

/// Whether admission gives the real pod an image or a pull secret that the placeholder, which has
/// no labels, does not get. The answer is remembered.
fn proves_nothing(
    pass: &mut Pass<'_>,
    running: &DeploymentSpec,
    next: &ClusterObjects,
    (pod, puller): (&Object, &Puller),
) -> Flow<bool> {
    let receipt = |answer: bool| Digest::derive(&[&"pull", &puller.uid, &answer]);
    if let Some(answer) = [false, true].into_iter().find(|answer| pass.has_receipt(receipt(*answer))) {
        return Ok(answer);
    }
    let Some(owner) = &pass.cluster(&pass.metadata.name, running.mode(), Freshness::Cached)?.job_manager else {
        return Ok(false);
    };
    let alterations = |pod| match pass.dry_run(pod) {
        Err(Interruption::Unknown(_)) => Ok(&[][..]),
        admission => admission.map(Admission::alterations),
    };
    let Some((_, real)) = sample::pods(next, running.mode(), Some(owner)).into_iter().next() else {
        return Ok(false);
    };
    let (of_real, of_placeholder) = (alterations(real)?, alterations(owned(pod, owner).with_free_name().into())?);
    let is_pulled =
        |name: &str| pod.body["spec"]["containers"].as_array().into_iter().flatten().any(|it| it["name"] == name);
    let difference = of_real.iter().filter(|it| !of_placeholder.contains(it)).find(|it| match it {
        Alteration::Image { container, .. } => is_pulled(container),
        other => matches!(other, Alteration::AddedPullSecret(_)),
    });
    if let Some(difference) = difference {
        let message = format!(
            "The pod {} could not pull a new image. The upgrade goes on, since admission {difference} only in the real pod.",
            pod.name()
        );
        pass.emit(Event::warning(Component::Operator, Reason::PreflightInconclusive, message));
    }
    pass.memory.keep_receipt(receipt(difference.is_some()));
    Ok(difference.is_some())
}

/// Deletes the pod of an edit that has been replaced, which might go on trying for a long time.
pub(super) fn drop_outdated(pass: &mut Pass<'_>) {
    let outdated = pass.memory.run.puller.as_deref().filter(|(generation, _)| *generation != pass.metadata.generation);
    let Some((_, pod)) = outdated.cloned() else { return };
    if pass.discard_pod(pod) == Receipt::Done {
        pass.memory.run.puller = None;
    }
}
