//! The objects of one launch.

use std::collections::BTreeSet;

use drey_api::config::Config;
use drey_api::spec::Mode;
use serde_json::{Value, json};

use super::mounts::Mount;
use super::{Blueprint, Launch, settings};
use crate::keys::{self, ServiceType};
use crate::object::{fields, overlay};
use crate::{Object, ObjectKind, Role, names};

#[derive(Clone, Debug, PartialEq)]
pub struct ClusterObjects {
    /// The JobManager's, and in standalone mode the TaskManagers'.
    pub deployments: Vec<(Role, Object)>,
    /// Services, ConfigMaps and Secrets. They are to be owned by the JobManager Deployment.
    pub dependents: Vec<Object>,
    /// A pod of each role under a generated name, for dry runs. Flink adds a few details to the
    /// native TaskManager pods that it makes.
    pub sample_pods: Vec<Object>,
}

/// A ConfigMap or Secret without which a pod cannot start.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub kind: ObjectKind,
    pub name: String,
}

impl Blueprint<'_> {
    pub fn objects(&self, launch: &Launch) -> ClusterObjects {
        let config = self.launch_config(launch);
        let mounts = self.mounts(&config);
        let pod = |role| self.pod_of_launch(role, launch, &config, &mounts);
        ClusterObjects {
            deployments: self.deployments_with(launch, &config, &mounts),
            sample_pods: Role::ALL.map(|role| self.sample_pod(role, pod(role))).into(),
            dependents: self.dependents_with(launch, &config, mounts),
        }
    }

    /// Only [`ClusterObjects::deployments`].
    pub fn deployments(&self, launch: &Launch) -> Vec<(Role, Object)> {
        let config = self.launch_config(launch);
        self.deployments_with(launch, &config, &self.mounts(&config))
    }

    /// Only [`ClusterObjects::dependents`].
    pub fn dependents(&self, launch: &Launch) -> Vec<Object> {
        let config = self.launch_config(launch);
        self.dependents_with(launch, &config, self.mounts(&config))
    }

    fn deployments_with(&self, launch: &Launch, config: &Config, mounts: &[Mount]) -> Vec<(Role, Object)> {
        let roles = Role::ALL.into_iter().filter(|role| *role == Role::JobManager || self.mode() == Mode::Standalone);
        let deployment = |role| self.deployment(role, self.pod_of_launch(role, launch, config, mounts), config);
        roles.map(|role| (role, deployment(role).owned_by(&launch.owner))).collect()
    }

    fn dependents_with(&self, launch: &Launch, config: &Config, mounts: Vec<Mount>) -> Vec<Object> {
        let internal = settings::has_internal_service(config, self.mode()).then(|| self.internal_service(self.name));
        let services = internal.into_iter().chain(self.launch_service(launch)).chain([self.rest_service()]);
        services.chain(mounts.into_iter().filter_map(|mount| mount.source)).collect()
    }

    fn deployment(&self, role: Role, pod: Value, config: &Config) -> Object {
        let replicas = match role {
            Role::JobManager => config.get(&keys::JM_REPLICAS).0,
            Role::TaskManager => self.task_manager_count(),
        };
        let mut body = json!({
            "metadata": {"labels": self.role_labels(role)},
            "spec": {
                "replicas": replicas,
                "selector": {"matchLabels": names::selector(self.name, self.mode(), role)},
            },
        });
        body["spec"]["template"] = pod;
        overlay(&mut body["metadata"], "annotations", config.get(&role.keys().annotations));
        Object::new(ObjectKind::Deployment, &names::deployment(self.name, role), body)
    }

    fn sample_pod(&self, role: Role, mut pod: Value) -> Object {
        let metadata = fields(&mut pod, "metadata");
        metadata.retain(|key, _| key == "labels" || key == "annotations");
        metadata.insert("generateName".into(), format!("{}-{}-", self.name, role.component()).into());
        pod["apiVersion"] = "v1".into();
        pod["kind"] = "Pod".into();
        Object { kind: ObjectKind::Pod, body: pod }
    }

    fn service(&self, name: &str, annotations: drey_api::config::StringMap, mut spec: Value) -> Object {
        spec["selector"] = json!(names::selector(self.name, self.mode(), Role::JobManager));
        let mut body = json!({"metadata": {"labels": self.labels()}, "spec": spec});
        overlay(&mut body["metadata"], "annotations", annotations);
        Object::new(ObjectKind::Service, name, body)
    }

    pub(super) fn internal_service(&self, name: &str) -> Object {
        let ports = [("jobmanager-rpc", keys::JM_RPC_PORT), ("blobserver", keys::BLOB_PORT)]
            .map(|(name, port)| json!({"name": name, "port": self.config.get(&port).0}));
        let spec = json!({"clusterIP": "None", "ports": ports});
        self.service(name, self.config.get(&keys::INTERNAL_SERVICE_ANNOTATIONS), spec)
    }

    fn rest_service(&self) -> Object {
        let (port, target) = (self.config.get(&keys::REST_PORT).0, self.config.get(&keys::REST_BIND_PORT).0);
        let mut spec = match self.config.get(&keys::REST_SERVICE_TYPE) {
            ServiceType::Headless => json!({"type": "ClusterIP", "clusterIP": "None"}),
            plain => json!({"type": plain}),
        };
        spec["ports"] = json!([{"name": "rest", "port": port, "targetPort": target}]);
        self.service(&names::rest_service(self.name), self.config.get(&keys::REST_SERVICE_ANNOTATIONS), spec)
    }
}

impl ClusterObjects {
    /// Those of the references without which a pod certainly cannot start. The kubelet skips a volume
    /// that no container mounts, and the Secrets Store CSI driver creates Secrets once a pod mounts its volume.
    pub fn needed_references(&self) -> BTreeSet<Reference> {
        let (mut found, mut creates_secrets) = (BTreeSet::new(), false);
        for pod in &self.sample_pods {
            let list = |key: &str| pod.body["spec"][key].as_array().into_iter().flatten();
            let containers = || list("initContainers").chain(list("containers"));
            let mounts = containers().filter_map(|container| container["volumeMounts"].as_array()).flatten();
            let mounted: BTreeSet<_> = mounts.map(|mount| mount["name"].as_str()).collect();
            for volume in list("volumes").filter(|volume| mounted.contains(&volume["name"].as_str())) {
                creates_secrets |= volume["csi"]["driver"].as_str().is_some_and(|it| it.starts_with("secrets-store"));
                collect_references(volume, &mut found);
            }
            containers().for_each(|container| collect_references(container, &mut found));
        }
        found.retain(|wanted| !(creates_secrets && wanted.kind == ObjectKind::Secret));
        &found & &self.references()
    }

    /// What the pods refer to and the launch does not create.
    pub fn references(&self) -> BTreeSet<Reference> {
        let mut found = BTreeSet::new();
        for pod in &self.sample_pods {
            collect_references(&pod.body["spec"], &mut found);
        }
        found.retain(|wanted| !self.dependents.iter().any(|own| own.kind == wanted.kind && own.name() == wanted.name));
        found
    }
}

fn collect_references(value: &Value, found: &mut BTreeSet<Reference>) {
    for item in value.as_array().into_iter().flatten() {
        collect_references(item, found);
    }
    for (key, inner) in value.as_object().into_iter().flatten() {
        let kind = match key.as_str() {
            "configMap" | "configMapRef" | "configMapKeyRef" => ObjectKind::ConfigMap,
            "secret" | "secretRef" | "secretKeyRef" => ObjectKind::Secret,
            _ => {
                collect_references(inner, found);
                continue;
            }
        };
        if let Some(name) = inner["name"].as_str().or_else(|| inner["secretName"].as_str())
            && inner["optional"] != true
        {
            found.insert(Reference { kind, name: name.into() });
        }
    }
}
