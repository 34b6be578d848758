//! Where Drey, on purpose, will run a spec otherwise than the Java operator did. A take-over restarts
//! no job, so each of these shows only at the job's next restart. `drey check`, `drey migrate check` and
//! an Event name them before that.

use drey_api::config::{Config, Defaults, FileFormat};
use drey_api::spec::{DeploymentSpec, FlinkSpec, JobSpec, Mode, UpgradeMode};
use drey_api::{FlinkDeployment, FlinkVersion, Metadata, Problem, options};
use drey_flink::cluster::Blueprint;
use drey_flink::ha::HaMode;
use drey_flink::{Program, keys, layered};

use crate::diff::Comparable;
use crate::ledger::Ledger;
use crate::pass::Pass;
use crate::{AnyResource, Component, Event, Fact, Freshness, Query, Reason};

const REASON: Reason = Reason::DiffersFromJavaOperator;

/// The options of `standalone-job.sh`.
const ENTRYPOINT_OPTIONS: [&str; 21] = [
    "-c",
    "--configDir",
    "-r",
    "--webui-port",
    "-h",
    "--host",
    "-j",
    "--job-classname",
    "-jid",
    "--job-id",
    "-jars",
    "--jars",
    "-s",
    "--fromSavepoint",
    "-n",
    "--allowNonRestoredState",
    "-rm",
    "--restoreMode",
    "-cm",
    "--claimMode",
    "-D",
];
/// The schemes of each store, and the start of the options that hold its credentials.
const STORES: [(&[&str], &[&str]); 3] = [
    (&["s3", "s3a", "s3p"], &["s3.access", "s3a.access", "fs.s3a.access", "presto.s3.access"]),
    (&["gs"], &["gs.auth.service.account.json.keyfile"]),
    (&["abfs", "abfss", "wasb", "wasbs"], &["fs.azure.account.key."]),
];

/// `cluster` is a session job's, if it is known.
pub fn of(resource: &AnyResource, cluster: Option<&FlinkDeployment>, defaults: &Defaults) -> Vec<Problem> {
    let metadata = resource.metadata();
    let config_of = |spec: &DeploymentSpec| {
        layered(defaults.resolve(&metadata.namespace, spec.flink_version), &spec.flink_configuration)
    };
    if let Some(Ok(spec)) = resource.as_session_job().map(|job| &job.spec) {
        let below = cluster.and_then(|cluster| cluster.spec.as_ref().ok());
        let below = below.map_or_else(|| defaults.resolve(&metadata.namespace, None), config_of);
        return of_spec(metadata, spec, &layered(below, &spec.flink_configuration), defaults);
    }
    let Some(spec) = resource.cluster_spec() else { return Vec::new() };
    let prefix = if matches!(resource, AnyResource::BlueGreen(_)) { "spec.template." } else { "" };
    let in_place = |found: Problem| Problem { field: format!("{prefix}{}", found.field), ..found };
    of_spec(metadata, spec, &config_of(spec), defaults).into_iter().map(in_place).collect()
}

/// Emits an Event for each difference, unless Drey is known to have deployed the job. A JobManager's
/// Deployment shows who made it. Without one, any job that this process found deployed may be the Java operator's.
pub(crate) fn announce<Spec: Comparable>(
    pass: &mut Pass<'_>,
    ledger: &Ledger<Spec>,
    spec: &Spec,
    is_first_sight: bool,
) {
    let made_by_java = |freshness| {
        let query = Query::Cluster { name: pass.metadata.name.clone(), mode: spec.cluster()?.mode(), freshness };
        let Ok(Fact::Cluster(cluster)) = pass.observation.get(&query)? else { return None };
        Some(cluster.job_manager.as_ref()?.launch.is_none())
    };
    let was_found_deployed =
        is_first_sight && !ledger.lifecycle().is_unrecorded() && !ledger.lifecycle().is_between_runs();
    if [Freshness::Fresh, Freshness::Cached].into_iter().find_map(made_by_java).unwrap_or(was_found_deployed) {
        let found = of_spec(pass.metadata, spec, &pass.options, pass.defaults);
        pass.emit_all(found.iter().map(|found| Event::warning(Component::Operator, REASON, found.to_string())));
    }
}

/// `config` has the spec's options on top of those below it.
fn of_spec(metadata: &Metadata, spec: &impl FlinkSpec, config: &Config, defaults: &Defaults) -> Vec<Problem> {
    let mut found = Vec::new();
    if let Some(job) = spec.job() {
        of_job(job, config, &mut found);
    }
    match (spec.cluster(), spec.job()) {
        (Some(cluster), _) => of_cluster(metadata, cluster, config, defaults, &mut found),
        (None, Some(job)) => {
            found.extend(
                [restore_path(config), jar_credentials(job, defaults.base()), cluster_edit(job, config)]
                    .into_iter()
                    .flatten(),
            );
        }
        (None, None) => {}
    }
    found
}

fn cluster_edit(job: &JobSpec, config: &Config) -> Option<Problem> {
    let is_stopped = job.upgrade_mode == UpgradeMode::Stateless && config.get(&options::STOP_SESSION_JOBS);
    (is_stopped && HaMode::of(config).is_on()).then(|| {
        Problem::new(
            "spec.job.upgradeMode",
            "after an edit of its session cluster, the Java operator lets HA recover this stateless job, and Drey starts it empty",
            format!("use `savepoint` or `last-state`, or set `{}` to false on the cluster", options::STOP_SESSION_JOBS.key()),
        )
    })
}

fn of_job(job: &JobSpec, config: &Config, found: &mut Vec<Problem>) {
    if job.upgrade_mode != UpgradeMode::Stateless && config.get(&options::DRAIN_ON_DELETION) {
        found.push(Problem::in_config(
            options::DRAIN_ON_DELETION.key(),
            "the Java operator also drains the job at each savepoint upgrade and suspension, and Drey only at its deletion",
            "make sure that the job does not rely on its event-time timers firing at an upgrade",
        ));
    }
}

fn of_cluster(
    metadata: &Metadata,
    spec: &DeploymentSpec,
    config: &Config,
    defaults: &Defaults,
    found: &mut Vec<Problem>,
) {
    let (version, has_ha) = (spec.flink_version.unwrap_or(FlinkVersion::V1_20), HaMode::of(config).is_on());
    found.extend(Blueprint::new(metadata, spec, defaults).translated_keys().map(|key| {
        let cause = format!(
            "Flink {} does not read this option under the name or in the syntax that it was given; \
            the Java operator passes it on unchanged, and Drey translates it, so that it takes effect",
            version.dotted()
        );
        Problem::in_config(key, cause, "write it as `drey render --config` shows it, or remove it")
    }));
    if config.get(&options::SAVEPOINT_ON_DELETION) && (spec.job.is_none() || !has_ha) {
        found.push(Problem::in_config(
            options::SAVEPOINT_ON_DELETION.key(),
            "unlike the Java operator, Drey gives this cluster's Deployments no owner, so that they outlive a foreground deletion",
            "delete them too if you ever remove the resource's finalizer by hand",
        ));
    }
    let Some(job) = &spec.job else { return };
    if version >= FlinkVersion::V1_20 {
        of_restore(job, config, found);
    }
    found.extend(of_arguments(job, spec.mode(), version));
    if job.upgrade_mode != UpgradeMode::Stateless && !has_ha && config.get(&options::HEALTH_CHECK) {
        found.push(Problem::in_config(
            options::HEALTH_CHECK.key(),
            "the Java operator restarts an unhealthy job, and Drey only reports a stateful one that has no high availability",
            "set `high-availability.type` and `high-availability.storageDir`",
        ));
    }
    let drops_checkpoints = |retention: String| !retention.trim().eq_ignore_ascii_case("RETAIN_ON_CANCELLATION");
    let is_cancelled = !has_ha || config.get(&options::LAST_STATE_BY_CANCEL);
    if job.upgrade_mode == UpgradeMode::LastState
        && is_cancelled
        && config.get(&keys::CHECKPOINT_RETENTION).is_some_and(drops_checkpoints)
    {
        found.push(Problem::in_config(
            keys::CHECKPOINT_RETENTION.key(),
            "the Java operator cancels this job for an upgrade, and Drey takes a savepoint, since a cancel would delete its checkpoints",
            "use `RETAIN_ON_CANCELLATION`, or make sure that the job has a savepoint directory",
        ));
    }
}

/// From 1.20 on, Flink has newer names for two keys, which outrank those that the Java operator writes.
fn of_restore(job: &JobSpec, config: &Config, found: &mut Vec<Problem>) {
    found.extend(restore_path(config));
    let key = keys::IGNORE_UNCLAIMED_STATE.key();
    if config.raw(key).is_some()
        && job.allow_non_restored_state.is_some_and(|allow| allow != config.get(&keys::IGNORE_UNCLAIMED_STATE))
    {
        let cause =
            "under the Java operator it overrides `spec.job.allowNonRestoredState`, and under Drey that field wins";
        found.push(Problem::in_config(key, cause, "keep only one of the two"));
    }
}

fn restore_path(config: &Config) -> Option<Problem> {
    config.raw(keys::RESTORE_PATH.key()).map(|_| {
        Problem::in_config(
            keys::RESTORE_PATH.key(),
            "under the Java operator every restart may restore this path, and Drey reads it only for a first \
            deployment without `initialSavepointPath`",
            "use `spec.job.initialSavepointPath`, and change `savepointRedeployNonce` to restore it again",
        )
    })
}

fn of_arguments(job: &JobSpec, mode: Mode, version: FlinkVersion) -> Option<Problem> {
    match mode {
        _ if Program::of(job).script().is_some() => None,
        Mode::Standalone => {
            let first = job.args.first()?;
            let name = first.split('=').next()?;
            (ENTRYPOINT_OPTIONS.contains(&name) || first.starts_with("-D")).then(|| {
                let cause = "under the Java operator Flink takes this argument as its own option, and Drey passes it to the job";
                Problem::new("spec.job.args[0]", cause, "if it is meant for Flink, move it to `flinkConfiguration`")
            })
        }
        Mode::Native if FileFormat::of(version) == FileFormat::Lines => {
            // The Java operator quotes only an argument with one of these, which protects its edges.
            let is_trimmed = |arg: &String| arg.trim() != arg && !arg.contains([';', '"', '\'']);
            let args = drey_flink::arguments(job, FileFormat::Lines);
            let empty_last = || args.last()?.is_empty().then_some(args.len() - 1);
            let index = args.iter().position(is_trimmed).or_else(empty_last)?;
            let cause = "the Java operator drops white space around an argument, and an empty last one, and Drey passes both to the job";
            Some(Problem::new(format!("spec.job.args[{index}]"), cause, "write it as the job should get it"))
        }
        Mode::Native => None,
    }
}

/// Credentials in the operator's environment cannot be seen from here.
fn jar_credentials(job: &JobSpec, operator: &Config) -> Option<Problem> {
    let scheme = job.jar_uri.as_ref()?.split_once("://")?.0.to_lowercase();
    let (_, credentials) = STORES.iter().find(|(schemes, _)| schemes.contains(&scheme.as_str()))?;
    let has_credentials = credentials.iter().any(|start| operator.under(start).next().is_some());
    (!has_credentials && !operator.has(&options::INSTANCE_CREDENTIALS)).then(|| {
        Problem::new(
            "spec.job.jarURI",
            "the Java operator may fetch this jar with its node's credentials or Hadoop's files, and Drey does not",
            format!(
                "have the administrator set `{}` to true, or to false if the operator's environment has credentials",
                options::INSTANCE_CREDENTIALS.key()
            ),
        )
    })
}
