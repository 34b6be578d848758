//! A cluster's Deployments and pods: looking at them, taking them down, and bringing them up.
//!
//! A Deployment is created paused and gets its first pod only when it is released, after the status
//! says so. So a creation that is repeated or arrives late starts nothing, and pods never wait for
//! their ConfigMaps. A running cluster is never compared with what would be rendered now.

use std::time::Duration;

use drey_api::Digest;
use drey_api::options::{self, Propagation};
use drey_api::spec::{DeploymentSpec, Mode};
use drey_api::status::{DeploymentStatus, ErrorType, JobManagerState};
use drey_flink::cluster::{Blueprint, JobLaunch, Launch, Reference};
use drey_flink::ha::HaMode;
use drey_flink::{ObjectKind, Role};
use serde_json::json;

use super::preflight;
use crate::facts::{
    Activity as Doing, Cluster, Deployment, HALT_ANNOTATION, Halt, History, Owner, PodProblem, Presence,
    STARTED_ANNOTATION,
};
use crate::job::{Reach, wants_deletion_savepoint};
use crate::ledger::{Ledger, Phase};
use crate::pass::{Flow, Pass, Receipt};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{Component, Effect, Event, Freshness, Target};

/// Waiting for a node or a volume is normal for a while.
const PENDING_PATIENCE: Duration = Duration::from_secs(30);

/// The order in which pods go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Together,
    /// A JobManager that saw its TaskManagers go could fail the job and delete its HA metadata.
    JobManagerFirst,
}

pub(super) struct Workload<'s> {
    pub(super) mode: Mode,
    /// All but `common`, which is in the ledger.
    pub(super) status: &'s mut DeploymentStatus,
    /// Deployments that were last seen waiting to be released.
    staged: Vec<Target>,
}

impl<'s> Workload<'s> {
    pub(super) fn new(mode: Mode, status: &'s mut DeploymentStatus) -> Self {
        Self { mode, status, staged: Vec::new() }
    }

    pub(super) fn look<'a>(&self, pass: &Pass<'a>, freshness: Freshness) -> Flow<&'a Cluster> {
        pass.cluster(&pass.metadata.name, self.mode, freshness)
    }

    pub(super) fn set_state(&mut self, state: JobManagerState) {
        self.status.job_manager_deployment_status = Some(state);
    }

    pub(super) fn state(&self) -> Option<JobManagerState> {
        self.status.job_manager_deployment_status
    }

    pub(super) fn reach(&mut self, pass: &mut Pass<'_>, ledger: &Ledger<DeploymentSpec>) -> Flow<Reach> {
        let mut cluster = self.look(pass, Freshness::Cached)?;
        let is_as_expected = match &cluster.job_manager {
            Some(_) => cluster.deployments().all(|d| d.activity == Doing::Active && is_ours(pass, ledger, d)),
            None => self.state() == Some(JobManagerState::Missing) && ledger.job_has_ended(),
        };
        if !is_as_expected {
            cluster = self.look(pass, Freshness::Fresh)?;
        }
        let Some(job_manager) =
            cluster.job_manager.as_ref().filter(|d| is_ours(pass, ledger, d) && d.activity != Doing::Terminating)
        else {
            if ledger.phase() == Phase::Live
                && !ledger.job_has_ended()
                && self.state() != Some(JobManagerState::Missing)
            {
                pass.emit(Event::warning(Component::JobManager, "Missing", "Missing JobManager deployment"));
            }
            self.set_state(JobManagerState::Missing);
            return Ok(Reach::Gone);
        };
        if let Doing::Halted { reason, settled } = job_manager.activity {
            return Ok(Reach::Halted {
                reason,
                is_down: settled && cluster.pods_of(Role::JobManager).next().is_none(),
            });
        }
        // A creation that arrived late, after the recorded Deployment had gone with its ConfigMaps.
        if job_manager.activity == Doing::Staged && lacks_its_files(pass, ledger, cluster)? {
            self.set_state(JobManagerState::Missing);
            return Ok(Reach::Gone);
        }
        self.staged = staged(cluster);
        converge_owner(pass, ledger, cluster)?;
        note_unready_start(pass, job_manager, cluster);
        if cluster.pods_of(Role::JobManager).any(|pod| pod.ready && !pod.terminating) {
            if self.state() != Some(JobManagerState::DeployedNotReady) || ledger.job_has_ended() {
                self.set_state(JobManagerState::Ready);
            }
            return Ok(Reach::Up);
        }
        let (state, reach) = match pod_trouble(pass, cluster, Role::JobManager)? {
            // Airflow fails its task on `ERROR`, and a node may yet be added.
            Some(trouble) if ["Unschedulable", PodProblem::NOT_READY].contains(&&*trouble.reason) => {
                (JobManagerState::Deploying, Reach::Broken(trouble))
            }
            Some(trouble) => (JobManagerState::Error, Reach::Broken(trouble)),
            None => (JobManagerState::Deploying, Reach::Starting(starting(pass))),
        };
        self.set_state(state);
        Ok(reach)
    }

    /// Lets a launch loose that the status has recorded.
    pub(super) fn release(&mut self, pass: &mut Pass<'_>) {
        for target in self.staged.drain(..) {
            pass.perform(Effect::Patch { target, change: json!({"spec": {"paused": null}}), purpose: "start" });
        }
    }

    pub(super) fn heard(&mut self, has_answered: bool) {
        self.set_state(if has_answered { JobManagerState::Ready } else { JobManagerState::DeployedNotReady });
    }

    /// Scales the JobManager to zero. Why is written in the same update, and only if the Deployment
    /// is still as it was seen.
    pub(super) fn halt(&self, pass: &mut Pass<'_>, reason: Halt) -> Flow<Progress> {
        let cluster = self.look(pass, Freshness::Fresh)?;
        if let Some(deployment) =
            cluster.job_manager.as_ref().filter(|d| matches!(d.activity, Doing::Active | Doing::Staged))
        {
            let reason = if never_started(cluster) { Halt::NeverStarted } else { reason };
            pass.perform(Effect::Patch {
                target: Target::deployment(deployment).at(&deployment.resource_version),
                change: json!({"metadata": {"annotations": {HALT_ANNOTATION: reason}}, "spec": {"replicas": 0}}),
                purpose: "halt",
            });
        }
        Ok(waiting_for_pods(pass, "Waiting for the JobManager to stop."))
    }

    /// Removes the cluster, except Deployments staged for `spared`. `None` once nothing else is left.
    pub(super) fn vacate(
        &mut self,
        pass: &mut Pass<'_>,
        ledger: &Ledger<DeploymentSpec>,
        order: Order,
        spared: Option<Digest>,
    ) -> Flow<Option<Progress>> {
        let cluster = self.look(pass, Freshness::Fresh)?;
        if let Some(other) = cluster.deployments().find(|d| !is_ours(pass, ledger, d)) {
            // It is not this resource's to remove, and is in the way only of a launch.
            return Ok(spared.map(|_| name_taken(pass, other)));
        }
        // One of this launch that is active has been unpaused by admission, or by somebody.
        let is_spared = |d: &&Deployment| {
            matches!(d.activity, Doing::Staged | Doing::Active) && spared.is_some() && d.launch == spared
        };
        let has_own_pods = cluster.deployments().filter(is_spared).any(|d| d.activity == Doing::Active);
        let mut doomed = cluster.deployments().filter(|d| !is_spared(d)).peekable();
        if doomed.peek().is_none() && (cluster.pods.is_empty() || has_own_pods) {
            self.note_missing(ledger);
            return Ok(None);
        }
        let job_manager_runs = cluster.job_manager.as_ref().is_some_and(|d| match d.activity {
            Doing::Active => true,
            Doing::Halted { .. } => cluster.pods_of(Role::JobManager).next().is_some(),
            Doing::Staged | Doing::Terminating => false,
        });
        if order == Order::JobManagerFirst && job_manager_runs {
            return self.halt(pass, Halt::MayHaveRun).map(Some);
        }
        let propagation = match pass.options.get(&options::DELETION_PROPAGATION) {
            Propagation::Orphan => Propagation::Background,
            other => other,
        };
        for deployment in doomed.filter(|d| d.activity != Doing::Terminating) {
            pass.perform(Effect::Delete { target: Target::deployment(deployment), propagation });
        }
        Ok(Some(waiting_for_pods(pass, "Waiting for the old cluster's pods to go.")))
    }

    /// Airflow fails its task on a `MISSING` that comes before the first deployment.
    fn note_missing(&mut self, ledger: &Ledger<DeploymentSpec>) {
        if !(ledger.is_first_deployment() && ledger.phase() == Phase::Stopped) {
            self.set_state(JobManagerState::Missing);
        }
    }

    /// A Deployment that others have unpaused may run the job from the moment that it has its files.
    fn finds_unpaused_launch(&mut self, pass: &mut Pass<'_>, ledger: &Ledger<DeploymentSpec>) -> Flow<bool> {
        let (cluster, id) = (self.look(pass, Freshness::Fresh)?, launch_id(pass, ledger));
        let is_unpaused =
            cluster.job_manager.as_ref().is_some_and(|d| d.activity == Doing::Active && d.launch == Some(id));
        let is_launched = is_unpaused && self.has_its_deployments(cluster) && !lacks_its_files(pass, ledger, cluster)?;
        if is_launched {
            self.begin_run(pass);
        }
        Ok(is_launched)
    }

    fn begin_run(&mut self, pass: &mut Pass<'_>) {
        self.set_state(JobManagerState::Deploying);
        pass.set_unsettled_since(pass.now);
        pass.memory.forget_run();
        self.status.cluster_info.remove(super::health::KEY);
    }

    /// The Java operator creates a cluster first and records it afterwards.
    pub(super) fn finds_unrecorded_launch(
        &mut self,
        pass: &mut Pass<'_>,
        ledger: &Ledger<DeploymentSpec>,
    ) -> Flow<bool> {
        if self.finds_unpaused_launch(pass, ledger)? {
            return Ok(true);
        }
        if ledger.restart_intent().is_some() || self.state().is_some_and(|state| state != JobManagerState::Missing) {
            return Ok(false);
        }
        let cluster = self.look(pass, Freshness::Fresh)?;
        // The CRDs of the Java operator 1.7 and older have no `observedGeneration`.
        let generation = ledger.status.observed_generation.unwrap_or(pass.metadata.generation);
        let is_created = cluster.job_manager.as_ref().is_some_and(|d| {
            d.activity == Doing::Active && is_ours(pass, ledger, d) && d.made_from == Some(generation)
        });
        // The Java operator creates the JobManager's Deployment before all else.
        let is_launched = is_created && self.has_its_deployments(cluster) && !lacks_its_files(pass, ledger, cluster)?;
        if is_launched {
            self.set_state(JobManagerState::Deploying);
        }
        Ok(is_launched)
    }

    fn has_its_deployments(&self, cluster: &Cluster) -> bool {
        self.mode == Mode::Native || cluster.task_managers.is_some()
    }

    /// Takes the next step of a launch, in a cluster that has been vacated for it.
    pub(super) fn launch(
        &mut self,
        pass: &mut Pass<'_>,
        ledger: &mut Ledger<DeploymentSpec>,
        spec: &DeploymentSpec,
        job: Option<JobLaunch>,
    ) -> Flow<Progress> {
        let cluster = self.look(pass, Freshness::Fresh)?;
        if pass.is_being_collected() {
            return Ok(waiting_for_pods(pass, "Waiting for the garbage collector."));
        }
        // Under `MISSING` the Java operator would adopt a paused Deployment, and wait for it for ever.
        // Under any other state it replaces it, which it can do only after an earlier job.
        if !ledger.is_first_deployment() {
            self.set_state(JobManagerState::Deploying);
        }
        let id = launch_id(pass, ledger);
        let (metadata, defaults, kind) = (pass.metadata, pass.defaults, pass.kind);
        let is_application = job.is_some();
        let launch = Launch { generation: metadata.generation, owner: metadata.as_owner(kind), id, job };
        let blueprint = || Blueprint::new(metadata, spec, defaults);
        let objects = || blueprint().objects(&launch);
        let staging = Activity::new(Pace::GoOn, "Deploying", "Creating the cluster.");

        let Some(job_manager) = cluster.job_manager.as_ref().filter(|_| self.has_its_deployments(cluster)) else {
            let has_ha = HaMode::of(blueprint().config()).is_on();
            return Ok(super::staging::create(pass, cluster, &objects(), (id, has_ha))?.unwrap_or(staging.into()));
        };
        let owner = job_manager.as_owner();
        let dependents =
            || objects().dependents.into_iter().map(|object| Effect::Apply(object.owned_by(&owner))).collect();
        if pass.perform_once(Digest::derive(&[&job_manager.uid]), dependents) != Receipt::Done {
            return Ok(staging.into());
        }

        ledger.mark_deployed(pass.now);
        self.begin_run(pass);
        if is_application {
            pass.emit(Event::normal(Component::JobManager, "Submit", "Starting deployment"));
        }
        self.staged = staged(cluster);
        self.release(pass);
        if pass.options.get(&options::EARLY_TASK_MANAGERS) {
            // They get one try. Flink asks for any that it lacks.
            blueprint()
                .early_pods(&launch)
                .into_iter()
                .for_each(|pod| pass.perform(Effect::Create(pod.owned_by(&owner))));
        }
        Ok(starting(pass).into())
    }
}

/// With HA, a JobManager runs its job also in a pod that never gets ready. The Deployment's status
/// does not show that, and the pod may be gone by the time that it matters.
fn note_unready_start(pass: &mut Pass<'_>, deployment: &Deployment, cluster: &Cluster) {
    let unready = cluster.pods_of(Role::JobManager).find(|pod| pod.may_have_served && !pod.ready);
    if let Some(pod) = unready.filter(|_| deployment.history == History::NeverAvailable) {
        let since = pod.started_at.filter(|_| pod.restarts == 0).unwrap_or(pod.created);
        pass.attempt(Digest::derive(&[&"started", &deployment.uid]), || Effect::Patch {
            target: Target::deployment(deployment),
            change: json!({"metadata": {"annotations": {STARTED_ANNOTATION: since}}}),
            purpose: "annotate",
        });
    }
}

/// Such a Deployment has run no job and never will.
fn lacks_its_files(pass: &Pass<'_>, ledger: &Ledger<DeploymentSpec>, cluster: &Cluster) -> Flow<bool> {
    let Some(spec) = ledger.deployed().filter(|_| never_started(cluster)) else { return Ok(false) };
    let objects = pass.observation.once("deployed objects", || preflight::sample(pass, &spec));
    for object in objects.dependents.iter().filter(|it| it.kind == ObjectKind::ConfigMap) {
        if pass.exists(Reference { kind: object.kind, name: object.name().into() })? == Presence::Absent {
            return Ok(true);
        }
    }
    Ok(false)
}

/// In a foreground deletion, the garbage collector takes all that a resource owns at once. So a
/// cluster that must first give a savepoint, and could not be brought back for it, has no owner.
fn converge_owner(pass: &mut Pass<'_>, ledger: &Ledger<DeploymentSpec>, cluster: &Cluster) -> Flow<()> {
    let is_application = ledger.recorded().is_some_and(|spec| spec.job.is_some());
    let owes_savepoint = wants_deletion_savepoint(&pass.options)
        || !is_application && pass.session_jobs(Freshness::Cached)?.iter().any(|job| job.wants_deletion_savepoint);
    let is_owned = !owes_savepoint || is_application && HaMode::of(&pass.options).is_on();
    let wrong = if is_owned { Owner::Nobody } else { Owner::Resource(pass.metadata.uid.clone()) };
    for deployment in cluster.deployments().filter(|d| d.owner == wrong && !pass.metadata.is_deleting()) {
        let owners = is_owned.then(|| [pass.metadata.as_owner(pass.kind)]);
        pass.attempt(Digest::derive(&[&"owner", &deployment.uid, &deployment.resource_version]), || Effect::Patch {
            target: Target::deployment(deployment),
            change: json!({"metadata": {"ownerReferences": owners}}),
            purpose: "set the owner of",
        });
    }
    Ok(())
}

fn starting(pass: &Pass<'_>) -> Activity {
    Activity::new(Pace::Watch, "JobManagerStarting", "Waiting for the JobManager to start.")
        .overdue_at(pass.readiness_deadline(), "See its pod and its log.")
}

/// Unique to one write-ahead.
pub(super) fn launch_id(pass: &Pass<'_>, ledger: &Ledger<DeploymentSpec>) -> Digest {
    Digest::derive(&[&pass.metadata.uid, &ledger.changed_at()])
}

/// A cluster with no owner is one that this resource has lost track of, or one that an earlier
/// resource of this name left on purpose.
pub(super) fn is_ours(pass: &Pass<'_>, ledger: &Ledger<DeploymentSpec>, deployment: &Deployment) -> bool {
    match &deployment.owner {
        Owner::Resource(uid) => *uid == pass.metadata.uid,
        // Admission has removed the owner.
        Owner::Nobody if deployment.launch == Some(launch_id(pass, ledger)) => true,
        Owner::Nobody => !ledger.is_first_deployment() || ledger.phase() == Phase::Live,
        Owner::Stranger => false,
    }
}

fn name_taken(pass: &Pass<'_>, other: &Deployment) -> Progress {
    if matches!(other.owner, Owner::Resource(_)) || other.activity == Doing::Terminating {
        return waiting_for_pods(pass, "Waiting for the cluster of an earlier resource of this name to go.");
    }
    let mut message = format!(
        "Deployment {} exists and is not this resource's. Delete it, or give this resource another name.",
        other.name
    );
    if other.owner == Owner::Nobody {
        let key = options::REBUILD_STATUS.key();
        message = format!("{message} If it runs this spec, as after a restore from a backup, set `{key}` to true.");
    }
    Progress::Stalled(Trouble::new(ErrorType::DeploymentFailed, "NameTaken", message))
}

/// The JobManager comes last, so that a job which has started never lacks its TaskManagers.
fn staged(cluster: &Cluster) -> Vec<Target> {
    cluster
        .task_managers
        .iter()
        .chain(&cluster.job_manager)
        .filter(|d| d.activity == Doing::Staged)
        .map(Target::deployment)
        .collect()
}

pub(super) fn never_started(cluster: &Cluster) -> bool {
    cluster.job_manager.as_ref().is_some_and(|d| d.activity == Doing::Staged || d.history == History::NeverAvailable)
        && !cluster.pods_of(Role::JobManager).any(|pod| pod.may_have_served)
}

/// There is no timeout after which they count as gone: a pod on a lost node may still run the job.
fn waiting_for_pods(pass: &Pass<'_>, message: &'static str) -> Progress {
    let deadline = pass.waiting_since("Terminating") + pass.options.get(&options::CLEANUP_TIMEOUT);
    let advice = "If their node is lost for good, delete the node, or force-delete the pods.";
    Activity::new(Pace::Watch, "Terminating", message).overdue_at(deadline, advice).into()
}

/// Why a role's pods do not run, in Kubernetes' own words.
pub(super) fn pod_trouble(pass: &mut Pass<'_>, cluster: &Cluster, role: Role) -> Flow<Option<Trouble>> {
    let describe = |problem: &PodProblem| {
        let message = format!("The {} cannot start: {}: {}", role.title(), problem.reason, problem.message);
        Trouble::new(ErrorType::DeploymentFailed, &problem.reason, message)
    };
    if let Some(problem) = cluster.deployment(role).and_then(|deployment| deployment.problem.as_deref()) {
        return Ok(Some(describe(problem)));
    }
    let problems =
        || cluster.pods_of(role).filter(|pod| !pod.terminating).filter_map(|pod| Some((pod, pod.problem.as_deref()?)));
    if let Some((_, problem)) = problems().find(|(_, problem)| !problem.is_ordinary_wait()) {
        return Ok(Some(describe(problem)));
    }
    let Some((pod, problem)) = problems().next().filter(|_| pass.has_come(pass.unsettled_since() + PENDING_PATIENCE))
    else {
        return Ok(None);
    };
    let is_the_cause = ["Unschedulable", PodProblem::NOT_READY].contains(&&*problem.reason);
    Ok(if is_the_cause { Some(problem) } else { pass.mount_failure(&pod.name)? }.map(describe))
}
