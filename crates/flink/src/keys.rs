//! The options of Flink's own that Drey reads or writes. Each is read under the first of its names
//! that is set.

use std::time::Duration;

use drey_api::config::{MemorySize, Port, Positive, StringMap};
use drey_api::{JobId, declare_options, wire_enum};

declare_options! {
    table FLINK_OPTIONS;

    Flink CLUSTER_ID: Option<String> = "kubernetes.cluster-id";
    Flink NAMESPACE: Option<String> = "kubernetes.namespace";
    Flink IMAGE: Option<String> = "kubernetes.container.image.ref" | "kubernetes.container.image";
    Flink PULL_POLICY: Option<PullPolicy> = "kubernetes.container.image.pull-policy";
    Flink PULL_SECRETS: Vec<String> = "kubernetes.container.image.pull-secrets";
    Flink ENTRY_PATH: String = "kubernetes.entry.path", "/docker-entrypoint.sh";
    Flink CONF_DIR: String = "kubernetes.flink.conf.dir", "/opt/flink/conf";
    Flink LOG_DIR: Option<String> = "kubernetes.flink.log.dir";
    Flink ARTIFACTS_DIR: String = "user.artifacts.base-dir", "/opt/flink/artifacts";
    Flink LOCAL_UPLOAD: bool = "kubernetes.artifacts.local-upload-enabled", "false";
    Flink HOST_NETWORK: bool = "kubernetes.hostnetwork.enabled", "false";
    Flink SECRET_MOUNTS: StringMap = "kubernetes.secrets";
    Flink SECRET_VARIABLES: Vec<StringMap> = "kubernetes.env.secretKeyRef";
    Flink REST_SERVICE_TYPE: ServiceType = "kubernetes.rest-service.exposed.type", "ClusterIP";
    Flink REST_SERVICE_ANNOTATIONS: StringMap = "kubernetes.rest-service.annotations";
    Flink INTERNAL_SERVICE_ANNOTATIONS: StringMap = "kubernetes.internal-service.annotations";

    Flink HADOOP_MOUNT: bool = "kubernetes.decorator.hadoop-conf-mount.enabled", "true";
    Flink HADOOP_CONFIG_MAP: Option<String> = "kubernetes.hadoop.conf.config-map.name";
    Flink KERBEROS_MOUNT: bool = "kubernetes.decorator.kerberos-mount.enabled", "true";
    Flink KEYTAB: Option<String> = "security.kerberos.login.keytab" | "security.keytab";
    Flink PRINCIPAL: Option<String> = "security.kerberos.login.principal" | "security.principal";
    Flink KRB5_CONF: Option<String> = "security.kerberos.krb5-conf.path";

    Flink JM_REPLICAS: Positive = "kubernetes.jobmanager.replicas", "1";
    Flink JM_ENTRYPOINT_ARGS: String = "kubernetes.jobmanager.entrypoint.args";
    Flink JM_OWNER: Vec<StringMap> = "kubernetes.jobmanager.owner.reference";
    Flink JM_SERVICE_ACCOUNT: Option<String> = "kubernetes.jobmanager.service-account" | "kubernetes.service-account";
    Flink JM_LABELS: StringMap = "kubernetes.jobmanager.labels";
    Flink JM_ANNOTATIONS: StringMap = "kubernetes.jobmanager.annotations";
    Flink JM_NODE_SELECTOR: StringMap = "kubernetes.jobmanager.node-selector";
    Flink JM_TOLERATIONS: Vec<StringMap> = "kubernetes.jobmanager.tolerations";
    Flink JM_TEMPLATE_FILE: Option<String> = "kubernetes.pod-template-file.jobmanager"
        | "kubernetes.pod-template-file" | "kubernetes.pod-template-file.default";
    Flink JM_CPU: Option<f64> = "kubernetes.jobmanager.cpu.amount" | "kubernetes.jobmanager.cpu";
    Flink JM_CPU_FACTOR: f64 = "kubernetes.jobmanager.cpu.limit-factor", "1";
    Flink JM_MEMORY_FACTOR: f64 = "kubernetes.jobmanager.memory.limit-factor", "1";

    Flink TM_REPLICAS: Option<Positive> = "kubernetes.internal.taskmanager.replicas";
    Flink TM_SERVICE_ACCOUNT: Option<String> = "kubernetes.taskmanager.service-account" | "kubernetes.service-account";
    Flink TM_LABELS: StringMap = "kubernetes.taskmanager.labels";
    Flink TM_ANNOTATIONS: StringMap = "kubernetes.taskmanager.annotations";
    Flink TM_NODE_SELECTOR: StringMap = "kubernetes.taskmanager.node-selector";
    Flink TM_TOLERATIONS: Vec<StringMap> = "kubernetes.taskmanager.tolerations";
    Flink TM_TEMPLATE_FILE: Option<String> = "kubernetes.pod-template-file.taskmanager"
        | "kubernetes.pod-template-file" | "kubernetes.pod-template-file.default";
    Flink TM_CPU: Option<f64> = "kubernetes.taskmanager.cpu.amount" | "kubernetes.taskmanager.cpu";
    Flink TM_CORES: Option<f64> = "taskmanager.cpu.cores";
    Flink TM_CPU_FACTOR: f64 = "kubernetes.taskmanager.cpu.limit-factor", "1";
    Flink TM_MEMORY_FACTOR: f64 = "kubernetes.taskmanager.memory.limit-factor", "1";
    Flink WORKER_RECOVERY_TIMEOUT: Duration = "resourcemanager.previous-worker.recovery.timeout", "0 s";
    Flink SLOTS: Positive = "taskmanager.numberOfTaskSlots", "1";

    Flink JM_PROCESS_MEMORY: Option<MemorySize> = "jobmanager.memory.process.size";
    Flink JM_FLINK_MEMORY: Option<MemorySize> = "jobmanager.memory.flink.size";
    Flink JM_HEAP: Option<MemorySize> = "jobmanager.memory.heap.size";
    Flink JM_OFF_HEAP: MemorySize = "jobmanager.memory.off-heap.size", "128m";
    Flink JM_METASPACE: MemorySize = "jobmanager.memory.jvm-metaspace.size", "256m";
    Flink JM_OVERHEAD_MIN: MemorySize = "jobmanager.memory.jvm-overhead.min", "192m";
    Flink JM_OVERHEAD_MAX: MemorySize = "jobmanager.memory.jvm-overhead.max", "1g";
    Flink JM_OVERHEAD_FRACTION: f64 = "jobmanager.memory.jvm-overhead.fraction", "0.1";

    Flink TM_PROCESS_MEMORY: Option<MemorySize> = "taskmanager.memory.process.size";
    Flink TM_FLINK_MEMORY: Option<MemorySize> = "taskmanager.memory.flink.size";
    Flink TM_TASK_HEAP: Option<MemorySize> = "taskmanager.memory.task.heap.size";
    Flink TM_TASK_OFF_HEAP: MemorySize = "taskmanager.memory.task.off-heap.size", "0";
    Flink TM_FRAMEWORK_HEAP: MemorySize = "taskmanager.memory.framework.heap.size", "128m";
    Flink TM_FRAMEWORK_OFF_HEAP: MemorySize = "taskmanager.memory.framework.off-heap.size", "128m";
    Flink TM_MANAGED: Option<MemorySize> = "taskmanager.memory.managed.size" | "taskmanager.memory.size";
    Flink TM_MANAGED_FRACTION: f64 = "taskmanager.memory.managed.fraction", "0.4";
    Flink TM_NETWORK_MIN: MemorySize = "taskmanager.memory.network.min" | "taskmanager.network.memory.min", "64m";
    Flink TM_NETWORK_MAX: Option<MemorySize> = "taskmanager.memory.network.max" | "taskmanager.network.memory.max";
    Flink TM_NETWORK_FRACTION: f64 = "taskmanager.memory.network.fraction" | "taskmanager.network.memory.fraction", "0.1";
    Flink TM_METASPACE: MemorySize = "taskmanager.memory.jvm-metaspace.size", "256m";
    Flink TM_OVERHEAD_MIN: MemorySize = "taskmanager.memory.jvm-overhead.min", "192m";
    Flink TM_OVERHEAD_MAX: MemorySize = "taskmanager.memory.jvm-overhead.max", "1g";
    Flink TM_OVERHEAD_FRACTION: f64 = "taskmanager.memory.jvm-overhead.fraction", "0.1";

    Flink REST_PORT: Port = "rest.port" | "web.port", "8081";
    Flink REST_BIND_PORT: Port = "rest.bind-port" | "rest.port" | "web.port" | "jobmanager.web.port", "8081";
    Flink REST_URL_PREFIX: String = "rest.url-prefix";
    Flink REST_PATH: String = "rest.path";
    Flink REST_TLS: bool = "security.ssl.rest.enabled" | "security.ssl.enabled", "false";
    Flink REST_MUTUAL_TLS: bool = "security.ssl.rest.authentication-enabled", "false";
    Flink JM_RPC_PORT: Port = "jobmanager.rpc.port", "6123";
    Flink BLOB_PORT: Port = "blob.server.port", "0";
    Flink TM_RPC_PORT: Port = "taskmanager.rpc.port", "0";
    Flink STATISTICS_CACHE_TIME: Duration = "rest.cache.checkpoint-statistics.timeout"
        | "web.refresh-interval" | "jobmanager.web.refresh-interval", "3 s";
    Flink ENDED_JOB_EXPIRY_SECONDS: i64 = "jobstore.expiration-time", "3600";
    Flink ENDED_APPLICATION_EXPIRY: Duration = "completed-application-store.expiration-time", "1 h";

    Flink HA_TYPE: Option<String> = "high-availability.type" | "recovery.mode" | "high-availability";
    Flink ZOOKEEPER_QUORUM: Option<String> = "high-availability.zookeeper.quorum" | "recovery.zookeeper.quorum";
    Flink HA_CLUSTER_ID: Option<String> = "high-availability.cluster-id";
    Flink HA_STORAGE_DIR: Option<String> = "high-availability.storageDir"
        | "high-availability.zookeeper.storageDir" | "recovery.zookeeper.storageDir";
    Flink HA_JM_PORT: Port = "high-availability.jobmanager.port", "0";
    Flink FORGET_JOB_RESULTS: bool = "job-result-store.delete-on-commit", "false";

    Flink JOB_ID: Option<JobId> = "$internal.pipeline.job-id";
    Flink JARS: Vec<String> = "pipeline.jars";
    Flink CLASSPATHS: Vec<String> = "pipeline.classpaths";
    Flink PARALLELISM_OVERRIDES: StringMap = "pipeline.jobvertex-parallelism-overrides";
    Flink SCHEDULER: Option<String> = "jobmanager.scheduler";
    Flink SCHEDULER_MODE: Option<String> = "scheduler-mode";
    Flink JAVA_OPTIONS: Option<String> = "env.java.opts.all" | "env.java.opts";
    Flink DEFAULT_JAVA_OPTIONS: Option<String> = "env.java.default-opts.all";

    Flink SAVEPOINT_DIR: Option<String> = "execution.checkpointing.savepoint-dir"
        | "state.savepoints.dir" | "savepoints.state.backend.fs.dir";
    Flink CHECKPOINT_DIR: Option<String> = "execution.checkpointing.dir"
        | "state.checkpoints.dir" | "state.backend.fs.checkpointdir";
    Flink CHECKPOINT_INTERVAL: Option<Duration> = "execution.checkpointing.interval";
    Flink CHECKPOINT_TIMEOUT: Duration = "execution.checkpointing.timeout", "10 min";
    Flink TOLERABLE_FAILED_CHECKPOINTS: i64 = "execution.checkpointing.tolerable-failed-checkpoints", "0";
    Flink RETAINED_CHECKPOINTS: usize = "execution.checkpointing.num-retained" | "state.checkpoints.num-retained", "1";
    Flink CHECKPOINT_RETENTION: Option<String> = "execution.checkpointing.externalized-checkpoint-retention";
    Flink RESTORE_PATH: Option<String> = "execution.state-recovery.path" | "execution.savepoint.path";
    Flink IGNORE_UNCLAIMED_STATE: bool = "execution.state-recovery.ignore-unclaimed-state"
        | "execution.savepoint.ignore-unclaimed-state", "false";
    Flink CLAIM_MODE: String = "execution.state-recovery.claim-mode" | "execution.savepoint-restore-mode", "NO_CLAIM";
}

wire_enum! {
    pub enum PullPolicy {
        Always = "Always",
        IfNotPresent = "IfNotPresent",
        Never = "Never",
    }
}

wire_enum! {
    pub enum ServiceType {
        ClusterIp = "ClusterIP",
        NodePort = "NodePort",
        LoadBalancer = "LoadBalancer",
        Headless = "Headless_ClusterIP",
    }
}
