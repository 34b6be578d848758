//! The questions that the preflight asks the API server, and what each answer proves.

use std::sync::Arc;

use drey_api::Digest;
use drey_api::spec::{DeploymentSpec, Mode};
use drey_flink::cluster::{ClusterObjects, Reference};
use drey_flink::ha::HaMode;
use drey_flink::{Object, Role};

use super::config::config_of;
use super::{sample, staging};
use crate::facts::{Admission, Alteration, Deployment, Presence};
use crate::memory::Finding;
use crate::observation::Memo;
use crate::pass::{Flow, Interruption, Pass};
use crate::{Component, Event, Freshness, Reason};

/// Each reference costs a request, so those beyond this number are not checked.
const MAX_REFERENCES: usize = 64;

enum Probe {
    /// An object that Drey would send just so.
    Object(Arc<Object>),
    /// A Deployment under a name that is free, since only then does the reply show what admission changes.
    Changes(Role, Arc<Object>),
    /// The name of an object that Drey would create or replace.
    Name(Reference),
    /// A sample of a pod that others would create.
    Pod(Role, Arc<Object>),
    /// What a pod cannot start without.
    Needed(Reference),
    /// What a pod names, and may bring about itself or never read.
    Named(Reference),
}

pub(super) struct Probes<'s> {
    all: Arc<Vec<Probe>>,
    running: &'s DeploymentSpec,
    job_manager: Option<&'s Deployment>,
    has_ha: bool,
}

impl<'s> Probes<'s> {
    pub(super) fn new(
        pass: &Pass<'s>,
        running: &'s DeploymentSpec,
        next: &DeploymentSpec,
        objects: &ClusterObjects,
    ) -> Flow<Self> {
        let job_manager = pass.cluster(&pass.metadata.name, running.mode(), Freshness::Cached)?.job_manager.as_ref();
        let all = pass.observation.once(Memo::Probes, || list(objects, next.mode(), job_manager));
        let has_ha = *pass.observation.once(Memo::NextHasHa, || HaMode::of(&config_of(pass, next)).is_on());
        Ok(Self { all, running, job_manager, has_ha })
    }

    pub(super) fn count(&self) -> usize {
        self.all.len()
    }

    pub(super) fn run(&self, pass: &mut Pass<'_>, index: usize) -> Flow<Option<Finding>> {
        match self.all.get(index).map_or(Ok(None), |probe| self.ask(pass, probe)) {
            Err(Interruption::Unknown(why)) => Ok(Some(Finding::Doubt(why))),
            outcome => outcome,
        }
    }

    fn ask(&self, pass: &mut Pass<'_>, probe: &Probe) -> Flow<Option<Finding>> {
        let title = |it: &Reference| format!("{} {}", it.kind, it.name);
        Ok(match probe {
            Probe::Object(object) => refusal(pass, pass.dry_run(object.clone())?),
            Probe::Changes(role, object) => {
                let alterations = pass.dry_run(object.clone())?.alterations();
                let harmful = alterations.iter().find(|it| staging::is_harmful(it, *role, self.has_ha));
                harmful.map(|alteration| Finding::Fault(staging::describe(alteration, *role)))
            }
            Probe::Name(name) => (pass.exists(name.clone())? == Presence::Foreign)
                .then(|| Finding::Fault(format!("{} exists and belongs to another application", title(name)))),
            Probe::Pod(role, pod) => self.ask_about_pod(pass, *role, pod)?,
            Probe::Needed(it) => (pass.exists(it.clone())? == Presence::Absent)
                .then(|| Finding::Fault(format!("{} does not exist", title(it)))),
            Probe::Named(it) => {
                if pass.exists(it.clone())? == Presence::Absent {
                    let why = "but the pods may create it, or may not need it";
                    let message = format!("{} does not exist, {why}. The upgrade goes on.", title(it));
                    warn_once(pass, Reason::PreflightInconclusive, message);
                }
                None
            }
        })
    }

    fn ask_about_pod(&self, pass: &mut Pass<'_>, role: Role, pod: &Arc<Object>) -> Flow<Option<Finding>> {
        let admission = pass.dry_run(pod.clone())?;
        if let Some(lost) = admission.alterations().iter().find(|it| matches!(it, Alteration::LostLabel(_))) {
            return Ok(Some(Finding::Fault(format!("an admission policy {lost} of the {}'s pod", role.title()))));
        }
        // The running pods were admitted. If a policy denies a sample of them too, the policy is newer
        // than they are, or it checks something that a sample lacks.
        if let Admission::Denied(why) = admission {
            let controls = pass.observation.once(Memo::RunningPods, || {
                sample::pods(&sample::objects(pass, self.running), self.running.mode(), self.job_manager)
            });
            for (_, control) in controls.iter().filter(|(other, _)| *other == role) {
                if pass.dry_run(control.clone())? == admission {
                    let cause = format!("a policy denies Drey's sample of the running pod and of the new one: {why}");
                    return Ok(Some(Finding::Doubt(cause)));
                }
            }
        }
        Ok(refusal(pass, admission))
    }
}

fn refusal(pass: &mut Pass<'_>, admission: &Admission) -> Option<Finding> {
    match admission {
        Admission::Rejected(why) | Admission::Denied(why) => return Some(Finding::Fault(why.clone())),
        // The old pods still count against it.
        Admission::OverQuota(why) => {
            let message = format!("The new cluster fits the quota only if the old one frees enough: {why}");
            warn_once(pass, Reason::QuotaTight, message);
        }
        _ => {}
    }
    None
}

fn warn_once(pass: &mut Pass<'_>, reason: Reason, message: String) {
    let generation = pass.metadata.generation;
    pass.emit_once(&format_args!("{reason:?} {generation}"), || Event::warning(Component::Operator, reason, message));
}

fn list(objects: &ClusterObjects, mode: Mode, job_manager: Option<&Deployment>) -> Vec<Probe> {
    let mut probes = Vec::new();
    for (role, deployment) in &objects.deployments {
        let staged = staging::staged(deployment.clone(), Digest::derive(&[]));
        probes.extend([Probe::Object(staged.clone().into()), Probe::Changes(*role, staged.with_free_name().into())]);
    }
    for mut object in objects.dependents.iter().cloned() {
        if let Some(owner) = job_manager {
            object = object.owned_by(&owner.as_owner());
        }
        let name = Reference { kind: object.kind, name: object.name().into() };
        probes.extend([Probe::Object(object.into()), Probe::Name(name)]);
    }
    probes.extend(sample::pods(objects, mode, job_manager).into_iter().map(|(role, pod)| Probe::Pod(role, pod)));
    let needed = objects.needed_references();
    let named: Vec<_> = objects.references().difference(&needed).cloned().map(Probe::Named).collect();
    probes.extend(needed.into_iter().map(Probe::Needed).chain(named).take(MAX_REFERENCES));
    probes
}
