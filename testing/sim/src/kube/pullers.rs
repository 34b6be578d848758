//! The pods that pull images ahead of an upgrade.

use std::collections::BTreeMap;
use std::time::Duration;

use drey_api::Time;
use drey_core::Target;
use drey_core::facts::{Pull, Puller};
use drey_flink::Object;

use super::pod::{BAD_IMAGE, pull_failure};

const PULL_TIME: Duration = Duration::from_secs(1);

/// By name.
#[derive(Debug, Default)]
pub(crate) struct Pullers(BTreeMap<String, Pod>);

#[derive(Debug)]
struct Pod {
    /// The uid of a Deployment.
    owner: String,
    created: Time,
    fails: bool,
}

impl Pullers {
    pub(crate) fn create(&mut self, object: &Object, now: Time) {
        let owner = object.body["metadata"]["ownerReferences"][0]["uid"].as_str().expect("it has an owner").into();
        let fails = object.body["spec"]["containers"][0]["image"] == BAD_IMAGE;
        self.0.entry(object.name().into()).or_insert(Pod { owner, created: now, fails });
    }

    pub(crate) fn get(&self, name: &str, now: Time) -> Option<Puller> {
        let Pod { created, fails, .. } = *self.0.get(name)?;
        let pull = match (now < created + PULL_TIME, fails) {
            (true, _) => Pull::UnderWay,
            (false, true) => Pull::Failed(pull_failure()),
            (false, false) => Pull::Over,
        };
        Some(Puller { uid: created.to_string(), since: created, pull })
    }

    pub(crate) fn delete(&mut self, target: &Target) {
        self.0.retain(|name, pod| (name, &pod.created.to_string()) != (&target.name, &target.uid));
    }

    pub(super) fn collect_garbage(&mut self, is_kept: impl Fn(&String) -> bool) {
        self.0.retain(|_, pod| is_kept(&pod.owner));
    }
}
