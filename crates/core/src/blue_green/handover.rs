//! Gets the state that the new side starts from, while the serving side keeps running.

use std::time::Duration;

use drey_api::record::OwedSnapshot;
use drey_api::spec::{JobKind, SnapshotType};
use drey_api::status::{JobState, TriggerType};
use drey_api::{Digest, JobId, Time, TriggerId, options};
use drey_flink::keys;
use drey_flink::rest::{Command, SavepointOutcome, read};

use super::Pair;
use super::colour::Colour;
use super::record::{Note, Origin};
use super::side::Side;
use crate::lifecycle::{snapshot_object, snapshot_resources_enabled};
use crate::pass::{Flow, Receipt};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{ActionError, Effect, Reason};

/// How long Drey waits for a side to run again, before it uses that side's last checkpoint.
const RECOVERY_TIMEOUT: Duration = Duration::from_mins(1);

impl Pair<'_, '_> {
    /// Takes a savepoint of the serving side, and begins the transition once the savepoint is complete.
    pub(super) fn hand_over(&mut self, side: &Side<'_>) -> Flow<Progress> {
        let Some(job) = side.job.job_id.filter(|_| side.runs()) else {
            self.enter(side.colour.active());
            return self.hand_over_from_broken(side);
        };
        let is_saving = self.status.blue_green_state == Some(side.colour.savepointing());
        let Some(trigger) =
            self.status.savepoint_trigger_id.as_ref().and_then(|id| id.parse().ok()).filter(|_| is_saving)
        else {
            self.enter(side.colour.active());
            if !self.pass.next_attempt_is_due() {
                return Ok(self.savepoint_progress());
            }
            // Flink remembers a trigger id that failed, so each attempt has its own.
            let trigger = TriggerId::derive(&[&job, &self.pass.metadata.resource_version, &self.pass.now]);
            return Ok(self.ask_for_savepoint(side, job, trigger));
        };
        let reply = self.pass.flink(&side.endpoint(), read::savepoint_outcome(job, trigger))?;
        let is_overdue = self.is_past_deadline();
        let failure = match reply.map(|reply| reply.outcome.map(SavepointOutcome::location)) {
            Ok(Some(Ok(path))) => return Ok(self.begin(side.colour.other(), Origin::Savepoint(path))),
            Ok(Some(Err(failure))) => failure.summary(),
            _ if is_overdue => "it did not complete in time".into(),
            Err(error) if error.is_unknown_trigger() => return Ok(self.ask_for_savepoint(side, job, trigger)),
            Ok(None) | Err(_) => return Ok(self.savepoint_progress()),
        };
        self.enter(side.colour.active());
        self.pass.note_failed_attempt(ActionError::Refused(failure));
        Ok(self.savepoint_progress())
    }

    fn ask_for_savepoint(&mut self, side: &Side<'_>, job: JobId, trigger: TriggerId) -> Progress {
        let key = &keys::SAVEPOINT_DIR;
        let Some(directory) = self.pass.options.get(key).or_else(|| side.config.get(key)) else {
            self.set_job_state(JobState::Failing);
            return Progress::Stalled(Trouble::upgrade(
                Reason::NoSavepointDirectory,
                format!("The hand-over needs `{}`.", key.key()),
            ));
        };
        if self.status.savepoint_trigger_id.is_none() {
            self.enter(side.colour.savepointing());
            self.set_deadline();
            self.status.savepoint_trigger_id = Some(trigger.to_string());
        }
        let command =
            Command::Savepoint { job, trigger, directory, format: self.pass.options.get(&options::SAVEPOINT_FORMAT) };
        self.pass.perform(Effect::Flink { endpoint: side.endpoint(), command });
        self.savepoint_progress()
    }

    /// The progress of the savepoint. The last failure stays in the status until an attempt succeeds.
    fn savepoint_progress(&mut self) -> Progress {
        let activity = Activity::new(Pace::Poll, Reason::Savepointing, "Taking the savepoint for the hand-over.");
        let Some(failures) = &self.pass.memory.retries.attempts else { return activity.into() };
        let message = format!(
            "The savepoint for the hand-over failed: {}. The serving side runs on, and Drey tries again.",
            failures.error.to_string().trim_end_matches('.')
        );
        self.pass.report_also(Trouble::upgrade(Reason::SavepointError, message));
        self.set_job_state(JobState::Failing);
        activity.into()
    }

    /// The serving side does not run, so it can take no savepoint.
    fn hand_over_from_broken(&mut self, side: &Side<'_>) -> Flow<Progress> {
        // A job that has only just been recovered is likely to run, and then deletes its last checkpoint.
        let since = self.pass.waiting_since(Reason::SideNotRunning).max(side.changed_at);
        let is_overdue = self.pass.timer_expired(since + RECOVERY_TIMEOUT);
        let has_failed = side.job.has_ended() && side.is_stalled();
        let has_checkpoints = is_overdue && side.job.state != Some(JobState::Reconciling) && !side.job.has_ended();
        let needs_own_upgrade = (side.is_stalled() && side.is_down()) || side.is_idle();
        // The side's status may not show yet that its job has recovered.
        if (has_checkpoints || needs_own_upgrade) && side.may_run(self.pass)? {
            return Ok(self.wait_for_recovery(side));
        }
        let path = if has_failed || has_checkpoints { side.last_state(self.pass)? } else { None };
        Ok(match path {
            Some(path) => self.begin(side.colour.other(), Origin::Fallback(path)),
            // Only an in-place upgrade can reach the side's state. Its job is down, so that interrupts nothing.
            None if needs_own_upgrade => self.edit_in_place(side),
            None => self.wait_for_recovery(side),
        })
    }

    /// Whether the transition starts from the last state of `old`, and `old` has run on since. Flink has then
    /// deleted that checkpoint, so a failed start does not count against the new spec.
    pub(super) fn has_outrun_its_fallback(&self, old: &Side<'_>) -> Flow<bool> {
        let Some(Note::Started { from: Origin::Fallback(path) }) = self.record.as_ref().and_then(|it| it.note.as_ref())
        else {
            return Ok(false);
        };
        Ok(old.last_state(self.pass)?.is_some_and(|last| last != *path))
    }

    fn wait_for_recovery(&self, side: &Side<'_>) -> Progress {
        let message = format!("The edit waits for a savepoint, but the job is not known to run. {}", side.describe());
        let deadline = self.pass.waiting_since(Reason::SideNotRunning) + RECOVERY_TIMEOUT;
        let advice = "Drey keeps trying. To upgrade that side in place, suspend the job and resume it.";
        Activity::new(Pace::Watch, Reason::SideNotRunning, message).overdue_at(deadline, advice).into()
    }

    /// Creates a FlinkStateSnapshot for the savepoint, so that the new side's history limits apply to it.
    /// A creation that keeps failing counts as done, since the transition does not depend on it.
    pub(super) fn track_savepoint(&mut self, incoming: Colour, path: &str, time: Time) -> Receipt {
        if !snapshot_resources_enabled(self.pass) {
            return Receipt::Done;
        }
        let (snapshot_type, trigger) = (SnapshotType::Savepoint, TriggerType::Upgrade);
        let format = self.pass.options.get(&options::SAVEPOINT_FORMAT);
        let owed = OwedSnapshot { snapshot_type, trigger, time, format, location: Some(path.into()) };
        let effect =
            Effect::Create(snapshot_object(self.pass, (JobKind::Deployment, &incoming.name(self.pass)), &owed));
        if self.pass.keeps_failing(&effect) {
            return Receipt::Done;
        }
        self.pass.attempt(Digest::derive(&[&path]), || effect)
    }
}
