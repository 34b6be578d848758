//! Warnings about a file, beyond those that the admission webhook gives.

use drey_api::Problem;
use drey_api::config::{Config, Defaults, is_operator_key};
use drey_api::spec::UpgradeMode;
use drey_core::AnyResource;
use drey_core::redact::{Redactor, variables};
use drey_explain::resource::ResourceExt;
use drey_flink::ha::HaMode;
use drey_flink::sql::Script;
use drey_flink::{Program, keys};

/// Options that people often type, beside those that Drey itself reads. Flink has many more, and
/// connectors add their own, so only a near miss of a known one counts as a misspelling.
const COMMON_OPTIONS: &str = include_str!("common-options.txt");
/// Such a setting says where a secret is, or how it is used.
const NO_SECRET_ENDINGS: [&str; 16] = [
    "provider", "class", "file", "path", "dir", "location", "name", "endpoint", "url", "uri", "type", "mode", "ratio",
    "backoff", "interval", "timeout",
];

/// `config` is `None` for a session job whose cluster is not at hand.
pub(super) fn of(resource: &AnyResource, config: Option<&Config>) -> Vec<Problem> {
    let mut found = Vec::new();
    let own = resource.own_config();
    let fix = match resource {
        AnyResource::SessionJob(_) => "give the session cluster the option, with `${secret:NAME/KEY}` as its value",
        _ => "put it in a Secret, and write `${secret:NAME/KEY}`",
    };
    for (key, value) in own.iter() {
        found.extend(misspelling(key));
        if is_credential(key, value) {
            found.push(Problem::in_config(key, PLAIN_TEXT, fix));
        }
    }
    for variable in resource.cluster_spec().into_iter().flat_map(variables) {
        if is_credential(variable.name, variable.value) {
            found.push(Problem::new(variable.field, PLAIN_TEXT, "use `valueFrom.secretKeyRef`"));
        }
    }
    if let Some(job) = resource.job_spec() {
        let script = Program::of(job).script();
        for statement in script.map(Script::parse).unwrap_or_default().statements {
            for (key, _) in statement.options.iter().filter(|(key, value)| is_credential(key, value)) {
                let cause = format!(
                    "'{key}' in the statement at line {} looks like a credential in plain text",
                    statement.line
                );
                found.push(Problem::new("spec.job.args", cause, fix));
            }
        }
        for (index, argument) in job.args.iter().enumerate().filter(|(_, it)| !is_flag(it) && script.is_none()) {
            let flag = index.checked_sub(1).map(|before| &*job.args[before]).filter(|before| is_flag(before));
            if is_credential(flag.unwrap_or_default(), argument) {
                found.push(Problem::new(format!("spec.job.args[{index}]"), PLAIN_TEXT, fix));
            }
        }
        // `last-state` has a default interval.
        if job.upgrade_mode == UpgradeMode::Savepoint && config.is_some_and(|all| !all.has(&keys::CHECKPOINT_INTERVAL))
        {
            found.push(Problem::in_config(
                keys::CHECKPOINT_INTERVAL.key(),
                "the job keeps state but takes no checkpoints, so any failure sets it back to its last savepoint",
                "set it, unless the job's code does",
            ));
        }
    }
    found.into_iter().map(|problem| in_place(resource, problem)).collect()
}

/// For a blue/green deployment, moves the problem's field into the template.
pub(crate) fn in_place(resource: &AnyResource, problem: Problem) -> Problem {
    let prefix: String = resource.job_prefix().iter().flat_map(|part| [".", part]).collect();
    Problem { field: problem.field.replacen("spec", &format!("spec{prefix}"), 1), ..problem }
}

/// Flink keeps HA metadata under the cluster's name, whatever its namespace is.
pub(crate) fn shared_ha_storage(resource: &AnyResource, other: &AnyResource, defaults: &Defaults) -> Option<Problem> {
    let directory = |it: &AnyResource| {
        let config = Some(it.config_for(it.cluster_spec()?, defaults)).filter(|config| HaMode::of(config).is_on())?;
        Some(config.get(&keys::HA_STORAGE_DIR)?.trim_end_matches('/').to_owned())
    };
    let (own, theirs) = (resource.reference(), other.reference());
    let is_namesake = (own.kind, &own.name) == (theirs.kind, &theirs.name) && own.namespace != theirs.namespace;
    (is_namesake && directory(resource)? == directory(other)?).then(|| {
        let cause = format!("{theirs} has it too, so the deletion of either erases the HA files of the other");
        let fix = "give each namespace a directory of its own, unless their volumes differ";
        in_place(resource, Problem::in_config(keys::HA_STORAGE_DIR.key(), cause, fix))
    })
}

const PLAIN_TEXT: &str = "it looks like a credential in plain text";

fn is_flag(argument: &str) -> bool {
    argument.starts_with('-') && !argument.contains('=')
}

fn misspelling(key: &str) -> Option<Problem> {
    let known =
        || keys::FLINK_OPTIONS.iter().flat_map(|option| option.keys.iter().copied()).chain(COMMON_OPTIONS.lines());
    // A map's entry may be a sub-key.
    let is_known = |name: &str| key.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    let nearest = super::spelling::nearest(key, known()).filter(|name| !is_known(name) && !is_operator_key(key))?;
    let cause = "Flink would ignore it, as it has no such option";
    (!known().any(|name| name == key)).then(|| Problem::in_config(key, cause, format!("the nearest is `{nearest}`")))
}

fn is_credential(name: &str, value: &str) -> bool {
    let is_placeholder = ["${", "$(", "{{"].iter().any(|mark| value.contains(mark));
    let only_points = NO_SECRET_ENDINGS.iter().any(|ending| name.to_lowercase().ends_with(ending));
    let mut redactor = Redactor::default();
    redactor.learn(&Config::from_iter([(if only_points { "" } else { name }, value)]), &[]);
    !is_placeholder && redactor.clean(value) != value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_miss_is_a_misspelling() {
        for key in ["taskmanager.numberOfTaskslots", "execution.checkpoiting.interval", "state.checkpoint.dir"] {
            assert!(misspelling(key).is_some(), "{key}");
        }
        for key in ["taskmanager.memory.network.max", "my.own.option", "kubernetes.secrets.a", "rest.path"] {
            assert_eq!(misspelling(key), None, "{key}");
        }
    }

    #[test]
    fn a_reference_to_a_credential_is_not_one() {
        assert!(is_credential("s3.secret-key", "hunter2"));
        assert!(is_credential("db.url", "postgres://app:hunter2@db/x"));
        assert!(!is_credential("s3.secret-key", "${S3_SECRET}"));
        assert!(!is_credential("fs.s3a.aws.credentials.provider", "com.example.Provider"));
        assert!(!is_credential("kubernetes.secrets", "tls:/tls"));
    }
}
