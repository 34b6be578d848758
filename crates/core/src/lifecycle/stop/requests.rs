//! The three requests that stop a job: a savepoint, a cancel and a halt. Each is stored before it is
//! sent, which takes the lifecycle from `Running` to `Stopping`.

use drey_api::record::Stop;
use drey_api::status::JobState;
use drey_api::{Digest, Time, TriggerId, options};
use drey_flink::keys;
use drey_flink::rest::{Command, JobOverview, read};

use super::step::StopStep;
use super::table::Awaited;
use crate::Reason;
use crate::diff::Comparable;
use crate::facts::Halt;
use crate::lifecycle::goal::{Cause, Goal, Keep};
use crate::lifecycle::observed::Observed;
use crate::lifecycle::placement::Run;
use crate::lifecycle::reconciler::Reconciler;
use crate::pass::Flow;
use crate::progress::{Activity, Pace, Progress, Trouble};

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// How to go on with a stored request. `None` if there is none, or the job or its JobManager is past it.
    pub(super) fn follow_request(
        &mut self,
        run: &Run<Spec>,
        observed: &Observed,
        goal: &Goal<Spec>,
    ) -> Flow<Option<StopStep>> {
        let Some(request) = self.ledger.stop_request() else { return Ok(None) };
        let is_reset = matches!(goal.keep, Keep::Reset(_));
        Ok(match (request, observed) {
            // A new JobManager that is still initializing the job could not name its last checkpoint after a cancel.
            (Stop::Cancel { .. }, Observed::Active(job))
                if job.is_stub()
                    && job.state() != JobState::Cancelling
                    && !is_reset
                    && goal.keep != Keep::BestEffort =>
            {
                Some(StopStep::Wait(self.describe_wait(Awaited::RunningJob, run, observed)?))
            }
            (Stop::Cancel { .. }, Observed::Active(_)) if !(is_reset && self.placement.is_own()) => {
                Some(StopStep::Cancel)
            }
            _ if is_reset => None,
            // The halt may still arrive, and would cut a savepoint or a cancel short. A job that is
            // ending deletes its HA metadata, so it is not halted. Nor is one whose state only Flink knows.
            (Stop::Halt, Observed::Active(job)) if !matches!(job.state(), JobState::Failing | JobState::Cancelling) => {
                self.leads_to_the_state(self.ha_state(&run.config)?).then_some(StopStep::Halt(Halt::MayHaveRun))
            }
            (Stop::Savepoint { trigger, .. }, Observed::Active(job)) => {
                Some(match self.pass.flink(&run.endpoint, read::savepoint_outcome(job.jid, trigger))? {
                    Err(error) if error.is_unknown_trigger() => StopStep::Savepoint,
                    answer => answer.map(|_| StopStep::Wait(self.saving(run)))?,
                })
            }
            // The savepoint may be about to complete, and a halt would lose its path.
            (Stop::Savepoint { since, .. }, Observed::Silent(progress))
                if !self.pass.timer_expired(since + run.config.get(&keys::CHECKPOINT_TIMEOUT)) =>
            {
                Some(StopStep::Wait(progress.clone()))
            }
            (Stop::Cancel { since }, Observed::Silent(progress))
                if !self.pass.timer_expired(since + self.pass.options.get(&options::CANCEL_TIMEOUT)) =>
            {
                Some(StopStep::Wait(progress.clone()))
            }
            _ => None,
        })
    }

    pub(super) fn request_savepoint(&mut self, run: &Run<Spec>, job: &JobOverview, goal: &Goal<Spec>) -> Progress {
        let Some(directory) = self.savepoint_directory(&run.config) else {
            let message =
                format!("The job cannot be stopped with a savepoint until `{}` is set.", keys::SAVEPOINT_DIR.key());
            return Progress::Stalled(Trouble::upgrade(Reason::NoSavepointDirectory, message));
        };
        let digest = Digest::derive(&[&directory]);
        let is_requested = matches!(self.ledger.stop_request(), Some(Stop::Savepoint { .. }));
        if !is_requested && self.pass.next_attempt_is_due() {
            // Flink remembers a trigger id that failed, so each attempt has its own.
            let trigger = TriggerId::derive(&[&job.jid, &self.pass.metadata.resource_version, &self.pass.now]);
            self.ledger.set_stop_request(Some(self.savepoint_request(trigger, &goal.cause, Some(digest))));
        }
        if let Some(Stop::Savepoint { trigger, format, drain, since, directory: first }) = self.ledger.stop_request() {
            if first.is_some_and(|first| first != digest) {
                self.ledger.set_stop_request(Some(Stop::Savepoint { trigger, format, drain, since, directory: None }));
            }
            self.pass.perform(run.send(Command::Stop { job: job.jid, trigger, directory, format, drain }));
        }
        self.saving(run)
    }

    pub(crate) fn savepoint_request(&self, trigger: TriggerId, cause: &Cause, directory: Option<Digest>) -> Stop {
        Stop::Savepoint {
            trigger,
            format: self.pass.options.get(&options::SAVEPOINT_FORMAT),
            drain: *cause == Cause::Deletion && self.pass.options.get(&options::DRAIN_ON_DELETION),
            since: self.pass.now,
            directory,
        }
    }

    /// A failure stays in the status until an attempt succeeds.
    fn saving(&mut self, run: &Run<Spec>) -> Progress {
        let mut activity = Activity::new(Pace::Poll, Reason::Savepointing, "Stopping the job with a savepoint.");
        if let Some(Stop::Savepoint { since, .. }) = self.ledger.stop_request() {
            let advice = "It has outlasted the checkpoint timeout, so a task may hang; see the TaskManagers' logs.";
            activity = activity.overdue_at(since + run.config.get(&keys::CHECKPOINT_TIMEOUT), advice);
        }
        let Some(failures) = &self.pass.memory.retries.attempts else { return activity.into() };
        let message = format!(
            "The savepoint failed: {}. The job keeps running, and Drey tries again. Check the savepoint directory, \
             or upgrade with `upgradeMode: last-state`.",
            failures.error.to_string().trim_end_matches('.')
        );
        let trouble = Trouble::upgrade(Reason::SavepointError, message);
        if self.ledger.stop_request().is_some() {
            self.pass.report_also(trouble);
            return activity.into();
        }
        Progress::Troubled(trouble)
    }

    /// The halt of a JobManager that never started is not stored. If that JobManager starts first, the
    /// patch meets a conflict, or Drey corrects the halt's reason on the Deployment.
    pub(super) fn request_halt(&mut self, run: &Run<Spec>, observed: &Observed, reason: Halt) -> Flow<Progress> {
        let is_new = self.ledger.stop_request().is_none() && !matches!(observed, Observed::Halted { .. });
        if is_new && !self.job_manager_never_started()? {
            if let Observed::Active(job) = observed {
                self.record_known_checkpoint(run, job.jid)?;
            }
            self.ledger.set_stop_request(Some(Stop::Halt));
        }
        let cluster = self.placement.own_mut().expect("a halt needs HA metadata or a Deployment of the job's own");
        cluster.halt(self.pass, reason)
    }

    pub(super) fn request_cancel(&mut self, run: &Run<Spec>, job: &JobOverview) -> Progress {
        let since = if let Some(Stop::Cancel { since }) = self.ledger.stop_request() {
            since
        } else {
            self.ledger.set_stop_request(Some(Stop::Cancel { since: self.pass.now }));
            self.pass.now
        };
        if job.state() != JobState::Cancelling {
            self.pass.perform(run.send(Command::Cancel { job: job.jid }));
        }
        self.cancelling(since)
    }

    pub(super) fn cancelling(&self, since: Time) -> Progress {
        let deadline = since + self.pass.options.get(&options::CANCEL_TIMEOUT);
        let advice = "A task does not stop; see the TaskManagers' logs, or delete their pods.";
        Activity::new(Pace::Poll, Reason::Cancelling, "Waiting for Flink to cancel the job.")
            .overdue_at(deadline, advice)
            .into()
    }
}
