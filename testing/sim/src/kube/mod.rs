//! A model of the API server: Flink's resources, with versions, finalizers and a lagging cache.

mod controllers;
mod held;
mod ingress;
mod nodes;
mod pod;
mod pullers;
mod round;
mod searchers;
mod site;
mod sites;
mod trials;

use std::collections::BTreeMap;

use drey_api::status::{CheckpointInfo, LifecycleState};
use drey_api::{Kind, Metadata, OwnerReference, Time};
use drey_core::{ActionError, AnyResource, AnyStatus, Target};
use drey_flink::ObjectKind;
pub(crate) use ingress::Ingress;
pub(crate) use pod::{BAD_IMAGE, Pod, UNREADY_IMAGE};
pub(crate) use searchers::Searchers;
use serde_json::{Value, json};
pub(crate) use site::{Site, Weather};
pub(crate) use sites::Sites;
pub(crate) use trials::Trials;

pub(crate) const FOREGROUND: &str = "foregroundDeletion";

/// A resource's kind and name. There is one namespace.
pub(crate) type Key = (Kind, String);

#[derive(Default)]
pub(crate) struct Resources {
    pub(crate) stored: BTreeMap<Key, AnyResource>,
    pub(crate) crds: Crds,
    version: u64,
}

/// Whose CRDs are installed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Crds {
    #[default]
    Current,
    Java1_14,
    Java1_6,
}

impl Crds {
    /// What the API server stores of a status.
    fn admit(self, mut status: AnyStatus) -> Result<AnyStatus, ActionError> {
        if let (AnyStatus::Deployment(status), true) = (&mut status, self != Self::Current) {
            status.conditions.clear();
        }
        if let Some(common) = status.common_mut().filter(|_| self == Self::Java1_6) {
            if common.lifecycle_state == LifecycleState::Deleting {
                return Err(ActionError::Refused("status.lifecycleState: Unsupported value".into()));
            }
            (common.observed_generation, common.job_status.upgrade_savepoint_path) = (None, None);
            common.job_status.checkpoint_info = CheckpointInfo::default();
        }
        Ok(status)
    }
}

pub(crate) fn key_of(resource: &AnyResource) -> Key {
    (resource.kind(), resource.metadata().name.clone())
}

fn metadata_mut(resource: &mut AnyResource) -> &mut Metadata {
    match resource {
        AnyResource::Deployment(resource) => &mut resource.metadata,
        AnyResource::SessionJob(resource) => &mut resource.metadata,
        AnyResource::Snapshot(resource) => &mut resource.metadata,
        AnyResource::BlueGreen(resource) => &mut resource.metadata,
    }
}

impl Resources {
    /// Grows with every change.
    pub(crate) fn version(&self) -> u64 {
        self.version
    }

    pub(crate) fn get(&self, kind: Kind, name: &str) -> Option<&AnyResource> {
        self.stored.get(&(kind, name.into()))
    }

    /// `false` if the name is taken.
    pub(crate) fn create(&mut self, mut resource: AnyResource, now: Time) -> bool {
        if self.stored.contains_key(&key_of(&resource)) {
            return false;
        }
        self.version += 1;
        let metadata = metadata_mut(&mut resource);
        metadata.namespace = "sim".into();
        metadata.uid = format!("uid-{}", self.version);
        metadata.resource_version = self.version.to_string();
        metadata.generation = 1;
        metadata.creation_timestamp = Some(now.whole_seconds());
        self.stored.insert(key_of(&resource), resource);
        true
    }

    /// Changes a resource, which goes once it is deleted and has no finalizer.
    pub(crate) fn update(&mut self, key: &Key, change: impl FnOnce(&mut AnyResource)) -> Option<AnyResource> {
        let resource = self.stored.get_mut(key)?;
        change(resource);
        self.version += 1;
        metadata_mut(resource).resource_version = self.version.to_string();
        if resource.metadata().is_deleting() && resource.metadata().finalizers.is_empty() {
            return self.stored.remove(key);
        }
        Some(resource.clone())
    }

    pub(crate) fn update_metadata(&mut self, key: &Key, change: impl FnOnce(&mut Metadata)) -> Option<AnyResource> {
        self.update(key, |resource| change(metadata_mut(resource)))
    }

    pub(crate) fn delete(&mut self, key: &Key, now: Time) {
        if self.stored.get(key).is_some_and(|resource| !resource.metadata().is_deleting()) {
            self.update_metadata(key, |metadata| {
                metadata.deletion_timestamp = Some(now.whole_seconds());
                metadata.generation += 1;
            });
        }
    }

    pub(crate) fn delete_in_foreground(&mut self, key: &Key, now: Time) {
        if self.stored.get(key).is_some_and(|resource| !resource.metadata().is_deleting()) {
            self.update_metadata(key, |metadata| metadata.finalizers.push(FOREGROUND.into()));
        }
        self.delete(key, now);
    }

    /// A merge patch of a FlinkDeployment's spec and labels.
    pub(crate) fn patch(&mut self, target: &Target, change: &Value) -> Result<(), ActionError> {
        let key = self.find(target)?.ok_or(ActionError::Conflict)?;
        self.update(&key, |resource| {
            let AnyResource::Deployment(resource) = resource else { unreachable!("only a side is patched") };
            let mut spec = json!(resource.spec.as_ref().ok());
            drey_api::json::merge(&mut spec, change["spec"].clone());
            let spec = Ok(serde_json::from_value(spec).expect("the operator writes valid specs"));
            resource.metadata.generation += i64::from(resource.spec != spec);
            resource.spec = spec;
            let labels = change["metadata"]["labels"].as_object().into_iter().flatten();
            resource
                .metadata
                .labels
                .extend(labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))));
        });
        Ok(())
    }

    /// `None` if the target is gone.
    pub(crate) fn find(&self, target: &Target) -> Result<Option<Key>, ActionError> {
        let ObjectKind::Flink(kind) = target.kind else { return Ok(None) };
        let Some(metadata) = self.get(kind, &target.name).map(AnyResource::metadata) else { return Ok(None) };
        let is_same = metadata.uid == target.uid
            && target.resource_version.as_ref().is_none_or(|version| *version == metadata.resource_version);
        if is_same { Ok(Some((kind, target.name.clone()))) } else { Err(ActionError::Conflict) }
    }

    /// Deletes those whose owner is gone.
    pub(crate) fn collect_garbage(&mut self, now: Time) {
        let is_gone = |owner: &OwnerReference| self.stored.values().all(|other| other.metadata().uid != owner.uid);
        let orphans =
            self.stored.iter().filter(|(_, resource)| resource.metadata().owner_references.iter().any(is_gone));
        for key in orphans.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.delete(&key, now);
        }
    }

    pub(crate) fn check_version(&self, seen: &AnyResource) -> Result<Key, ActionError> {
        let key = key_of(seen);
        let is_current = self
            .stored
            .get(&key)
            .is_some_and(|stored| stored.metadata().resource_version == seen.metadata().resource_version);
        if is_current { Ok(key) } else { Err(ActionError::Conflict) }
    }

    /// A write that is pruned to no change leaves the version as it is.
    pub(crate) fn write_status(&mut self, seen: &AnyResource, status: &AnyStatus) -> Result<AnyResource, ActionError> {
        let key = self.check_version(seen)?;
        let written = self.stored[&key].clone().with_status(self.crds.admit(status.clone())?);
        if written == self.stored[&key] {
            return Ok(written);
        }
        self.update(&key, |resource| *resource = written).ok_or(ActionError::Conflict)
    }
}
