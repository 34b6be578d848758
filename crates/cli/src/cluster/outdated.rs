//! Compares a running cluster's configuration with the operator's present defaults.

use drey_api::Kind;
use drey_api::config::Defaults;
use drey_api::spec::DesiredState;
use drey_client::{ApiError, Location};
use drey_core::AnyResource;
use drey_explain::outdated::{config_map_name, mounted_config, outdated_keys};
use drey_flink::ObjectKind;

use super::connection::Cluster;

impl Cluster {
    /// The defaults that a restart of `resource` would bring. `host` is the FlinkDeployment that runs its job.
    /// A session job has none, since they are its cluster's.
    pub(crate) async fn outdated_defaults(
        &self,
        resource: &AnyResource,
        host: &AnyResource,
        defaults: &Defaults,
    ) -> Result<Vec<String>, ApiError> {
        let spec = host.deployed_spec().filter(|_| resource.kind() != Kind::SessionJob);
        let Some(spec) = spec.filter(|it| it.job.as_ref().is_none_or(|job| job.state == DesiredState::Running)) else {
            return Ok(Vec::new());
        };
        let metadata = host.metadata();
        let location = Location::object(ObjectKind::ConfigMap, &metadata.namespace, &config_map_name(&metadata.name));
        let running = self.get(&location).await?.and_then(|map| mounted_config(&map));
        Ok(running.map(|running| outdated_keys(metadata, &spec, defaults, &running)).unwrap_or_default())
    }
}
