//! What Drey remembers about one resource between steps.

mod health;
mod preflight;
mod status;

use std::time::Duration;

use drey_api::record::KnownCheckpoint;
use drey_api::{Digest, JobId, Problems, Time};
use drey_autoscaler::Overrides;
use drey_flink::ObjectKind;
use drey_flink::cluster::Reference;
pub(crate) use health::{Health, Verdict};
pub(crate) use preflight::{Check, Finding, MAX_FINDINGS, has_fault};
pub(crate) use status::Remembered;

use crate::effect::{Effect, EffectKey};
use crate::schema::Schema;
use crate::{Action, ActionError, AnyStatus, Reason, Target};

const MAX_RECEIPTS: usize = 16;

/// It spares reads, writes and Events. It may be lost at any moment, so no safety rule rests on it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    pub(crate) spec: SpecChecks,
    pub(crate) pacing: Pacing,
    pub(crate) retries: Retries,
    pub(crate) writes: StatusWrites,
    pub(crate) run: RunMemory,
    pub(crate) job: JobMemory,
    pub(crate) autoscaler: AutoscalerMemory,
    /// The latest effects and Events that are done, and whose results are not read back.
    pub(crate) receipts: Vec<Digest>,
    pub(crate) companions: Vec<Converged>,
    /// When this process first reconciled a blue/green deployment.
    pub(crate) first_reconciled: Option<Time>,
    pub figures: Figures,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SpecChecks {
    /// What is wrong with one generation of the spec, since the lifecycle's transition at that time, under
    /// one revision of the defaults.
    pub(crate) verdict: Option<((i64, Time, u64), Problems)>,
    /// The last generation that has had its warnings.
    pub(crate) warned_of: Option<i64>,
    /// The generation whose image cannot be pulled. The pod that showed it goes with its cluster.
    pub(crate) failed_pull: Option<i64>,
    /// The generation whose held pods have refused its release. They go with the cluster too.
    pub(crate) refused: Option<i64>,
    pub(crate) trial_pod: TrialPod,
}

/// How long the resource has been in motion, which decides how often it is reconciled.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Pacing {
    /// The generation whose work began at that time and has not settled.
    pub(crate) unsettled: Option<(i64, Time)>,
    /// What is being waited for, and since when.
    pub(crate) waiting: Option<(Reason, Time)>,
    /// Since when the resource has been reconciled more often than routinely, or has not been settled.
    pub(crate) busy_since: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Retries {
    pub(crate) actions: Vec<(EffectKey, Failures)>,
    /// Attempts that failed after they had begun: a savepoint for a stop or a hand-over, or a submission.
    pub(crate) attempts: Option<Failures>,
    pub(crate) restarts_in_a_row: u32,
    /// When a spec that has since been restarted was first deployed. A rollback counts from then.
    pub(crate) first_tried: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct StatusWrites {
    pub(crate) schema: Schema,
    pub(crate) failures: Option<Box<Failures>>,
    /// The status of a deletion that goes on although the API server refuses to store it.
    pub(crate) unstored: Option<Box<AnyStatus>>,
    /// The status of the last step, unless its job runs steadily.
    pub(crate) last: Option<Remembered>,
    /// Whether this process has given a Warning for the error in the status.
    pub(crate) has_warned: bool,
}

/// Whether a pod is left that has tried an edit out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum TrialPod {
    #[default]
    Unknown,
    /// This process has followed that trial since that time.
    Trying(Box<(Digest, Time)>),
    /// That trial has let its edit go on.
    Passed(Box<Digest>),
    /// The pod has gone. Drey looks again at that time, because a request to create it may still arrive.
    Deleted(Time),
    Gone,
}

/// What holds for one cluster only, and is forgotten at the next launch.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RunMemory {
    /// Since when a JobManager that is up has not answered.
    pub(crate) silent_since: Option<Time>,
    /// When the job was first seen to have ended.
    pub(crate) end_seen: Option<(JobId, Time)>,
    /// A checkpoint that Flink has named for the running application.
    pub(crate) seen_checkpoint: Option<Box<KnownCheckpoint>>,
    /// When to read the job's parallelism again, because a request to change it may still arrive.
    pub(crate) recheck_scale_at: Option<Time>,
    /// The job's failure in the log of a JobManager that has exited.
    pub(crate) logged_failure: Option<Box<str>>,
    /// When the last TaskManager ended that has had its Warning.
    pub(crate) loss_warned_of: Option<Time>,
    /// What was wrong when the rollback of this run began.
    pub(crate) rollback_cause: Option<Box<str>>,
    pub(crate) health: Option<Health>,
    pub(crate) cluster_info_read: Option<Time>,
    pub(crate) preflight: Option<Box<Check>>,
    /// The pod that pulls the images of that generation.
    pub(crate) puller: Option<Box<(i64, Target)>>,
    /// A halt that says that the job has not run, and that may yet have to be corrected.
    pub(crate) early_halt: Option<Box<EarlyHalt>>,
    /// Whether this process has started the run, and has yet to create its first TaskManagers.
    pub(crate) owes_task_managers: bool,
    /// The held launch that Drey has given up.
    pub(crate) goes_cold: Option<Box<Digest>>,
    /// Until when a move that waits for its turn keeps its place.
    pub(crate) in_line_until: Option<Time>,
    /// The job cannot move in the usual way, so it stays on a cordoned node until one of its pods is evicted.
    pub(crate) awaits_eviction: bool,
    /// When the last move ended.
    pub(crate) moved_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct EarlyHalt {
    pub(crate) sent_at: Time,
    /// The halt applies only to this version of the Deployment.
    pub(crate) resource_version: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct JobMemory {
    /// Whether this process recorded the job's end that is in the status, or has asked Flink about it.
    pub(crate) trusts_stored_end: bool,
    /// Until when every reconcile since the launch has found the cluster without a TaskManager.
    pub(crate) no_task_managers_until: Option<Time>,
    /// Which JobManager process's log was read last, and when it may be read again.
    pub(crate) log_read: Option<(Digest, Time)>,
    /// Set while the cluster is not well.
    pub(crate) repair: Option<Box<Repair>>,
    pub(crate) exceptions: Exceptions,
    /// The pod that searches the storage for the state of the run that was recorded at that time.
    pub(crate) searcher: Option<Box<(Time, Target)>>,
    /// When this process first saw that it was no longer sending a session job's last submission.
    pub(crate) submission_sent_by: Option<Time>,
    /// The path of a session job's newest checkpoint.
    pub(crate) last_checkpoint: Option<(JobId, String)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct AutoscalerMemory {
    /// Set while the autoscaler is on.
    pub(crate) deployed_overrides: Option<Box<Overrides>>,
    pub(crate) last_turn: Option<Time>,
}

/// A resource has at most one companion of each kind, which has the resource's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Converged {
    pub(crate) kind: ObjectKind,
    pub(crate) version: Digest,
    /// When the write was first wanted or, once that is done, when the object was last looked for.
    pub(crate) since: Time,
    pub(crate) is_written: bool,
}

/// The search for a cluster's missing Services, ConfigMaps and Secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Repair {
    pub(crate) unwell_since: Time,
    pub(crate) checked_at: Option<Time>,
    pub(crate) missing: Vec<Reference>,
}

/// What the metrics show of a resource, beyond its status.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    pub last_checkpoint: Option<Time>,
    pub restarts: Option<u64>,
    /// The reason's code, and since when there has been any.
    pub blocked: Option<(Box<str>, Time)>,
    /// From the start of the last stop until the next run was seen running.
    pub last_downtime: Option<Duration>,
    /// Flink has run the job again from an older state, and nobody has acted since.
    pub is_rewound: bool,
    /// When the new spec is rolled back, unless it runs by then.
    pub rollback_at: Option<Time>,
    /// The moves off a drained node that this process has seen to their end.
    pub moves: u32,
    /// The job's place in the queue of moves.
    pub moving_since: Option<Time>,
    pub(crate) checkpoints: Option<Box<CheckpointWatch>>,
    pub(crate) stopped_at: Option<Time>,
    pub(crate) read_at: Option<Time>,
}

impl Figures {
    pub fn failed_checkpoints_in_a_row(&self) -> Option<u64> {
        self.checkpoints.as_ref().map(|watch| watch.in_a_row)
    }
}

/// The last reading of a run's checkpoints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CheckpointWatch {
    /// When the run was started.
    pub(crate) run: Time,
    pub(crate) completed: u64,
    pub(crate) failed: u64,
    /// Whether a rise of `failed` since this reading may be put down to the job's checkpoints.
    pub(crate) counts: bool,
    pub(crate) in_a_row: u64,
    /// The Warning's message, while the checkpoints keep failing.
    pub(crate) cause: Option<Box<str>>,
}

/// The failures in a row of one thing, with the error and the time of the last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Failures {
    pub(crate) error: ActionError,
    pub(crate) count: u32,
    pub(crate) at: Time,
}

impl Failures {
    pub(crate) fn after(earlier: Option<&Self>, error: ActionError, now: Time) -> Self {
        Self { error, count: earlier.map_or(1, |failures| failures.count.saturating_add(1)), at: now }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Exceptions {
    /// The job's `last-modification` when its history was last read.
    pub(crate) read_at_change: i64,
    pub(crate) reported_until: Option<i64>,
    pub(crate) newest: Option<String>,
    /// The TaskManagers that Flink names in the last few exceptions.
    pub(crate) task_managers: Box<[Box<str>]>,
}

impl Retries {
    pub(crate) fn of_action(&self, effect: &Effect) -> Option<&Failures> {
        self.actions.iter().find(|(failed, _)| *failed == effect.key()).map(|(_, failures)| failures)
    }

    /// An edit may be the fix, so it ends every pause.
    pub(crate) fn end_pauses(&mut self) {
        *self = Self { first_tried: self.first_tried, ..Self::default() };
    }
}

impl Memory {
    /// For a forecast, which judges by the first steps. It skips a check that would only put them off.
    pub fn for_forecast() -> Self {
        Self { job: JobMemory { trusts_stored_end: true, ..JobMemory::default() }, ..Self::default() }
    }

    /// Notes how an action went.
    pub fn record(&mut self, action: &Action, outcome: Result<(), ActionError>, now: Time) {
        let (key, failed) = (action.effect.key(), &mut self.retries.actions);
        let earlier = failed.iter().position(|(other, _)| *other == key).map(|index| failed.remove(index).1);
        match (outcome, action.receipt) {
            (Err(error), _) => failed.push((key, Failures::after(earlier.as_ref(), error, now))),
            (Ok(()), Some(receipt)) => self.keep_receipt(receipt),
            (Ok(()), None) => {}
        }
    }

    pub(crate) fn keep_receipt(&mut self, receipt: Digest) {
        if self.receipts.len() == MAX_RECEIPTS {
            self.receipts.remove(0);
        }
        self.receipts.push(receipt);
    }

    pub(crate) fn forget_run(&mut self) {
        self.run = RunMemory::default();
        (self.job.exceptions.newest, self.job.exceptions.task_managers) = <_>::default();
        self.figures.read_at = None;
    }
}
