//! The routine work beside a job that Flink lists. None of it changes the lifecycle's state.

mod exceptions;
mod failing_checkpoints;
mod figures;
pub(super) mod history;
mod in_status;
pub(super) mod triggers;

use drey_api::status::JobState;
use drey_flink::rest::JobOverview;

use super::placement::Run;
use super::reconciler::Reconciler;
use crate::Reason;
use crate::diff::Comparable;
use crate::pass::Flow;
use crate::progress::{Activity, Pace, Progress};

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// Returns how the job is.
    pub(super) fn do_chores(&mut self, run: &Run<Spec>, job: &JobOverview) -> Flow<Progress> {
        self.report_exceptions(run, job)?;
        self.note_figures(run, job)?;
        // In an invalid spec, a limit that is mistyped would read as its default.
        if self.desired.is_some() {
            self.trim_history(run, job.jid)?;
        }
        self.record_restored_snapshot(run, job)?;
        if job.state() != JobState::Running {
            return self.why_not_running();
        }
        if let Some(cluster) = self.placement.own_mut() {
            cluster.refresh_cluster_info(self.pass, run, Some(job.jid))?;
        }
        self.note_checkpoint(run, job.jid)?;
        self.trigger_snapshots(run)?;
        Ok(Progress::Ready)
    }

    fn why_not_running(&mut self) -> Flow<Progress> {
        if let Some(cluster) = self.placement.own()
            && let Some(trouble) = cluster.task_trouble(self.pass, self.ledger)?
        {
            return Ok(Progress::Troubled(trouble));
        }
        let deadline = self.pass.readiness_deadline();
        let activity = match &self.pass.memory.job.exceptions.newest {
            Some(exception) => {
                Activity::new(Pace::Poll, Reason::JobRestarting, format!("The job is restarting after: {exception}."))
                    .overdue_at(deadline, "Its JobException Events have the traces.")
            }
            None => Activity::new(Pace::Poll, Reason::JobStarting, "The job is waiting for its tasks to run.")
                .overdue_at(deadline, "Check that its TaskManager pods start and have enough slots."),
        };
        Ok(activity.into())
    }
}
