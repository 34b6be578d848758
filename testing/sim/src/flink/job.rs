//! One job inside a JobManager.

use drey_api::status::JobState;
use drey_api::{JobId, Time};

use super::{HaJob, Happening, Program, SavepointLuck, Setup, Snapshot, Surroundings, Timing};

pub(crate) const MISSING_STATE: &str = "Cannot find checkpoint or savepoint file";
const UNMAPPED_STATE: &str = "Cannot map checkpoint/savepoint state";

#[derive(Debug)]
pub struct Job {
    pub program: Program,
    /// `Created` is a job whose tasks wait for slots, which Flink itself calls `RUNNING`.
    pub state: JobState,
    pub parallelism: i64,
    pub(crate) run: u64,
    pub(super) started: Time,
    pub(super) changed: Time,
    pub(super) due: Option<Time>,
    /// It has no execution graph: it is starting, or only its result is known.
    pub(crate) is_stub: bool,
    pub(crate) restored: Option<Snapshot>,
    pub(super) checkpoint: Option<Snapshot>,
    /// The checkpoint before it, which only the statistics still know.
    pub(crate) subsumed: Option<Snapshot>,
    pub(super) savepoint: Option<Snapshot>,
    pub(super) completed: u64,
    pub(super) failed_checkpoints: u64,
    /// Until then, no checkpoint completes.
    pub(crate) storage_is_full_until: Time,
    pub(super) restarts: u64,
    pub(super) failure: Option<(Time, &'static str)>,
    /// The name of its result store, if it has HA.
    ha: Option<String>,
    flink_version: String,
    timing: Timing,
}

#[derive(Debug)]
pub(super) struct Operation {
    pub(super) job: JobId,
    pub(super) kind: OperationKind,
    pub(super) due: Time,
    pub(super) outcome: Option<Outcome>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum OperationKind {
    Stop { directory: String },
    Savepoint { directory: String },
    Checkpoint,
}

#[derive(Debug)]
pub(super) enum Outcome {
    Done(Snapshot),
    Failed(String),
}

impl Outcome {
    pub(super) fn failed(why: &str) -> Self {
        Self::Failed(format!(
            "java.util.concurrent.CompletionException: org.apache.flink.util.FlinkException: {why}\n\tat x"
        ))
    }
}

impl Job {
    pub(super) fn new(program: Program, setup: &Setup, timing: Timing, now: Time) -> Self {
        Self {
            program,
            state: JobState::Initializing,
            parallelism: 1,
            run: 0,
            started: now,
            changed: now,
            due: Some(now + timing.stage),
            is_stub: true,
            restored: None,
            checkpoint: None,
            subsumed: None,
            savepoint: None,
            completed: 0,
            failed_checkpoints: 0,
            storage_is_full_until: now,
            restarts: 0,
            failure: None,
            ha: setup.has_ha.then(|| setup.result_store.clone()),
            flink_version: setup.version.clone(),
            timing,
        }
    }

    fn enter(&mut self, state: JobState, now: Time) {
        (self.state, self.changed) = (state, now);
        let pause = if state == JobState::Running { self.timing.checkpoint_interval } else { self.timing.stage };
        self.due = Some(now + pause);
    }

    pub(super) fn advance(&mut self, around: &mut Surroundings<'_>) {
        if self.state == JobState::Running && !around.has_slots {
            self.stumble(around);
        }
        if self.due.take_if(|due| *due <= around.now).is_none() {
            return;
        }
        match self.state {
            JobState::Initializing => self.restore(around),
            JobState::Created | JobState::Restarting if around.has_slots => self.enter(JobState::Running, around.now),
            JobState::Created | JobState::Restarting => self.due = Some(around.now + self.timing.checkpoint_interval),
            JobState::Running if !self.program.takes_checkpoints => {}
            JobState::Running if around.now < self.storage_is_full_until => {
                self.failed_checkpoints += 1;
                self.due = Some(around.now + self.timing.checkpoint_interval);
            }
            JobState::Running => {
                self.take_checkpoint(around);
                self.due = Some(around.now + self.timing.checkpoint_interval);
            }
            JobState::Cancelling => self.end(JobState::Canceled, true, around),
            // The clean-up that follows an end, which Flink tries until it works.
            _ if self.ha.is_some() && around.has_outage => self.due = Some(around.now + self.timing.stage),
            _ if self.ha.is_some() => {
                if self.state == JobState::Finished {
                    self.discard_checkpoint(around);
                }
                around.ha.jobs.remove(&self.program.id);
                around.ha.change().graphs.retain(|program| program.id != self.program.id);
                around.happenings.push(Happening::CleanedUp);
            }
            _ => {}
        }
    }

    /// A checkpoint in the HA metadata outranks the savepoint path.
    fn restore(&mut self, around: &mut Surroundings<'_>) {
        let root = self.program.checkpoint_directory.as_ref().filter(|_| self.program.takes_checkpoints);
        around.storage.directories.extend(root.map(|root| format!("{root}/{}", self.program.id)));
        let fresh = HaJob {
            uid: around.storage.next_id(),
            checkpoint: None,
            flink_version: self.flink_version.clone(),
            is_retained: false,
        };
        let in_ha = self.ha.is_some().then(|| around.ha.jobs.entry(self.program.id).or_insert(fresh));
        let from_ha = in_ha.as_ref().filter(|ha| ha.checkpoint.is_some()).map(|ha| ha.flink_version.clone());
        let restored = match (in_ha.as_ref().and_then(|ha| ha.checkpoint.clone()), &self.program.restore) {
            (Some(checkpoint), _) => Some(checkpoint),
            (None, Some(path)) if !around.storage.files.contains_key(path) => {
                return self.fail_for(MISSING_STATE, around);
            }
            (None, path) => path.as_ref().map(|path| around.storage.files[path].clone()),
        };
        let has_unclaimed_state =
            self.program.lacks_an_operator && restored.as_ref().is_some_and(|it| it.has_every_operator);
        if has_unclaimed_state && !self.program.may_drop_unclaimed_state {
            return self.fail_for(UNMAPPED_STATE, around);
        }
        if let Some(ha) = in_ha {
            ha.checkpoint.clone_from(&restored);
        }
        (self.run, self.is_stub) = (around.storage.next_id(), false);
        self.restored.clone_from(&restored);
        around.happenings.push(Happening::Started { program: self.program.clone(), run: self.run, restored, from_ha });
        self.enter(JobState::Created, around.now);
    }

    fn snapshot(&self, kind: &'static str, directory: Option<&str>, around: &mut Surroundings<'_>) -> Snapshot {
        let id = around.storage.next_id();
        let snapshot = Snapshot {
            path: directory.map(|dir| match kind {
                "CHECKPOINT" => format!("{dir}/{}/chk-{id}", self.program.id),
                _ => format!("{dir}/{kind}-{id}"),
            }),
            has_every_operator: !self.program.lacks_an_operator,
            id,
            job: self.program.id,
            run: self.run,
            kind,
            time: around.now,
        };
        if let Some(path) = &snapshot.path {
            around.storage.files.insert(path.clone(), snapshot.clone());
        }
        snapshot
    }

    /// Only the newest checkpoint is retained.
    fn take_checkpoint(&mut self, around: &mut Surroundings<'_>) -> Snapshot {
        let directory = self.program.checkpoint_directory.clone();
        let checkpoint = self.snapshot("CHECKPOINT", directory.as_deref(), around);
        self.discard_checkpoint(around);
        self.subsumed = self.checkpoint.replace(checkpoint.clone());
        self.completed += 1;
        if self.ha.is_some()
            && let Some(ha) = around.ha.jobs.get_mut(&self.program.id)
        {
            ha.checkpoint = Some(checkpoint.clone());
        }
        around.happenings.push(Happening::Committed(checkpoint.clone()));
        checkpoint
    }

    /// A checkpoint that the job has recovered from its HA metadata is its own too.
    fn discard_checkpoint(&self, around: &mut Surroundings<'_>) {
        let recovered = self.restored.as_ref().filter(|it| it.job == self.program.id && it.kind == "CHECKPOINT");
        if let Some(path) = self.checkpoint.as_ref().or(recovered).and_then(|checkpoint| checkpoint.path.as_ref()) {
            around.storage.delete(path);
        }
    }

    pub(super) fn carry_out(&mut self, operation: &Operation, around: &mut Surroundings<'_>) -> Outcome {
        if self.state != JobState::Running {
            return Outcome::failed("Not all required tasks are currently running.");
        }
        let (kind, directory) = match &operation.kind {
            OperationKind::Checkpoint => return Outcome::Done(self.take_checkpoint(around)),
            _ if around.savepoints == SavepointLuck::Fail => return Outcome::failed("IO-problem detected."),
            OperationKind::Savepoint { directory } => ("SAVEPOINT", directory),
            OperationKind::Stop { directory } => ("SYNC_SAVEPOINT", directory),
        };
        let savepoint = self.snapshot(kind, Some(directory), around);
        self.savepoint = Some(savepoint.clone());
        if matches!(operation.kind, OperationKind::Savepoint { .. }) {
            // It is all the state that a job with no checkpoints has.
            let happening = if self.program.takes_checkpoints { Happening::Saved } else { Happening::Committed };
            around.happenings.push(happening(savepoint.clone()));
            return Outcome::Done(savepoint);
        }
        around.happenings.push(Happening::Committed(savepoint.clone()));
        if around.savepoints == SavepointLuck::FailWhileStopping {
            self.failure = Some((around.now, "failed during stopping"));
            self.end(JobState::Failed, true, around);
            return Outcome::Failed(format!(
                "org.apache.flink.runtime.scheduler.stopwithsavepoint.StopWithSavepointStoppingException: A savepoint \
                 has been created at: {}, but the corresponding job {} failed during stopping.",
                savepoint.path.unwrap_or_default(),
                self.program.id
            ));
        }
        self.end(JobState::Finished, true, around);
        Outcome::Done(savepoint)
    }

    pub fn cancel(&mut self, now: Time) {
        if !self.state.is_terminal() && self.state != JobState::Cancelling {
            self.enter(JobState::Cancelling, now);
        }
    }

    /// A task fails, which a job with a restart strategy survives.
    pub fn stumble(&mut self, around: &mut Surroundings<'_>) {
        if self.program.is_fragile {
            return self.fail(around);
        }
        self.failure = Some((around.now, "a task failed"));
        self.restarts += 1;
        self.enter(JobState::Restarting, around.now);
    }

    pub fn fail(&mut self, around: &mut Surroundings<'_>) {
        self.fail_for("Recovery is suppressed", around);
    }

    pub(super) fn fail_for(&mut self, why: &'static str, around: &mut Surroundings<'_>) {
        self.failure = Some((around.now, why));
        self.end(JobState::Failed, false, around);
    }

    /// What its JobManager's statistics name.
    pub(crate) fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        [&self.restored, &self.checkpoint, &self.savepoint].into_iter().flatten()
    }

    /// Whether the job has ended, and its HA metadata is still to be deleted.
    pub(crate) fn is_cleaning_up(&self) -> bool {
        self.state.is_terminal() && self.ha.is_some() && self.due.is_some()
    }

    pub(super) fn failed_to_initialise(&self) -> bool {
        self.failure.is_some_and(|(_, why)| [MISSING_STATE, UNMAPPED_STATE].contains(&why))
    }

    /// The stack trace of its last failure.
    pub(super) fn trace(&self) -> Option<String> {
        let (_, why) = self.failure?;
        let class = if self.failed_to_initialise() { "client.JobInitializationException" } else { "JobException" };
        Some(format!("org.apache.flink.runtime.{class}: {why}\n\tat x\nCaused by: java.lang.Error: the root\n\tat y"))
    }

    /// Its input ends.
    pub fn finish(&mut self, around: &mut Surroundings<'_>) {
        self.end(JobState::Finished, false, around);
    }

    fn end(&mut self, state: JobState, by_request: bool, around: &mut Surroundings<'_>) {
        self.enter(state, around.now);
        if state == JobState::Finished && self.ha.is_none() {
            self.discard_checkpoint(around);
        }
        if let Some(store) = &self.ha {
            around.storage.record_result(store, self.program.id, state);
        }
        around.happenings.push(Happening::Ended { job: self.program.id, state, by_request });
    }

    /// Flink records no result for it, and cleans nothing up.
    pub(super) fn end_as_stub(&mut self, state: JobState, why: Option<&'static str>, now: Time) {
        (self.state, self.due, self.failure) = (state, None, why.map(|why| (now, why)));
    }
}
