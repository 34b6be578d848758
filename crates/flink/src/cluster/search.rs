//! A pod that searches a job's storage for its newest state, and what that pod reports.
//!
//! The pod is a [side pod](super::side_pod) that runs `helper/src/drey/StateSearch.java`.

use drey_api::config::Config;
use drey_api::{Digest, FlinkVersion, JobId, Time};
use serde::Deserialize;

use super::Blueprint;
use super::side_pod::REPORT_FILE;
use crate::{Object, keys};

/// On the pod: which search it is for.
pub const SEARCH_ANNOTATION: &str = "drey.flink.apache.org/search";

/// The kubelet repeats a search that fails, and ends the pod and its sidecars after this long.
const DEADLINE_SECONDS: u32 = 600;

/// Where one job's snapshots are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Search {
    /// Unique to this search.
    pub id: Digest,
    pub job: JobId,
    pub checkpoint_directory: String,
    pub savepoint_directory: Option<String>,
    /// Where to look for the job's result, if the job has no checkpoint directory.
    pub result_stores: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SearchReport {
    /// If a job takes periodic checkpoints, Flink makes its directory before it has tasks, and never removes it.
    /// Some object stores keep no empty directory.
    pub has_directory: bool,
    /// The cluster's stores have results of other jobs, and not the one that Flink would store at this job's end.
    #[serde(default)]
    pub lacks_result: bool,
    pub checkpoint: Option<FoundSnapshot>,
    /// The newest savepoint that stopped a job whose id begins as this one's does.
    pub stop_savepoint: Option<FoundSnapshot>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FoundSnapshot {
    pub path: String,
    /// Checkpoints and savepoints are counted together.
    pub id: u64,
    written_at: i64,
}

impl FoundSnapshot {
    /// By the storage's clock.
    pub const fn written_at(&self) -> Time {
        Time::from_millis(self.written_at)
    }
}

impl Search {
    fn arguments(&self) -> impl Iterator<Item = String> {
        let job = self.job.to_string();
        let checkpoints = format!("{}/{job}", self.checkpoint_directory.trim_end_matches('/'));
        let result_stores = self.result_stores.clone().unwrap_or_default();
        [REPORT_FILE.into(), checkpoints, format!("savepoint-{job:.6}-"), result_stores]
            .into_iter()
            .chain(self.savepoint_directory.clone())
    }
}

/// Whether a search could find the checkpoints of a run with that configuration.
pub fn can_be_searched(config: &Config, version: FlinkVersion) -> bool {
    version >= FlinkVersion::V1_18
        && config.has(&keys::CHECKPOINT_DIR)
        // The runs of a job with a fixed id share one directory.
        && !config.has(&keys::JOB_ID)
}

impl Blueprint<'_> {
    /// The pod, and the ConfigMaps and Secrets that it mounts. Those are to be owned by the pod.
    pub fn search(self, pod_name: &str, search: &Search) -> (Object, Vec<Object>) {
        // The objects of an earlier search may still be on their way out.
        let (cluster, stem) = (self.name, format!("{}-{:.8}", self.name, search.id.to_string()));
        let blueprint = Blueprint { name: &stem, ..self };
        let mounts = blueprint.mounts_with_helper(&blueprint.config);
        let command = blueprint.helper_command("drey.StateSearch").into_iter().chain(search.arguments()).collect();
        let (mut pod, files) = blueprint.side_pod((pod_name, cluster, "state-search"), mounts, command);
        pod.body["spec"]["activeDeadlineSeconds"] = DEADLINE_SECONDS.into();
        pod.annotate(SEARCH_ANNOTATION, &search.id.to_string());
        (pod, files)
    }
}

#[cfg(test)]
mod tests {
    use drey_api::Metadata;
    use drey_api::config::Defaults;
    use serde_json::{Value, json};

    use super::*;
    use crate::Role;

    fn search(checkpoint_directory: &str) -> (Object, Vec<Object>) {
        let spec = serde_json::from_value(json!({
            "image": "flink:1.20",
            "flinkVersion": "v1_20",
            "serviceAccount": "flink",
            "job": {"jarURI": "local:///job.jar"},
            "podTemplate": {
                "metadata": {"labels": {"identity": "reader"}, "finalizers": ["example.com/keep"]},
                "spec": {"containers": [{
                    "name": "flink-main-container",
                    "env": [{"name": "ENABLE_BUILT_IN_PLUGINS", "value": "s3.jar"}],
                    "livenessProbe": {"tcpSocket": {"port": 8081}},
                }]},
            },
        }));
        let (metadata, defaults) = (Metadata { name: "orders".into(), ..Metadata::default() }, Defaults::default());
        let (id, job) = (Digest::derive(&[]), "e063df19ef5e6be9344359c86a891626".parse().unwrap());
        let search = Search {
            id,
            job,
            checkpoint_directory: checkpoint_directory.into(),
            savepoint_directory: None,
            result_stores: None,
        };
        Blueprint::new(&metadata, &spec.unwrap(), &defaults).search("orders-search", &search)
    }

    #[test]
    fn the_pod_has_a_job_managers_identity_and_is_not_one() {
        let pod = search("s3://c").0.body;
        let (labels, container) = (&pod["metadata"]["labels"], &pod["spec"]["containers"][0]);
        assert_eq!((&labels["identity"], &pod["spec"]["serviceAccountName"]), (&json!("reader"), &json!("flink")));
        assert_eq!(labels["app"], "orders");
        assert_eq!(container["env"][0]["value"], "s3.jar");
        assert_eq!(Role::from_component(labels["component"].as_str().unwrap()), None);
        assert_eq!((&container["livenessProbe"], &pod["metadata"]["finalizers"]), (&Value::Null, &Value::Null));
    }

    #[test]
    fn the_pod_mounts_only_files_of_its_own() {
        let (pod, files) = search("s3://c");
        let volumes = pod.body["spec"]["volumes"].as_array().unwrap();
        let mounted: Vec<_> = volumes.iter().filter_map(|volume| volume["configMap"]["name"].as_str()).collect();
        assert_eq!(mounted, files.iter().map(Object::name).collect::<Vec<_>>());
        assert!(mounted.iter().all(|name| !name.ends_with("-orders")), "{mounted:?}");
    }

    #[test]
    fn a_directory_is_an_argument_of_its_own_and_names_no_variable() {
        let pod = search("s3://a b/$(SECRET);/").0.body;
        let arguments = &pod["spec"]["containers"][0]["args"].as_array().unwrap()[6..];
        assert_eq!(arguments, ["s3://a b/$$(SECRET);/e063df19ef5e6be9344359c86a891626", "savepoint-e063df-", ""]);
    }
}
