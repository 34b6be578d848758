//! One run of a job, as it is stored and as `drey history -o json` prints it.

use std::time::Duration;

use drey_api::{JobId, Time};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Run {
    /// Counts from 1, and goes on counting when older runs are dropped.
    pub number: u64,
    /// The uid of the resource. A history may outlive that, and go on with another resource of the same name.
    pub uid: String,
    /// The FlinkDeployment that had the run, if that is a side of a blue/green deployment.
    pub side: Option<String>,
    /// The last generation whose spec the run was seen to have.
    pub generation: i64,
    pub cause: Cause,
    /// The field manager that had last set a field of the spec, if an edit caused the run.
    pub changed_by: Option<String>,
    pub image: Option<String>,
    /// The parallelism overrides that the run was started with.
    pub overrides: Option<String>,
    pub job_id: Option<JobId>,
    pub started: Time,
    pub restored: State,
    /// When the job was first seen running.
    pub running_since: Option<Time>,
    /// When its stop began, or it was seen to have ended.
    pub stopped: Option<Time>,
    pub end: Option<End>,
    /// Where the run has left its state.
    pub state: State,
    /// Whether the job was suspended after this run.
    pub was_suspended: bool,
    /// The last few Warnings, oldest first.
    pub warnings: Vec<Warning>,
    /// The last few drains of a node for which the job was moved, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drains: Vec<Drain>,
    /// JSON, with its secrets masked. It is stored under a key of its own, and goes first when room is short.
    #[serde(skip)]
    pub(super) spec: Option<String>,
}

/// Why a run was started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cause {
    Creation,
    Edit,
    Restart,
    Resume,
    /// A redeploy from a path that the user named.
    Restore,
    /// Drey's own return to the last stable spec.
    Rollback,
    Autoscaler,
    /// The run before it had failed.
    Failure,
    /// The job was lost, cancelled or unhealthy, or its session cluster restarted.
    Recovery,
    /// A node of the run before it was drained.
    Drain,
    /// The run began before its history did.
    #[default]
    #[serde(other)]
    Unknown,
}

/// How a run ended, or is ending.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum End {
    Savepoint,
    Cancelled,
    /// Its JobManager was stopped, and the HA metadata was kept.
    Halted,
    Failed,
    Finished,
    /// Its cluster was removed or lost.
    #[serde(other)]
    Removed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Empty,
    Path(String),
    #[default]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    pub time: Time,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drain {
    pub time: Time,
    pub node: String,
}

impl State {
    pub fn path(&self) -> Option<&str> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }
}

impl Cause {
    pub const fn is_an_edit(self) -> bool {
        matches!(self, Self::Creation | Self::Edit | Self::Restart | Self::Resume | Self::Restore)
    }
}

impl Run {
    /// With its secrets masked. `None` if it was too large to keep.
    pub fn spec(&self) -> Option<Value> {
        serde_json::from_str(self.spec.as_ref()?).ok()
    }

    /// From the start of the stop of `previous` until this run was seen running. `None` if both ran at once.
    pub fn downtime_after(&self, previous: &Self) -> Option<Duration> {
        let (stopped, running) = (previous.stopped?, self.running_since?);
        (previous.uid == self.uid && stopped <= running).then(|| running.since(stopped))
    }
}
