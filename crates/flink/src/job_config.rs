//! The configuration of a job, on an application cluster or a session cluster.

use drey_api::config::{Config, FileFormat};
use drey_api::options;
use drey_api::spec::{DeploymentSpec, FlinkConfiguration, JobSpec, Mode, UpgradeMode};

use crate::Program;
use crate::keys;
use crate::syntax::list_text;

/// A resource's own options over the layers below. Those that only the administrator may set
/// stay as they are.
pub fn layered(mut below: Config, own: &FlinkConfiguration) -> Config {
    let mut own = own.flatten();
    own.retain(|key| !options::is_reserved(key));
    below.overlay(&own);
    below
}

/// Adds what `spec.job` says, and the defaults that keep a job's state reachable.
pub fn apply_job(config: &mut Config, name: &str, job: &JobSpec, format: FileFormat) {
    if config.raw("pipeline.name").is_none() {
        config.set("pipeline.name", name);
    }
    config.put_default(&keys::CHECKPOINT_RETENTION, "RETAIN_ON_CANCELLATION");
    if job.upgrade_mode == UpgradeMode::LastState {
        config.put_default(&keys::CHECKPOINT_INTERVAL, "5 min");
    }
    if let Some(class) = Program::of(job).entry_class {
        config.set("$internal.application.main", class);
    }
    config.set("$internal.application.program-args", list_text(&arguments(job, format), format));
    if let Some(allow) = job.allow_non_restored_state {
        config.unset(&keys::IGNORE_UNCLAIMED_STATE);
        config.set("execution.savepoint.ignore-unclaimed-state", allow.to_string());
    }
}

/// YAML's `>` and `|` end a text with a line break. After the last argument, that just ends the line of
/// Flink 1.x's file, as it does under the Java operator.
pub fn arguments(job: &JobSpec, format: FileFormat) -> Vec<String> {
    let mut args = Program::of(job).args.to_vec();
    if let Some(last) = args.last_mut().filter(|last| last.ends_with('\n'))
        && format == FileFormat::Lines
    {
        last.truncate(last.trim_end().len());
    }
    args
}

/// `false` for a job that is, or may turn out to be, a batch job.
pub fn is_streaming(config: &Config) -> bool {
    config.raw("execution.runtime-mode").is_none_or(|mode| mode.eq_ignore_ascii_case("streaming"))
}

/// Whether the options have a job fail for good when one of its tasks does. The job's code may also say so.
pub fn never_restarts(config: &Config) -> bool {
    let strategy = config.raw("restart-strategy.type").or_else(|| config.raw("restart-strategy"));
    strategy.is_some_and(|it| ["none", "off", "disable"].iter().any(|word| it.eq_ignore_ascii_case(word)))
}

/// The default parallelism of an application's job.
pub fn parallelism(spec: &DeploymentSpec, job: &JobSpec, config: &Config) -> i64 {
    let by_replicas = spec.task_manager_replicas().map(|n| n.saturating_mul(config.get(&keys::SLOTS).0));
    let by_overrides = || widest_override(config).filter(|n| *n > 0 && spec.mode() == Mode::Standalone);
    by_replicas.or_else(by_overrides).unwrap_or(job.parallelism)
}

/// The largest of the job's parallelism overrides.
pub(crate) fn widest_override(config: &Config) -> Option<i64> {
    config.get(&keys::PARALLELISM_OVERRIDES).values().filter_map(|n| n.parse().ok()).max()
}
