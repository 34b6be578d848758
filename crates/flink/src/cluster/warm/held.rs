//! The held pods, and the files that they mount.

use drey_api::config::{Config, StringMap};
use drey_api::spec::Mode;
use serde_json::{Value, json};

use super::adoption::{HASH_LABEL, hash};
use super::gate::{self, StateToFit};
use crate::cluster::early::task_manager_name;
use crate::cluster::mounts::Mount;
use crate::cluster::pod::POD_IP;
use crate::cluster::{Blueprint, JobLaunch, Launch, template};
use crate::object::{append, fields, items, object, overlay};
use crate::{Object, ObjectKind, Role, keys};

/// On a pod that Drey has booted ahead: the id of its launch.
pub const HELD_ANNOTATION: &str = "drey.flink.apache.org/held-for";
/// The exit code of a container whose helper has failed. Its termination message has the cause.
pub const HELPER_FAILED: i64 = 75;
/// No Service selects a pod with this in its `component`, and the old ResourceManager does not see it.
const HELD_PREFIX: &str = "held-";
/// The restore path until the gate opens. `helper/src/drey/RestorePath.java` replaces it.
const PLACEHOLDER: &str = "DREY_GATE_IS_CLOSED";

/// The JobManager's pod is to own the gate, and the gate all the rest. So one deletion removes them all.
#[derive(Clone, Debug)]
pub struct HeldObjects {
    pub job_manager: Object,
    pub gate: Object,
    /// ConfigMaps, Secrets, and a Service if there is no HA.
    pub dependents: Vec<Object>,
    pub task_managers: Vec<Object>,
}

/// The role in the `component` label of a pod that is still hidden from the cluster.
pub fn held_role(component: &str) -> Option<Role> {
    Role::from_component(component.strip_prefix(HELD_PREFIX)?)
}

impl Blueprint<'_> {
    /// Call this only if there is no [reason to start cold](Self::reason_to_start_cold).
    pub fn held_objects(self, launch: &Launch, state: &StateToFit) -> HeldObjects {
        let job = launch.job.as_ref().map(|job| JobLaunch { id: job.id, restore: Some(PLACEHOLDER.into()) });
        let config = self.launch_config(&Launch { job, ..launch.clone() });
        let (cluster, stem) = (self.name, super::stem(self.name, launch.id));
        let mut labels = self.labels();
        labels.insert("component".into(), "warm-upgrade".into());

        let renamed = Blueprint { name: &stem, ..self };
        let mounts = renamed.mounts_with_helper(&config);
        let blueprint = Blueprint { name: cluster, ..renamed };

        let pod = |role, name: &str| blueprint.held_pod(role, name, launch, &config, &mounts);
        let names = (1..=blueprint.held_task_manager_count()).map(|index| task_manager_name(&stem, index));
        let task_managers: Vec<_> = names.map(|name| pod(Role::TaskManager, &name)).collect();
        HeldObjects {
            job_manager: pod(Role::JobManager, &stem),
            gate: gate::closed(&gate::name(cluster, launch.id), labels.clone(), task_managers.len(), state),
            dependents: files(mounts, &labels).chain(blueprint.launch_service(launch)).collect(),
            task_managers,
        }
    }

    fn held_pod(&self, role: Role, name: &str, launch: &Launch, config: &Config, mounts: &[Mount]) -> Object {
        let mut pod = self.pod_of_launch(role, launch, config, mounts);
        let mut labels = StringMap::from([("component".into(), held_component(role))]);
        if (self.mode(), role) == (Mode::Native, Role::TaskManager) {
            pod = self.native_task_manager(name, pod, config);
        } else {
            labels.insert(HASH_LABEL.into(), hash(launch.id, role));
        }
        fields(&mut pod, "metadata").retain(|key, _| key == "labels" || key == "annotations");
        overlay(object(&mut pod, "metadata"), "labels", labels);
        for rules in ["affinity", "topologySpreadConstraints"] {
            pod["spec"].get_mut(rules).into_iter().for_each(count_held_pods);
        }
        self.run_helper(template::main_container(&mut pod), role, launch);

        let mut pod = Object::new(ObjectKind::Pod, name, pod);
        pod.annotate(HELD_ANNOTATION, &launch.id.to_string());
        pod
    }

    fn run_helper(&self, container: &mut Value, role: Role, launch: &Launch) {
        let mut options = vec![format!("-Dhigh-availability.type=drey.Held{}", role.title())];
        // Flink takes the helper for HA, and would choose its address and port accordingly.
        if let Some(host) = self.launch_host(launch).filter(|_| role == Role::JobManager) {
            options.push(format!("-D{}={}", keys::HA_JM_PORT.key(), self.config.get(&keys::JM_RPC_PORT).0));
            if self.mode() == Mode::Native {
                items(container, "env").retain(|variable| variable["name"] != POD_IP);
                append(container, "env", [json!({"name": POD_IP, "value": host})]);
            }
        }
        let arguments = items(container, "args");
        if (self.mode(), role) == (Mode::Native, Role::JobManager) {
            let script = arguments.pop().unwrap_or_default();
            arguments.push(format!("{} {}", script.as_str().unwrap_or_default(), options.join(" ")).into());
        } else {
            // The job's own arguments come last.
            arguments.splice(1..1, options.into_iter().map(Value::from));
        }
        append(container, "env", [json!({"name": "DREY_GATE", "value": gate::name(self.name, launch.id)})]);
        container["terminationMessagePath"] = "/dev/termination-log".into();
    }
}

/// Makes each selector in a scheduling rule that names a role select the held pods of that role too.
fn count_held_pods(rule: &mut Value) {
    if let Some(component) = rule.get_mut("matchLabels").and_then(|labels| labels.as_object_mut()?.remove("component"))
    {
        append(rule, "matchExpressions", [json!({"key": "component", "operator": "In", "values": [component]})]);
    }
    let is_about_roles = rule["key"] == "component";
    match rule {
        Value::Object(expression) if is_about_roles => {
            if let Some(values) = expression.get_mut("values").and_then(Value::as_array_mut) {
                let roles = values.iter().filter_map(|value| Role::from_component(value.as_str()?));
                let held: Vec<_> = roles.map(|role| json!(held_component(role))).collect();
                values.extend(held);
            }
        }
        Value::Object(fields) => fields.values_mut().for_each(count_held_pods),
        Value::Array(items) => items.iter_mut().for_each(count_held_pods),
        _ => {}
    }
}

fn held_component(role: Role) -> String {
    format!("{HELD_PREFIX}{}", role.component())
}

fn files(mounts: Vec<Mount>, labels: &StringMap) -> impl Iterator<Item = Object> {
    mounts.into_iter().filter_map(|mount| mount.source).map(move |mut file| {
        file.body["metadata"]["labels"] = json!(labels);
        file
    })
}
