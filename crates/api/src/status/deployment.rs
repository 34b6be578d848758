use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::CommonStatus;
use crate::{Time, wire_enum};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DeploymentStatus {
    #[serde(flatten)]
    pub common: CommonStatus,
    /// Flink's version, the cluster's total CPU and memory, and the size of the job's state.
    pub cluster_info: BTreeMap<String, String>,
    /// The state of the JobManager's Deployment. Absent until the first one is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_manager_deployment_status: Option<JobManagerState>,
    /// The TaskManagers that the job needs, for the scale subresource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_manager: Option<TaskManagerInfo>,
    /// `Running`, and `Ready`, `Reconciling` and `Stalled` as kstatus reads them.
    pub conditions: Vec<Condition>,
}

impl DeploymentStatus {
    /// A copy of the fields that a session job does not have.
    pub fn without_common(&self) -> Self {
        Self {
            common: CommonStatus::default(),
            cluster_info: self.cluster_info.clone(),
            job_manager_deployment_status: self.job_manager_deployment_status,
            task_manager: self.task_manager.clone(),
            conditions: self.conditions.clone(),
        }
    }

    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.name == name)
    }
}

wire_enum! {
    pub enum JobManagerState {
        Ready = "READY",
        DeployedNotReady = "DEPLOYED_NOT_READY",
        Deploying = "DEPLOYING",
        Missing = "MISSING",
        Error = "ERROR",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TaskManagerInfo {
    /// Selects the TaskManager pods.
    pub label_selector: String,
    /// How many the job needs.
    pub replicas: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    /// What the condition is about.
    #[serde(rename = "type")]
    pub name: String,
    /// `True` or `False`.
    pub status: String,
    /// The cause in one word.
    pub reason: String,
    /// The cause in a sentence, with what to do about it.
    pub message: String,
    /// When `status` last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<Time>,
    /// The generation of the spec that the condition describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

impl Condition {
    pub const CHECKPOINTS_FAILING: &str = "CheckpointsFailing";
    pub const STATE_REWOUND: &str = "StateRewound";
    pub const TASK_MANAGER_LOST: &str = "TaskManagerLost";

    pub fn holds(&self) -> bool {
        self.status == "True"
    }
}
