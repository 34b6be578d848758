//! The deletion of a resource. It either ends, or the status says why it waits.

use drey_api::TriggerId;
use drey_api::options::{DELETION_SAVEPOINT_TIMEOUT, SAVEPOINT_ON_DELETION};
use drey_api::record::Stop;
use drey_api::spec::DesiredState;
use drey_api::status::JobState;
use drey_flink::ha::HaMode;
use drey_flink::{Object, ObjectKind};
use serde_json::json;

use super::goal::{Cause, Goal, Keep};
use super::observed::{JobEnd, Observed};
use super::placement::{HaFate, HaState, Run};
use super::reconciler::Reconciler;
use super::stop::step::StopStep;
use crate::diff::Comparable;
use crate::facts::{Admission, wants_deletion_savepoint};
use crate::ledger::{Lifecycle, Restore, SavedState};
use crate::pass::{Flow, Interruption};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{Component, Event, Reason};

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    pub(super) fn deletion_goal(&self, run: &Run<Spec>) -> Goal<Spec> {
        let keep = if self.wants_savepoint() { Keep::Savepoint } else { Keep::Reset(None) };
        Goal { cause: Cause::Deletion, spec: run.spec.clone(), keep }
    }

    pub(super) fn wants_savepoint(&self) -> bool {
        self.ledger.has_job() && wants_deletion_savepoint(&self.pass.options)
    }

    /// A deletion goes on while the status is refused, so an earlier process may have sent a stop that it
    /// could not store.
    pub(super) fn recall_unstored_stop(&mut self, run: &Run<Spec>) {
        let was_refused =
            self.ledger.status().error.as_deref().and_then(Reason::of_error) == Some(Reason::StatusRefused);
        let was_refused_before_restart = was_refused && self.pass.memory.writes.failures.is_none();
        if was_refused_before_restart
            && self.is_deleting()
            && self.wants_savepoint()
            && matches!(self.ledger.lifecycle(), Lifecycle::Running { .. })
            && let Some(job) = self.job_id().filter(|_| self.savepoint_directory(&run.config).is_some())
        {
            // This same step asks Flink about the trigger, so its id must not depend on the time.
            let trigger = TriggerId::derive(&[&job, &self.pass.metadata.resource_version]);
            self.ledger.set_stop_request(Some(self.savepoint_request(trigger, &Cause::Deletion, None)));
        }
    }

    /// Takes `step` toward the deletion's savepoint, unless it is time to give that savepoint up.
    pub(super) fn stop_for_deletion(
        &mut self,
        run: &Run<Spec>,
        observed: &Observed,
        goal: Goal<Spec>,
        step: Flow<StopStep>,
    ) -> Flow<Progress> {
        if matches!(observed, Observed::Gone)
            && let Some(state) = self.unrecorded_savepoint()?
        {
            return Ok(self.record_stop(goal, Restore::Direct(state)));
        }
        // A store that never answers again must not keep the timeout from ending the deletion.
        let step = match step {
            Err(Interruption::Unknown(why)) if !self.gives_up_savepoint()? => return Err(Interruption::Unknown(why)),
            Err(Interruption::Unknown(_)) => return self.abandon_savepoint(run, observed, goal),
            step => step?,
        };
        // The job was recovered for its savepoint, and has failed. Another recovery would be a loop.
        if matches!(
            (&step, observed),
            (StopStep::Record(Restore::HaMetadata { .. }), Observed::Ended(JobEnd::Failed(_)))
        ) && !self.gives_up_savepoint()?
        {
            return Ok(Progress::Stalled(blocked("the job fails as it starts")));
        }
        let is_on_course = match (&step, observed) {
            // The job has ended, never ran, or can be recovered from its HA metadata.
            (StopStep::Record(_) | StopStep::Halt(_), _) | (_, Observed::Ending(_)) => true,
            (StopStep::Wait(progress), _)
                if matches!(progress.reason(), Reason::Terminating | Reason::CheckingLastCheckpoint) =>
            {
                true
            }
            _ => {
                observed.running().is_some()
                    && self.pass.memory.retries.attempts.is_none()
                    && self.savepoint_directory(&run.config).is_some()
            }
        };
        let gives_up = if is_on_course { self.deletion_timed_out() } else { self.gives_up_savepoint()? };
        if gives_up && !matches!(step, StopStep::Record(_)) {
            return self.abandon_savepoint(run, observed, goal);
        }
        let progress = self.take_step(run, observed, goal, step)?;
        if is_on_course {
            return Ok(progress);
        }
        let why = match (observed, &self.pass.memory.retries.attempts) {
            (Observed::Active(job), _) if job.state() != JobState::Running => {
                format!("the job is {}", job.state())
            }
            (Observed::Active(_), Some(failures)) => format!("the savepoint failed: {}", failures.error),
            (Observed::Active(_), None) => "no savepoint directory is set".into(),
            (Observed::Gone | Observed::Halted { .. }, _)
                if matches!(self.ledger.stop_request(), Some(Stop::Savepoint { .. })) =>
            {
                "the JobManager went while it took one".into()
            }
            (Observed::Gone | Observed::Halted { .. }, _) => "the JobManager is gone and left no HA metadata".into(),
            (Observed::Broken(trouble), _) => {
                format!("the JobManager does not start ({})", trouble.code())
            }
            (Observed::Unlisted(_), _) => "the JobManager does not list the job".into(),
            _ => "the JobManager is starting, or does not answer".into(),
        };
        // A restarting job may run for only a moment at a time.
        self.pass.poll_soon();
        Ok(Progress::Stalled(blocked(&why)))
    }

    /// A session job that its cluster has lost can take no savepoint, unless HA brings it back.
    pub(super) fn delete_lost_session_job(
        &mut self,
        run: &Run<Spec>,
        observed: &Observed,
        goal: Goal<Spec>,
    ) -> Flow<Progress> {
        let may_return =
            matches!(observed, Observed::Gone) && self.placement.may_exist() && HaMode::of(&run.config).is_on();
        if may_return && goal.keep == Keep::Savepoint && !self.gives_up_savepoint()? {
            return Ok(Progress::Stalled(blocked("its session cluster is down")));
        }
        if let Some(waiting) = self.wait_for_former_job_manager()? {
            return Ok(waiting);
        }
        Ok(self.record_stop(goal, Restore::Direct(SavedState::Unlocated)))
    }

    fn deletion_timed_out(&mut self) -> bool {
        let timeout = self.pass.options.get(&DELETION_SAVEPOINT_TIMEOUT);
        self.pass
            .metadata
            .deletion_timestamp
            .zip(timeout)
            .is_some_and(|(since, timeout)| self.pass.timer_expired(since + timeout))
    }

    /// In a terminating namespace the pods are going anyway, and nothing new can be created.
    pub(super) fn gives_up_savepoint(&mut self) -> Flow<bool> {
        // An earlier process has given up, and could not store that.
        if !self.placement.may_exist() && self.has_retained_ha_metadata()? {
            return Ok(true);
        }
        let probe = Object::new(ObjectKind::ConfigMap, &format!("{}-probe", self.pass.metadata.name), json!({}));
        Ok(self.deletion_timed_out() || *self.pass.dry_run(probe.into())? == Admission::NamespaceTerminating)
    }

    fn abandon_savepoint(&mut self, run: &Run<Spec>, observed: &Observed, goal: Goal<Spec>) -> Flow<Progress> {
        if self.placement.is_own() {
            return Ok(self.record_stop(goal, Restore::HaMetadata { otherwise: SavedState::Unlocated }));
        }
        // A session job has to be cancelled, which retains its last checkpoint.
        self.report_skipped_savepoint();
        let step = self.discard(observed, &goal);
        self.take_step(run, observed, Goal { keep: Keep::Reset(None), ..goal }, step)
    }

    fn report_skipped_savepoint(&mut self) {
        let hint = self.state_hint().unwrap_or_else(|| "No checkpoint directory is set.".into());
        let message = format!("The resource is deleted without its savepoint. {hint}");
        self.pass
            .emit_once(&"savepoint skipped", || Event::warning(Component::Operator, Reason::SavepointSkipped, message));
    }

    fn has_retained_ha_metadata(&self) -> Flow<bool> {
        self.placement.own().zip(self.job_id()).map_or(Ok(false), |(cluster, job)| cluster.has_retained(self.pass, job))
    }

    /// HA metadata that cannot be read, or whose job's id is lost, may hold a checkpoint.
    fn has_checkpoint_in_ha(&self, spec: &Spec) -> Flow<bool> {
        if self.job_id().is_none() {
            return Ok(true);
        }
        match self.ha_state(&self.placement.config(self.pass, spec)) {
            Err(Interruption::Unknown(_)) => Ok(true),
            state => Ok(state? == HaState::Checkpointed || self.has_retained_ha_metadata()?),
        }
    }

    /// Removes what is left, and then the finalizer, of a resource whose job is stopped or suspended.
    pub(super) fn finish_deletion(
        &mut self,
        spec: Spec,
        restore: &Restore,
        headed_for: DesiredState,
    ) -> Flow<Progress> {
        let wants_savepoint = self.wants_savepoint();
        let is_suspended = headed_for == DesiredState::Suspended;
        let owes_savepoint = wants_savepoint
            && matches!(restore, Restore::HaMetadata { .. })
            && (!is_suspended || self.has_checkpoint_in_ha(&spec)?);
        if owes_savepoint && is_suspended && !self.gives_up_savepoint()? {
            return Ok(Progress::Stalled(blocked("the job is suspended, and its state is only in its HA metadata")));
        }
        // No cluster is started unless its spec is the right one, and its launch can be stored.
        let can_launch = !self.ledger.spec_is_unconfirmed() && self.pass.memory.writes.unstored.is_none();
        if owes_savepoint && !is_suspended && can_launch && !self.gives_up_savepoint()? {
            let spec = self.with_users_mode(spec);
            let launched = self.launch_run(&spec, restore)?;
            return Ok(launched
                .unwrap_or_else(|| Progress::Stalled(blocked("the JobManager is gone and left no HA metadata"))));
        }

        // If the status cannot be stored, only the snapshot and the Event know the path once the cluster has gone.
        if self.awaits_owed_snapshot() {
            return Ok(Activity::new(Pace::Watch, Reason::Deleting, "Recording the job's last savepoint.").into());
        }
        let owes_report = wants_savepoint && !self.ledger.is_first_deployment();
        let path = if let Restore::Direct(SavedState::At(path)) = restore { Some(path) } else { None };
        if let Some(path) = path.filter(|_| owes_report) {
            let event =
                || Event::normal(Component::Operator, Reason::StateKept, format!("The job's last state is at {path}"));
            self.pass.emit_once(&"state kept", event);
        }
        // Flink may not have cleaned up after a job that has ended, and then only its HA metadata names a checkpoint.
        let is_only_in_ha = wants_savepoint
            && *restore == Restore::Direct(SavedState::Unlocated)
            && self.job_id().is_some()
            && self.has_checkpoint_in_ha(&spec)?;
        let fate = if owes_savepoint || is_only_in_ha { HaFate::Retain } else { HaFate::Drop };
        if let Some(progress) = self.retire_cluster(fate)? {
            return Ok(progress);
        }
        if owes_report && path.is_none() {
            self.report_skipped_savepoint();
        }
        Ok(self.pass.remove_finalizer())
    }
}

fn blocked(why: &str) -> Trouble {
    let message = format!(
        "The deletion waits for a savepoint, but {why}. To go on without one and keep the HA metadata, set `{}`. \
         To drop the state, set `{}` to false.",
        DELETION_SAVEPOINT_TIMEOUT.key(),
        SAVEPOINT_ON_DELETION.key()
    );
    Trouble::upgrade(Reason::DeletionBlocked, message).of(Component::Operator)
}
