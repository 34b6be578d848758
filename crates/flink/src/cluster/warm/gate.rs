//! The ConfigMap through which Drey and the held pods talk. `helper/src/drey/Gate.java` is the other side.
//!
//! | Key | Written by | Meaning |
//! | --- | --- | --- |
//! | `taskManagers` | Drey | How many must have registered before the JobManager is ready |
//! | `checkpoints` or `snapshot` | Drey | Where the state is that the new job has to fit |
//! | `address` | The JobManager | Where its TaskManagers find it |
//! | `ready`, `refusal` | The JobManager | Its verdict on the release |
//! | `open` | Drey | The old job has stopped for good. The value is the path to restore, or empty. |
//! | `lead` | Drey | The old cluster and its HA metadata have gone, and the new Deployments exist |
//! | `leading` | The JobManager | It uses the real HA services, so an ordinary JobManager may start beside it |

use drey_api::Digest;
use drey_api::config::StringMap;
use serde_json::json;

use crate::{Object, ObjectKind};

pub const READY: &str = "ready";
pub const REFUSAL: &str = "refusal";
pub const OPEN: &str = "open";
pub const LEAD: &str = "lead";
pub const LEADING: &str = "leading";
pub const TASK_MANAGERS: &str = "taskManagers";
pub const CHECKPOINTS: &str = "checkpoints";
pub const SNAPSHOT: &str = "snapshot";

/// Flink 1.18 can watch a ConfigMap only by its labels.
const LABEL: &str = "drey.flink.apache.org/gate";
const MAX_REFUSAL_CHARS: usize = 1500;

/// The state that the held JobManager compares with the new job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StateToFit {
    Nothing,
    /// Whichever is the newest in the old job's directory, if there is any.
    NewestCheckpointIn(String),
    Snapshot(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    Booting,
    /// The release would fail, for this cause.
    Refused(String),
    Ready,
    /// The job may run, from this path.
    Open(Option<String>, Lead),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lead {
    Withheld,
    Offered,
    Taken,
}

impl Phase {
    pub fn of(data: &StringMap) -> Self {
        let has = |key| data.contains_key(key);
        match (data.get(OPEN), data.get(REFUSAL)) {
            (Some(path), _) => {
                let offered = if has(LEAD) { Lead::Offered } else { Lead::Withheld };
                let lead = if has(LEADING) { Lead::Taken } else { offered };
                Self::Open(Some(path.clone()).filter(|path| !path.is_empty()), lead)
            }
            (None, Some(cause)) => Self::Refused(cause.chars().take(MAX_REFUSAL_CHARS).collect()),
            (None, None) if has(READY) => Self::Ready,
            (None, None) => Self::Booting,
        }
    }

    /// `None` while the gate is closed.
    pub fn lead(&self) -> Option<Lead> {
        if let Self::Open(_, lead) = self { Some(*lead) } else { None }
    }
}

pub fn name(cluster: &str, launch: Digest) -> String {
    format!("{}-gate", super::stem(cluster, launch))
}

pub(super) fn closed(name: &str, mut labels: StringMap, task_managers: usize, state: &StateToFit) -> Object {
    labels.insert(LABEL.into(), name.into());
    let mut data = json!({TASK_MANAGERS: task_managers.to_string()});
    match state {
        StateToFit::Nothing => {}
        StateToFit::NewestCheckpointIn(directory) => data[CHECKPOINTS] = json!(directory),
        StateToFit::Snapshot(path) => data[SNAPSHOT] = json!(path),
    }
    Object::new(ObjectKind::ConfigMap, name, json!({"metadata": {"labels": labels}, "data": data}))
}
