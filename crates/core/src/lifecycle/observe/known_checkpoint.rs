//! A second way to the checkpoint that an application's HA metadata points to.
//!
//! Flink deletes the HA metadata of a job that fails for good, also of one that never ran: because
//! its state does not fit the new code or, from Flink 2.3 on, because its `main` failed at a
//! failover. The checkpoint's files stay. The HA metadata has only the checkpoint's id in a readable
//! form, so Drey works the path out from that id and from a path that Flink has named before. A
//! path that is wrong names no other checkpoint, since it has the job's id: the restore just fails.

use std::time::Duration;

use drey_api::config::Config;
use drey_api::record::{KnownCheckpoint, Recency};
use drey_api::{FlinkVersion, JobId, Time};
use drey_flink::ha::HaMode;
use drey_flink::rest::{CheckpointStatistics, JobOverview, read};
use drey_flink::{Role, keys};

use crate::Freshness;
use crate::Reason;
use crate::diff::Comparable;
use crate::ledger::SavedState;
use crate::lifecycle::observed::Observed;
use crate::lifecycle::placement::{HaState, Run};
use crate::lifecycle::reconciler::Reconciler;
use crate::pass::{Flow, Need};
use crate::progress::{Activity, Pace, Progress};

const NAMING_PATIENCE: Duration = Duration::from_secs(30);

/// The directory of a checkpoint that its job completed itself. A restored savepoint has an id too.
fn directory_of(checkpoint: &KnownCheckpoint) -> Option<&str> {
    checkpoint.path.strip_suffix(&format!("/chk-{}", checkpoint.id))
}

/// The job's newest checkpoint, or else what it restored. Flink puts no later savepoint into the HA metadata.
pub(crate) fn named_checkpoint(statistics: &CheckpointStatistics) -> Option<KnownCheckpoint> {
    let newest = statistics.newest_checkpoint().or_else(|| statistics.restored())?;
    Some(KnownCheckpoint { id: newest.id, path: newest.path?, recency: Recency::Unknown })
}

/// The job's checkpoint with that id, given an `earlier` one if Flink has named any.
pub(crate) fn locate_checkpoint(
    earlier: Option<&KnownCheckpoint>,
    (job, id): (JobId, u64),
    config: &Config,
    recency: Recency,
) -> Option<KnownCheckpoint> {
    if let Some(earlier) = earlier.filter(|earlier| earlier.id >= id) {
        return Some(KnownCheckpoint { recency, ..earlier.clone() });
    }
    // The job's code may have set another directory than the configuration.
    let seen = earlier.and_then(directory_of).filter(|directory| directory.ends_with(&job.to_string()));
    let directory = match seen {
        Some(directory) => directory.to_owned(),
        None => config.get(&keys::CHECKPOINT_DIR).map(|root| format!("{}/{job}", root.trim_end_matches('/')))?,
    };
    Some(KnownCheckpoint { id, path: format!("{directory}/chk-{id}"), recency })
}

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// Before the JobManager is stopped for a run that restores from the HA metadata.
    pub(crate) fn record_known_checkpoint(&mut self, run: &Run<Spec>, job: JobId) -> Result<(), Need> {
        let statistics = self.pass.flink(&run.endpoint, read::checkpoints(job))?;
        if let Some(checkpoint) = statistics.ok().as_ref().and_then(named_checkpoint) {
            self.ledger.set_known_checkpoint(Some(checkpoint));
        }
        Ok(())
    }

    /// A restored savepoint has an id in the HA metadata too, and only Flink can tell it from a checkpoint. So
    /// Drey asks as soon as the job has tasks, since its JobManager may be gone before the first checkpoint.
    pub(crate) fn record_restored_snapshot(&mut self, run: &Run<Spec>, job: &JobOverview) -> Result<(), Need> {
        let has_ha_metadata = self.placement.is_own() && HaMode::of(&run.config).is_on() && !job.is_stub();
        if has_ha_metadata && self.is_unseen_since_its_restore() && self.ledger.known_checkpoint().is_none() {
            let named =
                self.pass.flink(&run.endpoint, read::checkpoints(job.jid))?.ok().as_ref().and_then(named_checkpoint);
            self.ledger.set_known_checkpoint(named.filter(|it| !self.ledger.is_own_checkpoint(&it.path)));
        }
        Ok(())
    }

    /// Whether the run started from a path, and this process has not seen it run.
    fn is_unseen_since_its_restore(&self) -> bool {
        matches!(self.ledger.origin(), SavedState::At(_)) && self.pass.memory.run.seen_checkpoint.is_none()
    }

    /// Until Flink has named the restored snapshot, a JobManager that may be about to answer is not halted at once.
    pub(crate) fn wait_for_checkpoint_path(&mut self, run: &Run<Spec>, observed: &Observed) -> Flow<Option<Progress>> {
        const REASON: Reason = Reason::CheckingLastCheckpoint;
        let may_answer = matches!(observed, Observed::Active(_) | Observed::Silent(_) | Observed::Unlisted(_))
            && self.ledger.stop_request().is_none();
        if !may_answer || !self.is_unseen_since_its_restore() {
            return Ok(None);
        }
        if let Observed::Active(job) = observed {
            self.record_known_checkpoint(run, job.jid)?;
        }
        let is_worth_it = self.ledger.known_checkpoint().is_none()
            && self.ha_state(&run.config)? == HaState::Checkpointed
            && !self.pass.timer_expired(self.pass.waiting_since(REASON) + NAMING_PATIENCE);
        let message = "Waiting for Flink to name the job's last checkpoint.";
        Ok(is_worth_it.then(|| Activity::new(Pace::Poll, REASON, message).into()))
    }

    /// While the JobManager of a job that has run is starting again, and has yet to run `main`.
    pub(crate) fn record_checkpoint_at_failover(&mut self, run: &Run<Spec>) -> Flow<()> {
        let has_run = self.ledger.job().start_time.is_some();
        let is_at_risk = run.version >= FlinkVersion::V2_3 && HaMode::of(&run.config).is_on();
        let Some(job) = self.job_id().filter(|_| has_run && is_at_risk) else {
            return Ok(());
        };
        let recorded = self.ledger.known_checkpoint().map(|checkpoint| checkpoint.recency);
        if self
            .only_job_manager_start(Freshness::Cached)?
            .is_none_or(|start| recorded == Some(Recency::AtRestart(start)))
        {
            return Ok(());
        }
        // The pods are read first, so no older JobManager completes a checkpoint after the second read.
        let Some(start) = self.only_job_manager_start(Freshness::Fresh)? else { return Ok(()) };
        let Some(cluster) = self.placement.own() else { return Ok(()) };
        let Some(newest) = cluster.ha_checkpoint(self.pass, &run.config, job)? else { return Ok(()) };
        let earlier = self.pass.memory.run.seen_checkpoint.as_deref().or(self.ledger.known_checkpoint());
        let checkpoint = locate_checkpoint(earlier, (job, newest), &run.config, Recency::AtRestart(start));
        self.ledger.set_known_checkpoint(checkpoint);
        Ok(())
    }

    /// The job's newest state, if its JobManager has never had its tasks since that restart.
    pub(crate) fn state_at_failover(&self) -> Flow<Option<SavedState>> {
        let Some(KnownCheckpoint { path, recency: Recency::AtRestart(start), .. }) = self.ledger.known_checkpoint()
        else {
            return Ok(None);
        };
        Ok((self.only_job_manager_start(Freshness::Fresh)? == Some(*start)).then(|| SavedState::At(path.clone())))
    }

    fn only_job_manager_start(&self, freshness: Freshness) -> Flow<Option<Time>> {
        let cluster = self.own_cluster(freshness)?;
        Ok(cluster.and_then(|cluster| cluster.only_pod_of(Role::JobManager)?.started_at))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JOB: &str = "e063df19ef5e6be9344359c86a891626";

    fn located(earlier: Option<(u64, &str)>, id: u64) -> String {
        let earlier = earlier.map(|(id, path)| KnownCheckpoint { id, path: path.into(), recency: Recency::Unknown });
        let config = Config::from_iter([("state.checkpoints.dir", "s3://set/")]);
        locate_checkpoint(earlier.as_ref(), (JOB.parse().unwrap(), id), &config, Recency::AtLaunch).unwrap().path
    }

    #[test]
    fn a_later_checkpoint_is_beside_the_one_that_flink_named() {
        assert_eq!(located(Some((7, &format!("s3://in-code/{JOB}/chk-7"))), 9), format!("s3://in-code/{JOB}/chk-9"));
    }

    #[test]
    fn a_job_with_no_checkpoint_of_its_own_is_still_at_what_it_restored() {
        assert_eq!(located(Some((7, "s3://s/savepoint-1")), 7), "s3://s/savepoint-1");
    }

    #[test]
    fn a_later_savepoint_does_not_replace_what_the_job_restored() {
        let entry = |id: u64, path: &str| serde_json::json!({"id": id, "is_savepoint": true, "external_path": path});
        let latest = serde_json::json!({"latest": {"restored": entry(7, "first"), "savepoint": entry(8, "second")}});
        assert_eq!(named_checkpoint(&serde_json::from_value(latest).unwrap()).unwrap().path, "first");
    }

    #[test]
    fn the_first_checkpoints_of_a_job_are_in_the_configured_directory() {
        for earlier in [None, Some((7, "s3://s/savepoint-1")), Some((7, "s3://set/another-job/chk-7"))] {
            assert_eq!(located(earlier, 8), format!("s3://set/{JOB}/chk-8"));
        }
    }
}
