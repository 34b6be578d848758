//! A history, and the ConfigMap that holds it.

use drey_api::config::{Defaults, StringMap};
use drey_api::{Digest, Kind, Metadata, OwnerReference, Problem, ResourceRef};
use drey_flink::keys;
use serde::Deserialize;
use serde_json::{Value, json};

use super::run::Run;
use crate::AnyResource;

const LABEL: &str = "drey.flink.apache.org/history";
const RUNS_KEY: &str = "runs";
const MAX_RUNS: usize = 50;
/// For the specs of all runs together.
const MAX_SPEC_BYTES: usize = 192 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// Oldest first.
    pub runs: Vec<Run>,
    /// The resource that the history goes with. `None` if it outlives its resource, as the job's state does.
    pub(super) owner: Option<OwnerReference>,
}

pub fn config_map_name(job: &ResourceRef) -> String {
    let kind = match job.kind {
        Kind::Deployment => "flinkdep",
        Kind::SessionJob => "sessionjob",
        Kind::BlueGreen => "flinkbgdep",
        Kind::Snapshot => "flinksnp",
    };
    let name = if job.name.len() > 200 { &Digest::derive(&[&job.name]).to_string() } else { &job.name };
    format!("drey-history-{kind}-{name}")
}

/// Whether a first deployment of `resource` would run a job with no state.
pub fn starts_empty(resource: &AnyResource, defaults: &Defaults) -> bool {
    let mut config = defaults.resolve(&resource.metadata().namespace, resource.flink_version());
    config.overlay(&resource.own_config());
    resource.job_spec().is_some_and(|job| job.initial_savepoint().is_none()) && !config.has(&keys::RESTORE_PATH)
}

fn spec_key(run: &Run) -> String {
    format!("spec-{}", run.number)
}

impl History {
    /// Also returns the ConfigMap's resource version. The error says why the ConfigMap is not a history.
    pub fn from_config_map(json: &[u8]) -> Result<(Self, String), String> {
        #[derive(Deserialize)]
        struct ConfigMap {
            metadata: Metadata,
            #[serde(default)]
            data: StringMap,
        }

        let ConfigMap { mut metadata, mut data } = serde_json::from_slice(json).map_err(|it| it.to_string())?;
        if metadata.label(LABEL).is_none() {
            return Err(format!("the ConfigMap {} lacks the label {LABEL}", metadata.name));
        }
        let damaged = |_| format!("`{RUNS_KEY}` in the ConfigMap {} is damaged; delete that ConfigMap", metadata.name);
        let mut runs: Vec<Run> = serde_json::from_str(data.get(RUNS_KEY).map_or("[]", |it| it)).map_err(damaged)?;
        for run in &mut runs {
            run.spec = data.remove(&spec_key(run));
        }
        Ok((Self { runs, owner: metadata.owner_references.pop() }, metadata.resource_version))
    }

    /// `version` is that of the ConfigMap which this one replaces.
    pub fn to_config_map(&self, job: &ResourceRef, version: Option<&str>) -> Value {
        let specs = self.runs.iter().filter_map(|run| Some((spec_key(run), run.spec.clone()?)));
        let data: StringMap = specs.chain([(RUNS_KEY.into(), json!(self.runs).to_string())]).collect();
        json!({
            "metadata": {
                "name": config_map_name(job),
                "resourceVersion": version,
                "labels": {LABEL: job.kind},
                "ownerReferences": self.owner.as_slice(),
            },
            "data": data,
        })
    }

    /// `false` if it goes with an earlier resource of the name, and the garbage collector has yet to take it.
    pub fn counts_for(&self, uid: &str) -> bool {
        self.owner.as_ref().is_none_or(|owner| owner.uid == uid)
    }

    /// Where a resource that was deleted with its state kept has left that state, unless one with `uid` has run since.
    pub fn state_of_an_earlier_resource(&self, uid: &str) -> Option<&str> {
        let last = self.runs.last().filter(|run| run.uid != uid)?;
        last.state.path().filter(|_| self.counts_for(uid))
    }

    /// The warning for a resource that is about to be created, and that [`starts_empty`].
    pub fn warning_for_a_new(&self, kind: Kind) -> Option<Problem> {
        let path = self.state_of_an_earlier_resource("")?;
        let prefix = if kind == Kind::BlueGreen { "spec.template." } else { "" };
        Some(Problem::new(
            format!("{prefix}spec.job.initialSavepointPath"),
            format!("the job would START EMPTY, although a deleted resource of this name has left its state at {path}"),
            "set it to that path, unless that is meant",
        ))
    }

    pub(super) fn trim(&mut self, max_runs: usize) {
        self.runs.drain(..self.runs.len().saturating_sub(max_runs.min(MAX_RUNS)));
        let mut bytes = 0;
        for run in self.runs.iter_mut().rev() {
            bytes += run.spec.as_ref().map_or(0, String::len);
            run.spec.take_if(|_| bytes > MAX_SPEC_BYTES);
        }
    }
}
