//! The job that a snapshot names, as its own status describes it.

use drey_api::config::Config;
use drey_api::spec::{DeploymentSpec, FlinkConfiguration, FlinkSpec, SessionJobSpec, SnapshotSpec};
use drey_api::status::{CommonStatus, JobState};
use drey_api::{FlinkVersion, JobId, Kind};
use drey_flink::rest::Endpoint;
use drey_flink::{keys, layered};

use crate::deployment::{config_at_launch, config_of};
use crate::ledger::Ledger;
use crate::pass::{Flow, Pass};
use crate::session_job::SessionCluster;
use crate::{AnyResource, Colour, Freshness};

/// The application or session job that `spec.jobReference` names.
pub(super) struct ReferencedJob {
    pub(super) phase: JobPhase,
    pub(super) endpoint: Endpoint,
    pub(super) config: Config,
    pub(super) version: FlinkVersion,
    pub(super) savepoint_directory: Option<String>,
    /// The path that the job was restored from, or will be restored from.
    pub(super) restore_path: Option<String>,
    /// See [`Ledger::has_unnamed_origin`].
    pub(super) has_unnamed_origin: bool,
    /// Of a blue/green side: the name of the other side, which may not exist.
    pub(super) sibling: Option<String>,
}

/// The job's state, as far as a snapshot depends on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JobPhase {
    Running(JobId),
    /// The job may be running. Its status does not say, because its JobManager does not answer.
    Unknown(JobId),
    /// The job is starting, restarting or stopping.
    Transitional(JobId),
    Ended(JobId),
    NotDeployed,
}

impl JobPhase {
    pub(super) fn job(self) -> Option<JobId> {
        match self {
            Self::Running(job) | Self::Unknown(job) | Self::Transitional(job) | Self::Ended(job) => Some(job),
            Self::NotDeployed => None,
        }
    }

    fn of<Spec: FlinkSpec>(ledger: &Ledger<Spec>) -> Self {
        let Some(job) = ledger.job().job_id.filter(|_| ledger.lifecycle().has_run()) else {
            return Self::NotDeployed;
        };
        match ledger.job().state {
            Some(JobState::Running) => Self::Running(job),
            Some(JobState::Reconciling) | None => Self::Unknown(job),
            Some(state) if state.is_terminal() => Self::Ended(job),
            Some(_) => Self::Transitional(job),
        }
    }
}

/// A status that cannot be read describes no job.
fn ledger_of<Spec: FlinkSpec>(status: Option<&CommonStatus>) -> Option<Ledger<Spec>> {
    Ledger::open(status?.clone()).ok()
}

impl ReferencedJob {
    pub(super) fn find(pass: &mut Pass<'_>, spec: &SnapshotSpec, freshness: Freshness) -> Flow<Option<Self>> {
        let Some((kind, name)) = spec.job_reference.as_ref().and_then(|job| job.kind.zip(job.name.as_deref())) else {
            return Ok(None);
        };
        Ok(match pass.resource(kind, name, freshness)? {
            Some(AnyResource::Deployment(resource)) => {
                let ledger = ledger_of::<DeploymentSpec>(resource.stored_status().map(|status| &status.common));
                let spec = ledger.as_ref().and_then(Ledger::deployed).unwrap_or_default();
                let config =
                    ledger.as_ref().map_or_else(|| config_of(pass, &spec), |it| config_at_launch(pass, it, &spec));
                let endpoint = Endpoint::new(&resource.metadata.namespace, name, &config);
                let version = spec.flink_version.unwrap_or(FlinkVersion::OLDEST);
                let parent = resource.metadata.owner_references.iter().find(|it| it.kind == Kind::BlueGreen.as_str());
                let sibling = parent.and_then(|parent| Colour::sibling_of(name, &parent.name));
                Some(Self {
                    sibling,
                    ..Self::new(pass, ledger.as_ref(), resource.own_options(), endpoint, config, version)
                })
            }
            Some(AnyResource::SessionJob(resource)) => {
                let ledger = ledger_of::<SessionJobSpec>(resource.stored_status());
                let spec = ledger.as_ref().and_then(Ledger::deployed).unwrap_or_default();
                let cluster =
                    SessionCluster::find(pass, spec.deployment_name.as_deref().unwrap_or_default(), freshness)?;
                let (endpoint, version) = (cluster.endpoint(pass), cluster.version());
                let config = layered(cluster.config, &spec.flink_configuration);
                Some(Self::new(pass, ledger.as_ref(), resource.own_options(), endpoint, config, version))
            }
            Some(AnyResource::Snapshot(_) | AnyResource::BlueGreen(_)) | None => None,
        })
    }

    fn new<Spec: FlinkSpec>(
        pass: &mut Pass<'_>,
        ledger: Option<&Ledger<Spec>>,
        current: &FlinkConfiguration,
        endpoint: Endpoint,
        config: Config,
        version: FlinkVersion,
    ) -> Self {
        if let Some(spec) = ledger.and_then(Ledger::recorded) {
            pass.keep_secrets_of(spec);
        }
        Self {
            phase: ledger.map_or(JobPhase::NotDeployed, JobPhase::of),
            savepoint_directory: current
                .flatten()
                .get(&keys::SAVEPOINT_DIR)
                .or_else(|| config.get(&keys::SAVEPOINT_DIR)),
            restore_path: ledger.and_then(Ledger::restored_path).map(str::to_owned),
            has_unnamed_origin: ledger.is_some_and(Ledger::has_unnamed_origin),
            sibling: None,
            endpoint,
            config,
            version,
        }
    }
}
