//! Warnings for options that another option cancels, or that mean nothing for this kind of resource.
//! [`Blueprint::ignored`](drey_flink::cluster::Blueprint::ignored) has those about a cluster's own fields.

use std::collections::BTreeSet;

use drey_api::config::{Config, Declaration, Opt, is_operator_key};
use drey_api::spec::{BlueGreenSpec, DeploymentSpec, FlinkConfiguration, SessionJobSpec, UpgradeMode};
use drey_api::{FlinkVersion, Problem, options};
use drey_flink::keys;
use serde_json::{Map, Value};

/// Other options fall back on these, so they still count where one of those is set.
const SHARED_FALLBACKS: [&str; 7] = [
    "kubernetes.service-account",
    "kubernetes.pod-template-file",
    "kubernetes.pod-template-file.default",
    "rest.port",
    "web.port",
    "web.refresh-interval",
    "security.ssl.enabled",
];
/// A cluster reads the keys that start so when it starts, and no job can change them.
const OF_CLUSTERS: [&str; 10] = [
    "scheduler-mode",
    "jobmanager.scheduler",
    "slotmanager.",
    "taskmanager.memory.",
    "jobmanager.memory.",
    "taskmanager.numberOfTaskSlots",
    "kubernetes.",
    "containerized.",
    "high-availability",
    "env.java.",
];

/// `config` has `own` on top of the layers below it.
pub(crate) fn in_options(own: &FlinkConfiguration, config: &Config) -> Vec<Problem> {
    let mut found = Vec::new();
    if let Ok(Value::Object(fields)) = serde_json::to_value(own) {
        lost_in_flattening(&fields, "", &mut BTreeSet::new(), &mut found);
    }
    let own = own.flatten();
    found.extend(keys::FLINK_OPTIONS.iter().chain(options::all()).filter_map(|option| outranked(option, &own, config)));
    let of_pairs = own.iter().filter(|(key, _)| key.starts_with(options::BLUE_GREEN_PREFIX));
    found.extend(of_pairs.map(|(key, _)| {
        Problem::in_config(key, "it has no effect here", "move it to a FlinkBlueGreenDeployment's `spec.configuration`")
    }));
    found
}

fn lost_in_flattening(
    fields: &Map<String, Value>,
    prefix: &str,
    seen: &mut BTreeSet<String>,
    found: &mut Vec<Problem>,
) {
    for (name, value) in fields {
        let key = format!("{prefix}{name}");
        let (cause, fix) = match value {
            Value::Object(inner) => {
                lost_in_flattening(inner, &format!("{key}."), seen, found);
                continue;
            }
            _ if !seen.insert(key.clone()) => {
                ("it is given twice, nested and with dots, and only one counts", "remove one")
            }
            Value::Null => ("it has no value, which Flink gets as the text `null`", "give it one, or remove it"),
            Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => {
                ("a map or a list inside a list is dropped", "write each item as text, as in `key:a,value:b`")
            }
            _ => continue,
        };
        found.push(Problem::in_config(&key, cause, fix));
    }
}

/// A name of `option` that the resource sets, and that another of its names outranks.
fn outranked(option: &Declaration, own: &Config, config: &Config) -> Option<Problem> {
    let (winner, used) = option.keys.iter().find_map(|key| Some((*key, config.raw(key)?)))?;
    let origin = if own.raw(winner).is_some() { "" } else { " in the defaults" };
    let is_lost = |key: &&&str| !SHARED_FALLBACKS.contains(key) && own.raw(key).is_some_and(|value| value != used);
    if let Some(key) = option.keys.iter().find(is_lost) {
        let cause = format!("`{winner}`{origin} is the same option with another value, and only one counts");
        return Some(Problem::in_config(key, cause, format!("set only `{winner}`")));
    }
    let prefix = format!("{winner}.");
    let (entry, _) = own.under(&prefix).next().filter(|_| (option.type_name)() == "map")?;
    let cause = format!("`{winner}`{origin} gives the whole map, and overrides it");
    Some(Problem::in_config(&format!("{prefix}{entry}"), cause, "put all entries under that key"))
}

/// `version` is that of the session cluster, if it is known.
pub(crate) fn in_session_job(spec: &SessionJobSpec, version: Option<FlinkVersion>) -> Vec<Problem> {
    let (own, job) = (spec.flink_configuration.flatten(), spec.job.clone().unwrap_or_default());
    let fate = |(key, value): (&str, &str)| {
        let differs = |field: String| !field.eq_ignore_ascii_case(value.trim());
        let (cause, fix) = match key {
            _ if is_operator_key(key) => return None,
            _ if OF_CLUSTERS.iter().any(|start| key.starts_with(start)) => (
                "a job cannot change it for a cluster that runs already",
                "set it in the session cluster's FlinkDeployment",
            ),
            "parallelism.default" if job.parallelism > 0 && differs(job.parallelism.to_string()) => {
                ("`spec.job.parallelism` overrides it", "remove it")
            }
            "execution.savepoint.path" => {
                ("the operator sets it for each submission", "use `spec.job.initialSavepointPath`")
            }
            "execution.state-recovery.path" if version.is_some_and(|version| version < FlinkVersion::V1_20) => {
                ("it counts only from Flink 1.20 on", "use `spec.job.initialSavepointPath`")
            }
            "execution.state-recovery.path" if job.initial_savepoint().is_some_and(|path| path != value.trim()) => {
                ("`spec.job.initialSavepointPath` overrides it", "remove it")
            }
            _ if is_name_of(key, &keys::IGNORE_UNCLAIMED_STATE)
                && job.allow_non_restored_state.is_some_and(|allow| differs(allow.to_string())) =>
            {
                ("`spec.job.allowNonRestoredState` overrides it", "remove it")
            }
            _ if is_name_of(key, &keys::CLAIM_MODE) && differs("NO_CLAIM".into()) => {
                ("a session job always restores with `NO_CLAIM`", "remove it")
            }
            // The operator itself reads where savepoints go.
            _ if version.is_some_and(|version| version < FlinkVersion::V1_17)
                && !is_name_of(key, &keys::SAVEPOINT_DIR) =>
            {
                ("before 1.17, Flink takes no options with a job", "set it in the session cluster's FlinkDeployment")
            }
            _ => return None,
        };
        Some(Problem::in_config(key, cause, fix))
    };
    own.iter().filter_map(fate).collect()
}

fn is_name_of<T>(key: &str, option: &Opt<T>) -> bool {
    option.keys().any(|name| name == key)
}

pub(crate) fn in_blue_green(spec: &BlueGreenSpec) -> Vec<Problem> {
    let is_read = |key: &str| options::BLUE_GREEN_OPTIONS.iter().any(|option| option.keys.contains(&key));
    let unread = spec.configuration.iter().flatten().filter(|(key, _)| !is_read(key));
    let report = |(key, _): (&String, _)| {
        let fix = if key.starts_with(options::BLUE_GREEN_PREFIX) {
            "correct it; `drey options` lists them"
        } else {
            "move it to `spec.template.spec.flinkConfiguration`"
        };
        Problem::new(format!("spec.configuration[{key}]"), "it is not a blue/green option, and has no effect here", fix)
    };
    unread.map(report).chain(spec.deployment().and_then(restored_by_every_side)).collect()
}

/// Each side is a first deployment, and one of a stateless job gets no savepoint from the other.
fn restored_by_every_side(template: &DeploymentSpec) -> Option<Problem> {
    let job = template.job.as_ref().filter(|job| job.upgrade_mode == UpgradeMode::Stateless)?;
    let field = if job.initial_savepoint().is_some() {
        "job.initialSavepointPath".to_owned()
    } else {
        let key = keys::RESTORE_PATH.key();
        template.flink_configuration.flatten().raw(key).map(|_| format!("flinkConfiguration[{key}]"))?
    };
    Some(Problem::new(
        format!("spec.template.spec.{field}"),
        "with `upgradeMode: stateless` every new side restores it, while a FlinkDeployment does so only once",
        "remove it after the first deployment, unless that is meant",
    ))
}
