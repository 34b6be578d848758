//! A job's end. It is stored in the same write as the place of the job's last state, and never
//! before: the JobManager that knows both may be gone a moment later.

use std::time::Duration;

use drey_api::Time;
use drey_api::config::Config;
use drey_api::record::Stop;
use drey_api::spec::FlinkSpec;
use drey_api::status::{CommonStatus, ErrorType, JobState};
use drey_flink::rest::{Completed, JobOverview, JobResult, RestError, read};
use drey_flink::{Failure, Scheduler, keys};

use super::observe::{Ending, PATIENCE, Sight};
use super::{Host, Job, Run};
use crate::ledger::{Ledger, Phase, State};
use crate::pass::{Flow, Pass};
use crate::progress::{Activity, Pace, Progress, Trouble};

const CACHE_MARGIN: Duration = Duration::from_millis(200);

impl<H: Host> Job<'_, '_, H> {
    pub(super) fn record_end(&mut self, run: &Run<H::Spec>, job: &JobOverview) -> Flow<Sight> {
        let first_seen = self.pass.memory.end_seen.filter(|(id, _)| *id == job.jid).map_or(self.pass.now, |(_, at)| at);
        self.pass.memory.end_seen = Some((job.jid, first_seen));
        if !job.is_stub() && !self.pass.has_come(statistics_are_final_at(first_seen, &run.config)) {
            // The outcome of a stop follows the end by a moment, and makes the statistics needless.
            let pace = if matches!(self.ledger.stop_intent(), Some(Stop::Savepoint { .. })) {
                Pace::Poll
            } else {
                Pace::Watch
            };
            return Ok(Sight::Ending(waiting_for_statistics(pace)));
        }

        // First, since a JobManager exits a moment after a failed restore. The end cannot wait for
        // the next one, which could not vouch for the state.
        let has_failed = job.state() == JobState::Failed;
        let cause = if has_failed { self.cause_of_failure(run, job)? } else { Ok(None) };
        let lacks_cause = has_failed && !matches!(cause, Ok(Some(_)));
        let failure = cause.unwrap_or_else(|error| Some(self.unread_cause(job, &error)));
        let newest = match self.pass.flink(&run.endpoint, read::checkpoints(job.jid))? {
            // A stub has no statistics, and Flink answers 500 for them until it has cleaned up.
            Err(error) if error.is_checkpointing_off() || job.is_stub() => None,
            Err(error) => {
                let message = format!("The job has ended, but its last checkpoint is not known: {error}.");
                let activity = Activity::new(Pace::Poll, "CheckpointNotFound", message);
                return Ok(Sight::Ending(
                    activity.overdue_at(self.pass.readiness_deadline(), "Drey keeps asking.").into(),
                ));
            }
            Ok(statistics) => statistics.newest(),
        };
        // Every JobManager of this run has had the same code and the same state.
        let could_not_restore =
            self.ledger.job().start_time.is_none() && failure.as_ref().is_some_and(Failure::is_incompatible_state);
        let state = match newest {
            None if could_not_restore => self.ledger.initial_state(),
            None if failure.as_ref().is_some_and(Failure::is_of_main) && self.ledger.stop_intent().is_none() => {
                self.state_at_failover()?.map_or_else(|| self.final_state(run, job, None), Ok)?
            }
            _ => self.final_state(run, job, newest.as_ref())?,
        };
        // The cause may yet show that the job never ran.
        let may_learn_more = lacks_cause && state == State::Unlocated && self.ledger.job().start_time.is_none();
        if may_learn_more && !self.pass.has_come(first_seen + PATIENCE) {
            let message = "The job has failed. Waiting for Flink to give the cause.";
            return Ok(Sight::Ending(Activity::new(Pace::Watch, "JobEnding", message).into()));
        }
        // The intent of a stop may have been lost with the record.
        if self.ledger.is_newly_rebuilt() && newest.as_ref().is_some_and(|last| last.stopped_the_job) {
            self.ledger.amend(|record| record.intents.stop = record.intents.stop.or(Some(Stop::Halt)));
        }
        let ending = match job.state() {
            JobState::Failed => Ending::Failed(job_failure(failure)),
            JobState::Canceled => Ending::Interrupted,
            // A later JobManager knows only that it has finished, and not what made it.
            _ if job.is_stub() && matches!(self.ledger.stop_intent(), Some(Stop::Savepoint { .. })) => {
                Ending::Interrupted
            }
            _ if self.ledger.stop_intent().is_some() && newest.is_some_and(|last| last.stopped_the_job) => {
                Ending::Interrupted
            }
            _ => Ending::Finished,
        };
        self.report_exceptions(run, job)?;

        self.note(run, job);
        self.ledger.store_state(&state);
        self.pass.memory.end_seen = None;
        match (&ending, self.ledger.stop_intent()) {
            (Ending::Interrupted, Some(Stop::Savepoint { format, .. })) if job.state() == JobState::Finished => {
                self.owe_upgrade_snapshot(&state, format);
            }
            // What is left of the intent marks a finished job as one to resume.
            (Ending::Interrupted, _) | (_, None) => {}
            (_, Some(_)) => self.ledger.amend(|record| record.intents.stop = None),
        }
        match &ending {
            Ending::Finished => self.ledger.mark_stable(),
            Ending::Failed(failure) => self.pass.report_aside(failure.clone()),
            Ending::Interrupted => {}
        }
        Ok(Sight::Ended(ending))
    }

    /// For a job that is known to have failed before it ran, and that Flink no longer lists.
    pub(super) fn record_failed_start(&mut self, failure: Failure) -> Sight {
        self.set_job_state(JobState::Failed);
        self.ledger.store_state(&self.ledger.initial_state());
        if self.ledger.stop_intent().is_some() {
            self.ledger.amend(|record| record.intents.stop = None);
        }
        let trouble = job_failure(Some(failure));
        self.pass.report_aside(trouble.clone());
        Sight::Ended(Ending::Failed(trouble))
    }

    fn cause_of_failure(&self, run: &Run<H::Spec>, job: &JobOverview) -> Flow<Result<Option<Failure>, RestError>> {
        let given = self.pass.flink(&run.endpoint, read::job_result(job.jid))?.map(JobResult::failure);
        if matches!(given, Ok(Some(_))) {
            return Ok(given);
        }
        Ok(self.logged_cause(job.jid)?.map_or(given, |logged| Ok(Some(logged))))
    }

    fn unread_cause(&self, job: &JobOverview, error: &RestError) -> Failure {
        let hint = match self.ledger.initial_state() {
            State::At(path) if job.is_stub() => format!(". The job never ran, so check that it can restore {path}"),
            _ => String::new(),
        };
        Failure::new(&format!("The cause could not be read: {error}{hint}"))
    }

    fn final_state(&self, run: &Run<H::Spec>, job: &JobOverview, newest: Option<&Completed>) -> Flow<State> {
        Ok(match newest {
            // Flink deletes the checkpoints of a job that finishes.
            Some(Completed { path: Some(_), is_savepoint: false, was_restored: false, .. })
                if job.state() == JobState::Finished =>
            {
                State::Unlocated
            }
            Some(Completed { path: Some(path), .. }) => State::At(path.clone()),
            // With no checkpoint directory, the job was never meant to keep its state.
            Some(Completed { path: None, .. }) => self.ledger.origin(),
            None if self.statistics_are_complete(run, job)? => self.ledger.initial_state(),
            None => State::Unlocated,
        })
    }

    /// Whether empty statistics mean that the run completed no checkpoint. Those of a stub, and of
    /// an adaptive scheduler that waits for slots, are empty whatever came before.
    pub(super) fn statistics_are_complete(&self, run: &Run<H::Spec>, job: &JobOverview) -> Flow<bool> {
        let waits_for_slots = Scheduler::of(&run.config) != Scheduler::Default
            && !matches!(job.state(), JobState::Running | JobState::Finished);
        if !job.is_stub() && !waits_for_slots {
            return Ok(true);
        }
        let was_seen_with_tasks = self.ledger.job().start_time.is_some();
        Ok(!(job.is_stub() && was_seen_with_tasks) && self.host.is_original(self.pass, self.ledger)?)
    }

    pub(super) fn recorded_ending(&self) -> Ending {
        match self.ledger.job().state {
            Some(JobState::Failed) => Ending::Failed(recorded_failure(&self.ledger.status)),
            Some(JobState::Finished) if self.ledger.stop_intent().is_none() => Ending::Finished,
            _ => Ending::Interrupted,
        }
    }
}

/// Flink may serve statistics from before the end until its cache expires.
pub(super) fn statistics_are_final_at(end_seen: Time, config: &Config) -> Time {
    end_seen + config.get(&keys::STATISTICS_CACHE_TIME) + CACHE_MARGIN
}

pub(super) fn waiting_for_statistics(pace: Pace) -> Progress {
    Activity::new(pace, "JobEnding", "The job has ended. Waiting for Flink's final checkpoint statistics.").into()
}

/// A failure lives only in `status.error`, so it stays there whatever else a step has to say.
pub(crate) fn keep_failure(pass: &mut Pass<'_>, ledger: &Ledger<impl FlinkSpec>) {
    if ledger.phase() == Phase::Live && ledger.job().state == Some(JobState::Failed) {
        pass.report_aside(recorded_failure(&ledger.status));
    }
}

/// The job's failure in a stored `status.error`, if that holds one.
pub(crate) fn stored_failure(error: &str) -> Option<Trouble> {
    Trouble::stored_job_failure(error).map(|failure| job_failure(Some(failure)))
}

fn recorded_failure(status: &CommonStatus) -> Trouble {
    job_failure(status.error.as_deref().and_then(Trouble::stored_job_failure))
}

fn job_failure(failure: Option<Failure>) -> Trouble {
    let failure = failure.filter(|failure| !failure.stack_trace.is_empty());
    let failure = failure.unwrap_or_else(|| Failure::new("Flink gave no cause"));
    Trouble { failure: Some(failure.clone()), ..Trouble::new(ErrorType::JobFailure, "Error", failure.summary()) }
}
