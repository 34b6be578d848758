//! Why a cluster's pods do not run.

use std::time::Duration;

use drey_api::status::ErrorType;
use drey_flink::Role;

use crate::Reason;
use crate::facts::{Cluster, PodProblem};
use crate::pass::{Flow, Pass};
use crate::progress::Trouble;

/// Waiting for a node or a volume is normal for a while.
const PENDING_PATIENCE: Duration = Duration::from_secs(30);

/// Why a role's pods do not run, in Kubernetes' own words.
pub(crate) fn pod_trouble(pass: &mut Pass<'_>, cluster: &Cluster, role: Role) -> Flow<Option<Trouble>> {
    let describe = |problem: &PodProblem| {
        let message = format!("The {} cannot start: {}: {}", role.title(), problem.reason, problem.message);
        Trouble {
            pod_reason: Some(problem.reason.clone()),
            ..Trouble::new(ErrorType::DeploymentFailed, Reason::PodFailed, message)
        }
    };
    if let Some(problem) = cluster.deployment(role).and_then(|deployment| deployment.problem.as_deref()) {
        return Ok(Some(describe(problem)));
    }
    let problems =
        || cluster.pods_of(role).filter(|pod| !pod.terminating).filter_map(|pod| Some((pod, pod.problem.as_deref()?)));
    if let Some((_, problem)) = problems().find(|(_, problem)| !problem.is_ordinary_wait()) {
        return Ok(Some(describe(problem)));
    }
    let Some((pod, problem)) =
        problems().next().filter(|_| pass.timer_expired(pass.unsettled_since() + PENDING_PATIENCE))
    else {
        return Ok(None);
    };
    let is_the_cause = ["Unschedulable", PodProblem::NOT_READY].contains(&&*problem.reason);
    Ok(if is_the_cause { Some(problem) } else { pass.mount_failure(&pod.name)? }.map(describe))
}
