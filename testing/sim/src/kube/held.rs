//! The objects of a warm upgrade, and what Drey's helper does in the held JobManager.

use std::collections::BTreeMap;

use drey_api::config::StringMap;
use drey_api::{Digest, Time};
use drey_core::facts::{self, Activity, HeldPod};
use drey_core::{ActionError, Target};
use drey_flink::cluster::warm::HELD_ANNOTATION;
use drey_flink::cluster::warm::gate::{self, Lead, Phase};
use drey_flink::names::GENERATION_ANNOTATION;
use drey_flink::{Object, ObjectKind};
use serde_json::Value;

use super::pod::{BAD_IMAGE, BOOT_TIME, Flink, Hold, Pod, TIMING};
use super::round::Round;
use super::site::{Gate, HeldTaskManager, Site, Weather};
use crate::flink::{JobManager, Program, Setup, Storage};

fn owner_in(metadata: &Value) -> Option<String> {
    metadata["ownerReferences"][0]["uid"].as_str().map(str::to_owned)
}

/// A held JobManager's pod has the name that its gate's and its files' names are made from.
fn gate_of(pod: &str) -> String {
    format!("{pod}-gate")
}

impl Site {
    /// Creates or updates `object` if it is part of a warm upgrade, and says whether it is.
    pub(crate) fn store_held(&mut self, object: &Object, now: Time) -> bool {
        let (name, metadata) = (object.name().to_owned(), &object.body["metadata"]);
        let annotation = |key| metadata["annotations"][key].as_str();
        let launch = annotation(HELD_ANNOTATION).and_then(|id| id.parse().ok());
        if launch.is_none() && metadata["labels"]["component"] != "warm-upgrade" {
            return false;
        }
        let (uid, owner) = (format!("{name}-{}", self.fresh_number()), owner_in(metadata));
        let made_from = annotation(GENERATION_ANNOTATION).and_then(|text| text.parse().ok());
        match (metadata["labels"]["component"].as_str(), launch) {
            (Some("held-jobmanager"), Some(launch)) if self.pods.iter().all(|pod| pod.name != name) => {
                let image = object.body["spec"]["containers"][0]["image"].as_str().unwrap_or_default().into();
                let mut pod = Pod::new(name, String::new(), image, now);
                pod.hold = Some(Hold { uid, launch, made_from, owner, is_hidden: true, has_lease: false });
                self.pods.push(pod);
            }
            (Some("held-taskmanager"), Some(launch)) => {
                let hold = Hold { uid, launch, made_from, owner, is_hidden: true, has_lease: false };
                self.held_task_managers.entry(name).or_insert(HeldTaskManager { hold, terminating: false });
            }
            (Some("warm-upgrade"), _) if name.ends_with("-gate") => {
                let data = serde_json::from_value(object.body["data"].clone()).expect("a gate holds strings");
                self.gates.entry(name).or_insert(Gate { uid, owner, data, setup: None });
            }
            (Some("warm-upgrade"), _) => {
                let gate = self.gates.values_mut().find(|gate| owner.as_ref() == Some(&gate.uid));
                if let Some((gate, setup)) = gate.zip(Setup::from_files(&object.body["data"])) {
                    gate.setup = Some(setup);
                }
            }
            _ => {}
        }
        true
    }

    pub(crate) fn gate(&self, name: &str) -> Option<facts::Gate> {
        let Gate { uid, owner, data, .. } = self.gates.get(name)?;
        Some(facts::Gate { name: name.into(), uid: uid.clone(), owner: owner.clone(), phase: Phase::of(data) })
    }

    /// A gate that a deleted Deployment owns is as good as gone.
    pub(crate) fn has_gate(&self, job_manager: &Pod) -> bool {
        let owners = [job_manager.hold.as_ref().map(|hold| hold.uid.clone()), self.living_owner()];
        self.gates.get(&gate_of(&job_manager.name)).is_some_and(|gate| owners.contains(&gate.owner))
    }

    /// Whether that is a held pod in which Flink is not up, and for which no gate is open.
    pub(crate) fn is_shut_out(&self, pod: &Pod) -> bool {
        let gate = self.gates.get(&gate_of(&pod.name));
        pod.hold.is_some() && !pod.is_up() && gate.is_none_or(|gate| gate.phase().lead().is_none())
    }

    /// The job that would start if the closed gate `target` were opened with that path.
    pub(crate) fn program_behind(&self, target: &Target, restore: Option<&String>) -> Option<Program> {
        let gate = self.gates.get(&target.name).filter(|it| it.uid == target.uid && it.phase().lead().is_none())?;
        Some(Program { restore: restore.cloned(), ..gate.setup.as_ref()?.application.clone()? })
    }

    /// `None` unless the target is a pod or a gate.
    pub(crate) fn patch_held(&mut self, target: &Target, change: &Value) -> Option<Result<(), ActionError>> {
        let (metadata, is_pod) = (&change["metadata"], target.kind == ObjectKind::Pod);
        let new_owner = metadata.get("ownerReferences").map(|_| owner_in(metadata));
        if !is_pod && !target.name.ends_with("-gate") {
            return None;
        }
        if let Some(gate) = self.gates.get_mut(&target.name).filter(|gate| gate.uid == target.uid) {
            gate.data.extend(serde_json::from_value::<StringMap>(change["data"].clone()).unwrap_or_default());
            gate.owner = new_owner.unwrap_or(gate.owner.take());
            return Some(Ok(()));
        }
        let job_managers = self.pods.iter_mut().filter_map(|pod| pod.hold.as_mut());
        let mut holds = job_managers.chain(self.held_task_managers.values_mut().map(|pod| &mut pod.hold));
        let Some(hold) = holds.find(|hold| hold.uid == target.uid) else { return Some(Err(ActionError::Conflict)) };
        hold.is_hidden &= metadata.get("labels").is_none();
        hold.owner = new_owner.unwrap_or(hold.owner.take());
        if metadata["ownerReferences"][0]["controller"] == true {
            self.held_task_managers.remove(&target.name);
            self.task_managers = owner_in(metadata);
        }
        Some(Ok(()))
    }

    pub(crate) fn delete_held(&mut self, target: &Target) {
        for pod in &mut self.pods {
            pod.terminating |= pod.hold.as_ref().is_some_and(|hold| hold.uid == target.uid);
        }
        for pod in self.held_task_managers.values_mut() {
            pod.terminating |= pod.hold.uid == target.uid;
        }
    }

    pub(crate) fn create_replica_set(&mut self, deployment: &Target) {
        self.replica_sets.insert(deployment.uid.clone());
    }

    /// The Deployment controller sees a new ReplicaSet after some delay. A ReplicaSet adopts what it can
    /// before it counts its pods, and one that a Deployment makes for itself adopts none.
    pub(super) fn adopt_held_pods(&mut self, round: &mut Round<'_>) {
        let replica_sets = self.replica_sets.clone();
        let has_replica_set =
            |it: &facts::Deployment, activity| it.activity == activity && replica_sets.contains(&it.uid);
        if round.acts(self.deployment.as_ref().is_some_and(|it| has_replica_set(&it.facts, Activity::Staged))) {
            self.change_deployment(|facts| facts.activity = Activity::Active);
        }
        if let Some(workers) = self.workers.as_mut().filter(|it| round.acts(has_replica_set(it, Activity::Staged))) {
            workers.activity = Activity::Active;
        }
        if let Some(deployment) = self.deployment.as_mut().filter(|it| has_replica_set(&it.facts, Activity::Active)) {
            for pod in self.pods.iter_mut().filter(|pod| !pod.terminating) {
                if pod.hold.take_if(|hold| deployment.facts.launch == Some(hold.launch)).is_some() {
                    (pod.owner, deployment.has_had_flink) = (deployment.facts.uid.clone(), true);
                }
            }
        }
        if let Some(workers) = self.workers.as_ref().filter(|it| has_replica_set(it, Activity::Active)) {
            let is_adopted =
                |_: &_, pod: &mut HeldTaskManager| !pod.terminating && workers.launch == Some(pod.hold.launch);
            if self.held_task_managers.extract_if(.., is_adopted).count() > 0 {
                self.task_managers = Some(workers.uid.clone());
            }
        }
    }

    pub(super) fn held_facts(&self) -> Vec<HeldPod> {
        let held = |hold: &Hold, pod| HeldPod {
            pod,
            uid: hold.uid.clone(),
            launch: hold.launch,
            made_from: hold.made_from,
            has_owner: hold.owner.is_some(),
            is_hidden: hold.is_hidden,
            has_ended: false,
            is_evicted: false,
            exit: None,
        };
        let job_managers = self.pods.iter().filter_map(|pod| Some(held(pod.hold.as_ref()?, pod.facts())));
        let task_managers = self.held_task_managers.iter().map(|(name, pod)| {
            held(
                &pod.hold,
                facts::Pod { terminating: pod.terminating, ..facts::Pod::running(name, drey_flink::Role::TaskManager) },
            )
        });
        job_managers.chain(task_managers).collect()
    }

    pub(super) fn collect_held_objects(&mut self, round: &mut Round<'_>, weather: Weather) {
        let job_managers = self.pods.iter().filter_map(|pod| Some(pod.hold.as_ref()?.uid.clone()));
        let gates = self.gates.values().map(|gate| gate.uid.clone());
        let living: Vec<_> = job_managers.chain(gates).chain(self.living_owner()).collect();
        let is_orphan = |owner: &Option<String>| owner.as_ref().is_some_and(|uid| !living.contains(uid));
        for pod in &mut self.pods {
            pod.terminating |= round.acts(!pod.terminating && pod.hold.as_ref().is_some_and(|it| is_orphan(&it.owner)));
        }
        self.gates.retain(|_, gate| !round.acts(is_orphan(&gate.owner)));
        self.held_task_managers.retain(|_, pod| !round.acts(pod.terminating && !weather.deletion_hangs));
        for pod in self.held_task_managers.values_mut() {
            pod.terminating |= round.acts(!pod.terminating && is_orphan(&pod.hold.owner));
        }
    }

    pub(super) fn run_helpers(&mut self, round: &mut Round<'_>, now: Time, storage: &Storage) {
        for index in 0..self.pods.len() {
            let is_lease_free = self.pods.iter().all(|pod| pod.hold.is_some() || pod.process().is_none());
            let pod = &mut self.pods[index];
            let Some((hold, gate)) = pod.hold.clone().zip(self.gates.get_mut(&gate_of(&pod.name))) else { continue };
            let Some(mut setup) = gate.setup.clone() else { continue };
            let (phase, mut report) =
                (gate.phase(), |key: &str, value: &str| drop(gate.data.insert(key.into(), value.into())));
            if let (Phase::Open(path, _), Some(program)) = (&phase, &mut setup.application) {
                program.restore.clone_from(path);
            }
            match (&pod.flink, phase) {
                (Flink::Down, Phase::Open(_, Lead::Withheld)) => {}
                (Flink::Down, phase) if round.acts(!pod.terminating && pod.image != BAD_IMAGE) => {
                    if pod.start(now) + BOOT_TIME > now {
                        continue;
                    }
                    if phase.lead().is_some() {
                        pod.flink = Flink::Standby(Box::new(setup));
                        pod.hold = Some(Hold { has_lease: true, ..hold });
                        report(gate::LEADING, "");
                    } else {
                        pod.flink = Flink::Held;
                        gate.data.retain(|key, _| key != gate::READY && key != gate::REFUSAL);
                    }
                }
                (Flink::Held, Phase::Booting) => {
                    let has_slots = has_task_managers(&self.held_task_managers, hold.launch);
                    match refusal(&setup, &gate.data, storage) {
                        Some(cause) if round.acts(true) => drop(gate.data.insert(gate::REFUSAL.into(), cause.into())),
                        None if round.acts(has_slots) => drop(gate.data.insert(gate::READY.into(), String::new())),
                        _ => {}
                    }
                }
                (Flink::Held, Phase::Open(..)) if round.acts(true) => {
                    pod.flink =
                        Flink::Leading { process: Box::new(JobManager::with_held_job(setup, TIMING, now)), since: now };
                }
                (Flink::Leading { process, .. }, Phase::Open(_, Lead::Offered))
                    if round.acts(is_lease_free || !setup.has_ha) =>
                {
                    process.store_plans(&mut self.ha);
                    pod.hold = Some(Hold { has_lease: true, ..hold });
                    report(gate::LEADING, "");
                }
                _ => {}
            }
        }
    }
}

fn has_task_managers(all: &BTreeMap<String, HeldTaskManager>, launch: Digest) -> bool {
    all.values().any(|pod| pod.hold.launch == launch)
}

fn refusal(setup: &Setup, gate: &StringMap, storage: &Storage) -> Option<&'static str> {
    let program = setup.application.as_ref()?;
    let is_checkpoint = |path: &String| gate.get(gate::CHECKPOINTS).is_some_and(|root| path.starts_with(root));
    let checkpoint =
        storage.files.iter().filter(|(path, _)| is_checkpoint(path)).map(|(_, it)| it).max_by_key(|it| it.id);
    let state = checkpoint.or_else(|| storage.files.get(gate.get(gate::SNAPSHOT)?));
    let drops_state = program.lacks_an_operator && state.is_some_and(|it| it.has_every_operator);
    if program.main_fails {
        Some("Its `main` has failed.")
    } else {
        (drops_state && !program.may_drop_unclaimed_state).then_some("No operator takes a part of the state.")
    }
}
