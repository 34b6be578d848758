//! A role's whole pod: its template, with what Flink's own client would add.

use drey_api::config::{Config, StringMap};
use drey_api::spec::{JobSpec, Mode};
use serde_json::{Value, json};

use super::mounts::{HADOOP_DIR, Mount};
use super::{Blueprint, template};
use crate::Program;
use crate::ha::HaMode;
use crate::names::{self, MAIN_CONTAINER};
use crate::object::{append, fields, items, object, overlay};
use crate::{Role, keys, secrets};

pub(super) const POD_IP: &str = "_POD_IP_ADDRESS";
const USER_LIB: &str = "/opt/flink/usrlib";

impl Blueprint<'_> {
    /// `metadata` and `spec`. Flink's container comes last.
    pub(super) fn pod(&self, role: Role, config: &Config, mounts: &[Mount]) -> Value {
        let mut pod = self.full_template(role);
        let mut main = std::mem::replace(template::main_container(&mut pod), json!({"name": MAIN_CONTAINER}));
        let metadata = object(&mut pod, "metadata");
        overlay(metadata, "labels", self.role_labels(role));
        overlay(metadata, "annotations", config.get(&role.keys().annotations));

        let spec = object(&mut pod, "spec");
        self.place(spec, role, config);
        self.set_image(&mut main, role);
        self.set_command(&mut main, role, config);
        self.set_resources(&mut main, role, config);
        append(&mut main, "ports", ports(role, config));
        append(&mut main, "env", env(role, config, mounts));

        let user_lib = self.user_lib_mount(role, &main, mounts);
        let containers = items(spec, "containers");
        containers.retain(|container| container["name"] != MAIN_CONTAINER);
        containers.push(main);
        for mount in mounts.iter().chain(&user_lib).filter(|mount| mount.is_for(role)) {
            mount.attach(&mut pod);
        }
        self.fill_in_secrets(&mut pod, role);
        pod
    }

    pub(super) fn set_resources(&self, container: &mut Value, role: Role, config: &Config) {
        for (name, request, limit) in self.size(role).quantities(role, config) {
            let resources = object(container, "resources");
            fields(resources, "requests").insert(name.into(), request.into());
            fields(resources, "limits").insert(name.into(), limit.into());
        }
    }

    /// The selector always wins, or the Deployment would not own its pods.
    pub(super) fn role_labels(&self, role: Role) -> StringMap {
        let mut labels = self.config.get(&role.keys().labels);
        labels.extend(names::selector(self.name, self.mode(), role));
        labels
    }

    /// A standalone TaskManager takes its account and image from the options alone.
    pub(super) fn heeds_template(&self, role: Role) -> bool {
        role == Role::JobManager || self.mode() == Mode::Native
    }

    fn place(&self, spec: &mut Value, role: Role, config: &Config) {
        let names = role.keys();
        let in_template = ["serviceAccount", "serviceAccountName"].iter().find_map(|key| spec[key].as_str());
        let in_template = in_template.filter(|_| self.heeds_template(role)).map(str::to_owned);
        let account = config.get(&names.service_account).or(in_template).unwrap_or_else(|| "default".into());
        spec["serviceAccount"] = account.clone().into();
        spec["serviceAccountName"] = account.into();

        if self.heeds_template(role) {
            let host_network = config.get(&keys::HOST_NETWORK);
            spec["hostNetwork"] = host_network.into();
            if host_network {
                spec["dnsPolicy"] = "ClusterFirstWithHostNet".into();
            }
        }
        let pull_secrets = config.get(&keys::PULL_SECRETS).into_iter().filter(|name| !name.is_empty());
        append(spec, "imagePullSecrets", pull_secrets.map(|name| json!({"name": name})));
        overlay(spec, "nodeSelector", config.get(&names.node_selector));
        append(spec, "tolerations", config.get(&names.tolerations).iter().map(toleration));
    }

    pub(super) fn set_image(&self, main: &mut Value, role: Role) {
        let policy = self.config.get(&keys::PULL_POLICY).map(|policy| policy.to_string());
        for (field, option, default) in [
            ("image", self.config.get(&keys::IMAGE), format!("apache/flink:{}", self.version.dotted())),
            ("imagePullPolicy", policy, "IfNotPresent".into()),
        ] {
            if option.is_some() || main[field].is_null() || !self.heeds_template(role) {
                main[field] = option.unwrap_or(default).into();
            }
        }
    }

    fn set_command(&self, main: &mut Value, role: Role, config: &Config) {
        main["command"] = json!([config.get(&keys::ENTRY_PATH)]);
        // With HA each standalone JobManager must publish its own address, not the Service's.
        let own_address = ["-D".to_owned(), format!("jobmanager.rpc.address=$({POD_IP})")];
        let own_address = own_address.into_iter().filter(|_| HaMode::of(config).is_on());
        main["args"] = match (self.mode(), role, self.job.as_deref()) {
            (Mode::Native, Role::JobManager, _) => {
                let target = config.raw("execution.target").unwrap_or_default();
                let extra = config.get(&keys::JM_ENTRYPOINT_ARGS);
                json!(["bash", "-c", format!("kubernetes-jobmanager.sh {target} {extra}")])
            }
            (Mode::Native, Role::TaskManager, _) => {
                json!(["bash", "-c", "kubernetes-taskmanager.sh"])
            }
            (Mode::Standalone, Role::TaskManager, _) => json!(["taskmanager"]),
            (Mode::Standalone, Role::JobManager, None) => {
                let added = ["jobmanager".to_owned()].into_iter().chain(own_address).map(Value::from);
                items(main, "args").drain(..).chain(added).collect()
            }
            (Mode::Standalone, Role::JobManager, Some(job)) => {
                standalone_job_options(job, config).into_iter().chain(own_address).chain(job_arguments(job)).collect()
            }
        };
    }

    /// Flink's standalone entrypoint loads `pipeline.classpaths` only if this directory exists.
    fn user_lib_mount(&self, role: Role, main: &Value, mounts: &[Mount]) -> Option<Mount> {
        let mounted = |mount: &Value| mount["mountPath"].as_str().is_some_and(|path| path.starts_with(USER_LIB));
        let needed = self.mode() == Mode::Standalone
            && role == Role::JobManager
            && self.spec.job.is_some()
            && self.config.has(&keys::CLASSPATHS)
            && !main["volumeMounts"].as_array().into_iter().flatten().any(mounted)
            && !mounts.iter().any(|mount| mounted(&mount.in_container));
        needed.then(|| Mount::new("user-lib-dir", USER_LIB, json!({"emptyDir": {}})))
    }
}

impl Mount {
    /// Adds the volume to the pod, and mounts it in Flink's container.
    pub(super) fn attach(&self, pod: &mut Value) {
        append(object(pod, "spec"), "volumes", [self.volume.clone()]);
        append(template::main_container(pod), "volumeMounts", [self.in_container.clone()]);
    }
}

fn standalone_job_options(job: &JobSpec, config: &Config) -> Vec<String> {
    let mut args = vec!["standalone-job".to_owned()];
    if let Some(class) = Program::of(job).entry_class {
        args.extend(["--job-classname".into(), class.into()]);
    }
    if config.get(&keys::IGNORE_UNCLAIMED_STATE) {
        args.push("--allowNonRestoredState".into());
    }
    if let Some(path) = config.get(&keys::RESTORE_PATH) {
        args.extend(["--fromSavepoint".into(), path]);
    }
    args
}

/// The `--` keeps Flink from taking an argument such as `--host` for its own.
fn job_arguments(job: &JobSpec) -> impl Iterator<Item = String> {
    let args = Program::of(job).args;
    let guard = args.first().filter(|first| *first != "--").map(|_| "--".to_owned());
    guard.into_iter().chain(args.iter().map(|argument| secrets::for_kubernetes(argument)))
}

fn toleration(entry: &StringMap) -> Value {
    let field = |(key, value): (&String, &String)| {
        let known = ["key", "operator", "value", "effect", "tolerationSeconds"];
        let key = known.into_iter().find(|name| name.eq_ignore_ascii_case(key))?;
        let seconds = value.parse::<i64>().ok().filter(|_| key == "tolerationSeconds");
        Some((key, seconds.map_or_else(|| json!(value), Value::from)))
    };
    entry.iter().filter_map(field).collect()
}

fn ports(role: Role, config: &Config) -> Vec<Value> {
    let ports: &[_] = match role {
        Role::JobManager if config.get(&keys::HOST_NETWORK) => &[],
        Role::JobManager => {
            &[("rest", keys::REST_PORT), ("jobmanager-rpc", keys::JM_RPC_PORT), ("blobserver", keys::BLOB_PORT)]
        }
        Role::TaskManager => &[("taskmanager-rpc", keys::TM_RPC_PORT)],
    };
    ports.iter().map(|(name, port)| json!({"name": name, "containerPort": config.get(port).0})).collect()
}

pub(super) fn pod_ip_variable() -> Value {
    json!({"name": POD_IP, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "status.podIP"}}})
}

fn env(role: Role, config: &Config, mounts: &[Mount]) -> Vec<Value> {
    let literal = |name: &str, value: &str| json!({"name": name, "value": value});
    let mut env: Vec<_> = config.under(role.keys().env_prefix).map(|(name, value)| literal(name, value)).collect();
    if role == Role::JobManager {
        env.push(pod_ip_variable());
    }
    env.extend(config.get(&keys::LOG_DIR).map(|dir| literal("FLINK_LOG_DIR", &dir)));
    env.extend(config.get(&keys::SECRET_VARIABLES).iter().map(|entry| {
        let secret = json!({"name": entry.get("secret"), "key": entry.get("key")});
        json!({"name": entry.get("env"), "valueFrom": {"secretKeyRef": secret}})
    }));
    if mounts.iter().any(|mount| mount.volume["name"] == "hadoop-config-volume") {
        env.push(literal("HADOOP_CONF_DIR", HADOOP_DIR));
    }
    env
}
