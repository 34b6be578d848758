//! Stops a run for a goal, and ends in the write-ahead.
//!
//! [`table`] chooses the method from [`facts`]. [`requests`] stores each request before it is sent.

mod facts;
mod last_checkpoint;
mod messages;
mod requests;
pub(super) mod step;
mod table;

use drey_api::Digest;
use drey_api::record::Stop;
use drey_api::spec::DesiredState;
use drey_flink::ha::HaMode;
use drey_flink::rest::Command;
use step::StopStep;
use table::{Awaited, Method, Obstacle, Source};

use super::goal::{Cause, Goal, Keep};
use super::observed::Observed;
use super::placement::{HaFate, Run};
use super::reconciler::{Reconciler, wanted_state};
use super::search::Finding;
use super::warm::Warmth;
use super::{restart, rollback};
use crate::diff::Comparable;
use crate::facts::Halt;
use crate::ledger::{Next, Restore, SavedState};
use crate::pass::Flow;
use crate::progress::{Progress, Trouble};
use crate::{Component, Event, Reason};

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    pub(super) fn stop(&mut self, run: &Run<Spec>, observed: &Observed, goal: Goal<Spec>) -> Flow<Progress> {
        let is_lost = matches!(observed, Observed::Unlisted(_) | Observed::Gone);
        if goal.cause == Cause::Deletion && !self.placement.is_own() && is_lost {
            return self.delete_lost_session_job(run, observed, goal);
        }
        if let Some(trouble) = self.pause_before_rerun(observed, &goal.cause) {
            return Ok(Progress::Troubled(trouble));
        }
        let under_way = self.follow_request(run, observed, &goal).transpose();
        let step = under_way.unwrap_or_else(|| self.choose_step(run, observed, &goal));
        if goal.cause == Cause::Deletion && goal.keep == Keep::Savepoint {
            return self.stop_for_deletion(run, observed, goal, step);
        }
        let progress = self.take_step(run, observed, goal, step?)?;
        // A stop that keeps failing may do so for days, while the job runs on.
        let is_held = progress.trouble().is_some() && self.ledger.stop_request().is_none() && !self.is_deleting();
        if is_held && let Observed::Active(job) = observed {
            self.do_chores(run, job)?;
        }
        Ok(progress)
    }

    /// Why a job that others keep ending is not started again yet.
    fn pause_before_rerun(&mut self, observed: &Observed, cause: &Cause) -> Option<Trouble> {
        let what = match (cause, observed) {
            (Cause::Resume, Observed::Ended(_)) if self.ledger.stop_request().is_none() => {
                "The job was cancelled from outside"
            }
            (Cause::Recovery, Observed::Gone) => "The JobManager Deployment was deleted",
            (Cause::Recovery, Observed::Unlisted(_)) => "The session cluster forgot the job",
            _ => return None,
        };
        restart::paused(self.pass, self.ledger, what)
    }

    fn choose_step(&mut self, run: &Run<Spec>, observed: &Observed, goal: &Goal<Spec>) -> Flow<StopStep> {
        // A later JobManager may still use the HA metadata, so the table may read it only once none is left.
        let keeps_state = !matches!(goal.keep, Keep::Reset(_));
        if keeps_state
            && matches!(observed, Observed::Ended(_))
            && self.ended_before_its_tasks(run)
            && let Some(progress) = self.retire_cluster(HaFate::Keep)?
        {
            return Ok(StopStep::Wait(progress));
        }
        let method = table::choose(facts::condition(observed), |fact| self.holds(fact, run, observed, goal))?;
        if matches!(method, Method::Halt | Method::Cancel)
            && let Some(job) = observed.running()
            && let Some(progress) = self.take_last_checkpoint(run, goal, job)?
        {
            return Ok(StopStep::Wait(progress));
        }
        Ok(match method {
            Method::Savepoint => StopStep::Savepoint,
            Method::Cancel => StopStep::Cancel,
            Method::Halt => {
                self.wait_for_checkpoint_path(run, observed)?.map_or(StopStep::Halt(Halt::MayHaveRun), StopStep::Wait)
            }
            Method::HaltUnstarted => StopStep::Halt(Halt::BeforeItsJob),
            Method::Discard => self.discard(observed, goal),
            Method::Record(source) => StopStep::Record(self.restore_from(source)),
            // A Deployment that was replaced without its files would keep its pod for ever.
            Method::Wait(Awaited::LastPod) if let Some(progress) = self.remove_job_managers()? => {
                StopStep::Wait(progress)
            }
            Method::Wait(awaited) => StopStep::Wait(self.describe_wait(awaited, run, observed)?),
            Method::Refuse(obstacle) => {
                if obstacle == Obstacle::NoFinalState {
                    self.retire_job_manager(&run.config)?;
                }
                StopStep::Wait(Progress::Stalled(self.describe_obstacle(obstacle, None, run, observed)?))
            }
            Method::Search(obstacle) => self.search_or_refuse(obstacle, run, observed, goal)?,
        })
    }

    fn search_or_refuse(
        &mut self,
        obstacle: Obstacle,
        run: &Run<Spec>,
        observed: &Observed,
        goal: &Goal<Spec>,
    ) -> Flow<StopStep> {
        Ok(match self.search_storage(&run.config, run.version, &goal.spec)? {
            Finding::Pending(progress) => StopStep::Wait(progress),
            Finding::Found(state) => StopStep::Record(Restore::Direct(state)),
            Finding::Nothing(_)
                if obstacle == Obstacle::Forgotten
                    && let Some(state) = self.resumption_point() =>
            {
                StopStep::Record(Restore::Direct(state))
            }
            Finding::Nothing(search) => {
                StopStep::Wait(Progress::Stalled(self.describe_obstacle(obstacle, search, run, observed)?))
            }
        })
    }

    fn restore_from(&self, source: Source) -> Restore {
        match source {
            Source::StoredState => Restore::Direct(self.ledger.stored_state()),
            Source::Origin => Restore::Direct(self.ledger.initial_state()),
            Source::HaMetadata => Restore::HaMetadata { otherwise: SavedState::Unlocated },
        }
    }

    /// The next step for a run whose state is given up.
    pub(super) fn discard(&self, observed: &Observed, goal: &Goal<Spec>) -> StopStep {
        match observed {
            // Removing the cluster ends the job.
            _ if self.placement.is_own() => {}
            Observed::Active(_) => return StopStep::Cancel,
            Observed::Silent(progress) => return StopStep::Wait(progress.clone()),
            Observed::Broken(trouble) => return StopStep::Wait(Progress::Troubled(trouble.clone())),
            _ => {}
        }
        if let Keep::Reset(Some(path)) = &goal.keep {
            return StopStep::Record(Restore::from_path(Some(path)));
        }
        // A job that has not run yet keeps its initial savepoint, through the edit that fixes its first
        // deployment and through any number of restarts.
        let first = self.first_restore(&goal.spec);
        let is_still_first = match goal.cause {
            Cause::Edit => self.ledger.is_first_deployment(),
            Cause::Recovery | Cause::Failure | Cause::Resume | Cause::ClusterEdit | Cause::Move => {
                first == Restore::Direct(self.ledger.origin())
            }
            Cause::Rollback | Cause::Unhealthy(_) | Cause::Deletion => false,
        };
        StopStep::Record(if is_still_first && self.ledger.job().start_time.is_none() { first } else { Restore::EMPTY })
    }

    pub(super) fn take_step(
        &mut self,
        run: &Run<Spec>,
        observed: &Observed,
        goal: Goal<Spec>,
        step: StopStep,
    ) -> Flow<Progress> {
        let begins_stop = match step {
            StopStep::Wait(_) => false,
            StopStep::Record(_) => matches!(observed, Observed::Active(_)),
            StopStep::Halt(_) => !matches!(observed, Observed::Halted { .. }),
            StopStep::Savepoint | StopStep::Cancel => self.ledger.stop_request().is_none(),
        };
        if begins_stop && observed.running().is_some() {
            self.pass.memory.figures.stopped_at = Some(self.pass.now);
        }
        let progress = match (step, observed) {
            (StopStep::Wait(progress), Observed::Ended(_)) => progress,
            (StopStep::Wait(progress), _) => {
                // The stop may be waiting for a cluster that is still paused.
                self.resume_start();
                progress
            }
            (StopStep::Halt(reason), _) => self.request_halt(run, observed, reason)?,
            (StopStep::Savepoint, Observed::Active(job)) => self.request_savepoint(run, job, &goal),
            (StopStep::Cancel, Observed::Active(job)) => self.request_cancel(run, job),
            (StopStep::Savepoint | StopStep::Cancel, _) => unreachable!("only a job that Flink lists is asked to stop"),
            (StopStep::Record(restore), _) => {
                let warm = match self.warmth(run, observed, (&goal, &restore))? {
                    Warmth::Pending(progress) => return Ok(progress),
                    Warmth::Warm(start) => Some(start),
                    Warmth::Cold => None,
                };
                self.announce(run, &goal, begins_stop);
                self.warn_of_unknown_savepoint(&restore);
                // The cluster is about to go. The cancel only lets Flink clean up its files first.
                if let Observed::Active(job) = observed {
                    let cancel = || run.send(Command::Cancel { job: job.jid });
                    self.pass.attempt(Digest::derive(&[&"discard", &job.jid]), cancel);
                }
                let progress = self.record_stop(goal, restore);
                self.ledger.set_warm_start(warm);
                return Ok(progress);
            }
        };
        if begins_stop && progress.trouble().is_none() {
            self.announce(run, &goal, true);
        }
        Ok(progress)
    }

    /// The write-ahead after a run: to `Starting`, or to `Suspending`.
    pub(super) fn record_stop(&mut self, goal: Goal<Spec>, restore: Restore) -> Progress {
        let Goal { cause, spec, keep } = goal;
        // Every automatic restart counts, also a `Resume`: that is the cause once an unhealthy job has been halted.
        if !matches!(cause, Cause::Edit | Cause::Rollback | Cause::Deletion | Cause::Move) {
            restart::count(self.pass);
        }
        let is_retry = !matches!(cause, Cause::Edit | Cause::Rollback) && !self.ledger.is_stable();
        let first_tried = &mut self.pass.memory.retries.first_tried;
        *first_tried = is_retry.then(|| first_tried.unwrap_or(self.ledger.changed_at()));
        if cause == Cause::Rollback {
            let why = self.pass.memory.run.rollback_cause.take().map(String::from);
            self.pass.emit(rollback::event(why.as_deref()));
            self.ledger.set_rollback_cause(why);
        }
        self.report_state_left_behind(&cause, &keep);
        self.pass.clear_job_failure(self.ledger.status().error.as_deref());
        let then = if cause == Cause::Edit { wanted_state(&spec) } else { DesiredState::Running };
        let next = match cause {
            Cause::Edit => Next::Spec(spec),
            Cause::Rollback => Next::Stable,
            _ => self.ledger.same_release(spec),
        };
        let progress = self.write_ahead(next, restore, then);
        if matches!(keep, Keep::Reset(Some(_))) {
            self.ledger.forbid_rollback();
        }
        progress
    }

    /// Once the record has gone on, nothing else has the id under which the job's checkpoints are stored.
    fn report_state_left_behind(&mut self, cause: &Cause, keep: &Keep) {
        let is_left = matches!((cause, keep), (Cause::Deletion, Keep::Reset(_)) | (_, Keep::Reset(Some(_))))
            && self.ledger.job().start_time.is_some()
            && !self.may_drop_state()
            && !(*cause == Cause::Deletion && self.wants_savepoint());
        if let Some(hint) = self.state_hint().filter(|_| is_left) {
            let message =
                format!("The job is stopped with no savepoint, and its checkpoints stay if Flink retains them. {hint}");
            self.pass.emit(Event::normal(Component::Operator, Reason::StateLeftBehind, message));
        }
    }

    fn warn_of_unknown_savepoint(&mut self, restore: &Restore) {
        if let (Restore::HaMetadata { .. }, Some(Stop::Savepoint { .. })) = (restore, self.ledger.stop_request()) {
            let message = "The JobManager went before it gave the savepoint's outcome. The job goes on from its last \
                           checkpoint, so if the savepoint completed, the output between the two is repeated.";
            self.pass.emit(Event::warning(Component::Job, Reason::SavepointUnknown, message));
        }
    }

    fn announce(&mut self, run: &Run<Spec>, goal: &Goal<Spec>, stops_the_job: bool) {
        let event = match &goal.cause {
            Cause::Recovery if !self.ledger.has_job() && !HaMode::of(&run.config).is_on() => {
                let message = "The cluster is recreated. It had no high availability, so it has forgotten its jobs.";
                Event::warning(Component::Job, Reason::RecoverDeployment, message)
            }
            Cause::Recovery => Event::warning(Component::Job, Reason::RecoverDeployment, "Recovering lost deployment"),
            Cause::Unhealthy(verdict) => {
                self.announce_cold_restart();
                Event::warning(Component::Job, Reason::RestartUnhealthyJob, verdict)
            }
            Cause::Edit | Cause::ClusterEdit | Cause::Rollback if stops_the_job => {
                Event::normal(Component::JobManager, Reason::Suspended, "Suspending existing deployment.")
            }
            _ => return,
        };
        self.pass.emit(event);
    }
}
