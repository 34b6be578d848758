//! One cluster's objects, and what Kubernetes' controllers and the kubelet do with them.

use std::time::Duration;

use drey_api::{Digest, Time};
use drey_core::facts::{
    self, Activity, HALT_ANNOTATION, HaEntry, HaMetadata, Halt, History, LAUNCH_ANNOTATION, Owner, PodProblem,
    STARTED_ANNOTATION,
};
use drey_core::{ActionError, Process, Target};
use drey_flink::names::GENERATION_ANNOTATION;
use drey_flink::{Object, ObjectKind, Role};
use fastrand::Rng;
use serde_json::Value;

use super::pullers::Pullers;
use crate::flink::{HaStore, Happening, Job, JobManager, SavepointLuck, Setup, Storage, Surroundings, Timing};

/// An image that cannot be pulled.
pub(crate) const BAD_IMAGE: &str = "absent";
/// An image beside which a sidecar never gets ready.
pub(crate) const UNREADY_IMAGE: &str = "unready";
const BOOT_TIME: Duration = Duration::from_secs(1);
const TIMING: Timing = Timing {
    stage: Duration::from_millis(500),
    checkpoint_interval: Duration::from_secs(4),
    statistics_cache: Duration::from_secs(3),
};

/// Faults that last for a while.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "independent faults")]
pub(crate) struct Weather {
    pub(crate) savepoints: SavepointLuck,
    /// The JobManager's node does not answer, so its pod goes on running when it is deleted.
    pub(crate) deletion_hangs: bool,
    pub(crate) no_slots: bool,
    pub(crate) flink_is_silent: bool,
    /// Flink leaves the jobs whose JobMasters do not answer out of its list.
    pub(crate) list_is_short: bool,
    /// The API server refuses every change of a status but that of its error.
    pub(crate) status_is_refused: bool,
    /// See [`Surroundings::has_outage`].
    pub(crate) has_outage: bool,
}

#[derive(Debug)]
pub(crate) struct Deployment {
    pub(crate) facts: facts::Deployment,
    image: String,
    /// Its JobManager starts its own TaskManagers.
    is_native: bool,
}

#[derive(Debug)]
pub(crate) struct Pod {
    /// Of its Deployment.
    pub(crate) owner: String,
    pub(crate) started_at: Option<Time>,
    pub(crate) terminating: bool,
    pub(crate) process: Option<JobManager>,
    created: Time,
    restarts: u32,
    previous_log: String,
    image: String,
}

impl Pod {
    /// The process ends, and the kubelet will start another.
    pub(crate) fn restart(&mut self) {
        if let Some(process) = self.process.take() {
            (self.restarts, self.previous_log) = (self.restarts + 1, process.log());
        }
        self.started_at = None;
    }

    pub(crate) fn log(&self, process: Process) -> String {
        match process {
            Process::Current => self.process.as_ref().map(JobManager::log).unwrap_or_default(),
            Process::Previous => self.previous_log.clone(),
        }
    }

    fn is_ready(&self) -> bool {
        self.process.is_some() && self.image != UNREADY_IMAGE
    }

    fn facts(&self) -> facts::Pod {
        let is_held_back = self.process.is_some() && !self.is_ready();
        let not_ready =
            is_held_back.then(|| PodProblem { reason: PodProblem::NOT_READY.into(), message: "sidecar".into() });
        facts::Pod {
            name: String::new(),
            role: Role::JobManager,
            ready: self.is_ready(),
            terminating: self.terminating,
            started_at: self.started_at.map(Time::whole_seconds),
            created: self.created.whole_seconds(),
            restarts: self.restarts,
            may_have_served: self.process.is_some() || self.restarts > 0 && self.image == UNREADY_IMAGE,
            problem: (self.image == BAD_IMAGE).then(pull_failure).or(not_ready).map(Box::new),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Site {
    pub(crate) name: String,
    pub(crate) deployment: Option<Deployment>,
    /// The TaskManagers' Deployment, in standalone mode.
    pub(crate) workers: Option<facts::Deployment>,
    pub(crate) pod: Option<Pod>,
    /// The uid of the Deployment that owns the TaskManager pods, if there are any.
    pub(crate) task_managers: Option<String>,
    /// The configuration ConfigMap, and the uid of its owner.
    pub(crate) config: Option<(String, Setup)>,
    pub(crate) pullers: Pullers,
    pub(crate) ha: HaStore,
    pub(crate) happenings: Vec<Happening>,
    counter: u64,
}

pub(super) fn pull_failure() -> PodProblem {
    PodProblem { reason: "ImagePullBackOff".into(), message: BAD_IMAGE.into() }
}

fn owner_in(references: &Value) -> Owner {
    references[0]["uid"].as_str().map_or(Owner::Nobody, |uid| Owner::Resource(uid.into()))
}

impl Site {
    pub(crate) fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub(crate) fn process(&self) -> Option<&JobManager> {
        self.pod.as_ref()?.process.as_ref()
    }

    pub(crate) fn live_jobs(&self) -> impl Iterator<Item = &Job> {
        self.process().into_iter().flat_map(JobManager::live_jobs)
    }

    /// Whether the JobManager has exited, or has asked for a TaskManager.
    pub(crate) fn waits_for_controllers(&self) -> bool {
        let starts_its_own =
            self.deployment.as_ref().is_some_and(|it| it.is_native && it.facts.activity == Activity::Active);
        self.process()
            .is_some_and(|it| it.has_exited() || starts_its_own && it.wants_slots() && self.task_managers.is_none())
    }

    /// Whether the REST Service has an endpoint.
    pub(crate) fn is_reachable(&self) -> bool {
        self.pod.as_ref().is_some_and(|pod| pod.is_ready() && !pod.terminating)
    }

    pub(crate) fn with_process<T>(
        &mut self,
        now: Time,
        storage: &mut Storage,
        weather: Weather,
        act: impl FnOnce(&mut JobManager, &mut Surroundings<'_>) -> T,
    ) -> Option<T> {
        let was_available = self.deployment.as_ref().is_none_or(|it| it.facts.history != History::NeverAvailable);
        let pod = self.pod.as_mut()?;
        let process = pod.process.as_mut()?;
        // Without HA, TaskManagers reach their JobManager only through the Service.
        let was_reachable = process.setup.has_ha || (was_available || !pod.terminating) && pod.image != UNREADY_IMAGE;
        let has_slots = self.task_managers.is_some() && was_reachable && !weather.no_slots;
        let (ha, happenings) = (&mut self.ha, &mut self.happenings);
        let Weather { savepoints, has_outage, .. } = weather;
        Some(act(process, &mut Surroundings { now, storage, ha, has_slots, savepoints, has_outage, happenings }))
    }

    fn change_deployment(&mut self, change: impl FnOnce(&mut facts::Deployment)) {
        if let Some(deployment) = &mut self.deployment {
            self.counter += 1;
            change(&mut deployment.facts);
            deployment.facts.resource_version = self.counter.to_string();
        }
    }

    /// Each controller that has work does it with some delay. Whether any has work left.
    pub(crate) fn run_controllers(&mut self, now: Time, weather: Weather, rng: &mut Rng) -> bool {
        let mut is_busy = false;
        let mut acts = |has_work: bool| {
            is_busy |= has_work;
            has_work && rng.u8(..4) > 0
        };
        let deployment =
            self.deployment.as_ref().map(|deployment| (deployment.facts.activity, deployment.facts.history));
        let activity = deployment.map(|(activity, _)| activity);
        let uid = self.deployment.as_ref().map(|deployment| deployment.facts.uid.clone());
        let is_kept = |owner: &String| Some(owner) == uid.as_ref() && activity != Some(Activity::Terminating);

        let is_native = self.deployment.as_ref().is_some_and(|deployment| deployment.is_native);
        let workers = self.workers.as_ref().filter(|it| it.activity == Activity::Active).map(|it| it.uid.clone());
        if acts(workers.is_some() && self.task_managers.is_none()) {
            self.task_managers.clone_from(&workers);
        }
        if acts(
            self.task_managers.is_none()
                && self.workers.as_ref().is_some_and(|it| it.activity == Activity::Terminating),
        ) {
            self.workers = None;
        }
        if acts(activity == Some(Activity::Active) && self.pod.is_none())
            && let Some(deployment) = &self.deployment
        {
            self.pod = Some(Pod {
                owner: deployment.facts.uid.clone(),
                started_at: None,
                terminating: false,
                process: None,
                created: now,
                restarts: 0,
                previous_log: String::new(),
                image: deployment.image.clone(),
            });
        }
        if let Some(pod) = &mut self.pod {
            let setup =
                self.config.as_ref().map(|(_, setup)| setup).filter(|_| !pod.terminating && pod.image != BAD_IMAGE);
            if acts(pod.process.as_ref().is_some_and(JobManager::has_exited)) {
                pod.restart();
            }
            if acts(pod.process.is_none() && setup.is_some()) && *pod.started_at.get_or_insert(now) + BOOT_TIME <= now {
                pod.process = setup.map(|setup| JobManager::new(setup.clone(), TIMING, now));
            }
            let is_wanted = is_kept(&pod.owner) && activity == Some(Activity::Active);

            // A session cluster is given its TaskManager at once, and an application once its job has tasks.
            let wants_slots = pod.process.as_ref().is_some_and(JobManager::wants_slots);
            if acts(self.task_managers.is_none() && wants_slots && is_native && is_kept(&pod.owner)) {
                self.task_managers = Some(pod.owner.clone());
            }
            if acts(pod.terminating && !weather.deletion_hangs) {
                self.pod = None;
            } else if acts(!is_wanted && !pod.terminating) {
                pod.terminating = true;
            }
        }
        if acts(self.task_managers.as_ref().is_some_and(|owner| !is_kept(owner) && workers.as_ref() != Some(owner))) {
            self.task_managers = None;
        }
        if acts(self.config.as_ref().is_some_and(|(owner, _)| !is_kept(owner))) {
            self.config = None;
        }
        self.pullers.collect_garbage(is_kept);
        let is_empty = self.pod.is_none() && (self.task_managers.is_none() || !is_native) && self.config.is_none();
        match deployment {
            Some((Activity::Terminating, _)) if acts(is_empty) => self.deployment = None,
            Some((Activity::Active, History::NeverAvailable)) if acts(self.is_reachable()) => {
                self.change_deployment(|facts| facts.history = History::FirstAvailableAt(now.whole_seconds()));
            }
            Some((Activity::Halted { reason, settled: false }, _))
                if acts(self.pod.as_ref().is_none_or(|pod| pod.terminating)) =>
            {
                self.change_deployment(|facts| facts.activity = Activity::Halted { reason, settled: true });
            }
            _ => {}
        }
        is_busy
    }

    pub(crate) fn cluster(&self) -> facts::Cluster {
        let job_manager = self.pod.as_ref().map(Pod::facts);
        let task_manager = self.task_managers.as_ref().map(|_| facts::Pod {
            name: String::new(),
            role: Role::TaskManager,
            ready: true,
            terminating: false,
            started_at: None,
            created: Time::default(),
            restarts: 0,
            may_have_served: true,
            problem: None,
        });
        facts::Cluster {
            job_manager: self.deployment.as_ref().map(|deployment| deployment.facts.clone()),
            task_managers: self.workers.clone(),
            pods: job_manager.into_iter().chain(task_manager).collect(),
        }
    }

    pub(crate) fn ha_metadata(&self) -> HaMetadata {
        let cluster_map = (self.ha.version > 0).then(|| HaEntry {
            name: "cluster".into(),
            uid: self.ha.incarnation.to_string(),
            resource_version: self.ha.version.to_string(),
            job_graph_keys: self.ha.graphs.iter().map(|program| format!("jobGraph-{}", program.id)).collect(),
            ..HaEntry::default()
        });
        let job_maps = self.ha.jobs.iter().map(|(id, job)| HaEntry {
            name: id.to_string(),
            uid: job.uid.to_string(),
            job: Some(*id),
            has_checkpoint: job.checkpoint.is_some(),
            newest_checkpoint: job.checkpoint.as_ref().map(|checkpoint| checkpoint.id),
            is_retained: job.is_retained,
            ..HaEntry::default()
        });
        HaMetadata { entries: cluster_map.into_iter().chain(job_maps).collect() }
    }

    pub(crate) fn create_deployment(&mut self, object: &Object) {
        let is_workers = object.name() != self.name;
        if if is_workers { self.workers.is_some() } else { self.deployment.is_some() } {
            return;
        }
        self.counter += 1;
        let (metadata, spec) = (&object.body["metadata"], &object.body["spec"]);
        let annotation = |key| metadata["annotations"][key].as_str();
        let facts = facts::Deployment {
            name: object.name().into(),
            uid: format!("{}-{}", self.name, self.counter),
            resource_version: self.counter.to_string(),
            owner: owner_in(&metadata["ownerReferences"]),
            activity: if spec["paused"] == true { Activity::Staged } else { Activity::Active },
            replicas: spec["replicas"].as_i64().unwrap_or(1),
            made_from: annotation(GENERATION_ANNOTATION).and_then(|text| text.parse().ok()),
            launch: annotation(LAUNCH_ANNOTATION).and_then(|text| text.parse::<Digest>().ok()),
            history: History::NeverAvailable,
            problem: None,
        };
        if is_workers {
            self.workers = Some(facts);
            return;
        }
        let is_native = metadata["labels"]["type"] == "flink-native-kubernetes";
        let image = spec["template"]["spec"]["containers"][0]["image"].as_str().unwrap_or_default().into();
        self.deployment = Some(Deployment { facts, image, is_native });
    }

    /// A TaskManager whose owner has gone is collected before it boots.
    pub(crate) fn create_pod(&mut self, object: &Object, now: Time) {
        let metadata = &object.body["metadata"];
        if metadata["labels"]["component"] != Role::TaskManager.component() {
            return self.pullers.create(object, now);
        }
        let owner = self
            .deployment
            .as_ref()
            .map(|it| &it.facts.uid)
            .filter(|uid| metadata["ownerReferences"][0]["uid"] == **uid);
        self.task_managers = self.task_managers.take().or(owner.cloned());
    }

    /// A request that is late can only create: its replacement would carry an old version.
    pub(crate) fn apply(&mut self, object: &Object, is_late: bool) {
        if let Some(setup) = Setup::from_files(&object.body["data"]).filter(|_| !is_late || self.config.is_none()) {
            self.config =
                Some((object.body["metadata"]["ownerReferences"][0]["uid"].as_str().unwrap_or_default().into(), setup));
        }
    }

    /// `false` if the target is gone.
    pub(crate) fn holds(&self, target: &Target) -> Result<bool, ActionError> {
        let found = match target.kind {
            ObjectKind::Deployment => {
                let mut all = self.deployment.iter().map(|deployment| &deployment.facts).chain(&self.workers);
                all.find(|d| d.name == target.name).map(|d| (d.uid.clone(), d.resource_version.clone()))
            }
            _ => self
                .ha_metadata()
                .entries
                .into_iter()
                .find(|entry| entry.name == target.name)
                .map(|e| (e.uid, e.resource_version)),
        };
        let Some((uid, version)) = found else { return Ok(false) };
        let is_same = uid == target.uid && target.resource_version.as_ref().is_none_or(|wanted| *wanted == version);
        if is_same { Ok(true) } else { Err(ActionError::Conflict) }
    }

    pub(crate) fn patch(&mut self, target: &Target, change: &Value) {
        if let Some(workers) = self.workers.as_mut().filter(|workers| workers.name == target.name) {
            self.counter += 1;
            workers.resource_version = self.counter.to_string();
            match (change["metadata"].get("ownerReferences"), change["spec"]["replicas"].as_i64()) {
                (Some(owners), _) => workers.owner = owner_in(owners),
                (_, Some(replicas)) => workers.replicas = replicas,
                _ if workers.activity == Activity::Staged => workers.activity = Activity::Active,
                _ => {}
            }
            return;
        }
        if let Some(owners) = change["metadata"].get("ownerReferences") {
            return self.change_deployment(|facts| facts.owner = owner_in(owners));
        }
        if let Some(start) =
            change["metadata"]["annotations"][STARTED_ANNOTATION].as_str().and_then(|it| it.parse().ok())
        {
            return self.change_deployment(|facts| facts.history = History::FirstAvailableAt(start));
        }
        if target.kind == ObjectKind::Deployment {
            let halt = change["metadata"]["annotations"][HALT_ANNOTATION].as_str().and_then(Halt::from_word);
            return self.change_deployment(|facts| match (facts.activity, halt) {
                (Activity::Terminating, _) => {}
                (_, Some(reason)) => facts.activity = Activity::Halted { reason, settled: false },
                (Activity::Staged, None) => facts.activity = Activity::Active,
                _ => {}
            });
        }
        match target.name.parse().ok().and_then(|job| self.ha.jobs.get_mut(&job)) {
            Some(job) => job.is_retained = true,
            None => self
                .ha
                .change()
                .graphs
                .retain(|program| change["data"].get(format!("jobGraph-{}", program.id)).is_none()),
        }
    }

    pub(crate) fn delete(&mut self, target: &Target) {
        match (target.kind, target.name.parse()) {
            (ObjectKind::Deployment, _) if target.name == self.name => self.delete_deployment(),
            (ObjectKind::Deployment, _) => self.delete_workers(),
            (_, Ok(job)) => drop(self.ha.jobs.remove(&job)),
            (_, Err(_)) => self.ha.delete_cluster_map(),
        }
    }

    pub(crate) fn delete_workers(&mut self) {
        self.workers.iter_mut().for_each(|workers| workers.activity = Activity::Terminating);
    }

    pub(crate) fn delete_deployment(&mut self) {
        if self.deployment.as_ref().is_some_and(|deployment| deployment.facts.activity != Activity::Terminating) {
            self.change_deployment(|facts| facts.activity = Activity::Terminating);
        }
    }
}
