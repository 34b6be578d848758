//! Options with which Flink cannot start, alone or in this mode or version.

use std::time::Duration;

use drey_api::config::Config;
use drey_api::spec::{DeploymentSpec, Mode};
use drey_api::{FlinkVersion, Problem, Problems};

use crate::ha::HaMode;
use crate::{Scheduler, keys};

/// An option's names, of which Flink reads the first that is set, and the words that it takes in any case.
type Choice = (&'static [&'static str], &'static [&'static str]);

const OF_CLUSTER: [Choice; 2] = [
    (&[keys::SCHEDULER_MODE.key()], &["reactive"]),
    (&[keys::SCHEDULER.key()], &["Default", "Adaptive", "AdaptiveBatch", "Ng"]),
];
/// A session cluster starts whatever these say.
const OF_JOB: [Choice; 4] = [
    (&["execution.runtime-mode"], &["STREAMING", "BATCH", "AUTOMATIC"]),
    (&["execution.checkpointing.mode"], &["EXACTLY_ONCE", "AT_LEAST_ONCE"]),
    (
        &[keys::CHECKPOINT_RETENTION.key()],
        &["RETAIN_ON_CANCELLATION", "DELETE_ON_CANCELLATION", "NO_EXTERNALIZED_CHECKPOINTS"],
    ),
    (&[keys::CLAIM_MODE.key(), "execution.savepoint-restore-mode"], &["NO_CLAIM", "CLAIM", "LEGACY"]),
];
const SHORTEST_CHECKPOINT_INTERVAL: Duration = Duration::from_millis(10);

pub(super) fn check(config: &Config, spec: &DeploymentSpec, version: FlinkVersion, problems: &mut Problems) {
    check_choices(config, &OF_CLUSTER, problems);
    if Scheduler::of(config) == Scheduler::Reactive && (spec.mode() != Mode::Standalone || spec.job.is_none()) {
        problems.push(Problem::in_config(
            keys::SCHEDULER_MODE.key(),
            "Flink starts in reactive mode only as a standalone application",
            "use `jobmanager.scheduler: adaptive` in its place",
        ));
    }
    if let Some((key, value)) = first_set(config, keys::HA_TYPE.keys())
        && HaMode::of(config) == HaMode::Custom
        && !value.contains('.')
    {
        let fix = "use `kubernetes`, `zookeeper`, `none` or the full name of a factory class";
        problems.push(Problem::in_config(key, "Flink knows no such kind of high availability", fix));
    }
    if spec.job.is_some() {
        check_job(config, version, problems);
    }
}

/// What keeps a job from starting on any kind of cluster.
pub fn check_job(config: &Config, version: FlinkVersion, problems: &mut Problems) {
    check_choices(config, &OF_JOB, problems);
    if config.get(&keys::CHECKPOINT_INTERVAL).is_some_and(|it| !it.is_zero() && it < SHORTEST_CHECKPOINT_INTERVAL) {
        let (cause, fix) = ("Flink needs at least 10 ms, and a bare number is milliseconds", "add a unit, as in `5 s`");
        problems.push(Problem::in_config(keys::CHECKPOINT_INTERVAL.key(), cause, fix));
    }
    if let Some((key, value)) = first_set(config, ["state.backend.type", "state.backend"])
        && version >= FlinkVersion::V2_0
        && ["filesystem", "jobmanager"].iter().any(|removed| value.eq_ignore_ascii_case(removed))
    {
        problems.push(Problem::in_config(key, "Flink 2 has no such state backend", "use `hashmap`"));
    }
}

fn check_choices(config: &Config, choices: &[Choice], problems: &mut Problems) {
    for (names, words) in choices {
        if let Some((key, value)) = first_set(config, names.iter().copied())
            && !words.iter().any(|word| word.eq_ignore_ascii_case(value))
        {
            let fix = format!("use `{}`, or remove the key", words.join("`, `"));
            problems.push(Problem::in_config(key, "Flink does not know the value, and would not start", fix));
        }
    }
}

/// Flink 1.x skips a line with no value.
fn first_set(config: &Config, names: impl IntoIterator<Item = &'static str>) -> Option<(&'static str, &str)> {
    names.into_iter().find_map(|key| Some((key, config.raw(key)?.trim())).filter(|(_, value)| !value.is_empty()))
}
