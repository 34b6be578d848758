//! The little that the metrics keep of a resource's status.

use drey_api::spec::{SnapshotSpec, SnapshotType};
use drey_api::status::{BlueGreenState, JobManagerState, JobState, LifecycleState, SnapshotState};
use drey_api::{FlinkBlueGreenDeployment, FlinkDeployment, FlinkSessionJob, FlinkStateSnapshot, Kind, Resource, Time};

use super::lifecycle::State;

/// A Flink version is whatever a tenant's JobManager says, and it becomes a label.
const MAX_VERSION_CHARS: usize = 64;

/// Made `from` a resource of any kind, which can then be dropped.
#[derive(Clone, Debug, PartialEq)]
pub struct ObservedStatus {
    pub(super) created: Option<Time>,
    /// `None` if the status cannot be read, which says nothing about the resource.
    pub(super) standing: Option<Standing>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Standing {
    Deployment(LifecycleState, Cluster),
    SessionJob(LifecycleState),
    Snapshot(SnapshotType, SnapshotState),
    BlueGreen(BlueGreenState, Option<JobState>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Cluster {
    pub(super) job_manager: Option<JobManagerState>,
    pub(super) version: Option<Box<str>>,
    pub(super) cpu: f64,
    pub(super) memory: u64,
    pub(super) state_size: u64,
}

impl Standing {
    /// That of a resource without a status.
    pub(super) fn new(kind: Kind) -> Self {
        match kind {
            Kind::Deployment => Self::Deployment(LifecycleState::Created, Cluster::default()),
            Kind::SessionJob => Self::SessionJob(LifecycleState::Created),
            Kind::Snapshot => Self::Snapshot(SnapshotType::Savepoint, SnapshotState::TriggerPending),
            Kind::BlueGreen => Self::BlueGreen(BlueGreenState::InitializingBlue, None),
        }
    }

    pub(super) const fn kind(&self) -> Kind {
        match self {
            Self::Deployment(..) => Kind::Deployment,
            Self::SessionJob(_) => Kind::SessionJob,
            Self::Snapshot(..) => Kind::Snapshot,
            Self::BlueGreen(..) => Kind::BlueGreen,
        }
    }

    pub(super) const fn state(&self) -> Option<State> {
        match *self {
            Self::Deployment(state, _) | Self::SessionJob(state) => Some(State::Job(state)),
            Self::BlueGreen(state, _) => Some(State::BlueGreen(state)),
            Self::Snapshot(..) => None,
        }
    }

    pub(super) const fn is_failing_blue_green(&self) -> bool {
        matches!(self, Self::BlueGreen(_, Some(JobState::Failing)))
    }
}

impl ObservedStatus {
    fn of<Spec, Status: Default>(resource: &Resource<Spec, Status>, standing: impl Fn(&Status) -> Standing) -> Self {
        let status = resource.status.as_ref().ok();
        let standing = status.map(|status| status.as_ref().map_or_else(|| standing(&Status::default()), &standing));
        Self { created: resource.metadata.creation_timestamp, standing }
    }
}

impl From<&FlinkDeployment> for ObservedStatus {
    fn from(deployment: &FlinkDeployment) -> Self {
        Self::of(deployment, |status| {
            let info = |key| status.cluster_info.get(key).map(|text| text.trim()).filter(|text| !text.is_empty());
            let bytes = |key| info(key).and_then(|text| text.parse().ok()).unwrap_or(0);
            let cpu = info("total-cpu").and_then(|text| text.parse::<f64>().ok());
            let cluster = Cluster {
                job_manager: status.job_manager_deployment_status,
                version: info("flink-version").map(|text| text.chars().take(MAX_VERSION_CHARS).collect()),
                cpu: cpu.filter(|cpu| cpu.is_finite() && *cpu > 0.0).unwrap_or(0.0),
                memory: bytes("total-memory"),
                state_size: bytes("state-size"),
            };
            Standing::Deployment(status.common.lifecycle_state, cluster)
        })
    }
}

impl From<&FlinkSessionJob> for ObservedStatus {
    fn from(job: &FlinkSessionJob) -> Self {
        Self::of(job, |status| Standing::SessionJob(status.lifecycle_state))
    }
}

impl From<&FlinkStateSnapshot> for ObservedStatus {
    fn from(snapshot: &FlinkStateSnapshot) -> Self {
        let snapshot_type = snapshot.spec.as_ref().map_or(SnapshotType::Savepoint, SnapshotSpec::snapshot_type);
        Self::of(snapshot, |status| Standing::Snapshot(snapshot_type, status.state))
    }
}

impl From<&FlinkBlueGreenDeployment> for ObservedStatus {
    fn from(deployment: &FlinkBlueGreenDeployment) -> Self {
        Self::of(deployment, |status| {
            let state = status.blue_green_state.unwrap_or(BlueGreenState::InitializingBlue);
            Standing::BlueGreen(state, status.job_status.state)
        })
    }
}
