//! The objects of a warm upgrade: pods that boot beside the old cluster, and wait at a [`gate`].
//!
//! The pods run `helper/src/drey/HeldProcess.java`. They have the ordinary spec, and files and names of
//! their own, so that the old cluster does not notice them. Later the new Deployments adopt them.

mod adoption;
pub mod gate;
mod held;

pub use adoption::replica_set;
use drey_api::config::Config;
use drey_api::record::Start;
use drey_api::spec::{DeploymentSpec, Mode};
use drey_api::{Digest, FlinkVersion, options};
pub use held::{HELD_ANNOTATION, HELPER_FAILED, HeldObjects, held_role};
use serde_json::{Value, json};

use super::early::{most_copies_of, option_that_only_flink_applies};
use super::mounts::Mount;
use super::{Blueprint, Launch};
use crate::ha::HaMode;
use crate::object::{object, overlay};
use crate::{Object, Role, keys};

/// The releases that the helper is known to work in.
const VERSIONS: std::ops::RangeInclusive<FlinkVersion> = FlinkVersion::V1_18..=FlinkVersion::V2_3;
/// On the JobManagers of a launch that has a Service of its own.
const LAUNCH_LABEL: &str = "drey.flink.apache.org/launch";

/// A warm `last-state` upgrade cancels the job, and then has to wait until Flink's cache of checkpoint statistics
/// has expired. So a job that asks for warm upgrades is launched without that cache.
pub fn statistics_default(config: &Config, spec: &DeploymentSpec) -> Option<(&'static str, &'static str)> {
    let is_wanted = config.get(&options::WARM)
        && spec.job.is_some()
        && spec.flink_version >= Some(*VERSIONS.start())
        && !config.has(&keys::STATISTICS_CACHE_TIME);
    is_wanted.then_some((keys::STATISTICS_CACHE_TIME.key(), "0 ms"))
}

/// The start of the names of a launch's own objects.
fn stem(cluster: &str, launch: Digest) -> String {
    format!("{cluster}-{}", short(launch))
}

fn short(launch: Digest) -> String {
    format!("{:.8}", launch.to_string())
}

impl Blueprint<'_> {
    /// Why this cluster cannot boot beside another of its name.
    pub fn reason_to_start_cold(&self) -> Option<String> {
        let native_option = option_that_only_flink_applies(&self.config).filter(|_| self.mode() == Mode::Native);
        let pods = Role::ALL.map(|role| self.pod(role, &self.config, &self.mounts(&self.config)));
        let (count, most) = (self.held_task_manager_count(), most_copies_of(&pods[1]));
        Some(if !VERSIONS.contains(&self.version) {
            format!("it needs a Flink from {} to {}", VERSIONS.start().dotted(), VERSIONS.end().dotted())
        } else if HaMode::of(&self.config) == HaMode::Custom {
            format!("`{}` names a class that Drey does not know", keys::HA_TYPE.key())
        } else if self.config.has(&keys::JOB_ID) {
            format!("`{}` would give the old and the new job the same id", keys::JOB_ID.key())
        } else if pods.iter().any(uses_ports_of_its_node) {
            "the pods use ports of their node, which the old pods have".into()
        } else if pods[0]["spec"]["readinessGates"].as_array().is_some_and(|gates| !gates.is_empty()) {
            "the JobManager's readiness gates may need a Service, and none leads to a held pod".into()
        } else if let Some(option) = native_option {
            format!("only the TaskManagers that Flink itself starts get `{option}`")
        } else if usize::try_from(count).is_ok_and(|count| count > most) {
            format!("the job needs {count} TaskManagers, and Drey boots at most {most} of this size ahead")
        } else {
            return None;
        })
    }

    /// The autoscaler's overrides may ask for more slots than the job's parallelism does.
    fn held_task_manager_count(&self) -> i64 {
        match self.mode() {
            Mode::Native => self.task_manager_count().max(self.task_managers_for_overrides().unwrap_or(0)),
            Mode::Standalone => self.task_manager_count(),
        }
    }

    /// The settings in which a warm launch differs from a cold one, for as long as its cluster exists.
    pub(super) fn configure_warm_start(&self, config: &mut Config, launch: &Launch) {
        // Or the ResourceManager that takes the held TaskManagers over would ask for new pods first.
        config.put_default(&keys::WORKER_RECOVERY_TIMEOUT, "30 s");
        if let Some(host) = self.launch_host(launch) {
            config.set("jobmanager.rpc.address", host);
        }
    }

    /// Without HA, TaskManagers find their JobManager by a Service, and the usual one leads to the old JobManager.
    fn has_launch_service(&self, launch: &Launch) -> bool {
        launch.start == Start::Warm && !HaMode::of(&self.config).is_on()
    }

    fn launch_host(&self, launch: &Launch) -> Option<String> {
        let namespace = self.config.get(&keys::NAMESPACE).filter(|_| self.has_launch_service(launch))?;
        Some(format!("{}.{namespace}", stem(self.name, launch.id)))
    }

    pub(super) fn launch_service(&self, launch: &Launch) -> Option<Object> {
        self.has_launch_service(launch).then(|| {
            let mut service = self.internal_service(&stem(self.name, launch.id));
            service.body["spec"]["selector"] = json!({"app": self.name, LAUNCH_LABEL: short(launch.id)});
            service
        })
    }

    pub(super) fn pod_of_launch(&self, role: Role, launch: &Launch, config: &Config, mounts: &[Mount]) -> Value {
        let mut pod = self.pod(role, config, mounts);
        if role == Role::JobManager && self.has_launch_service(launch) {
            overlay(object(&mut pod, "metadata"), "labels", [(LAUNCH_LABEL.into(), short(launch.id))]);
        }
        pod
    }
}

fn uses_ports_of_its_node(pod: &Value) -> bool {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let mut ports = items(&pod["spec"]["containers"]).flat_map(|container| items(&container["ports"]));
    pod["spec"]["hostNetwork"] == true || ports.any(|port| port["hostPort"].as_i64().is_some_and(|port| port > 0))
}

#[cfg(test)]
mod tests;
