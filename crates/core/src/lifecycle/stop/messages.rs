//! What the status says while a run cannot be stopped.

use std::time::Duration;

use drey_api::options;
use drey_flink::keys;

use super::table::{Awaited, Obstacle};
use crate::Reason;
use crate::diff::Comparable;
use crate::ledger::MANUAL_RESTORE;
use crate::lifecycle::observed::{JobEnd, Observed};
use crate::lifecycle::placement::{HaState, Run, waiting_for_pods};
use crate::lifecycle::reconciler::Reconciler;
use crate::pass::Flow;
use crate::progress::{Activity, Pace, Progress, Trouble};

/// How long an upgrade may wait for its job before that is an error.
const QUIET_WAIT: Duration = Duration::from_mins(1);

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    pub(super) fn describe_wait(&mut self, awaited: Awaited, run: &Run<Spec>, observed: &Observed) -> Flow<Progress> {
        Ok(match (awaited, observed) {
            (Awaited::GarbageCollector, _) => {
                Activity::new(Pace::Watch, Reason::Deleting, "Waiting for the garbage collector.").into()
            }
            (Awaited::LastPod, _) => waiting_for_pods(self.pass, "Waiting for the deleted JobManager's pod to go."),
            (Awaited::Cancellation, _) => self.cancelling(self.pass.unsettled_since()),
            (Awaited::Checkpoint, _) => {
                let message = "Waiting for the checkpoint that is under way, since the last one is too old.";
                Activity::new(Pace::Poll, Reason::CheckpointPending, message).into()
            }
            (Awaited::SavepointOutcome, _) => {
                let message = self.unknown_savepoint(run)?;
                self.report_broken_job_manager(observed);
                self.waiting(message)
            }
            (Awaited::OldSpec, _) => self.waiting(
                "The JobManager does not list the job, and a new Flink version, HA type or job id cannot read its HA \
                 metadata. Undo that change and change `restartNonce`, so that the job restarts from its HA \
                 metadata. Then make the change again."
                    .into(),
            ),
            (Awaited::Observation, Observed::Ending(progress)) => progress.clone(),
            (Awaited::Observation, Observed::Broken(trouble)) => Progress::Troubled(trouble.clone()),
            (_, Observed::Active(job)) => self.waiting_to_stop(&format!(
                "The job is {}, and cannot be stopped with its state until it runs.",
                job.state()
            )),
            (_, Observed::Unlisted(_)) => {
                let hint = self.state_hint().unwrap_or_default();
                self.waiting(format!("The JobManager does not list the job, so its state is not known. {hint}"))
            }
            (_, Observed::Silent(progress)) => {
                self.waiting_to_stop(&format!("The job's state is not known. {}", progress.message()))
            }
            _ => self.waiting_to_stop("The JobManager does not start, so the job's state is not known."),
        })
    }

    /// `search` says why a search of the storage has not helped.
    pub(super) fn describe_obstacle(
        &mut self,
        obstacle: Obstacle,
        search: Option<String>,
        run: &Run<Spec>,
        observed: &Observed,
    ) -> Flow<Trouble> {
        let why = match obstacle {
            Obstacle::NoRetainedCheckpoints => {
                let message = "The running job retains no checkpoints, so stopping it would lose its state. Set a \
                               savepoint directory, or set `upgradeMode: stateless` for this one upgrade.";
                return Ok(Trouble::upgrade(Reason::UpgradeFailed, message));
            }
            Obstacle::UnreadableHaMetadata => {
                let message = "The job's state is only in its HA metadata, which a new Flink version, HA type or \
                               job id cannot read. Undo that change, in the spec or in the operator's defaults, until \
                               the job runs again.";
                return Ok(Trouble::upgrade(Reason::UpgradeFailed, message));
            }
            Obstacle::Forgotten => return Ok(self.forgotten(search)),
            Obstacle::UnknownSavepoint => &self.unknown_savepoint(run)?,
            Obstacle::NoFinalState if matches!(observed, Observed::Ended(JobEnd::Finished)) => {
                "The job has finished, and Flink keeps no checkpoint of a finished job."
            }
            Obstacle::NoFinalState => "The job has ended, and Flink could not say where its last checkpoint is.",
            Obstacle::GoneWithoutHa => "The JobManager is gone, and HA metadata is not available.",
            Obstacle::BrokenWithoutHa => {
                self.report_broken_job_manager(observed);
                "The JobManager does not come up again, and HA metadata is not available."
            }
        };
        Ok(self.manual_restore(Reason::StateUnreachable, why, search))
    }

    fn report_broken_job_manager(&mut self, observed: &Observed) {
        if let Observed::Broken(trouble) = observed {
            self.pass.report_also(trouble.clone());
        }
    }

    fn unknown_savepoint(&self, run: &Run<Spec>) -> Flow<String> {
        let why = "The JobManager did not give the savepoint's outcome, so the job's newest state is not known.";
        Ok(if self.ha_state(&run.config)? == HaState::Checkpointed {
            let option = options::IGNORE_UNKNOWN_SAVEPOINT.key();
            format!("{why} To go on from its last checkpoint, which may repeat output, set `{option}`.")
        } else {
            why.into()
        })
    }

    fn waiting_to_stop(&self, message: &str) -> Progress {
        self.waiting(format!("{message} With HA, `upgradeMode: last-state` needs no savepoint."))
    }

    fn waiting(&self, message: String) -> Progress {
        let advice = "To go on from a snapshot, set `job.initialSavepointPath` and change \
                      `job.savepointRedeployNonce`. To drop the state, set `upgradeMode: stateless`.";
        let deadline = self.pass.unsettled_since() + QUIET_WAIT;
        Activity::new(Pace::Poll, Reason::UpgradeWaiting, message).overdue_at(deadline, advice).into()
    }

    /// Other people's tools match on the second sentence, which is the Java operator's.
    pub(crate) fn manual_restore(&self, reason: Reason, why: &str, search: Option<String>) -> Trouble {
        let message = format!(
            "{why} {MANUAL_RESTORE} Set `job.initialSavepointPath` and change `job.savepointRedeployNonce`, or set \
             `upgradeMode: stateless` to start empty."
        );
        let sentences: Vec<_> = [Some(message), self.state_hint(), search].into_iter().flatten().collect();
        Trouble::upgrade(reason, sentences.join(" "))
    }

    /// Where a person would look for the job's newest state.
    pub(crate) fn state_hint(&self) -> Option<String> {
        let (job, directory) = (self.job_id()?, self.pass.options.get(&keys::CHECKPOINT_DIR)?);
        let short: String = job.to_string().chars().take(6).collect();
        let savepoints = self.pass.options.get(&keys::SAVEPOINT_DIR);
        let savepoints = savepoints.map(|dir| format!(" or {}/savepoint-{short}-*", dir.trim_end_matches('/')));
        let start =
            self.ledger.starting_path().map(|path| format!(" If there is none, it is {path}.")).unwrap_or_default();
        Some(format!(
            "The newest state is the newest of {}/{job}/chk-*{}.{start}",
            directory.trim_end_matches('/'),
            savepoints.unwrap_or_default()
        ))
    }
}
