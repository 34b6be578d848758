//! The objects and pods of a launch that does not take place, for dry runs and comparisons.

use std::sync::Arc;

use drey_api::record::Start;
use drey_api::spec::{DeploymentSpec, Mode};
use drey_api::{Digest, JobId, OwnerReference};
use drey_flink::cluster::{Blueprint, ClusterObjects, JobLaunch, Launch};
use drey_flink::{Object, Role};

use crate::facts::Deployment;
use crate::pass::Pass;

pub(super) fn objects(pass: &Pass<'_>, spec: &DeploymentSpec) -> ClusterObjects {
    let launch = Launch {
        generation: pass.metadata.generation,
        owner: pass.metadata.as_owner(pass.kind),
        id: Digest::derive(&[]),
        job: spec.job.as_ref().map(|_| JobLaunch { id: JobId::derive(&[]), restore: None }),
        start: Start::Cold,
    };
    Blueprint::new(pass.metadata, spec, pass.defaults).objects(&launch)
}

/// Policies look at a pod's owner and labels, so each sample has the kind that the real pod will have.
pub(super) fn pods(objects: &ClusterObjects, mode: Mode, job_manager: Option<&Deployment>) -> Vec<(Role, Arc<Object>)> {
    const HASH: &str = "5d8f7c9b64";
    let likeness = |(role, mut pod): (Role, Object)| {
        if let Some(deployment) = job_manager {
            // To block an owner's deletion would take a right to that owner.
            let mut owner = OwnerReference { block_owner_deletion: false, ..deployment.as_owner() };
            if role == Role::JobManager || mode == Mode::Standalone {
                let name = format!("{}-{HASH}", drey_flink::names::deployment(&deployment.name, role));
                owner = OwnerReference { kind: "ReplicaSet".into(), name, ..owner };
                pod.body["metadata"]["labels"]["pod-template-hash"] = HASH.into();
            }
            pod = pod.owned_by(&owner);
        }
        (role, Arc::new(pod))
    };
    Role::ALL.into_iter().zip(objects.sample_pods.iter().cloned()).map(likeness).collect()
}
