//! Snapshots that a nonce or a schedule asks for, and the FlinkStateSnapshots that the job owes.
//!
//! A nonce or a slot is consumed in the same write that records the snapshot as owed. The owed
//! resource has a fixed name, so it is created exactly once.

use std::time::Duration;

use drey_api::record::OwedSnapshot;
use drey_api::spec::{
    CheckpointSpec, JobKind, JobReference, JobSpec, SavepointFormat, SavepointSpec, SnapshotSpec, SnapshotType,
};
use drey_api::status::{SnapshotState, TriggerType};
use drey_api::{Digest, FlinkVersion, Kind, Schedule, Time, options};
use drey_flink::{Object, ObjectKind};
use serde_json::json;

use crate::Effect;
use crate::Reason;
use crate::diff::Comparable;
use crate::facts::SnapshotSummary;
use crate::ledger::SavedState;
use crate::lifecycle::placement::Run;
use crate::lifecycle::reconciler::Reconciler;
use crate::pass::{Flow, Pass, Receipt};
use crate::progress::Trouble;
use crate::schema::NewerField;

pub(crate) const LABEL_TRIGGER: &str = "snapshot.trigger-type";

/// A periodic snapshot holds up the next, which has the current directory, so it has to end.
const PERIODIC_RETRIES: i64 = 2;

pub(crate) fn snapshot_resources_enabled(pass: &Pass<'_>) -> bool {
    pass.defaults.base().get(&options::SNAPSHOT_RESOURCES) && pass.options.get(&options::SNAPSHOT_RESOURCES)
}

fn nonce(job: &JobSpec, snapshot_type: SnapshotType) -> Option<i64> {
    match snapshot_type {
        SnapshotType::Savepoint => job.savepoint_trigger_nonce,
        SnapshotType::Checkpoint => job.checkpoint_trigger_nonce,
    }
}

/// The savepoint of a warm upgrade gets its FlinkStateSnapshot this much later, so that those writes add no downtime.
const WARM_SWITCH: Duration = Duration::from_secs(1);

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// For a job that is running.
    pub(crate) fn trigger_snapshots(&mut self, run: &Run<Spec>) -> Flow<()> {
        for &snapshot_type in SnapshotType::ALL {
            let is_supported = snapshot_type == SnapshotType::Savepoint || run.version >= FlinkVersion::V1_17;
            if !is_supported || self.is_pending_in_status(snapshot_type) || self.owes(snapshot_type) {
                continue;
            }
            if snapshot_type == SnapshotType::Checkpoint
                && self.pass.memory.writes.schema.drops(NewerField::CheckpointInfo)
            {
                if !matches!(self.pass.options.get(&options::PERIODIC_CHECKPOINTS), Schedule::Never) {
                    let message = "Periodic checkpoints are off, because the installed CRD has no \
                                   `status.jobStatus.checkpointInfo`. `drey migrate check` says how to update it.";
                    self.pass.report_also(Trouble::other(Reason::CheckpointError, message));
                }
                continue;
            }
            let wanted = self.wanted_nonce(snapshot_type);
            let trigger = if wanted.is_some() && wanted != self.consumed_nonce(snapshot_type) {
                self.consume_nonce(snapshot_type, wanted);
                TriggerType::Manual
            } else if self.slot_is_due(snapshot_type)? {
                *self.last_periodic(snapshot_type) = self.pass.now.millis();
                TriggerType::Periodic
            } else {
                continue;
            };
            if snapshot_resources_enabled(self.pass) {
                let format = self.pass.options.get(&options::SAVEPOINT_FORMAT);
                self.owe(OwedSnapshot { snapshot_type, trigger, time: self.pass.now, format, location: None });
                self.create_owed_snapshots();
            } else {
                self.begin_in_status(snapshot_type, trigger);
            }
        }
        Ok(())
    }

    pub(crate) fn consumed_nonce(&self, snapshot_type: SnapshotType) -> Option<i64> {
        nonce(self.ledger.recorded()?.job()?, snapshot_type)
    }

    pub(crate) fn consume_nonce(&mut self, snapshot_type: SnapshotType, value: Option<i64>) {
        self.ledger.amend_spec(|spec| match (spec.job_mut(), snapshot_type) {
            (Some(job), SnapshotType::Savepoint) => job.savepoint_trigger_nonce = value,
            (Some(job), SnapshotType::Checkpoint) => job.checkpoint_trigger_nonce = value,
            (None, _) => {}
        });
    }

    pub(crate) fn wanted_nonce(&self, snapshot_type: SnapshotType) -> Option<i64> {
        nonce(self.desired_job()?, snapshot_type)
    }

    fn last_periodic(&mut self, snapshot_type: SnapshotType) -> &mut i64 {
        match snapshot_type {
            SnapshotType::Savepoint => &mut self.ledger.savepoint_info_mut().last_periodic_savepoint_timestamp,
            SnapshotType::Checkpoint => &mut self.ledger.checkpoint_info_mut().last_periodic_checkpoint_timestamp,
        }
    }

    /// One periodic snapshot is in flight at a time, so that slow ones do not pile up.
    fn slot_is_due(&mut self, snapshot_type: SnapshotType) -> Flow<bool> {
        let schedule = self.pass.options.get(match snapshot_type {
            SnapshotType::Savepoint => &options::PERIODIC_SAVEPOINTS,
            SnapshotType::Checkpoint => &options::PERIODIC_CHECKPOINTS,
        });
        if matches!(schedule, Schedule::Never) {
            return Ok(false);
        }
        let all = if snapshot_resources_enabled(self.pass) { self.pass.snapshots()? } else { &[] };
        let periodic = || all.iter().filter(|s| s.snapshot_type == snapshot_type && s.trigger == TriggerType::Periodic);
        // The Java operator keeps the time of its last one only in the snapshots themselves.
        let completed = periodic().filter(|s| s.state == SnapshotState::Completed).map(|s| s.created);
        let stored = Time::from_millis(*self.last_periodic(snapshot_type));
        let last = completed.chain(self.pass.metadata.creation_timestamp).fold(stored, Time::max);
        let next = schedule.next_after(last, self.pass.defaults.time_zone.as_ref());
        Ok(next.is_some_and(|next| self.pass.timer_expired(next))
            && periodic().all(|s| s.state.is_final() || s.terminating))
    }

    fn owes(&self, snapshot_type: SnapshotType) -> bool {
        self.ledger.owed_snapshots().iter().any(|owed| owed.snapshot_type == snapshot_type && owed.location.is_none())
    }

    /// Of upgrade savepoints that cannot be recorded, only the newest stays owed.
    fn owe(&mut self, snapshot: OwedSnapshot) {
        self.ledger.amend_owed_snapshots(|all| {
            all.retain(|owed| owed.location.is_none() || snapshot.location.is_none());
            all.push(snapshot);
        });
    }

    /// The savepoint that stopped the job.
    pub(crate) fn owe_upgrade_snapshot(&mut self, state: &SavedState, format: SavepointFormat) {
        let SavedState::At(path) = state else { return };
        if snapshot_resources_enabled(self.pass) {
            let (snapshot_type, trigger) = (SnapshotType::Savepoint, TriggerType::Upgrade);
            self.owe(OwedSnapshot {
                snapshot_type,
                trigger,
                time: self.pass.now,
                format,
                location: Some(path.clone()),
            });
        } else {
            self.add_to_history(path, TriggerType::Upgrade, Some(format), self.pass.now.millis());
        }
    }

    /// The savepoint that stopped this run, if its FlinkStateSnapshot was created and the status was refused.
    pub(crate) fn unrecorded_savepoint(&self) -> Flow<Option<SavedState>> {
        if !snapshot_resources_enabled(self.pass) {
            return Ok(None);
        }
        let is_of_this_run = |it: &&SnapshotSummary| {
            it.trigger == TriggerType::Upgrade && time_in(&it.name).is_some_and(|time| time > self.ledger.changed_at())
        };
        Ok(self.pass.snapshots()?.iter().find(is_of_this_run).and_then(|it| it.path.clone()).map(SavedState::At))
    }

    pub(crate) fn create_owed_snapshots(&mut self) {
        let is_warm = self.pass.options.get(&options::WARM) && !self.is_deleting();
        for owed in self.ledger.owed_snapshots().to_vec() {
            let is_in_the_downtime = is_warm && owed.trigger == TriggerType::Upgrade;
            if is_in_the_downtime && !self.pass.timer_expired(owed.time + WARM_SWITCH) {
                continue;
            }
            if self.create_snapshot(&owed) == Receipt::Done {
                self.ledger.amend_owed_snapshots(|all| all.retain(|other| *other != owed));
            }
        }
    }

    /// A creation that keeps failing does not hold up a deletion: the path is in an Event too.
    pub(crate) fn awaits_owed_snapshot(&self) -> bool {
        self.ledger
            .owed_snapshots()
            .iter()
            .any(|owed| !self.pass.keeps_failing(&Effect::Create(self.snapshot_object(owed))))
    }

    fn create_snapshot(&mut self, owed: &OwedSnapshot) -> Receipt {
        let object = self.snapshot_object(owed);
        self.pass.attempt(Digest::derive(&[&object.name()]), || Effect::Create(object))
    }

    fn snapshot_object(&self, owed: &OwedSnapshot) -> Object {
        snapshot_object(self.pass, (Spec::KIND, &self.pass.metadata.name), owed)
    }
}

/// The time that [`snapshot_object`] puts into a name.
fn time_in(name: &str) -> Option<Time> {
    name.rsplit_once('-')?.1.parse().ok().map(Time::from_millis)
}

pub(crate) fn snapshot_object(pass: &Pass<'_>, (kind, job): (JobKind, &str), owed: &OwedSnapshot) -> Object {
    let savepoint = SavepointSpec {
        path: owed.location.clone().or_else(|| pass.options.get(&drey_flink::keys::SAVEPOINT_DIR)),
        format_type: owed.format,
        dispose_on_delete: pass.options.get(&options::DISPOSE_ON_DELETE),
        already_exists: owed.location.is_some(),
    };
    let is_savepoint = owed.snapshot_type == SnapshotType::Savepoint;
    let mut spec = SnapshotSpec {
        job_reference: Some(JobReference { kind: Some(kind), name: Some(job.into()) }),
        savepoint: is_savepoint.then_some(savepoint),
        checkpoint: (!is_savepoint).then_some(CheckpointSpec {}),
        ..SnapshotSpec::default()
    };
    if owed.trigger == TriggerType::Periodic {
        spec.backoff_limit = PERIODIC_RETRIES;
    }
    let mut labels = pass.selected_labels();
    labels.insert(LABEL_TRIGGER.into(), owed.trigger.to_string());

    let trigger = owed.trigger.as_str().to_lowercase();
    let owner: String = job.chars().take(200).collect();
    let name = format!("{owner}-{}-{trigger}-{}", owed.snapshot_type.noun(), owed.time.millis());
    Object::new(ObjectKind::Flink(Kind::Snapshot), &name, json!({"metadata": {"labels": labels}, "spec": spec}))
}
