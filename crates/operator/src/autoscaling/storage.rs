//! The ConfigMap that holds a job's autoscaler state.

use drey_autoscaler::{ConfigMap, State};
use drey_client::{Api, ApiError, Location};
use drey_core::AnyResource;
use drey_flink::ObjectKind;
use http::Method;

pub(crate) struct Stored {
    pub(super) state: State,
    name: String,
    /// `None` if there is no such ConfigMap.
    version: Option<String>,
}

impl Stored {
    /// A FlinkDeployment and a FlinkSessionJob may have the same name, so the owner is checked.
    pub(super) async fn load(api: &Api, resource: &AnyResource) -> Result<Self, ApiError> {
        let (kind, metadata) = (resource.kind(), resource.metadata());
        let mut free = None;
        for name in ConfigMap::names(kind, &metadata.name) {
            let reply =
                api.get_if_present(&Location::object(ObjectKind::ConfigMap, &metadata.namespace, &name)).await?;
            let found: Option<ConfigMap> = reply.map(|reply| serde_json::from_slice(&reply)).transpose()?;
            let version = found.as_ref().map(|map| map.metadata.resource_version.clone());
            match found {
                Some(map) if map.belongs_to(metadata) => {
                    let (state, damaged) = State::decode(&map.data);
                    for key in damaged {
                        tracing::warn!("`{key}` in ConfigMap {name} cannot be read, and is dropped");
                    }
                    return Ok(Self { state, name, version });
                }
                Some(map) if !map.metadata.owner_references.iter().any(|owner| owner.kind == kind.as_str()) => {}
                // The ConfigMap is absent, or belongs to an earlier resource of this name.
                _ => free = free.or(Some(Self { state: State::default(), name, version })),
            }
        }
        free.ok_or_else(|| ApiError::Unanswered("both possible names of the autoscaler's ConfigMap are taken".into()))
    }

    pub(super) async fn save(&mut self, api: &Api, resource: &AnyResource) -> Result<(), ApiError> {
        let (kind, metadata) = (resource.kind(), resource.metadata());
        let object = ConfigMap::object(&self.name, kind, metadata, &self.state, self.version.as_deref());
        let all = Location::collection(ObjectKind::ConfigMap, Some(&metadata.namespace));
        let reply = match self.version {
            Some(_) => api.send(Method::PUT, &all.join(&self.name), &object).await?,
            None => api.send(Method::POST, &all, &object).await?,
        };
        self.version = Some(serde_json::from_slice::<ConfigMap>(&reply)?.metadata.resource_version);
        self.state.mark_saved();
        Ok(())
    }
}
