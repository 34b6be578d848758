//! What outlives a JobManager: files, and HA metadata.

use std::collections::{BTreeMap, BTreeSet};

use drey_api::status::JobState;
use drey_api::{JobId, Time};

use super::Program;

/// A checkpoint or a savepoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// `None` for one that is only in a JobManager's memory.
    pub path: Option<String>,
    /// Grows with each snapshot of any job, so it orders them.
    pub id: u64,
    pub job: JobId,
    /// The run that took it.
    pub run: u64,
    pub kind: &'static str,
    pub time: Time,
    /// It holds state for an operator that a later release may lack.
    pub has_every_operator: bool,
}

#[derive(Debug, Default)]
pub struct Storage {
    pub files: BTreeMap<String, Snapshot>,
    /// The snapshots that `files` once had, so that a path can be judged after its files have gone.
    deleted: BTreeMap<String, Snapshot>,
    /// Each job's own checkpoint directory. It stays when it is empty.
    pub(crate) directories: BTreeSet<String>,
    results: BTreeMap<(String, JobId), JobState>,
    counter: u64,
}

impl Storage {
    pub fn next_id(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    pub(super) fn delete(&mut self, path: &str) {
        self.deleted.extend(self.files.remove_entry(path));
    }

    /// For a long run that judges no path.
    pub fn forget_deleted(&mut self) {
        self.deleted.clear();
    }

    /// The snapshot that is at `path`, or was.
    pub(crate) fn ever_at(&self, path: &str) -> Option<&Snapshot> {
        self.files.get(path).or_else(|| self.deleted.get(path))
    }

    pub(crate) fn result(&self, store: &str, job: JobId) -> Option<JobState> {
        self.results.get(&(store.into(), job)).copied()
    }

    /// The jobs that have a result in any store under that directory.
    pub(crate) fn ended_jobs(&self, stores: &str) -> impl Iterator<Item = JobId> {
        self.results.keys().filter(move |(store, _)| store.starts_with(stores)).map(|(_, job)| *job)
    }

    pub(super) fn record_result(&mut self, store: &str, job: JobId, state: JobState) {
        self.results.insert((store.into(), job), state);
    }
}

/// One cluster's HA metadata.
#[derive(Clone, Debug, Default)]
pub struct HaStore {
    pub graphs: Vec<Program>,
    pub jobs: BTreeMap<JobId, HaJob>,
    /// Of the ConfigMap that holds the graphs. It is 0 while there is none.
    pub version: u64,
    /// Counts the times that this ConfigMap was deleted.
    pub incarnation: u64,
}

#[derive(Clone, Debug)]
pub struct HaJob {
    pub uid: u64,
    pub checkpoint: Option<Snapshot>,
    pub flink_version: String,
    pub is_retained: bool,
}

impl HaStore {
    pub fn change(&mut self) -> &mut Self {
        self.version += 1;
        self
    }

    pub fn delete_cluster_map(&mut self) {
        self.graphs.clear();
        self.version = 0;
        self.incarnation += 1;
    }
}
