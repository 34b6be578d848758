//! Replies about the cluster and its jobs.

use std::collections::BTreeMap;

use drey_api::JobId;
use drey_api::config::StringMap;
use drey_api::status::JobState;
use serde::{Deserialize, Serialize};

use super::bounded;
use crate::Failure;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct ServerInfo {
    #[serde(deserialize_with = "bounded::name")]
    pub flink_version: String,
    #[serde(default, deserialize_with = "bounded::name")]
    pub flink_revision: String,
}

#[derive(Debug, Deserialize)]
pub struct ClusterOverview {
    pub taskmanagers: u32,
}

#[derive(Debug, Deserialize)]
pub struct Jobs {
    pub jobs: Vec<JobOverview>,
}

/// Of all that Flink says about one job, only its state and whether it has tasks.
#[derive(Debug, Deserialize)]
pub struct JobStanding {
    pub state: JobState,
    vertices: Option<Vec<serde::de::IgnoredAny>>,
}

impl JobStanding {
    /// See [`JobOverview::is_stub`].
    pub fn is_stub(&self) -> bool {
        self.vertices.as_ref().is_some_and(Vec::is_empty)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct JobOverview {
    pub jid: JobId,
    #[serde(deserialize_with = "bounded::name")]
    pub name: String,
    state: JobState,
    pub start_time: i64,
    /// Moves whenever the job or one of its tasks changes state.
    #[serde(default)]
    pub last_modification: i64,
    tasks: TaskCounts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
struct TaskCounts {
    total: u64,
    running: u64,
    finished: u64,
}

impl JobOverview {
    /// Flink says `RUNNING` while tasks still wait for slots. Such a job can take no savepoint.
    pub fn state(&self) -> JobState {
        let TaskCounts { total, running, finished } = self.tasks;
        let waits = running.saturating_add(finished) != total;
        if self.state == JobState::Running && waits { JobState::Created } else { self.state }
    }

    /// Flink lists a stub with no tasks for a job that failed before it was scheduled, or that
    /// ended under an earlier JobManager. A stub's statistics are empty and prove nothing.
    pub fn is_stub(&self) -> bool {
        self.tasks.total == 0
    }
}

#[derive(Debug, Deserialize)]
pub struct JobResult {
    #[serde(rename = "job-execution-result")]
    result: Option<ExecutionResult>,
}

#[derive(Debug, Deserialize)]
struct ExecutionResult {
    #[serde(rename = "failure-cause")]
    failure: Option<Failure>,
}

impl JobResult {
    pub fn failure(self) -> Option<Failure> {
        self.result?.failure
    }
}

#[derive(Debug, Deserialize)]
pub struct Exceptions {
    #[serde(rename = "exceptionHistory")]
    history: ExceptionHistory,
}

#[derive(Debug, Deserialize)]
struct ExceptionHistory {
    #[serde(deserialize_with = "bounded::history")]
    entries: Vec<ExceptionEntry>,
}

impl Exceptions {
    pub fn newest_first(self) -> Vec<ExceptionEntry> {
        let mut entries = self.history.entries;
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.timestamp));
        entries
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExceptionEntry {
    pub timestamp: i64,
    pub stacktrace: String,
    pub task_name: Option<String>,
    pub endpoint: Option<String>,
    pub task_manager_id: Option<String>,
    #[serde(deserialize_with = "bounded::labels")]
    pub failure_labels: Option<StringMap>,
}

#[derive(Debug, Deserialize)]
pub struct JobMetrics(Vec<Metric>);

#[derive(Debug, Deserialize)]
struct Metric {
    id: String,
    value: String,
}

impl JobMetrics {
    pub fn restarts(&self) -> Option<i64> {
        self.count("numRestarts").or_else(|| self.count("fullRestarts"))
    }

    pub fn completed_checkpoints(&self) -> Option<i64> {
        self.count("numberOfCompletedCheckpoints")
    }

    fn count(&self, id: &str) -> Option<i64> {
        self.0.iter().find(|metric| metric.id == id)?.value.parse().ok()
    }
}

/// The adaptive scheduler's parallelism bounds, by vertex id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requirements(pub BTreeMap<String, VertexRequirements>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VertexRequirements {
    pub parallelism: Bounds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bounds {
    pub lower_bound: i64,
    pub upper_bound: i64,
}
