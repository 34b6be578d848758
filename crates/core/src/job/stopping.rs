//! Carries a stop out, and follows it to its end.
//!
//! A request that may have been sent cannot be taken back, so a stored stop is seen through
//! even if the edit that caused it is undone.

use drey_api::record::Stop;
use drey_api::spec::DesiredState;
use drey_api::status::JobState;
use drey_api::{Digest, JobId, Time, TriggerId, options};
use drey_flink::keys;
use drey_flink::rest::{Command, read};

use super::goal::{Cause, Goal, Keep};
use super::observe::Sight;
use super::stop::Way;
use super::{HaState, Host, Job, Reach, Run};
use crate::facts::Halt;
use crate::ledger::{Carry, State};
use crate::memory::Setback;
use crate::pass::Flow;
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{ActionError, Component, Event, backoff};

impl<H: Host> Job<'_, '_, H> {
    pub(super) fn go(&mut self, run: &Run<H::Spec>, sight: &Sight, goal: Goal<H::Spec>, way: Way) -> Flow<Progress> {
        let begins = match way {
            Way::Wait(_) => false,
            Way::Record(_) => matches!(sight, Sight::Active(_)),
            Way::Halt(_) => !matches!(sight, Sight::Halted { .. }),
            Way::Savepoint(_) | Way::Cancel(_) => self.ledger.stop_intent().is_none(),
        };
        if begins && sight.running().is_some() {
            self.pass.memory.figures.stopped_at = Some(self.pass.now);
        }
        let progress = match way {
            Way::Wait(progress) => {
                // What is waited for may be a run that was recorded, and never let loose.
                if !matches!(sight, Sight::Ended(_)) {
                    self.host.release(self.pass);
                }
                progress
            }
            Way::Halt(reason) => self.halt(run, sight, reason)?,
            Way::Savepoint(job) => self.stop_with_savepoint(run, job, &goal),
            Way::Cancel(job) => self.cancel(run, job, sight),
            Way::Record(carry) => {
                self.announce(&goal, begins);
                self.warn_of_unknown_savepoint(&carry);
                // The cluster is about to go. A cancel only lets Flink clean up its files first.
                if let Sight::Active(job) = sight {
                    self.pass.attempt(Digest::derive(&[&"discard", &job.jid]), || {
                        run.send(Command::Cancel { job: job.jid })
                    });
                }
                return Ok(self.record_stop(goal, &carry));
            }
        };
        if begins && progress.trouble().is_none() {
            self.announce(&goal, true);
        }
        Ok(progress)
    }

    pub(super) fn record_stop(&mut self, goal: Goal<H::Spec>, carry: &Carry) -> Progress {
        let is_redeploy = matches!(goal.keep, Keep::Reset(Some(_)));
        // Every restart that nobody asked for counts. That of an unhealthy job is a `Resume` once it has been halted.
        if !matches!(goal.cause, Cause::Edit | Cause::Rollback | Cause::Deletion) {
            self.pass.memory.restarts_in_a_row = self.pass.memory.restarts_in_a_row.saturating_add(1);
        }
        let is_retry = !matches!(goal.cause, Cause::Edit | Cause::Rollback)
            && !self.ledger.status.reconciliation_status.is_stable();
        self.pass.memory.first_tried =
            is_retry.then(|| self.pass.memory.first_tried.unwrap_or(self.ledger.changed_at()));
        if goal.cause == Cause::Rollback {
            self.pass.emit(super::rollback_event());
        }
        self.pass.put_job_failure_behind(self.ledger.status.error.as_deref());
        let (next, then) = self.sequel(goal);
        let progress = self.write_ahead(next, carry, then);
        if is_redeploy {
            // There is no way back to the state that was dropped, so there is no rollback.
            self.ledger.status.reconciliation_status.mark_stable();
        }
        progress
    }

    fn warn_of_unknown_savepoint(&mut self, carry: &Carry) {
        if let (Carry::HaMetadata { .. }, Some(Stop::Savepoint { .. })) = (carry, self.ledger.stop_intent()) {
            let message = "The JobManager went before it gave the savepoint's outcome. The job goes on from its last \
                           checkpoint, so if the savepoint completed, the output between the two is repeated.";
            self.pass.emit(Event::warning(Component::Job, "SavepointUnknown", message));
        }
    }

    fn announce(&mut self, goal: &Goal<H::Spec>, stops_the_job: bool) {
        self.pass.emit_all(match &goal.cause {
            Cause::Recovery => Some(Event::warning(Component::Job, "RecoverDeployment", "Recovering lost deployment")),
            Cause::Unhealthy(verdict) => Some(Event::warning(Component::Job, "RestartUnhealthyJob", verdict)),
            Cause::Edit | Cause::ClusterEdit | Cause::Rollback if stops_the_job => {
                Some(Event::normal(Component::JobManager, "Suspended", "Suspending existing deployment."))
            }
            _ => None,
        });
    }

    /// Asks for the outcome of a stored stop. Its reply is the one source of a path that does not lag.
    pub(super) fn collect_savepoint(&mut self, run: &Run<H::Spec>, reach: &Reach) -> Flow<()> {
        let (Some(Stop::Savepoint { trigger, format, .. }), Some(job), Reach::Up) =
            (self.ledger.stop_intent(), self.job_id(), reach)
        else {
            return Ok(());
        };
        if self.ledger.job().has_ended() {
            return Ok(());
        }
        let Ok(Some(outcome)) =
            self.pass.flink(&run.endpoint, read::savepoint_outcome(job, trigger))?.map(|reply| reply.outcome)
        else {
            return Ok(());
        };
        match outcome.location() {
            Ok(path) => {
                let state = State::At(path);
                self.ledger.store_state(&state);
                self.owe_upgrade_snapshot(&state, format);
                self.ledger.status.job_status.state = Some(JobState::Finished);
            }
            Err(failure) => {
                let error = ActionError::Refused(failure.summary());
                self.pass.memory.failed_attempts =
                    Some(Setback::after(self.pass.memory.failed_attempts.as_ref(), error, self.pass.now));
                self.ledger.amend(|record| record.intents.stop = None);
            }
        }
        Ok(())
    }

    /// How to go on with a stored stop, unless the job is past it or its JobManager is.
    pub(super) fn stop_under_way(
        &mut self,
        run: &Run<H::Spec>,
        sight: &Sight,
        goal: &Goal<H::Spec>,
    ) -> Flow<Option<Way>> {
        let is_reset = matches!(goal.keep, Keep::Reset(_));
        Ok(match (self.ledger.stop_intent(), sight) {
            (Some(Stop::Cancel { .. }), Sight::Active(job)) if !(is_reset && H::OWNS_CLUSTER) => {
                Some(Way::Cancel(job.jid))
            }
            (_, _) if is_reset => None,
            // It may yet arrive, and would cut any other way short. A job that is ending drops its HA metadata.
            (Some(Stop::Halt), Sight::Active(job))
                if !matches!(job.state(), JobState::Failing | JobState::Cancelling) =>
            {
                (self.host.ha_state(self.pass, &run.config, Some(job.jid))? > HaState::Absent).then_some(Way::HALT)
            }
            (Some(Stop::Savepoint { trigger, .. }), Sight::Active(job)) => {
                Some(match self.pass.flink(&run.endpoint, read::savepoint_outcome(job.jid, trigger))? {
                    Err(error) if error.is_unknown_trigger() => Way::Savepoint(job.jid),
                    answer => answer.map(|_| Way::Wait(self.saving(run)))?,
                })
            }
            // The savepoint may be about to complete, and halting now would lose its path.
            (Some(Stop::Savepoint { since, .. }), Sight::Silent(progress))
                if !self.pass.has_come(since + run.config.get(&keys::CHECKPOINT_TIMEOUT)) =>
            {
                Some(Way::Wait(progress.clone()))
            }
            (Some(Stop::Cancel { since }), Sight::Silent(progress))
                if !self.pass.has_come(since + self.pass.options.get(&options::CANCEL_TIMEOUT)) =>
            {
                Some(Way::Wait(progress.clone()))
            }
            _ => None,
        })
    }

    fn stop_with_savepoint(&mut self, run: &Run<H::Spec>, job: JobId, goal: &Goal<H::Spec>) -> Progress {
        let Some(directory) = self.savepoint_directory(run) else {
            let message =
                format!("The job cannot be stopped with a savepoint until `{}` is set.", keys::SAVEPOINT_DIR.key());
            return Progress::Stalled(Trouble::upgrade("SavepointError", message));
        };
        let (trigger, format, drain) =
            if let Some(Stop::Savepoint { trigger, format, drain, .. }) = self.ledger.stop_intent() {
                (trigger, format, drain)
            } else {
                if let Some(Setback { count, at, .. }) = self.pass.memory.failed_attempts
                    && !self.pass.has_come(at + backoff::pause(&self.pass.options, count))
                {
                    return self.saving(run);
                }
                // Flink remembers a trigger id that failed, so each attempt has its own.
                let trigger = TriggerId::derive(&[&job, &self.pass.metadata.resource_version, &self.pass.now]);
                let format = self.pass.options.get(&options::SAVEPOINT_FORMAT);
                let drain = goal.cause == Cause::Deletion && self.pass.options.get(&options::DRAIN_ON_DELETION);
                let stop = Stop::Savepoint { trigger, format, drain, since: self.pass.now };
                self.ledger.amend(|record| record.intents.stop = Some(stop));
                (trigger, format, drain)
            };
        self.pass.perform(run.send(Command::Stop { job, trigger, directory, format, drain }));
        self.saving(run)
    }

    /// A failure stays in view until an attempt succeeds.
    fn saving(&mut self, run: &Run<H::Spec>) -> Progress {
        let mut activity = Activity::new(Pace::Poll, "Savepointing", "Stopping the job with a savepoint.");
        if let Some(Stop::Savepoint { since, .. }) = self.ledger.stop_intent() {
            let advice = "It has outlasted the checkpoint timeout, so a task may hang; see the TaskManagers' logs.";
            activity = activity.overdue_at(since + run.config.get(&keys::CHECKPOINT_TIMEOUT), advice);
        }
        let Some(setback) = &self.pass.memory.failed_attempts else { return activity.into() };
        let message = format!(
            "The savepoint failed: {}. The job keeps running, and Drey tries again. Check the savepoint directory, \
             or upgrade with `upgradeMode: last-state`.",
            setback.error
        );
        let trouble = Trouble::upgrade("SavepointError", message);
        if self.ledger.stop_intent().is_some() {
            self.pass.report_aside(trouble);
            return activity.into();
        }
        Progress::Troubled(trouble)
    }

    /// The halt of a JobManager that never started needs no record: a start voids its precondition.
    fn halt(&mut self, run: &Run<H::Spec>, sight: &Sight, reason: Halt) -> Flow<Progress> {
        let is_new = self.ledger.stop_intent().is_none() && !matches!(sight, Sight::Halted { .. });
        if is_new && !self.host.never_started(self.pass)? {
            if let Sight::Active(job) = sight {
                self.record_known_checkpoint(run, job.jid)?;
            }
            self.ledger.amend(|record| record.intents.stop = Some(Stop::Halt));
        }
        self.host.halt(self.pass, reason)
    }

    fn cancel(&mut self, run: &Run<H::Spec>, job: JobId, sight: &Sight) -> Progress {
        let since = if let Some(Stop::Cancel { since }) = self.ledger.stop_intent() {
            since
        } else {
            self.ledger.intend_cancel(self.pass.now);
            self.pass.now
        };
        if !matches!(sight, Sight::Active(job) if job.state() == JobState::Cancelling) {
            self.pass.perform(run.send(Command::Cancel { job }));
        }
        self.cancelling(since)
    }

    pub(super) fn cancelling(&self, since: Time) -> Progress {
        let deadline = since + self.pass.options.get(&options::CANCEL_TIMEOUT);
        let advice = "A task does not react; see the TaskManagers' logs, or delete their pods.";
        Activity::new(Pace::Poll, "Cancelling", "Waiting for Flink to cancel the job.")
            .overdue_at(deadline, advice)
            .into()
    }

    pub(super) fn next_state(&self) -> DesiredState {
        self.ledger.restart_intent().map(|restart| restart.then).unwrap_or_default()
    }
}
