//! The deletion of a snapshot. The deletion always ends: if Drey cannot erase the files safely in time,
//! it leaves them and gives a warning.

use drey_api::spec::JobKind;
use drey_api::status::{SnapshotState, TriggerType};
use drey_api::{Digest, JobId, options};
use drey_flink::ha::HaMode;

use drey_flink::rest::{Command, read};

use super::Snapshot;
use super::target::{JobPhase, ReferencedJob};
use crate::lifecycle::{LABEL_TRIGGER, claims_savepoints};
use crate::pass::{Flow, Interruption};
use crate::progress::{Activity, Pace, Progress};
use crate::{Component, Effect, Event, Freshness, Reason};

/// Whether a savepoint's files may be erased. The texts complete a sentence that ends in "because".
enum Safety {
    Safe,
    NotYet(&'static str),
    Never(&'static str),
}

impl Snapshot<'_, '_> {
    pub(super) fn delete(&mut self) -> Flow<Progress> {
        if !self.spec.savepoint.as_ref().is_some_and(|savepoint| savepoint.dispose_on_delete) {
            return Ok(self.pass.remove_finalizer());
        }
        if self.status.state == SnapshotState::InProgress {
            let progress = self.observe_attempt()?;
            let has_ended = self.status.state != SnapshotState::InProgress;
            return Ok(if has_ended {
                Activity::new(Pace::GoOn, Reason::Deleting, "The attempt has ended.").into()
            } else {
                progress
            });
        }
        let Some(path) = self.status.path.clone().filter(|path| !path.is_empty()) else {
            return Ok(self.pass.remove_finalizer());
        };
        let receipt = Digest::derive(&[&"erase", &path]);
        if self.pass.has_receipt(receipt) {
            return Ok(self.pass.remove_finalizer());
        }

        let deadline = self.pass.metadata.deletion_timestamp.unwrap_or_default()
            + self.pass.options.get(&options::CLEANUP_TIMEOUT);
        let target = ReferencedJob::find(self.pass, self.spec, Freshness::Fresh)?;
        let safety = match &target {
            Some(target) => self.safety(target, &path)?,
            None => Safety::Never("no job is left that could erase them"),
        };
        let why = match (safety, target) {
            (Safety::Safe, Some(ReferencedJob { endpoint, .. })) => {
                let effect = Effect::Flink { endpoint, command: Command::Dispose { path: path.clone() } };
                if !self.pass.keeps_failing(&effect) || !self.pass.timer_expired(deadline) {
                    self.pass.attempt(receipt, || effect);
                    return Ok(Activity::new(Pace::Watch, Reason::Erasing, "Asking Flink to erase the files.").into());
                }
                "Flink did not accept the request"
            }
            (Safety::NotYet(why), _) if !self.pass.timer_expired(deadline) => {
                let message = format!("The files are not erased yet, because {why}.");
                self.pass.emit_once(&why, || Event::warning(Component::Snapshot, Reason::CleanupFailed, &message));
                return Ok(Activity::new(Pace::Poll, Reason::Erasing, message).into());
            }
            (Safety::NotYet(why) | Safety::Never(why), _) => why,
            (Safety::Safe, None) => unreachable!("erasing is safe only if the job exists"),
        };
        let message = format!("The files at {path} are left in place, because {why}.");
        self.pass.emit_once(&"left in place", || Event::warning(Component::Snapshot, Reason::CleanupFailed, message));
        Ok(self.pass.remove_finalizer())
    }

    /// Whether the job can do without the savepoint at `path`.
    fn safety(&self, target: &ReferencedJob, path: &str) -> Flow<Safety> {
        let JobPhase::Running(job) = target.phase else {
            return Ok(Safety::NotYet("the job is not running"));
        };
        let is_origin = target.restore_path.as_deref() == Some(path);
        if is_origin && !HaMode::of(&target.config).is_on() {
            return Ok(Safety::Never("without high availability, a restarted JobManager would restore them"));
        }
        if let Some(sibling) = target.sibling.as_ref().filter(|_| is_origin)
            && self.pass.resource(JobKind::Deployment, sibling, Freshness::Fresh)?.is_some()
        {
            return Ok(Safety::NotYet("the other blue/green side may have no newer state"));
        }
        // Incremental checkpoints may refer to a claimed savepoint for many runs.
        let was_restored = is_origin || self.pass.metadata.label(LABEL_TRIGGER) == Some(TriggerType::Upgrade.as_str());
        if was_restored && claims_savepoints(&target.config) {
            return Ok(Safety::Never("the job has claimed them"));
        }
        Ok(match self.is_newest_state(target, job, path) {
            Ok(Some(false)) => Safety::Safe,
            Ok(None) if !is_origin && !target.has_unnamed_origin => Safety::Safe,
            Ok(_) => Safety::NotYet("the job has no newer checkpoint"),
            Err(Interruption::Unknown(_)) => Safety::NotYet("Flink does not answer"),
            Err(need) => return Err(need),
        })
    }

    /// Whether the job would be restored from `path` if it failed now. `None` if it takes no checkpoints.
    fn is_newest_state(&self, target: &ReferencedJob, job: JobId, path: &str) -> Flow<Option<bool>> {
        match self.pass.flink(&target.endpoint, read::checkpoint_settings(job))? {
            Err(error) if error.is_checkpointing_off() => return Ok(None),
            Ok(settings) if !settings.are_periodic() => return Ok(None),
            settings => settings.map(drop)?,
        }
        let statistics = self.pass.flink(&target.endpoint, read::checkpoints(job))??;
        // The statistics lag, so a checkpoint counts only if it began after the savepoint ended.
        let taken = self.status.result_timestamp.filter(|_| target.restore_path.as_deref() != Some(path));
        let is_newer = |last: drey_flink::rest::Completed| taken.is_none_or(|taken| last.time > taken);
        let is_newest = statistics.newest().is_some_and(|newest| newest.path.as_deref() == Some(path));
        Ok(Some(is_newest || !statistics.newest_checkpoint().is_some_and(is_newer)))
    }
}
