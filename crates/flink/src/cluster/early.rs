//! TaskManager pods that Drey makes for a native application, so that they boot while the
//! JobManager does. Flink takes them for those of an earlier JobManager, and manages them as its own.

use drey_api::config::Config;
use drey_api::options::EARLY_TASK_MANAGERS;
use drey_api::size::Size;
use drey_api::spec::Mode;
use serde_json::{Value, json};

use super::pod::{POD_IP, pod_ip_variable};
use super::{Blueprint, template};
use crate::ha::HaMode;
use crate::object::{append, fields};
use crate::{Object, ObjectKind, Role, keys};

/// Flink asks for the rest. All are rendered at once, so this bounds what a spec can cost.
const MOST: usize = 32;
/// For all of the pods together, so there are fewer of a very large pod.
const MAX_VALUES: usize = 16_000;
const MAX_BYTES: usize = 2 << 20;
/// Settings that only Flink's own pods get.
const ONLY_FLINK_APPLIES: [&str; 2] = ["external-resources", "kubernetes.taskmanager.entrypoint.args"];

impl Blueprint<'_> {
    /// Without HA they would look the JobManager up before it has an address, and pause after that.
    pub(super) fn starts_task_managers(&self) -> bool {
        self.mode() == Mode::Native
            && self.spec.job.is_some()
            && self.config.get(&EARLY_TASK_MANAGERS)
            && HaMode::of(&self.config).is_on()
            && self.option_that_only_flink_applies().is_none()
    }

    /// An option that keeps Drey from making native TaskManagers that are like Flink's own.
    pub(super) fn option_that_only_flink_applies(&self) -> Option<&'static str> {
        ONLY_FLINK_APPLIES.into_iter().find(|key| self.config.raw(key).is_some())
    }

    /// `model` is the pod of their role.
    pub(super) fn early_task_managers(&self, model: &Value, config: &Config) -> Vec<Object> {
        let pod = |index| {
            let name = task_manager_name(self.name, index);
            Object::new(ObjectKind::Pod, &name, self.native_task_manager(&name, model.clone(), config))
        };
        (1..=self.task_manager_count()).take(most_copies_of(model)).map(pod).collect()
    }

    /// Makes a pod of the TaskManagers' role into one that Flink's ResourceManager takes for its own.
    pub(super) fn native_task_manager(&self, name: &str, mut pod: Value, config: &Config) -> Value {
        let cores = self.task_manager.cores(Role::TaskManager, config);
        fields(&mut pod, "metadata").retain(|key, _| key == "labels" || key == "annotations");
        pod["spec"]["restartPolicy"] = "Never".into();
        let main = template::main_container(&mut pod);
        append(main, "env", [pod_ip_variable()]);
        // Without its address, it would wait for a leader to find that out.
        main["args"] = json!([
            "taskmanager",
            format!("-Dtaskmanager.resource-id={name}"),
            format!("-Dtaskmanager.host=$({POD_IP})"),
            format!("-Dtaskmanager.cpu.cores={cores:?}"),
        ]);
        pod
    }

    /// Or Flink would ask for new pods while these boot.
    pub(super) fn await_early_task_managers(&self, config: &mut Config) {
        if self.starts_task_managers() {
            config.put_default(&keys::WORKER_RECOVERY_TIMEOUT, "30 s");
        }
    }
}

/// Flink reads an attempt's number from the name, and numbers its own attempts from 1.
pub(super) fn task_manager_name(stem: &str, index: i64) -> String {
    format!("{stem}-taskmanager-0-{index}")
}

/// How many copies of that pod Drey makes for one cluster.
pub(super) fn most_copies_of(model: &Value) -> usize {
    let json = model.to_string();
    MOST.min(MAX_VALUES / Size::of(&json).values).min(MAX_BYTES / json.len())
}
