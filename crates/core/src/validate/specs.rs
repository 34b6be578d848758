//! The rules for the specs of clusters, session jobs and snapshots.

use drey_api::config::{Config, Defaults, Scope};
use drey_api::spec::{DeploymentSpec, FlinkSpec, JobSpec, SessionJobSpec, SnapshotSpec, UpgradeMode, non_blank};
use drey_api::status::{CommonStatus, DeploymentStatus};
use drey_api::{FlinkDeployment, FlinkVersion, Kind, Metadata, Problem, Problems, Schedule, options};
use drey_flink::Program;
use drey_flink::cluster::{Blueprint, ingress};
use drey_flink::ha::{self, HaMode};
use drey_flink::{artifact, keys, layered, names, parallelism, secrets};

use super::locks;
use crate::diff::{Class, Comparable};
use crate::ledger::{Ledger, Restore};
use crate::size;

/// Flink's own limit.
const MAX_PARALLELISM: i64 = 32768;

/// `status` adds the rules about what may change.
pub fn deployment(
    metadata: &Metadata,
    spec: &DeploymentSpec,
    defaults: &Defaults,
    status: Option<&DeploymentStatus>,
) -> Problems {
    if let Err(problem) = size::recordable(spec) {
        return problem.into();
    }
    let mut problems = Problems::default();
    let blueprint = Blueprint::new(metadata, spec, defaults);
    let config = blueprint.config();
    problems.check(size::pod_items(config));

    if !names::is_valid_cluster_id(&metadata.name) {
        problems.add("metadata.name", "Flink cannot name a cluster so", NAME_RULE);
    }
    match spec.flink_version {
        None => problems.add("spec.flinkVersion", "it is missing", "set it to the image's release, such as `v1_20`"),
        Some(old) if old < FlinkVersion::OLDEST => {
            problems.add(
                "spec.flinkVersion",
                format!("{old} is not supported"),
                format!("use {} or later", FlinkVersion::OLDEST),
            );
        }
        Some(_) => {}
    }
    if spec.service_account.is_none() {
        problems.add(
            "spec.serviceAccount",
            "it is missing",
            "name one that may manage pods and ConfigMaps, such as `flink`",
        );
    }
    replicas(spec, config, &mut problems);
    resource_options(config, &mut problems);
    if config.get(&options::ROLLBACK) && !HaMode::of(config).is_on() {
        problems.push(Problem::in_config(options::ROLLBACK.key(), "a rollback needs high availability", ENABLE_HA));
    }
    if config.get(&options::HEALTH_CHECK) && !config.get(&options::RECOVER_JOB_MANAGER) {
        let fix = format!("set `{}` to true", options::RECOVER_JOB_MANAGER.key());
        problems.push(Problem::in_config(
            options::HEALTH_CHECK.key(),
            "the health check needs JobManager recovery",
            fix,
        ));
    }
    if let Some(spec) = &spec.ingress {
        problems.check(ingress(spec, (Kind::Deployment, metadata), (&metadata.name, config.get(&keys::REST_PORT))));
    }
    if let Some(job) = &spec.job {
        self::job(job, config, &mut problems);
        application_parallelism(spec, job, config, &mut problems);
    }
    if let Some(ledger) = status.and_then(|status| Ledger::open(status.common.clone()).ok()) {
        change(
            &ledger,
            spec,
            config,
            &|spec| layered(defaults.resolve(&metadata.namespace, spec.flink_version), &spec.flink_configuration),
            &mut problems,
        );
    }
    problems.extend(blueprint.problems());
    let below = defaults.resolve(&metadata.namespace, spec.flink_version);
    problems.extend(locks::problems(metadata, &spec.flink_configuration.flatten(), &below));
    name_origins(problems, spec, &below, "the operator's options")
}

/// Says so where the option at fault is not in the spec, in which its author would look for it.
fn name_origins(problems: Problems, spec: &impl FlinkSpec, below: &Config, origin: &str) -> Problems {
    let own = spec.flink_configuration().flatten();
    let mut named = Problems::default();
    named.extend(problems.into_iter().map(|problem| match problem.config_key() {
        Some(key) if own.raw(key).is_none() && below.raw(key).is_some() => {
            Problem { cause: format!("{} (it is set in {origin})", problem.cause), ..problem }
        }
        _ => problem,
    }));
    named
}

const NAME_RULE: &str = "use at most 45 lower-case letters, digits and `-`, starting with a letter";
const RECREATE: &str = "undo this, or delete the resource and create it again";
const ENABLE_HA: &str = "set `high-availability.type` and `high-availability.storageDir`";

fn replicas(spec: &DeploymentSpec, config: &Config, problems: &mut Problems) {
    let job_managers = spec.job_manager.as_ref().map(|job_manager| job_manager.replicas);
    for (field, count) in
        [("spec.jobManager.replicas", job_managers), ("spec.taskManager.replicas", spec.task_manager_replicas())]
    {
        if count.is_some_and(|count| !(1..=MAX_PARALLELISM).contains(&count)) {
            problems.add(
                field,
                format!("it is not between 1 and {MAX_PARALLELISM}"),
                "use 1 or more; to stop a job, set `job.state: suspended`",
            );
        }
    }
    if config.get(&keys::JM_REPLICAS).0 > 1 && !HaMode::of(config).is_on() {
        let cause = "standby JobManagers need high availability";
        problems.push(match job_managers {
            Some(_) => Problem::new("spec.jobManager.replicas", cause, ENABLE_HA),
            None => Problem::in_config(keys::JM_REPLICAS.key(), cause, ENABLE_HA),
        });
    }
}

fn application_parallelism(spec: &DeploymentSpec, job: &JobSpec, config: &Config, problems: &mut Problems) {
    match spec.task_manager_replicas() {
        None if job.parallelism == 0 => {
            problems.add("spec.job.parallelism", "it is missing or 0", "set it, or set `spec.taskManager.replicas`");
        }
        None if !(1..=MAX_PARALLELISM).contains(&job.parallelism) => problems.add(
            "spec.job.parallelism",
            format!("it is not between 1 and {MAX_PARALLELISM}"),
            "set it, or set `spec.taskManager.replicas`",
        ),
        Some(1..=MAX_PARALLELISM) if parallelism(spec, job, config) > MAX_PARALLELISM => problems.add(
            "spec.taskManager.replicas",
            format!("times the slots of each, it gives a parallelism above {MAX_PARALLELISM}"),
            format!("lower it, or `{}`", keys::SLOTS.key()),
        ),
        _ => {}
    }
}

fn resource_options(config: &Config, problems: &mut Problems) {
    let settable = options::all().filter(|option| option.scope == Scope::Resource);
    let mut bad = options::bad_values(settable, config).map(Problem::from).peekable();
    if bad.peek().is_some() {
        problems.extend(bad);
    } else if let Err(found) = drey_autoscaler::Settings::read(config, config.get(&options::RECONCILE_INTERVAL).0, None)
    {
        problems.extend(found);
    }
}

fn job(job: &JobSpec, config: &Config, problems: &mut Problems) {
    if job.upgrade_mode != UpgradeMode::Stateless && config.get(&keys::CHECKPOINT_DIR).is_none() {
        let cause = format!("`upgradeMode: {}` needs a checkpoint directory", job.upgrade_mode);
        problems.push(Problem::in_config(
            keys::CHECKPOINT_DIR.key(),
            cause,
            "set it to storage that outlives the pods",
        ));
    }
    let needs = [
        (job.upgrade_mode == UpgradeMode::Savepoint, "`upgradeMode: savepoint`"),
        (job.savepoint_trigger_nonce.is_some(), "`savepointTriggerNonce`"),
        (!matches!(config.get(&options::PERIODIC_SAVEPOINTS), Schedule::Never), "a periodic savepoint"),
        (config.get(&options::MAX_CHECKPOINT_AGE).is_some(), "a maximum checkpoint age"),
    ];
    if let Some((_, what)) =
        needs.iter().find(|(applies, _)| *applies).filter(|_| config.get(&keys::SAVEPOINT_DIR).is_none())
    {
        let cause = format!("{what} needs a savepoint directory");
        problems.push(Problem::in_config(keys::SAVEPOINT_DIR.key(), cause, "set it to storage that outlives the pods"));
    }
}

fn change(
    ledger: &Ledger<DeploymentSpec>,
    spec: &DeploymentSpec,
    config: &Config,
    config_of: &dyn Fn(&DeploymentSpec) -> Config,
    problems: &mut Problems,
) {
    let (Some(recorded), Some(deployed)) = (ledger.recorded(), ledger.deployed()) else { return };
    if recorded.job.is_some() != spec.job.is_some() {
        problems.add("spec.job", "a cluster cannot switch between application and session", RECREATE);
    }
    if recorded.mode() != spec.mode() {
        problems.add("spec.mode", "a cluster cannot switch between native and standalone", RECREATE);
    }
    let is_redeploy = recorded.diff(spec).class() == Class::SavepointRedeploy;
    redeploy(spec, is_redeploy, problems);

    let rests_on_ha = matches!(ledger.lifecycle().restore(), Some(Restore::HaMetadata { .. }));
    let keeps_state = !is_redeploy && spec.job.as_ref().is_some_and(|job| job.upgrade_mode != UpgradeMode::Stateless);
    if let Some((old, new)) = deployed.flink_version.zip(spec.flink_version).filter(|_| rests_on_ha && keeps_state)
        && !ha::carries_over((&config_of(&deployed), old), (config, new))
    {
        problems.add(
            if old == new { "spec.flinkConfiguration" } else { "spec.flinkVersion" },
            "the stopped job's state is in its HA metadata, which a new Flink version, HA type or job id cannot read",
            "run the job as it was first, or set `upgradeMode: stateless` to drop its state",
        );
    }
}

fn redeploy(spec: &impl FlinkSpec, is_redeploy: bool, problems: &mut Problems) {
    if is_redeploy && spec.job().is_some_and(|job| job.initial_savepoint().is_none()) {
        problems.add(
            "spec.job.initialSavepointPath",
            "a new `savepointRedeployNonce` needs it",
            "set it to the savepoint to restore",
        );
    }
}

/// The rules that depend on the cluster apply once it exists.
pub fn session_job(
    metadata: &Metadata,
    spec: &SessionJobSpec,
    cluster: Option<&FlinkDeployment>,
    defaults: &Defaults,
    status: Option<&CommonStatus>,
) -> Problems {
    if let Err(problem) = size::recordable(spec) {
        return problem.into();
    }
    let mut problems = Problems::default();
    if !spec.deployment_name.as_deref().is_some_and(names::is_valid_cluster_id) {
        problems.add(
            "spec.deploymentName",
            "it does not name a cluster",
            "set it to a FlinkDeployment in this namespace",
        );
    }
    let ledger = status.and_then(|status| Ledger::<SessionJobSpec>::open(status.clone()).ok());
    if let Some(recorded) = ledger.as_ref().and_then(Ledger::recorded) {
        if recorded.deployment_name != spec.deployment_name {
            problems.add("spec.deploymentName", "a job cannot move to another cluster", RECREATE);
        }
        redeploy(spec, recorded.diff(spec).class() == Class::SavepointRedeploy, &mut problems);
    }
    let Some(job) = &spec.job else {
        problems.add("spec.job", "it is missing", "describe the job");
        return problems;
    };
    if let Some(uri) = Program::of(job).jar {
        problems.check(artifact::locate(uri, &defaults.resolve(&metadata.namespace, None)));
    }
    if !(0..=MAX_PARALLELISM).contains(&job.parallelism) {
        problems.add(
            "spec.job.parallelism",
            format!("it is not between 1 and {MAX_PARALLELISM}"),
            "correct it, or leave it out",
        );
    }
    let own = layered(Config::default(), &spec.flink_configuration);
    problems.extend(options::bad_values(keys::FLINK_OPTIONS, &own).map(Problem::from));
    secrets_of_session_job(job, &own, &mut problems);
    let version = cluster.and_then(|cluster| cluster.spec.as_ref().ok()?.flink_version);
    problems.extend(locks::problems(metadata, &own, &defaults.resolve(&metadata.namespace, version)));
    let Some(cluster) = cluster.and_then(|cluster| cluster.spec.as_ref().ok()) else {
        resource_options(&own, &mut problems);
        return problems;
    };
    if cluster.job.is_some() {
        problems.add(
            "spec.deploymentName",
            "it names an application cluster",
            "name a FlinkDeployment that has no `job`",
        );
    }
    let below = layered(defaults.resolve(&metadata.namespace, cluster.flink_version), &cluster.flink_configuration);
    let config = layered(below.clone(), &spec.flink_configuration);
    resource_options(&config, &mut problems);
    self::job(job, &config, &mut problems);
    drey_flink::cluster::check_job(&config, cluster.flink_version.unwrap_or(FlinkVersion::OLDEST), &mut problems);
    name_origins(problems, spec, &below, "the session cluster's or the operator's options")
}

/// Drey submits the job by a request, so a secret's value would have to pass through the operator.
fn secrets_of_session_job(job: &JobSpec, own: &Config, problems: &mut Problems) {
    const CAUSE: &str = "secrets are filled in inside a pod, and a session job has none of its own";
    const FIX: &str =
        "put the reference in the session cluster's `flinkConfiguration`, or run the job as a FlinkDeployment";
    let has_reference = |text: &str| secrets::references(text).next().is_some();
    problems.extend(
        own.iter().filter(|(_, value)| has_reference(value)).map(|(key, _)| Problem::in_config(key, CAUSE, FIX)),
    );
    if let Some(index) = job.args.iter().position(|argument| has_reference(argument)) {
        problems.add(format!("spec.job.args[{index}]"), CAUSE, FIX);
    }
}

pub fn snapshot(spec: &SnapshotSpec) -> Problems {
    let mut problems = Problems::default();
    problems.check(size::recordable(spec));
    if spec.savepoint.is_some() == spec.checkpoint.is_some() {
        problems.add(
            "spec",
            "it must have exactly one of `savepoint` and `checkpoint`",
            "keep one, even if it is only `{}`",
        );
    }
    match spec.savepoint.as_ref().filter(|savepoint| savepoint.already_exists) {
        Some(existing) if non_blank(existing.path.as_ref()).is_none() => {
            problems.add("spec.savepoint.path", "`alreadyExists` needs it", "set it to the savepoint");
        }
        None if !spec
            .job_reference
            .as_ref()
            .is_some_and(|job| job.kind.is_some() && non_blank(job.name.as_ref()).is_some()) =>
        {
            problems.add("spec.jobReference", "it does not name a job", "set its `kind` and `name`");
        }
        _ => {}
    }
    problems
}
