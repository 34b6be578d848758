//! A resource of any of the four kinds, and the parts that they have in common.

use drey_api::config::Config;
use drey_api::spec::{DeploymentSpec, JobSpec, SessionJobSpec};
use drey_api::status::{BlueGreenStatus, CommonStatus, DeploymentStatus, SnapshotStatus};
use drey_api::{
    FlinkBlueGreenDeployment, FlinkDeployment, FlinkSessionJob, FlinkStateSnapshot, FlinkVersion, Kind, Metadata,
    ResourceRef,
};
use serde::Serialize;

use crate::blue_green::Colour;
use crate::diff::Comparable;
use crate::ledger::Ledger;

#[derive(Clone, Debug, PartialEq)]
pub enum AnyResource {
    Deployment(Box<FlinkDeployment>),
    SessionJob(Box<FlinkSessionJob>),
    Snapshot(Box<FlinkStateSnapshot>),
    BlueGreen(Box<FlinkBlueGreenDeployment>),
}

impl AnyResource {
    pub fn from_json(kind: Kind, json: &str) -> Result<Self, serde_json::Error> {
        Ok(match kind {
            Kind::Deployment => Self::Deployment(Box::new(FlinkDeployment::from_json(json)?)),
            Kind::SessionJob => Self::SessionJob(Box::new(FlinkSessionJob::from_json(json)?)),
            Kind::Snapshot => Self::Snapshot(Box::new(FlinkStateSnapshot::from_json(json)?)),
            Kind::BlueGreen => Self::BlueGreen(Box::new(FlinkBlueGreenDeployment::from_json(json)?)),
        })
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Deployment(_) => Kind::Deployment,
            Self::SessionJob(_) => Kind::SessionJob,
            Self::Snapshot(_) => Kind::Snapshot,
            Self::BlueGreen(_) => Kind::BlueGreen,
        }
    }

    pub fn metadata(&self) -> &Metadata {
        match self {
            Self::Deployment(resource) => &resource.metadata,
            Self::SessionJob(resource) => &resource.metadata,
            Self::Snapshot(resource) => &resource.metadata,
            Self::BlueGreen(resource) => &resource.metadata,
        }
    }

    pub fn reference(&self) -> ResourceRef {
        ResourceRef::new(self.kind(), &self.metadata().namespace, &self.metadata().name)
    }

    /// A canary tests the operator's own watch, and has no cluster and no status. The label does not
    /// make one of a resource that was deployed, or whose finalizer has to be removed.
    pub fn is_canary(&self) -> bool {
        let label = self.metadata().label("flink.apache.org/canary");
        let was_deployed = |status: &CommonStatus| status.reconciliation_status.last_reconciled_spec.is_some();
        matches!(self.kind(), Kind::Deployment | Kind::SessionJob)
            && label.is_some_and(|value| value.eq_ignore_ascii_case("true"))
            && !self.metadata().is_deleting()
            && !self.common_status().is_some_and(was_deployed)
    }

    pub fn as_session_job(&self) -> Option<&FlinkSessionJob> {
        if let Self::SessionJob(job) = self { Some(job) } else { None }
    }

    pub fn restart_nonce(&self) -> Option<i64> {
        match self {
            Self::Deployment(resource) => resource.spec.as_ref().ok()?.restart_nonce,
            Self::SessionJob(resource) => resource.spec.as_ref().ok()?.restart_nonce,
            Self::Snapshot(_) | Self::BlueGreen(_) => None,
        }
    }

    pub fn flink_version(&self) -> Option<FlinkVersion> {
        self.cluster_spec()?.flink_version
    }

    /// The resource's own spec, or a blue/green deployment's template.
    pub fn cluster_spec(&self) -> Option<&DeploymentSpec> {
        match self {
            Self::Deployment(resource) => resource.spec.as_ref().ok(),
            Self::BlueGreen(resource) => resource.spec.as_ref().ok()?.deployment(),
            Self::SessionJob(_) | Self::Snapshot(_) => None,
        }
    }

    pub fn job_spec(&self) -> Option<&JobSpec> {
        match self {
            Self::SessionJob(resource) => resource.spec.as_ref().ok()?.job.as_ref(),
            _ => self.cluster_spec()?.job.as_ref(),
        }
    }

    /// The resource's `flinkConfiguration`, flattened.
    pub fn own_config(&self) -> Config {
        match self {
            Self::Deployment(resource) => resource.own_options().flatten(),
            Self::SessionJob(resource) => resource.own_options().flatten(),
            _ => self.cluster_spec().map(|spec| spec.flink_configuration.flatten()).unwrap_or_default(),
        }
    }

    pub fn common_status(&self) -> Option<&CommonStatus> {
        match self {
            Self::Deployment(resource) => Some(&resource.stored_status()?.common),
            Self::SessionJob(resource) => resource.stored_status(),
            Self::Snapshot(_) | Self::BlueGreen(_) => None,
        }
    }

    /// The spec of the current run or, once that is stopped, of the next. A session job's has a subset of the fields.
    pub fn deployed_spec(&self) -> Option<DeploymentSpec> {
        Ledger::open(self.common_status()?.clone()).ok()?.deployed()
    }

    /// Whether the status has recorded all that the spec asks for.
    pub fn is_acted_on(&self) -> bool {
        fn check<Spec: Comparable>(spec: Option<&Spec>, status: Option<&CommonStatus>) -> Option<bool> {
            let ledger = Ledger::<Spec>::open(status?.clone()).ok()?;
            Some(ledger.recorded().is_some() && ledger.edit_to(spec?).is_none())
        }
        match self {
            Self::Deployment(resource) => check(resource.spec.as_ref().ok(), self.common_status()),
            Self::SessionJob(resource) => check(resource.spec.as_ref().ok(), self.common_status()),
            Self::Snapshot(_) | Self::BlueGreen(_) => None,
        }
        .unwrap_or(false)
    }

    /// The FlinkDeployment whose JobManager has this resource's job.
    pub fn host_name(&self) -> Option<String> {
        match self {
            Self::Deployment(resource) => Some(resource.metadata.name.clone()),
            Self::SessionJob(job) => cluster_of(job),
            Self::BlueGreen(pair) => {
                Some(Colour::serving(pair.stored_status()?.blue_green_state?).side_of(&pair.metadata.name))
            }
            Self::Snapshot(_) => None,
        }
    }

    /// The resource as it is once `status` has been stored.
    pub fn with_status(mut self, status: AnyStatus) -> Self {
        match (&mut self, status) {
            (Self::Deployment(resource), AnyStatus::Deployment(status)) => resource.status = Ok(Some(*status)),
            (Self::SessionJob(resource), AnyStatus::SessionJob(status)) => resource.status = Ok(Some(*status)),
            (Self::Snapshot(resource), AnyStatus::Snapshot(status)) => resource.status = Ok(Some(status)),
            (Self::BlueGreen(resource), AnyStatus::BlueGreen(status)) => resource.status = Ok(Some(*status)),
            (resource, AnyStatus::ErrorOnly { error }) => resource.set_error(error),
            _ => unreachable!("each kind of resource has its own kind of status"),
        }
        self
    }

    /// A status that cannot be read stays as it is.
    fn set_error(&mut self, error: String) {
        let field = match self {
            Self::Deployment(it) => it.status.as_mut().map(|it| &mut it.get_or_insert_default().common.error),
            Self::SessionJob(it) => it.status.as_mut().map(|it| &mut it.get_or_insert_default().error),
            Self::Snapshot(it) => it.status.as_mut().map(|it| &mut it.get_or_insert_default().error),
            Self::BlueGreen(it) => it.status.as_mut().map(|it| &mut it.get_or_insert_default().error),
        };
        if let Ok(field) = field {
            *field = Some(error);
        }
    }

    /// The stored status, if there is a readable one.
    pub fn status(&self) -> Option<AnyStatus> {
        match self {
            Self::Deployment(resource) => resource.stored_status().cloned().map(AnyStatus::from),
            Self::SessionJob(resource) => resource.stored_status().cloned().map(Box::new).map(AnyStatus::SessionJob),
            Self::Snapshot(resource) => resource.stored_status().cloned().map(AnyStatus::Snapshot),
            Self::BlueGreen(resource) => resource.stored_status().cloned().map(Box::new).map(AnyStatus::BlueGreen),
        }
    }
}

/// The name of the job's cluster. Once the job is deployed, an edit cannot change it.
pub fn cluster_of(resource: &FlinkSessionJob) -> Option<String> {
    let ledger = resource.stored_status().and_then(|status| Ledger::<SessionJobSpec>::open(status.clone()).ok());
    ledger.as_ref().and_then(Ledger::recorded).or(resource.spec.as_ref().ok())?.deployment_name.clone()
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum AnyStatus {
    Deployment(Box<DeploymentStatus>),
    SessionJob(Box<CommonStatus>),
    Snapshot(SnapshotStatus),
    BlueGreen(Box<BlueGreenStatus>),
    /// For a status that cannot be read or stored: the error is set, and every other field is left alone.
    ErrorOnly {
        error: String,
    },
}

impl AnyStatus {
    /// The part that the two kinds of job share.
    pub fn common(&self) -> Option<&CommonStatus> {
        match self {
            Self::Deployment(status) => Some(&status.common),
            Self::SessionJob(status) => Some(status),
            Self::Snapshot(_) | Self::BlueGreen(_) | Self::ErrorOnly { .. } => None,
        }
    }

    pub fn common_mut(&mut self) -> Option<&mut CommonStatus> {
        match self {
            Self::Deployment(status) => Some(&mut status.common),
            Self::SessionJob(status) => Some(status),
            Self::Snapshot(_) | Self::BlueGreen(_) | Self::ErrorOnly { .. } => None,
        }
    }

    pub(crate) fn error(&self) -> Option<&str> {
        match self {
            Self::Deployment(status) => status.common.error.as_deref(),
            Self::SessionJob(status) => status.error.as_deref(),
            Self::Snapshot(status) => status.error.as_deref(),
            Self::BlueGreen(status) => status.error.as_deref(),
            Self::ErrorOnly { error } => Some(error),
        }
    }
}

impl From<DeploymentStatus> for AnyStatus {
    fn from(status: DeploymentStatus) -> Self {
        Self::Deployment(Box::new(status))
    }
}
