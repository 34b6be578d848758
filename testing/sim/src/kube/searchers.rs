//! The pods that search a job's storage.

use std::collections::BTreeMap;
use std::time::Duration;

use drey_api::Time;
use drey_core::Target;
use drey_core::facts::{PodProblem, SearchOutcome, Searcher};
use drey_flink::Object;
use drey_flink::cluster::SEARCH_ANNOTATION;
use serde_json::{Value, json};

use super::Weather;
use super::pod::{BAD_IMAGE, pull_failure};
use crate::flink::{SavepointLuck, Snapshot, Storage};

const BOOT_TIME: Duration = Duration::from_secs(2);

/// By name.
#[derive(Debug, Default)]
pub(crate) struct Searchers(BTreeMap<String, Pod>);

#[derive(Debug)]
struct Pod {
    facts: Searcher,
    /// The uid of a resource.
    owner: String,
    /// The job's checkpoint directory, the start of its savepoints' names, the result stores, and the savepoint directory.
    arguments: Vec<String>,
    missing_files: Vec<String>,
    /// Unless its image is bad.
    boots_at: Option<Time>,
}

fn strings<'a>(values: impl Iterator<Item = &'a Value>) -> Vec<String> {
    values.filter_map(Value::as_str).map(str::to_owned).collect()
}

impl Searchers {
    pub(crate) fn is_one(object: &Object) -> bool {
        object.body["metadata"]["labels"]["component"] == "state-search"
    }

    /// The pod, or one of its ConfigMaps.
    pub(crate) fn create(&mut self, object: &Object, now: Time) {
        let (metadata, spec) = (&object.body["metadata"], &object.body["spec"]);
        let owner = metadata["ownerReferences"][0]["uid"].as_str().expect("it has an owner");
        let Some(volumes) = spec["volumes"].as_array() else {
            for pod in self.0.values_mut().filter(|pod| pod.facts.uid == owner) {
                pod.missing_files.retain(|name| name != object.name());
            }
            return;
        };
        let container = &spec["containers"][0];
        let has_image = container["image"] != BAD_IMAGE;
        self.0.entry(object.name().into()).or_insert_with(|| Pod {
            facts: Searcher {
                uid: format!("search-{}", now.millis()),
                search: metadata["annotations"][SEARCH_ANNOTATION].as_str().and_then(|id| id.parse().ok()),
                is_terminating: false,
                created: now.whole_seconds(),
                outcome: if has_image { SearchOutcome::Pending(None) } else { SearchOutcome::Hindered(pull_failure()) },
            },
            owner: owner.into(),
            arguments: strings(container["args"].as_array().into_iter().flatten().skip(6)),
            missing_files: strings(volumes.iter().map(|volume| &volume["configMap"]["name"])),
            boots_at: has_image.then_some(now + BOOT_TIME),
        });
    }

    pub(crate) fn get(&self, name: &str) -> Option<Searcher> {
        self.0.get(name).map(|pod| pod.facts.clone())
    }

    /// Whether a pod is so young that the operator may have yet to act on its report.
    pub(crate) fn is_under_way(&self, now: Time) -> bool {
        self.0.values().any(|pod| now < pod.facts.created + BOOT_TIME * 4)
    }

    pub(crate) fn delete(&mut self, target: &Target) {
        self.0.retain(|_, pod| pod.facts.uid != target.uid);
    }

    pub(crate) fn collect_garbage(&mut self, exists: impl Fn(&String) -> bool) {
        self.0.retain(|_, pod| exists(&pod.owner));
    }

    /// Whether any pod has work left. A storage that takes no savepoint cannot be searched either.
    pub(crate) fn run(&mut self, now: Time, storage: &Storage, weather: Weather) -> bool {
        let is_ready = |pod: &Pod| pod.boots_at.is_some() && pod.missing_files.is_empty();
        for pod in self.0.values_mut().filter(|pod| is_ready(pod) && pod.boots_at <= Some(now)) {
            pod.facts.outcome = if weather.savepoints == SavepointLuck::Fail {
                SearchOutcome::Hindered(PodProblem { reason: "Error".into(), message: "IO-problem detected".into() })
            } else {
                pod.boots_at = None;
                SearchOutcome::Reported(serde_json::from_value(pod.report(storage)).expect("a report is valid"))
            };
        }
        self.0.values().any(is_ready)
    }
}

impl Pod {
    fn report(&self, storage: &Storage) -> Value {
        let newest = |directory: Option<&String>, is_wanted: &dyn Fn(&Snapshot) -> bool| {
            let files = storage.files.iter().filter(|(path, _)| directory.is_some_and(|it| path.starts_with(it)));
            let (path, snapshot) = files.filter(|(_, it)| is_wanted(it)).max_by_key(|(_, it)| it.id)?;
            Some(json!({"path": path, "id": snapshot.id, "writtenAt": snapshot.time.whole_seconds().millis()}))
        };
        let is_stop = |it: &Snapshot| {
            it.kind == "SYNC_SAVEPOINT" && format!("savepoint-{}", it.job)[..16] == self.arguments[1][..16]
        };
        let (has_directory, stores) = (storage.directories.contains(&self.arguments[0]), &self.arguments[2]);
        let ended: Vec<_> = storage.ended_jobs(stores).filter(|_| !has_directory && !stores.is_empty()).collect();
        json!({
            "hasDirectory": has_directory,
            "lacksResult": !ended.is_empty() && !ended.iter().any(|job| self.arguments[0].ends_with(&job.to_string())),
            "checkpoint": newest(self.arguments.first(), &|_| true),
            "stopSavepoint": newest(self.arguments.get(3), &is_stop),
        })
    }
}
