//! The result of a forecast.

use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    /// Whatever runs goes on running.
    #[default]
    None,
    Create,
    Restart,
    Suspend,
    StaySuspended,
    Resume,
    Rescale,
    Transition,
    Snapshot,
    Delete,
    /// The edit is carried out once something else has happened.
    Wait,
    Refuse,
    /// Something that the operator can read could not be read from here.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "method", rename_all = "camelCase")]
pub enum Stop {
    Savepoint {
        directory: String,
    },
    Cancel,
    /// The JobManager is stopped, and not the job.
    Halt,
    Remove,
}

/// How the next run gets its pods, in an upgrade that is meant to be warm.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "method", rename_all = "camelCase")]
pub enum Start {
    /// They boot while the old job runs.
    Warm,
    Cold {
        reason: String,
    },
}

/// What the next run starts from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "from", rename_all = "camelCase")]
pub enum Restore {
    Nothing,
    NewSavepoint,
    /// Whichever is the newest when the job stops. `newest` is that of this moment.
    LastCheckpoint {
        newest: Option<String>,
    },
    Path {
        path: String,
    },
}

/// What the operator would do about an edit, if every effect succeeds. It serializes as `plan -o json` prints it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    pub action: Action,
    pub stop: Option<Stop>,
    pub restore: Option<Restore>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Start>,
    pub drops_state: bool,
    /// For an edit that is not carried out now.
    pub reason: Option<String>,
    /// What the forecast could not check.
    pub notes: Vec<String>,
}
