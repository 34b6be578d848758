//! The operator's defaults that a running cluster lacks, because they were set or changed after its launch.

use drey_api::config::{Config, Defaults, FileFormat};
use drey_api::record::Start;
use drey_api::spec::DeploymentSpec;
use drey_api::{Digest, JobId, Kind, Metadata};
use drey_flink::cluster::{Blueprint, ClusterObjects, JobLaunch, Launch};
use drey_flink::{Object, keys};
use serde_json::Value;

/// The objects of a first deployment. The job's id and the owner are stand-ins.
pub fn sample_objects(blueprint: &Blueprint<'_>, metadata: &Metadata, spec: &DeploymentSpec) -> ClusterObjects {
    let config = blueprint.config();
    let job = spec.job.as_ref().map(|job| JobLaunch {
        id: config.get(&keys::JOB_ID).unwrap_or_else(|| JobId::derive(&[])),
        restore: job.initial_savepoint().map(str::to_owned).or_else(|| config.get(&keys::RESTORE_PATH)),
    });
    let owner = metadata.as_owner(Kind::Deployment);
    blueprint.objects(&Launch { generation: 1, owner, id: Digest::derive(&[]), job, start: Start::Cold })
}

/// The name of the ConfigMap that has a cluster's configuration file.
pub fn config_map_name(cluster: &str) -> String {
    format!("flink-config-{cluster}")
}

/// Reads the file that the pods get, so that it is just what Flink sees.
pub fn mounted_config(config_map: &Value) -> Option<Config> {
    let parse = |format: FileFormat| Some(format.parse(config_map["data"][format.file_name()].as_str()?).ok()?.config);
    FileFormat::BY_PRECEDENCE.into_iter().find_map(parse)
}

pub fn mounted_config_among(objects: &[Object], cluster: &str) -> Option<Config> {
    objects.iter().filter(|it| it.name() == config_map_name(cluster)).find_map(|it| mounted_config(&it.body))
}

/// The keys whose values a restart would take from the defaults, and that differ in the `running` cluster's file.
/// A default that has been removed is not among them, since that file does not say where its settings came from.
pub fn outdated_keys(metadata: &Metadata, spec: &DeploymentSpec, defaults: &Defaults, running: &Config) -> Vec<String> {
    let none = Defaults::default();
    let (present, bare) = (Blueprint::new(metadata, spec, defaults), Blueprint::new(metadata, spec, &none));
    let objects = sample_objects(&present, metadata, spec);
    let next = mounted_config_among(&objects.dependents, &metadata.name).unwrap_or_default();
    let has = |config: &Config, key: &str, value: &str| config.raw(key).map(str::trim) == Some(value.trim());
    // A value that only the file has is one that each launch writes anew.
    let from_defaults = next.iter().filter(|(key, it)| has(present.config(), key, it) && !has(bare.config(), key, it));
    from_defaults.filter(|(key, value)| !has(running, key, value)).map(|(key, _)| key.into()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_default_that_reaches_the_cluster_and_has_changed_counts() {
        let metadata = Metadata { name: "job".into(), ..Metadata::default() };
        let spec = json!({"flinkVersion": "v1_20", "flinkConfiguration": {"own": "1"}, "job": {"parallelism": 1}});
        let spec: DeploymentSpec = serde_json::from_value(spec).unwrap();
        let defaults = |entries: &[(&str, &str)]| Defaults::new(entries.iter().copied().collect());
        let old = defaults(&[("same", "1"), ("changed", "1"), ("kubernetes.jobmanager.annotations", "a:b")]);
        let objects = sample_objects(&Blueprint::new(&metadata, &spec, &old), &metadata, &spec);
        let running = mounted_config_among(&objects.dependents, "job").unwrap();
        assert_eq!(outdated_keys(&metadata, &spec, &old, &running), [""; 0]);
        let new =
            defaults(&[("same", "1"), ("changed", "2"), ("added", "1"), ("own", "2"), ("drey.history.max-runs", "3")]);
        assert_eq!(outdated_keys(&metadata, &spec, &new, &running), ["added", "changed"]);
    }
}
