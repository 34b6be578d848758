//! Answers the questions of the stop table.

use std::time::Duration;

use drey_api::config::Config;
use drey_api::record::{Start, Stop};
use drey_api::status::JobState;
use drey_api::{Time, options};
use drey_flink::ha::{self, HaMode};
use drey_flink::rest::{JobOverview, read};
use drey_flink::{Role, keys};

use super::table::{Condition, Fact};
use crate::Freshness;
use crate::diff::Comparable;
use crate::facts::{Halt, PodProblem};
use crate::ledger::SavedState;
use crate::lifecycle::goal::{Cause, Goal, Keep};
use crate::lifecycle::observe::knows_job;
use crate::lifecycle::observed::{JobEnd, Observed};
use crate::lifecycle::placement::{HaState, Run};
use crate::lifecycle::reconciler::Reconciler;
use crate::pass::Flow;

/// How long a JobManager that is up may stay silent before it is halted.
const SILENCE_BEFORE_HALT: Duration = Duration::from_secs(30);
const TIME_FOR_MAIN: Duration = Duration::from_mins(1);

/// The last checkpoint, held against the limit on its age for a last-state upgrade.
#[derive(PartialEq, Eq)]
enum CheckpointAge {
    Acceptable,
    TooOld { next_is_under_way: bool },
}

pub(super) fn condition(observed: &Observed) -> Condition {
    match observed {
        Observed::Active(job) => match job.state() {
            JobState::Running => Condition::Running,
            JobState::Failing => Condition::Failing,
            JobState::Cancelling => Condition::Cancelling,
            _ => Condition::NotRunning,
        },
        Observed::Serving => Condition::Running,
        Observed::Ending(_) => Condition::Ending,
        Observed::Ended(_) => Condition::Ended,
        Observed::Silent(_) => Condition::Silent,
        Observed::Broken(_) => Condition::Broken,
        Observed::Unlisted(_) => Condition::Unlisted,
        Observed::Halted { is_down: false, .. } => Condition::Halting,
        Observed::Halted { is_down: true, .. } | Observed::Gone => Condition::Down,
    }
}

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    pub(super) fn holds(&mut self, fact: Fact, run: &Run<Spec>, observed: &Observed, goal: &Goal<Spec>) -> Flow<bool> {
        Ok(match (fact, observed) {
            (Fact::WantsReset, _) => matches!(goal.keep, Keep::Reset(_)),
            (Fact::WantsSavepoint, _) => goal.keep == Keep::Savepoint,
            (Fact::StateIsOptional, _) => goal.keep == Keep::BestEffort,
            (Fact::IsEdit, _) => goal.cause == Cause::Edit,
            (Fact::IsDeletion, _) => goal.cause == Cause::Deletion,
            (Fact::ChangesVersion, _) => self.placement.version(&goal.spec) != run.version,
            (Fact::PrefersCancel, _) => {
                goal.cause == Cause::Edit && self.pass.options.get(&options::LAST_STATE_BY_CANCEL)
                    || self.held_launch(goal)?.is_some()
            }
            (Fact::CheckpointWillDo, _) => self.may_use_checkpoint(run, goal),

            (Fact::HasJob, _) => self.ledger.has_job(),
            (Fact::HasOwnCluster, _) => self.placement.is_own(),
            (Fact::ClusterIsCollected, _) => {
                self.placement.is_own() && HaMode::of(&run.config).is_on() && self.pass.is_being_collected()
            }
            (Fact::HasSavepointDirectory, _) => self.savepoint_directory(&run.config).is_some(),
            (Fact::StartedWarmUnseen, _) => {
                self.ledger.launched().is_some_and(|it| it.start == Start::Warm)
                    && self.ledger.job().start_time.is_none()
            }
            (Fact::NeverRan, _) => self.never_ran(run, observed)?,
            (Fact::IsUnseenAndNotInHa, _) => {
                self.is_unseen_with_ha(&run.config) && !self.has_any_job_in_ha(&run.config)?
            }
            (Fact::PodIsUnready, _) => self.own_cluster(Freshness::Fresh)?.is_some_and(|cluster| {
                let mut problems = cluster.pods_of(Role::JobManager).filter_map(|pod| pod.problem.as_deref());
                problems.any(|problem| problem.reason == PodProblem::NOT_READY)
            }),
            (Fact::JobManagerLingers, _) => self.has_job_manager_pod()?,
            (Fact::ClusterIsGone, _) => {
                self.own_cluster(Freshness::Fresh)?.is_some_and(|cluster| cluster.job_manager.is_none())
                    && !self.has_job_manager_pod()?
            }
            (Fact::SilenceIsBrief, _) => {
                let silent_since = self.pass.memory.run.silent_since;
                silent_since.is_some_and(|since| !self.pass.timer_expired(since + SILENCE_BEFORE_HALT))
            }

            (Fact::HaHoldsJob, _) => self.ha_state(&run.config)? > HaState::Absent,
            (Fact::HaHoldsCheckpoint, _) => self.ha_state(&run.config)? == HaState::Checkpointed,
            (Fact::HaCarriesOver, _) => self.ha_carries_over(run, &goal.spec),
            (Fact::HaIsUsable, _) => self.leads_to_the_state(self.usable_ha(run, goal)?),
            (Fact::EndedBeforeItsTasks, _) => self.ended_before_its_tasks(run),
            (Fact::SavepointOutcomeIsUnknown, _) => self.savepoint_outcome_is_unknown(run)?,

            (Fact::HasFinished, _) => matches!(observed, Observed::Ended(JobEnd::Finished)),
            (Fact::FinalStateIsKnown, _) => self.ledger.stored_state() != SavedState::Unlocated,
            (Fact::OriginIsPath, _) => self.ledger.origin() != SavedState::Unlocated,
            (Fact::OriginIsKnown, _) => self.ledger.initial_state() != SavedState::Unlocated,
            (Fact::CanSearch, _) => self.possible_search(&run.config, run.version).is_some(),
            (Fact::HasLeftHa, _) => self.has_left_ha(run)?,
            (Fact::WillStayUnlisted, _) => self.will_stay_unlisted(run)?,

            (Fact::NothingNamesTheState, Observed::Active(job)) => {
                self.ledger.initial_state() == SavedState::Unlocated
                    && self.ha_state(&run.config)? != HaState::Checkpointed
                    && !self.shows_a_checkpoint(run, job)?
            }
            (Fact::CheckpointIsTooOld, Observed::Active(job)) => {
                self.checkpoint_age(run, goal, job)? != CheckpointAge::Acceptable
            }
            (Fact::CheckpointIsUnderWay, Observed::Active(job)) => {
                self.checkpoint_age(run, goal, job)? == CheckpointAge::TooOld { next_is_under_way: true }
            }
            (Fact::RetainsCheckpoints, Observed::Active(job)) => {
                self.checkpoints_survive_a_cancel(run, job)? == Some(true)
            }
            (Fact::CancelWouldNameCheckpoint, Observed::Active(job)) => {
                !job.is_stub()
                    && self.checkpoints_survive_a_cancel(run, job)? != Some(false)
                    && (self.statistics_are_complete(run, job)? || self.shows_a_checkpoint(run, job)?)
            }
            (Fact::HaFollowsTheJob, Observed::Active(job)) => {
                let has_tried_savepoint = self.pass.memory.retries.attempts.is_some();
                self.checkpoints_survive_a_cancel(run, job)?.is_some()
                    && (has_tried_savepoint || self.usable_ha(run, goal)? == HaState::Checkpointed)
            }
            // Only Flink knows these, and it does not list the job.
            (
                Fact::NothingNamesTheState
                | Fact::CheckpointIsTooOld
                | Fact::CheckpointIsUnderWay
                | Fact::RetainsCheckpoints
                | Fact::CancelWouldNameCheckpoint
                | Fact::HaFollowsTheJob,
                _,
            ) => false,
        })
    }

    /// A savepoint upgrade may settle for a checkpoint when the job cannot take a savepoint.
    pub(crate) fn may_use_checkpoint(&self, run: &Run<Spec>, goal: &Goal<Spec>) -> bool {
        let has_fallback =
            self.pass.options.get(&options::LAST_STATE_FALLBACK) || self.placement.version(&goal.spec) != run.version;
        goal.keep != Keep::Savepoint || (goal.cause != Cause::Deletion && has_fallback)
    }

    pub(crate) fn ha_carries_over(&self, run: &Run<Spec>, next: &Spec) -> bool {
        let next_config = self.placement.config(self.pass, next);
        ha::carries_over((&run.config, run.version), (&next_config, self.placement.version(next)))
    }

    /// The current spec's directory comes first, so that an edit can supply or fix it.
    pub(crate) fn savepoint_directory(&self, of_the_run: &Config) -> Option<String> {
        self.pass.options.get(&keys::SAVEPOINT_DIR).or_else(|| of_the_run.get(&keys::SAVEPOINT_DIR))
    }

    pub(super) fn ended_before_its_tasks(&self, run: &Run<Spec>) -> bool {
        self.ledger.job().start_time.is_none() && HaMode::of(&run.config).is_on()
    }

    fn never_ran(&self, run: &Run<Spec>, observed: &Observed) -> Flow<bool> {
        if self.ha_state(&run.config)? == HaState::Checkpointed || self.ledger.job().start_time.is_some() {
            return Ok(false);
        }
        match observed {
            Observed::Halted { reason: Halt::NeverStarted | Halt::BeforeItsJob, .. } => Ok(true),
            Observed::Halted { .. } => self.has_had_no_task_managers(Freshness::Fresh),
            Observed::Silent(_) | Observed::Broken(_) if self.job_manager_never_started()? => Ok(true),
            _ => self.is_stuck_before_its_job(run, observed),
        }
    }

    fn has_left_ha(&self, run: &Run<Spec>) -> Flow<bool> {
        let rests_on_ha = self.ledger.origin() == SavedState::Unlocated && self.ledger.known_checkpoint().is_some();
        let was_in_ha = HaMode::of(&run.config).is_on() && (self.ledger.job().start_time.is_some() || rests_on_ha);
        Ok(was_in_ha && self.ha_state(&run.config)? == HaState::Absent)
    }

    fn will_stay_unlisted(&mut self, run: &Run<Spec>) -> Flow<bool> {
        let Some((cluster, job)) = self.placement.own().zip(self.job_id()) else { return Ok(false) };
        // A standby that has just become the leader is old enough, and has yet to recover the job from its plan.
        if knows_job(self.pass, &run.endpoint, job)?? || cluster.has_plan_in_ha(self.pass, &run.config)? {
            return Ok(false);
        }
        // If somebody else has deleted the HA metadata, `main` starts the job again.
        let pods = self.own_cluster(Freshness::Fresh)?.into_iter().flat_map(|it| it.pods_of(Role::JobManager));
        let last_start = pods.map(|pod| pod.started_at.unwrap_or(pod.created)).max();
        Ok(last_start.is_some_and(|start| self.pass.timer_expired(start + TIME_FOR_MAIN)))
    }

    fn savepoint_outcome_is_unknown(&self, run: &Run<Spec>) -> Flow<bool> {
        let is_requested = matches!(self.ledger.stop_request(), Some(Stop::Savepoint { .. }));
        Ok(match self.ha_state(&run.config)? {
            HaState::Absent => false,
            HaState::NoCheckpoint => is_requested,
            HaState::Checkpointed => is_requested && !self.pass.options.get(&options::IGNORE_UNKNOWN_SAVEPOINT),
        })
    }

    /// A job with no checkpoint is where it started, and only the status says where that is.
    pub(super) fn leads_to_the_state(&self, ha: HaState) -> bool {
        match ha {
            HaState::Absent => false,
            HaState::NoCheckpoint => self.ledger.origin() != SavedState::Unlocated,
            HaState::Checkpointed => true,
        }
    }

    /// What the HA metadata holds that the next run could read.
    fn usable_ha(&self, run: &Run<Spec>, goal: &Goal<Spec>) -> Flow<HaState> {
        if self.ha_carries_over(run, &goal.spec) {
            self.ha_state(&self.placement.config(self.pass, &goal.spec))
        } else {
            Ok(HaState::Absent)
        }
    }

    fn checkpoint_age(&self, run: &Run<Spec>, goal: &Goal<Spec>, job: &JobOverview) -> Flow<CheckpointAge> {
        let limit = self.pass.options.get(&options::MAX_CHECKPOINT_AGE).filter(|_| goal.cause == Cause::Edit);
        let is_recent = |time: Time| limit.is_none_or(|limit| self.pass.now.since(time) <= limit);
        if is_recent(Time::from_millis(job.start_time)) {
            return Ok(CheckpointAge::Acceptable);
        }
        let (newest, pending) = match self.pass.flink(&run.endpoint, read::checkpoints(job.jid))? {
            Err(error) if error.is_checkpointing_off() => (None, None),
            statistics => statistics.map(|s| (s.newest_checkpoint().map(|last| last.time), s.in_progress_since()))?,
        };
        Ok(if newest.is_some_and(is_recent) {
            CheckpointAge::Acceptable
        } else {
            CheckpointAge::TooOld { next_is_under_way: pending.is_some_and(is_recent) }
        })
    }

    /// `None` if the job takes no checkpoints.
    fn checkpoints_survive_a_cancel(&self, run: &Run<Spec>, job: &JobOverview) -> Flow<Option<bool>> {
        match self.pass.flink(&run.endpoint, read::checkpoint_settings(job.jid))? {
            Err(error) if error.is_checkpointing_off() => Ok(None),
            settings => Ok(settings.map(|s| s.are_periodic().then(|| s.survive_a_cancel()))?),
        }
    }

    fn shows_a_checkpoint(&self, run: &Run<Spec>, job: &JobOverview) -> Flow<bool> {
        let statistics = self.pass.flink(&run.endpoint, read::checkpoints(job.jid))?;
        Ok(statistics.is_ok_and(|statistics| statistics.newest().is_some()))
    }
}
