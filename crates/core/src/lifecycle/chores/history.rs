//! Removes a job's old snapshots. It spares the newest completed one, those under way, the one
//! that the job was restored from, and the one that the spec names.

use std::time::Duration;

use drey_api::config::Config;
use drey_api::options::{self, Propagation};
use drey_api::spec::{JobSpec, SnapshotType};
use drey_api::status::{SnapshotState, TriggerType};
use drey_api::{Digest, JobId, Kind, Time};
use drey_flink::rest::{Command, read};
use drey_flink::{ObjectKind, keys};

use super::triggers::snapshot_resources_enabled;
use crate::diff::Comparable;
use crate::facts::SnapshotSummary;
use crate::lifecycle::placement::Run;
use crate::lifecycle::reconciler::Reconciler;
use crate::pass::{Flow, Receipt};
use crate::{Effect, Target};

/// A long history is worked off over several steps.
const DELETIONS_PER_STEP: usize = 3;

#[derive(Clone, Copy)]
struct Limits {
    count: usize,
    age: Duration,
}

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    pub(crate) fn trim_history(&mut self, run: &Run<Spec>, job: JobId) -> Flow<()> {
        let options = &self.pass.options;
        let cleans_up = options.get(&options::HISTORY_CLEANUP);
        let count = options
            .get(&options::HISTORY_MAX_COUNT)
            .min(options.get(&options::HISTORY_MAX_COUNT_CEILING).unwrap_or(usize::MAX));
        let age = options
            .get(&options::HISTORY_MAX_AGE)
            .min(options.get(&options::HISTORY_MAX_AGE_CEILING).unwrap_or(Duration::MAX));
        let savepoint_limits = Limits { count: count.max(1), age };
        let checkpoint_limits =
            Limits { count: run.config.get(&keys::RETAINED_CHECKPOINTS).max(1), age: Duration::MAX };

        let all = if snapshot_resources_enabled(self.pass) { self.pass.snapshots()? } else { &[] };
        let managed = |snapshot_type| -> Vec<_> {
            let is_managed = |s: &&SnapshotSummary| matches!(s.trigger, TriggerType::Periodic | TriggerType::Upgrade);
            all.iter().filter(is_managed).filter(|s| s.snapshot_type == snapshot_type && !s.terminating).collect()
        };
        let savepoints = managed(SnapshotType::Savepoint);
        let kept_as_resources = savepoints.iter().filter(|s| s.state == SnapshotState::Completed).count();
        if cleans_up {
            let mut old = expired(savepoints, savepoint_limits, &self.paths_in_use(), self.pass.now);
            old.extend(expired(managed(SnapshotType::Checkpoint), checkpoint_limits, &[], self.pass.now));
            for snapshot in old.into_iter().take(DELETIONS_PER_STEP) {
                let target = Target::new(ObjectKind::Flink(Kind::Snapshot), &snapshot.name, &snapshot.uid);
                self.pass.attempt(Digest::derive(&[&snapshot.uid]), || Effect::Delete {
                    target,
                    propagation: Propagation::Background,
                });
            }
        }
        self.trim_status_history((run, job), savepoint_limits, kept_as_resources, cleans_up)
    }

    fn trim_status_history(
        &mut self,
        (run, job): (&Run<Spec>, JobId),
        limits: Limits,
        kept_as_resources: usize,
        erases: bool,
    ) -> Flow<()> {
        let history = &self.ledger.job().savepoint_info.savepoint_history;
        let candidates = history.len().saturating_sub(usize::from(kept_as_resources == 0));
        let in_use = self.paths_in_use();
        let is_old = |time_stamp| self.pass.now.since(Time::from_millis(time_stamp)) > limits.age;
        let mut oldest_first = history.iter().take(candidates).enumerate();
        let found = oldest_first.find(|(index, entry)| {
            let too_many = history.len() - index + kept_as_resources > limits.count;
            (too_many || is_old(entry.time_stamp))
                && !entry.location.as_deref().is_some_and(|path| in_use.contains(&path))
        });
        let Some((index, entry)) = found else { return Ok(()) };
        let is_claimed = entry.trigger_type == Some(TriggerType::Upgrade) && claims_savepoints(&run.config);
        let is_gone = match entry.location.clone().filter(|_| erases && !is_claimed) {
            Some(_) if self.may_rest_on_any_savepoint(run, job)? => false,
            Some(path) => {
                self.pass.attempt(Digest::derive(&[&"erase", &path]), || run.send(Command::Dispose { path }))
                    == Receipt::Done
            }
            None => true,
        };
        if is_gone {
            self.ledger.savepoint_info_mut().savepoint_history.remove(index);
            self.pass.poll_soon();
        }
        Ok(())
    }

    /// A redeploy from the spec's savepoint may be held, or may be the user's next edit.
    fn paths_in_use(&self) -> Vec<&str> {
        self.ledger.restored_path().into_iter().chain(self.desired_job().and_then(JobSpec::initial_savepoint)).collect()
    }

    fn may_rest_on_any_savepoint(&self, run: &Run<Spec>, job: JobId) -> Flow<bool> {
        if !self.ledger.has_unnamed_origin() {
            return Ok(false);
        }
        let statistics = self.pass.flink(&run.endpoint, read::checkpoints(job))?;
        Ok(!statistics.is_ok_and(|statistics| statistics.newest_checkpoint().is_some()))
    }
}

/// Whether Flink takes the savepoint that it restores for its own.
pub(crate) fn claims_savepoints(config: &Config) -> bool {
    !config.get(&keys::CLAIM_MODE).eq_ignore_ascii_case("NO_CLAIM")
}

fn expired<'s>(
    mut snapshots: Vec<&'s SnapshotSummary>,
    limits: Limits,
    in_use: &[&str],
    now: Time,
) -> Vec<&'s SnapshotSummary> {
    snapshots.sort_by_key(|snapshot| (snapshot.created, &snapshot.name));
    let newest_completed = snapshots.iter().rposition(|snapshot| snapshot.state == SnapshotState::Completed);
    let total = snapshots.len();
    let is_spared = |index: usize, snapshot: &SnapshotSummary| {
        Some(index) == newest_completed
            || index + 1 == total
            || !snapshot.state.is_final()
            || snapshot.path.as_deref().is_some_and(|path| in_use.contains(&path))
    };
    let is_expired = |index: usize, snapshot: &SnapshotSummary| {
        total - index > limits.count || now.since(snapshot.created) > limits.age
    };
    let old = snapshots.into_iter().enumerate().filter(|(index, s)| is_expired(*index, s) && !is_spared(*index, s));
    old.map(|(_, snapshot)| snapshot).collect()
}

#[cfg(test)]
mod tests {
    use SnapshotState::{Completed, Failed, InProgress};

    use super::*;

    /// Snapshot `n` was created at second `n`, and it is now second 100.
    fn removed(states: &[SnapshotState], count: usize, age: u64, in_use: Option<&str>) -> Vec<String> {
        let snapshot = |(n, state): (i64, &SnapshotState)| SnapshotSummary {
            name: n.to_string(),
            uid: String::new(),
            created: Time::from_millis(n * 1000),
            terminating: false,
            snapshot_type: SnapshotType::Savepoint,
            trigger: TriggerType::Periodic,
            state: *state,
            path: Some(n.to_string()),
        };
        let all: Vec<_> = (0..).zip(states).map(snapshot).collect();
        let limits = Limits { count, age: Duration::from_secs(age) };
        let old = expired(all.iter().rev().collect(), limits, in_use.as_slice(), Time::from_millis(100_000));
        old.into_iter().map(|snapshot| snapshot.name.clone()).collect()
    }

    #[test]
    fn the_oldest_go_by_count_and_by_age() {
        assert_eq!(removed(&[Completed; 4], 2, 1000, None), ["0", "1"]);
        assert_eq!(removed(&[Completed; 4], 10, 99, None), ["0"]);
        assert_eq!(removed(&[Completed; 4], 10, 1, None), ["0", "1", "2"]);
    }

    #[test]
    fn what_a_job_may_need_is_spared() {
        assert_eq!(removed(&[Completed, Completed, Failed, InProgress], 1, 1000, None), ["0", "2"]);
        assert_eq!(removed(&[Completed; 3], 1, 1000, Some("0")), ["1"]);
    }
}
