//! A cluster's configuration: the operator's defaults, with the spec's on top.
//!
//! The defaults may change while a cluster runs. So each launch records those that safety depends on,
//! and Drey reasons about a running cluster with the recorded values.

use drey_api::config::{Config, StringMap};
use drey_api::spec::DeploymentSpec;
use drey_flink::cluster::warm::statistics_default;
use drey_flink::{keys, layered};

use crate::ledger::Ledger;
use crate::pass::Pass;

/// What a cluster of `spec` would get now.
pub(crate) fn config_of(pass: &Pass<'_>, spec: &DeploymentSpec) -> Config {
    layered(defaults_for(pass, spec), &spec.flink_configuration)
}

/// What the cluster that runs `spec` got. Today's defaults stand in if its launch recorded none.
pub(crate) fn config_at_launch(pass: &Pass<'_>, ledger: &Ledger<DeploymentSpec>, spec: &DeploymentSpec) -> Config {
    let mut defaults = defaults_for(pass, spec);
    if let Some(launched) = ledger.launched() {
        defaults.retain(|key| !is_recorded(key));
        for (key, value) in
            launched.defaults.iter().filter(|(key, _)| is_recorded(key) || *key == keys::STATISTICS_CACHE_TIME.key())
        {
            defaults.set(key, value);
        }
    }
    layered(defaults, &spec.flink_configuration)
}

pub(super) fn defaults_to_record(pass: &Pass<'_>, spec: &DeploymentSpec) -> StringMap {
    let defaults = defaults_for(pass, spec);
    let for_warm_upgrades = statistics_default(&layered(defaults.clone(), &spec.flink_configuration), spec);
    defaults
        .iter()
        .filter(|(key, _)| is_recorded(key))
        .chain(for_warm_upgrades)
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

fn defaults_for(pass: &Pass<'_>, spec: &DeploymentSpec) -> Config {
    pass.defaults.resolve(&pass.metadata.namespace, spec.flink_version)
}

/// Where the cluster's API and HA metadata are, and what Flink does with a job's state. None of these
/// holds a secret.
fn is_recorded(key: &str) -> bool {
    const ZOOKEEPER_PATHS: [&str; 2] = ["high-availability.zookeeper.path.", "recovery.zookeeper.path."];
    let mut names = (keys::HA_TYPE.keys())
        .chain(keys::ZOOKEEPER_QUORUM.keys())
        .chain(keys::FORGET_JOB_RESULTS.keys())
        .chain(keys::REST_PORT.keys())
        .chain(keys::REST_PATH.keys())
        .chain(keys::REST_URL_PREFIX.keys())
        .chain(keys::REST_TLS.keys())
        .chain(keys::CLAIM_MODE.keys())
        .chain(keys::SCHEDULER.keys())
        .chain(keys::SCHEDULER_MODE.keys());
    names.any(|name| name == key) || ZOOKEEPER_PATHS.iter().any(|prefix| key.starts_with(prefix))
}
