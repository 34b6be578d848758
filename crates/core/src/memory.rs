//! What Drey remembers about one resource between steps. It spares reads, writes and Events.
//! No safety rule rests on it.

use std::time::Duration;

use drey_api::record::KnownCheckpoint;
use drey_api::{Digest, JobId, Problems, Time};
use drey_scaler::Overrides;

use crate::deployment::{Check, Health, Repair};
use crate::schema::Schema;
use crate::{Action, ActionError, AnyStatus, Target};

const MAX_RECEIPTS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    /// The verdict on one generation of the spec, since the lifecycle's transition at that time.
    pub(crate) verdict: Option<((i64, Time), Problems)>,
    pub(crate) spelling_checked: Option<i64>,
    /// The generation whose work began at that time and has not settled.
    pub(crate) unsettled: Option<(i64, Time)>,
    /// What is being waited for, and since when.
    pub(crate) waiting: Option<(&'static str, Time)>,
    pub(crate) receipts: Vec<Digest>,
    /// Actions that failed, by their description.
    pub(crate) setbacks: Vec<(String, Setback)>,
    /// Attempts that failed after they had begun: a stop with a savepoint, or a submission.
    pub(crate) failed_attempts: Option<Setback>,
    /// Since when a JobManager that is up has not answered.
    pub(crate) silent_since: Option<Time>,
    /// When the job was first seen to have ended.
    pub(crate) end_seen: Option<(JobId, Time)>,
    /// Whether this process recorded the job's end that is in the status, or has asked Flink about it.
    pub(crate) trusts_stored_end: bool,
    /// Until when every look since the launch has found the cluster without a TaskManager.
    pub(crate) no_task_managers_until: Option<Time>,
    /// Which JobManager process's log was read last, and when.
    pub(crate) log_read: Option<(Digest, Time)>,
    /// A checkpoint that Flink has named for the running application.
    pub(crate) seen_checkpoint: Option<Box<KnownCheckpoint>>,
    /// Since when the resource has been looked at more often than routinely, or has not been settled.
    pub(crate) busy_since: Option<Time>,
    pub(crate) schema: Schema,
    /// The writes of the status that have failed in a row.
    pub(crate) failed_write: Option<Box<Setback>>,
    /// The status of a deletion that goes on although the API server refuses to store it.
    pub(crate) unstored_status: Option<Box<AnyStatus>>,
    /// Whether this process has given a Warning for the error in the status.
    pub(crate) has_warned: bool,
    pub(crate) restarts_in_a_row: u32,
    pub(crate) preflight: Option<Box<Check>>,
    /// Set while the cluster is unwell.
    pub(crate) repair: Option<Box<Repair>>,
    /// The pod that pulls the images of that generation.
    pub(crate) puller: Option<Box<(i64, Target)>>,
    /// When a spec that has since been restarted was first deployed. A rollback counts from then.
    pub(crate) first_tried: Option<Time>,
    pub(crate) exceptions: Exceptions,
    pub(crate) health: Option<Health>,
    pub(crate) last_checkpoint: Option<(JobId, String)>,
    /// When this process first reconciled a blue/green deployment.
    pub(crate) first_reconciled: Option<Time>,
    /// Where a blue/green deployment last wanted its Ingress.
    pub(crate) route: Option<Digest>,
    pub(crate) cluster_info_read: Option<Time>,
    /// Set while the autoscaler is on.
    pub(crate) deployed_overrides: Option<Box<Overrides>>,
    pub(crate) last_turn: Option<Time>,
    pub figures: Figures,
}

/// What the metrics show of a resource, beyond its status.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    pub last_checkpoint: Option<Time>,
    pub restarts: Option<u64>,
    /// The reason in one word, and since when there has been any.
    pub blocked: Option<(Box<str>, Time)>,
    /// From the start of the last stop until the next run was seen running.
    pub last_downtime: Option<Duration>,
    pub(crate) stopped_at: Option<Time>,
    pub(crate) read_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Setback {
    pub(crate) error: ActionError,
    pub(crate) count: u32,
    pub(crate) at: Time,
}

impl Setback {
    pub(crate) fn after(earlier: Option<&Self>, error: ActionError, now: Time) -> Self {
        Self { error, count: earlier.map_or(1, |setback| setback.count.saturating_add(1)), at: now }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Exceptions {
    /// The job's `last-modification` when its history was last read.
    pub(crate) read_at_change: i64,
    pub(crate) reported_until: Option<i64>,
    pub(crate) newest: Option<String>,
}

impl Memory {
    /// For a forecast, which judges by the first steps. It skips a check that would only put them off.
    pub fn for_forecast() -> Self {
        Self { trusts_stored_end: true, ..Self::default() }
    }

    /// Notes how an action went.
    pub fn record(&mut self, action: &Action, outcome: Result<(), ActionError>, now: Time) {
        let description = action.effect.to_string();
        let earlier = self.setbacks.iter().position(|(failed, _)| *failed == description);
        let earlier = earlier.map(|index| self.setbacks.remove(index).1);
        match outcome {
            Ok(()) => action.receipt.into_iter().for_each(|receipt| self.keep_receipt(receipt)),
            Err(error) => self.setbacks.push((description, Setback::after(earlier.as_ref(), error, now))),
        }
    }

    /// The verdict on a spec depends on the administrator's options too.
    pub fn forget_verdict(&mut self) {
        self.verdict = None;
    }

    pub(crate) fn keep_receipt(&mut self, receipt: Digest) {
        if self.receipts.len() == MAX_RECEIPTS {
            self.receipts.remove(0);
        }
        self.receipts.push(receipt);
    }

    pub(crate) fn setback(&self, description: &str) -> Option<&Setback> {
        self.setbacks.iter().find(|(failed, _)| failed == description).map(|(_, setback)| setback)
    }

    pub(crate) fn forget_run(&mut self) {
        self.puller = None;
        self.preflight = None;
        self.silent_since = None;
        self.end_seen = None;
        self.seen_checkpoint = None;
        self.exceptions.newest = None;
        self.health = None;
        self.figures.read_at = None;
        self.cluster_info_read = None;
    }

    /// An edit may be the fix, so it ends every pause.
    pub(crate) fn forget_setbacks(&mut self) {
        self.setbacks.clear();
        self.failed_attempts = None;
        self.restarts_in_a_row = 0;
    }
}
