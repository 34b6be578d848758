//! What an edit asks for. Specs are compared as parsed values, never as text or by generation.

use std::fmt;

use drey_api::config::Config;
use drey_api::spec::{DeploymentSpec, FlinkConfiguration, FlinkSpec, JobSpec, Mode, SessionJobSpec, TaskManagerSpec};
use drey_api::wire_enum;
use serde::Serialize;

wire_enum! {
    /// From the mildest to the strongest.
    pub enum Class {
        Ignore = "IGNORE",
        Scale = "SCALE",
        Upgrade = "UPGRADE",
        SavepointRedeploy = "SAVEPOINT_REDEPLOY",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: String,
    pub class: Class,
    /// The old and the new value. `None` for a field that may hold a secret.
    pub values: Option<(String, String)>,
}

/// Every change that needs more than nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diff(Vec<Change>);

impl Diff {
    pub fn class(&self) -> Class {
        self.0.iter().map(|change| change.class).max().unwrap_or(Class::Ignore)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn changes(&self) -> &[Change] {
        &self.0
    }

    /// Adds the one edit that restarts only a job which could not restore its state.
    pub(crate) fn with_leave_to_drop_state(mut self, old: Option<&JobSpec>, new: Option<&JobSpec>) -> Self {
        let allows = |job: Option<&JobSpec>| job.is_some_and(|job| job.allow_non_restored_state == Some(true));
        if allows(new) {
            self.shown("job.allowNonRestoredState", Class::Upgrade, &allows(old), &true);
        }
        self
    }

    fn of_deployments(old: &DeploymentSpec, new: &DeploymentSpec) -> Self {
        // Taken apart, so that a new field cannot be forgotten. The Ingress is edited in place.
        let DeploymentSpec {
            job,
            restart_nonce,
            flink_configuration,
            image,
            image_pull_policy,
            service_account,
            flink_version,
            ingress: _,
            pod_template,
            job_manager,
            task_manager,
            log_configuration,
            mode: _,
        } = new;
        let mut diff = Self::default();
        let mode = new.mode();
        diff.job(old.job.as_ref(), job.as_ref(), mode);
        diff.nonce("restartNonce", Class::Upgrade, old.restart_nonce, *restart_nonce);
        diff.configuration(&old.flink_configuration, flink_configuration, mode);
        diff.shown("image", Class::Upgrade, &old.image, image);
        diff.shown("imagePullPolicy", Class::Upgrade, &old.image_pull_policy, image_pull_policy);
        diff.shown("serviceAccount", Class::Upgrade, &old.service_account, service_account);
        diff.shown("flinkVersion", Class::Upgrade, &old.flink_version, flink_version);
        diff.shown("mode", Class::Upgrade, &old.mode(), &mode);
        diff.hidden("podTemplate", &old.pod_template, pod_template);
        diff.hidden("logConfiguration", &old.log_configuration, log_configuration);
        if old.job_manager != *job_manager {
            let (old, new) = (old.job_manager.clone().unwrap_or_default(), job_manager.clone().unwrap_or_default());
            diff.shown("jobManager.resource", Class::Upgrade, &old.resource, &new.resource);
            diff.shown("jobManager.resources", Class::Upgrade, &old.resources, &new.resources);
            diff.shown("jobManager.replicas", Class::Upgrade, &old.replicas, &new.replicas);
            diff.hidden("jobManager.podTemplate", &old.pod_template, &new.pod_template);
        }
        if old.task_manager != *task_manager {
            let old = old.task_manager.clone().unwrap_or_default();
            let TaskManagerSpec { resource, resources, replicas, pod_template } =
                task_manager.clone().unwrap_or_default();
            diff.shown("taskManager.resource", Class::Upgrade, &old.resource, &resource);
            diff.shown("taskManager.resources", Class::Upgrade, &old.resources, &resources);
            diff.shown("taskManager.replicas", class_of_size(mode), &old.replicas, &replicas);
            diff.hidden("taskManager.podTemplate", &old.pod_template, &pod_template);
        }
        diff
    }

    /// A session job cannot scale its cluster, so the rules are those of native mode on any.
    fn of_session_jobs(old: &SessionJobSpec, new: &SessionJobSpec) -> Self {
        let mode = Mode::Native;
        let SessionJobSpec { job, restart_nonce, flink_configuration, deployment_name } = new;
        let mut diff = Self::default();
        diff.job(old.job.as_ref(), job.as_ref(), mode);
        diff.nonce("restartNonce", Class::Upgrade, old.restart_nonce, *restart_nonce);
        diff.configuration(&old.flink_configuration, flink_configuration, mode);
        diff.shown("deploymentName", Class::Upgrade, &old.deployment_name, deployment_name);
        diff
    }

    fn job(&mut self, old: Option<&JobSpec>, new: Option<&JobSpec>, mode: Mode) {
        let (Some(old), Some(new)) = (old, new) else {
            return self.hidden("job", &old.is_some(), &new.is_some());
        };
        let JobSpec {
            jar_uri,
            parallelism,
            entry_class,
            args,
            state,
            savepoint_redeploy_nonce,
            savepoint_trigger_nonce: _,
            initial_savepoint_path: _,
            checkpoint_trigger_nonce: _,
            upgrade_mode: _,
            allow_non_restored_state: _,
            autoscaler_reset_nonce: _,
        } = new;
        self.hidden("job.jarURI", &old.jar_uri, jar_uri);
        self.shown("job.parallelism", class_of_size(mode), &old.parallelism, parallelism);
        self.shown("job.entryClass", Class::Upgrade, &old.entry_class, entry_class);
        self.hidden("job.args", &old.args, args);
        self.shown("job.state", Class::Upgrade, &old.state, state);
        let (was, is) = (old.savepoint_redeploy_nonce, *savepoint_redeploy_nonce);
        self.nonce("job.savepointRedeployNonce", Class::SavepointRedeploy, was, is);
    }

    fn configuration(&mut self, old: &FlinkConfiguration, new: &FlinkConfiguration, mode: Mode) {
        if old == new {
            return;
        }
        let (old, new) = (old.flatten(), new.flatten());
        let only_in = |config: &Config, key| config.raw(key).is_none();
        let changed = new.iter().filter(|(key, value)| old.raw(key) != Some(value));
        for (key, _) in changed.chain(old.iter().filter(|(key, _)| only_in(&new, key))) {
            let class = class_of_key(key, mode);
            if class > Class::Ignore {
                self.0.push(Change { path: format!("flinkConfiguration.{key}"), class, values: None });
            }
        }
    }

    /// Removing a nonce asks for nothing.
    fn nonce(&mut self, path: &str, class: Class, old: Option<i64>, new: Option<i64>) {
        if new.is_some() {
            self.shown(path, class, &old, &new);
        }
    }

    fn shown<T: PartialEq + Serialize>(&mut self, path: &str, class: Class, old: &T, new: &T) {
        let text = |value: &T| match serde_json::json!(value) {
            serde_json::Value::String(text) => text,
            other => other.to_string(),
        };
        if old != new {
            self.0.push(Change { path: path.into(), class, values: Some((text(old), text(new))) });
        }
    }

    fn hidden<T: PartialEq>(&mut self, path: &str, old: &T, new: &T) {
        if old != new {
            self.0.push(Change { path: path.into(), class: Class::Upgrade, values: None });
        }
    }
}

fn class_of_size(mode: Mode) -> Class {
    if mode == Mode::Standalone { Class::Scale } else { Class::Upgrade }
}

/// Prefixes match as plain text, as in the Java operator.
fn class_of_key(key: &str, mode: Mode) -> Class {
    const IGNORED: [&str; 4] = ["kubernetes.operator", "job.autoscaler", "parallelism.default", "drey."];
    if IGNORED.iter().any(|prefix| key.starts_with(prefix)) {
        Class::Ignore
    } else if key.starts_with("pipeline.jobvertex-parallelism-overrides") && mode == Mode::Native {
        Class::Scale
    } else {
        Class::Upgrade
    }
}

/// A spec that can be compared with an earlier one.
pub trait Comparable: FlinkSpec {
    fn diff(&self, new: &Self) -> Diff;
}

impl Comparable for DeploymentSpec {
    fn diff(&self, new: &Self) -> Diff {
        Diff::of_deployments(self, new)
    }
}

impl Comparable for SessionJobSpec {
    fn diff(&self, new: &Self) -> Diff {
        Diff::of_session_jobs(self, new)
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Change { path, values, .. }) in self.0.iter().enumerate() {
            write!(f, "{}{path}", if index == 0 { "" } else { ", " })?;
            if let Some((old, new)) = values {
                write!(f, " : {old} -> {new}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn diff(old: Value, new: Value) -> Diff {
        let spec = |value| serde_json::from_value::<DeploymentSpec>(value).unwrap();
        Diff::of_deployments(&spec(old), &spec(new))
    }

    #[test]
    fn edits_that_restart_nothing() {
        let config = |value| json!({ "flinkConfiguration": value });
        for (old, new) in [
            (json!({"job": {}}), json!({"job": {"upgradeMode": "savepoint", "savepointTriggerNonce": 1}})),
            (json!({"restartNonce": 1, "job": {"savepointRedeployNonce": 1}}), json!({"job": {}})),
            (json!({}), json!({"mode": "native", "jobManager": {}, "ingress": {"template": "a"}})),
            (json!({}), config(json!({"kubernetes.operator.x": 1, "drey.y": 1, "parallelism.default": 2}))),
            (config(json!({"a": {"b": 2}})), config(json!({"a.b": "2"}))),
        ] {
            assert_eq!(diff(old, new), Diff::default());
        }
    }

    #[test]
    fn the_strongest_class_wins_and_depends_on_the_mode() {
        let class = |mode: &str, job: Value, config: Value| {
            diff(json!({"mode": mode, "job": {}}), json!({"mode": mode, "job": job, "flinkConfiguration": config}))
                .class()
        };
        let overrides = || json!({"pipeline.jobvertex-parallelism-overrides": "a:1"});
        assert_eq!(class("native", json!({"parallelism": 2}), json!({})), Class::Upgrade);
        assert_eq!(class("standalone", json!({"parallelism": 2}), json!({})), Class::Scale);
        assert_eq!(class("native", json!({}), overrides()), Class::Scale);
        assert_eq!(class("standalone", json!({}), overrides()), Class::Upgrade);
        assert_eq!(class("native", json!({"savepointRedeployNonce": 1}), overrides()), Class::SavepointRedeploy);
    }

    #[test]
    fn values_that_may_be_secret_are_not_shown() {
        let new = json!({"image": "b", "job": {"args": ["hunter2"]}, "flinkConfiguration": {"k": "hunter2"}});
        let text = diff(json!({"image": "a", "job": {}}), new).to_string();
        assert_eq!(text, "job.args, flinkConfiguration.k, image : a -> b");
    }
}
