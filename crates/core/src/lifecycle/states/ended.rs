//! `Ended`: the job is over, and its final state is recorded. A job that was interrupted runs again, and
//! so does a failed one with `job.restart.failed`. Any other stays as it is until an edit.

use drey_api::config::Config;
use drey_api::options;
use drey_flink::ha::{self, HaMode};

use crate::Freshness;
use crate::diff::Comparable;
use crate::ledger::{Lifecycle, Rollout};
use crate::lifecycle::goal::{Cause, Goal};
use crate::lifecycle::observed::{JobEnd, Observed};
use crate::lifecycle::placement::{HaFate, Run};
use crate::lifecycle::reconciler::Reconciler;
use crate::lifecycle::restart;
use crate::pass::Flow;
use crate::progress::Progress;

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    pub(super) fn reconcile_ended(&mut self, run: &Run<Spec>, end: JobEnd) -> Flow<Progress> {
        if let Some(goal) = self.rerun_goal(run, &end) {
            return self.stop(run, &Observed::Ended(end), goal);
        }
        self.pass.memory.retries.attempts = None;
        self.retire_job_manager(&run.config)?;
        Ok(match end {
            JobEnd::Failed(failure) if self.pass.options.get(&options::RESTART_FAILED) => Progress::Troubled(failure),
            JobEnd::Failed(failure) => Progress::Stalled(failure),
            JobEnd::Finished | JobEnd::Interrupted => Progress::Idle("The job has finished."),
        })
    }

    fn rerun_goal(&mut self, run: &Run<Spec>, end: &JobEnd) -> Option<Goal<Spec>> {
        let java_was_replacing_it =
            !matches!(self.ledger.lifecycle(), Lifecycle::Ended { rollout: Rollout::Settled(_), .. });
        match end {
            JobEnd::Interrupted => Some(self.rerun(run.spec.clone(), Cause::Resume)),
            _ if java_was_replacing_it => Some(self.restart(run, Cause::Resume)),
            JobEnd::Failed(_) if self.failed_job_is_due() => Some(self.rerun(run.spec.clone(), Cause::Failure)),
            JobEnd::Failed(_) | JobEnd::Finished => None,
        }
    }

    fn failed_job_is_due(&mut self) -> bool {
        if !self.pass.options.get(&options::RESTART_FAILED) {
            return false;
        }
        let failed_at = self.ledger.job().updated().unwrap_or_default();
        let pause = restart::pause(self.pass, self.ledger, failed_at);
        self.pass.timer_expired(failed_at + pause)
    }

    /// Removes the cluster of a job that has ended: at once if a restart of its JobManager would
    /// run the job again, and otherwise when its time to live is up.
    pub(crate) fn retire_job_manager(&mut self, config: &Config) -> Flow<()> {
        let (job, is_remembered) = (self.ledger.job(), self.end_is_remembered(config)?);
        let expiry = job.updated().unwrap_or_default() + self.pass.options.get(&options::ENDED_JOB_MANAGER_TTL);
        let is_due = self.placement.may_exist() && (!is_remembered || self.pass.timer_expired(expiry));
        if is_due && self.retire_cluster(HaFate::Keep)?.is_some() {
            self.pass.poll_soon();
        }
        Ok(())
    }

    /// Whether Flink stores the job's end for a JobManager that restarts. It stores none for a `main` that failed.
    pub(crate) fn end_is_remembered(&self, config: &Config) -> Flow<bool> {
        Ok(ha::remembers_ended_jobs(config) && self.ledger.job().start_time.is_some() && !self.ha_is_in_doubt()?)
    }

    /// Whether HA comes only from the operator's defaults, and their values at the launch are no longer recorded.
    fn ha_is_in_doubt(&self) -> Flow<bool> {
        let asks_for_ha = |spec: &Spec| HaMode::of(&spec.flink_configuration().flatten()).is_on();
        if self.ledger.launched().is_some() || self.ledger.recorded().is_some_and(asks_for_ha) {
            return Ok(false);
        }
        let job_manager = self.own_cluster(Freshness::Cached)?.and_then(|cluster| cluster.job_manager.as_ref());
        Ok(job_manager.is_some_and(|deployment| deployment.launch.is_some()))
    }
}
