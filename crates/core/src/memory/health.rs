//! The last sample of an application's health check, in the form that the Java operator stores.

use serde::{Deserialize, Serialize};

/// The Java operator fails on any key here that it does not know.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Health {
    pub(crate) time_stamp: i64,
    pub(crate) num_restarts: i64,
    pub(crate) num_restarts_evaluation_time_stamp: i64,
    pub(crate) num_completed_checkpoints: i64,
    pub(crate) num_completed_checkpoints_increased_time_stamp: i64,
    #[serde(rename = "healthResult")]
    pub(crate) result: Verdict,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Verdict {
    pub(crate) healthy: bool,
    pub(crate) error: Option<String>,
}
