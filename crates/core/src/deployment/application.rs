//! An application cluster, as the host of its one job.

use drey_api::config::Config;
use drey_api::record::Recency;
use drey_api::spec::{DeploymentSpec, Mode};
use drey_api::status::{ErrorType, JobManagerState, JobStatus};
use drey_api::{FlinkVersion, JobId};
use drey_flink::cluster::{Blueprint, JobLaunch};
use drey_flink::rest::Endpoint;
use drey_flink::{Role, Scheduler, keys};
use serde_json::json;

use super::ha::{self, HaStore, JobGraphs};
use super::workload::{self, Order, Workload};
use super::{cluster_info, health, preflight};
use crate::facts::{Cluster, Halt, History};
use crate::job::{HaFate, HaState, Host, Preflight, Reach, Run, Scaling, locate_checkpoint};
use crate::ledger::{Carry, Ledger, State};
use crate::pass::{Flow, Interruption, Pass};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{Effect, Freshness, Target};

pub(super) struct Application<'s> {
    pub(super) workload: Workload<'s>,
}

pub(crate) fn config_of(pass: &Pass<'_>, spec: &DeploymentSpec) -> Config {
    drey_flink::layered(pass.defaults.resolve(&pass.metadata.namespace, spec.flink_version), &spec.flink_configuration)
}

fn scaling_of(config: &Config, mode: Mode) -> Scaling {
    match (mode, Scheduler::of(config)) {
        (Mode::Native, Scheduler::Adaptive) => Scaling::AdaptiveScheduler,
        (Mode::Standalone, Scheduler::Reactive) => Scaling::Reactive,
        _ => Scaling::RedeployOnly,
    }
}

/// Whether the TaskManager Deployment has the size that `spec` asks for.
pub(super) fn scale_task_managers(pass: &mut Pass<'_>, workload: &Workload<'_>, spec: &DeploymentSpec) -> Flow<bool> {
    let replicas = Blueprint::new(pass.metadata, spec, pass.defaults).task_manager_count();
    let Some(deployment) =
        workload.look(pass, Freshness::Fresh)?.task_managers.as_ref().filter(|d| d.replicas != replicas)
    else {
        return Ok(true);
    };
    let target = Target::deployment(deployment).at(&deployment.resource_version);
    pass.perform(Effect::Patch { target, change: json!({"spec": {"replicas": replicas}}), purpose: "scale" });
    Ok(false)
}

impl Host for Application<'_> {
    type Spec = DeploymentSpec;

    const OWNS_CLUSTER: bool = true;

    fn config(&self, pass: &Pass<'_>, spec: &DeploymentSpec) -> Config {
        config_of(pass, spec)
    }

    fn version(&self, spec: &DeploymentSpec) -> FlinkVersion {
        spec.flink_version.unwrap_or(FlinkVersion::OLDEST)
    }

    fn endpoint(&self, pass: &Pass<'_>, config: &Config) -> Endpoint {
        Endpoint::new(&pass.metadata.namespace, &pass.metadata.name, config)
    }

    fn scaling(&self, run: &Run<DeploymentSpec>) -> Scaling {
        scaling_of(&run.config, self.workload.mode)
    }

    fn reach(&mut self, pass: &mut Pass<'_>, ledger: &Ledger<DeploymentSpec>) -> Flow<Reach> {
        self.workload.reach(pass, ledger)
    }

    fn release(&mut self, pass: &mut Pass<'_>) {
        self.workload.release(pass);
    }

    fn heard(&mut self, has_answered: bool) {
        self.workload.heard(has_answered);
    }

    fn has_remains(&self) -> bool {
        self.workload.state() != Some(JobManagerState::Missing)
    }

    fn is_original(&self, pass: &Pass<'_>, _: &Ledger<DeploymentSpec>) -> Flow<bool> {
        let cluster = self.workload.look(pass, Freshness::Fresh)?;
        Ok(match cluster.job_manager.as_ref().map(|deployment| deployment.history) {
            Some(History::NeverAvailable) => true,
            Some(History::FirstAvailableAt(first)) => {
                let mut starts = cluster.pods_of(Role::JobManager).map(|pod| pod.started_at).peekable();
                starts.peek().is_some() && starts.all(|start| start.is_some_and(|start| start <= first))
            }
            Some(History::Unknown) | None => false,
        })
    }

    fn own_cluster<'a>(&self, pass: &Pass<'a>, freshness: Freshness) -> Flow<Option<&'a Cluster>> {
        self.workload.look(pass, freshness).map(Some)
    }

    fn ha_checkpoint(&self, pass: &Pass<'_>, config: &Config, job: JobId) -> Flow<Option<u64>> {
        ha::newest_checkpoint(pass, config, job)
    }

    fn has_retained(&self, pass: &Pass<'_>, job: JobId) -> Flow<bool> {
        match HaStore::read(pass, &pass.options) {
            Err(Interruption::Unknown(_)) => Ok(false),
            store => Ok(store?.retained_for(job).is_some()),
        }
    }

    fn never_started(&self, pass: &Pass<'_>) -> Flow<bool> {
        self.workload.look(pass, Freshness::Fresh).map(workload::never_started)
    }

    fn ha_state(&self, pass: &Pass<'_>, config: &Config, job: Option<JobId>) -> Flow<HaState> {
        ha::state_of(pass, config, job)
    }

    fn preflight(
        &self,
        pass: &mut Pass<'_>,
        running: &DeploymentSpec,
        next: &DeploymentSpec,
        scope: Preflight,
    ) -> Flow<Option<Progress>> {
        preflight::objection(pass, running, next, scope)
    }

    fn halt(&mut self, pass: &mut Pass<'_>, reason: Halt) -> Flow<Progress> {
        self.workload.halt(pass, reason)
    }

    fn vacate(&mut self, pass: &mut Pass<'_>, ledger: &Ledger<DeploymentSpec>, fate: HaFate) -> Flow<Option<Progress>> {
        let order = if fate == HaFate::Drop { Order::Together } else { Order::JobManagerFirst };
        if let Some(progress) = self.workload.vacate(pass, ledger, order, None)? {
            return Ok(Some(progress));
        }
        let config = ledger.deployed().map(|spec| config_of(pass, &spec)).unwrap_or_default();
        let has_work = match fate {
            // A resource that has never run has no metadata of its own.
            _ if ledger.is_first_deployment() => false,
            HaFate::Keep => false,
            HaFate::Drop => HaStore::read_remains(pass, &config)?.delete(pass),
            HaFate::Retain => HaStore::read_remains(pass, &config)?.retain(pass),
        };
        Ok(has_work.then(|| Activity::new(Pace::GoOn, "Terminating", "Clearing the HA metadata.").into()))
    }

    fn finds_unrecorded_run(&mut self, pass: &mut Pass<'_>, ledger: &Ledger<DeploymentSpec>) -> Flow<bool> {
        self.workload.finds_unrecorded_launch(pass, ledger)
    }

    fn launch(
        &mut self,
        pass: &mut Pass<'_>,
        ledger: &mut Ledger<DeploymentSpec>,
        spec: &DeploymentSpec,
        carry: &Carry,
    ) -> Flow<Option<Progress>> {
        let launch_id = workload::launch_id(pass, ledger);
        let order = match carry {
            Carry::Direct(State::Unlocated) => return Ok(None),
            Carry::Direct(_) => Order::Together,
            Carry::HaMetadata { .. } => Order::JobManagerFirst,
        };
        if let Some(progress) = self.workload.vacate(pass, ledger, order, Some(launch_id))? {
            return Ok(Some(progress));
        }

        let config = config_of(pass, spec);
        let store = HaStore::read(pass, &config)?;
        let (id, state) = match (carry, ledger.job().job_id) {
            (Carry::Direct(state), _) => {
                (config.get(&keys::JOB_ID).unwrap_or_else(|| JobId::derive(&[&launch_id])), state.clone())
            }
            (Carry::HaMetadata { otherwise }, Some(id)) => match self.ha_state(pass, &config, Some(id))? {
                HaState::Checkpointed => (id, State::Unlocated),
                HaState::NoCheckpoint if *otherwise != State::Unlocated => (id, otherwise.clone()),
                _ => return Ok(None),
            },
            (Carry::HaMetadata { .. }, None) => return Ok(None),
        };
        if let Some(message) = store.retained_for(id) {
            return Ok(Some(Progress::Stalled(Trouble::new(ErrorType::DeploymentFailed, "RetainedState", message))));
        }

        let restored = if state == State::Unlocated { ha::newest_checkpoint(pass, &config, id)? } else { None };
        let earlier = ledger.known_checkpoint().or(pass.memory.seen_checkpoint.as_deref());
        let located = restored.and_then(|newest| locate_checkpoint(earlier, (id, newest), &config, Recency::AtLaunch));
        ledger.set_known_checkpoint(located);
        pass.memory.no_task_managers_until = Some(pass.now);
        if matches!(carry, Carry::Direct(_)) && !ledger.is_first_deployment() {
            store.delete(pass);
        } else {
            store.hand_over(pass, JobGraphs::Drop);
        }
        ledger.status.job_status.job_id = Some(id);
        ledger.store_state(&state);
        // The marker makes Flink fail, and not start empty, if the HA metadata vanishes.
        let restore = match state {
            State::Empty => None,
            State::At(path) => Some(path),
            State::Unlocated => Some(JobStatus::LAST_STATE_MARKER.into()),
        };
        self.workload.launch(pass, ledger, spec, Some(JobLaunch { id, restore })).map(Some)
    }

    fn scale_task_managers(&mut self, pass: &mut Pass<'_>, run: &Run<DeploymentSpec>) -> Flow<bool> {
        scale_task_managers(pass, &self.workload, &run.spec)
    }

    fn unhealthy(&mut self, pass: &mut Pass<'_>, run: &Run<DeploymentSpec>, job: JobId) -> Flow<Option<String>> {
        Ok(health::check(pass, &mut self.workload.status.cluster_info, run, job)?)
    }

    fn task_trouble(&self, pass: &mut Pass<'_>) -> Flow<Option<Trouble>> {
        workload::pod_trouble(pass, self.workload.look(pass, Freshness::Cached)?, Role::TaskManager)
    }

    fn tend(&mut self, pass: &mut Pass<'_>, run: &Run<DeploymentSpec>, job: JobId) -> Flow<()> {
        Ok(cluster_info::refresh(pass, &mut self.workload.status.cluster_info, &run.spec, &run.endpoint, Some(job))?)
    }
}
