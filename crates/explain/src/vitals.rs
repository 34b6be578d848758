//! What only Flink knows of a job: its restarts, its checkpoints and its last exception.

use std::time::Duration;

use drey_api::status::JobState;
use drey_api::{Kind, Time};
use drey_core::AnyResource;
use drey_core::redact::Redactor;
use serde::Deserialize;

use crate::account::{UNHEALTHY, as_word};

/// A job that has run this long since it failed has recovered, even if it takes no checkpoints.
const RECOVERY_TIME: Duration = Duration::from_mins(2);
/// The state of a resource whose status says that it runs, while neither an operator nor Flink vouches for that.
pub const UNKNOWN: &str = "Unknown";

/// Flink's figures for one job. The default means that nothing is known.
#[derive(Debug, Default)]
pub struct Vitals {
    pub restarts: Option<i64>,
    pub exception: Option<Exception>,
    /// Newest first. Flink remembers ten by default.
    pub completed: Vec<Checkpoint>,
    failed: Option<Checkpoint>,
    pub details: Option<JobDetails>,
}

/// Flink's reply about a job and its vertices.
#[derive(Debug, Deserialize)]
pub struct JobDetails {
    state: JobState,
    #[serde(default)]
    pub vertices: Vec<Vertex>,
}

#[derive(Debug, Deserialize)]
pub struct Vertex {
    #[serde(default)]
    pub id: String,
    pub name: String,
    pub parallelism: i64,
    #[serde(rename = "maxParallelism")]
    pub max_parallelism: i64,
    status: String,
    /// When the first of its present attempts was deployed, or -1.
    #[serde(rename = "start-time")]
    start_time: i64,
}

impl JobDetails {
    /// Flink says `RUNNING` while tasks still wait for slots.
    pub fn state(&self) -> JobState {
        let waits = self.vertices.iter().any(|vertex| !["RUNNING", "FINISHED"].contains(&&*vertex.status));
        if self.state == JobState::Running && waits { JobState::Created } else { self.state }
    }

    /// Since when every vertex has had a task.
    pub fn deployed_at(&self) -> Option<Time> {
        self.vertices.iter().map(|vertex| vertex.start_time).max().filter(|it| *it > 0).map(Time::from_millis)
    }
}

#[derive(Debug)]
pub struct Exception {
    pub time: Time,
    pub task: Option<String>,
    pub root_cause: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    pub id: u64,
    status: String,
    pub is_savepoint: bool,
    trigger_timestamp: i64,
    /// In milliseconds.
    pub end_to_end_duration: i64,
    /// In bytes.
    pub state_size: i64,
    external_path: Option<String>,
    pub discarded: bool,
    failure_message: Option<String>,
}

impl Checkpoint {
    pub fn time(&self) -> Time {
        Time::from_millis(self.trigger_timestamp)
    }

    pub fn path(&self) -> Option<&str> {
        self.external_path.as_deref().filter(|path| !path.starts_with('<'))
    }
}

/// Flink's reply about a job's checkpoints.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Statistics {
    latest: Latest,
    history: Vec<Checkpoint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Latest {
    completed: Option<Checkpoint>,
    savepoint: Option<Checkpoint>,
    failed: Option<Checkpoint>,
}

/// The resource whose status has the job: of a blue/green deployment, the side that serves.
pub fn holder<'a>(resource: &'a AnyResource, host: Option<&'a AnyResource>) -> &'a AnyResource {
    host.filter(|_| resource.kind() == Kind::BlueGreen).unwrap_or(resource)
}

impl Vitals {
    /// `redactor` masks secrets in the message of a failed checkpoint.
    pub fn new(
        restarts: Option<i64>,
        exception: Option<Exception>,
        statistics: Statistics,
        redactor: &Redactor,
    ) -> Self {
        let Statistics { latest, mut history } = statistics;
        // Flink can mark the newest one as discarded although it is retained.
        let newest = latest.completed.map(|checkpoint| Checkpoint { discarded: false, ..checkpoint });
        history.retain(|entry| entry.status == "COMPLETED");
        let mut completed: Vec<_> = newest.into_iter().chain(latest.savepoint).chain(history).collect();
        completed.sort_by_key(|entry| std::cmp::Reverse(entry.id));
        completed.dedup_by_key(|entry| entry.id);
        let failed = latest.failed.filter(|failed| !failed.is_savepoint).map(|failed| Checkpoint {
            failure_message: failed.failure_message.as_ref().map(|message| redactor.clean(message).into_owned()),
            ..failed
        });
        Self { restarts, exception, completed, failed, details: None }
    }

    /// The word for a resource whose status says `stored`, and that no operator keeps up to date.
    pub fn unattended_state(&self, stored: &str) -> String {
        match (stored, self.details.as_ref().map(JobDetails::state)) {
            ("Running" | "Ready" | UNHEALTHY, None) => UNKNOWN.into(),
            ("Running", Some(JobState::Created)) => "Scheduling".into(),
            ("Running", Some(state)) => as_word(state.as_str()),
            _ => stored.into(),
        }
    }

    pub fn last_checkpoint(&self) -> Option<Time> {
        self.completed.iter().find(|entry| !entry.is_savepoint).map(Checkpoint::time)
    }

    /// The last exception, unless the job has been seen to work since.
    pub fn open_exception(&self, now: Time) -> Option<&Exception> {
        let exception = self.exception.as_ref()?;
        (self.last_checkpoint() < Some(exception.time) && now.since(exception.time) < RECOVERY_TIME)
            .then_some(exception)
    }

    /// What is wrong with a job that Flink calls running.
    pub fn concern(&self, now: Time) -> Option<String> {
        if let Some(exception) = self.open_exception(now) {
            return Some(format!("The job has just restarted after {}", exception.root_cause));
        }
        let failed = self.failed.as_ref().filter(|failed| self.last_checkpoint() < Some(failed.time()))?;
        Some(format!("The last checkpoint failed: {}", failed.failure_message.as_deref()?))
    }
}
