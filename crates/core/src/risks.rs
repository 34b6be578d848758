//! What a valid spec may do that its author did not mean. These are warnings, and refuse nothing.

use drey_api::config::{Config, Defaults};
use drey_api::spec::{DeploymentSpec, FlinkSpec, JobSpec, UpgradeMode};
use drey_api::{FlinkDeployment, FlinkVersion, Problem, options};
use drey_flink::cluster::Blueprint;
use drey_flink::ha::HaMode;
use drey_flink::{keys, layered};

use crate::{AnyResource, overrides};

/// Finding the nearest option costs time for each key.
const MAX_KEYS_REPORTED: usize = 5;
/// A spec can have something to warn of on each of its lines.
const MAX_WARNINGS: usize = 50;
/// The Java operator has deprecated the releases before this one.
const OLDEST_CURRENT: FlinkVersion = FlinkVersion::V1_19;

pub fn of(
    resource: &AnyResource,
    old: Option<&AnyResource>,
    cluster: Option<&FlinkDeployment>,
    defaults: &Defaults,
) -> Vec<Problem> {
    let config_of = |spec: &DeploymentSpec| {
        layered(defaults.resolve(&resource.metadata().namespace, spec.flink_version), &spec.flink_configuration)
    };
    let of_cluster = |spec: &DeploymentSpec| {
        let mut risks = of_cluster(spec, &config_of(spec));
        let blueprint = Blueprint::new(resource.metadata(), spec, defaults);
        risks.extend(blueprint.ignored().into_iter().chain(blueprint.warnings()));
        risks
    };
    let mut risks = old
        .and_then(AnyResource::job_spec)
        .zip(resource.job_spec())
        .map(|(old, new)| of_edit(old, new))
        .unwrap_or_default();
    risks.extend(old.and_then(|old| of_downgrade(old, resource)));
    match resource {
        AnyResource::Deployment(it) => risks.extend(it.spec.iter().flat_map(of_cluster)),
        AnyResource::SessionJob(it) => {
            let below = cluster.and_then(|cluster| cluster.spec.as_ref().ok()).map(config_of).unwrap_or_default();
            let own_risks = |spec| of_spec(spec, &layered(below.clone(), it.own_options()));
            risks.extend(it.spec.iter().flat_map(own_risks));
            let version = cluster.and_then(|cluster| cluster.spec.as_ref().ok()?.flink_version);
            risks.extend(it.spec.iter().flat_map(|spec| overrides::in_session_job(spec, version)));
        }
        AnyResource::BlueGreen(it) => {
            let template = it.spec.iter().filter_map(|spec| spec.deployment());
            let in_template = |risk: Problem| Problem { field: format!("spec.template.{}", risk.field), ..risk };
            risks.extend(template.flat_map(of_cluster));
            risks = risks.into_iter().map(in_template).collect();
            risks.extend(it.spec.iter().flat_map(overrides::in_blue_green));
        }
        AnyResource::Snapshot(_) => {}
    }
    risks.truncate(MAX_WARNINGS);
    risks
}

fn of_edit(old: &JobSpec, new: &JobSpec) -> Vec<Problem> {
    let mut risks = Vec::new();
    if old.upgrade_mode != UpgradeMode::Stateless && new.upgrade_mode == UpgradeMode::Stateless {
        risks.push(Problem::new(
            "spec.job.upgradeMode",
            format!("it was `{}`, and with `stateless` any upgrade drops the job's state", old.upgrade_mode),
            "set it back, unless that is meant",
        ));
    }
    if new.savepoint_redeploy_nonce.is_some() && new.savepoint_redeploy_nonce != old.savepoint_redeploy_nonce {
        risks.push(Problem::new(
            "spec.job.savepointRedeployNonce",
            "the job's current state is dropped for that of `initialSavepointPath`",
            "use `restartNonce` for a restart that keeps it",
        ));
    } else if new.initial_savepoint().is_some() && new.initial_savepoint() != old.initial_savepoint() {
        risks.push(Problem::new(
            "spec.job.initialSavepointPath",
            "a job that has been deployed does not read it",
            "change `savepointRedeployNonce` too, to restore it",
        ));
    }
    risks
}

fn of_downgrade(old: &AnyResource, new: &AnyResource) -> Option<Problem> {
    let (from, to) = old.flink_version().zip(new.flink_version()).filter(|(from, to)| to < from)?;
    let keeps_state = new.job_spec().is_none_or(|job| job.upgrade_mode != UpgradeMode::Stateless);
    keeps_state.then(|| {
        let cause = format!("Flink does not promise that {to} restores a savepoint of {from}");
        Problem::new("spec.flinkVersion", cause, format!("try it on a copy first, or restore a savepoint of {to}"))
    })
}

/// What holds for a job on either kind of cluster.
fn of_spec(spec: &impl FlinkSpec, config: &Config) -> Vec<Problem> {
    let own = spec.flink_configuration().flatten();
    let mut risks: Vec<_> = own.iter().filter_map(|(key, _)| of_key(key)).take(MAX_KEYS_REPORTED).collect();
    risks.extend(overrides::in_options(spec.flink_configuration(), config));
    risks.extend(own.iter().filter_map(|(key, value)| of_value(key, value)).take(MAX_KEYS_REPORTED));
    let Some(job) = spec.job() else { return risks };
    // A session job's directory may come from a cluster that is not among the inputs.
    if spec.cluster().is_some() && config.get(&options::SAVEPOINT_ON_DELETION) && !config.has(&keys::SAVEPOINT_DIR) {
        let cause = "no savepoint directory is set, so a deletion would wait for ever";
        let fix = format!("set `{}`", keys::SAVEPOINT_DIR.key());
        risks.push(Problem::in_config(options::SAVEPOINT_ON_DELETION.key(), cause, fix));
    }
    let parallelism = spec.cluster().map_or(job.parallelism, |cluster| drey_flink::parallelism(cluster, job, config));
    risks.extend(refused_at_submission(parallelism, config));
    let takes_checkpoints = config.has(&keys::CHECKPOINT_INTERVAL) && config.has(&keys::CHECKPOINT_DIR);
    if job.upgrade_mode == UpgradeMode::Stateless && takes_checkpoints {
        risks.push(Problem::new(
            "spec.job.upgradeMode",
            "the job takes checkpoints, but `stateless` drops its state at each upgrade",
            "use `savepoint` or `last-state` to keep it",
        ));
    }
    if job.upgrade_mode != UpgradeMode::Stateless && job.allow_non_restored_state == Some(true) {
        risks.push(Problem::new(
            "spec.job.allowNonRestoredState",
            "any upgrade silently drops state that no operator claims",
            "remove it after the upgrade that needs it",
        ));
    }
    risks
}

/// These are no errors, since the job's code may set other values.
fn refused_at_submission(parallelism: i64, config: &Config) -> Vec<Problem> {
    const MAX_PARALLELISM: &str = "pipeline.max-parallelism";
    const CONCURRENT: &str = "execution.checkpointing.max-concurrent-checkpoints";
    let number = |key| config.raw(key)?.trim().parse::<i64>().ok();
    let says = |key, word| config.raw(key).is_some_and(|value| value.trim().eq_ignore_ascii_case(word));
    let mut risks = Vec::new();
    if number(MAX_PARALLELISM).is_some_and(|limit| (1..parallelism).contains(&limit)) {
        let cause = format!("it is below the parallelism of {parallelism}, so Flink refuses the job");
        risks.push(Problem::in_config(MAX_PARALLELISM, cause, "lower the parallelism"));
    }
    let is_unaligned = (says("execution.checkpointing.unaligned.enabled", "true")
        || says("execution.checkpointing.unaligned", "true"))
        && !says("execution.checkpointing.mode", "AT_LEAST_ONCE");
    if is_unaligned && number(CONCURRENT).is_some_and(|count| count > 1) {
        risks.push(Problem::in_config(
            CONCURRENT,
            "Flink refuses a job with more than one unaligned checkpoint at a time",
            "use 1",
        ));
    }
    risks
}

fn of_key(key: &str) -> Option<Problem> {
    if options::is_reserved(key) {
        let fix = "have the administrator set it in the operator's options";
        return Some(Problem::in_config(key, "it has no effect in a resource", fix));
    }
    let nearest = options::misspelling(key)?;
    Some(Problem::in_config(key, "it is not an option", format!("the nearest is `{nearest}`")))
}

/// Only a whole value counts, since a shell expands a variable among the JVM's options.
fn of_value(key: &str, value: &str) -> Option<Problem> {
    let name = value.strip_prefix("${")?.strip_suffix('}')?;
    let is_variable =
        !name.is_empty() && name.chars().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == '_');
    (is_variable && !key.starts_with("env.")).then(|| {
        let fix = "fill it in before you apply the manifest, or have the job read the variable itself";
        Problem::in_config(key, "neither Drey nor Flink replaces a variable, so the job gets this very text", fix)
    })
}

fn of_cluster(spec: &DeploymentSpec, config: &Config) -> Vec<Problem> {
    let mut risks = of_spec(spec, config);
    if spec.job.as_ref().is_some_and(|job| job.upgrade_mode != UpgradeMode::Stateless) {
        if !HaMode::of(config).is_on() {
            risks.push(Problem::in_config(
                keys::HA_TYPE.key(),
                "without high availability, a restart of the JobManager loses the state since the last deployment",
                "set it, with `high-availability.storageDir`",
            ));
        }
        let is_local = |directory: &String| directory.starts_with("file:") || directory.starts_with('/');
        let directories = [keys::CHECKPOINT_DIR, keys::SAVEPOINT_DIR, keys::HA_STORAGE_DIR];
        let local = directories.iter().find(|option| config.get(option).as_ref().is_some_and(is_local));
        if let Some(option) = local.filter(|_| !may_have_lasting_volume(spec, config)) {
            let fix = "mount a shared volume there, or use object storage";
            risks.push(Problem::in_config(option.key(), "it is on the pod's own disk, which an upgrade erases", fix));
        }
    }
    if let Some(old) = spec.flink_version.filter(|version| (FlinkVersion::OLDEST..OLDEST_CURRENT).contains(version)) {
        let cause = format!("{old} is deprecated, and a later release of the operator may not run it");
        risks.push(Problem::new("spec.flinkVersion", cause, format!("plan a move to {OLDEST_CURRENT} or later")));
    }
    if let Some((tagged, declared)) = spec.image.as_deref().and_then(release_of).zip(spec.flink_version)
        && tagged != declared
    {
        let cause = format!("it is {declared}, but the image's tag says {}", tagged.dotted());
        risks.push(Problem::new("spec.flinkVersion", cause, "make them agree"));
    }
    risks
}

fn may_have_lasting_volume(spec: &DeploymentSpec, config: &Config) -> bool {
    const PASSING: [&str; 5] = ["emptyDir", "ephemeral", "configMap", "secret", "projected"];
    let volumes = spec.pod_templates().filter_map(|(_, template)| template.fields().get("spec")?["volumes"].as_array());
    config.has(&keys::JM_TEMPLATE_FILE)
        || volumes.flatten().any(|volume| PASSING.iter().all(|source| volume.get(source).is_none()))
}

/// Only an image that is named `flink` is taken to be tagged with Flink's release.
fn release_of(image: &str) -> Option<FlinkVersion> {
    let tag = image.rsplit('/').next()?.strip_prefix("flink:")?;
    let mut numbers = tag.split(['.', '-', '@']).map(|number| number.parse().ok());
    Some(FlinkVersion::new(numbers.next()??, numbers.next()??)).filter(|version| *version >= FlinkVersion::OLDEST)
}
