//! Gets the state that the incoming side starts from, while the serving side runs on.

use crate::Reason;
use std::time::Duration;

use drey_api::record::OwedSnapshot;
use drey_api::spec::{JobKind, SnapshotType};
use drey_api::status::{JobState, JobStatus, TriggerType};
use drey_api::{Digest, JobId, Time, TriggerId, options};
use drey_flink::keys;
use drey_flink::rest::{Command, read};

use super::Pair;
use super::record::Origin;
use super::side::{Colour, Side};
use crate::lifecycle::{snapshot_object, snapshot_resources_enabled};
use crate::pass::{Flow, Receipt};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{ActionError, Effect};

/// How long a side that does not run gets to recover, before its last checkpoint has to do.
const PATIENCE: Duration = Duration::from_mins(1);

impl Pair<'_, '_> {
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
                return Ok(self.saving());
            }
            // Flink remembers a trigger id that failed, so each attempt has its own.
            let trigger = TriggerId::derive(&[&job, &self.pass.metadata.resource_version, &self.pass.now]);
            return Ok(self.ask_for_savepoint(side, job, trigger));
        };
        let failure = match self.pass.flink(&side.endpoint(), read::savepoint_outcome(job, trigger))? {
            Ok(reply) if reply.outcome.is_some() => {
                match reply.outcome.map(drey_flink::rest::SavepointOutcome::location) {
                    Some(Ok(path)) => return Ok(self.begin(side.colour.other(), Origin::Savepoint(path))),
                    failed => failed.and_then(Result::err).unwrap_or_default().summary(),
                }
            }
            _ if self.is_past_deadline() => "it did not complete in time".into(),
            Err(error) if error.is_unknown_trigger() => return Ok(self.ask_for_savepoint(side, job, trigger)),
            _ => return Ok(self.saving()),
        };
        self.enter(side.colour.active());
        self.pass.note_failed_attempt(ActionError::Refused(failure));
        Ok(self.saving())
    }

    fn ask_for_savepoint(&mut self, side: &Side<'_>, job: JobId, trigger: TriggerId) -> Progress {
        let key = &keys::SAVEPOINT_DIR;
        let Some(directory) = self.pass.options.get(key).or_else(|| side.config.get(key)) else {
            self.show(JobState::Failing);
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
        self.saving()
    }

    /// A failure stays in view until an attempt succeeds.
    fn saving(&mut self) -> Progress {
        let activity = Activity::new(Pace::Poll, Reason::Savepointing, "Taking the savepoint for the hand-over.");
        let Some(failures) = &self.pass.memory.retries.attempts else { return activity.into() };
        let message = format!(
            "The savepoint for the hand-over failed: {}. The serving side runs on, and Drey tries again.",
            failures.error
        );
        self.pass.report_also(Trouble::upgrade(Reason::SavepointError, message));
        self.show(JobState::Failing);
        activity.into()
    }

    fn hand_over_from_broken(&mut self, side: &Side<'_>) -> Flow<Progress> {
        let is_overdue = self.pass.timer_expired(self.pass.waiting_since(Reason::SideNotRunning) + PATIENCE);
        let has_failed = side.job.has_ended() && side.is_stalled();
        let has_checkpoints = is_overdue && side.job.state != Some(JobState::Reconciling) && !side.job.has_ended();
        let needs_own_upgrade = (side.is_stalled() && side.is_down()) || side.rests();
        // The side's status may not show yet that its job has recovered.
        if (has_checkpoints || needs_own_upgrade) && side.running_job(self.pass)?.is_some() {
            return Ok(self.wait_for_recovery(side));
        }
        let path = match side.job.job_id {
            _ if has_failed => {
                side.job.restore_path().filter(|path| *path != JobStatus::LAST_STATE_MARKER).map(str::to_owned)
            }
            Some(job) if has_checkpoints => self
                .pass
                .flink(&side.endpoint(), read::checkpoints(job))?
                .ok()
                .and_then(|statistics| statistics.newest()?.path),
            _ => None,
        };
        Ok(match path {
            Some(path) => self.begin(side.colour.other(), Origin::Fallback(path)),
            // Only the side's own upgrade can reach its state, and it serves nobody.
            None if needs_own_upgrade => self.edit_in_place(side),
            None => self.wait_for_recovery(side),
        })
    }

    fn wait_for_recovery(&self, side: &Side<'_>) -> Progress {
        let message = format!("The edit waits for a savepoint, but the job does not run. {}", side.account());
        let deadline = self.pass.waiting_since(Reason::SideNotRunning) + PATIENCE;
        Activity::new(Pace::Watch, Reason::SideNotRunning, message).overdue_at(deadline, "Drey keeps trying.").into()
    }

    /// The savepoint becomes a snapshot of the side that starts from it, whose history limits then
    /// apply to it. Whether that is done, or is not worth waiting for.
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
