//! The older form of snapshots, tracked in the job's own status when FlinkStateSnapshots are off.

use std::time::Duration;

use drey_api::spec::{SavepointFormat, SnapshotType};
use drey_api::status::{PendingSnapshot, SnapshotEntry, TriggerType};
use drey_api::{Digest, JobId, Time, TriggerId, options};
use drey_flink::keys;
use drey_flink::rest::{Command, RestError, read};

use crate::diff::Comparable;
use crate::lifecycle::observed::Observed;
use crate::lifecycle::placement::Run;
use crate::lifecycle::reconciler::Reconciler;
use crate::pass::{Flow, Need};
use crate::{Component, Event};

/// Attempts are numbered by the time since the first, which paces them with nothing stored.
const ATTEMPT_SLOT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
struct Pending {
    id: Option<TriggerId>,
    since: Time,
    trigger: TriggerType,
}

impl Pending {
    fn of<Format>(stored: &PendingSnapshot<Format>) -> Option<Self> {
        Some(Self {
            id: stored.trigger_id.as_ref().filter(|id| !id.is_empty())?.parse().ok(),
            since: Time::from_millis(stored.trigger_timestamp.unwrap_or_default()),
            trigger: stored.trigger_type.unwrap_or(TriggerType::Unknown),
        })
    }
}

enum Outcome {
    Pending,
    /// Flink has not had the request.
    Unsent,
    Done(Option<String>),
    Failed(String),
}

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    fn pending(&self, snapshot_type: SnapshotType) -> Option<Pending> {
        match snapshot_type {
            SnapshotType::Savepoint => Pending::of(&self.ledger.job().savepoint_info.pending),
            SnapshotType::Checkpoint => Pending::of(&self.ledger.job().checkpoint_info.pending),
        }
    }

    pub(crate) fn is_pending_in_status(&self, snapshot_type: SnapshotType) -> bool {
        self.pending(snapshot_type).is_some()
    }

    fn set_pending(&mut self, snapshot_type: SnapshotType, pending: Option<Pending>) {
        fn stored<Format>(pending: Option<Pending>, format: Format) -> PendingSnapshot<Format> {
            pending.map_or_else(PendingSnapshot::default, |pending| PendingSnapshot {
                trigger_id: pending.id.map(|id| id.to_string()),
                trigger_timestamp: Some(pending.since.millis()),
                trigger_type: Some(pending.trigger),
                format_type: Some(format),
            })
        }
        let options = &self.pass.options;
        match snapshot_type {
            SnapshotType::Savepoint => {
                self.ledger.savepoint_info_mut().pending = stored(pending, options.get(&options::SAVEPOINT_FORMAT))
            }
            SnapshotType::Checkpoint => {
                self.ledger.checkpoint_info_mut().pending = stored(pending, options.get(&options::CHECKPOINT_TYPE))
            }
        }
    }

    fn attempt_id(&self, snapshot_type: SnapshotType, since: Time) -> TriggerId {
        let slot = self.pass.now.since(since).as_secs() / ATTEMPT_SLOT.as_secs();
        TriggerId::derive(&[&self.pass.metadata.uid, &snapshot_type, &since, &slot])
    }

    /// Only stores the trigger id. The next step finds that Flink has not had it, and sends it.
    pub(crate) fn begin_in_status(&mut self, snapshot_type: SnapshotType, trigger: TriggerType) {
        let id = Some(self.attempt_id(snapshot_type, self.pass.now));
        self.set_pending(snapshot_type, Some(Pending { id, since: self.pass.now, trigger }));
        self.pass.poll_soon();
    }

    /// Ends the pending snapshots of a job that has stopped, since Flink no longer knows their outcome.
    pub(crate) fn forget_snapshots_in_flight(&mut self) {
        for &snapshot_type in SnapshotType::ALL {
            if let Some(pending) = self.pending(snapshot_type) {
                self.report_failure(snapshot_type, "the job has stopped");
                self.end_pending(snapshot_type, pending);
            }
        }
    }

    pub(crate) fn follow_pending_snapshots(&mut self, run: &Run<Spec>, observed: &Observed) -> Flow<()> {
        match observed {
            Observed::Ended(_) => self.forget_snapshots_in_flight(),
            Observed::Active(job) => {
                for &snapshot_type in SnapshotType::ALL {
                    if let Some(pending) = self.pending(snapshot_type) {
                        self.follow(run, job.jid, snapshot_type, pending)?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn follow(
        &mut self,
        run: &Run<Spec>,
        job: JobId,
        snapshot_type: SnapshotType,
        pending: Pending,
    ) -> Result<(), Need> {
        let grace = self.pass.options.get(match snapshot_type {
            SnapshotType::Savepoint => &options::SAVEPOINT_GRACE_PERIOD,
            SnapshotType::Checkpoint => &options::CHECKPOINT_GRACE_PERIOD,
        });
        let is_overdue = self.pass.now >= pending.since + grace + run.config.get(&keys::CHECKPOINT_TIMEOUT);
        let retry = self.attempt_id(snapshot_type, pending.since);
        self.pass.poll_soon();
        match self.outcome(run, job, snapshot_type, pending)? {
            Outcome::Done(location) => {
                self.end_pending(snapshot_type, pending);
                self.record_success(location.as_deref(), pending);
            }
            Outcome::Failed(why) if self.pass.now >= pending.since + grace => {
                self.report_failure(snapshot_type, &why);
                self.end_pending(snapshot_type, pending);
            }
            Outcome::Failed(why) if pending.id != Some(retry) => {
                self.report_failure(snapshot_type, &why);
                self.set_pending(snapshot_type, Some(Pending { id: Some(retry), ..pending }));
            }
            Outcome::Pending | Outcome::Unsent if is_overdue => {
                self.report_failure(snapshot_type, "Flink gave no outcome in time");
                self.end_pending(snapshot_type, pending);
            }
            Outcome::Unsent => {
                let command = pending.id.and_then(|id| self.command(run, job, snapshot_type, id));
                if let Some(command) = command {
                    self.pass.attempt(Digest::derive(&[&retry, &command]), || run.send(command));
                }
            }
            Outcome::Pending | Outcome::Failed(_) => {}
        }
        Ok(())
    }

    fn outcome(
        &self,
        run: &Run<Spec>,
        job: JobId,
        snapshot_type: SnapshotType,
        pending: Pending,
    ) -> Result<Outcome, Need> {
        let Some(id) = pending.id else {
            return Ok(Outcome::Failed("its trigger id is damaged".into()));
        };
        let answer: Result<_, RestError> = match snapshot_type {
            SnapshotType::Savepoint => (self.pass.flink(&run.endpoint, read::savepoint_outcome(job, id))?)
                .map(|reply| reply.outcome.map(|outcome| outcome.location().map(Some))),
            SnapshotType::Checkpoint => (self.pass.flink(&run.endpoint, read::checkpoint_outcome(job, id))?)
                .map(|reply| reply.outcome.map(|outcome| outcome.id().map(|_| None))),
        };
        Ok(match answer {
            Ok(Some(Ok(location))) => Outcome::Done(location),
            Ok(Some(Err(failure))) => Outcome::Failed(failure.summary()),
            Err(error) if error.is_unknown_trigger() => Outcome::Unsent,
            Ok(None) | Err(_) => Outcome::Pending,
        })
    }

    fn command(&self, run: &Run<Spec>, job: JobId, snapshot_type: SnapshotType, trigger: TriggerId) -> Option<Command> {
        let status = self.ledger.job();
        Some(match snapshot_type {
            SnapshotType::Savepoint => {
                let format = status.savepoint_info.pending.format_type?;
                Command::Savepoint { job, trigger, directory: self.savepoint_directory(&run.config)?, format }
            }
            SnapshotType::Checkpoint => {
                Command::Checkpoint { job, trigger, checkpoint_type: status.checkpoint_info.pending.format_type? }
            }
        })
    }

    /// The Java operator consumes a nonce only now, so one of its triggers may have left it open.
    fn end_pending(&mut self, snapshot_type: SnapshotType, pending: Pending) {
        let is_ours = pending.id.is_some_and(|id| {
            let slots = 0..=self.pass.now.since(pending.since).as_secs() / ATTEMPT_SLOT.as_secs();
            let derive =
                |slot: u64| TriggerId::derive(&[&self.pass.metadata.uid, &snapshot_type, &pending.since, &slot]);
            slots.take(1000).any(|slot| derive(slot) == id)
        });
        if let Some(nonce) =
            self.wanted_nonce(snapshot_type).filter(|_| !is_ours && pending.trigger == TriggerType::Manual)
        {
            self.consume_nonce(snapshot_type, Some(nonce));
        }
        self.set_pending(snapshot_type, None);
    }

    fn record_success(&mut self, location: Option<&str>, pending: Pending) {
        if let Some(location) = location {
            let format = self.pass.options.get(&options::SAVEPOINT_FORMAT);
            return self.add_to_history(location, pending.trigger, Some(format), pending.since.millis());
        }
        let trigger_nonce =
            self.consumed_nonce(SnapshotType::Checkpoint).filter(|_| pending.trigger == TriggerType::Manual);
        self.ledger.checkpoint_info_mut().last_checkpoint = Some(SnapshotEntry {
            time_stamp: pending.since.millis(),
            location: None,
            trigger_type: Some(pending.trigger),
            format_type: Some(self.pass.options.get(&options::CHECKPOINT_TYPE)),
            trigger_nonce,
        });
    }

    pub(crate) fn add_to_history(
        &mut self,
        location: &str,
        trigger: TriggerType,
        format_type: Option<SavepointFormat>,
        time_stamp: i64,
    ) {
        let trigger_nonce = self.consumed_nonce(SnapshotType::Savepoint).filter(|_| trigger == TriggerType::Manual);
        let entry = SnapshotEntry {
            time_stamp,
            location: Some(location.into()),
            trigger_type: Some(trigger),
            format_type,
            trigger_nonce,
        };
        let info = self.ledger.savepoint_info_mut();
        if info.savepoint_history.last().is_none_or(|last| last.location != entry.location) {
            info.savepoint_history.push(entry.clone());
        }
        info.last_savepoint = Some(entry);
    }

    fn report_failure(&mut self, snapshot_type: SnapshotType, why: &str) {
        let message = format!("The {} failed: {why}", snapshot_type.noun());
        self.pass.emit(Event::warning(Component::Operator, crate::snapshot::failure_reason(snapshot_type), message));
    }
}
