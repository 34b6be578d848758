//! The planner of a FlinkStateSnapshot. It triggers the snapshot, observes the outcome, and retries
//! after a failure.

mod disposal;
mod target;

use std::time::Duration;

use drey_api::config::StringMap;
use drey_api::spec::{SnapshotSpec, SnapshotType};
use drey_api::status::{CheckpointType, ErrorType, SnapshotState, SnapshotStatus, TriggerType};
use drey_api::{FlinkStateSnapshot, FlinkVersion, JobId, Problems, TriggerId, options};
use drey_flink::keys;
use drey_flink::rest::{Command, read};
use target::{JobPhase, ReferencedJob};

use crate::facts::SnapshotSummary;
use crate::lifecycle::LABEL_TRIGGER;
use crate::pass::{Flow, Need, Pass};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{AnyStatus, Component, Effect, Event, Freshness, Reason, Situation, Step, summary, validate};

const FIRST_PAUSE: Duration = Duration::from_secs(10);
/// How long past Flink's own checkpoint timeout an attempt may go without an outcome.
const OUTCOME_MARGIN: Duration = Duration::from_mins(1);
const DONE: Progress = Progress::Idle("The snapshot is in its final state.");

pub(crate) const fn failure_reason(snapshot_type: SnapshotType) -> Reason {
    match snapshot_type {
        SnapshotType::Savepoint => Reason::SavepointError,
        SnapshotType::Checkpoint => Reason::CheckpointError,
    }
}

impl SnapshotSummary {
    pub fn of(resource: &FlinkStateSnapshot) -> Option<Self> {
        let (metadata, status) = (&resource.metadata, resource.stored_status());
        let spec = resource.spec.as_ref().ok()?;
        let existing = spec.savepoint.as_ref().filter(|savepoint| savepoint.already_exists);
        Some(Self {
            name: metadata.name.clone(),
            uid: metadata.uid.clone(),
            created: metadata.creation_timestamp.unwrap_or_default(),
            terminating: metadata.is_deleting(),
            snapshot_type: spec.snapshot_type(),
            trigger: metadata.label(LABEL_TRIGGER).and_then(TriggerType::from_word).unwrap_or(TriggerType::Manual),
            state: status.map(|status| status.state).unwrap_or_default(),
            path: status.and_then(|status| status.path.clone()).or_else(|| existing?.path.clone()),
        })
    }
}

/// One reconcile of a FlinkStateSnapshot. It changes `status`, and queues effects in `pass`.
///
/// # Guarantees
///
/// - Each attempt has one trigger id, which is stored before Flink gets it. A repeated request therefore
///   takes no second snapshot.
/// - Each attempt ends, at the latest [`OUTCOME_MARGIN`] after Flink's checkpoint timeout.
/// - A deletion erases a savepoint only if the job would not be restored from it.
struct Snapshot<'p, 'a> {
    pass: &'p mut Pass<'a>,
    spec: &'a SnapshotSpec,
    status: &'p mut SnapshotStatus,
}

pub(crate) fn decide<'a>(situation: Situation<'a>, resource: &'a FlinkStateSnapshot) -> Result<Step, Need> {
    let mut pass = Pass::new(situation, situation.defaults.resolve(&resource.metadata.namespace, None));
    let mut status = resource.stored_status().cloned().unwrap_or_default();
    let problems = resource.spec.as_ref().map_or_else(|bad| Problems::from(bad.problem.clone()), validate::snapshot);
    let is_deleting = resource.metadata.is_deleting();

    let outcome = match (&resource.spec, &resource.status) {
        _ if !pass.has_finalizer() => {
            let progress = if is_deleting { DONE } else { pass.add_finalizer() };
            return pass.into_bare_step(progress);
        }
        (Ok(spec), Ok(_)) if problems.is_empty() => Snapshot { pass: &mut pass, spec, status: &mut status }.decide(),
        _ if is_deleting => {
            let progress = pass.remove_finalizer();
            return pass.into_bare_step(progress);
        }
        (_, Err(problem)) => return summary::unreadable_status(pass, problem),
        _ if status.state.is_final() => Ok(DONE),
        _ => Ok(Progress::Stalled(Trouble::new(ErrorType::Validation, Reason::ValidationError, problems.to_string()))),
    };
    let progress = pass.settle(outcome)?;
    let report = pass.report(progress, status.error.as_deref());
    // The error of a failed attempt stays until an attempt succeeds.
    if report.error.is_some() && !status.state.is_final() {
        status.error = report.error;
    }
    if report.progress == DONE {
        pass.rest();
    }
    let changed = (Some(&status) != resource.stored_status()).then_some(AnyStatus::Snapshot(status));
    Ok(pass.into_step(changed, &report.progress))
}

impl Snapshot<'_, '_> {
    fn decide(&mut self) -> Flow<Progress> {
        if self.pass.metadata.is_deleting() {
            return self.delete();
        }
        let progress = match self.status.state {
            SnapshotState::TriggerPending => self.begin_attempt()?,
            SnapshotState::InProgress => self.observe_attempt()?,
            _ => DONE,
        };
        self.label();
        Ok(progress)
    }

    fn label(&mut self) {
        let reference = self.spec.job_reference.as_ref();
        let wanted = [
            ("snapshot.type", Some(self.spec.snapshot_type().as_str())),
            ("snapshot.state", Some(self.status.state.as_str())),
            (LABEL_TRIGGER, self.pass.metadata.label(LABEL_TRIGGER).or(Some(TriggerType::Manual.as_str()))),
            ("job-reference.kind", reference.and_then(|job| job.kind).map(drey_api::spec::JobKind::as_str)),
            ("job-reference.name", reference.and_then(|job| job.name.as_deref()).filter(|name| is_label_value(name))),
        ];
        let missing = wanted.into_iter().filter_map(|(key, value)| Some((key, value?)));
        let missing = missing.filter(|(key, value)| self.pass.metadata.label(key) != Some(value));
        let labels: StringMap = missing.map(|(key, value)| (key.into(), value.into())).collect();
        if !labels.is_empty() {
            self.pass.perform(Effect::Label(labels));
        }
    }

    /// Starts an attempt, once the pause after the last failure is over.
    fn begin_attempt(&mut self) -> Flow<Progress> {
        if let Some(existing) = self.spec.savepoint.as_ref().filter(|savepoint| savepoint.already_exists) {
            self.status.trigger_timestamp = Some(self.pass.now);
            return Ok(self.complete(existing.path.clone().unwrap_or_default()));
        }
        if let Some(failed_at) = self.status.result_timestamp
            && !self.pass.timer_expired(failed_at + self.retry_pause())
        {
            return Ok(Activity::new(Pace::Watch, Reason::Retrying, "Waiting to try again.").into());
        }
        let Some(target) = ReferencedJob::find(self.pass, self.spec, Freshness::Fresh)? else {
            if self.status.failures > 0 {
                return Ok(self.abandon("its job has been deleted"));
            }
            let message = "spec.jobReference: no such resource is in this namespace; create it, or correct the name.";
            return Ok(Progress::Stalled(Trouble::new(ErrorType::Validation, Reason::ValidationError, message)));
        };
        let job = match target.phase {
            JobPhase::Running(job) => job,
            JobPhase::Unknown(_) if !self.pass.timer_expired(self.pass.readiness_deadline()) => {
                return Ok(
                    Activity::new(Pace::Poll, Reason::JobUnknown, "Waiting to learn whether the job runs.").into()
                );
            }
            _ => return Ok(self.abandon("its job is not running")),
        };
        let trigger = self.attempt_id(job);
        self.status.trigger_id = Some(trigger);
        self.status.trigger_timestamp = Some(self.pass.now);
        self.status.state = SnapshotState::InProgress;
        Ok(self.trigger(&target, job, trigger))
    }

    fn attempt_id(&self, job: JobId) -> TriggerId {
        TriggerId::derive(&[&self.pass.metadata.uid, &job, &self.status.failures])
    }

    fn retry_pause(&self) -> Duration {
        let doublings = u32::try_from(self.status.failures.saturating_sub(1)).unwrap_or(0);
        crate::backoff::exponential(FIRST_PAUSE, 2.0, doublings, self.pass.options.get(&options::RETRY_MAX).0)
    }

    fn trigger(&mut self, target: &ReferencedJob, job: JobId, trigger: TriggerId) -> Progress {
        let command = match &self.spec.savepoint {
            Some(savepoint) => match savepoint.path.clone().or_else(|| target.savepoint_directory.clone()) {
                Some(directory) => Command::Savepoint { job, trigger, directory, format: savepoint.format_type },
                None => {
                    return self.fail(&format!(
                        "neither `savepoint.path` nor the job's `{}` is set",
                        keys::SAVEPOINT_DIR.key()
                    ));
                }
            },
            None if target.version < FlinkVersion::V1_17 => {
                return self.fail("a checkpoint on request needs Flink 1.17");
            }
            None => Command::Checkpoint { job, trigger, checkpoint_type: CheckpointType::Full },
        };
        self.pass.perform(Effect::Flink { endpoint: target.endpoint.clone(), command });
        under_way()
    }

    /// Asks Flink for the outcome of the attempt in progress.
    fn observe_attempt(&mut self) -> Flow<Progress> {
        let mut target = ReferencedJob::find(self.pass, self.spec, Freshness::Cached)?;
        if !target.as_ref().is_some_and(|target| matches!(target.phase, JobPhase::Running(_))) {
            target = ReferencedJob::find(self.pass, self.spec, Freshness::Fresh)?;
        }
        let (Some(target), Some(trigger)) = (target, self.status.trigger_id) else {
            return Ok(self.abandon("its job has been deleted"));
        };
        let Some(job) = target.phase.job() else {
            return Ok(self.abandon("its job has stopped"));
        };
        let answer = match self.spec.snapshot_type() {
            SnapshotType::Savepoint => self
                .pass
                .flink(&target.endpoint, read::savepoint_outcome(job, trigger))?
                .map(|r| r.outcome.map(drey_flink::rest::SavepointOutcome::location)),
            SnapshotType::Checkpoint => {
                match self.pass.flink(&target.endpoint, read::checkpoint_outcome(job, trigger))? {
                    Ok(reply) => Ok(match reply.outcome.map(drey_flink::rest::CheckpointOutcome::id) {
                        Some(Ok(id)) => Some(Ok(self.checkpoint_path(&target, job, id)?)),
                        Some(Err(failure)) => Some(Err(failure)),
                        None => None,
                    }),
                    Err(error) => Err(error),
                }
            }
        };
        let deadline = self.status.trigger_timestamp.unwrap_or_default()
            + target.config.get(&keys::CHECKPOINT_TIMEOUT)
            + OUTCOME_MARGIN;
        Ok(match answer {
            Ok(Some(Ok(path))) => self.complete(path),
            Ok(Some(Err(failure))) => self.fail(&failure.summary()),
            _ if matches!(target.phase, JobPhase::Ended(_)) => self.abandon("its job has ended"),
            _ if self.pass.timer_expired(deadline) => self.fail("Flink gave no outcome in time"),
            Err(error)
                if error.is_unknown_trigger()
                    && trigger == self.attempt_id(job)
                    && !self.pass.metadata.is_deleting() =>
            {
                self.trigger(&target, job, trigger)
            }
            Err(error) if error.is_unknown_trigger() => self.fail("Flink no longer knows the request"),
            Ok(None) | Err(_) => under_way(),
        })
    }

    /// Flink's checkpoint details lag behind the outcome by a few seconds.
    fn checkpoint_path(&mut self, target: &ReferencedJob, job: JobId, id: u64) -> Flow<String> {
        let details = self.pass.flink(&target.endpoint, read::checkpoint_details(job, id))?;
        if let Some(path) = details.ok().and_then(|details| details.external_path) {
            return Ok(path);
        }
        let timeout = target.config.get(&keys::STATISTICS_CACHE_TIME).saturating_mul(3);
        if self.pass.now < self.pass.waiting_since(Reason::Unobserved) + timeout {
            return Err(crate::pass::Interruption::Unknown("Flink does not show the checkpoint's path yet".into()));
        }
        let message = format!("Checkpoint {id} completed, but Flink did not give its path.");
        self.pass.emit(Event::warning(Component::Snapshot, Reason::CheckpointError, message));
        Ok(String::new())
    }

    fn complete(&mut self, path: String) -> Progress {
        self.end_attempt(SnapshotState::Completed, None);
        self.status.path = Some(path);
        DONE
    }

    fn abandon(&mut self, why: &str) -> Progress {
        let message = format!("The {} was given up, because {why}.", self.spec.snapshot_type().noun());
        self.pass.emit(Event::warning(Component::Snapshot, Reason::SnapshotAbandoned, &message));
        self.end_attempt(SnapshotState::Abandoned, Some(message));
        DONE
    }

    fn fail(&mut self, why: &str) -> Progress {
        let snapshot_type = self.spec.snapshot_type();
        let trouble =
            Trouble::other(failure_reason(snapshot_type), format!("The {} failed: {why}", snapshot_type.noun()))
                .of(Component::Snapshot);
        self.pass.emit(trouble.event());
        let error = trouble.to_error(&[], &self.pass.options, &self.pass.redactor);
        self.status.failures = self.status.failures.saturating_add(1);
        // A negative limit allows any number of retries.
        let gives_up = self.spec.backoff_limit >= 0 && self.status.failures > self.spec.backoff_limit;
        self.end_attempt(if gives_up { SnapshotState::Failed } else { SnapshotState::TriggerPending }, Some(error));
        if gives_up { DONE } else { Activity::new(Pace::GoOn, Reason::Retrying, "Waiting to try again.").into() }
    }

    fn end_attempt(&mut self, state: SnapshotState, error: Option<String>) {
        self.status.state = state;
        self.status.error = error;
        self.status.result_timestamp = Some(self.pass.now);
    }
}

fn under_way() -> Progress {
    Activity::new(Pace::Poll, Reason::InProgress, "Flink is taking the snapshot.").into()
}

fn is_label_value(text: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|c| is_edge(c) || "-_.".contains(c))
}
