//! The pod that tries an edit of a SQL job out.

use std::collections::BTreeMap;
use std::time::Duration;

use drey_api::Time;
use drey_core::Target;
use drey_core::facts::{Trial, TrialOutcome};
use drey_flink::Object;
use drey_flink::cluster::{TRIAL_ANNOTATION, TrialReport};
use serde_json::Value;

use super::Weather;
use super::pod::BAD_IMAGE;
use crate::flink::SavepointLuck;
use crate::user::Flaw;

const BOOT_TIME: Duration = Duration::from_secs(3);

/// By the pod's name.
#[derive(Debug, Default)]
pub(crate) struct Trials(BTreeMap<String, Pod>);

#[derive(Debug)]
struct Pod {
    facts: Trial,
    /// The uid of a resource.
    owner: String,
    /// The data of the ConfigMaps that it mounts, which is null until they exist.
    files: BTreeMap<String, Value>,
    is_over: bool,
}

impl Trials {
    pub(crate) fn is_one(object: &Object) -> bool {
        object.body["metadata"]["labels"]["component"] == "trial"
    }

    /// The pod, or one of its ConfigMaps.
    pub(crate) fn create(&mut self, object: &Object, now: Time) {
        let (metadata, spec) = (&object.body["metadata"], &object.body["spec"]);
        let owner = metadata["ownerReferences"][0]["uid"].as_str().expect("it has an owner");
        let Some(volumes) = spec["volumes"].as_array() else {
            if let Some(pod) = self.0.values_mut().find(|pod| pod.facts.uid == owner) {
                pod.files.insert(object.name().into(), object.body.get("data").cloned().unwrap_or(true.into()));
            }
            return;
        };
        let names = volumes.iter().filter_map(|volume| volume["configMap"]["name"].as_str());
        let lacks_image = spec["containers"][0]["image"] == BAD_IMAGE;
        self.0.entry(object.name().into()).or_insert_with(|| Pod {
            facts: Trial {
                uid: format!("{}-{}", object.name(), now.millis()),
                id: metadata["annotations"][TRIAL_ANNOTATION].as_str().and_then(|id| id.parse().ok()),
                created: now.whole_seconds(),
                is_terminating: false,
                outcome: if lacks_image {
                    TrialOutcome::Refused("ErrImagePull".into())
                } else {
                    TrialOutcome::Pending(None)
                },
            },
            owner: owner.into(),
            files: names.map(|name| (name.into(), Value::Null)).collect(),
            is_over: lacks_image,
        });
    }

    pub(crate) fn get(&self, name: &str) -> Option<Trial> {
        self.0.get(name).map(|pod| pod.facts.clone())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn delete(&mut self, target: &Target) {
        self.0.retain(|_, pod| pod.facts.uid != target.uid);
    }

    /// As the drain of its node does.
    pub(crate) fn evict(&mut self) {
        self.0.clear();
    }

    pub(crate) fn collect_garbage(&mut self, exists: impl Fn(&String) -> bool) {
        self.0.retain(|_, pod| exists(&pod.owner));
    }

    /// Whether a pod has work left.
    pub(crate) fn run(&mut self, now: Time, weather: Weather) -> bool {
        let started = self.0.values_mut().filter(|pod| !pod.is_over && !pod.files.values().any(Value::is_null));
        started.fold(false, |is_busy, pod| pod.run(now, weather) | is_busy)
    }
}

impl Pod {
    /// A storage that takes no savepoint cannot be read either.
    fn run(&mut self, now: Time, weather: Weather) -> bool {
        if now >= self.facts.created + BOOT_TIME {
            let file = |name| self.files.values().find_map(|data| data[name].as_str()).expect("a trial has this file");
            let has = |text: &str, flaw: Flaw| text.contains(&format!("{flaw:?}"));
            let (script, order) = (file("script.json"), file("order.json"));
            let has_state = order.contains(r#""state":"#);
            let mut report = TrialReport::default();
            if has_state && weather.savepoints == SavepointLuck::Fail {
                report.doubt = Some("IO-problem detected".into());
            } else if has_state && has(script, Flaw::LacksOperator) && !has(order, Flaw::LacksOperator) {
                report.lost.push("GroupAggregate".into());
            }
            self.is_over = report.doubt.is_none();
            self.facts.outcome = if has(script, Flaw::BrokenMain) {
                TrialOutcome::Refused("SQL parse failed".into())
            } else {
                TrialOutcome::Reported(report)
            };
        }
        !self.is_over
    }
}
