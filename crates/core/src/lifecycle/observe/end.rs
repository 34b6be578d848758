//! A job's end. It is stored in the same write as the place of the job's last state, and never
//! before: the JobManager that knows both may be gone a moment later.

use crate::{Freshness, Reason};
use std::time::Duration;

use drey_api::config::Config;
use drey_api::record::Stop;
use drey_api::spec::FlinkSpec;
use drey_api::status::{CommonStatus, ErrorType, JobState};
use drey_api::{FlinkVersion, Time, options};
use drey_flink::ha::HaMode;
use drey_flink::rest::{Completed, JobOverview, JobResult, RestError, read};
use drey_flink::{Failure, Scheduler, keys};

use crate::diff::Comparable;
use crate::ledger::{Ending, Ledger, Lifecycle, SavedState};
use crate::lifecycle::observed::{JobEnd, Observed};
use crate::lifecycle::placement::{HaState, Run};
use crate::lifecycle::reconciler::Reconciler;
use crate::pass::{Flow, Interruption, Pass};
use crate::progress::{Activity, Pace, Progress, Trouble};

/// How long the record of an end may wait for Flink to give its cause, or to confirm it.
const CAUSE_PATIENCE: Duration = Duration::from_mins(1);
const CACHE_MARGIN: Duration = Duration::from_millis(200);

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    pub(super) fn record_end(&mut self, run: &Run<Spec>, job: &JobOverview) -> Flow<Observed> {
        let first_seen =
            self.pass.memory.run.end_seen.filter(|(id, _)| *id == job.jid).map_or(self.pass.now, |(_, at)| at);
        self.pass.memory.run.end_seen = Some((job.jid, first_seen));
        if !job.is_stub() && !self.pass.timer_expired(statistics_are_final_at(first_seen, &run.config)) {
            // The outcome of a stop follows the end by a moment, and makes the statistics needless.
            let pace = if matches!(self.ledger.stop_request(), Some(Stop::Savepoint { .. })) {
                Pace::Poll
            } else {
                Pace::Watch
            };
            return Ok(Observed::Ending(waiting_for_statistics(pace)));
        }

        // The cause is read first, since a JobManager exits a moment after a failed restore. The end
        // cannot wait for the next JobManager, which would not know the job's state.
        let has_failed = job.state() == JobState::Failed;
        let cause = if has_failed { self.cause_of_failure(run, job)? } else { Ok(None) };
        let lacks_cause = has_failed && !matches!(cause, Ok(Some(_)));
        let failure = cause.unwrap_or_else(|error| Some(self.unread_cause(job, &error)));
        let newest = match self.pass.flink(&run.endpoint, read::checkpoints(job.jid))? {
            // A stub has no statistics, and Flink answers 500 for them until it has cleaned up.
            Err(error) if error.is_checkpointing_off() || job.is_stub() => None,
            Err(error) => {
                let message = format!("The job has ended, but its last checkpoint is not known: {error}.");
                let activity = Activity::new(Pace::Poll, Reason::CheckpointNotFound, message);
                return Ok(Observed::Ending(
                    activity.overdue_at(self.pass.readiness_deadline(), "Drey keeps asking.").into(),
                ));
            }
            Ok(statistics) => statistics.newest(),
        };
        if self.may_be_of_a_later_job_manager(newest.as_ref(), run, job, first_seen)? {
            return Ok(Observed::Ending(waiting_for_statistics(Pace::Poll)));
        }
        let could_not_restore = failure.as_ref().map_or(Ok(false), |it| self.shows_that_nothing_ran(it, run, job))?;
        let is_of_main = failure.as_ref().is_some_and(Failure::is_of_main);
        // The adaptive scheduler restores the state after the job's initialization, so any cause may be of its start.
        let cause_says_nothing = lacks_cause || has_failed && Scheduler::of(&run.config) != Scheduler::Default;
        // After a failover, Flink lists an ended job with no tasks, just like a job that never started.
        let may_be_a_failed_start = failure.as_ref().is_some_and(Failure::is_of_initialization)
            || self.placement.is_own() && (is_of_main || cause_says_nothing && !self.may_have_replaced_a_pod()?);
        let may_have_failed_over = job.is_stub()
            && HaMode::of(&run.config).is_on()
            && self.ledger.stop_request().is_none()
            && !may_be_a_failed_start;
        let state = match newest {
            None if could_not_restore => self.ledger.initial_state(),
            None if is_of_main && self.ha_shows_no_checkpoint(run)? => self.ledger.initial_state(),
            None if is_of_main && self.ledger.stop_request().is_none() => {
                self.state_at_failover()?.map_or_else(|| self.final_state(run, job, None), Ok)?
            }
            None if may_have_failed_over => self.state_without_statistics()?,
            _ => self.final_state(run, job, newest.as_ref())?,
        };
        // The cause may yet show that the job never ran.
        let may_learn_more = lacks_cause && state == SavedState::Unlocated && self.ledger.job().start_time.is_none();
        if may_learn_more && !self.pass.timer_expired(first_seen + CAUSE_PATIENCE) {
            let message = "The job has failed. Waiting for Flink to give the cause.";
            return Ok(Observed::Ending(Activity::new(Pace::Watch, Reason::JobEnding, message).into()));
        }
        let was_stopped = newest.is_some_and(|last| last.stopped_the_job);
        let ending = self.ending_of(job, was_stopped);
        self.report_exceptions(run, job)?;

        self.note_job(run, job);
        self.pass.memory.run.end_seen = None;
        if let Ending::Stopped(Stop::Savepoint { format, .. }) = ending {
            self.owe_upgrade_snapshot(&state, format);
        }
        self.ledger.mark_ended(ending, state);
        Ok(Observed::Ended(match ending {
            Ending::Finished => {
                self.ledger.mark_stable();
                JobEnd::Finished
            }
            Ending::Failed => self.report_job_failure(failure),
            Ending::Cancelled(_) | Ending::Stopped(_) => JobEnd::Interrupted,
        }))
    }

    /// Whether the statistics that gave `newest` may have come from another JobManager than `job` did. Without HA,
    /// a later one runs an application's job again. With HA, it has a stub, whose statistics are empty.
    fn may_be_of_a_later_job_manager(
        &self,
        newest: Option<&Completed>,
        run: &Run<Spec>,
        job: &JobOverview,
        end_seen: Time,
    ) -> Flow<bool> {
        let would_mislead = if HaMode::of(&run.config).is_on() { newest.is_none() } else { self.placement.is_own() };
        if job.is_stub() || !would_mislead {
            return Ok(false);
        }
        let reply = self.pass.flink(&run.endpoint, read::job(job.jid))?;
        Ok(reply.map_or(self.pass.now < end_seen + CAUSE_PATIENCE, |job| !job.state.is_terminal() || job.is_stub()))
    }

    /// For a job whose `main` has failed. Before Flink 2.3, that leaves the HA metadata as it was.
    fn ha_shows_no_checkpoint(&self, run: &Run<Spec>) -> Flow<bool> {
        if run.version >= FlinkVersion::V2_3 || self.ledger.job().start_time.is_some() {
            return Ok(false);
        }
        match self.ha_state(&run.config) {
            Err(Interruption::Unknown(_)) => Ok(false),
            state => Ok(state? == HaState::NoCheckpoint),
        }
    }

    /// `was_stopped` if the job's last snapshot is the savepoint of a stop.
    fn ending_of(&self, job: &JobOverview, was_stopped: bool) -> Ending {
        // The request for a stop may have been lost with the record, and a later JobManager cannot tell.
        // To assume a stop would run a stateless job again, so that needs the option to rebuild the status.
        let may_assume_stop = !self.may_drop_state() || self.pass.options.get(&options::REBUILD_STATUS);
        let was_stopped = was_stopped || (job.is_stub() && self.ledger.is_newly_rebuilt() && may_assume_stop);
        let lost_request = (was_stopped && self.ledger.is_newly_rebuilt()).then_some(Stop::Halt);
        match (job.state(), self.ledger.stop_request().or(lost_request)) {
            (JobState::Failed, _) => Ending::Failed,
            (JobState::Canceled, request) => Ending::Cancelled(request),
            // A later JobManager knows only that the job has finished, and not why.
            (_, Some(request @ Stop::Savepoint { .. })) if job.is_stub() => Ending::Stopped(request),
            (_, Some(request)) if was_stopped => Ending::Stopped(request),
            _ => Ending::Finished,
        }
    }

    fn report_job_failure(&mut self, failure: Option<Failure>) -> JobEnd {
        let trouble = job_failure(failure);
        self.pass.report_also(trouble.clone());
        JobEnd::Failed(trouble)
    }

    /// For a job that is known to have failed before it ran, and that Flink no longer lists.
    pub(super) fn record_failed_start(&mut self, failure: Failure) -> Observed {
        self.note_job_state(JobState::Failed);
        self.ledger.mark_ended(Ending::Failed, self.ledger.initial_state());
        Observed::Ended(self.report_job_failure(Some(failure)))
    }

    fn cause_of_failure(&self, run: &Run<Spec>, job: &JobOverview) -> Flow<Result<Option<Failure>, RestError>> {
        let given = self.pass.flink(&run.endpoint, read::job_result(job.jid))?.map(JobResult::failure);
        if matches!(given, Ok(Some(_))) {
            return Ok(given);
        }
        Ok(self.logged_cause(job.jid)?.map_or(given, |logged| Ok(Some(logged))))
    }

    fn unread_cause(&self, job: &JobOverview, error: &RestError) -> Failure {
        let hint = match self.ledger.initial_state() {
            SavedState::At(path) if job.is_stub() => {
                format!(". The job never ran, so check that it can restore {path}")
            }
            _ => String::new(),
        };
        Failure::new(&format!("The cause could not be read: {error}{hint}"))
    }

    fn final_state(&self, run: &Run<Spec>, job: &JobOverview, newest: Option<&Completed>) -> Flow<SavedState> {
        Ok(match newest {
            // Flink deletes the checkpoints of a job that finishes, also one that it has recovered from the HA metadata.
            Some(Completed { path: Some(path), is_savepoint: false, was_restored, .. })
                if job.state() == JobState::Finished && (!was_restored || path.contains(&job.jid.to_string())) =>
            {
                SavedState::Unlocated
            }
            Some(Completed { path: Some(path), .. }) => SavedState::At(path.clone()),
            // With no checkpoint directory, the job was never meant to keep its state.
            Some(Completed { path: None, .. }) => self.ledger.origin(),
            None if self.statistics_are_complete(run, job)? => self.ledger.initial_state(),
            None => self.state_without_statistics()?,
        })
    }

    fn state_without_statistics(&self) -> Flow<SavedState> {
        let never_ran = self.ledger.job().start_time.is_none() && self.has_had_no_task_managers(Freshness::Fresh)?;
        Ok(if never_ran { self.ledger.initial_state() } else { SavedState::Unlocated })
    }

    /// Whether empty statistics mean that the run completed no checkpoint. Those of a stub, and of
    /// an adaptive scheduler that waits for slots, are empty whatever came before.
    pub(crate) fn statistics_are_complete(&self, run: &Run<Spec>, job: &JobOverview) -> Flow<bool> {
        let waits_for_slots = Scheduler::of(&run.config) != Scheduler::Default
            && !matches!(job.state(), JobState::Running | JobState::Finished);
        if !job.is_stub() && !waits_for_slots {
            return Ok(true);
        }
        let was_seen_with_tasks = self.ledger.job().start_time.is_some();
        Ok(!(job.is_stub() && was_seen_with_tasks) && self.placement.has_first_job_manager(self.pass, self.ledger)?)
    }

    pub(super) fn recorded_end(&self) -> JobEnd {
        match self.ledger.lifecycle() {
            Lifecycle::Ended { ending: Ending::Finished, .. } => JobEnd::Finished,
            _ if self.ledger.job().state == Some(JobState::Failed) => {
                JobEnd::Failed(recorded_failure(self.ledger.status()))
            }
            _ => JobEnd::Interrupted,
        }
    }
}

/// Flink may serve statistics from before the end until its cache expires.
pub(super) fn statistics_are_final_at(end_seen: Time, config: &Config) -> Time {
    let cache_time = config.get(&keys::STATISTICS_CACHE_TIME);
    if cache_time.is_zero() { end_seen } else { end_seen + cache_time + CACHE_MARGIN }
}

pub(super) fn waiting_for_statistics(pace: Pace) -> Progress {
    Activity::new(pace, Reason::JobEnding, "The job has ended. Waiting for Flink's final checkpoint statistics.").into()
}

/// A failure lives only in `status.error`, so it stays there whatever else a step has to say.
pub(crate) fn keep_failure(pass: &mut Pass<'_>, ledger: &Ledger<impl FlinkSpec>) {
    if matches!(ledger.lifecycle(), Lifecycle::Ended { ending: Ending::Failed, .. }) {
        pass.report_also(recorded_failure(ledger.status()));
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
    Trouble {
        failure: Some(failure.clone()),
        ..Trouble::new(ErrorType::JobFailure, Reason::JobFailure, failure.summary())
    }
}
