//! A cluster's Deployments and pods. This file observes them.
//!
//! A launch has three steps: [`Workload::retire`] removes the last cluster, [`Workload::provision`]
//! creates the next one's objects, and [`Workload::start`] lets it have pods. Each Deployment carries
//! the id of its launch, so that one launch's can be kept while another's are removed.
//!
//! A Deployment is created paused, and is unpaused only after the status says `Running`. So a creation
//! that is repeated or arrives late starts nothing, and pods never wait for their ConfigMaps. A running
//! cluster is never compared with what would be rendered now.

mod early;
mod halt;
mod launch;
mod pods;
mod retire;

use drey_api::Digest;
use drey_api::spec::{DeploymentSpec, Mode};
use drey_api::status::{DeploymentStatus, JobManagerState};
use drey_flink::cluster::{Blueprint, Reference};
use drey_flink::ha::HaMode;
use drey_flink::{ObjectKind, Role};
pub(super) use launch::Provisioning;
pub(super) use pods::pod_trouble;
pub(super) use retire::{Order, remove_held_pods};

use super::config::config_at_launch;
use super::sample;
use crate::facts::{
    Activity as DeploymentState, Cluster, Deployment, History, Owner, PodProblem, Presence, wants_deletion_savepoint,
};
use crate::ledger::Ledger;
use crate::lifecycle::Reachability;
use crate::observation::Memo;
use crate::pass::{Flow, Pass};
use crate::progress::{Activity, Pace};
use crate::{Change, Component, Effect, Event, Freshness, Reason, Target};

pub(super) struct Workload<'s> {
    pub(super) mode: Mode,
    /// The status, except `common`, which is in the ledger.
    pub(super) status: &'s mut DeploymentStatus,
    /// Deployments that were last seen waiting to be released.
    staged: Vec<Target>,
}

impl<'s> Workload<'s> {
    pub(super) fn new(mode: Mode, status: &'s mut DeploymentStatus) -> Self {
        Self { mode, status, staged: Vec::new() }
    }

    pub(super) fn read<'a>(&self, pass: &Pass<'a>, freshness: Freshness) -> Flow<&'a Cluster> {
        pass.cluster(&pass.metadata.name, self.mode, freshness)
    }

    pub(super) fn set_state(&mut self, state: JobManagerState) {
        self.status.job_manager_deployment_status = Some(state);
    }

    pub(super) fn state(&self) -> Option<JobManagerState> {
        self.status.job_manager_deployment_status
    }

    pub(super) fn reachability(&mut self, pass: &mut Pass<'_>, ledger: &Ledger<DeploymentSpec>) -> Flow<Reachability> {
        let mut cluster = self.read(pass, Freshness::Cached)?;
        let is_as_expected = match &cluster.job_manager {
            // The cache may still hold the Deployment of a launch that was taken back.
            Some(job_manager) if is_unrecorded(ledger, job_manager) && never_started(cluster) => false,
            Some(_) => cluster.deployments().all(|d| d.activity == DeploymentState::Active && is_ours(pass, ledger, d)),
            None => self.state() == Some(JobManagerState::Missing) && ledger.job_has_ended(),
        };
        // A stale cache could hide both an early halt and a pod that has started in spite of it.
        if !is_as_expected || pass.memory.run.early_halt.is_some() {
            cluster = self.read(pass, Freshness::Fresh)?;
            halt::forget_if_void(pass, cluster);
        }
        let is_superseded = cluster.job_manager.as_ref().is_some_and(|it| it.superseded_by.is_some())
            && (ledger.warm_start().is_some() || !super::superseded::take_back(pass, cluster)?);
        let Some(job_manager) = cluster
            .job_manager
            .as_ref()
            .filter(|d| is_ours(pass, ledger, d) && d.activity != DeploymentState::Terminating && !is_superseded)
        else {
            if ledger.lifecycle().has_run() && !ledger.job_has_ended() && self.state() != Some(JobManagerState::Missing)
            {
                pass.emit(Event::warning(Component::JobManager, Reason::Missing, "Missing JobManager deployment"));
            }
            self.set_state(JobManagerState::Missing);
            return Ok(Reachability::Gone);
        };
        if let DeploymentState::Halted { reason, settled } = job_manager.activity {
            let is_down = settled && !cluster.has_pod_of(Role::JobManager);
            if is_down {
                self.set_state(JobManagerState::Deploying);
            }
            let reason = halt::recheck(pass, ledger, (job_manager, cluster), reason)?;
            return Ok(Reachability::Halted { reason, is_down });
        }
        // A creation that arrived late, after the recorded Deployment had gone with its ConfigMaps.
        if is_unrecorded(ledger, job_manager) && lacks_its_files(pass, ledger.deployed().as_ref(), cluster)? {
            self.set_state(JobManagerState::Missing);
            return Ok(Reachability::Gone);
        }
        self.staged = staged(cluster);
        converge_owner(pass, ledger, cluster)?;
        note_unready_start(pass, job_manager, cluster);
        if !is_unrecorded(ledger, job_manager) {
            early::start_task_managers(pass, ledger, job_manager, cluster);
        }
        if cluster.pods_of(Role::JobManager).any(|pod| pod.ready && !pod.terminating) {
            if self.state() != Some(JobManagerState::DeployedNotReady) || ledger.job_has_ended() {
                self.set_state(JobManagerState::Ready);
            }
            return Ok(Reachability::Up);
        }
        let (state, reachability) = match pod_trouble(pass, cluster, Role::JobManager)? {
            // Airflow fails its task on `ERROR`, and a node may yet be added.
            Some(trouble) if ["Unschedulable", PodProblem::NOT_READY].contains(&trouble.code()) => {
                (JobManagerState::Deploying, Reachability::Broken(trouble))
            }
            Some(trouble) => (JobManagerState::Error, Reachability::Broken(trouble)),
            None => (JobManagerState::Deploying, Reachability::Starting(starting(pass))),
        };
        self.set_state(state);
        Ok(reachability)
    }

    /// Starts the paused Deployments of a launch that the status has recorded.
    pub(super) fn unpause(&mut self, pass: &mut Pass<'_>) {
        for target in self.staged.drain(..) {
            pass.perform(Effect::Patch { target, change: Change::Start });
        }
    }

    pub(super) fn note_reply(&mut self, has_answered: bool) {
        self.set_state(if has_answered { JobManagerState::Ready } else { JobManagerState::DeployedNotReady });
    }

    /// Whether the TaskManager Deployment has the size that `spec` asks for.
    pub(super) fn scale_task_managers(&self, pass: &mut Pass<'_>, spec: &DeploymentSpec) -> Flow<bool> {
        let replicas = Blueprint::new(pass.metadata, spec, pass.defaults).task_manager_count();
        let Some(deployment) =
            self.read(pass, Freshness::Fresh)?.task_managers.as_ref().filter(|d| d.replicas != replicas)
        else {
            return Ok(true);
        };
        let target = Target::deployment(deployment).at(&deployment.resource_version);
        pass.perform(Effect::Patch { target, change: Change::ScaleTaskManagers(replicas) });
        Ok(false)
    }
}

/// With HA, a JobManager runs its job also in a pod that never gets ready. The Deployment's status
/// does not show that, and the pod may be gone by the time that it matters.
fn note_unready_start(pass: &mut Pass<'_>, deployment: &Deployment, cluster: &Cluster) {
    let unready = cluster.pods_of(Role::JobManager).find(|pod| pod.may_have_served && (!pod.ready || pod.terminating));
    if let Some(pod) = unready.filter(|_| deployment.history == History::NeverAvailable) {
        let since = pod.started_at.filter(|_| pod.restarts == 0).unwrap_or(pod.created);
        pass.attempt(Digest::derive(&[&"started", &deployment.uid]), || Effect::Patch {
            target: Target::deployment(deployment),
            change: Change::MarkStarted(since),
        });
    }
}

/// Whether the JobManager has never started, and lacks a ConfigMap that it needs to start.
pub(super) fn lacks_its_files(pass: &Pass<'_>, spec: Option<&DeploymentSpec>, cluster: &Cluster) -> Flow<bool> {
    let Some(spec) = spec.filter(|_| never_started(cluster)) else { return Ok(false) };
    let objects = pass.observation.once(Memo::DeployedObjects, || sample::objects(pass, spec));
    for object in objects.dependents.iter().filter(|it| it.kind == ObjectKind::ConfigMap) {
        if pass.exists(Reference { kind: object.kind, name: object.name().into() })? == Presence::Absent
            && !Blueprint::new(pass.metadata, spec, pass.defaults).can_do_without(object)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// In a foreground deletion, the garbage collector takes all that a resource owns at once. So Drey removes
/// a cluster's owner reference if its deletion needs a savepoint, and HA could not bring the job back for that.
fn converge_owner(pass: &mut Pass<'_>, ledger: &Ledger<DeploymentSpec>, cluster: &Cluster) -> Flow<()> {
    let is_application = ledger.recorded().is_some_and(|spec| spec.job.is_some());
    let owes_savepoint = wants_deletion_savepoint(&pass.options)
        || !is_application && pass.session_jobs(Freshness::Cached)?.iter().any(|job| job.wants_deletion_savepoint);
    // To be brought back, the running cluster must have HA, and so must the next.
    let has_ha =
        |spec| [&config_at_launch(pass, ledger, &spec), &pass.options].map(HaMode::of).iter().all(|it| it.is_on());
    let is_owned = !owes_savepoint || (is_application && ledger.deployed().is_some_and(has_ha));
    for deployment in cluster.deployments().filter(|_| !pass.metadata.is_deleting()) {
        let change = match &deployment.owner {
            Owner::Nobody | Owner::Detached(_) if is_owned => Change::SetOwner(pass.metadata.as_owner(pass.kind)),
            Owner::Resource(uid) if !is_owned && *uid == pass.metadata.uid => Change::Detach(uid.clone()),
            _ => continue,
        };
        let receipt = Digest::derive(&[&"owner", &deployment.uid, &deployment.resource_version]);
        pass.attempt(receipt, || Effect::Patch { target: Target::deployment(deployment), change });
    }
    Ok(())
}

fn starting(pass: &Pass<'_>) -> Activity {
    Activity::new(Pace::Watch, Reason::JobManagerStarting, "Waiting for the JobManager to start.")
        .overdue_at(pass.readiness_deadline(), "See its pod and its log.")
}

/// Unique to one write-ahead.
pub(super) fn launch_id(pass: &Pass<'_>, ledger: &Ledger<DeploymentSpec>) -> Digest {
    Digest::derive(&[&pass.metadata.uid, &ledger.changed_at()])
}

/// A cluster with no owner is one that a restore from a backup has brought back, or one that an earlier
/// resource of this name left on purpose.
pub(super) fn is_ours(pass: &Pass<'_>, ledger: &Ledger<DeploymentSpec>, deployment: &Deployment) -> bool {
    match &deployment.owner {
        Owner::Resource(uid) => *uid == pass.metadata.uid,
        Owner::Detached(uid) if *uid == pass.metadata.uid => true,
        // Admission has removed the owner.
        Owner::Nobody if deployment.launch == Some(launch_id(pass, ledger)) => true,
        Owner::Nobody | Owner::Detached(_) => !ledger.is_first_deployment() || ledger.lifecycle().has_run(),
        Owner::Stranger => false,
    }
}

/// Whether this is another Deployment than the recorded one. With none recorded, only a paused one is,
/// since the Java operator records no Deployment and pauses none.
pub(super) fn is_unrecorded(ledger: &Ledger<DeploymentSpec>, deployment: &Deployment) -> bool {
    ledger.launched().map_or(deployment.activity == DeploymentState::Staged, |it| it.deployment != deployment.uid)
}

/// The JobManager comes last, so that a job which has started never lacks its TaskManagers.
fn staged(cluster: &Cluster) -> Vec<Target> {
    cluster
        .task_managers
        .iter()
        .chain(&cluster.job_manager)
        .filter(|d| d.activity == DeploymentState::Staged)
        .map(Target::deployment)
        .collect()
}

pub(super) fn never_started(cluster: &Cluster) -> bool {
    cluster
        .job_manager
        .as_ref()
        .is_some_and(|d| d.activity == DeploymentState::Staged || d.history == History::NeverAvailable)
        && !cluster.pods_of(Role::JobManager).any(|pod| pod.may_have_served)
}
