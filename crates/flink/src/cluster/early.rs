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
            && ONLY_FLINK_APPLIES.iter().all(|key| self.config.raw(key).is_none())
    }

    /// `model` is the pod of their role.
    pub(super) fn early_task_managers(&self, model: &Value, config: &Config) -> Vec<Object> {
        let cores = self.task_manager.cores(Role::TaskManager, config);
        let pod = |index| {
            // Flink numbers its own attempts from 1.
            let (name, mut pod) = (format!("{}-taskmanager-0-{index}", self.name), model.clone());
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
            Object::new(ObjectKind::Pod, &name, pod)
        };
        let json = model.to_string();
        let most = MOST.min(MAX_VALUES / Size::of(&json).values).min(MAX_BYTES / json.len());
        (1..=self.task_manager_count()).take(most).map(pod).collect()
    }

    /// Or Flink would ask for new pods while these boot.
    pub(super) fn await_early_task_managers(&self, config: &mut Config) {
        if self.starts_task_managers() {
            config.put_default(&keys::WORKER_RECOVERY_TIMEOUT, "30 s");
        }
    }
}
