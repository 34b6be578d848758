//! The rules that a spec must meet. The operator and every other check use these same functions,
//! and each reports all that it finds.

mod locks;
mod specs;

use drey_api::config::Defaults;
use drey_api::{FlinkDeployment, Problems};
pub use specs::{deployment, session_job, snapshot};

use crate::AnyResource;
pub use crate::blue_green::problems as blue_green;

/// `cluster` is a session job's, if it is known.
pub fn resource(resource: &AnyResource, cluster: Option<&FlinkDeployment>, defaults: &Defaults) -> Problems {
    let metadata = resource.metadata();
    let found = match resource {
        AnyResource::Deployment(it) => {
            it.spec.as_ref().map(|spec| deployment(metadata, spec, defaults, it.stored_status()))
        }
        AnyResource::SessionJob(it) => {
            it.spec.as_ref().map(|spec| session_job(metadata, spec, cluster, defaults, it.stored_status()))
        }
        AnyResource::BlueGreen(it) => it.spec.as_ref().map(|spec| blue_green(metadata, spec, defaults)),
        AnyResource::Snapshot(it) => it.spec.as_ref().map(snapshot),
    };
    found.unwrap_or_else(|undecodable| undecodable.problem.clone().into())
}
