//! The session cluster that a job names, as its own status describes it.

use drey_api::config::Config;
use drey_api::spec::{DeploymentSpec, FlinkConfiguration, JobKind};
use drey_api::status::JobManagerState;
use drey_api::{FlinkDeployment, FlinkVersion, Time};
use drey_flink::rest::Endpoint;
use drey_flink::{layered, names};

use crate::deployment::{config_at_launch, config_of};
use crate::ledger::Ledger;
use crate::lifecycle::RestartNotice;
use crate::observation::Memo;
use crate::pass::{Flow, Pass};
use crate::{AnyResource, Freshness};

pub(crate) struct SessionCluster<'a> {
    pub(crate) name: String,
    /// `None` if there is no such FlinkDeployment.
    pub(crate) resource: Option<&'a FlinkDeployment>,
    /// The spec that the cluster runs or, before its first launch, the one that is asked for.
    pub(crate) spec: DeploymentSpec,
    pub(crate) config: Config,
    pub(super) notice: Option<RestartNotice>,
    /// When the cluster was last launched or changed.
    pub(super) changed_at: Time,
    is_between_runs: bool,
}

impl<'a> SessionCluster<'a> {
    pub(crate) fn find(pass: &Pass<'a>, name: &str, freshness: Freshness) -> Flow<Self> {
        let found =
            if names::is_valid_cluster_id(name) { pass.resource(JobKind::Deployment, name, freshness)? } else { None };
        let resource = if let Some(AnyResource::Deployment(resource)) = found { Some(&**resource) } else { None };
        let work = || {
            let ledger =
                resource.and_then(|it| Ledger::<DeploymentSpec>::open(it.stored_status()?.common.clone()).ok());
            let desired = resource.and_then(|it| it.spec.as_ref().ok());
            let spec = ledger.as_ref().and_then(Ledger::deployed).or_else(|| desired.cloned()).unwrap_or_default();
            let changes_version = desired.is_some_and(|desired| desired.flink_version != spec.flink_version);
            // A cluster that is being deleted does not restart.
            let token = ledger
                .as_ref()
                .and_then(Ledger::restart_notice)
                .filter(|_| resource.is_some_and(|it| !it.metadata.is_deleting()));
            let changed_at = ledger.as_ref().map(Ledger::changed_at).unwrap_or_default();
            let is_between_runs = ledger.as_ref().is_some_and(|it| it.lifecycle().is_between_runs());
            let config = ledger.map_or_else(|| config_of(pass, &spec), |it| config_at_launch(pass, &it, &spec));
            (config, spec, token.map(|token| RestartNotice { token, changes_version }), changed_at, is_between_runs)
        };
        let (config, spec, notice, changed_at, is_between_runs) =
            (*pass.observation.once(Memo::SessionCluster(freshness), work)).clone();
        // No job stops for a notice that only a stale cache has.
        if notice.is_some() && freshness == Freshness::Cached {
            return Self::find(pass, name, Freshness::Fresh);
        }
        Ok(Self { name: name.into(), resource, spec, config, notice, changed_at, is_between_runs })
    }

    pub(crate) fn version(&self) -> FlinkVersion {
        self.spec.flink_version.unwrap_or(FlinkVersion::OLDEST)
    }

    /// A job's own options cannot point it at another address.
    pub(crate) fn endpoint(&self, pass: &Pass<'_>) -> Endpoint {
        Endpoint::new(&pass.metadata.namespace, &self.name, &self.config)
    }

    /// A job inherits the options of its cluster's current spec.
    pub(crate) fn current_options(&self, pass: &Pass<'_>, own: &FlinkConfiguration) -> Config {
        let current = self.resource.and_then(|resource| resource.spec.as_ref().ok());
        layered(current.map_or_else(|| self.config.clone(), |spec| config_of(pass, spec)), own)
    }

    pub(super) fn job_manager(&self) -> Option<JobManagerState> {
        self.resource?.stored_status()?.job_manager_deployment_status
    }

    /// Whether the cluster's JobManager is about to be replaced. It may still be up.
    pub(super) fn is_restarting(&self) -> bool {
        self.is_between_runs && !self.is_deleting()
    }

    pub(super) fn is_deleting(&self) -> bool {
        self.resource.is_some_and(|resource| resource.metadata.is_deleting())
    }
}
