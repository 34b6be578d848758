//! A live job that does not have to stop: say how it is, and do its chores.

use drey_api::config::Config;
use drey_api::options;
use drey_api::status::{ErrorType, JobState};
use drey_flink::ha;
use drey_flink::rest::JobOverview;

use super::observe::{Ending, Sight};
use super::{HaFate, Host, Job, Run};
use crate::pass::Flow;
use crate::progress::{Activity, Pace, Progress, Trouble};

impl<H: Host> Job<'_, '_, H> {
    pub(super) fn routine(&mut self, run: &Run<H::Spec>, sight: Sight) -> Flow<Progress> {
        self.pass.memory.failed_attempts = None;
        if !matches!(sight, Sight::Ended(_)) {
            self.host.release(self.pass);
        }
        if let Some(progress) = self.rescale(run, &sight)? {
            return Ok(progress);
        }
        let progress = match sight {
            Sight::Active(job) => self.tend(run, &job)?,
            Sight::Ended(ending) => {
                self.retire_job_manager(&run.config)?;
                match ending {
                    Ending::Failed(failure) if self.pass.options.get(&options::RESTART_FAILED) => {
                        Progress::Troubled(failure)
                    }
                    Ending::Failed(failure) => Progress::Stalled(failure),
                    Ending::Finished | Ending::Interrupted => Progress::Idle("The job has finished."),
                }
            }
            Sight::Unlisted(_) if !H::OWNS_CLUSTER => Progress::Stalled(self.forgotten()),
            Sight::Ending(progress) | Sight::Unlisted(progress) | Sight::Silent(progress) => progress,
            Sight::Broken(trouble) => Progress::Troubled(trouble),
            Sight::Halted { .. } | Sight::Gone => Progress::Stalled(job_manager_missing()),
        };
        Ok(match progress {
            Progress::Ready | Progress::Idle(_) if self.ledger.uses_stable_spec() => {
                Progress::Stalled(super::goal::rolled_back())
            }
            other => other,
        })
    }

    pub(super) fn tend(&mut self, run: &Run<H::Spec>, job: &JobOverview) -> Flow<Progress> {
        self.report_exceptions(run, job)?;
        self.note_figures(run, job)?;
        // A limit that is mistyped reads as its default.
        if self.desired.is_some() {
            self.trim_history(run)?;
        }
        if job.state() == JobState::Running {
            self.host.tend(self.pass, run, job.jid)?;
            self.note_checkpoint(run, job.jid)?;
            self.trigger_snapshots(run)?;
            return Ok(Progress::Ready);
        }
        if let Some(trouble) = self.host.task_trouble(self.pass)? {
            return Ok(Progress::Troubled(trouble));
        }
        let deadline = self.pass.readiness_deadline();
        let activity = match &self.pass.memory.exceptions.newest {
            Some(exception) => {
                Activity::new(Pace::Poll, "JobRestarting", format!("The job is restarting after: {exception}."))
                    .overdue_at(deadline, "Its JobException Events have the traces.")
            }
            None => Activity::new(Pace::Poll, "JobStarting", "The job is waiting for its tasks to run.")
                .overdue_at(deadline, "Check that its TaskManager pods start and have enough slots."),
        };
        Ok(activity.into())
    }

    /// Removes the cluster of a job that has ended: at once if a restart of its JobManager would
    /// run the job again, and otherwise when its time to live is up.
    pub(super) fn retire_job_manager(&mut self, config: &Config) -> Flow<()> {
        let job = self.ledger.job();
        // Flink records no result for a `main` that failed.
        let is_remembered = ha::remembers_ended_jobs(config) && job.start_time.is_some();
        let expiry = job.updated().unwrap_or_default() + self.pass.options.get(&options::ENDED_JOB_MANAGER_TTL);
        if self.host.has_remains() && (!is_remembered || self.pass.has_come(expiry)) {
            let remaining = self.host.vacate(self.pass, self.ledger, HaFate::Keep)?;
            if remaining.is_some() {
                self.pass.look_again_soon();
            }
        }
        Ok(())
    }
}

pub(crate) fn job_manager_missing() -> Trouble {
    let message = format!(
        "The JobManager Deployment is missing. Set `{}` to true, or change `restartNonce`.",
        options::RECOVER_JOB_MANAGER.key()
    );
    Trouble::new(ErrorType::MissingJobManager, "Missing", message)
}
