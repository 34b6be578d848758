//! What users write.
//!
//! Fields are declared, and so serialized, in the Java operator's order and with its `null`s,
//! because these types are also stored in `lastReconciledSpec`. Their doc comments become the
//! descriptions in the CRDs.

mod blue_green;
mod deployment;
mod embedded;
mod flink_configuration;
mod job;
mod session_job;
mod snapshot;
mod text;

pub use blue_green::{BlueGreenSpec, DeploymentTemplate};
pub use deployment::{DeploymentSpec, IngressSpec, JobManagerSpec, Mode, ProcessResource, TaskManagerSpec};
pub use embedded::{IngressTls, PodTemplate, QuantityText, ResourceRequirements};
pub use flink_configuration::FlinkConfiguration;
pub use job::{DesiredState, JobSpec, UpgradeMode};
pub use session_job::SessionJobSpec;
pub use snapshot::{CheckpointSpec, JobKind, JobReference, SavepointFormat, SavepointSpec, SnapshotSpec, SnapshotType};
pub use text::non_blank;

/// The part that FlinkDeployment and FlinkSessionJob have in common.
pub trait FlinkSpec:
    Clone + PartialEq + std::fmt::Debug + Send + Sync + 'static + serde::Serialize + serde::de::DeserializeOwned
{
    const KIND: JobKind;

    fn job(&self) -> Option<&JobSpec>;
    fn job_mut(&mut self) -> Option<&mut JobSpec>;
    fn restart_nonce(&self) -> Option<i64>;
    fn flink_configuration(&self) -> &FlinkConfiguration;
    fn flink_configuration_mut(&mut self) -> &mut FlinkConfiguration;
    /// Itself, if it describes a cluster.
    fn cluster(&self) -> Option<&DeploymentSpec>;
}

macro_rules! impl_flink_spec {
    ($spec:ty, $kind:expr, $cluster:expr) => {
        impl FlinkSpec for $spec {
            const KIND: JobKind = $kind;

            fn job(&self) -> Option<&JobSpec> {
                self.job.as_ref()
            }

            fn job_mut(&mut self) -> Option<&mut JobSpec> {
                self.job.as_mut()
            }

            fn restart_nonce(&self) -> Option<i64> {
                self.restart_nonce
            }

            fn flink_configuration(&self) -> &FlinkConfiguration {
                &self.flink_configuration
            }

            fn flink_configuration_mut(&mut self) -> &mut FlinkConfiguration {
                &mut self.flink_configuration
            }

            fn cluster(&self) -> Option<&DeploymentSpec> {
                $cluster(self)
            }
        }
    };
}

impl_flink_spec!(DeploymentSpec, JobKind::Deployment, Some);
impl_flink_spec!(SessionJobSpec, JobKind::SessionJob, |_| None);
