//! The options that an administrator has locked or forbidden.

use drey_api::config::{Config, Declaration};
use drey_api::{Kind, Metadata, Problem, options};
use drey_flink::keys;

/// Flink's names for common options that Drey itself does not read.
const OTHER_NAMES: [&[&str]; 9] = [
    &["state.backend.type", "state.backend"],
    &["restart-strategy.type", "restart-strategy"],
    &["execution.checkpointing.incremental", "state.backend.incremental"],
    &["execution.checkpointing.storage", "state.checkpoint-storage"],
    &["execution.checkpointing.unaligned.enabled", "execution.checkpointing.unaligned"],
    &["execution.state-recovery.from-local", "state.backend.local-recovery"],
    &["pipeline.operator-chaining.enabled", "pipeline.operator-chaining"],
    &["env.java.opts.all", "env.java.opts"],
    &["web.submit.enable", "jobmanager.web.submit.enable"],
];

/// The faults in a resource's `own` options. `defaults` are the operator's for that resource.
pub(super) fn problems(metadata: &Metadata, own: &Config, defaults: &Config) -> Vec<Problem> {
    let (forbidden, locked) = (defaults.get(&options::FORBIDDEN_OPTIONS), defaults.get(&options::LOCKED_OPTIONS));
    if forbidden.is_empty() && locked.is_empty() {
        return Vec::new();
    }
    // Drey itself turns this off in a side whose state has been handed over.
    let is_side = metadata.owner_references.iter().any(|owner| owner.kind == Kind::BlueGreen.as_str());
    let is_exempt = |key: &str| is_side && key == options::SAVEPOINT_ON_DELETION.key();
    let problem = |(key, value): (&str, &str)| {
        let names = spellings(key);
        let is_in = |list: &[String]| list.iter().any(|entry| names.iter().any(|name| matches(entry, name)));
        if is_in(&forbidden) {
            let cause = format!("the administrator forbids it, in `{}`", options::FORBIDDEN_OPTIONS.key());
            return Some(Problem::in_config(key, cause, "remove it"));
        }
        let default = names.iter().find_map(|name| defaults.raw(name));
        (is_in(&locked) && default.map(str::trim) != Some(value.trim())).then(|| {
            let cause = format!("the administrator has locked it, in `{}`", options::LOCKED_OPTIONS.key());
            Problem::in_config(key, cause, "remove it, and the operator's value applies")
        })
    };
    own.iter().filter(|(key, _)| !is_exempt(key)).filter_map(problem).collect()
}

/// `key`, and every other name of its option. An entry of a map may be given as a sub-key.
fn spellings(key: &str) -> Vec<&str> {
    let is_entry_of = |name: &&str| key.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'));
    let has_key = |option: &&Declaration| {
        option.keys.contains(&key) || option.keys.iter().any(is_entry_of) && (option.type_name)() == "map"
    };
    let declared = keys::FLINK_OPTIONS.iter().chain(options::all()).filter(has_key).map(|option| option.keys);
    let others = OTHER_NAMES.into_iter().filter(|names| names.contains(&key));
    declared.chain(others).flatten().copied().chain([key]).collect()
}

/// An entry that ends in `*` stands for every key that starts with the rest.
fn matches(entry: &str, key: &str) -> bool {
    let entry = entry.trim();
    entry.strip_suffix('*').map_or(entry == key, |prefix| key.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_refused(list: &str, entries: &str, (key, value): (&str, &str)) -> bool {
        let defaults = Config::from_iter([(list, entries), ("state.checkpoints.dir", "s3://ours")]);
        !problems(&Metadata::default(), &Config::from_iter([(key, value)]), &defaults).is_empty()
    }

    #[test]
    fn no_spelling_of_a_forbidden_option_passes() {
        let forbids = |entries, key| is_refused(options::FORBIDDEN_OPTIONS.key(), entries, (key, "x"));
        for (entries, key) in [
            ("high-availability.type", "recovery.mode"),
            ("a;state.backend", "state.backend.type"),
            ("kubernetes.secrets", "kubernetes.secrets.mine"),
            ("execution.checkpointing.*", "state.savepoints.dir"),
            ("s3.*", "s3.access-key"),
        ] {
            assert!(forbids(entries, key), "{entries} lets {key} pass");
        }
        assert!(!forbids("state.backend", "state.backend.rocksdb.localdir"));
        assert!(!forbids("high-availability", "high-availability.storageDir"));
    }

    #[test]
    fn a_locked_option_may_only_repeat_the_operators_value() {
        let is_locked = |setting| is_refused(options::LOCKED_OPTIONS.key(), "state.checkpoints.dir;a", setting);
        assert!(!is_locked(("execution.checkpointing.dir", "s3://ours")));
        assert!(is_locked(("execution.checkpointing.dir", "s3://mine")));
        assert!(is_locked(("a", "anything")));
    }
}
