//! Drey's options. Parsing, validation and the reference page all come from these tables.
//!
//! Keys and defaults are the Java operator's. Options of Drey's own start with `drey.`.

mod artifacts;
mod autoscaler;
mod blue_green;
mod drain;
mod inert;
mod lifecycle;
mod metrics;
mod process;
mod reference;
mod snapshots;

use std::collections::HashSet;
use std::sync::LazyLock;

pub use artifacts::*;
pub use autoscaler::*;
pub use blue_green::*;
pub use drain::*;
pub use inert::*;
pub use lifecycle::*;
pub use metrics::*;
pub use process::*;
pub use reference::reference_page;
pub use snapshots::*;

use crate::config::{BadValue, Config, Declaration, Scope};

/// Each table under its heading on the reference page.
const TABLES: [(&str, &[Declaration]); 10] = [
    ("Jobs and clusters", LIFECYCLE_OPTIONS),
    ("Snapshots", SNAPSHOT_OPTIONS),
    ("Session jobs", SESSION_JOB_OPTIONS),
    ("Blue/green deployments", BLUE_GREEN_OPTIONS),
    ("Node drains", DRAIN_OPTIONS),
    ("The autoscaler", AUTOSCALER_OPTIONS),
    ("`drey autoscaler`", STANDALONE_AUTOSCALER_OPTIONS),
    ("The operator's process", PROCESS_OPTIONS),
    ("Metrics", METRICS_OPTIONS),
    ("Accepted, with no effect", INERT_OPTIONS),
];

pub fn all() -> impl Iterator<Item = &'static Declaration> {
    TABLES.into_iter().flat_map(|(_, table)| table)
}

/// The options in `config` whose values do not parse.
pub fn bad_values<'a>(
    options: impl IntoIterator<Item = &'a Declaration>,
    config: &Config,
) -> impl Iterator<Item = BadValue> {
    let given: Vec<_> = config.iter().map(|(key, _)| key).collect();
    let is_given = move |key: &&str| {
        given.get(given.partition_point(|other| other < key)).is_some_and(|next| next.starts_with(key))
    };
    let is_set = move |option: &&Declaration| option.keys.iter().any(&is_given);
    options.into_iter().filter(is_set).filter_map(|option| (option.check)(config).err())
}

/// Whether only the administrator may set `key`. A resource that sets it changes nothing.
pub fn is_reserved(key: &str) -> bool {
    // Each look at a resource asks this for each of its keys.
    static RESERVED: LazyLock<(HashSet<&str>, Vec<&Declaration>)> = LazyLock::new(|| {
        let reserved = || all().filter(|option| option.scope != Scope::Resource);
        (
            reserved().flat_map(|option| option.keys).copied().collect(),
            reserved().filter(|option| is_map(option)).collect(),
        )
    });
    let (keys, maps) = &*RESERVED;
    crate::config::is_operator_key(key) && (keys.contains(key) || maps.iter().any(|option| names(option, key)))
}

/// The declared key that `key` is most like, if `key` is meant for the operator and is not declared.
pub fn misspelling(key: &str) -> Option<&'static str> {
    const OPEN_FAMILIES: [&str; 3] =
        ["kubernetes.operator.default-configuration.", REPORTER_PREFIX, "kubernetes.operator.plugins."];
    let is_open = OPEN_FAMILIES.iter().any(|family| key.starts_with(family)) || is_plugin_setting(key);
    if !crate::config::is_operator_key(key) || is_open || all().any(|option| names(option, key)) {
        return None;
    }
    // The distance costs the product of the lengths, and the key is the user's text.
    let start: String = key.chars().take(200).collect();
    all().map(|option| option.keys[0]).min_by_key(|known| strsim::levenshtein(known, &start))
}

/// A map may be given as sub-keys.
fn names(option: &Declaration, key: &str) -> bool {
    let mut rests = option.keys.iter().filter_map(|name| key.strip_prefix(name));
    rests.any(|rest| rest.is_empty() || rest.starts_with('.') && is_map(option))
}

fn is_map(option: &Declaration) -> bool {
    (option.type_name)() == "map"
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_key_is_declared_once_with_a_meaning() {
        let mut seen = BTreeSet::new();
        for option in all() {
            assert!(!option.meaning.is_empty(), "{}", option.keys[0]);
            assert!(option.keys.iter().all(|key| seen.insert(key)), "{}", option.keys[0]);
        }
    }

    #[test]
    fn an_older_key_works_and_the_newer_one_wins() {
        let mut config = Config::from_iter([("kubernetes.operator.reconciler.reschedule.interval", "7s")]);
        assert_eq!(config.get(&RECONCILE_INTERVAL).0.as_secs(), 7);
        config.put(&RECONCILE_INTERVAL, "8s");
        assert_eq!(config.get(&RECONCILE_INTERVAL).0.as_secs(), 8);
    }

    #[test]
    fn a_misspelt_key_is_matched_to_the_nearest_real_one() {
        assert_eq!(misspelling("kubernetes.operator.job.savepoint-on-delete"), Some(SAVEPOINT_ON_DELETION.key()));
        assert_eq!(misspelling("drey.log.lvl"), Some(LOG_LEVEL.key()));
        assert_eq!([ROLLBACK.key(), "state.backend"].map(misspelling), [None, None]);
    }

    #[test]
    fn only_a_reporters_keys_are_open_among_those_of_metrics() {
        assert_eq!(misspelling("kubernetes.operator.metrics.reporter.mine.port"), None);
        assert_eq!(misspelling("kubernetes.operator.metrics.histogram.samplesize"), Some(HISTOGRAM_WINDOW.key()));
    }

    #[test]
    fn a_resource_cannot_set_the_administrators_options() {
        assert!(is_reserved(FLINK_CLIENT_TIMEOUT.key()));
        assert!(is_reserved(HISTORY_MAX_AGE_CEILING.key()));
        assert!(is_reserved("kubernetes.operator.exception.label.mapper.a"));
        assert!(!is_reserved(HISTORY_MAX_AGE.key()));
    }
}
