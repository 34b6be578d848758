//! One job under the oracle's eye: an application, a session job, or a side of a blue/green deployment.

use std::rc::Rc;

use drey_api::record::Record;
use drey_api::spec::DeploymentSpec;
use drey_api::status::CommonStatus;
use drey_api::{JobId, Kind, Time};
use drey_core::AnyResource;

use super::history::History;
use super::{Findings, Rule, record};
use crate::flink::Storage;
use crate::kube::{FOREGROUND, Resources, Site};
use crate::simulation::Simulation;
use crate::user::{DELETION_TIMEOUT, SAVEPOINT_ON_DELETION, SESSION, Traits};

/// All that the rules of one job depend on. Every kind of job meets the same rules.
pub(crate) struct Job<'a> {
    pub(crate) history: &'a mut History,
    pub(super) findings: &'a mut Findings,
    pub(super) resource: Option<&'a AnyResource>,
    pub(super) resources: &'a Resources,
    pub(super) site: &'a Site,
    pub(super) storage: &'a Storage,
    pub(super) traits: &'a Traits,
    pub(super) now: Time,
}

pub(crate) fn common_status(resource: &AnyResource) -> Option<&CommonStatus> {
    match resource {
        AnyResource::Deployment(resource) => Some(&resource.stored_status()?.common),
        AnyResource::SessionJob(resource) => resource.stored_status(),
        AnyResource::Snapshot(_) | AnyResource::BlueGreen(_) => None,
    }
}

impl Simulation {
    /// The job of the resource or cluster with that name.
    pub(crate) fn job(&mut self, name: &str) -> Job<'_> {
        let index = self.sites.index(name);
        Job {
            history: &mut self.oracle.jobs[index],
            findings: &mut self.oracle.findings,
            resource: self.resources.get(self.traits.job_kind(), self.traits.job_names()[index]),
            resources: &self.resources,
            site: self.sites.get(name),
            storage: &self.storage,
            traits: &self.traits,
            now: self.now,
        }
    }

    /// `None` if the resource has no job of its own.
    pub(crate) fn job_of(&mut self, resource: &AnyResource) -> Option<Job<'_>> {
        let name = resource.metadata().name.as_str();
        (resource.kind() == self.traits.job_kind() && self.traits.job_names().contains(&name)).then(|| self.job(name))
    }
}

impl<'a> Job<'a> {
    pub(super) fn require(&mut self, holds: bool, rule: Rule, what: impl FnOnce() -> String) {
        self.findings.require(holds, rule, what);
    }

    pub(super) fn status(&self) -> Option<&'a CommonStatus> {
        common_status(self.resource?)
    }

    pub(super) fn record(&self) -> Option<Rc<Record<DeploymentSpec>>> {
        record(self.status()?.reconciliation_status.last_reconciled_spec.as_ref())
    }

    pub(super) fn stored_id(&self) -> Option<JobId> {
        self.status()?.job_status.job_id
    }

    pub(super) fn stored_path(&self) -> Option<String> {
        let copy = || Some(self.record()?.intents.restore_path.as_ref()?.path.clone());
        self.status()?.job_status.upgrade_savepoint_path.clone().or_else(copy)
    }

    pub(super) fn is_being_deleted(&self) -> bool {
        self.resource.is_none_or(|resource| resource.metadata().is_deleting())
    }

    pub(super) fn deletion_has_timed_out(&self) -> bool {
        let is_late = |it: &AnyResource| {
            it.metadata().deletion_timestamp.is_some_and(|since| self.now.since(since).as_secs() >= 60)
        };
        self.traits.has(DELETION_TIMEOUT) && self.resource.is_none_or(is_late)
    }

    /// Whether the garbage collector is about to take the cluster, in a foreground deletion.
    pub(super) fn is_being_collected(&self) -> bool {
        let owner = self.resources.get(Kind::Deployment, &self.site.name).map(AnyResource::metadata);
        let owns = |uid: &String| {
            self.site
                .deployment
                .as_ref()
                .is_some_and(|it| it.facts.owner == drey_core::facts::Owner::Resource(uid.clone()))
        };
        owner.is_some_and(|owner| owner.finalizers.iter().any(|name| name == FOREGROUND) && owns(&owner.uid))
    }

    pub(super) fn owes_savepoint(&self) -> bool {
        let options = match self.resource {
            Some(AnyResource::Deployment(resource)) => resource.own_options(),
            Some(AnyResource::SessionJob(resource)) => resource.own_options(),
            _ => return false,
        };
        options.flatten().raw(SAVEPOINT_ON_DELETION.0) == Some(SAVEPOINT_ON_DELETION.1)
    }

    /// When the job's session cluster recorded the restart that is under way.
    pub(super) fn cluster_restart(&self) -> Option<Time> {
        let status = &common_status(self.resources.get(Kind::Deployment, SESSION)?)?.reconciliation_status;
        record(status.last_reconciled_spec.as_ref())?.intents.restart?;
        Some(Time::from_millis(status.reconciliation_timestamp))
    }

    /// Whether the job's session cluster has an edit that it has not yet restarted for.
    pub(super) fn has_edited_cluster(&self) -> bool {
        let Some(AnyResource::Deployment(cluster)) = self.resources.get(Kind::Deployment, SESSION) else {
            return false;
        };
        let recorded = cluster
            .stored_status()
            .and_then(|it| record(it.common.reconciliation_status.last_reconciled_spec.as_ref()));
        recorded
            .zip(cluster.spec.as_ref().ok())
            .is_some_and(|(record, spec)| record.spec.restart_nonce != spec.restart_nonce)
    }
}
