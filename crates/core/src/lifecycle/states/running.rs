//! `Running`: the run has been started, and Drey has requested no stop. Besides the goals of every run,
//! it is restarted if its cluster has gone or is about to restart, or if it is unhealthy.

use drey_api::options;
use drey_api::status::ErrorType;
use drey_flink::ha::HaMode;
use drey_flink::keys;
use drey_flink::rest::JobOverview;

use crate::diff::Comparable;
use crate::facts::Halt;
use crate::lifecycle::goal::{Cause, Goal, Keep};
use crate::lifecycle::observed::Observed;
use crate::lifecycle::placement::{RestartNotice, Run};
use crate::lifecycle::reconciler::Reconciler;
use crate::lifecycle::restart;
use crate::pass::Flow;
use crate::progress::{Progress, Trouble};
use crate::{Reason, lost_status};

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    pub(super) fn reconcile_running(&mut self, run: &Run<Spec>, observed: Observed) -> Flow<Progress> {
        if self.may_have_finished(&observed) {
            return Ok(Progress::Stalled(lost_status::job_is_not_found()));
        }
        if let Some(goal) = self.restart_goal(run, &observed)? {
            return self.stop(run, &observed, goal);
        }
        self.pass.memory.retries.attempts = None;
        self.resume_start();
        if let Some(progress) = self.rescale(run, &observed)? {
            return Ok(progress);
        }
        Ok(match observed {
            Observed::Active(job) => self.do_chores(run, &job)?,
            Observed::Serving => Progress::Ready,
            Observed::Ending(progress) | Observed::Unlisted(progress) | Observed::Silent(progress) => progress,
            Observed::Broken(trouble) => Progress::Troubled(trouble),
            Observed::Halted { .. } | Observed::Gone => Progress::Stalled(job_manager_missing()),
            Observed::Ended(end) => self.reconcile_ended(run, end)?,
        })
    }

    /// Drey removes the cluster of a finished job, and only a whole status says that it has finished.
    /// A job with state starts again only from a checkpoint, and Flink deletes those of a finished job.
    fn may_have_finished(&self, observed: &Observed) -> bool {
        let was_rebuilt = self.ledger.is_newly_rebuilt() && self.ledger.launched().is_none();
        matches!(observed, Observed::Gone | Observed::Halted { reason: Halt::MayHaveRun, .. })
            && (self.job_id().is_none() || was_rebuilt)
            && self.may_drop_state()
            && !self.pass.options.get(&options::REBUILD_STATUS)
    }

    /// Why the job has to restart although its own spec does not ask for that.
    fn restart_goal(&mut self, run: &Run<Spec>, observed: &Observed) -> Flow<Option<Goal<Spec>>> {
        let is_own = self.placement.is_own();
        Ok(match observed {
            // The halt of a JobManager that never started is not recorded.
            Observed::Halted { .. } => Some(self.restart(run, Cause::Resume)),
            Observed::Active(_) if let Some(notice) = self.placement.restart_notice() => {
                Some(self.cluster_edit_goal(run, notice))
            }
            // The job's id has been lost, and no job starts under an id that is not stored.
            Observed::Silent(_) | Observed::Broken(_)
                if self.ledger.has_job() && self.job_id().is_none() && self.job_manager_never_started()? =>
            {
                Some(self.restart(run, Cause::Resume))
            }
            Observed::Gone if is_own && self.pass.options.get(&options::RECOVER_JOB_MANAGER) => {
                Some(self.restart(run, Cause::Recovery))
            }
            Observed::Unlisted(_) if !is_own => Some(self.rerun(run.spec.clone(), Cause::Recovery)),
            // In an invalid spec, a threshold that is mistyped would read as its default.
            Observed::Active(job) if self.desired.is_some() => self.health_goal(run, job)?,
            _ => None,
        })
    }

    /// The job stops by its own upgrade mode. A new Flink version gets a savepoint, as for an application.
    pub(super) fn cluster_edit_goal(&self, run: &Run<Spec>, notice: RestartNotice) -> Goal<Spec> {
        let keep = match self.desired_job().map_or(Keep::LastState, |job| Keep::of(job.upgrade_mode)) {
            Keep::LastState if notice.changes_version && self.pass.options.has(&keys::SAVEPOINT_DIR) => Keep::Savepoint,
            keep => keep,
        };
        Goal { cause: Cause::ClusterEdit, spec: run.spec.clone(), keep }
    }

    fn health_goal(&mut self, run: &Run<Spec>, job: &JobOverview) -> Flow<Option<Goal<Spec>>> {
        let Some(cluster) = self.placement.own_mut() else { return Ok(None) };
        let Some(verdict) = cluster.check_health(self.pass, run, job.jid)? else { return Ok(None) };
        // Without HA, a restart would have to cancel a job that may be unable to stop.
        let can_restart = self.may_drop_state() || HaMode::of(&run.config).is_on();
        let pause = restart::pause(self.pass, self.ledger, self.pass.now);
        if can_restart && self.pass.timer_expired(self.ledger.changed_at() + pause) {
            return Ok(Some(self.restart(run, Cause::Unhealthy(verdict))));
        }
        let next =
            if can_restart { "It is restarted after a pause" } else { "Drey restarts a stateful job only with HA" };
        self.pass.report_also(Trouble::other(Reason::Unhealthy, format!("The job is unhealthy: {verdict}. {next}.")));
        Ok(None)
    }
}

fn job_manager_missing() -> Trouble {
    let message = format!(
        "The JobManager Deployment is missing. Set `{}` to true, or change `restartNonce`.",
        options::RECOVER_JOB_MANAGER.key()
    );
    Trouble::new(ErrorType::MissingJobManager, Reason::Missing, message)
}
