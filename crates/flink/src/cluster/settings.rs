//! The keys that a spec's fields, Drey's defaults and a launch add to the configuration.

use drey_api::config::{Config, FileFormat, Opt, Port, join_list, join_map};
use drey_api::record::Start;
use drey_api::spec::{DeploymentSpec, JobSpec, Mode, non_blank};
use drey_api::{FlinkVersion, Metadata, Problem, Problems};
use url::Url;

use super::{Blueprint, Launch};
use crate::ha::{self, HaMode};
use crate::keys::{self, PullPolicy};
use crate::syntax::{list_text, map_text};
use crate::{Language, Program};
use crate::{apply_job, names, parallelism};

/// Flink's configuration mount hides the image's own, which has these flags for Java 17.
const JAVA_17_EXPORTS: [&str; 3] =
    ["java.base/sun.net.util", "java.rmi/sun.rmi.registry", "java.security.jgss/sun.security.krb5"];
const JAVA_17_OPENS: [&str; 12] = [
    "java.lang",
    "java.net",
    "java.io",
    "java.nio",
    "sun.nio.ch",
    "java.lang.reflect",
    "java.text",
    "java.time",
    "java.util",
    "java.util.concurrent",
    "java.util.concurrent.atomic",
    "java.util.concurrent.locks",
];

/// `job` is the spec's, as Flink gets it.
pub(super) fn apply(
    config: &mut Config,
    metadata: &Metadata,
    (spec, job): (&DeploymentSpec, Option<&JobSpec>),
    (version, format): (FlinkVersion, FileFormat),
    problems: &mut Problems,
) {
    check_user_keys(config, problems);
    config.put(&keys::CLUSTER_ID, &metadata.name);
    config.put(&keys::NAMESPACE, &metadata.namespace);
    config.set("$internal.flink.version", version.to_string());
    config.put_default(&keys::REST_SERVICE_TYPE, "ClusterIP");
    set_default(config, "web.cancel.enable", "false");
    apply_java_flags(config, version);
    apply_pod_fields(config, spec, version, problems);
    apply_addresses(config, metadata, spec.mode());
    apply_target(config, spec);
    if let Some(job) = job {
        apply_job(config, &metadata.name, job, format);
        apply_jar(config, Program::of(job), spec.mode(), (version, format), problems);
        config.set("parallelism.default", parallelism(spec, job, config).to_string());
        // The JobManager has to outlive its job, or nobody could ask how the job ended.
        config.set("execution.shutdown-on-application-finish", "false");
        set_default(config, "execution.submit-failed-job-on-application-error", "true");
        if let Some((key, value)) = super::warm::statistics_default(config, spec) {
            config.set(key, value);
        }
    }
}

fn set_default(config: &mut Config, key: &str, value: &str) {
    if config.raw(key).is_none() {
        config.set(key, value);
    }
}

fn check_user_keys(config: &Config, problems: &mut Problems) {
    for option in [keys::CLUSTER_ID, keys::NAMESPACE, keys::HA_CLUSTER_ID] {
        if config.has(&option) {
            let cause = "it comes from the resource's name and namespace";
            problems.push(Problem::in_config(option.key(), cause, "remove the key"));
        }
    }
    for option in [keys::REST_PORT, keys::JM_RPC_PORT].iter().filter(|option| config.get(option) == Port(0)) {
        problems.push(Problem::in_config(option.key(), "a Service cannot name a random port", "use a fixed one"));
    }
    if config.get(&keys::LOCAL_UPLOAD) {
        problems.push(Problem::in_config(
            keys::LOCAL_UPLOAD.key(),
            "it would upload a file from the operator's own disk",
            "put the jar into the image or a remote store, and remove the key",
        ));
    }
    if matches!(HaMode::of(config), HaMode::Kubernetes | HaMode::ZooKeeper)
        && config.get(&keys::HA_STORAGE_DIR).is_none()
    {
        let cause = "high availability cannot start without it";
        let fix = "set it to a directory that outlives the pods";
        problems.push(Problem::in_config(keys::HA_STORAGE_DIR.key(), cause, fix));
    }
    if HaMode::of(config) == HaMode::ZooKeeper && config.get(&keys::ZOOKEEPER_QUORUM).is_none() {
        let (cause, fix) = ("high availability cannot start without it", "set it to `host:port`, or several");
        problems.push(Problem::in_config(keys::ZOOKEEPER_QUORUM.key(), cause, fix));
    }
}

fn apply_java_flags(config: &mut Config, version: FlinkVersion) {
    let option = match version {
        FlinkVersion::V1_18 => keys::JAVA_OPTIONS,
        newer if newer >= FlinkVersion::V1_19 => keys::DEFAULT_JAVA_OPTIONS,
        _ => return,
    };
    if !config.has(&option) {
        let exports = JAVA_17_EXPORTS.map(|package| format!("--add-exports={package}=ALL-UNNAMED"));
        let opens = JAVA_17_OPENS.map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED"));
        config.put(&option, format!("{} {}", exports.join(" "), opens.join(" ")));
    }
}

fn apply_pod_fields(config: &mut Config, spec: &DeploymentSpec, version: FlinkVersion, problems: &mut Problems) {
    if let Some(image) = non_blank(spec.image.as_ref()) {
        config.unset(&keys::IMAGE);
        let has_new_key = version >= FlinkVersion::V1_17;
        config.set(if has_new_key { keys::IMAGE.key() } else { "kubernetes.container.image" }, image);
    }
    if let Some(policy) = non_blank(spec.image_pull_policy.as_ref()) {
        match PullPolicy::from_word(policy) {
            Some(policy) => config.put(&keys::PULL_POLICY, policy.as_str()),
            None => problems.add(
                "spec.imagePullPolicy",
                "it is not a pull policy",
                "use `Always`, `IfNotPresent` or `Never`",
            ),
        }
    }
    if let Some(account) = non_blank(spec.service_account.as_ref()) {
        config.set("kubernetes.service-account", account);
    }
    // Validation reports any other count, under its own field.
    let job_managers = spec.job_manager.as_ref().map(|job_manager| job_manager.replicas);
    for (key, count) in
        [(keys::JM_REPLICAS.key(), job_managers), (keys::TM_REPLICAS.key(), spec.task_manager_replicas())]
    {
        if let Some(count) = count.filter(|count| (1..=i32::MAX.into()).contains(count)) {
            config.set(key, count.to_string());
        }
    }
}

fn apply_addresses(config: &mut Config, metadata: &Metadata, mode: Mode) {
    // Port 0 asks for a random one, which no Service could name.
    let fix_port = |config: &mut Config, option: &Opt<Port>, port: u16| {
        if config.try_get(option) == Ok(Port(0)) {
            config.put(option, port.to_string());
        }
    };
    fix_port(config, &keys::BLOB_PORT, 6124);
    fix_port(config, &keys::TM_RPC_PORT, 6122);
    fix_port(config, &keys::REST_BIND_PORT, 8081);
    if HaMode::of(config).is_on() {
        config.put(&keys::HA_CLUSTER_ID, &metadata.name);
        let rpc_port = config.get(&keys::JM_RPC_PORT).0;
        fix_port(config, &keys::HA_JM_PORT, rpc_port);
    }
    if has_internal_service(config, mode) {
        config.set("jobmanager.rpc.address", format!("{}.{}", metadata.name, metadata.namespace));
    }
}

/// With native HA, TaskManagers find the leader in its ConfigMap.
pub(super) fn has_internal_service(config: &Config, mode: Mode) -> bool {
    mode == Mode::Standalone || !HaMode::of(config).is_on()
}

fn apply_target(config: &mut Config, spec: &DeploymentSpec) {
    let kind = if spec.job.is_some() { "Application" } else { "Session" };
    match spec.mode() {
        Mode::Native => {
            config.set("execution.target", format!("kubernetes-{}", kind.to_lowercase()));
            config.set("internal.cluster.execution-mode", "NORMAL");
            config.set(
                "kubernetes.internal.jobmanager.entrypoint.class",
                format!("org.apache.flink.kubernetes.entrypoint.Kubernetes{kind}ClusterEntrypoint"),
            );
        }
        Mode::Standalone => {
            config.set("execution.target", "remote");
            config.set("kubernetes.internal.cluster-mode", kind.to_uppercase());
        }
    }
}

fn apply_jar(
    config: &mut Config,
    program: Program<'_>,
    mode: Mode,
    (version, format): (FlinkVersion, FileFormat),
    problems: &mut Problems,
) {
    const FIELD: &str = "spec.job.jarURI";
    const EXAMPLE: &str = "write it as in `local:///opt/flink/usrlib/job.jar`";
    let Some(jar) = program.jar else {
        // From 2.2 on, Flink also finds the entry class on its own class path.
        let needs_jar =
            mode == Mode::Native && version < FlinkVersion::new(2, 2) && program.language != Language::Python;
        if needs_jar && config.get(&keys::JARS).len() != 1 {
            problems.add(FIELD, "a native application needs exactly one jar", EXAMPLE);
        }
        return;
    };
    if jar.contains(|c: char| c.is_whitespace() || "\"<>\\^`{|}".contains(c)) {
        problems.add(FIELD, "it has a character that a URI cannot hold", "percent-encode it");
    }
    match (mode, Url::parse(jar)) {
        (Mode::Native, _) => config.put(&keys::JARS, list_text(&[jar.into()], format)),
        (Mode::Standalone, Ok(url)) => {
            let url = String::from(url);
            let url = url.strip_prefix("local:").map_or_else(|| url.clone(), |path| format!("file:{path}"));
            config.put(&keys::CLASSPATHS, list_text(&[url], format));
        }
        (Mode::Standalone, Err(_)) => problems.add(FIELD, "it is not a URI with a scheme", EXAMPLE),
    }
}

impl Blueprint<'_> {
    pub(super) fn launch_config(&self, launch: &Launch) -> Config {
        let mut config = self.config.clone();

        let mut annotations = config.get(&keys::JM_ANNOTATIONS);
        annotations.insert(names::GENERATION_ANNOTATION.into(), launch.generation.to_string());
        for folded in [keys::JM_ANNOTATIONS.key(), keys::JM_OWNER.key()] {
            config.retain(|key| !key.strip_prefix(folded).is_some_and(|rest| rest.starts_with('.')));
        }
        config.put(&keys::JM_ANNOTATIONS, map_text(&annotations, self.format));
        let owner = &launch.owner;
        let entry = join_map([
            ("apiVersion", &*owner.api_version),
            ("kind", &owner.kind),
            ("name", &owner.name),
            ("uid", &owner.uid),
            ("controller", "false"),
            ("blockOwnerDeletion", "true"),
        ]);
        config.put(&keys::JM_OWNER, join_list([entry]));

        if let Some(job) = &launch.job {
            if self.mode() == Mode::Standalone {
                config.put(&keys::TM_REPLICAS, self.task_manager_count().to_string());
            }
            self.await_early_task_managers(&mut config);
            if launch.start == Start::Warm {
                self.configure_warm_start(&mut config, launch);
            }
            config.put(&keys::JOB_ID, job.id.to_string());
            // Under its newer name, a user's path would outrank ours on every upgrade.
            config.unset(&keys::RESTORE_PATH);
            if let Some(path) = &job.restore {
                config.set("execution.savepoint.path", path);
            }
            // A restarted JobManager must know that its job has ended, and a new launch must not.
            if let Some((dir, stores)) = config.get(&keys::HA_STORAGE_DIR).zip(ha::result_stores(self.name, &config)) {
                config.set("job-result-store.storage-path", format!("{stores}/{}", launch.id));
                config.put_default(&keys::FORGET_JOB_RESULTS, "false");
                // A result that the last launch left in this store would keep `main` from running.
                if self.version >= FlinkVersion::V2_3 {
                    let store = format!("{dir}/application-result-store/{}/{}", self.name, launch.id);
                    config.set("application-result-store.storage-path", store);
                }
            }
        }
        config
    }
}
