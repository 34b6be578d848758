//! What only the commands need of a resource.

use drey_api::config::{Config, Defaults};
use drey_api::record::Record;
use drey_api::spec::DeploymentSpec;
use drey_api::{Kind, Metadata};
use drey_core::AnyResource;
use drey_core::redact::Redactor;
use drey_flink::layered;
use drey_flink::rest::Endpoint;

pub trait ResourceExt {
    fn metadata_mut(&mut self) -> &mut Metadata;

    /// What was last acted on. A session job's spec has a subset of these fields.
    fn record(&self) -> Option<Record<DeploymentSpec>>;

    /// The operator's defaults, with what `spec` says on top.
    fn config_for(&self, spec: &DeploymentSpec, defaults: &Defaults) -> Config;

    /// The REST Service of a FlinkDeployment that has been deployed.
    fn endpoint(&self, defaults: &Defaults) -> Option<Endpoint>;

    /// Where the spec of its job is, below `spec`.
    fn job_prefix(&self) -> &'static [&'static str];

    /// Knows its secrets, and those of `host`, the FlinkDeployment that runs its job.
    fn redactor(&self, host: &AnyResource, defaults: &Defaults) -> Redactor;
}

impl ResourceExt for AnyResource {
    fn metadata_mut(&mut self) -> &mut Metadata {
        match self {
            Self::Deployment(resource) => &mut resource.metadata,
            Self::SessionJob(resource) => &mut resource.metadata,
            Self::Snapshot(resource) => &mut resource.metadata,
            Self::BlueGreen(resource) => &mut resource.metadata,
        }
    }

    fn record(&self) -> Option<Record<DeploymentSpec>> {
        Record::parse("status", self.common_status()?.reconciliation_status.last_reconciled_spec.as_ref()?).ok()
    }

    fn config_for(&self, spec: &DeploymentSpec, defaults: &Defaults) -> Config {
        layered(defaults.resolve(&self.metadata().namespace, spec.flink_version), &spec.flink_configuration)
    }

    fn endpoint(&self, defaults: &Defaults) -> Option<Endpoint> {
        let config = self.config_for(&self.deployed_spec()?, defaults);
        Some(Endpoint::new(&self.metadata().namespace, &self.metadata().name, &config))
    }

    fn job_prefix(&self) -> &'static [&'static str] {
        if self.kind() == Kind::BlueGreen { &["template", "spec"] } else { &[] }
    }

    fn redactor(&self, host: &AnyResource, defaults: &Defaults) -> Redactor {
        let (mut redactor, deployed) = (Redactor::default(), host.deployed_spec().unwrap_or_default());
        redactor.learn(&host.config_for(&deployed, defaults), &[]);
        // After an edit, the pods still have the secrets of the spec that they were started with.
        redactor.learn_spec(&deployed);
        redactor.learn_resource(host);
        redactor.learn_resource(self);
        redactor
    }
}
