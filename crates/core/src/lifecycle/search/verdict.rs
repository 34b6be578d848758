//! What a search's report shows of the job's newest state.
//!
//! Flink deletes the checkpoints of a job that finishes, so an empty directory does not show that there
//! was no state. And Flink leaves a checkpoint behind if it reruns the job without HA, or if a JobManager
//! dies before it has cleaned up. So a checkpoint counts only if nothing shows that the job got further.

use std::time::Duration;

use drey_api::Time;
use drey_api::config::Config;
use drey_api::record::Stop;
use drey_api::status::JobState;
use drey_flink::cluster::{FoundSnapshot, SearchReport};
use drey_flink::ha::HaMode;
use drey_flink::{is_streaming, keys};

use super::Finding;
use crate::diff::Comparable;
use crate::ledger::SavedState;
use crate::lifecycle::reconciler::Reconciler;
use crate::pass::Flow;
use crate::{Component, Event, Freshness, Reason};

/// About what a cluster takes to start and to complete its first checkpoint.
const BRIEF_RUN: Duration = Duration::from_mins(1);

/// A stop's savepoint counts only if it is of this run: its name has just six digits of the job's id.
fn newest(report: &SearchReport, stop_requested: Option<Time>) -> Option<&FoundSnapshot> {
    let checkpoint = report.checkpoint.as_ref();
    let earliest = checkpoint.map(FoundSnapshot::written_at).into_iter().chain(stop_requested).min()?;
    let is_newer = |savepoint: &&FoundSnapshot| {
        savepoint.written_at() >= earliest.whole_seconds()
            && checkpoint.is_none_or(|it| savepoint.id > it.id || savepoint.written_at() > it.written_at())
    };
    report.stop_savepoint.as_ref().filter(is_newer).or(checkpoint)
}

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// `config` is that of the last run.
    pub(super) fn judge(&mut self, report: &SearchReport, config: &Config, search_began: Time) -> Flow<Finding> {
        let counts = |it: &&FoundSnapshot| report.checkpoint.as_ref() != Some(it) || !self.is_outdated(it, config);
        if let Some(snapshot) = newest(report, self.savepoint_requested_at()).filter(counts) {
            let message = format!(
                "Flink no longer says where the job's state is. The newest in its storage is {}, written at {}.",
                snapshot.path,
                snapshot.written_at()
            );
            self.pass.emit(Event::warning(Component::Job, Reason::StateFound, message));
            return Ok(Finding::Found(SavedState::At(snapshot.path.clone())));
        }
        let origin = self.ledger.initial_state();
        if !report.has_directory
            && origin != SavedState::Unlocated
            && self.never_had_tasks(report, config, search_began)?
        {
            return Ok(Finding::Found(origin));
        }
        Ok(Finding::Nothing(Some(match &report.checkpoint {
            Some(old) => format!("A search of the storage found only {}, and the job has run on since.", old.path),
            None => "A search of the storage found no checkpoint of the job.".into(),
        })))
    }

    fn savepoint_requested_at(&self) -> Option<Time> {
        if let Some(Stop::Savepoint { since, .. }) = self.ledger.stop_request() { Some(since) } else { None }
    }

    fn is_outdated(&self, checkpoint: &FoundSnapshot, config: &Config) -> bool {
        let (job, launched) = (self.ledger.job(), self.ledger.started_at());
        let earliest = match job.started() {
            _ if !self.ledger.lifecycle().has_run() => None,
            _ if job.state == Some(JobState::Finished) => return true,
            // Each start without HA is a run of its own.
            started if !HaMode::of(config).is_on() => started,
            // Of the checkpoints from before its launch, a run goes on only from the one that it has restored.
            _ if self.ledger.origin() == SavedState::Unlocated => {
                self.has_restored_another_than(checkpoint).then_some(launched)
            }
            // Older Java operators keep a job's id through a savepoint upgrade, so the directory may hold earlier
            // runs. A failover moves `started` forward, and a takeover `launched`, so the earlier one counts.
            started => Some(started.map_or(launched, |started| started.min(launched))),
        };
        earliest.is_some_and(|earliest| checkpoint.written_at() < earliest.whole_seconds())
            || self.ledger.known_checkpoint().is_some_and(|known| checkpoint.id < known.id)
    }

    /// For a run that Drey has launched from HA metadata.
    fn has_restored_another_than(&self, checkpoint: &FoundSnapshot) -> bool {
        let restored = self.ledger.starting_path().filter(|_| self.ledger.launched().is_some());
        restored.is_some_and(|path| !path.ends_with(&format!("/chk-{}", checkpoint.id)))
    }

    /// A job's code may choose another checkpoint directory, so a missing one does not show alone that the job never ran.
    fn never_had_tasks(&self, report: &SearchReport, config: &Config, search_began: Time) -> Flow<bool> {
        // Another job in the HA metadata would show that the status is out of date.
        Ok(!self.has_any_job_in_ha(config)?
            && (report.lacks_result && self.is_unseen_with_ha(config)
                || self.had_no_time_to_run(config, search_began)?))
    }

    fn had_no_time_to_run(&self, config: &Config, search_began: Time) -> Flow<bool> {
        let is_unseen =
            self.ledger.lifecycle().has_run() && !self.ledger.job_has_ended() && self.ledger.job().start_time.is_none();
        // A batch job may have finished in that time, and makes no directory.
        let takes_checkpoints =
            is_streaming(config) && config.get(&keys::CHECKPOINT_INTERVAL).is_some_and(|it| !it.is_zero());
        let was_brief = takes_checkpoints && search_began < self.ledger.started_at() + BRIEF_RUN;
        Ok(is_unseen && (was_brief || self.has_had_no_task_managers(Freshness::Fresh)?))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each snapshot is its id, and the second in which it was written.
    fn chosen(checkpoint: Option<(u64, i64)>, savepoint: Option<(u64, i64)>, requested: Option<i64>) -> Option<String> {
        let entry = |path, (id, second): (u64, i64)| json!({"path": path, "id": id, "writtenAt": second * 1000});
        let report = json!({
            "hasDirectory": true,
            "checkpoint": checkpoint.map(|it| entry("checkpoint", it)),
            "stopSavepoint": savepoint.map(|it| entry("savepoint", it)),
        });
        let requested = requested.map(|second| Time::from_millis(second * 1000 + 700));
        newest(&serde_json::from_value(report).unwrap(), requested).map(|snapshot| snapshot.path.clone())
    }

    #[test]
    fn a_savepoint_counts_only_if_it_stopped_this_run() {
        for (case, checkpoint, savepoint, requested, expected) in [
            ("the stop has completed", None, Some((8, 50)), Some(50), Some("savepoint")),
            ("and Flink has not cleaned up", Some((7, 40)), Some((8, 50)), Some(50), Some("savepoint")),
            ("and the request is lost", Some((7, 40)), Some((8, 50)), None, Some("savepoint")),
            ("and the storage's clock is behind", Some((7, 30)), Some((8, 40)), Some(50), Some("savepoint")),
            ("and Flink had rerun the job", Some((500, 10)), Some((21, 50)), Some(50), Some("savepoint")),
            ("the stop has not completed", Some((7, 40)), None, Some(50), Some("checkpoint")),
            ("the job ran on after a stop", Some((9, 60)), Some((8, 50)), Some(50), Some("checkpoint")),
            ("an older job has a similar id", Some((7, 40)), Some((900, 10)), Some(50), Some("checkpoint")),
            ("and this one has finished", None, Some((900, 10)), Some(50), None),
            ("somebody else has stopped the job", None, Some((8, 50)), None, None),
        ] {
            assert_eq!(chosen(checkpoint, savepoint, requested).as_deref(), expected, "{case}");
        }
    }
}
