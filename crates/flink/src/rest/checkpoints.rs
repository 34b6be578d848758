//! Replies about checkpoints and savepoints.

use drey_api::Time;
use serde::Deserialize;

use crate::Failure;

/// Flink caches this reply for a few seconds, also across the job's end.
#[derive(Debug, Deserialize)]
pub struct CheckpointStatistics {
    latest: Latest,
    #[serde(default, deserialize_with = "super::bounded::history")]
    history: Vec<Entry>,
    #[serde(default)]
    pub counts: CheckpointCounts,
}

/// Since the JobManager got the job. Savepoints count too.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub struct CheckpointCounts {
    pub completed: u64,
    pub failed: u64,
}

#[derive(Debug, Deserialize)]
struct Latest {
    completed: Option<Entry>,
    savepoint: Option<Entry>,
    restored: Option<Entry>,
    failed: Option<Entry>,
}

#[derive(Debug, Deserialize)]
struct Entry {
    id: u64,
    status: Option<String>,
    #[serde(default)]
    is_savepoint: bool,
    checkpoint_type: Option<String>,
    external_path: Option<String>,
    #[serde(alias = "restore_timestamp")]
    trigger_timestamp: Option<i64>,
    state_size: Option<u64>,
    failure_message: Option<String>,
}

/// A checkpoint or savepoint that a job completed or restored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Completed {
    pub id: u64,
    /// `None` for a checkpoint that lives only in the JobManager's memory.
    pub path: Option<String>,
    pub time: Time,
    pub is_savepoint: bool,
    /// The savepoint with which the job was stopped.
    pub stopped_the_job: bool,
    pub was_restored: bool,
}

impl Entry {
    fn completed(&self, was_restored: bool) -> Completed {
        Completed {
            id: self.id,
            path: self.external_path.clone().filter(|path| path != "<checkpoint-not-externally-addressable>"),
            time: Time::from_millis(self.trigger_timestamp.unwrap_or_default()),
            is_savepoint: self.is_savepoint,
            stopped_the_job: self.checkpoint_type.as_deref() == Some("SYNC_SAVEPOINT"),
            was_restored,
        }
    }
}

impl CheckpointStatistics {
    /// The newest state of the job. Flink's `discarded` flag is not read: it can be set on the
    /// newest retained checkpoint.
    pub fn newest(&self) -> Option<Completed> {
        let Latest { completed, savepoint, restored, .. } = &self.latest;
        let candidates = [(savepoint, false), (completed, false), (restored, true)];
        let all = candidates.into_iter().filter_map(|(entry, restored)| Some(entry.as_ref()?.completed(restored)));
        all.max_by_key(|entry| entry.id)
    }

    /// The path of the newest state, if `path` is that of an older checkpoint that this run completed.
    pub fn successor_of(&self, path: &str) -> Option<String> {
        let newest = self.newest()?;
        let mut older = self.history.iter().filter(|entry| !entry.is_savepoint && entry.id < newest.id);
        newest.path.filter(|_| older.any(|entry| entry.external_path.as_deref() == Some(path)))
    }

    pub fn restored(&self) -> Option<Completed> {
        Some(self.latest.restored.as_ref()?.completed(true))
    }

    /// The newest checkpoint that this run completed itself.
    pub fn newest_checkpoint(&self) -> Option<Completed> {
        Some(self.latest.completed.as_ref()?.completed(false))
    }

    /// How many checkpoints in the history have failed since the last one that completed.
    pub fn failures_in_a_row(&self) -> u64 {
        let statuses = self.history.iter().filter(|entry| !entry.is_savepoint).map(|entry| entry.status.as_deref());
        statuses.take_while(|it| *it != Some("COMPLETED")).map(|it| u64::from(it == Some("FAILED"))).sum()
    }

    pub fn last_failure(&self) -> Option<&str> {
        self.latest.failed.as_ref().filter(|entry| !entry.is_savepoint)?.failure_message.as_deref()
    }

    /// Whether the newest entry of the history is a savepoint that failed.
    pub fn last_failure_is_a_savepoint(&self) -> bool {
        self.history.first().is_some_and(|entry| entry.is_savepoint && entry.status.as_deref() == Some("FAILED"))
    }

    pub fn state_size(&self) -> Option<u64> {
        self.latest.completed.as_ref()?.state_size
    }

    /// When the checkpoint under way was triggered.
    pub fn in_progress_since(&self) -> Option<Time> {
        let newest = self.history.first().filter(|entry| entry.status.as_deref() == Some("IN_PROGRESS"))?;
        newest.trigger_timestamp.map(Time::from_millis)
    }
}

/// What the running job really does, which its code can set apart from the configuration.
#[derive(Debug, Deserialize)]
pub struct CheckpointSettings {
    interval: u64,
    externalization: Externalization,
    checkpoint_storage: Option<String>,
}

#[derive(Debug, Deserialize)]
struct Externalization {
    enabled: bool,
    delete_on_cancellation: bool,
}

impl CheckpointSettings {
    /// Flink gives a streaming job with no checkpoint interval one that never passes.
    pub fn are_periodic(&self) -> bool {
        self.interval < i64::MAX.unsigned_abs()
    }

    pub fn survive_a_cancel(&self) -> bool {
        self.externalization.enabled
            && !self.externalization.delete_on_cancellation
            && self.checkpoint_storage.as_deref() != Some("JobManagerCheckpointStorage")
    }
}

#[derive(Debug, Deserialize)]
pub struct CheckpointDetails {
    pub external_path: Option<String>,
}

/// An asynchronous request. One that failed is `COMPLETED` too.
#[derive(Debug, Deserialize)]
pub struct Operation<T> {
    #[serde(rename = "status")]
    _status: serde::de::IgnoredAny,
    /// `None` while it is under way.
    #[serde(rename = "operation")]
    pub outcome: Option<T>,
}

#[derive(Debug, Deserialize)]
pub struct SavepointOutcome {
    location: Option<String>,
    #[serde(rename = "failure-cause")]
    failure: Option<Failure>,
}

impl SavepointOutcome {
    pub fn location(self) -> Result<String, Failure> {
        let failure = self.failure.unwrap_or_default();
        self.location.or_else(|| failure.completed_savepoint().map(str::to_owned)).ok_or(failure)
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckpointOutcome {
    checkpoint_id: Option<u64>,
    failure_cause: Option<Failure>,
}

impl CheckpointOutcome {
    pub fn id(self) -> Result<u64, Failure> {
        self.checkpoint_id.ok_or_else(|| self.failure_cause.unwrap_or_default())
    }
}
