//! Chooses how to stop a live job so that its state reaches the next run.

use std::fmt::Display;
use std::time::Duration;

use drey_api::options;
use drey_api::record::Stop;
use drey_api::status::JobState;
use drey_api::{JobId, Time};
use drey_flink::ha::{self, HaMode};
use drey_flink::keys;
use drey_flink::rest::{JobOverview, read};

use super::goal::{Cause, Goal, Keep};
use super::observe::{Ending, Sight};
use super::{HaFate, HaState, Host, Job, Run};
use crate::facts::Halt;
use crate::ledger::{Carry, State};
use crate::pass::Flow;
use crate::progress::{Activity, MANUAL_RESTORE, Pace, Progress, Trouble};

/// How long a JobManager that is up may stay silent before it is halted unasked.
const SILENCE_BEFORE_HALT: Duration = Duration::from_secs(30);

pub(super) enum Way {
    /// Nothing runs that could still change the state.
    Record(Carry),
    Savepoint(JobId),
    Cancel(JobId),
    /// Stop the JobManager and keep the HA metadata.
    Halt(Halt),
    Wait(Progress),
}

impl Way {
    pub(super) const HALT: Self = Self::Halt(Halt::MayHaveRun);
}

impl<H: Host> Job<'_, '_, H> {
    pub(super) fn stop(&mut self, run: &Run<H::Spec>, sight: &Sight, goal: Goal<H::Spec>) -> Flow<Progress> {
        if goal.cause == Cause::Deletion && !H::OWNS_CLUSTER && matches!(sight, Sight::Unlisted(_) | Sight::Gone) {
            return self.delete_lost_guest(run, sight, goal);
        }
        if let Some(trouble) = self.pause_before_rerun(sight, &goal.cause) {
            return Ok(Progress::Troubled(trouble));
        }
        let way = self.stop_under_way(run, sight, &goal).transpose().unwrap_or_else(|| self.choose(run, sight, &goal));
        if goal.cause == Cause::Deletion && goal.keep == Keep::Savepoint {
            return self.stop_for_deletion(run, sight, goal, way);
        }
        let progress = self.go(run, sight, goal, way?)?;
        // A stop that keeps failing may do so for days, while the job runs on.
        let is_held = progress.trouble().is_some() && self.ledger.stop_intent().is_none() && !self.is_deleting();
        if let (Sight::Active(job), true) = (sight, is_held) {
            self.tend(run, job)?;
        }
        Ok(progress)
    }

    fn choose(&mut self, run: &Run<H::Spec>, sight: &Sight, goal: &Goal<H::Spec>) -> Flow<Way> {
        // The garbage collector is taking the cluster, and would cut a savepoint short.
        let is_collected = H::OWNS_CLUSTER && HaMode::of(&run.config).is_on() && self.pass.is_being_collected();
        if is_collected && sight.running().is_some() && goal.keep == Keep::Savepoint {
            return Ok(Way::Wait(Activity::new(Pace::Watch, "Deleting", "Waiting for the garbage collector.").into()));
        }
        if let Keep::Reset(path) = &goal.keep {
            return Ok(self.way_to_reset(sight, goal, path.as_deref()));
        }
        let way = match sight {
            Sight::Ended(_) => self.way_from_end(run, goal)?,
            Sight::Ending(progress) => Way::Wait(progress.clone()),
            Sight::Active(job) => match job.state() {
                JobState::Running => {
                    let way = self.way_while_running(run, goal, job)?;
                    self.after_a_checkpoint(run, goal, job, way)?
                }
                JobState::Cancelling => Way::Wait(self.cancelling(self.pass.unsettled_since())),
                _ => self.way_while_unwell(run, goal, job)?,
            },
            Sight::Halted { is_down: false, .. } => Way::HALT,
            Sight::Unlisted(_) if !H::OWNS_CLUSTER && goal.keep != Keep::IfAtHand => match self.resumption_point() {
                Some(state) => Way::Record(Carry::Direct(state)),
                None => Way::Wait(Progress::Stalled(self.forgotten())),
            },
            _ => self.way_while_unseen(run, sight, goal)?,
        };
        if matches!(way, Way::Halt(Halt::MayHaveRun))
            && let Some(progress) = self.wait_for_a_name(run, sight)?
        {
            return Ok(Way::Wait(progress));
        }
        Ok(way)
    }

    pub(super) fn way_to_reset(&mut self, sight: &Sight, goal: &Goal<H::Spec>, path: Option<&str>) -> Way {
        if !H::OWNS_CLUSTER {
            match sight {
                Sight::Active(job) => return Way::Cancel(job.jid),
                Sight::Silent(progress) => return Way::Wait(progress.clone()),
                Sight::Broken(trouble) => return Way::Wait(Progress::Troubled(trouble.clone())),
                _ => {}
            }
        }
        // Neither the edit that mends a first deployment, nor any number of restarts, may cost a job
        // that has not run yet its initial savepoint.
        let initial = self.initial_state(&goal.spec);
        let is_owed = match goal.cause {
            Cause::Edit => self.ledger.is_first_deployment(),
            Cause::Recovery | Cause::Failure | Cause::Resume | Cause::ClusterEdit => {
                initial == Carry::Direct(self.ledger.origin())
            }
            Cause::Rollback | Cause::Unhealthy(_) | Cause::Deletion => false,
        };
        let keeps_initial = is_owed && path.is_none() && self.ledger.job().start_time.is_none();
        Way::Record(if keeps_initial { initial } else { Carry::from_path(path) })
    }

    fn way_from_end(&mut self, run: &Run<H::Spec>, goal: &Goal<H::Spec>) -> Flow<Way> {
        let state = self.ledger.stored_state();
        // A `main` that failed leaves the HA metadata as it was, and a later JobManager may use it.
        if self.ledger.job().start_time.is_none() && HaMode::of(&run.config).is_on() {
            if let Some(progress) = self.host.vacate(self.pass, self.ledger, HaFate::Keep)? {
                return Ok(Way::Wait(progress));
            }
            if self.host.ha_state(self.pass, &run.config, self.job_id())? == HaState::Checkpointed {
                return Ok(self.way_by_ha(run, goal, HaState::Checkpointed));
            }
        }
        Ok(match state {
            State::Unlocated if goal.keep == Keep::IfAtHand => Way::Record(Carry::EMPTY),
            State::Unlocated if goal.cause != Cause::Deletion => {
                self.retire_job_manager(&run.config)?;
                let finished = matches!(self.recorded_ending(), Ending::Finished);
                self.unlocated(if finished {
                    "The job has finished, and Flink keeps no checkpoint of a finished job."
                } else {
                    "The job has ended, and Flink could not say where its last checkpoint is."
                })
            }
            state => Way::Record(Carry::Direct(state)),
        })
    }

    fn way_while_running(&mut self, run: &Run<H::Spec>, goal: &Goal<H::Spec>, job: &JobOverview) -> Flow<Way> {
        let can_save = self.savepoint_directory(run).is_some();
        let changes_version = self.host.version(&goal.spec) != run.version;
        if goal.keep == Keep::Savepoint || changes_version && can_save {
            return Ok(Way::Savepoint(job.jid));
        }
        if let Some(way) = self.way_by_checkpoint_age(run, goal, job)? {
            return Ok(way);
        }
        let ha = self.usable_ha(run, goal)?;
        if ha > HaState::Absent && !self.prefers_cancel(goal) {
            let needs_savepoint = can_save && goal.cause == Cause::Edit && !self.ha_follows_the_job(run, job, ha)?;
            return Ok(if needs_savepoint { Way::Savepoint(job.jid) } else { Way::HALT });
        }
        Ok(if goal.keep == Keep::IfAtHand {
            self.way_to_reset(&Sight::Active(job.clone()), goal, None)
        } else if self.checkpoints_survive_a_cancel(run, job)? == Some(true) {
            Way::Cancel(job.jid)
        } else if can_save {
            Way::Savepoint(job.jid)
        } else if ha > HaState::Absent {
            Way::HALT
        } else {
            stalled(
                "The running job retains no checkpoints, so stopping it would lose its state. Set a savepoint \
                 directory, or set `upgradeMode: stateless` for this one upgrade.",
            )
        })
    }

    /// The HA metadata of a job that takes no checkpoints holds only what the job began with. One that
    /// has yet to complete its first is given one try at a savepoint.
    fn ha_follows_the_job(&self, run: &Run<H::Spec>, job: &JobOverview, ha: HaState) -> Flow<bool> {
        let takes_checkpoints = self.checkpoints_survive_a_cancel(run, job)?.is_some();
        Ok(takes_checkpoints && (ha == HaState::Checkpointed || self.pass.memory.failed_attempts.is_some()))
    }

    fn way_by_checkpoint_age(
        &mut self,
        run: &Run<H::Spec>,
        goal: &Goal<H::Spec>,
        job: &JobOverview,
    ) -> Flow<Option<Way>> {
        let limit = self.pass.options.get(&options::MAX_CHECKPOINT_AGE).filter(|_| goal.cause == Cause::Edit);
        let Some(limit) = limit else { return Ok(None) };
        let is_recent = |time: Time| self.pass.now.since(time) <= limit;
        if is_recent(Time::from_millis(job.start_time)) {
            return Ok(None);
        }
        let (newest, pending) = match self.pass.flink(&run.endpoint, read::checkpoints(job.jid))? {
            Err(error) if error.is_checkpointing_off() => (None, None),
            statistics => statistics.map(|s| (s.newest_checkpoint().map(|last| last.time), s.in_progress_since()))?,
        };
        Ok(if newest.is_some_and(is_recent) {
            None
        } else if pending.is_some_and(is_recent) {
            let message = "Waiting for the checkpoint that is under way, since the last one is too old.";
            Some(Way::Wait(Activity::new(Pace::Poll, "CheckpointPending", message).into()))
        } else {
            Some(Way::Savepoint(job.jid))
        })
    }

    /// The job is listed, but is starting, restarting or failing.
    fn way_while_unwell(&mut self, run: &Run<H::Spec>, goal: &Goal<H::Spec>, job: &JobOverview) -> Flow<Way> {
        let waiting = format!("The job is {}, and cannot be stopped with its state until it runs.", job.state());
        // A failing job is about to delete its HA metadata.
        if !self.may_use_checkpoint(run, goal) || job.state() == JobState::Failing {
            return Ok(Way::Wait(self.waiting_to_stop(waiting)));
        }
        let ha = self.usable_ha(run, goal)?;
        if ha > HaState::Absent && !self.prefers_cancel(goal) {
            return Ok(Way::HALT);
        }
        if goal.keep == Keep::IfAtHand {
            return Ok(self.way_to_reset(&Sight::Active(job.clone()), goal, None));
        }
        // A cancel deletes the HA metadata, so Flink has to be able to name the last checkpoint.
        let can_cancel = !job.is_stub()
            && self.checkpoints_survive_a_cancel(run, job)? != Some(false)
            && (self.statistics_are_complete(run, job)? || self.shows_a_checkpoint(run, job)?);
        Ok(match (can_cancel, ha) {
            (true, _) => Way::Cancel(job.jid),
            (false, HaState::Absent) => Way::Wait(self.waiting_to_stop(waiting)),
            (false, _) => Way::HALT,
        })
    }

    /// Flink cannot be asked about the job, or does not know it.
    fn way_while_unseen(&mut self, run: &Run<H::Spec>, sight: &Sight, goal: &Goal<H::Spec>) -> Flow<Way> {
        let is_down = matches!(sight, Sight::Halted { .. } | Sight::Gone);
        let ha = self.host.ha_state(self.pass, &run.config, self.job_id())?;
        let never_started = ha < HaState::Checkpointed
            && match sight {
                _ if self.ledger.job().start_time.is_some() => false,
                Sight::Halted { reason, .. } => *reason == Halt::NeverStarted,
                Sight::Silent(_) | Sight::Broken(_) if self.host.never_started(self.pass)? => true,
                _ => self.is_stuck_before_its_job(run, sight)?,
            };
        if never_started && !is_down {
            return Ok(Way::Halt(Halt::NeverStarted));
        }
        if let Some(way) = self.way_past_unknown_savepoint(sight, goal, ha) {
            return Ok(way);
        }
        if is_down {
            return Ok(match self.ledger.initial_state() {
                origin if never_started && origin != State::Unlocated => Way::Record(Carry::Direct(origin)),
                _ if ha > HaState::Absent => self.way_by_ha(run, goal, ha),
                _ if goal.keep == Keep::IfAtHand => Way::Record(Carry::EMPTY),
                _ => self.unlocated("The JobManager is gone, and HA metadata is not available."),
            });
        }

        // If the job has just ended, only this JobManager knows where its state is.
        let is_a_blip =
            self.pass.memory.silent_since.is_some_and(|since| !self.pass.has_come(since + SILENCE_BEFORE_HALT));
        if self.may_use_checkpoint(run, goal) && !is_a_blip && self.usable_ha(run, goal)? > HaState::Absent {
            return Ok(Way::HALT);
        }
        Ok(match sight {
            _ if goal.keep == Keep::IfAtHand => self.way_to_reset(sight, goal, None),
            Sight::Broken(trouble) if !H::OWNS_CLUSTER => Way::Wait(Progress::Troubled(trouble.clone())),
            Sight::Broken(trouble) if ha == HaState::Absent => {
                self.pass.report_aside(trouble.clone());
                self.unlocated("The JobManager does not come up again, and HA metadata is not available.")
            }
            Sight::Unlisted(_) => {
                let hint = self.state_hint().unwrap_or_default();
                Way::Wait(
                    self.waiting(format!("The JobManager does not list the job, so its state is not known. {hint}")),
                )
            }
            Sight::Silent(progress) => {
                Way::Wait(self.waiting_to_stop(format!("The job's state is not known. {}", progress.describe().1)))
            }
            _ => Way::Wait(self.waiting_to_stop("The JobManager does not start, so the job's state is not known.")),
        })
    }

    /// A stop's savepoint may have completed, and then the HA metadata points to an older state.
    fn way_past_unknown_savepoint(&mut self, sight: &Sight, goal: &Goal<H::Spec>, ha: HaState) -> Option<Way> {
        let (Some(Stop::Savepoint { .. }), true) = (self.ledger.stop_intent(), ha > HaState::Absent) else {
            return None;
        };
        let mut why =
            "The JobManager did not give the savepoint's outcome, so the job's newest state is not known.".to_owned();
        if ha == HaState::Checkpointed {
            if self.pass.options.get(&options::IGNORE_UNKNOWN_SAVEPOINT) {
                return None;
            }
            why = format!(
                "{why} To go on from its last checkpoint, which may repeat output, set `{}`.",
                options::IGNORE_UNKNOWN_SAVEPOINT.key()
            );
        }
        Some(match sight {
            _ if goal.keep == Keep::IfAtHand => self.way_to_reset(sight, goal, None),
            Sight::Halted { .. } | Sight::Gone => self.unlocated(&why),
            // One that starts again knows from its result store whether the job has ended.
            _ => {
                if let Sight::Broken(trouble) = sight {
                    self.pass.report_aside(trouble.clone());
                }
                Way::Wait(self.waiting(why))
            }
        })
    }

    /// No JobManager is left, and the HA metadata holds the job.
    fn way_by_ha(&self, run: &Run<H::Spec>, goal: &Goal<H::Spec>, ha: HaState) -> Way {
        let otherwise = if ha == HaState::Checkpointed { State::Unlocated } else { self.ledger.origin() };
        match (self.ha_reaches(run, &goal.spec), otherwise) {
            (true, otherwise) => Way::Record(Carry::HaMetadata { otherwise }),
            (false, State::Unlocated) => stalled(
                "The job's state is only in its HA metadata, which a new Flink version, HA type or job id cannot \
                 read. Undo that part of the edit until the job runs again.",
            ),
            (false, origin) => Way::Record(Carry::Direct(origin)),
        }
    }

    /// A savepoint upgrade may settle for a checkpoint when the job cannot take a savepoint.
    pub(super) fn may_use_checkpoint(&self, run: &Run<H::Spec>, goal: &Goal<H::Spec>) -> bool {
        goal.keep != Keep::Savepoint
            || goal.cause != Cause::Deletion
                && (self.pass.options.get(&options::LAST_STATE_FALLBACK)
                    || self.host.version(&goal.spec) != run.version)
    }

    fn prefers_cancel(&self, goal: &Goal<H::Spec>) -> bool {
        goal.cause == Cause::Edit && self.pass.options.get(&options::LAST_STATE_BY_CANCEL)
    }

    pub(super) fn ha_reaches(&self, run: &Run<H::Spec>, next: &H::Spec) -> bool {
        let versions = (run.version, self.host.version(next));
        ha::carries_over((&run.config, versions.0), (&self.host.config(self.pass, next), versions.1))
    }

    /// What the HA metadata holds that the next run could read.
    fn usable_ha(&self, run: &Run<H::Spec>, goal: &Goal<H::Spec>) -> Flow<HaState> {
        if self.ha_reaches(run, &goal.spec) {
            self.host.ha_state(self.pass, &self.host.config(self.pass, &goal.spec), self.job_id())
        } else {
            Ok(HaState::Absent)
        }
    }

    /// `None` if the job takes no checkpoints.
    fn checkpoints_survive_a_cancel(&self, run: &Run<H::Spec>, job: &JobOverview) -> Flow<Option<bool>> {
        match self.pass.flink(&run.endpoint, read::checkpoint_settings(job.jid))? {
            Err(error) if error.is_checkpointing_off() => Ok(None),
            settings => Ok(settings.map(|s| s.are_periodic().then(|| s.survive_a_cancel()))?),
        }
    }

    fn shows_a_checkpoint(&self, run: &Run<H::Spec>, job: &JobOverview) -> Flow<bool> {
        Ok(self
            .pass
            .flink(&run.endpoint, read::checkpoints(job.jid))?
            .is_ok_and(|statistics| statistics.newest().is_some()))
    }

    /// The current spec's, so that an edit can supply or mend it.
    pub(super) fn savepoint_directory(&self, run: &Run<H::Spec>) -> Option<String> {
        self.pass.options.get(&keys::SAVEPOINT_DIR).or_else(|| run.config.get(&keys::SAVEPOINT_DIR))
    }

    fn waiting_to_stop(&self, message: impl Display) -> Progress {
        self.waiting(format!("{message} With HA, `upgradeMode: last-state` needs no savepoint."))
    }

    fn waiting(&self, message: String) -> Progress {
        let advice = "To go on from a snapshot, set `job.initialSavepointPath` and change \
                      `job.savepointRedeployNonce`. To drop the state, set `upgradeMode: stateless`.";
        let deadline = self.pass.unsettled_since() + Duration::from_mins(1);
        Activity::new(Pace::Poll, "UpgradeWaiting", message).overdue_at(deadline, advice).into()
    }

    fn unlocated(&self, why: &str) -> Way {
        Way::Wait(Progress::Stalled(self.manual_restore("UpgradeFailed", why)))
    }

    /// Tools match on the second sentence, which is the Java operator's.
    pub(super) fn manual_restore(&self, reason: &str, why: &str) -> Trouble {
        let hint = self.state_hint().map(|hint| format!(" {hint}")).unwrap_or_default();
        Trouble::upgrade(
            reason,
            format!(
                "{why} {MANUAL_RESTORE} Set `job.initialSavepointPath` and change \
                 `job.savepointRedeployNonce`, or set `upgradeMode: stateless` to start empty.{hint}"
            ),
        )
    }

    /// Where a person would look for the job's newest state.
    pub(super) fn state_hint(&self) -> Option<String> {
        let (job, directory) = (self.job_id()?, self.pass.options.get(&keys::CHECKPOINT_DIR)?);
        let short: String = job.to_string().chars().take(6).collect();
        let savepoints = self.pass.options.get(&keys::SAVEPOINT_DIR);
        let savepoints = savepoints.map(|dir| format!(" or {}/savepoint-{short}-*", dir.trim_end_matches('/')));
        let start = match self.ledger.initial_state() {
            State::At(path) => format!(" If there is none, it is {path}."),
            State::Empty | State::Unlocated => String::new(),
        };
        Some(format!(
            "The newest state is the newest of {}/{job}/chk-*{}.{start}",
            directory.trim_end_matches('/'),
            savepoints.unwrap_or_default()
        ))
    }
}

fn stalled(message: &str) -> Way {
    Way::Wait(Progress::Stalled(Trouble::upgrade("UpgradeFailed", message)))
}
