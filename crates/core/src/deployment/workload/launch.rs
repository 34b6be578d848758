//! Brings a cluster up, or finds that it is up already.

use drey_api::record::{Launched, Start};
use drey_api::spec::{DeploymentSpec, Mode};
use drey_api::status::JobManagerState;
use drey_api::{Digest, OwnerReference};
use drey_flink::cluster::{Blueprint, Launch};
use drey_flink::ha::HaMode;
use serde_json::json;

use super::{Workload, early, is_ours, lacks_its_files, launch_id, staged, starting};
use crate::deployment::config::{config_at_launch, defaults_to_record};
use crate::deployment::{health, staging};
use crate::facts::{Activity as DeploymentState, Cluster, STARTED_ANNOTATION};
use crate::ledger::Ledger;
use crate::lifecycle::waiting_for_pods;
use crate::observation::Memo;
use crate::pass::{Flow, Pass, Receipt};
use crate::progress::{Activity, Pace, Progress};
use crate::{Component, Effect, Event, Freshness, Reason};

pub(crate) enum Provisioning {
    Pending(Progress),
    Done(Provisioned),
}

/// A cluster that has all of its objects, and no pod yet.
pub(crate) struct Provisioned {
    /// The JobManager Deployment, which owns the rest.
    owner: OwnerReference,
}

impl Workload<'_> {
    /// Creates the paused Deployments, and then the objects that they own. This starts nothing.
    pub(crate) fn provision(
        &mut self,
        pass: &mut Pass<'_>,
        ledger: &Ledger<DeploymentSpec>,
        spec: &DeploymentSpec,
        launch: &Launch,
    ) -> Flow<Provisioning> {
        let cluster = self.read(pass, Freshness::Fresh)?;
        if pass.is_being_collected() {
            return Ok(Provisioning::Pending(waiting_for_pods(pass, "Waiting for the garbage collector.")));
        }
        // Under `MISSING` the Java operator would adopt a paused Deployment, and wait for it for ever.
        // Under any other state it replaces the Deployment, which it can do only after an earlier job.
        if !ledger.is_first_deployment() {
            self.set_state(JobManagerState::Deploying);
        }
        let (metadata, defaults, observation) = (pass.metadata, pass.defaults, pass.observation);
        let config = config_at_launch(pass, ledger, spec);
        let blueprint = || Blueprint::with_config(metadata, spec, defaults, config.clone());
        let dependents = || observation.once(Memo::LaunchDependents, || blueprint().dependents(launch));
        let creating = Activity::new(Pace::GoOn, Reason::Deploying, "Creating the cluster.").into();

        let Some(job_manager) = cluster.job_manager.as_ref().filter(|_| self.has_its_deployments(cluster)) else {
            let deployments = observation.once(Memo::LaunchDeployments, || {
                let mut deployments = blueprint().deployments(launch);
                // The Deployment's own status will not show that a JobManager has had the job before it existed.
                if let (Start::Warm, Some((_, job_manager))) = (launch.start, deployments.first_mut()) {
                    job_manager.annotate(STARTED_ANNOTATION, &ledger.started_at().to_string());
                }
                let staged = |(role, deployment)| (role, staging::staged(deployment, launch.id).into());
                deployments.into_iter().map(staged).collect::<Vec<_>>()
            });
            let objection = staging::create(pass, cluster, &deployments, dependents, HaMode::of(&config).is_on())?;
            return Ok(Provisioning::Pending(objection.unwrap_or(creating)));
        };
        let owner = job_manager.as_owner();
        let applies = || dependents().iter().map(|it| Effect::Apply(it.clone().owned_by(&owner))).collect();
        // The defaults that `start` records must be those in the cluster's files.
        let receipt = Digest::derive(&[&job_manager.uid, &json!(defaults_to_record(pass, spec))]);
        let has_dependents = pass.perform_once(receipt, applies) == Receipt::Done;
        // A Deployment that others have unpaused starts as soon as it has its files. So its start is
        // recorded in this step, before they are created.
        Ok(if has_dependents || job_manager.activity == DeploymentState::Active {
            self.staged = staged(cluster);
            Provisioning::Done(Provisioned { owner })
        } else {
            Provisioning::Pending(creating)
        })
    }

    /// Records the run as started. The driver unpauses the Deployments once that is stored.
    pub(crate) fn start(
        &mut self,
        pass: &mut Pass<'_>,
        ledger: &mut Ledger<DeploymentSpec>,
        spec: &DeploymentSpec,
        launch: &Launch,
        cluster: &Provisioned,
    ) -> Progress {
        ledger.mark_started(pass.now);
        let (deployment, defaults) = (cluster.owner.uid.clone(), defaults_to_record(pass, spec));
        ledger.set_launched(Launched { deployment, defaults, start: Start::Cold });
        self.begin_run(pass);
        if launch.job.is_some() {
            pass.emit(Event::normal(Component::JobManager, Reason::Submit, "Starting deployment"));
        }
        self.unpause(pass);
        pass.memory.run.owes_task_managers = early::are_wanted(ledger, spec, &config_at_launch(pass, ledger, spec));
        starting(pass).into()
    }

    /// A Deployment that others have unpaused may run the job from the moment that it has its files.
    fn finds_unpaused_launch(&mut self, pass: &mut Pass<'_>, ledger: &Ledger<DeploymentSpec>) -> Flow<bool> {
        let (cluster, id) = (self.read(pass, Freshness::Fresh)?, launch_id(pass, ledger));
        let is_unpaused =
            cluster.job_manager.as_ref().is_some_and(|d| d.activity == DeploymentState::Active && d.launch == Some(id));
        let is_launched = is_unpaused
            && self.has_its_deployments(cluster)
            && !lacks_its_files(pass, ledger.deployed().as_ref(), cluster)?;
        if is_launched {
            self.begin_run(pass);
        }
        Ok(is_launched)
    }

    pub(crate) fn begin_run(&mut self, pass: &mut Pass<'_>) {
        self.set_state(JobManagerState::Deploying);
        pass.set_unsettled_since(pass.now);
        pass.memory.forget_run();
        self.status.cluster_info.remove(health::KEY);
    }

    /// The Java operator creates a cluster first and records it afterwards.
    pub(crate) fn finds_unrecorded_launch(
        &mut self,
        pass: &mut Pass<'_>,
        ledger: &Ledger<DeploymentSpec>,
    ) -> Flow<bool> {
        if self.finds_unpaused_launch(pass, ledger)? {
            return Ok(true);
        }
        if ledger.lifecycle().stopped_for().is_some()
            || self.state().is_some_and(|state| state != JobManagerState::Missing)
        {
            return Ok(false);
        }
        let cluster = self.read(pass, Freshness::Fresh)?;
        // The CRDs of the Java operator 1.7 and older have no `observedGeneration`.
        let generation = ledger.status().observed_generation.unwrap_or(pass.metadata.generation);
        let is_created = cluster.job_manager.as_ref().is_some_and(|d| {
            d.activity == DeploymentState::Active && is_ours(pass, ledger, d) && d.made_from == Some(generation)
        });
        // The Java operator creates the JobManager's Deployment before all else.
        let is_launched = is_created
            && self.has_its_deployments(cluster)
            && !lacks_its_files(pass, ledger.deployed().as_ref(), cluster)?;
        if is_launched {
            self.set_state(JobManagerState::Deploying);
        }
        Ok(is_launched)
    }

    fn has_its_deployments(&self, cluster: &Cluster) -> bool {
        self.mode == Mode::Native || cluster.task_managers.is_some()
    }
}
