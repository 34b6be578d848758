//! The state that an edit could lose. If that cannot be found out, the job is assumed to have state.

use drey_api::config::Defaults;
use drey_api::spec::{DesiredState, JobKind, UpgradeMode};
use drey_api::status::{JobState, JobStatus};
use drey_api::{Kind, options};
use drey_core::driver::World;
use drey_core::facts::Occupancy;
use drey_core::{AnyResource, Fact, Freshness, Query};
use drey_flink::rest::{Read, RestError, read};
use drey_flink::{ha, keys};
use serde::de::DeserializeOwned;

use super::rehearsal::Rehearsal;
use crate::resource::ResourceExt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Stake {
    Nothing,
    /// The job does not run, and all of its state is there.
    At(String),
    /// State that grows, or that only the HA metadata leads to.
    Held {
        newest: Option<String>,
    },
}

const UNLOCATED: Stake = Stake::Held { newest: None };

impl<W: World + Send> Rehearsal<'_, W> {
    pub(super) async fn deployment(&mut self, asker: &AnyResource, name: String) -> Option<AnyResource> {
        match self.ask(asker, &Query::Resource { kind: JobKind::Deployment, name, freshness: Freshness::Fresh }).await {
            Ok(Fact::Resource(found)) => found,
            _ => None,
        }
    }

    /// `None` if Flink gives no answer.
    async fn flink<T: DeserializeOwned>(
        &mut self,
        host: &AnyResource,
        read: Read<T>,
        defaults: &Defaults,
    ) -> Option<Result<T, RestError>> {
        match self.ask(host, &Query::Flink { endpoint: host.endpoint(defaults)?, path: read.path }).await {
            Ok(Fact::Flink(reply)) => Some(reply.parse()),
            _ => None,
        }
    }

    pub(super) async fn stake(&mut self, resource: &AnyResource, defaults: &Defaults) -> Stake {
        let host = match resource.host_name() {
            Some(name) if resource.kind() != Kind::Deployment => self.deployment(resource, name).await,
            _ => Some(resource.clone()),
        };
        let holder = host.as_ref().filter(|_| resource.kind() == Kind::BlueGreen).unwrap_or(resource);
        let recorded = holder.record().and_then(|record| record.spec.job);
        let Some((recorded, job)) = recorded.zip(holder.common_status().map(|status| &status.job_status)) else {
            return Stake::Nothing;
        };
        let is_stopped = recorded.state == DesiredState::Suspended;
        let stored = match job.restore_path() {
            _ if is_stopped && recorded.upgrade_mode == UpgradeMode::LastState => UNLOCATED,
            // Flink has deleted the checkpoints of a job that ran to its end.
            Some(JobStatus::LAST_STATE_MARKER) if !is_stopped && job.state == Some(JobState::Finished) => {
                Stake::Nothing
            }
            Some(JobStatus::LAST_STATE_MARKER) => UNLOCATED,
            Some(path) => Stake::At(path.into()),
            None => Stake::Nothing,
        };
        let is_live = !is_stopped && !job.has_ended() && job.start_time.is_some();
        let (Some(host), Some(id)) = (&host, job.job_id.filter(|_| is_live)) else { return stored };

        let keeps_state = resource.job_spec().is_some_and(|job| job.upgrade_mode != UpgradeMode::Stateless);
        let may_have_checkpoints = match self.flink(host, read::checkpoints(id), defaults).await {
            Some(Ok(statistics)) => match statistics.newest().and_then(|newest| newest.path) {
                Some(path) => return Stake::Held { newest: Some(path) },
                None => false,
            },
            Some(Err(error)) if error.is_checkpointing_off() => false,
            _ => {
                let mut config = host.config_for(&host.deployed_spec().unwrap_or_default(), defaults);
                config.overlay(&resource.own_config());
                config.has(&keys::CHECKPOINT_DIR)
            }
        };
        if keeps_state || may_have_checkpoints || stored != Stake::Nothing { UNLOCATED } else { Stake::Nothing }
    }

    /// Whether a session cluster has jobs whose state does not outlast its restart.
    pub(super) async fn forgets_jobs(&mut self, old: &AnyResource, new: &AnyResource, defaults: &Defaults) -> bool {
        let (Some(deployed), Some(next)) = (old.deployed_spec(), new.cluster_spec()) else { return false };
        let configs = (old.config_for(&deployed, defaults), new.config_for(next, defaults));
        let versions = deployed.flink_version.zip(next.flink_version);
        let has_ha =
            versions.is_some_and(|versions| ha::carries_over((&configs.0, versions.0), (&configs.1, versions.1)));
        let Ok(Fact::SessionJobs(mut managed)) = self.ask(old, &Query::SessionJobs(Freshness::Fresh)).await else {
            return true;
        };
        managed.retain(|job| job.occupancy != Occupancy::AtRest);
        let are_stopped = configs.1.get(&options::STOP_SESSION_JOBS);
        if are_stopped && managed.iter().any(|job| job.is_stateless) {
            return true;
        }
        let is_stopped = |id| are_stopped && managed.iter().any(|job| job.job == Some(id));
        !has_ha
            && match self.flink(old, read::jobs(), defaults).await {
                Some(Ok(listed)) => listed.jobs.iter().any(|job| !job.state().is_terminal() && !is_stopped(job.jid)),
                _ => !managed.is_empty(),
            }
    }
}
